"""Scores a model on a dataset of tokens and tags."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from datasets.utils import tqdm

from ner_schemes.arrays import flatten
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.converters import Offsets, check_tag_count, token_bounds, token_spans
from ner_schemes.corpus.spans import Triple, as_triples
from ner_schemes.hf.dataset import TAG_COLUMNS, TOKEN_COLUMNS, column_names, find_column
from ner_schemes.hf.pipelines import labels_sub_words, load_pipeline, run_pipeline
from ner_schemes.messages import PREDICTIONS, InputError, quoted
from ner_schemes.scoring.evaluation import score_batch
from ner_schemes.scoring.options import DEFAULTS, Options, whole_number
from ner_schemes.scoring.result import Result


class _Sentence(NamedTuple):
    text: str
    starts: Offsets
    ends: Offsets


def evaluate_model(model: Any, dataset: Any, mode: str = "span", batch_size: int = 16, **options: Any) -> Result:
    """Runs a model over a dataset and returns the metric's result, counted in the dataset's tokens.

    Args:
        model: a transformers token-classification pipeline or model name, a spaCy pipeline, or a function from a
            text to character spans.
        dataset: anything with a column of tokens and one of tags.
        options: `token_column` and `tag_column`, for columns with unusual names, and the metric's options.
    """
    return score_model(model, dataset, batch_size, DEFAULTS, mode=mode, **options)


def score_model(
    model: Any,
    dataset: Any,
    batch_size: int,
    defaults: Options,
    token_column: str | None = None,
    tag_column: str | None = None,
    **options: Any,
) -> Result:
    settings = defaults.updated(**options)
    batch_size = whole_number("batch_size", batch_size, 1)
    if isinstance(dataset, list):
        dataset = {key: [row.get(key) for row in dataset] for key in dict.fromkeys(flatten(dataset))}
    if isinstance(getattr(dataset, "column_names", None), Mapping):
        raise ValueError(f'The dataset has the splits {quoted(list(dataset))}. Choose one, as in dataset["test"].')
    tags = dataset[find_column(dataset, TAG_COLUMNS, tag_column, "tag_column")]
    sentences = _sentences(dataset, find_column(dataset, TOKEN_COLUMNS, token_column, "token_column"))
    references, lengths = token_spans(tags, settings)  # before the slow part, so that bad references fail at once
    for index, (sentence, length) in enumerate(zip(sentences, lengths, strict=True)):
        check_tag_count(length, len(sentence.starts), index)

    outputs, gives_tags = _run(model, [sentence.text for sentence in sentences], batch_size)
    progress = enumerate(tqdm(outputs, total=len(sentences), desc="Predicting", unit=" sentences"))
    if gives_tags:
        batch = read_batch([_first_sub_word_tags(found, sentences[index]) for index, found in progress], tags)
    else:
        batch = read_batch([_widened(found, sentences[index], index) for index, found in progress], references)
    return score_batch(batch, settings).counts.scores()


def _sentences(dataset: Any, token_column: str) -> list[_Sentence]:
    """The model reads the dataset's own text where the tokens spell it out, and else the tokens joined by spaces."""
    token_lists = dataset[token_column][:]
    texts: list[Any] = dataset["text"][:] if "text" in column_names(dataset) else [None] * len(token_lists)
    sentences = []
    for index, (tokens, text) in enumerate(zip(token_lists, texts)):
        if isinstance(tokens, str) or not isinstance(tokens, Iterable) or not all(isinstance(t, str) for t in tokens):
            raise InputError(f"expected a list of tokens, not {quoted(tokens)}.", token_column, index)
        try:
            bounds = token_bounds(text, tokens, index)
            is_spelled_out = not text[max(bounds[1], default=0) :].strip()
        except InputError:
            is_spelled_out = False
        if not is_spelled_out:
            text = " ".join(tokens)
            bounds = token_bounds(text, tokens, index)
        sentences.append(_Sentence(text, *bounds))
    return sentences


def _run(model: Any, texts: list[str], batch_size: int) -> tuple[Iterable[Any], bool]:
    """Each text's outputs, and whether those are tags of sub-words instead of spans."""
    if isinstance(model, str | os.PathLike):
        model = load_pipeline(os.fspath(model))
    if hasattr(model, "pipe") and hasattr(model, "vocab"):
        docs = model.pipe(texts, batch_size=batch_size)
        return ([(entity.start_char, entity.end_char, entity.label_) for entity in doc.ents] for doc in docs), False
    if hasattr(model, "tokenizer") and hasattr(model, "task"):
        return run_pipeline(model, texts, batch_size), labels_sub_words(model)
    if not callable(model) or hasattr(model, "save_pretrained"):
        raise ValueError(
            f"Cannot run a {type(model).__name__} on text. Pass a model name, a function from a text to spans, a spaCy "
            'pipeline, or pipeline("token-classification", model=model, tokenizer=tokenizer).'
        )
    return map(model, texts), False


def _first_sub_word_tags(sub_words: list[dict[str, Any]], sentence: _Sentence) -> list[str]:
    """Each token takes the tag of the sub-word on its first character, which is the one that training labels."""
    tags = ["O"] * len(sentence.starts)
    for sub_word in reversed(sub_words):
        for token in range(
            bisect_left(sentence.starts, sub_word["start"]), bisect_left(sentence.starts, sub_word["end"])
        ):
            tags[token] = sub_word["entity"]
    return tags


def _widened(spans: Any, sentence: _Sentence, index: int) -> list[Triple]:
    """Character spans as spans of whole tokens. One on no token is put past the last token, where it is spurious."""
    if isinstance(spans, str | Mapping) or not isinstance(spans, Iterable):
        raise InputError(f"the model returned {quoted(spans)} instead of a list of spans.", PREDICTIONS, index)
    spans = list(spans)
    widened, beyond = [], len(sentence.starts)
    first_source: dict[Triple, tuple[int, int]] = {}
    for position, (start, end, name) in enumerate(as_triples(spans, PREDICTIONS, index)):
        details = spans[position] if isinstance(spans[position], Mapping) else {}
        if end > len(sentence.text) and details.get("found") is not False:
            problem = f"the span {quoted((start, end, name))} ends past the text's {len(sentence.text)} characters."
            raise InputError(f"{problem} Return character offsets into the text given.", PREDICTIONS, index, position)
        first, last = bisect_right(sentence.ends, start), bisect_left(sentence.starts, end)
        if first >= last:
            first, last = beyond, beyond + max(1, len(str(details.get("text", "")).split()))
            beyond = last
        # Two pieces of one word are one prediction; a span that the model itself repeats stays repeated.
        if first_source.setdefault((first, last, name), (start, end)) == (start, end):
            widened.append((first, last, name))
    return widened
