"""Runs a model over data (`predict`), and scores its predictions (`evaluate_model`)."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from typing_extensions import Unpack

from ner_schemes.align.corpora import ReferencesAndPredictions
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.arrays import encode, new_vocabulary
from ner_schemes.checks import switch, whole_number
from ner_schemes.corpus.containers import is_ordered
from ner_schemes.corpus.corpus import Corpus, as_corpus, corpus_of
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.text_line import texts_and_tokens
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import (
    PREDICTIONS,
    REFERENCES,
    InputError,
    Setting,
    collect_warnings,
    progress_bar,
    quoted,
    warn,
)
from ner_schemes.models.data import has_tags, read_data
from ner_schemes.models.encoding import rate_cuts, split_into_tokens, split_into_windows, window_length
from ner_schemes.models.pipelines import ignored_label_ids, returns_sub_word_tags, run_pipeline
from ner_schemes.models.spacy_pipelines import read_spacy_predictions
from ner_schemes.models.taggers import (
    choose_labels,
    end_entities_at_cuts,
    load_model,
    load_tokenizer,
    make_batches,
    predict_labels,
    saved_labels,
)
from ner_schemes.options import (
    CHARACTER,
    COMPUTE_OPTIONS,
    DEFAULTS,
    FILE,
    READ_FILE_OPTIONS,
    ComputeKeywords,
    FileKeywords,
    Options,
    reading_options,
    split_options,
    taken_by,
)
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.flat_keys import check_keys
from ner_schemes.scoring.result import Result

_TEXTS_PER_BATCH = 16
_PROGRESS_LABEL = "Predicting"


class ModelKeywords(ComputeKeywords, FileKeywords, total=False):
    """Lists, for type checkers, the options for reading and scoring the data that a model is run on."""

    tag_column: str | int | None


@dataclasses.dataclass(frozen=True)
class _RunSettings:
    """Holds the arguments of `predict` that say how to run the model."""

    tokenizer: Any
    batch_size: int | None
    max_length: int | None
    split_words: bool
    progress: bool

    def __post_init__(self) -> None:
        switch("split_words", self.split_words)
        if self.batch_size is not None:
            whole_number("batch_size", self.batch_size, low=1)


@document_arguments(READ_FILE_OPTIONS)
def predict(
    model: Any,
    data: Any,
    tokenizer: Any = None,
    *,
    batch_size: int | None = None,
    max_length: int | None = None,
    split_words: bool = False,
    progress: bool = True,
    tag_column: str | int | None = None,
    **options: Unpack[FileKeywords],
) -> Corpus:
    """Run an NER model over data, and return its predictions with a score for each entity.

    How the output is read depends on the kind of model.

    - With a transformers model, or a pipeline without aggregation, each token gets the tag of its first sub-word. An
      entity's score is the mean probability of its tags. If the data has no tokens, the texts are split at white space
      and punctuation.
    - A pipeline with an `aggregation_strategy` gives its own spans and scores. Any pipeline's `ignore_labels` apply.
    - A spaCy pipeline gives `doc.ents`. If it sets none, it gives the spans of its only span group.
    - A function's spans or text-only entities are taken as they are.

    A model that you name is loaded from safetensors only, onto a GPU if there is one. A model in memory keeps its
    device, its precision and its training mode, and may have offloaded layers. Pass a model with PEFT's prompt tuning
    in memory, as a `PeftModel`. If the model's labels are LABEL_0, LABEL_1 and so on, name them with `id2label`.

    Args:
        data: A path, a `Corpus`, a list of texts or of records, a `Dataset`, an `IterableDataset` (which is read whole)
            or a DataFrame. A `.txt` file with no header and no column of tags has one text on each line.

    Returns:
        A corpus of character spans, with the data's texts, tokens, ids, documents and other fields. A span's `score` is
        1 if the model gives none. If a transformers model has tagged the data's own tokens, the corpus holds those
        tags, and its attribute `spans` has the spans.

    Raises:
        InputError: If the data, the model or the model's output cannot be read.

    Examples:
        >>> predict(lambda text: [(3, 7, "LOC")], ["in Oslo"], progress=False)[0]
        [{'start': 3, 'end': 7, 'label': 'LOC', 'score': 1.0}]

    See Also:
        `evaluate_model` predicts and scores in one call. `score`, `errors`, `compare` and `sweep` take the corpus.
    """
    run = _RunSettings(tokenizer, batch_size, max_length, split_words, progress)
    reader_options = reading_options(options)
    corpus = read_data(data, {**options, "tag_column": tag_column}, needs_references=False)
    predictions = _run_model(model, corpus, run, reader_options, are_references=False)
    if not _has_tokens(corpus):  # the tokens were made only to run the model, so return spans and not tags
        return predictions.with_scored_spans(reader_options).replaced(tokens=None)
    return predictions


@document_arguments((*COMPUTE_OPTIONS, *taken_by(FILE)))
def evaluate_model(  # type: ignore[misc]
    model: Any,
    dataset: Any,
    mode: str = "span",
    batch_size: int | None = None,
    *,
    tokenizer: Any = None,
    max_length: int | None = None,
    split_words: bool = False,
    progress: bool = True,
    **options: Unpack[ModelKeywords],
) -> Result:
    """Run an NER model over a dataset, and score its predictions against the dataset's annotations.

    A prediction that covers only a part of a token has wrong boundaries, unless you pass `alignment_mode="expand"`.

    `id2label` names whichever ids have no names: the model's LABEL_0, LABEL_1 and so on, or the dataset's numbers. If
    both need names and the two lists differ, read the dataset first with `read_file` or `corpus_of_table`.

    Args:
        dataset: The texts or tokens, with their tags or spans. It is a path, a `Corpus`, a list of records, a
            `Dataset`, an `IterableDataset` or a DataFrame.

    Returns:
        The same dict that `score` returns.

    Raises:
        InputError: If the dataset, the model or the model's output cannot be read, or an option is unknown.

    Examples:
        >>> dataset = [{"text": "New York", "spans": [(0, 8, "LOC")]}]
        >>> evaluate_model(lambda text: [(4, 8, "LOC")], dataset, keys=["f1", "partial_f1"], progress=False)
        {'f1': 0.0, 'partial_f1': 0.5}

    See Also:
        `predict` returns the predictions themselves, and says how each kind of model is run.
    """
    run = _RunSettings(tokenizer, batch_size, max_length, split_words, progress)
    for_files, for_scoring = split_options({**options, "mode": mode})
    scoring = DEFAULTS.checked(for_scoring, COMPUTE_OPTIONS)
    check_keys(scoring)
    references = read_data(dataset, for_files, needs_references=True)
    # Reading has applied `id2label` and `unit` to the dataset, and they must not be applied to the model's output.
    scoring = dataclasses.replace(scoring, id2label=None, unit=None)
    # `ends` holds a value for the references and one for the predictions. A single value is meant only for the dataset.
    if scoring.ends and len(set(scoring.ends)) == 1:
        scoring = dataclasses.replace(scoring, ends=(scoring.ends[0], None))
    with collect_warnings():  # raise any error in the references before the slow model runs; warnings come later
        entities_of(references, scoring, REFERENCES)
    predictions = _run_model(model, references, run, reading_options(for_files), are_references=True)
    return count_batches([ReferencesAndPredictions(references, predictions)], scoring).scores()


def _run_model(model: Any, data: Corpus, run: _RunSettings, options: Options, are_references: bool) -> Corpus:
    """Run any kind of model. A model that tags tokens gives a corpus of tags, and any other model gives spans."""
    if isinstance(model, str | os.PathLike):
        model = load_model(os.fspath(model))
    is_spacy = hasattr(model, "pipe") and hasattr(model, "vocab")
    is_pipeline = hasattr(model, "tokenizer") and hasattr(model, "task")
    is_torch_module = hasattr(model, "modules")
    texts = data.plain_texts or ()
    batch_size = run.batch_size or _TEXTS_PER_BATCH
    if is_spacy:
        with progress_bar(texts, _PROGRESS_LABEL, "texts", run.progress) as steps:
            outputs = read_spacy_predictions(model.pipe(steps, batch_size=batch_size))
    elif is_pipeline and returns_sub_word_tags(model):
        run = dataclasses.replace(run, tokenizer=run.tokenizer or model.tokenizer)
        return _run_tagger(model.model, data, run, options, are_references, ignored_label_ids(model))
    elif is_pipeline:
        labels = choose_labels(model.model, options.id2label)
        batches = [texts[first : first + batch_size] for first in range(0, len(texts), batch_size)]
        with progress_bar(batches, _PROGRESS_LABEL, "batches", run.progress) as batch_steps:
            outputs = list(run_pipeline(model, batch_steps, run.max_length, labels))
    elif is_torch_module and hasattr(model, "config"):
        return _run_tagger(model, data, run, options, are_references)
    elif callable(model) and not is_torch_module:
        with progress_bar(texts, _PROGRESS_LABEL, "texts", run.progress) as steps:
            outputs = [model(text) for text in steps]
    else:
        raise InputError(
            f"Cannot run a {type(model).__name__} on text. Pass a transformers model, its name or a pipeline, a spaCy "
            "pipeline, or a function from a text to spans."
        )
    return _as_predictions(_read_scored_spans(outputs), data, data.tokens, CHARACTER)


def _run_tagger(
    model: Any, data: Corpus, run: _RunSettings, options: Options, are_references: bool, ignored_ids: Sequence[int] = ()
) -> Corpus:
    """Tag each token with a transformers model. The labels in `ignored_ids` become O.

    A model with named labels ignores `id2label`, which gives a warning. If `are_references` is true, there is no
    warning, because `id2label` may be meant for the label ids of the references.
    """
    labels = choose_labels(model, options.id2label)
    tokenizer = _choose_tokenizer(model, run.tokenizer)
    is_id2label_unused = saved_labels(model) is not None and options.id2label not in (None, tuple(labels))
    if is_id2label_unused and not are_references:
        problem = f"The model keeps its own labels, {quoted(labels)}, because "
        warn(problem, Setting("id2label"), " replaces only names such as LABEL_0.")
    options = dataclasses.replace(options, id2label=None)

    length = window_length(tokenizer, run.max_length, model)
    tokens = texts_and_tokens(data)[1] if _has_tokens(data) else split_into_tokens(data.texts or (), tokenizer)
    tokenized = data.replaced(tokens=tokens)
    cut_ratings = partial(rate_cuts, tokenized, options)
    windows = list(split_into_windows(tokenized, tokenizer, length, run.split_words, cut_ratings))
    with progress_bar(make_batches(model, windows, run.batch_size), _PROGRESS_LABEL, "batches", run.progress) as steps:
        label_ids, probabilities = predict_labels(model, steps, len(tokens.values), tokenizer.pad_token_id or 0)

    vocabulary = new_vocabulary()
    code_of_id = encode([OUTSIDE if number in ignored_ids else tag for number, tag in enumerate(labels)], vocabulary)
    tags = CodedRows(code_of_id[label_ids], tokens.lengths, tuple(vocabulary), scores=probabilities)
    if has_tags(data):
        tags = end_entities_at_cuts(tags, [window.first_token for window in windows if window.follows_a_cut], options)
    return _as_predictions(tags, data, tokens)


def _choose_tokenizer(model: Any, given: Any) -> Any:
    """Return the tokenizer that the user gave or named, or else load the one that was saved with the model."""
    tokenizer = given or model.config.name_or_path
    if not tokenizer:
        raise InputError("The model has no saved tokenizer to load. Pass its ", Setting("tokenizer"), " too.")
    return load_tokenizer(os.fspath(tokenizer)) if isinstance(tokenizer, str | os.PathLike) else tokenizer


def _has_tokens(data: Corpus) -> bool:
    """Tell whether the data has tokens. Tags alone imply tokens: the text split at white space."""
    return data.tokens is not None or has_tags(data)


def _as_predictions(annotations: Any, data: Corpus, tokens: CodedRows | None, unit: str | None = None) -> Corpus:
    """Make a corpus of the model's output with the data's texts, ids, documents and other fields."""
    items = Items(None, data.plain_texts, tokens, data.ids, data.documents, data.meta)
    return corpus_of(items, annotations, PREDICTIONS, unit)


def _read_scored_spans(outputs: list[Any]) -> list[list[dict[str, Any]]]:
    """Validate what the model returned for each text, and turn each entity into a dict with a score."""
    for index, spans in enumerate(outputs):
        if not (is_ordered(spans) or isinstance(spans, Mapping)):
            problem = f"the model returned {quoted(spans)}. Make it return a list of spans."
            raise InputError(problem, side=PREDICTIONS, sentence=index)
    corpus = as_corpus(outputs, PREDICTIONS)
    if has_tags(corpus):
        problem = "the model returned tags. Make it return character spans or text-only entities."
        raise InputError(problem, side=PREDICTIONS)
    return [list(map(_as_scored_dict, spans)) for spans in corpus]


def _as_scored_dict(span: Any) -> dict[str, Any]:
    """Turn a dict, a (start, end, label) tuple or a (text, label) tuple into a dict. A missing score becomes 1."""
    keys = ("start", "end", "label") if len(span) == 3 else ("text", "label")
    fields = dict(span if isinstance(span, Mapping) else zip(keys, span))
    return fields if fields.get("score") is not None else fields | {"score": 1.0}
