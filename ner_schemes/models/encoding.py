"""From tokens to a transformers model's inputs. Training and predicting both come through here."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, indexes_of_runs, unflatten
from ner_schemes.checks import whole_number
from ner_schemes.corpus.corpus import Corpus, located, tagged_spans
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.text_line import TextLine, texts_and_tokens
from ner_schemes.messages import REFERENCES, InputError
from ner_schemes.options import Options

# How well the place before a token suits a cut between two windows.
IN_ENTITY, BESIDE_ENTITY, CLEAR = range(3)
_USUAL_LENGTH, _UNSTATED = 512, 10**9
_TEXTS_AT_ONCE = 512


class Window(NamedTuple):
    """What the model reads at once. It answers for a run of tokens, and reads their neighbours only for context."""

    input_ids: list[int]
    positions: list[int]  # of each of those tokens' first sub-word
    first_token: int  # counted through all texts
    follows_a_cut: bool


class _SubWords(NamedTuple):
    ids: list[int]
    firsts: list[int]  # each token's first, which is its alone


def split_into_windows(
    corpus: Corpus, tokenizer: Any, length: int, split_words: bool, fitness: Callable[[], Array]
) -> Iterator[Window]:
    """Windows of at most `length` sub-words, in reading order, that together answer for every token exactly once.

    `fitness` is as `rate_cuts` returns it, and is asked for only if some text is too long for one window.
    """
    probe = tokenizer("a")
    own = [position for position, sequence in enumerate(probe.sequence_ids()) if sequence is not None]
    opening, closing = probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]
    specials = len(opening) + len(closing)
    capacity = whole_number("max_length", length, specials + 1) - specials
    context, offset, fits = capacity // 8, 0, None
    for ids, firsts in _sub_words(corpus, tokenizer, split_words):
        token = 0
        while token < len(firsts):
            start = max(0, firsts[token] - context) if token or firsts[0] >= capacity - context else 0
            end = len(firsts)
            if len(ids) - start > capacity:
                fits = fitness() if fits is None else fits
                end = bisect_left(firsts, start + capacity - context)
                if end < len(firsts):  # the last of the fittest places
                    end -= int(fits[offset + token + 1 : offset + end + 1][::-1].argmax())
            positions = [first - start + len(opening) for first in firsts[token:end]]
            yield Window([*opening, *ids[start : start + capacity], *closing], positions, offset + token, token > 0)
            token = end
        offset += len(firsts)


def rate_cuts(corpus: Corpus, options: Options) -> Array:
    """For the place before each token. The tags O O B-X I-X O give CLEAR, CLEAR, BESIDE, IN, BESIDE."""
    tokens = texts_and_tokens(corpus)[1]
    fitness = np.full(len(tokens.values) + 1, CLEAR)
    if corpus.tags is not None and corpus.tags.strings is not None:
        spans = tagged_spans(corpus, options)
        start, sizes = spans.start + tokens.offsets[spans.sentence_of_pieces()], spans.end - spans.start
        fitness[start] = fitness[start + sizes] = BESIDE_ENTITY
        fitness[indexes_of_runs(start + 1, sizes - 1)] = IN_ENTITY
    return fitness


def window_length(tokenizer: Any, max_length: int | None, model: Any = None) -> int:
    """The one asked for or else the tokenizer's, and never more than the model has positions for."""
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(
            f"A {type(tokenizer).__name__} gives no character offsets. If the model has a tokenizer.json, load "
            "that with PreTrainedTokenizerFast. Otherwise run the model yourself, and score its tags or spans."
        )
    stated = tokenizer.model_max_length if tokenizer.model_max_length < _UNSTATED else _USUAL_LENGTH
    length = stated if max_length is None else whole_number("max_length", max_length, 1)
    positions = getattr(getattr(model, "config", None), "max_position_embeddings", None) or 0
    if positions <= 0:
        return int(length)
    # RoBERTa and its kin count positions from after their padding id.
    table = next((part for name, part in model.named_modules() if name.endswith(".position_embeddings")), None)
    padding = getattr(table, "padding_idx", None)
    return int(min(length, positions - virtual_tokens(model) - (0 if padding is None else padding + 1)))


def virtual_tokens(model: Any) -> int:
    """How many positions PEFT's prompt learning takes up before the input."""
    return getattr(getattr(model, "active_peft_config", None), "num_virtual_tokens", None) or 0


def words_in(texts: Sequence[str], tokenizer: Any) -> CodedRows:
    """For texts with no tokens: cut at white space, and where a sub-word starts beside punctuation or the like."""
    rows = []
    for text, (_, offsets) in zip(texts, encoded(texts, tokenizer)):
        starts = (start for (_, end), (start, _) in pairwise(offsets) if 0 < end <= start < len(text))
        cuts = [start for start in starts if _stands_alone(text[start - 1]) or _stands_alone(text[start])]
        rows.append([word for start, end in pairwise([0, *cuts, len(text)]) for word in text[start:end].split()])
    return CodedRows.of_strings(rows)


def _stands_alone(character: str) -> bool:
    """Punctuation, symbols, and the scripts that put no space between words."""
    scripts = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
    return unicodedata.category(character)[0] in "PS" or unicodedata.name(character, "").startswith(scripts)


def encoded(texts: Sequence[str], tokenizer: Any) -> Iterator[tuple[list[int], list[tuple[int, int]]]]:
    """Each text's sub-word ids and their offsets, however long it is."""
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        part = list(texts[first : first + _TEXTS_AT_ONCE])
        batch = tokenizer(part, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        yield from zip(batch["input_ids"], batch["offset_mapping"])


def _sub_words(corpus: Corpus, tokenizer: Any, split_words: bool) -> Iterator[_SubWords]:
    """Of the text as it is written or, if that leaves a token no sub-word of its own, of its tokens one by one."""
    texts, tokens = texts_and_tokens(corpus)
    if split_words:
        yield from (_one_by_one(words, tokenizer) for words in tokens)
        return
    line = TextLine(texts)
    with located({REFERENCES: corpus}):
        bounds = np.array(line.token_bounds(tokens, REFERENCES)) - line.offsets[:-1].repeat(tokens.lengths)
    rows = zip(texts, unflatten(bounds.T, tokens.lengths), encoded(texts, tokenizer))
    for text, own, (ids, offsets) in rows:
        if (firsts := _firsts(text, own.tolist(), offsets)) is not None:
            yield _SubWords(ids, firsts)
        else:
            spaced = [_space_before(text, start) + text[start:end] for start, end in own.tolist()]
            yield _one_by_one(spaced, tokenizer)


def _space_before(text: str, start: int) -> str:
    return " " if text[start - 1 : start].isspace() else ""


def _firsts(text: str, bounds: list[list[int]], offsets: list[tuple[int, int]]) -> list[int] | None:
    ends, firsts = [end for _, end in offsets], [-1]
    for start, end in bounds:
        first = bisect_right(ends, start)
        if first == len(ends) or offsets[first][0] >= end or first <= firsts[-1]:
            return None
        # The space before a rare word may be a sub-word by itself, and it is then the one that training labels.
        if first - 1 > firsts[-1] and offsets[first - 1][0] >= start - 1 and text[start - 1 : ends[first - 1]] == " ":
            first -= 1
        firsts.append(first)
    return firsts[1:]


def _one_by_one(words: Sequence[str], tokenizer: Any) -> _SubWords:
    """A token that the tokenizer drops, such as a zero-width space, is read as unknown."""
    unknown = [tokenizer.unk_token_id or 0]
    parts = [ids or unknown for ids, _ in encoded(words, tokenizer)]
    return _SubWords([each for ids in parts for each in ids], [0, *accumulate(map(len, parts))][:-1])
