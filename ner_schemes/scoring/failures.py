"""Counts the predictions that failed, so that no result hides them behind a low score.

There are four kinds of failure:

- `unanswered`: items for which the system gave no answer.
- `unparsed`: raw LLM answers that could not be parsed.
- `not_in_text`: predicted entities whose text is not in their item. These are also called hallucinated.
- `discarded`: predicted entities that were dropped because their tags are invalid under `tag_format`.
"""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.by_text import rows_not_in_text
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.messages import PREDICTIONS, REFERENCES, pluralize, quoted, warn
from ner_schemes.options import POSITION, WORD, Options
from ner_schemes.scoring.selection import in_scoring_units

# For each key: the subject in the singular, the subject in the plural, and the rest of the clause.
_CLAUSES = {
    "unanswered": ("item has", "items have", "no answer"),
    "unparsed": ("answer", "answers", "could not be parsed"),
    "not_in_text": ("predicted entity is", "predicted entities are", "not in the text"),
    "discarded": ("predicted entity was", "predicted entities were", "discarded for invalid tags"),
}
FAILURE_KEYS = tuple(_CLAUSES)


class FailureCounts(TypedDict, total=False):
    """Holds one system's failed predictions. A key is present only if that kind of failure can occur in the input."""

    unanswered: int
    unparsed: int
    not_in_text: int
    discarded: int


def find_entities_not_in_text(alignment: Alignment, selected: EntityTable, options: Options) -> EntityTable | None:
    """Return the predicted entities whose text does not occur in their item (hallucinated entities).

    The result is None if that cannot happen, as with tags, or cannot be checked because the texts are unknown. Even in
    token mode, the result holds whole entities.
    """
    were_located_in_texts = options.match == POSITION
    can_search_texts = alignment.unit == WORD and alignment.sentences is not None
    if alignment.spans is None or not (were_located_in_texts or can_search_texts):
        return None
    whole = in_scoring_units(selected, options.updated(mode="span"))
    is_absent = np.concatenate([spans.is_not_in_text for spans in alignment.spans])[whole.input_row]
    if alignment.unit == WORD:
        has_offsets = np.concatenate([spans.piece_counts > 0 for spans in alignment.spans])[whole.input_row]
        # `rows_not_in_text` skips the references. When annotators are compared, no corpus is the references, so
        # `splits=(0,)` says that there are 0 rows to skip.
        searched = whole if whole.sides[0] == REFERENCES else whole._replace(splits=(0,))
        is_absent[rows_not_in_text(searched, has_offsets, alignment.sentences or ())] = True
    return whole.take(np.flatnonzero(is_absent))


def count_failures(
    alignment: Alignment, not_in_text: EntityTable | None, options: Options, corpus_number: int = 1
) -> dict[str, int]:
    """Count the failed predictions of one of the aligned corpora, by default the one after the references."""
    counts = {}
    if alignment.corpora:
        corpus = list(alignment.corpora.values())[corpus_number]
        if corpus.is_unanswered is not None:
            counts["unanswered"] = int(corpus.is_unanswered.sum())
        if corpus.unparsed_answers is not None:
            counts["unparsed"] = len(corpus.unparsed)
    if not_in_text is not None:
        counts["not_in_text"] = len(not_in_text.rows_of(corpus_number))
    if options.tag_format:
        invalid_types = alignment.invalid_types[corpus_number]
        counts["discarded"] = len(invalid_types) - options.final_types(invalid_types).count(None)
    return counts


def failures_in(row: Mapping[str, Any]) -> dict[str, int]:
    """Return the failure counts that a result or a row of a result has, zeros included."""
    return {key: row[key] for key in FAILURE_KEYS if key in row}


def total_failures(rows: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """Add up the failure counts of several rows, such as the runs of one system."""
    counts = [failures_in(row) for row in rows]
    keys = [key for key in FAILURE_KEYS if any(key in each for each in counts)]
    return {key: sum(each.get(key, 0) for each in counts) for key in keys}


def failures_by_system(result: object) -> dict[str, dict[str, int]]:
    """Return each system's or annotator's failure counts, from the result of any function. Zeros are left out.

    A result about a single system calls that system "predictions". Systems with no failure are left out.

    Examples:
        >>> failures_by_system({"systems": {"a": {"unparsed": 0}, "b": {"unanswered": 0, "unparsed": 2}}})
        {'b': {'unparsed': 2}}
    """
    if isinstance(result, Mapping):
        rows = result.get("systems") or result.get("annotators") or {PREDICTIONS: result}
    else:  # Lists of rows, and the corpus that a vote gives, hold the counts in an attribute.
        rows = getattr(result, "failures", None) or {}
    not_zero = {name: {key: row[key] for key in FAILURE_KEYS if row.get(key)} for name, row in rows.items()}
    return {name: counts for name, counts in not_zero.items() if counts}


def describe_failures(counts: Mapping[str, Any]) -> str:
    """Describe the failure counts that are not zero.

    Examples:
        >>> describe_failures({"unanswered": 1, "unparsed": 2, "not_in_text": 0})
        '1 item has no answer and 2 answers could not be parsed'
    """
    clauses = [
        f"{pluralize(counts[key], singular, plural)} {rest}"
        for key, (singular, plural, rest) in _CLAUSES.items()
        if counts.get(key)
    ]
    return " and ".join(clauses) if len(clauses) < 3 else f"{', '.join(clauses[:-1])} and {clauses[-1]}"


def warn_about_failures(counts: Mapping[str, Any], corpus: Corpus | None = None) -> None:
    """Issue one warning for all the failed predictions of a system, if it has any.

    Args:
        counts: The failure counts. Other keys are ignored.
        corpus: The system's predictions. With them, the warning says where the first missing or unparsed answer is.
    """
    description = describe_failures(counts)
    if not description:
        return
    message = f"Some predictions failed: {description}."
    if counts.get("unanswered") or counts.get("unparsed"):
        message += " An item without a usable answer counts as predicting no entities."
        if corpus is not None:
            message += f" The first item without a usable answer is at {_place_of_first_failure(corpus)}."
    warn(message)


def _place_of_first_failure(corpus: Corpus) -> str:
    """Say where the first item with a missing or unparsed answer is, such as its file and line."""
    unanswered = [] if corpus.is_unanswered is None else np.flatnonzero(corpus.is_unanswered).tolist()
    item = min([*unanswered, *corpus.unparsed])
    place = corpus.place(PREDICTIONS, item)
    return place if corpus.ids is None else f"{place}, with the id {quoted(corpus.ids[item])}"
