"""How a file is read, and what it holds."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.single_corpus import entities_of
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.corpus.decoding import Decoded, decode_side, read_tag
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES, UNANNOTATED, why_unreadable
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import as_read
from ner_schemes.messages import PREDICTIONS, REFERENCES, warn
from ner_schemes.options import FileKeywords, Options, reading_options
from ner_schemes.result_types import ResultDict

_Fault = tuple[int, int, list[str], str]  # the sentence, the position, the tags and the problem


class IllFormed(TypedDict):
    place: str
    tags: list[str]
    problem: str


class Inspection(ResultDict):
    """What `inspect` returns."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["file", "format", "field", "unit", "tag_format"]) -> str | None: ...
        @overload
        def __getitem__(self, key: Literal["form"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["sentences", "entities", "discontinuous"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["documents", "tokens", "overlapping", "unparsed"]) -> int | None: ...
        @overload
        def __getitem__(self, key: Literal["types"]) -> dict[str, int]: ...
        @overload
        def __getitem__(self, key: Literal["ill_formed"]) -> list[IllFormed]: ...


def inspect(
    source: Source | Corpus, tag_column: str | int | None = None, **options: Unpack[FileKeywords]
) -> Inspection:
    """Says how a file is read, and counts what it holds.

    Args:
        source: a corpus, or a file as for `read_file`.
        tag_column, options: as for `read_file`. With no `tag_format`, tags are held to the format that they fit best.

    Returns:
        "format", "field", "form", "unit" and "tag_format"; the numbers of "documents", "sentences", "tokens" and
        "entities", the last also under "types", "overlapping" and "discontinuous"; and "ill_formed", with the "place",
        the "tags" and the "problem" of each. What does not apply or is not known is None.

    Raises:
        InputError: as `read_file` does. Tags that cannot be read are listed and not refused.
    """
    given = {**options, "tag_column": tag_column}
    corpus, settings = as_read(source, given), reading_options(given)
    tag_format = settings.tag_format
    ill_formed: list[_Fault] = []
    by_token, columns = corpus, [] if corpus.tags is None else [corpus.tags]
    if corpus.layers:
        by_token, columns = corpus.replaced(part_lines=corpus.layers.lines), list(corpus.layers.tags)
    for column in columns:
        settings, unreadable = _set_unreadable_aside(by_token, column, settings)
        ill_formed += unreadable
        settings = dataclasses.replace(settings, tag_format="IO" if settings.has_no_prefixes else None)
        if not settings.has_no_prefixes:
            with located({REFERENCES: by_token}):
                tag_format, broken = _ill_formed(column, tag_format, settings)
            ill_formed += broken
    alignment, entities = entities_of(corpus, settings)
    rows = entities.rows_of(0)
    counts = np.bincount(entities.type[rows], minlength=len(entities.types)).tolist()
    tokens = corpus.tokens or corpus.tags
    found = {
        **description_of(corpus, alignment.unit),
        "tag_format": tag_format if columns else None,
        "documents": None if corpus.documents is None else len(set(corpus.documents)),
        "sentences": len(corpus),
        "tokens": None if tokens is None else len(tokens.values),
        "entities": len(rows),
        "types": {name: count for name, count in zip(entities.types, counts) if count},
        "overlapping": None if corpus.has_mentions else int(entities.overlap_each_other(rows).sum()),
        "discontinuous": 0 if entities.shape is None else int(np.count_nonzero(entities.shape[rows])),
        "unparsed": None if corpus.unread_answers is None else len(corpus.unparsed),
        "ill_formed": [
            {"place": by_token.place(REFERENCES, sentence, position), "tags": tags, "problem": problem}
            for sentence, position, tags, problem in sorted(ill_formed)
        ],
    }
    return Inspection(found)


def description_of(corpus: Corpus, unit: str | None) -> dict[str, Any]:
    origin = corpus.origin
    return {
        "file": origin and origin.name,
        "format": origin and origin.format,
        "field": (origin and origin.field) or None,
        "form": _form_of(corpus),
        "unit": unit,
    }


def _form_of(corpus: Corpus) -> str:
    if corpus.unread_answers is not None:
        return "answers"
    if corpus.has_mentions:
        return "mentions"
    return "spans" if corpus.tags is None else "tags"


def _set_unreadable_aside(corpus: Corpus, tags: CodedRows, options: Options) -> tuple[Options, list[_Fault]]:
    """Options under which the tags that cannot be read count as O, and where those are."""
    names = () if tags.holds_ids else tags.strings or ()
    used = {names[code] for code in np.bincount(tags.values).nonzero()[0].tolist()} if names else set()
    unreadable = {
        tag for tag in used if read_tag(tag, options) is None and (tag != UNANNOTATED or options.has_no_prefixes)
    }
    if not unreadable:
        return options, []
    places = np.array([name in unreadable for name in names])[tags.values].nonzero()[0]
    sentences = tags.offsets.searchsorted(places, "right") - 1
    faults = [
        (sentence, position, [names[code]], "cannot be read")
        for sentence, position, code in zip(
            sentences.tolist(), (places - tags.offsets[sentences]).tolist(), tags.values[places].tolist()
        )
    ]
    advice = why_unreadable(faults[0][2][0], used, options.suffix, options.has_no_prefixes)
    warn(f"{corpus.place(REFERENCES, *faults[0][:2])}: ", *advice)
    return options.updated(type_map=options.new_names | dict.fromkeys(unreadable, OUTSIDE)), faults


def _ill_formed(tags: CodedRows, named: str | None, options: Options) -> tuple[str, list[_Fault]]:
    """The entities that a tag format would drop from predictions."""
    lenient = decode_side(tags, REFERENCES, options)[1]
    batch, entities = lenient.batch, lenient.entities
    kept = CodedRows(lenient.codes[0], batch.lengths, tuple(tag or OUTSIDE for tag in lenient.tags))

    def decoded(tag_format: str) -> Decoded:
        return decode_side(kept, PREDICTIONS, dataclasses.replace(options, tag_format=tag_format))[1]

    tag_format = named or min(("IOB2", *TAG_RULES), key=lambda each: len(decoded(each).ill_formed[0]))
    rows = (~np.isin(entities.start, decoded(tag_format).entities.start)).nonzero()[0]
    sentences, starts = entities.sentences(rows), entities.start[rows]
    positions = entities.bounds(rows)[0] if batch.positions is None else batch.positions[starts]
    written = map(kept.flat, starts, entities.end[rows])
    return tag_format, [
        (*place, f"ill-formed in {tag_format}") for place in zip(sentences.tolist(), positions.tolist(), written)
    ]
