"""Keeps the batches that `add` and `add_batch` receive, until `compute` gives the final options.

A batch is checked when it is added, so that an error comes from the call that caused it. But an option of `compute`,
such as `suffix` or `unit`, may still make a batch valid. So a batch is refused only if no option could do that.
"""

import dataclasses
from itertools import product

import numpy as np

from ner_schemes.align.alignment import align_corpora
from ner_schemes.align.batches import Batch, concat_batches, read_batch, sentence_count, size_of
from ner_schemes.align.corpora import ReferencesAndPredictions, check_same_counts
from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.decoding import Names, merge_tag_codes, parse_tags
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import WAYS_TO_READ
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.messages import InputError, collect_warnings
from ner_schemes.options import READING_OPTIONS, UNITS, Options

# Small batches are joined into chunks, which saves the overhead of each. Scoring a chunk at a time needs little memory.
_CHUNK_SIZE = 200_000
_CHUNK_BATCHES = 2048

TagStyle = tuple[bool, bool]  # the arguments `suffix` and `has_no_prefix` of `parse_tag`


class BatchStore:
    """Holds batches that all have one form, such as tags against spans."""

    def __init__(self, options: Options) -> None:
        self.sentences = 0
        self._options = options
        self._form: str | None = None
        self._accepted_tags: set[str] = set()
        self._tag_style: TagStyle = options.suffix, options.has_no_prefixes  # a style that reads all accepted tags
        self._chunks: list[Batch] = []
        self._small_batches: list[Batch] = []  # these will become the next chunk
        self._small_batches_size = 0
        self._pending_predictions: list[list[str]] = []  # single sentences that are not yet encoded
        self._pending_references: list[list[str]] = []

    def add_sentence(self, prediction: object, reference: object) -> None:
        """Add one sentence. If it has only known tags, it cannot be refused, so it is encoded later with others."""
        if type(prediction) is list and type(reference) is list and self._has_only_accepted_tags(prediction, reference):
            self._pending_predictions.append(prediction[:])
            self._pending_references.append(reference[:])
            self.sentences += 1
            if len(self._pending_predictions) >= _CHUNK_BATCHES:
                self._encode_pending()
        else:
            self.add(read_batch([prediction], [reference]))

    def add(self, batch: Batch) -> None:
        """Keep the whole batch, or raise an error and change nothing."""
        form = self._check_form(batch)
        if isinstance(batch, LabelBatch):
            self._accept_tags(batch)
        else:
            self._check_corpora(batch)
            for spans in (corpus.annotations for corpus in batch):
                if isinstance(spans, SpanTable) and spans.written:
                    spans.written.detach()  # `compute` may read the spans again, after the caller has changed its lists
        self._form = form
        self.sentences += sentence_count(batch)
        self._encode_pending()
        self._append(batch)

    def batches(self, last: Batch | None = None) -> list[Batch]:
        """Return all that was added, followed by `last`, which is not kept."""
        if last is not None:
            self._check_form(last)
        self._encode_pending()
        return self._chunks + concat_batches(self._small_batches + ([] if last is None else [last]))

    def _has_only_accepted_tags(self, prediction: list[str], reference: list[str]) -> bool:
        try:
            return 0 < len(prediction) == len(reference) and self._accepted_tags.issuperset(prediction + reference)
        except TypeError:  # spans may be unhashable
            return False

    def _encode_pending(self) -> None:
        if self._pending_predictions:
            self._append(read_batch(self._pending_predictions, self._pending_references))
            self._pending_predictions, self._pending_references = [], []

    def _append(self, batch: Batch) -> None:
        self._small_batches.append(batch)
        self._small_batches_size += size_of(batch)
        if self._small_batches_size >= _CHUNK_SIZE or len(self._small_batches) >= _CHUNK_BATCHES:
            self._chunks += concat_batches(self._small_batches)
            self._small_batches = []
            self._small_batches_size = 0

    def _check_form(self, batch: Batch) -> str | None:
        """Return the form that the store has with this batch, or raise an error if earlier batches had another."""
        form = _describe_form(batch)
        if form is None or self._form is None:
            return form or self._form
        # A batch of empty lists counts as spans, so "spans" and "spans against tags" may be the same form.
        both_have_spans = "spans" in form and "spans" in self._form
        if form != self._form and not both_have_spans:
            raise InputError(
                f"From sentence {self.sentences} on, the predictions and references are {form}, but the sentences "
                f"before are {self._form}. Use one form throughout."
            )
        return form

    def _accept_tags(self, batch: LabelBatch) -> None:
        """Record a batch's tags, or raise an error if no tag style reads both them and the earlier tags."""
        if any(labels.tags is None for labels in batch.sides):  # label ids
            if self._options.id2label:
                merge_tag_codes(batch, self._options)  # raises an error for an id that has no name
            return
        if all(self._accepted_tags.issuperset(labels.tags or ()) for labels in batch.sides):
            return
        codes, names = merge_tag_codes(batch, self._options)
        new_tags = {str(names[code]) for code in np.bincount(codes.ravel()).nonzero()[0].tolist()} - self._accepted_tags
        if not _style_reads_all(self._tag_style, new_tags, self._options):
            all_tags = self._accepted_tags | new_tags
            styles = [style for style in WAYS_TO_READ if _style_reads_all(style, all_tags, self._options)]
            if styles:
                self._tag_style = styles[0]
            else:
                self._raise_for_invalid_tag(batch, codes, names)
        self._accepted_tags |= new_tags

    def _raise_for_invalid_tag(self, batch: LabelBatch, codes: Array, names: Names) -> None:
        """Raise the usual error for an invalid tag."""
        try:
            parse_tags(batch, codes, names, self._options)
        except InputError as error:
            raise _point_to_load(error) if _suggests(error, "type_map") else error from None

    def _check_corpora(self, batch: ReferencesAndPredictions) -> None:
        """Raise any error of aligning the batch that no option of the final `compute` could fix."""
        are_only_spans = all(not corpus.has_text and corpus.tags is None and corpus.ids is None for corpus in batch)
        if are_only_spans:
            check_same_counts(batch.sides)
            if batch.references.spans is not None and batch.references.spans.pieces is None:
                return  # plain spans have nothing more to check
        error = _alignment_error(batch, self._options)
        if error is None:
            return
        # Too few tags for a sentence are nearly always a bug, which should stop the loop at once.
        are_only_tags = all(corpus.tags is not None and corpus.ids is None for corpus in batch)
        if are_only_tags and _suggests(error, "missing"):
            raise _point_to_load(error)
        if _suggests(error, *READING_OPTIONS, "texts", "tokens"):
            return
        with_each_unit = (dataclasses.replace(self._options, unit=units) for units in product(UNITS, UNITS))
        if all(_alignment_error(batch, options) for options in with_each_unit):
            raise error


def _suggests(error: InputError, *names: str) -> bool:
    return any(setting.name in names for setting in error.settings)


def _point_to_load(error: InputError) -> InputError:
    """Say where to pass the option that ends an error's message, since `add_batch` takes no options."""
    without_full_stop = error.args[:-1]
    pointing = InputError(*without_full_stop, " in evaluate.load.")
    return pointing.moved(side=error.side, sentence=error.sentence, position=error.position, place=error.place)


def _alignment_error(batch: ReferencesAndPredictions, options: Options) -> InputError | None:
    try:
        with collect_warnings():  # `compute` will issue the warnings
            align_corpora(batch.sides, options)
    except InputError as error:
        return error
    return None


def _describe_form(batch: Batch) -> str | None:
    """Return a batch's form, such as "tags" or "spans against tags". A batch of empty sentences has none."""
    if isinstance(batch, LabelBatch):
        forms = ["ids" if labels.tags is None else "tags" for labels in batch.sides]
    elif size_of(batch):
        forms = [_form_of_corpus(corpus) for corpus in batch]
    else:
        return None
    return " against ".join(dict.fromkeys(reversed(forms)))


def _form_of_corpus(corpus: Corpus) -> str:
    if corpus.tags is None:
        return "spans"
    return "ids" if corpus.tags.strings is None else "tags"


def _style_reads_all(style: TagStyle, tags: set[str], options: Options) -> bool:
    """Tell whether a tag style reads every tag that any style can read.

    A label that is invalid in every style, such as [SEP], is allowed, since `compute` may still map it to O.
    """
    invalid = (tag for tag in tags if not parse_tag(tag, *style) and options.new_names.get(tag) != OUTSIDE)
    return not any(parse_tag(tag, *other_style) for tag in invalid for other_style in WAYS_TO_READ)
