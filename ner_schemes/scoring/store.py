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
    """Holds the added batches. All must have the same form: for example, predicted tags with reference spans."""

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
        """Add one sentence.

        A sentence whose tags have all been accepted before cannot be invalid. For speed, it is put on a list, and
        encoded later together with other sentences.
        """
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
        """Return the batches that were added, followed by the batch `last`. The store does not keep `last`."""
        if last is not None:
            self._check_form(last)
        self._encode_pending()
        return self._chunks + concat_batches(self._small_batches + ([] if last is None else [last]))

    def _has_only_accepted_tags(self, prediction: list[str], reference: list[str]) -> bool:
        """Tell whether both lists have the same length above 0, and hold only tags that earlier batches had."""
        try:
            return 0 < len(prediction) == len(reference) and self._accepted_tags.issuperset(prediction + reference)
        except TypeError:  # spans may be unhashable
            return False

    def _encode_pending(self) -> None:
        """Turn the sentences that `add_sentence` has put on its lists into one batch."""
        if self._pending_predictions:
            self._append(read_batch(self._pending_predictions, self._pending_references))
            self._pending_predictions, self._pending_references = [], []

    def _append(self, batch: Batch) -> None:
        """Keep a batch, and join the small batches into a chunk when there are enough of them."""
        self._small_batches.append(batch)
        self._small_batches_size += size_of(batch)
        if self._small_batches_size >= _CHUNK_SIZE or len(self._small_batches) >= _CHUNK_BATCHES:
            self._chunks += concat_batches(self._small_batches)
            self._small_batches = []
            self._small_batches_size = 0

    def _check_form(self, batch: Batch) -> str | None:
        """Raise an error if the batch has another form than the earlier batches. Return the form to remember."""
        form = _describe_form(batch)
        if form is None or self._form is None:
            return form or self._form
        # A batch of empty lists counts as spans, so any two forms that include spans are compatible.
        both_have_spans = "spans" in form and "spans" in self._form
        if form != self._form and not both_have_spans:
            raise InputError(
                f"From sentence {self.sentences} on, the predictions and references are {form}, but in the earlier "
                f"sentences they are {self._form}. Give every batch in the same form, for example always as tags."
            )
        return form

    def _accept_tags(self, batch: LabelBatch) -> None:
        """Add a batch's tags to the accepted tags, or raise an error if they are written in another style.

        A style is a way to write tags, such as B-PER, PER-B or plain PER. One style must fit all tags of all batches.
        """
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
        """Raise the error that scoring would raise for the batch's first invalid tag."""
        try:
            parse_tags(batch, codes, names, self._options)
        except InputError as error:
            raise _with_advice_to_set_at_load(error) if _suggests_option(error, "type_map") else error from None

    def _check_corpora(self, batch: ReferencesAndPredictions) -> None:
        """Try to align the batch, and raise the error unless an option of the later `compute` could still fix it."""
        has_ids = any(corpus.ids is not None for corpus in batch)
        are_spans_without_texts = all(corpus.tags is None and not corpus.has_text for corpus in batch)
        if are_spans_without_texts and not has_ids:
            check_same_counts(batch.sides)
            if batch.references.spans is not None and batch.references.spans.stored_piece_counts is None:
                return  # plain spans have nothing more to check
        error = _alignment_error(batch, self._options)
        if error is None:
            return
        # Too few tags for a sentence are nearly always a bug, which should stop the loop at once.
        are_only_tags = not has_ids and all(corpus.tags is not None for corpus in batch)
        if are_only_tags and _suggests_option(error, "missing"):
            raise _with_advice_to_set_at_load(error)
        if _suggests_option(error, *READING_OPTIONS, "texts", "tokens"):
            return
        # `compute` may still set `unit`, so try every unit for the references with every unit for the predictions.
        with_each_unit = (dataclasses.replace(self._options, unit=units) for units in product(UNITS, UNITS))
        if all(_alignment_error(batch, options) for options in with_each_unit):
            raise error


def _suggests_option(error: InputError, *names: str) -> bool:
    """Tell whether the error's message names one of these options."""
    return any(setting.name in names for setting in error.settings)


def _with_advice_to_set_at_load(error: InputError) -> InputError:
    """Add "in evaluate.load" to an error that ends by suggesting an option, because `add_batch` takes no options."""
    without_full_stop = error.args[:-1]
    extended = InputError(*without_full_stop, " in evaluate.load.")
    return extended.moved(side=error.side, sentence=error.sentence, position=error.position, place=error.place)


def _alignment_error(batch: ReferencesAndPredictions, options: Options) -> InputError | None:
    """Return the error that aligning the batch raises, or None if aligning succeeds."""
    try:
        with collect_warnings():  # `compute` will issue the warnings
            align_corpora(batch.sides, options)
    except InputError as error:
        return error
    return None


def _describe_form(batch: Batch) -> str | None:
    """Describe the form of the predictions and the references: "tags" if both are tags, or else like "spans and tags".

    A batch of empty sentences has no form, and gives None.
    """
    if isinstance(batch, LabelBatch):
        forms = ["ids" if labels.tags is None else "tags" for labels in batch.sides]
    elif size_of(batch):
        forms = [_form_of_corpus(corpus) for corpus in batch]
    else:
        return None
    reference_form, prediction_form = forms
    return reference_form if prediction_form == reference_form else f"{prediction_form} and {reference_form}"


def _form_of_corpus(corpus: Corpus) -> str:
    if corpus.tags is None:
        return "spans"
    return "ids" if corpus.tags.strings is None else "tags"


def _style_reads_all(style: TagStyle, tags: set[str], options: Options) -> bool:
    """Tell whether all the tags are valid in one style, such as B-PER or PER-B.

    A label that is invalid in every style, such as [SEP], is ignored, since `compute` may still map it to O.
    """
    invalid = (tag for tag in tags if not parse_tag(tag, *style) and options.new_names.get(tag) != OUTSIDE)
    return not any(parse_tag(tag, *other_style) for tag in invalid for other_style in WAYS_TO_READ)
