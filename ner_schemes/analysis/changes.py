"""What a new system fixed and broke, beside an old one."""

from collections import Counter
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.analysis.entity_rows import described, identities, score_column
from ner_schemes.analysis.error_analysis import KINDS, kinds_of
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.messages import PREDICTIONS, REFERENCES, label_messages
from ner_schemes.options import DEFAULTS, ScoringKeywords
from ner_schemes.result_types import Listing, ResultDict
from ner_schemes.scoring.evaluation import Evaluation, align_for_scoring, evaluated
from ner_schemes.scoring.pairing import IDENTICAL
from ner_schemes.scoring.schemes import pairing_of, scheme_number

if TYPE_CHECKING:
    from pandas import DataFrame

CHANGES = ("fixed", "broken", "added", "removed")


class Change(NamedTuple):
    """A reference that was fixed or broken, or a wrong prediction that was added or removed."""

    sentence: int
    change: str
    kind: str  # the mistake that went or came
    type: str
    start: int | None
    end: int | None
    text: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None  # for a reference, that of the prediction that has it right


class ChangeCounts(TypedDict):
    fixed: int
    broken: int
    added: int
    removed: int


class Changes(ResultDict):
    """What `changes` returns: the counts, with the `rows` that they count."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["fixed", "broken", "added", "removed"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["per_type"]) -> dict[str, ChangeCounts]: ...
        @overload
        def __getitem__(self, key: Literal["scheme", "signature"]) -> str: ...

    @cached_property
    def rows(self) -> Listing[Change]:
        """In reading order. A result that has been through JSON has them as a key."""
        return Listing("Changes", Change, (Change(**row) for row in self.get("rows", ())))

    def to_pandas(self) -> "DataFrame":
        """A frame of the `rows`."""
        return self.rows.to_pandas()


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
    """Says what changed between two systems, entity by entity.

    Args:
        old, new: the two systems' predictions.
        references, texts, tokens, documents, options: as for `score`.
        scheme: the scheme that says what is correct.

    Returns:
        Four counts, overall and under "per_type", and their `rows` in reading order. "fixed" are the references that
        only `new` has correct, and "broken" those that only `old` has. "added" and "removed" are the predictions that
        are not correct, and that only `new` or only `old` makes.

    Raises:
        InputError: as `score` does, naming the system.

    >>> found = changes(old=[["B-X", "O"]], new=[["O", "B-X"]], references=[["B-X", "B-X"]], texts=["Ada Bo"])
    >>> [(row.change, row.text) for row in found.rows]
    [('broken', 'Ada'), ('fixed', 'Bo')]
    """
    settings = DEFAULTS.updated(**options).nested()
    scheme_number(scheme)
    corpora = {REFERENCES: as_corpus(references, REFERENCES).with_words(texts, tokens, documents)}
    corpora |= {side: as_corpus(given, side) for side, given in (("old", old), ("new", new))}
    alignment, versions = align_for_scoring(corpora, settings), []
    for number, side in enumerate(("old", "new"), 1):
        with label_messages(side, {PREDICTIONS: side}):
            versions.append(_Version(evaluated(alignment.select_two(0, number), settings), scheme))
    before, after = versions
    rows = [
        *after.right_alone("fixed", before),
        *before.right_alone("broken", after),
        *before.wrong_alone("removed", after),
        *after.wrong_alone("added", before),
    ]
    rows.sort(key=lambda row: (row.sentence, row.start or 0))
    totals, by_type = Counter(row.change for row in rows), Counter((row.type, row.change) for row in rows)
    types = sorted({*before.result["per_type"], *after.result["per_type"]})
    found = Changes(
        scheme=scheme,
        **{change: totals[change] for change in CHANGES},
        per_type={name: {change: by_type[name, change] for change in CHANGES} for name in types},
        signature=f"{after.result['signature']}|scheme:{scheme}",
    )
    found.rows.extend(rows)
    return found


class _Version:
    """One system against the references, which have the same rows in both versions."""

    def __init__(self, evaluation: Evaluation, scheme: str) -> None:
        evaluation.check()
        self._lined_up, self._entities = evaluation.alignment, evaluation.entities
        self.result, self.kinds = evaluation.counts.unchecked_scores(), kinds_of(evaluation, scheme)
        self.references, self._predictions = map(self._correct_copies_first, (0, 1))
        self.made = identities(self._lined_up, self._entities, self._predictions)
        self._partner = evaluation.pairing.partner[pairing_of(scheme)].copy()
        # Both sides are in one order, so the nth identical reference goes with the nth identical prediction.
        references, predictions = np.split(np.flatnonzero(evaluation.pairing.outcome == IDENTICAL), 2)
        self._partner[references] = predictions

    def right_alone(self, change: str, other: "_Version") -> list[Change]:
        kinds = other.kinds[other.references]
        is_changed = (self.kinds[self.references] < 0) & (kinds >= 0)
        rows = self.references[is_changed]
        return self._listed(change, rows, kinds[is_changed], self._partner[rows])

    def wrong_alone(self, change: str, other: "_Version") -> list[Change]:
        is_shared = np.fromiter(map(set(other.made).__contains__, self.made), bool, len(self.made))
        rows = self._predictions[(self.kinds[self._predictions] >= 0) & ~is_shared]
        return self._listed(change, rows, self.kinds[rows], rows)

    def _correct_copies_first(self, side: int) -> Array:
        """A side's rows. It is no change if another copy of a repeated entity is the correct one."""
        rows = self._entities.rows_of(side)
        rows = rows[(self.kinds[rows] >= 0).argsort(kind="stable")]
        return rows.take(self._entities.sort_keys()[rows].argsort(kind="stable"))

    def _listed(self, change: str, rows: Array, kinds: Array, predictions: Array) -> list[Change]:
        named = map(KINDS.__getitem__, kinds.tolist())
        scores = score_column(self._lined_up, self._entities, predictions)
        return described(Change, self._lined_up, self._entities, rows, change=repeat(change), kind=named, score=scores)
