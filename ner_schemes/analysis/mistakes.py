"""Every mistake as a row, and the confusion between types."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.analysis.texts import Texts
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.spans import Triple
from ner_schemes.messages import quoted
from ner_schemes.scoring.evaluation import Scored, score_batch
from ner_schemes.scoring.options import DEFAULTS, one_of
from ner_schemes.scoring.pairing import IDENTICAL
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import credit_of, pairing_of

KINDS = ("wrong_type", "too_short", "too_long", "shifted", "both", "missed", "spurious")


class Mistake(NamedTuple):
    """One side is all None where an entity is missed or spurious. The texts are None unless they were given."""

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


class RankedMistake(NamedTuple):
    times: int
    kind: str
    reference_type: str | None
    reference_text: str | None
    prediction_type: str | None
    prediction_text: str | None


class Mark(NamedTuple):
    """An entity in its sentence. Its kind is "correct" or one of KINDS."""

    start: int
    end: int
    type: str
    kind: str


class Confusion(NamedTuple):
    """`counts[reference type][predicted type]`. The last label stands for no entity."""

    labels: list[str]
    counts: list[list[int]]

    def to_pandas(self) -> Any:
        import pandas as pd

        axes = pd.Index(self.labels, name="reference"), pd.Index(self.labels, name="prediction")
        return pd.DataFrame(self.counts, *axes)


class Mistakes(Sequence[Mistake]):
    """Mistakes in reading order."""

    def __init__(self, rows: list[Mistake], types: Iterable[str]) -> None:
        self.rows = rows
        self.types = tuple(types)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[index]

    def __repr__(self) -> str:
        return f"<{len(self)} mistakes: {dict(Counter(row.kind for row in self.rows).most_common())}>"

    def filter(self, types: Iterable[str] | None = None, kinds: Iterable[str] | None = None) -> "Mistakes":
        """Those of the given kinds that have one of the given types on either side."""
        rows = self.rows
        if kinds is not None:
            wanted_kinds = {one_of("Each kind", kind, KINDS) for kind in _listed(kinds)}
            rows = [row for row in rows if row.kind in wanted_kinds]
        if types is not None:
            wanted = set(_listed(types))
            if unknown := wanted.difference(self.types):
                raise ValueError(f"No entity has the type {quoted(min(unknown))}. The types are {quoted(self.types)}.")
            rows = [row for row in rows if row.reference_type in wanted or row.prediction_type in wanted]
        return Mistakes(rows, self.types)

    def most_common(self, n: int | None = None) -> list[RankedMistake]:
        """Mistakes with the same kind, types and words, counted together and most frequent first."""
        alike = Counter(
            (row.kind, row.reference_type, row.reference_text, row.prediction_type, row.prediction_text)
            for row in self.rows
        )
        return [RankedMistake(times, *mistake) for mistake, times in alike.most_common(n)]

    def to_pandas(self) -> Any:
        import pandas as pd

        offsets = [name for name in Mistake._fields if name.endswith(("_start", "_end"))]
        return pd.DataFrame(self.rows, columns=Mistake._fields).astype(dict.fromkeys(offsets, "Int64"))


class ErrorAnalysis(Mistakes):
    """All mistakes under one scheme, with the `confusion` matrix and the metric's `result` from the same pairing."""

    def __init__(self, scored: Scored, texts: Texts, scheme: str) -> None:
        entities = self._entities = scored.entities
        self.scheme, self.texts, self.sentences = scheme, texts, scored.counts.sentences
        self.result: Result = scored.counts.scores()
        self._partner = scored.pairing.partner[pairing_of(scheme)]
        self._is_identical = scored.pairing.outcome == IDENTICAL
        self._sentence = entities.sentences()
        self._kind = self._kinds(credit_of(scored.states, scheme) == 1)
        super().__init__(self._mistakes(), self.result["per_type"])

    def marks(self, sentence: int, start: int, end: int) -> tuple[list[Mark], list[Mark]]:
        """The references and the predictions that touch a stretch of a sentence."""
        entities, split = self._entities, self._entities.references
        shift = entities.offsets[sentence]
        sides = []
        for first, sentences in ((0, self._sentence[:split]), (split, self._sentence[split:])):
            rows = np.arange(*sentences.searchsorted([sentence, sentence + 1])) + first
            rows = rows[(entities.start[rows] < shift + end) & (entities.end[rows] > shift + start)]
            kinds = [(*KINDS, "correct")[kind] for kind in self._kind[rows]]
            sides.append([Mark(*span, kind) for span, kind in zip(entities.triples(rows), kinds)])
        return sides[0], sides[1]

    def _kinds(self, is_correct: Any) -> Any:
        """Each entity's index into KINDS, or -1 where it is correct."""
        entities, rows = self._entities, np.arange(len(self._partner))
        is_unpaired = self._partner < 0
        reference, prediction = np.minimum(rows, self._partner), np.maximum(rows, self._partner)
        starts_later = entities.start[prediction] - entities.start[reference]
        ends_sooner = entities.end[reference] - entities.end[prediction]
        first_true = {
            "missed": is_unpaired & (rows < entities.references),
            "spurious": is_unpaired,
            "wrong_type": (starts_later == 0) & (ends_sooner == 0),
            "both": entities.type[reference] != entities.type[prediction],
            "too_short": (starts_later >= 0) & (ends_sooner >= 0),
            "too_long": (starts_later <= 0) & (ends_sooner <= 0),
        }
        return np.select(
            [is_correct, *first_true.values()], [-1, *map(KINDS.index, first_true)], KINDS.index("shifted")
        )

    def _mistakes(self) -> list[Mistake]:
        is_reference = np.arange(len(self._kind)) < self._entities.references
        rows = ((self._kind >= 0) & (is_reference | (self._partner < 0))).nonzero()[0]
        rows = rows[self._entities.start[rows].argsort(kind="stable")]
        partners, texts = self._partner[rows], self.texts
        absent = (None,) * 4

        def side(sentence: int, span: Triple) -> tuple[Any, ...]:
            start, end, name = span
            return (name, start, end, texts.between(sentence, start, end) if texts.is_known else None)

        mistakes = []
        spans = zip(self._entities.triples(rows), self._entities.triples(partners))
        for sentence, number, (span, partner) in zip(self._sentence[rows].tolist(), self._kind[rows].tolist(), spans):
            kind, own = KINDS[number], side(sentence, span)
            both = (
                absent + own if kind == "spurious" else own + (absent if kind == "missed" else side(sentence, partner))
            )
            mistakes.append(Mistake(sentence, kind, *both))
        return mistakes

    @cached_property
    def confusion(self) -> Confusion:
        entities, none = self._entities, len(self.types)
        numbers = {name: number for number, name in enumerate(self.types)}
        own = np.array([numbers.get(name, none) for name in entities.types], np.int64)[entities.type]
        other = np.where(self._is_identical, own, np.where(self._partner < 0, none, own[self._partner]))
        split, size = entities.references, none + 1
        spurious = own[split:][other[split:] == none]
        cells = np.concatenate([own[:split] * size + other[:split], none * size + spurious])
        counts = np.bincount(cells, minlength=size * size).reshape(size, size)
        return Confusion([*self.types, "(none)" if "none" in self.types else "none"], counts.tolist())


def errors(
    *, predictions: Any, references: Any, texts: Any = None, tokens: Any = None, scheme: str = "strict", **options: Any
) -> ErrorAnalysis:
    """A row for each incorrect, partial, missed or spurious count of the scheme.

    Give `tokens` (a list for each sentence) or `texts` (a string for each) to see the words. Spans count characters of
    `texts`, or else tokens.

    >>> found = errors(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]], texts=["New York"])
    >>> found[0].kind, found[0].reference_text, found[0].prediction_text
    ('too_short', 'New York', 'York')
    """
    settings = DEFAULTS.updated(**options).nested()
    batch = read_batch(predictions, references)
    return ErrorAnalysis(score_batch(batch, settings), Texts(batch, texts, tokens), scheme)


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
