"""Runs a model over data, and scores what it said."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from ner_schemes.align.joining import Sides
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
    quoted,
    warn,
)
from ner_schemes.models.backends import (
    ignored_ids,
    labels_of,
    labels_sub_words,
    load_model,
    load_tokenizer,
    own_labels,
    parted_at,
    run_model,
    run_pipeline,
    spacy_spans,
)
from ner_schemes.models.data import has_tags, read_data
from ner_schemes.models.encoding import rate_cuts, split_into_windows, window_length, words_in
from ner_schemes.options import (
    CHARACTER,
    COMPUTE_OPTIONS,
    DEFAULTS,
    ComputeKeywords,
    FileKeywords,
    Options,
    reading_options,
    split_options,
)
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.flat_keys import check_keys
from ner_schemes.scoring.result import Result

_TEXTS_AT_ONCE = 16


class ModelKeywords(ComputeKeywords, FileKeywords, total=False):
    tag_column: str | int | None
    tokenizer: Any
    max_length: int | None
    split_words: bool
    progress: bool


@dataclasses.dataclass(frozen=True)
class _Run:
    """How the model is run. The fields are described under `predict`."""

    tokenizer: Any = None
    batch_size: int | None = None
    max_length: int | None = None
    split_words: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        switch("split_words", self.split_words)
        if self.batch_size is not None:
            whole_number("batch_size", self.batch_size, 1)

    def bar(self, unit: str, total: int, items: Iterable[Any] | None = None) -> Any:
        from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

        return tqdm(items, "Predicting", total, unit=f" {unit}", disable=not self.progress)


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
    """Runs a model over data.

    Args:
        model: a transformers model in memory, its name or its folder; a token-classification pipeline; a spaCy
            pipeline; or a function from a text to character spans or mentions.
        data: a path, a corpus, a list of texts or of records, a Dataset, an IterableDataset or a DataFrame.
        tokenizer: a transformers model's tokenizer, or its name. Left out, it is loaded from where the model was.
        batch_size: the most texts that the model is given at once. Left out, it follows from their lengths.
        max_length: the most sub-words in a window. Longer texts take several.
        split_words: encode each token by itself, for a model that was trained with `is_split_into_words=True`.
        progress: False for no progress bar.
        tag_column, options: as for `read_file`. `id2label` names a model's LABEL_0, LABEL_1 and so on.

    Returns:
        Character spans with a `score` each, which is 1 where the model gives none, and the data's texts, tokens, ids,
        documents and meta. Where a transformers model has tagged the data's own tokens, the corpus reads as those
        tags, and has the spans under `spans`.

    Raises:
        InputError: for data, a model or its output that cannot be read.

    >>> predict(lambda text: [(3, 7, "LOC")], ["in Oslo"], progress=False)[0]
    [{'start': 3, 'end': 7, 'label': 'LOC', 'score': 1.0}]
    """
    run, reading = _Run(tokenizer, batch_size, max_length, split_words, progress), reading_options(options)
    given = read_data(data, {**options, "tag_column": tag_column}, needs_references=False)
    predictions = _predictions(model, given, run, reading)
    if given.tokens is None and not has_tags(given):  # any tags are on words that only the model's tokenizer knows
        return predictions.with_scored_spans(reading).replaced(tokens=None)
    return predictions


@document_arguments(COMPUTE_OPTIONS)
def evaluate_model(  # type: ignore[misc]
    model: Any, dataset: Any, mode: str = "span", batch_size: int | None = None, **options: Unpack[ModelKeywords]
) -> Result:
    """Runs a model over a dataset and scores what it said.

    Args:
        model, batch_size: as for `predict`.
        dataset: as the data of `predict`, with tags or spans.
        mode, options: those of `score` and of `predict`, such as `tokenizer` and `tag_column`.
            `alignment_mode="expand"` widens spans to whole tokens. `id2label` names the ids that have no names, be
            they the model's or the dataset's.

    Returns:
        The metric's result.

    Raises:
        InputError: as `predict` and `score` do.
    """
    given: dict[str, Any] = {**options, "mode": mode, "batch_size": batch_size}
    run = _Run(**{field.name: given.pop(field.name) for field in dataclasses.fields(_Run) if field.name in given})
    for_files, for_scoring = split_options(given)
    settings, reading = DEFAULTS.checked(for_scoring, COMPUTE_OPTIONS), reading_options(for_files)
    check_keys(settings)
    references = read_data(dataset, for_files, needs_references=True)
    # Both sides have their names and units by now, and the model's must not overrule the dataset's.
    settings = dataclasses.replace(settings, id2label=None, unit=None)
    if settings.ends and len(set(settings.ends)) == 1:  # one value describes the dataset alone
        settings = dataclasses.replace(settings, ends=(settings.ends[0], None))
    with collect_warnings():  # before the slow part, so that bad references fail at once
        entities_of(references, settings, REFERENCES)
    predictions = _predictions(model, references, run, reading, is_scored=True)
    return count_batches([Sides(references, predictions)], settings).scores()


def _predictions(model: Any, data: Corpus, run: _Run, options: Options, is_scored: bool = False) -> Corpus:
    """Tags from a model that tags, also where the data has no tokens, and otherwise spans."""
    texts, size = data.plain_texts or (), run.batch_size or _TEXTS_AT_ONCE
    if isinstance(model, str | os.PathLike):
        model = load_model(os.fspath(model))
    if hasattr(model, "pipe") and hasattr(model, "vocab"):
        found = spacy_spans(run.bar("texts", len(texts), model.pipe(texts, batch_size=size)))
    elif hasattr(model, "tokenizer") and hasattr(model, "task"):
        if labels_sub_words(model):
            run = dataclasses.replace(run, tokenizer=run.tokenizer or model.tokenizer)
            return _tagged(model.model, data, run, options, is_scored, ignored_ids(model))
        labels = labels_of(model.model, options.id2label)
        found = run.bar("texts", len(texts), run_pipeline(model, texts, size, run.max_length, labels))
    elif hasattr(model, "config") and hasattr(model, "modules"):
        return _tagged(model, data, run, options, is_scored)
    elif callable(model) and not hasattr(model, "modules"):
        found = run.bar("texts", len(texts), map(model, texts))
    else:
        raise InputError(
            f"Cannot run a {type(model).__name__} on text. Pass a transformers model, its name or a pipeline, a spaCy "
            "pipeline, or a function from a text to spans."
        )
    return _beside(_with_scores(list(found)), data, data.tokens, CHARACTER)


def _tagged(
    model: Any, data: Corpus, run: _Run, options: Options, is_scored: bool, ignored: Sequence[int] = ()
) -> Corpus:
    names, tokenizer = labels_of(model, options.id2label), run.tokenizer or model.config.name_or_path
    if not tokenizer:
        raise InputError("A model that was built in memory needs its ", Setting("tokenizer"), ".")
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = load_tokenizer(os.fspath(tokenizer))
    if options.id2label and own_labels(model) and tuple(names) != options.id2label and not is_scored:
        warn(f"The model keeps its own labels, {quoted(names)}. ", Setting("id2label"), " names only LABEL_n.")
    options = dataclasses.replace(options, id2label=None)
    length, has_tokens = window_length(tokenizer, run.max_length, model), data.tokens is not None or has_tags(data)
    tokens = texts_and_tokens(data)[1] if has_tokens else words_in(data.texts or (), tokenizer)
    words = data.replaced(tokens=tokens)
    windows = list(split_into_windows(words, tokenizer, length, run.split_words, lambda: rate_cuts(words, options)))
    with run.bar("tokens", len(tokens.values)) as bar:
        labels, probabilities = run_model(model, windows, tokenizer.pad_token_id or 0, run.batch_size, bar.update)
    said = new_vocabulary()
    codes = encode([OUTSIDE if number in ignored else name for number, name in enumerate(names)], said)
    tags = CodedRows(codes[labels], tokens.lengths, tuple(said), scores=probabilities)
    if has_tags(data):
        tags = parted_at(tags, [window.first_token for window in windows if window.follows_a_cut], options)
    return _beside(tags, data, tokens)


def _beside(annotations: Any, data: Corpus, tokens: CodedRows | None, unit: str | None = None) -> Corpus:
    items = Items(None, data.plain_texts, tokens, data.ids, data.documents, data.meta)
    return corpus_of(items, annotations, PREDICTIONS, unit)


def _with_scores(found: list[Any]) -> list[list[dict[str, Any]]]:
    for index, spans in enumerate(found):
        if not (is_ordered(spans) or isinstance(spans, Mapping)):
            problem = f"the model returned {quoted(spans)} instead of a list of spans."
            raise InputError(problem, side=PREDICTIONS, sentence=index)
    corpus = as_corpus(found, PREDICTIONS)
    if has_tags(corpus):
        raise InputError("the model returned tags. Return character spans or mentions.", side=PREDICTIONS)

    def scored(span: Any) -> dict[str, Any]:
        keys = ("start", "end", "label") if len(span) == 3 else ("text", "label")
        own = dict(span if isinstance(span, Mapping) else zip(keys, span))
        return own if own.get("score") is not None else own | {"score": 1.0}

    return [list(map(scored, spans)) for spans in corpus]
