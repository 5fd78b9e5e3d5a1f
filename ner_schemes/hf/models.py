"""Scores a model on a dataset of tokens and tags."""

import os
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from datasets.utils import tqdm

from ner_schemes.arrays import flatten, unflatten
from ner_schemes.checks import whole_number
from ner_schemes.corpus.containers import is_ordered, listed
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.joining import Sides, characters_of
from ner_schemes.corpus.options import CHARACTER
from ner_schemes.corpus.tagging import token_spans
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.hf.dataset import TAG_COLUMNS, TOKEN_COLUMNS, column_names, find_column
from ner_schemes.hf.pipelines import labels_sub_words, load_pipeline, run_pipeline
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.options import DEFAULTS, Options, ScoringKeywords
from ner_schemes.scoring.result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


def evaluate_model(  # type: ignore[misc]
    model: Any,
    dataset: Any,
    mode: str = "span",
    batch_size: int = 16,
    *,
    token_column: str | None = None,
    tag_column: str | None = None,
    **options: "Unpack[ScoringKeywords]",
) -> Result:
    """Runs a model over a dataset and scores what it said.

    Args:
        model: a transformers token-classification pipeline or model name, a spaCy pipeline, or a function from a
            text to character spans.
        dataset: anything with a column of tokens and one of tags.
        mode, options: as for `score`. `alignment_mode="expand"` widens spans to whole tokens.
        batch_size: how many texts the model is given at once.
        token_column, tag_column: for columns with unusual names.

    Returns:
        The metric's result.

    Raises:
        InputError: for a dataset or a model's output that cannot be read.
    """
    return score_model(model, dataset, batch_size, DEFAULTS, token_column, tag_column, **{**options, "mode": mode})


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
    references = _references(dataset, token_column, tag_column)
    token_spans(references, settings)  # before the slow part, so that bad references fail at once
    texts, tokens = references.texts or (), references.tokens
    assert tokens is not None

    outputs, gives_tags = _run(model, list(texts), batch_size)
    found = list(tqdm(outputs, total=len(texts), desc="Predicting", unit=" sentences"))
    if gives_tags:
        line = TextLine(texts)
        starts = line.token_bounds(tokens, REFERENCES)[0] - line.offsets[:-1].repeat(tokens.lengths)
        tags = list(map(_first_sub_word_tags, found, unflatten(starts.tolist(), tokens.lengths)))
        predictions = Corpus(tags, texts, tokens)
    else:
        for index, spans in enumerate(found):
            if not is_ordered(spans):
                problem = f"the model returned {quoted(spans)} instead of a list of spans."
                raise InputError(problem, side=PREDICTIONS, sentence=index)
        predictions = Corpus(found, texts, unit=CHARACTER, side=PREDICTIONS)
    return count_batches([Sides(predictions, references)], settings).scores()


def _references(dataset: Any, token_column: str | None, tag_column: str | None) -> Corpus:
    """The model reads the dataset's own text where the tokens spell it out, and else the tokens joined by spaces."""
    if isinstance(dataset, list):
        dataset = {key: [row.get(key) for row in dataset] for key in dict.fromkeys(flatten(dataset))}
    if isinstance(getattr(dataset, "column_names", None), Mapping):
        raise InputError(f'The dataset has the splits {quoted(list(dataset))}. Choose one, as in dataset["test"].')
    tags = dataset[find_column(dataset, TAG_COLUMNS, tag_column, "tag_column")]
    corpus = Corpus(
        tags, tokens=dataset[find_column(dataset, TOKEN_COLUMNS, token_column, "token_column")], side=REFERENCES
    )
    given = listed(dataset["text"], "text") if "text" in column_names(dataset) else [None] * len(corpus)
    return corpus.with_words(
        [
            text if isinstance(text, str) and characters_of(text) == characters_of(words) else " ".join(words)
            for text, words in zip(given, corpus.tokens or ())
        ]
    )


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
        raise InputError(
            f"Cannot run a {type(model).__name__} on text. Pass a model name, a function from a text to spans, a spaCy "
            'pipeline, or pipeline("token-classification", model=model, tokenizer=tokenizer).'
        )
    return map(model, texts), False


def _first_sub_word_tags(sub_words: list[dict[str, Any]], starts: Sequence[int]) -> list[str]:
    """Each token takes the tag of the sub-word on its first character, which is the one that training labels."""
    tags = ["O"] * len(starts)
    for sub_word in reversed(sub_words):
        for token in range(bisect_left(starts, sub_word["start"]), bisect_left(starts, sub_word["end"])):
            tags[token] = sub_word["entity"]
    return tags
