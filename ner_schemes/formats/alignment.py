"""Lines a file of predictions up with a file of references."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ner_schemes.arrays import Array, lengths_of
from ner_schemes.corpus.containers import CodedSentences
from ner_schemes.formats.mismatches import check_contents
from ner_schemes.formats.records import is_set_aside
from ner_schemes.formats.source import Annotated, Notify
from ner_schemes.messages import PREDICTIONS, REFERENCES, quoted


class Aligned(NamedTuple):
    """Two sides with an item for each sentence, ready for `score`, and their words where the files have them."""

    predictions: Sequence[Any]
    references: Sequence[Any]
    texts: Sequence[str] | None
    tokens: Sequence[Any] | None
    files: dict[str, Annotated]  # by side, for `located`

    @property
    def sides(self) -> dict[str, Any]:
        return {PREDICTIONS: self.predictions, REFERENCES: self.references}

    def mode_notices(self, mode: str | None) -> list[str]:
        counts_characters = self.texts is not None and self.references is self.files[REFERENCES].spans
        is_surprising = mode == "token" and counts_characters
        return ["These spans count characters, so token mode scores every character."] if is_surprising else []

    @property
    def words(self) -> dict[str, Any]:
        return {"texts": self.texts, "tokens": self.tokens}


def align(references: Annotated, systems: Sequence[Annotated], notify: Notify) -> list[Aligned]:
    """Each system against the same references, in one form and one order."""
    everyone = [references, *systems]
    # Predicted spans are preferred where they carry scores, which tags cannot.
    forms = ("spans", "tags") if any(map(_has_scores, systems)) else ("tags", "spans")
    form = next((form for form in forms if all(getattr(file, form) is not None for file in everyone)), None)
    if form is None:
        with_tags, with_spans = (next(f for f in everyone if getattr(f, other) is None) for other in ("spans", "tags"))
        raise ValueError(
            f"{with_tags.name} holds tags and {with_spans.name} holds spans, whose offsets may count tokens or "
            "characters. Convert the tags with spans_from_tags."
        )
    for file in everyone:
        file.announce(form, notify)
    kept = [index for index, record in enumerate(references.records or ()) if not is_set_aside(record)]
    if set_aside := len(references.records or ()) - len(kept):
        notify(f'{references.name}: left out {set_aside} records whose answer is "reject" or "ignore".')
    all_references, references = references, references.take(kept) if set_aside else references

    aligned = []
    for system in systems:
        if set_aside:
            system = _without_set_aside(system, all_references, kept)
        system = _in_order_of(references, system)
        if form == "tags":
            _check_lengths(references, system)
        if len(references) != len(system):
            raise _unequal_counts(references, system)
        check_contents(references, system, form, notify)
        words = references.texts or system.texts, references.tokens or system.tokens
        files = {REFERENCES: references, PREDICTIONS: system}
        aligned.append(Aligned(getattr(system, form), getattr(references, form), *words, files))
    return aligned


def _has_scores(file: Annotated) -> bool:
    first = next((spans[0] for spans in file.spans or () if spans), None)
    return isinstance(first, dict) and "score" in first


def _without_set_aside(system: Annotated, references: Annotated, kept: list[int]) -> Annotated:
    if system.ids and references.ids:
        dropped = set(references.ids).difference(references.ids[index] for index in kept)
        return system.take([index for index, key in enumerate(system.ids) if key not in dropped])
    return system.take(kept) if len(system) == len(references) else system


def _in_order_of(references: Annotated, system: Annotated) -> Annotated:
    if not references.ids or not system.ids or references.ids == system.ids:
        return system
    for file, ids, other in ((references, references.ids, system), (system, system.ids, references)):
        uses, others = Counter(ids), set(other.ids or ())
        for index, key in enumerate(ids):
            if uses[key] > 1 or key not in others:
                fault = "occurs more than once" if uses[key] > 1 else f"is not in {other.name}"
                raise ValueError(
                    f"{file.place(index, None)}: the id {quoted(key)} {fault}. Records are joined by id, so give both "
                    "sides one record for each; without ids on one side they are joined by position."
                )
    index_of = {key: index for index, key in enumerate(system.ids)}
    return system.take([index_of[key] for key in references.ids])


def _lengths(sentences: Any) -> Array:
    return sentences.column.lengths if isinstance(sentences, CodedSentences) else lengths_of(sentences)


def _check_lengths(references: Annotated, system: Annotated) -> None:
    shared = min(len(references), len(system))
    expected, predicted = _lengths(references.tags)[:shared], _lengths(system.tags)[:shared]
    if len(unequal := (expected != predicted).nonzero()[0]):
        sentence = int(unequal[0])
        raise ValueError(
            f"{system.place(sentence, None)}: this sentence's length is {predicted[sentence]}, but at "
            f"{references.place(sentence, None)} it is {expected[sentence]}. "
            "Both sides need the same tokens and breaks."
        )


def _unequal_counts(references: Annotated, system: Annotated) -> ValueError:
    shorter, longer = sorted((references, system), key=len)
    return ValueError(
        f"{longer.place(len(shorter), None)}: this is sentence {len(shorter) + 1} of {len(longer)}, but {shorter.name} "
        f"ends after {len(shorter)}. Both sides need the same sentences."
    )
