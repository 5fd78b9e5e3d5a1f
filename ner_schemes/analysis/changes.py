"""Lists what a new system fixed and broke, compared with an old system."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.analysis.entity_rows import describe_entities, number_entities, optional_entity_columns, score_column
from ner_schemes.analysis.error_analysis import CORRECT, KINDS, ErrorAnalysis, error_kinds
from ner_schemes.analysis.systems import align_systems, evaluate_systems
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import REFERENCES, InputError
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, ScoringKeywords
from ner_schemes.result_types import Listing, ResultDict
from ner_schemes.scoring.evaluation import Evaluation
from ner_schemes.scoring.failures import FailureCounts, failures_in
from ner_schemes.scoring.overlaps import measure
from ner_schemes.scoring.pairing import IDENTICAL
from ner_schemes.scoring.schemes import pairing_of, scheme_number
from ner_schemes.scoring.selection import in_scoring_units, select_entities

if TYPE_CHECKING:
    from pandas import DataFrame

CHANGES = ("fixed", "broken", "added", "removed")


class Change(NamedTuple):
    """Describes a reference that was fixed or broken, or a wrong prediction that was added or removed.

    Attributes:
        sentence: The index of the item, counted from 0.
        change: "fixed", "broken", "added" or "removed".
        kind: The kind of error that disappeared or appeared, as `errors` names it.
        type: The type of the reference (if fixed or broken) or of the prediction (if added or removed).
        start: That entity's first position, or None if it has no position.
        end: The position after its last one.
        text: Its text, or None if that is not known.
        id: The item's id. Like the next three fields, it is None if it is not known.
        document: The document that the item belongs to.
        file: The file that the item was read from.
        line: The line on which the item starts.
        score: The prediction's confidence score. For a reference, it is the score of the correct prediction.
        other_type: The type that the other system predicted there. The other system is the old one for "fixed" and
            "added", and the new one for "broken" and "removed". All `other_` fields are None if it predicted nothing.
        other_start: The first position of the other system's prediction.
        other_end: The position after its last one.
        other_text: Its text.
        context: The text around the entity, or None if the item's text is not known.
    """

    sentence: int
    change: str
    kind: str
    type: str
    start: int | None
    end: int | None
    text: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None
    # These have defaults because JSON from earlier releases lacks them.
    other_type: str | None = None
    other_start: int | None = None
    other_end: int | None = None
    other_text: str | None = None
    context: str | None = None


class ChangeCounts(TypedDict):
    """Holds the number of changes of each kind for one entity type."""

    fixed: int
    broken: int
    added: int
    removed: int


class Changes(ResultDict):
    """Holds what `changes` returns: a dict of counts, with the changes themselves in the attribute `rows`.

    `json.dumps` saves only the counts. To save the rows too, use `format_report(found, format="json")`. You can then
    load the result again with `Changes(json.loads(text))`.
    """

    _rows: list[Change] | None = None
    _evaluations: Mapping[str, Evaluation] | None = None

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["fixed", "broken", "added", "removed"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["per_type"]) -> dict[str, ChangeCounts]: ...
        @overload
        def __getitem__(self, key: Literal["systems"]) -> dict[str, FailureCounts]: ...
        @overload
        def __getitem__(self, key: Literal["scheme", "signature"]) -> str: ...

    @property
    def has_rows(self) -> bool:
        """False for a result that was loaded from JSON that held only the counts."""
        return self._rows is not None or "rows" in self

    @cached_property
    def rows(self) -> Listing[Change]:
        """The changes, in reading order.

        Raises:
            InputError: If this result was loaded from JSON that held only the counts.
        """
        if not self.has_rows:
            raise InputError(
                "This result was loaded from JSON that holds the counts of changes, but not their rows. Call `changes` "
                'again, and save its result with format_report(result, format="json"), which includes the rows.'
            )
        rows = [Change(**row) for row in self.get("rows", ())] if self._rows is None else self._rows
        return Listing("Changes", Change, rows)

    @cached_property
    def analyses(self) -> dict[str, ErrorAnalysis] | None:
        """Each system's errors, under "old" and "new". It is None for a result that was loaded from JSON."""
        if self._evaluations is None:
            return None
        return {name: ErrorAnalysis(evaluation, self["scheme"]) for name, evaluation in self._evaluations.items()}

    def to_pandas(self) -> "DataFrame":
        """Return the `rows` as a data frame."""
        return self.rows.to_pandas()


@document_arguments(SCORE_OPTIONS)
def changes(
    *,
    old: Annotations,
    new: Annotations,
    references: Annotations,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    scheme: str = "strict",
    **options: Unpack[ScoringKeywords],
) -> Changes:
    """List what a new system fixed and broke compared with an old one, entity by entity.

    Args:
        old: The old system's predictions, with one entry for each item: a list of tags, label ids, spans or text-only
            entities. You can also pass the `Corpus` that `read_file` or `read_answers` returns.
        new: The new system's predictions for the same items, in any of those forms.
        scheme: The scheme that decides what is correct: "strict", "exact", "partial" or "ent_type".

    Returns:
        A dict with these keys. Its attribute `rows` lists the changes in reading order.

        - `fixed`: The number of references that only the new system has correct.
        - `broken`: The number of references that only the old system has correct. These are the regressions.
        - `added`: The number of wrong predictions that only the new system makes.
        - `removed`: The number of wrong predictions that only the old system makes.
        - `per_type`: The same four counts for each entity type.
        - `systems`: For "old" and "new", the counts of failed predictions that apply: `unanswered`, `unparsed`,
          `not_in_text` and `discarded`.
        - `scheme`, `signature`: The settings.

    Raises:
        InputError: If the input is invalid or ambiguous, or an option is unknown. The message names the system.

    Examples:
        >>> found = changes(old=[["B-X", "O"]], new=[["B-Y", "B-X"]], references=[["B-X", "B-X"]], texts=["Ada Bo"])
        >>> [(row.change, row.text, row.type, row.other_type) for row in found.rows]
        [('broken', 'Ada', 'X', 'Y'), ('added', 'Ada', 'Y', 'X'), ('fixed', 'Bo', 'X', None)]

    See Also:
        `compare` tests whether the difference is significant, and `errors` lists all the errors of one system.
    """
    settings = DEFAULTS.updated(**options).nested()
    scheme_number(scheme)  # raises an error for an unknown scheme
    reference_corpus = as_corpus(references, REFERENCES).with_columns(texts, tokens, documents)
    alignment = align_systems(reference_corpus, {"old": old, "new": new}, settings)
    evaluations = dict(evaluate_systems(alignment, settings))

    # One table holds the references and both systems, with each corpus in the same order as in the evaluations.
    entities = in_scoring_units(select_entities(alignment, settings), settings)
    changed = _find_changes(alignment, entities, evaluations, scheme)
    cells = entities.type[changed.entity] * len(CHANGES) + changed.change
    counts = np.bincount(cells, minlength=len(entities.types) * len(CHANGES)).reshape(-1, len(CHANGES))
    # `counts` has the shape [entity type, change].
    result = Changes(
        scheme=scheme,
        **dict(zip(CHANGES, counts.sum(axis=0).tolist())),
        per_type={
            entities.types[number]: dict(zip(CHANGES, counts[number].tolist()))
            for number in np.flatnonzero(np.bincount(entities.type)).tolist()
        },
        systems={name: failures_in(evaluation.counts.extra_counts) for name, evaluation in evaluations.items()},
        signature=f"{evaluations['new'].counts.signature}|scheme:{scheme}",
    )
    result._evaluations = evaluations
    result._rows = describe_entities(
        Change,
        alignment,
        entities,
        changed.entity,
        change=map(CHANGES.__getitem__, changed.change.tolist()),
        kind=map(KINDS.__getitem__, changed.kind.tolist()),
        score=score_column(alignment, entities, changed.prediction),
        **optional_entity_columns(alignment, entities, changed.other, "other_"),
    )
    return result


class _ChangedEntities(NamedTuple):
    """Holds five arrays with a value for each change. The last three are rows of the table of all three corpora."""

    change: Array  # an index into CHANGES
    kind: Array  # an index into KINDS
    entity: Array  # the reference that was fixed or broken, or the prediction that was added or removed
    prediction: Array  # the prediction whose score is listed
    other: Array  # the other system's prediction, or -1


class _System:
    """Holds one system's pairing with the references, in terms of the table of all three corpora.

    Attributes:
        references, predictions: Rows of that table. If an entity is repeated, its correct copies come first. So no
            change is listed if two systems merely match different copies of the same reference.
        kind: For each row of the table, its kind of error under this system, or `CORRECT`.
        partner: For each row of the table, its partner under this system, or -1.
    """

    def __init__(self, evaluation: Evaluation, scheme: str, entities: EntityTable, corpus_number: int) -> None:
        # The evaluation's own table has only the references and this system. Map its rows to the table of all three.
        row_in_table = np.append(entities.rows_of(0), entities.rows_of(corpus_number))
        partner = evaluation.pairing.partner[pairing_of(scheme)].copy()
        # Both corpora are sorted, so the nth identical reference goes with the nth identical prediction.
        identical_references, identical_predictions = np.split(
            np.flatnonzero(evaluation.pairing.outcome == IDENTICAL), 2
        )
        partner[identical_references] = identical_predictions
        self.partner = np.full(len(entities.start), -1)
        self.partner[row_in_table] = np.where(partner < 0, -1, row_in_table[partner])
        self.kind = np.full(len(entities.start), CORRECT)
        self.kind[row_in_table] = error_kinds(evaluation, scheme)
        keys = entities.sort_keys()
        self.references = self._put_correct_copies_first(entities.rows_of(0), keys)
        self.predictions = self._put_correct_copies_first(entities.rows_of(corpus_number), keys)

    def _put_correct_copies_first(self, rows: Array, keys: Array) -> Array:
        """Sort the rows by their keys. Among rows with the same key, put the correct entities first."""
        rows = rows[(self.kind[rows] != CORRECT).argsort(kind="stable")]
        in_order: Array = rows[keys[rows].argsort(kind="stable")]
        return in_order


def _find_changes(
    alignment: Alignment, entities: EntityTable, evaluations: Mapping[str, Evaluation], scheme: str
) -> _ChangedEntities:
    """Find the changes of all four kinds, in reading order."""
    old = _System(evaluations["old"], scheme, entities, corpus_number=1)
    new = _System(evaluations["new"], scheme, entities, corpus_number=2)
    # Identical predictions get the same number, so a number that one system lacks is a change.
    numbers = number_entities(alignment, entities.take(np.append(old.predictions, new.predictions)))
    old_numbers, new_numbers = np.split(numbers, [len(old.predictions)])
    parts = [
        _find_correct_only_in(new, old, "fixed", entities),
        _find_correct_only_in(old, new, "broken", entities),
        _find_wrong_among(old.predictions[~np.isin(old_numbers, new_numbers)], old, new, "removed", entities),
        _find_wrong_among(new.predictions[~np.isin(new_numbers, old_numbers)], new, old, "added", entities),
    ]
    changed = _ChangedEntities(*map(np.concatenate, zip(*parts)))
    # An entity with no position is listed at the start of its item.
    start = np.where(entities.is_placed()[changed.entity], entities.bounds(changed.entity)[0], 0)
    order = np.lexsort([start, entities.sentences(changed.entity)])
    return _ChangedEntities(*(column[order] for column in changed))


def _find_correct_only_in(system: _System, other: _System, change: str, entities: EntityTable) -> _ChangedEntities:
    """Find the references that are correct under `system`, but not under the `other` system."""
    is_changed = (system.kind[system.references] == CORRECT) & (other.kind[other.references] != CORRECT)
    rows, rows_under_other = system.references[is_changed], other.references[is_changed]
    others = _fill_with_overlapping(other.partner[rows_under_other], rows, other, entities)
    changes = np.full(len(rows), CHANGES.index(change))
    kinds = other.kind[rows_under_other]
    return _ChangedEntities(changes, kinds, entity=rows, prediction=system.partner[rows], other=others)


def _find_wrong_among(
    predictions: Array, system: _System, other: _System, change: str, entities: EntityTable
) -> _ChangedEntities:
    """Find the errors among `predictions`, which are the rows that `system` predicts and `other` does not."""
    rows = predictions[system.kind[predictions] != CORRECT]
    references = system.partner[rows]
    partners_in_other = np.where(references < 0, -1, other.partner[references])  # -1 means no partner
    others = _fill_with_overlapping(partners_in_other, rows, other, entities)
    changes = np.full(len(rows), CHANGES.index(change))
    return _ChangedEntities(changes, system.kind[rows], entity=rows, prediction=rows, other=others)


def _fill_with_overlapping(partners: Array, rows: Array, other: _System, entities: EntityTable) -> Array:
    """Return, for each row, the other system's prediction at the same place, or -1 if there is none.

    `partners` has the prediction that the other system pairs with the same reference. Where that is -1, the other
    system's first prediction that overlaps the row is used, if there is one.
    """
    furthest_end = np.maximum.accumulate(entities.end[other.predictions])
    first = furthest_end.searchsorted(entities.start[rows], "right")  # the first to end after the row starts
    unpaired = np.flatnonzero((partners < 0) & (first < len(furthest_end)))
    candidates = other.predictions[first[unpaired]]
    shared_size, _ = measure(entities, np.array([rows[unpaired], candidates]))
    overlaps = (entities.start[candidates] < entities.end[rows[unpaired]]) & (shared_size > 0)
    filled = partners.copy()
    filled[unpaired[overlaps]] = candidates[overlaps]
    return filled
