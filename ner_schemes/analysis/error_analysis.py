"""Every mistake as a row, the confusion between types, and what a redactor left showing."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.batches import read_batch
from ner_schemes.analysis.entity_rows import Sentence, described, entity_columns, item_columns, joined, score_column
from ner_schemes.arrays import Array, indexes_of_runs, unflatten
from ner_schemes.checks import one_of
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import PREDICTIONS, InputError, Notice, Setting, defer_warnings, quoted
from ner_schemes.options import DEFAULTS, ScoringKeywords
from ner_schemes.result_types import Displayed, Listing
from ner_schemes.scoring.coverage import STATUSES, Redaction, Stretches
from ner_schemes.scoring.evaluation import Evaluation, evaluation_of, match
from ner_schemes.scoring.overlaps import measure
from ner_schemes.scoring.pairing import IDENTICAL
from ner_schemes.scoring.result import Scores
from ner_schemes.scoring.schemes import SCHEMES, STATES, credit_of, measures_of, pairing_of, scheme_number, scores_of

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_DENSE_LABELS = 1000
KINDS = ("wrong_type", "too_short", "too_long", "shifted", "both", "missed", "spurious")
SORTS = ("position", "score")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Confusion(Displayed):
    """References down and predictions across, kept as the cells that are not zero. The last label is for no entity."""

    labels: list[str]
    cells: Array  # [reference label, predicted label and count; cell], in order

    @classmethod
    def of_pairs(cls, labels: list[str], down: Array, across: Array, times: Array | None = None) -> "Confusion":
        keys, cell = np.unique(down * len(labels) + across, return_inverse=True)
        return cls(labels, np.array([*np.divmod(keys, len(labels)), np.bincount(cell, times)], np.int64))

    @property
    def counts(self) -> Sequence[list[int]]:
        """`counts[reference][prediction]`. With very many types, each row is made when it is looked at."""
        rows = _Rows(self)
        return list(rows) if len(self.labels) <= MAX_DENSE_LABELS else rows

    @property
    def pairs(self) -> list[tuple[str, str, int]]:
        """The reference's label, the prediction's and the count, most frequent first."""
        ordered = self.cells[:, (-self.cells[2]).argsort(kind="stable")]
        return [(self.labels[down], self.labels[across], count) for down, across, count in ordered.T.tolist()]

    def most_confused(self, types: int) -> "Confusion":
        """With only so many types, those in the most mistakes, and the rest as one."""
        size, (down, across, count) = len(self.labels), self.cells
        if size - 1 <= types:
            return self
        wrong = count * (down != across)
        mistakes = (np.bincount(down, wrong, size) + np.bincount(across, wrong, size))[:-1]
        kept = np.sort((-mistakes).argsort(kind="stable")[:types])
        number = np.full(size, types)
        number[kept], number[-1] = np.arange(types), types + 1
        labels = [*(self.labels[each] for each in kept), f"({size - 1 - types:,} others)", self.labels[-1]]
        return Confusion.of_pairs(labels, number[down], number[across], count)

    def to_pandas(self) -> "DataFrame":
        """The matrix, which is sparse where there are very many types."""
        import pandas as pd

        axes = pd.Index(self.labels, name="reference"), pd.Index(self.labels, name="prediction")
        if len(self.labels) <= MAX_DENSE_LABELS:
            return pd.DataFrame(self.counts, *axes)
        from scipy.sparse import coo_matrix

        return pd.DataFrame.sparse.from_spmatrix(
            coo_matrix((self.cells[2], tuple(self.cells[:2])), (len(self.labels),) * 2), *axes
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.labels, self.counts))

    def __repr__(self) -> str:
        wrong = self.cells[2] @ (self.cells[0] != self.cells[1])
        return f"<Confusion of {len(self.labels) - 1:,} types, with {wrong:,} entities off the diagonal>"


class _Rows(Sequence[list[int]]):
    def __init__(self, confusion: Confusion) -> None:
        self._cells, self._size = confusion.cells, len(confusion.labels)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._size)[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        _, across, count = self._cells[:, slice(*self._cells[0].searchsorted([chosen, chosen + 1]))]
        return np.bincount(across, count, self._size).astype(np.int64).tolist()


class Leak(NamedTuple):
    """A reference that the predictions do not wholly take in. The texts are None where the words are not known."""

    sentence: int
    status: str  # "partly" or "exposed"
    type: str
    start: int
    end: int
    text: str | None
    showing: str | None  # with … for each hidden stretch
    id: Any
    document: Any
    file: str | None
    line: int | None


def _leaks_of(evaluation: Evaluation) -> Listing[Leak]:
    alignment = evaluation.unwidened()
    redaction = Redaction(alignment, evaluation.options)
    coverage, hidden = redaction.coverage(), Stretches.of(*alignment.entities.pieces(redaction.predictions)[1:])
    references, sentences = coverage.references, alignment.sentences
    rows = coverage.status.nonzero()[0]
    rows = rows[np.lexsort([references.end[rows], references.start[rows]])]
    counts, start, end = references.pieces(rows)
    numbers, showing = references.sentences(rows).tolist(), []
    for sentence, pieces in zip(numbers, unflatten(list(zip(start.tolist(), end.tolist())), counts)):
        shift, words = references.offsets[sentence], () if sentences is None else sentences[sentence]
        parts = [
            None if part is None else joined(words[part[0] - shift : part[1] - shift]).strip()
            for first, last in pieces
            for part in _hidden_and_showing(first, last, hidden)
        ]
        showing.append(None if sentences is None else " ".join(part or "…" for part in parts if part != ""))
    statuses = map(STATUSES.__getitem__, coverage.status[rows].tolist())
    leaks = described(Leak, alignment, references, rows, status=statuses, showing=showing)
    return Listing("Left showing", Leak, leaks, f"{len(leaks):,} references are not wholly covered.")


def _hidden_and_showing(start: int, end: int, hidden: Stretches) -> list[tuple[int, int] | None]:
    """A piece's stretches that show, with None for each that is hidden."""
    parts: list[tuple[int, int] | None] = []
    for index in range(hidden.end.searchsorted(start, "right"), hidden.start.searchsorted(end)):
        parts += [(start, max(start, int(hidden.start[index]))), None]
        start = min(end, int(hidden.end[index]))
    return [*parts, (start, end)]


class Mistake(NamedTuple):
    """One side is all None where an entity is missed or spurious.

    The texts are None where the words are not known, and the offsets where a prediction has no place in the text.
    """

    sentence: int
    kind: str
    reference_type: str | None
    reference_start: int | None
    reference_end: int | None
    reference_text: str | None
    prediction_type: str | None
    prediction_start: int | None
    prediction_end: int | None
    prediction_text: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None  # the prediction's
    made_up: bool | None  # whether the text lacks the prediction; None unless that is a mention or a model's answer


class MadeUp(NamedTuple):
    """A predicted mention that the text lacks."""

    sentence: int
    type: str
    text: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None


class Unparsed(NamedTuple):
    """A raw answer that could not be read."""

    place: str
    answer: str
    sentence: int
    id: Any
    document: Any
    file: str | None
    line: int | None


class RankedMistake(NamedTuple):
    times: int
    kind: str
    reference_type: str | None
    reference_text: str | None
    prediction_type: str | None
    prediction_text: str | None


class Fix(NamedTuple):
    """What mending one kind of mistake, and no other, would bring."""

    kind: str
    mistakes: int
    f1: float
    gain: float


class Mark(NamedTuple):
    """An entity in its sentence. Its kind is "correct" or one of KINDS."""

    start: int | None  # None for a prediction that has no place in the text
    end: int | None
    type: str
    kind: str
    words: str | None
    has_gaps: bool
    is_made_up: bool | None = None


class Mistakes(Listing[Mistake]):
    """Mistakes in reading order, unless they were sorted by score."""

    def __init__(self, rows: list[Mistake], types: Iterable[str]) -> None:
        super().__init__("Mistakes", Mistake, rows, f"{len(rows):,} mistakes.")
        self.types = tuple(types)

    def __repr__(self) -> str:
        return f"<{len(self)} mistakes: {dict(Counter(row.kind for row in self).most_common())}>"

    def filter(self, types: Iterable[str] | None = None, kinds: Iterable[str] | None = None) -> "Mistakes":
        """Those of the given kinds that have one of the given types on either side."""
        rows: list[Mistake] = self
        if kinds is not None:
            wanted_kinds = {one_of("kinds", kind, KINDS) for kind in _listed(kinds)}
            rows = [row for row in rows if row.kind in wanted_kinds]
        if types is not None:
            wanted = set(_listed(types))
            if unknown := wanted.difference(self.types):
                raise InputError(f"No entity has the type {quoted(min(unknown))}. The types are {quoted(self.types)}.")
            rows = [row for row in rows if row.reference_type in wanted or row.prediction_type in wanted]
        return Mistakes(rows, self.types)

    def most_common(self, n: int | None = None) -> Listing[RankedMistake]:
        """Mistakes with the same kind, types and words, counted together and most frequent first."""
        alike = Counter(
            (row.kind, row.reference_type, row.reference_text, row.prediction_type, row.prediction_text) for row in self
        )
        ranked = (RankedMistake(times, *mistake) for mistake, times in alike.most_common(n))
        return Listing("Most frequent mistakes", RankedMistake, ranked, self.note)


class ErrorAnalysis(Mistakes):
    """All mistakes under one scheme, with the `confusion` matrix and the metric's `result` from the same pairing."""

    notices: Sequence[Notice] = ()  # those that were given while it was made

    def __init__(self, evaluation: Evaluation, scheme: str, sort: str = "position") -> None:
        entities = self._entities = evaluation.entities
        self.evaluation, self.scheme, self.sentences = evaluation, scheme, evaluation.counts.sentences
        self.result = Scores(evaluation.counts.unchecked_scores())
        self._partner = evaluation.pairing.partner[pairing_of(scheme)]
        self._sentence = entities.sentences()
        self._kind = kinds_of(evaluation, scheme)
        mistakes = self._mistakes()
        super().__init__(self._surest_first(mistakes) if sort == "score" else mistakes, self.result["per_type"])

    def words(self, sentence: int) -> Sentence:
        """Empty where they are not known."""
        sentences = self.evaluation.alignment.sentences
        return "" if sentences is None else sentences[sentence]

    def marks(self, sentences: Array, starts: Array, ends: Array, side: int) -> list[list[Mark]]:
        """For each stretch of a sentence, a side's entities that start in it. Those with no place count as at 0."""
        entities, rows = self._entities, self._entities.rows_of(side)
        origins = entities.offsets + np.arange(len(entities.offsets))  # so that even an empty sentence has a place
        places = origins[self._sentence[rows]] + np.where(entities.is_placed()[rows], entities.bounds(rows)[0], 0)
        order = places.argsort(kind="stable")
        edges = np.minimum(origins[sentences] + [starts, ends], origins[sentences + 1])
        first, last = places[order].searchsorted(edges)
        rows = rows[order[indexes_of_runs(first, last - first)]]
        kinds = [(*KINDS, "correct")[kind] for kind in self._kind[rows].tolist()]
        types, start, end, words = entity_columns(self.evaluation.alignment, entities, rows)
        has_gaps = [False] * len(rows) if entities.shape is None else (entities.shape[rows] > 0).tolist()
        return unflatten(
            list(map(Mark, start, end, types, kinds, words, has_gaps, self._are_made_up(rows))), last - first
        )

    def _mistakes(self) -> list[Mistake]:
        alignment, entities = self.evaluation.alignment, self._entities
        is_reference = np.arange(len(self._kind)) < entities.references
        rows = ((self._kind >= 0) & (is_reference | (self._partner < 0))).nonzero()[0]
        order = entities.start if entities.wordings is None or entities.input_row is None else entities.input_row
        rows = rows[np.lexsort([order[rows], self._sentence[rows]])]
        references = np.where(is_reference[rows], rows, -1)
        predictions = np.where(is_reference[rows], self._partner[rows], rows)
        sentences, expected, given = self._sentence[rows], references[references >= 0], predictions[predictions >= 0]
        columns = (
            sentences.tolist(),
            map(KINDS.__getitem__, self._kind[rows].tolist()),
            *_spread(references >= 0, *entity_columns(alignment, entities, expected)),
            *_spread(predictions >= 0, *entity_columns(alignment, entities, given)),
            *item_columns(alignment.corpora, sentences),
            *_spread(predictions >= 0, score_column(alignment, entities, given), self._are_made_up(given)),
        )
        return list(map(Mistake._make, zip(*columns)))

    def _are_made_up(self, rows: Array) -> list[bool | None]:
        made_up, given_at = self.evaluation.made_up, self._entities.input_row
        if made_up is None or made_up.input_row is None or given_at is None:
            return [None] * len(rows)
        return list(np.isin(given_at[rows], made_up.input_row).tolist())

    def _surest_first(self, mistakes: list[Mistake]) -> list[Mistake]:
        scores = self.evaluation.alignment.scores_of(self._entities, self._entities.rows_of(1))
        if len(scores) and np.isnan(scores).all():
            problem = 'No prediction has a score to sort by. Give spans with a "score", as `predict` and `vote` write'
            raise InputError(problem, ", or leave out ", Setting("sort"), ".")
        return sorted(mistakes, key=lambda row: np.inf if row.score is None else -row.score)

    @cached_property
    def fixes(self) -> Listing[Fix]:
        """The kinds of mistake that occur, the one whose mending gains most F1 first."""
        entities, number = self._entities, scheme_number(self.scheme)
        references, predictions = np.split(np.arange(len(self._kind)), [entities.references])
        times, fixes = Counter(row.kind for row in self), []
        for kind in filter(times.__contains__, KINDS):
            # Its predictions go, and its references become predictions.
            is_kind = self._kind == KINDS.index(kind)
            rows = np.concatenate([references, predictions[~is_kind[predictions]], references[is_kind[references]]])
            mended = entities.take(rows)._replace(splits=(len(references),), input_row=rows)
            states = match(mended, self.evaluation.options)[2]
            f1 = float(scores_of(measures_of(np.bincount(states, minlength=STATES)))[2, number])
            fixes.append(Fix(kind, times[kind], f1, f1 - self.result[SCHEMES[number]]["f1"]))
        title = f"What to fix first: {self.scheme} F1 with one kind of mistake mended"
        return Listing(title, Fix, sorted(fixes, key=lambda fix: -fix.gain))

    @cached_property
    def leaks(self) -> Listing[Leak]:
        """The references that the predictions, whatever their types, do not wholly take in."""
        return _leaks_of(self.evaluation)

    @cached_property
    def made_up(self) -> Listing[MadeUp]:
        """The predictions that `not_in_text` counts, in the order in which they were given."""
        alignment, entities, listed = self.evaluation.alignment, self.evaluation.made_up, []
        if entities is not None and entities.input_row is not None:
            rows = entities.input_row.argsort()
            listed = described(MadeUp, alignment, entities, rows, score=score_column(alignment, entities, rows))
        return Listing("Made-up mentions", MadeUp, listed, f"{len(listed):,} predictions are not in the text.")

    @cached_property
    def suggested_type_map(self) -> dict[str, str] | None:
        """A guess at a `type_map` for the predicted types that the references lack. It includes the one given."""
        return self.evaluation.suggested_type_map()

    @cached_property
    def unparsed(self) -> Listing[Unparsed]:
        """The raw answers that could not be read, each with its place among the predictions."""
        sides, rows = self.evaluation.alignment.sides, []
        if sides is not None:
            unread = sides.predictions.unparsed
            items = item_columns({PREDICTIONS: sides.predictions} | sides.sides, np.array(list(unread), np.int64))
            places = [sides.predictions.place(PREDICTIONS, index) for index in unread]
            rows = list(map(Unparsed._make, zip(places, unread.values(), unread, *items)))
        return Listing(
            "Answers that could not be read", Unparsed, rows, f"{len(rows):,} of {self.sentences:,} answers."
        )

    @cached_property
    def confusion(self) -> Confusion:
        entities, none = self._entities, len(self.types)
        numbers = {name: number for number, name in enumerate(self.types)}
        own = np.array([numbers.get(name, none) for name in entities.types], np.int64)[entities.type]
        is_identical = self.evaluation.pairing.outcome == IDENTICAL
        other = np.where(is_identical, own, np.where(self._partner < 0, none, own[self._partner]))
        split = entities.references
        spurious = own[split:][other[split:] == none]
        down, across = np.append(own[:split], np.full(len(spurious), none)), np.append(other[:split], spurious)
        return Confusion.of_pairs([*self.types, "(none)" if "none" in self.types else "none"], down, across)


def errors(
    *,
    predictions: Annotations,
    references: Annotations,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    scheme: str = "strict",
    sort: str = "position",
    **options: Unpack[ScoringKeywords],
) -> ErrorAnalysis:
    """Lists the mistakes.

    Args:
        predictions, references, texts, tokens, documents, options: as for `score`. The words come from the corpora,
            or from `texts` or `tokens`.
        scheme: the scheme that says what is a mistake.
        sort: "position" for reading order, or "score" for the surest predictions first and those with no score last.

    Returns:
        A row for each incorrect, partial, missed or spurious count, with the `fixes` that would gain most, the
        `confusion` matrix, the `leaks`, the `made_up` mentions, the `unparsed` answers, a `suggested_type_map` and
        the `result`.

    Raises:
        InputError: as `score` does, and where the words are given but it is open what the offsets count.

    >>> found = errors(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]], texts=["New York"])
    >>> found[0].kind, found[0].reference_text, found[0].prediction_text
    ('too_short', 'New York', 'York')
    """
    settings = DEFAULTS.updated(**options).nested()
    one_of("sort", sort, SORTS)
    with defer_warnings() as notices:
        batch = read_batch(predictions, references, texts, tokens, documents)
        analysis = ErrorAnalysis(evaluation_of(batch, settings), scheme, sort)
    analysis.notices = notices
    return analysis


def kinds_of(evaluation: Evaluation, scheme: str) -> Array:
    """Each entity's index into KINDS, or -1 where it is correct."""
    entities, partner = evaluation.entities, evaluation.pairing.partner[pairing_of(scheme)]
    rows, is_unpaired = np.arange(len(partner)), partner < 0
    reference, prediction = np.minimum(rows, partner), np.maximum(rows, partner)
    paired = np.array([reference[~is_unpaired], prediction[~is_unpaired]])
    is_inside = np.zeros((2, len(rows)), bool)  # whether the reference, and the prediction, lies within the other
    is_inside[:, ~is_unpaired] = measure(entities, paired)[0] == [entities.sizes(side) for side in paired]
    first_true = {
        "missed": is_unpaired & (rows < entities.references),
        "spurious": is_unpaired,
        "wrong_type": is_inside[0] & is_inside[1],
        "both": entities.type[reference] != entities.type[prediction],
        "too_short": is_inside[1],
        "too_long": is_inside[0],
    }
    is_correct = credit_of(evaluation.states, scheme) == 1
    return np.select([is_correct, *first_true.values()], [-1, *map(KINDS.index, first_true)], KINDS.index("shifted"))


def _spread(is_present: Array, *columns: Sequence[Any]) -> list[list[Any]]:
    """The columns, with None in each row that has no value."""
    spread = np.full((len(columns), len(is_present)), None)
    spread[:, is_present] = np.array(columns, object)
    return list(spread.tolist())


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
