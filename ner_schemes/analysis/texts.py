"""The words behind the offsets."""

from collections.abc import Sequence
from typing import Any

from ner_schemes.arrays import offsets_of
from ner_schemes.corpus.batches import Batch
from ner_schemes.corpus.containers import CodedSentences
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.messages import InputError, quoted

Units = str | Sequence[str]  # a sentence as characters or as tokens, whichever the offsets count


class Texts:
    """Tags count tokens. Spans count characters when `texts` is given, and tokens when `tokens` is."""

    def __init__(self, batch: Batch, texts: Any = None, tokens: Any = None) -> None:
        self._lengths = batch.lengths if isinstance(batch, LabelBatch) else None
        self._positions = batch.positions if isinstance(batch, LabelBatch) else None
        self._offsets = offsets_of(batch.lengths)
        self.counts_tokens = self._lengths is not None or texts is None
        self._name = "tokens" if tokens is not None and self.counts_tokens else "texts"
        given = tokens if self._name == "tokens" else texts
        self._sentences = given if given is None or isinstance(given, CodedSentences) else list(given)
        if self._sentences is not None and (isinstance(given, str) or len(self._sentences) != len(batch.lengths)):
            raise ValueError(
                f"{self._name} must be a list with one item for each of the {len(batch.lengths)} sentences."
            )
        self._last: tuple[int, Units] = (-1, "")

    @property
    def is_known(self) -> bool:
        return self._sentences is not None

    def units(self, sentence: int) -> Units:
        if self._sentences is not None and self._last[0] != sentence:
            self._last = (sentence, self._read(sentence, self._sentences[sentence]))
        return self._last[1]

    def between(self, sentence: int, start: int, end: int) -> str:
        return joined(self.units(sentence)[start:end])

    def _read(self, sentence: int, given: Any) -> Units:
        if self._name == "texts" and not isinstance(given, str):
            raise InputError(f"expected a string, not {quoted(given)}. Token lists go in tokens.", self._name, sentence)
        if not self.counts_tokens:
            return str(given)
        words = given.split() if isinstance(given, str) else list(map(str, given))
        if self._lengths is not None and len(words) != self._lengths[sentence]:
            if self._positions is not None:  # the tokens may include those that the references ignore
                scored = self._positions[self._offsets[sentence] : self._offsets[sentence + 1]].tolist()
                if max(scored, default=-1) < len(words):
                    return [words[position] for position in scored]
            problem = f"there are {len(words)} tokens for {self._lengths[sentence]} labels. Give one for each label."
            raise InputError(problem, self._name, sentence)
        return words


def joined(units: Units) -> str:
    return units if isinstance(units, str) else " ".join(units)
