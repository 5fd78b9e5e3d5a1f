"""Holds batches until the options are known."""

from ner_schemes.corpus.batches import Batch, join_batches
from ner_schemes.corpus.decoding import coded_tags, readable_table
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.scoring.options import Options

# Small batches are joined to spare their overhead; scoring then takes one such chunk at a time, in little memory.
_CHUNK_SIZE = 200_000
_CHUNK_BATCHES = 2048
_READINGS = frozenset((suffix, unprefixed) for suffix in (False, True) for unprefixed in (False, True))


class Store:
    """Batches of one form. `add` either keeps the whole batch or raises and changes nothing."""

    def __init__(self, options: Options) -> None:
        self.sentences = 0
        self._options = options
        self._form: str | None = None
        self._tags: frozenset[str] = frozenset()
        self._chunks: list[Batch] = []
        self._recent: list[Batch] = []
        self._recent_size = 0

    def add(self, batch: Batch) -> None:
        form = self._agreed_form(batch)
        if isinstance(batch, LabelBatch):
            self._tags = self._readable_tags(batch)
        self._form = form
        self.sentences += len(batch.lengths)
        self._recent.append(batch)
        self._recent_size += batch.size
        if self._recent_size >= _CHUNK_SIZE or len(self._recent) >= _CHUNK_BATCHES:
            self._chunks += join_batches(self._recent)
            self._recent, self._recent_size = [], 0

    def batches(self, last: Batch | None = None) -> list[Batch]:
        """All that was added, followed by `last`, which is not kept."""
        if last is None:
            return self._chunks + join_batches(self._recent)
        self._agreed_form(last)
        return [*self.batches(), last]

    def _agreed_form(self, batch: Batch) -> str | None:
        form = batch.form
        if form and self._form and form != self._form:
            raise ValueError(
                f"From sentence {self.sentences} on, the predictions and references are {form}, but the sentences "
                f"before are {self._form}. Use one form throughout."
            )
        return form or self._form

    def _readable_tags(self, batch: LabelBatch) -> frozenset[str]:
        """Refuses a batch that would make every later `compute` fail, whatever its options."""
        if batch.reference_tags is None or batch.prediction_tags is None:
            if self._options.id2label:
                coded_tags(batch, self._options)
            return self._tags
        if self._tags.issuperset(batch.reference_tags) and self._tags.issuperset(batch.prediction_tags):
            return self._tags
        codes, names = coded_tags(batch, self._options)
        tags = self._tags.union(str(names[code]) for code in set(codes.tolist()))
        if not any(all(parse_tag(tag, *reading) for tag in tags) for reading in _READINGS):
            readable_table(batch, codes, names, self._options)
        return tags
