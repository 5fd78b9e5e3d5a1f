"""Holds batches until the options are known."""

import dataclasses
from itertools import product

import numpy as np

from ner_schemes.align.alignment import align_corpora
from ner_schemes.align.batches import Batch, concat_batches, read_batch, sentence_count, size_of
from ner_schemes.align.joining import Sides
from ner_schemes.align.text_comparison import check_same_counts
from ner_schemes.arrays import Array
from ner_schemes.corpus.decoding import Names, coded_tags, parse_tags
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import WAYS_TO_READ
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.messages import InputError, collect_warnings
from ner_schemes.options import READING_OPTIONS, UNITS, Options

# Small batches are joined to spare their overhead; scoring then takes one such chunk at a time, in little memory.
_CHUNK_SIZE = 200_000
_CHUNK_BATCHES = 2048


class BatchStore:
    """Batches of one form. `add` either keeps the whole batch or raises and changes nothing."""

    def __init__(self, options: Options) -> None:
        self.sentences = 0
        self._options = options
        self._form: str | None = None
        self._tags: set[str] = set()
        self._way_to_read = options.suffix, options.has_no_prefixes  # one that reads all of `_tags`
        self._chunks: list[Batch] = []
        self._recent: list[Batch] = []
        self._recent_size = 0
        self._waiting: tuple[list[list[str]], list[list[str]]] = [], []  # predictions and references, not yet read

    def add_sentence(self, prediction: object, reference: object) -> None:
        """Tags that were all admitted before cannot be refused, so they wait to be read with many others."""
        if type(prediction) is list and type(reference) is list and self._are_admitted(prediction, reference):
            self._waiting[0].append(prediction[:])
            self._waiting[1].append(reference[:])
            self.sentences += 1
            if len(self._waiting[0]) >= _CHUNK_BATCHES:
                self._read_waiting()
        else:
            self.add(read_batch([prediction], [reference]))

    def add(self, batch: Batch) -> None:
        form = self._agreed_form(batch)
        if isinstance(batch, LabelBatch):
            self._admit_tags(batch)
        else:
            self._check_sides(batch)
            for spans in (side.annotations for side in batch):
                if isinstance(spans, SpanTable) and spans.written:  # options of `compute` may read them again
                    spans.written.detach()
        self._form = form
        self.sentences += sentence_count(batch)
        self._read_waiting()
        self._keep(batch)

    def _are_admitted(self, prediction: list[str], reference: list[str]) -> bool:
        try:
            return 0 < len(prediction) == len(reference) and self._tags.issuperset(prediction + reference)
        except TypeError:  # spans
            return False

    def _read_waiting(self) -> None:
        if self._waiting[0]:
            waiting, self._waiting = self._waiting, ([], [])
            self._keep(read_batch(*waiting))

    def _keep(self, batch: Batch) -> None:
        self._recent.append(batch)
        self._recent_size += size_of(batch)
        if self._recent_size >= _CHUNK_SIZE or len(self._recent) >= _CHUNK_BATCHES:
            self._chunks += concat_batches(self._recent)
            self._recent, self._recent_size = [], 0

    def batches(self, last: Batch | None = None) -> list[Batch]:
        """All that was added, followed by `last`, which is not kept."""
        if last is not None:
            self._agreed_form(last)
        self._read_waiting()
        return self._chunks + concat_batches(self._recent + ([] if last is None else [last]))

    def _agreed_form(self, batch: Batch) -> str | None:
        form = _form_of(batch)
        # An item with no spans is an empty list, whatever form the other side has.
        if form and self._form and form != self._form and not ("spans" in form and "spans" in self._form):
            raise InputError(
                f"From sentence {self.sentences} on, the predictions and references are {form}, but the sentences "
                f"before are {self._form}. Use one form throughout."
            )
        return form or self._form

    def _admit_tags(self, batch: LabelBatch) -> None:
        """Refuses a batch that would make a later `compute` fail whichever way it reads the tags."""
        if any(side.tags is None for side in batch.sides):
            if self._options.id2label:
                coded_tags(batch, self._options)
            return
        if all(self._tags.issuperset(side.tags or ()) for side in batch.sides):
            return
        codes, names = coded_tags(batch, self._options)
        new = {str(names[code]) for code in np.bincount(codes.ravel()).nonzero()[0].tolist()} - self._tags
        if not _reads_all(new, self._way_to_read, self._options):
            tags = self._tags | new
            way = next((way for way in WAYS_TO_READ if _reads_all(tags, way, self._options)), None)
            if way is None:
                self._refuse(batch, codes, names)
            self._way_to_read = way or self._way_to_read
        self._tags |= new

    def _refuse(self, batch: LabelBatch, codes: Array, names: Names) -> None:
        try:
            parse_tags(batch, codes, names, self._options)
        except InputError as error:
            if not any(setting.name == "type_map" for setting in error.settings):
                raise
            raise InputError(
                *error.args[:-1],
                " in evaluate.load.",
                side=error.side,
                sentence=error.sentence,
                position=error.position,
            ) from None

    def _check_sides(self, batch: Sides) -> None:
        """Refuses now what no option of the final `compute` could cure."""
        if all(not side.has_words and side.tags is None and side.ids is None for side in batch):
            check_same_counts(batch.sides)
            if batch.references.spans is not None and batch.references.spans.pieces is None:
                return  # there is nothing more to check in plain spans
        error = _fault(batch, self._options)
        if error and not any(setting.name in (*READING_OPTIONS, "texts", "tokens") for setting in error.settings):
            in_each_unit = (dataclasses.replace(self._options, unit=units) for units in product(UNITS, UNITS))
            if all(_fault(batch, options) for options in in_each_unit):
                raise error


def _fault(batch: Sides, options: Options) -> InputError | None:
    try:
        with collect_warnings():  # compute gives the notices
            align_corpora(batch.sides, options)
    except InputError as error:
        return error
    return None


def _form_of(batch: Batch) -> str | None:
    """Such as "tags against spans". None for a batch of empty sentences, which fits any form."""
    if isinstance(batch, LabelBatch):
        forms = ["ids" if side.tags is None else "tags" for side in batch.sides]
    elif size_of(batch):
        forms = ["spans" if side.tags is None else "ids" if side.tags.strings is None else "tags" for side in batch]
    else:
        return None
    return " against ".join(dict.fromkeys(reversed(forms)))


def _reads_all(tags: set[str], way: tuple[bool, bool], options: Options) -> bool:
    """What is no tag in any format, such as [SEP], waits for the `type_map` of the final compute."""
    unread = (tag for tag in tags if not parse_tag(tag, *way) and options.new_names.get(tag) != OUTSIDE)
    return not any(parse_tag(tag, *other) for tag in unread for other in WAYS_TO_READ)
