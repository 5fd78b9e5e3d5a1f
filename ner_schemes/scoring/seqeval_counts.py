"""Counts tags for `ner_schemes.seqeval`, and refuses those that seqeval would read differently."""

from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.same_words import unequal_counts
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.containers import is_ordered
from ner_schemes.corpus.decoding import decode
from ner_schemes.corpus.labels import LabelBatch, read_labels
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES, Tag, parse_tag
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.options import DEFAULTS
from ner_schemes.scoring.counts import NO_INPUT
from ner_schemes.scoring.pairing import not_identical

TAG_FORMATS = ("IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU")  # what seqeval calls schemes
_UNTYPED = "_"


class StrictCounts(NamedTuple):
    """For each type that occurs."""

    types: list[str]
    correct: Array
    actual: Array
    possible: Array


def both_listed(y_true: Any, y_pred: Any) -> tuple[list[Any], list[Any]]:
    for side, given in ((REFERENCES, y_true), (PREDICTIONS, y_pred)):
        if not is_ordered(given):
            raise InputError(f"found {quoted(given)}. Give a list of tags for each sentence.", side=side)
    references, predictions = list(y_true), list(y_pred)
    if len(predictions) != len(references):
        raise unequal_counts(len(predictions), len(references))
    if not references:
        raise InputError(NO_INPUT)
    return references, predictions


def check_sentences(references: list[Any], predictions: list[Any]) -> None:
    for side, rows in ((REFERENCES, references), (PREDICTIONS, predictions)):
        if set(map(type, rows)) != {list}:
            index = next(index for index, row in enumerate(rows) if type(row) is not list)
            problem = f"found {quoted(rows[index])} where a list belongs. Give a list of tags for each sentence."
            raise InputError(problem, side=side, sentence=index)


def count_strictly(y_true: Any, y_pred: Any, suffix: bool, is_strict: bool, tag_format: str | None) -> StrictCounts:
    """Strict mode with no `tag_format` takes it from the references."""
    references, predictions = both_listed(y_true, y_pred)
    check_sentences(references, predictions)
    batch = read_labels(predictions, references)
    written, predicted_tags = (side.tags for side in batch.sides)  # two sides of lists share one vocabulary
    if written is None or predicted_tags is None:
        problem = "found numbers where tags belong. Name them, or use ner_schemes.score with "
        side = REFERENCES if written is None else PREDICTIONS
        raise InputError(problem, Setting("id2label"), ".", side=side)

    tags = [_read(batch, written, code, suffix) for code in range(len(written))]
    if is_strict:
        tag_format = tag_format or _detected({tags[code].prefix for code in np.unique(batch.sides[0].values).tolist()})
    _check_prefixes(batch, written, tags, tag_format)
    if tag_format and TAG_RULES[tag_format].separator:
        _check_separators(batch, tags, tag_format)

    plain = tuple(f"{tag.prefix}-{tag.type}" if tag.type else OUTSIDE for tag in tags)
    batch = batch._replace(sides=tuple(side._replace(tags=plain) for side in batch.sides))
    entities = decode(batch, DEFAULTS.updated(tag_format=tag_format), drops_references=True).entities
    expected, predicted = np.split(entities.type, [entities.references])
    found = np.delete(entities.type, not_identical(entities.sort_keys(), entities.references))
    found = found[: len(found) // 2]  # each identical pair is on both sides
    counts = np.array([np.bincount(each, minlength=len(entities.types)) for each in (found, predicted, expected)])
    occurring = np.flatnonzero(counts.any(axis=0))
    return StrictCounts([entities.types[number] for number in occurring], *counts[:, occurring])


def _read(batch: LabelBatch, written: tuple[str, ...], code: int, suffix: bool) -> Tag:
    """Only a capital letter and a hyphen mean to seqeval what they mean here."""
    text = written[code]
    if text == OUTSIDE:
        return Tag(OUTSIDE, "")
    if text in tuple("BIESLU"):
        return Tag(text, _UNTYPED)
    tag = parse_tag(text, suffix)
    if tag and text == (f"{tag.type}-{tag.prefix}" if suffix else f"{tag.prefix}-{tag.type}"):
        return tag
    advice: list[Part]
    if tag:
        advice = ["Use ner_schemes.score, which reads it."]
    elif parse_tag(text, not suffix):
        advice = ["For tags written this way, ", "leave out " if suffix else "use ", Setting("suffix", True), "."]
    else:
        advice = [f"Write tags as {'PER-B, PER-I' if suffix else 'B-PER, I-PER'} and O. "]
        advice += ["For tags with no prefix, use ner_schemes.score with ", Setting("tag_format", "IO"), "."]
    raise _at_tag(batch, code, f"seqeval misreads the tag {quoted(text)}. ", *advice)


def _detected(prefixes: set[str]) -> str:
    """The first format that allows these prefixes, if the references show its marks."""
    for name, marks in (("IOB2", "B"), ("IOE2", "E"), ("IOBES", "BE"), ("BILOU", "BL")):
        if set(marks) <= prefixes <= _allowed(name) or prefixes == {TAG_RULES[name].single}:
            return name
    problem = f"the prefixes {', '.join(sorted(prefixes))} do not show the tag format. Name it with "
    raise InputError(problem, Setting("scheme"), ".", side=REFERENCES)


def _allowed(tag_format: str | None) -> set[str]:
    return {OUTSIDE, *"".join(TAG_RULES[tag_format or "IOBES"])}


def _check_prefixes(batch: LabelBatch, written: tuple[str, ...], tags: list[Tag], tag_format: str | None) -> None:
    allowed = _allowed(tag_format)
    for code, tag in enumerate(tags):
        advice: list[Part] = ["Use ner_schemes.score, which reads it."]
        if tag.prefix in allowed:
            if not tag_format or tag.type == tag.type.strip("-"):  # strict mode cuts hyphens off a type
                continue
        elif tag.prefix in "LU" and {each.prefix for each in tags} <= _allowed("BILOU"):
            advice = ["For these tags, use ", Setting("mode", "strict"), " and ", Setting("scheme", "BILOU"), "."]
        reading = f"strict {tag_format}" if tag_format else "default mode"
        raise _at_tag(batch, code, f"seqeval's {reading} cannot read the tag {quoted(written[code])}. ", *advice)


def _check_separators(batch: LabelBatch, tags: list[Tag], tag_format: str) -> None:
    """seqeval goes wrong around a B of IOB1 or an E of IOE1 that does not follow its own type.

    In IOB1 it keeps the tail of B-X I-X, and loses B-Y from I-Y B-Y B-X. In IOE1 it loses E-X from E-X I-X.
    """
    _, type_of = np.unique([tag.type for tag in tags], return_inverse=True)
    is_separator = np.array([tag.prefix == TAG_RULES[tag_format].separator for tag in tags], bool)
    adjoins = np.ones(batch.size + 1, bool)  # [gap before each token, and after the last]
    adjoins[offsets_of(batch.lengths)] = False
    for side, codes, *_ in batch.sides:
        types, separates = type_of[codes], is_separator[codes]
        is_one_type = adjoins.copy()
        is_one_type[1:-1] &= types[1:] == types[:-1]
        matters = is_one_type[1:]
        if tag_format == "IOB1":
            matters = (matters & ~np.roll(separates, -1)) | (adjoins[:-1] & np.roll(separates, 1))
        if (is_misread := separates & ~is_one_type[:-1] & matters).any():
            problem = f"seqeval's strict {tag_format} misreads the entities here. Use ner_schemes.score with "
            advice = Setting("tag_format", tag_format), ", or leave out ", Setting("mode"), " and ", Setting("scheme")
            raise batch.error(int(is_misread.argmax()), side, problem, *advice, ".")


def _at_tag(batch: LabelBatch, code: int, *parts: Part) -> InputError:
    side, codes, *_ = next(each for each in batch.sides if code in each.values)
    return batch.error(int((codes == code).argmax()), side, *parts)
