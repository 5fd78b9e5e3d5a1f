"""Turns tokens into the inputs of a transformers model. Training and prediction share this code, so that they agree.

A token is a word that has a tag. The model's tokenizer cuts it into sub-words, and its first sub-word carries the tag.
A window is a run of sub-words that is short enough for the model to read at once.
"""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, indexes_of_runs, unflatten
from ner_schemes.checks import whole_number
from ner_schemes.corpus.corpus import Corpus, locate_errors, tagged_spans
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.text_line import TextLine, texts_and_tokens
from ner_schemes.messages import REFERENCES, InputError
from ner_schemes.options import Options

# The ratings of a place to cut between two windows. Higher is better.
IN_ENTITY, BESIDE_ENTITY, AWAY_FROM_ENTITIES = range(3)
_DEFAULT_WINDOW = 512
_NO_LIMIT = 10**9  # a tokenizer that states no limit has a `model_max_length` above this
_TEXTS_AT_ONCE = 512
_SCRIPTS_WITHOUT_SPACES = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Window(NamedTuple):
    """Holds one input of the model. It labels a run of tokens, and includes their neighbours only as context."""

    input_ids: list[int]
    positions: list[int]  # for each labeled token, the index of its first sub-word in `input_ids`
    first_token: int  # the number of the first labeled token, counted through all texts
    follows_a_cut: bool  # False for the first window of a text


class _SubWords(NamedTuple):
    """Holds the sub-words of one text."""

    ids: list[int]
    first_sub_words: list[int]  # for each token, the index of its first sub-word, which no other token shares


def split_into_windows(
    corpus: Corpus, tokenizer: Any, length: int, split_words: bool, cut_ratings: Callable[[], Array]
) -> Iterator[Window]:
    """Yield windows of at most `length` sub-words, in reading order, that together label every token exactly once.

    `cut_ratings` returns the result of `rate_cuts`. It is called only if some text is too long for one window.
    """
    ids_before, ids_after = _special_ids(tokenizer)
    special_count = len(ids_before) + len(ids_after)
    capacity = whole_number("max_length", length, low=special_count + 1) - special_count
    context = capacity // 8  # sub-words before and after a cut
    cut_ratings = cache(cut_ratings)
    tokens_before = 0  # in earlier texts
    for ids, first_sub_words in _encode_texts(corpus, tokenizer, split_words):
        token = 0
        while token < len(first_sub_words):
            # This window reads from the sub-word `start`, and labels the tokens from `token` up to `end`.
            # The first window starts at sub-word 0, unless the first token would then be too far in to be labeled.
            starts_with_text = token == 0 and first_sub_words[0] < capacity - context
            start = 0 if starts_with_text else max(0, first_sub_words[token] - context)
            is_rest_too_long = len(ids) - start > capacity
            end = bisect_left(first_sub_words, start + capacity - context) if is_rest_too_long else len(first_sub_words)
            if end < len(first_sub_words):  # move the cut back to the last of the places with the best rating
                ratings = cut_ratings()[tokens_before + token + 1 : tokens_before + end + 1]
                end -= int(ratings[::-1].argmax())
            input_ids = [*ids_before, *ids[start : start + capacity], *ids_after]
            positions = [first - start + len(ids_before) for first in first_sub_words[token:end]]
            yield Window(input_ids, positions, tokens_before + token, follows_a_cut=token > 0)
            token = end
        tokens_before += len(first_sub_words)


def _special_ids(tokenizer: Any) -> tuple[list[int], list[int]]:
    """Return the ids that the tokenizer puts before and after a text, such as those of [CLS] and [SEP]."""
    sample = tokenizer("a")
    in_text = [position for position, sequence in enumerate(sample.sequence_ids()) if sequence is not None]
    return sample["input_ids"][: in_text[0]], sample["input_ids"][in_text[-1] + 1 :]


def rate_cuts(corpus: Corpus, options: Options) -> Array:
    """Rate the place before each token as a cut between windows.

    The tags O O B-X I-X O give AWAY_FROM_ENTITIES twice, and then BESIDE_ENTITY, IN_ENTITY and BESIDE_ENTITY.
    """
    _, tokens = texts_and_tokens(corpus)
    ratings = np.full(len(tokens.values) + 1, AWAY_FROM_ENTITIES)  # the extra place is after the last token
    if corpus.tags is not None and corpus.tags.strings is not None:
        spans = tagged_spans(corpus, options)
        starts = spans.start + tokens.item_bounds[spans.sentence_of_pieces()]
        lengths = spans.end - spans.start
        ratings[starts] = ratings[starts + lengths] = BESIDE_ENTITY
        ratings[indexes_of_runs(starts + 1, lengths - 1)] = IN_ENTITY
    return ratings


def window_length(tokenizer: Any, max_length: int | None, model: Any = None) -> int:
    """Return `max_length`, or else the tokenizer's limit, but never more than the model has position embeddings for."""
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(
            f"A {type(tokenizer).__name__} gives no character offsets, so a fast tokenizer is needed. If the model has "
            "a tokenizer.json, load that file with PreTrainedTokenizerFast. Otherwise run the model yourself, and "
            "score its tags or spans."
        )
    limit = tokenizer.model_max_length if tokenizer.model_max_length < _NO_LIMIT else _DEFAULT_WINDOW
    length = limit if max_length is None else whole_number("max_length", max_length, low=1)
    positions = getattr(getattr(model, "config", None), "max_position_embeddings", None) or 0
    if positions <= 0:  # no model was given, or the model has no limit
        return int(length)
    # RoBERTa and similar models number their positions from after the padding id, so they lose the first few.
    embeddings = next((part for name, part in model.named_modules() if name.endswith(".position_embeddings")), None)
    padding_id = getattr(embeddings, "padding_idx", None)
    reserved = 0 if padding_id is None else padding_id + 1
    return int(min(length, positions - count_virtual_tokens(model) - reserved))


def count_virtual_tokens(model: Any) -> int:
    """Return how many positions PEFT's prompt tuning takes up before the input."""
    return getattr(getattr(model, "active_peft_config", None), "num_virtual_tokens", None) or 0


def split_into_tokens(texts: Sequence[str], tokenizer: Any) -> CodedRows:
    """Make tokens for texts that have none.

    A text is cut at white space, and also where a new sub-word starts next to punctuation, a symbol or a character of a
    script without spaces.
    """
    rows = []
    for text, (_, offsets) in zip(texts, tokenize(texts, tokenizer)):
        # These are the offsets inside the text where a sub-word starts that does not overlap the sub-word before it.
        starts = (start for (_, end), (start, _) in pairwise(offsets) if 0 < end <= start < len(text))
        cuts = [start for start in starts if _separates_tokens(text[start - 1]) or _separates_tokens(text[start])]
        rows.append([word for start, end in pairwise([0, *cuts, len(text)]) for word in text[start:end].split()])
    return CodedRows.of_strings(rows)


def _separates_tokens(character: str) -> bool:
    is_punctuation_or_symbol = unicodedata.category(character)[0] in "PS"
    return is_punctuation_or_symbol or unicodedata.name(character, "").startswith(_SCRIPTS_WITHOUT_SPACES)


def tokenize(texts: Sequence[str], tokenizer: Any) -> Iterator[tuple[list[int], list[tuple[int, int]]]]:
    """Yield each text's sub-word ids and their character offsets, without special tokens or truncation."""
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        part = list(texts[first : first + _TEXTS_AT_ONCE])
        batch = tokenizer(part, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        yield from zip(batch["input_ids"], batch["offset_mapping"])


def _encode_texts(corpus: Corpus, tokenizer: Any, split_words: bool) -> Iterator[_SubWords]:
    """Yield the sub-words of each text.

    A text is tokenized as running text. Its tokens are tokenized separately with `split_words`, and also if the running
    text leaves some token without a first sub-word, as when one sub-word covers two tokens.
    """
    texts, tokens = texts_and_tokens(corpus)
    if split_words:
        yield from (_encode_separately(row, tokenizer) for row in tokens)
        return
    line = TextLine(texts)
    with locate_errors({REFERENCES: corpus}):
        # [start or end, token]: each token's character offsets within its own text.
        all_bounds = np.array(line.token_bounds(tokens, REFERENCES)) - line.item_bounds[:-1].repeat(tokens.lengths)
    for text, bounds, (ids, offsets) in zip(texts, unflatten(all_bounds.T, tokens.lengths), tokenize(texts, tokenizer)):
        first_sub_words = _find_first_sub_words(text, bounds.tolist(), offsets)
        if first_sub_words is not None:
            yield _SubWords(ids, first_sub_words)
        else:
            with_spaces = [_space_before(text, start) + text[start:end] for start, end in bounds.tolist()]
            yield _encode_separately(with_spaces, tokenizer)


def _space_before(text: str, start: int) -> str:
    return " " if text[start - 1 : start].isspace() else ""


def _find_first_sub_words(text: str, token_bounds: list[list[int]], offsets: list[tuple[int, int]]) -> list[int] | None:
    """Return the index of each token's first sub-word, or None if some token has no first sub-word of its own."""
    sub_word_ends = [end for _, end in offsets]
    first_sub_words = []
    previous = -1  # the first sub-word of the previous token
    for start, end in token_bounds:
        first = bisect_right(sub_word_ends, start)
        is_dropped = first == len(offsets) or offsets[first][0] >= end  # the tokenizer gave this token no sub-word
        if is_dropped or first <= previous:
            return None
        # The space before a rare word may be a sub-word by itself. Training usually puts the label on that space.
        is_preceding_sub_word_free = first - 1 > previous
        if is_preceding_sub_word_free:
            before_start, before_end = offsets[first - 1]
            is_only_the_space = before_start >= start - 1 and text[start - 1 : before_end] == " "
            if is_only_the_space:
                first -= 1
        first_sub_words.append(first)
        previous = first
    return first_sub_words


def _encode_separately(tokens: Sequence[str], tokenizer: Any) -> _SubWords:
    """Tokenize each token by itself. If the tokenizer drops a token, such as a zero-width space, use the unknown id."""
    unknown = [tokenizer.unk_token_id or 0]
    ids_of_token = [ids or unknown for ids, _ in tokenize(tokens, tokenizer)]
    *first_sub_words, _total = accumulate(map(len, ids_of_token), initial=0)
    return _SubWords(flatten(ids_of_token), first_sub_words)
