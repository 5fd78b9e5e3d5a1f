"""Chooses between a spaCy file's entities and its span groups."""

from collections.abc import Iterator, Sequence

from ner_schemes.formats.interface import Request
from ner_schemes.formats.records.keys import key_choices
from ner_schemes.messages import REFERENCES, InputError, quoted


def chosen_layers(
    request: Request, entities: str, has_entities: bool, groups: Sequence[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """For each side that the file can give: what to read, and the rivals that nobody ruled out."""
    is_named = all(each.field for each in request.wanted)
    layers = [*groups, entities]
    for side, field in request.wanted if is_named else request.wanted[:1]:
        if field and field not in layers:
            raise InputError(f"there is no span group {quoted(field)}. Use ", *key_choices(side, layers), ".")
        if not field and groups and not has_entities:
            raise InputError("there are span groups but no entities. Use ", *key_choices(side, layers), ".")
        yield field or entities, () if field or side == REFERENCES else tuple(groups)
