"""Finds predictions that stop before the end of their sentence, as they do when a model truncates long inputs.

With `missing="empty"`, such a prediction gets the rest of its reference's text, and the tag O for each added token.
Without that option it is an error.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ner_schemes.align.corpora import Corpora, CorpusPair, pair_with_first
from ner_schemes.align.text_comparison import characters_of, count_characters
from ner_schemes.arrays import Array, lengths_of, ranks_within
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Layers
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.text_line import split_on_spaces
from ner_schemes.messages import REFERENCES, InputError, Setting, pluralize, quoted, warn
from ner_schemes.options import IGNORED_ID, OUTSIDE, Options

_SHOWN_CHARACTERS = 30


def complete_truncated_predictions(corpora: Corpora, options: Options) -> dict[str, Corpus]:
    """Make truncated predictions as long as their references. The corpora must be joined.

    Raises:
        InputError: If a prediction is truncated and `missing` is not "empty".
    """
    completed = dict(corpora)
    for pair in pair_with_first(corpora):
        if pair.first_name == REFERENCES and pair.has_equal_lengths:
            completed[pair.second_name] = _complete_corpus(pair, options)
    return completed


def pad_tags(tags: CodedRows, lengths: Array, references: Corpus, name: str, options: Options) -> CodedRows:
    """Append O, or its label id, to each row of tags until it has the given length.

    `name` is the name of the tags' corpus. Bare label ids may take their names from the `references`.
    """
    if not tags.holds_ids and OUTSIDE not in (tags.strings or ()):
        tags = dataclasses.replace(tags, strings=(*(tags.strings or ()), OUTSIDE))
    names = tags.strings or options.id2label
    if names is None and references.tags is not None and references.tags.are_ids:
        names = references.tags.strings
    outside = [code for code, tag in enumerate(names or ()) if options.new_names.get(tag or "", tag) in (OUTSIDE, "o")]
    if not outside:
        problem = "the missing labels cannot be filled in, because no label id is known to mean O. Name the ids with "
        raise InputError(problem, Setting("id2label"), ".", side=name)
    return _pad_rows(tags, lengths, names.index(OUTSIDE) if names and OUTSIDE in names else outside[0])


def _complete_corpus(pair: CorpusPair, options: Options) -> Corpus:
    """Return the predictions with their truncated texts, tokens and tags completed, and warn if there are any."""
    predictions = pair.second
    truncated: set[int] = set()
    for column, expected, given in _pair_text_columns(pair):
        if items := _find_truncated_sentences(expected, given):
            if options.missing != "empty":
                raise _truncation_error(pair, items[0], _describe_cut(pair, items[0], expected, given))
            predictions = predictions.replaced(**{column: _complete_sentences(expected, given, items)})
            truncated.update(items)

    tags = predictions.tags
    lengths = None if tags is None else _find_full_lengths(pair.first, predictions, bool(truncated))
    if tags is not None and lengths is not None and (items := _find_truncated_tags(tags, lengths, pair.first.tags)):
        if options.missing != "empty":
            problem = f"its length is {tags.lengths[items[0]]} but the reference's length is {lengths[items[0]]}"
            raise _truncation_error(pair, items[0], problem)
        predictions = predictions.replaced(annotations=pad_tags(tags, lengths, pair.first, pair.second_name, options))
        truncated.update(items)
    if not truncated:
        return predictions

    if predictions.layers is not None and predictions.tokens is not None:
        lengths = predictions.tokens.lengths
        layers = (pad_tags(layer, lengths, pair.first, pair.second_name, options) for layer in predictions.layers.tags)
        predictions = predictions.replaced(
            layers=Layers(tuple(layers), _pad_rows(predictions.layers.lines, lengths, 0))
        )
    warn(
        f"{pluralize(len(truncated), 'predicted sentence is', 'predicted sentences are')} truncated, first at "
        f"{pair.place_in_second(min(truncated))}. The reference entities after each cut count as missed."
    )
    return predictions.replaced(is_annotated=None)


def _pair_text_columns(pair: CorpusPair) -> Iterator[tuple[str, Sequence[Any], Sequence[Any]]]:
    """Yield the name of each text column of the predictions, the references' column to compare, and its own values.

    Texts are compared with tokens only if the two corpora have neither column in common.
    """
    for column, other_column in (("texts", "tokens"), ("tokens", "texts")):
        expected, given = getattr(pair.first, column), getattr(pair.second, column)
        if expected is None and getattr(pair.second, other_column) is None:
            expected = getattr(pair.first, other_column)
        if expected is not None and given is not None and expected is not given:
            yield column, expected, given


def _find_truncated_sentences(expected: Sequence[Any], given: Sequence[Any]) -> list[int]:
    """Return the indexes of the given texts or token lists that are only the beginning of the expected ones."""
    if isinstance(expected, CodedRows) and isinstance(given, CodedRows):
        is_shorter = given.lengths < expected.lengths
    elif isinstance(expected, CodedRows) or isinstance(given, CodedRows):
        is_shorter = np.ones(len(given), bool)
    else:
        is_shorter = np.zeros(0, bool) if given == expected else lengths_of(given) < lengths_of(expected)
    if not is_shorter.any():
        return []
    expected_counts, given_counts = count_characters(expected), count_characters(given)
    if expected_counts.sum() == given_counts.sum():  # The same text may have other sentence breaks.
        return []
    shorter = np.flatnonzero(is_shorter & (given_counts < expected_counts)).tolist()
    return [item for item in shorter if characters_of(expected[item]).startswith(characters_of(given[item]))]


def _find_rest(expected: str | list[str], given: str | list[str]) -> list[str]:
    """Return the tokens of a sentence that come after its truncated copy. The first may be the end of a token."""
    tokens = expected.split() if isinstance(expected, str) else expected
    left = len(characters_of(given))
    for index, token in enumerate(tokens):
        characters = characters_of(token)
        if left == 0:
            return tokens[index:]
        if left < len(characters):
            return [characters[left:], *tokens[index + 1 :]]
        left -= len(characters)
    return []


def _complete_sentences(expected: Sequence[Any], given: Sequence[Any], items: list[int]) -> Sequence[Any]:
    completed = list(given)
    for item in items:
        rest = _find_rest(expected[item], completed[item])
        completed[item] += rest if isinstance(given, CodedRows) else " " + " ".join(rest)
    return CodedRows.of_strings(completed) if isinstance(given, CodedRows) else tuple(completed)


def _find_full_lengths(references: Corpus, predictions: Corpus, is_text_completed: bool) -> Array | None:
    """Return how many tags each predicted sentence should have, or None if the corpora do not show that."""
    tokens = predictions.tokens
    if tokens is None and predictions.texts is not None:
        if is_text_completed:
            return split_on_spaces(predictions.texts).lengths
        has_same_text = predictions.texts == references.texts
        return references.tags.lengths if has_same_text and references.tags is not None else None
    if tokens is not None and (references.tokens is None or (tokens.lengths != references.tokens.lengths).any()):
        return tokens.lengths
    rows = references.tokens if references.tags is None else references.tags
    return None if rows is None else rows.lengths


def _find_truncated_tags(tags: CodedRows, lengths: Array, references: CodedRows | None) -> list[int]:
    """Return the indexes of the sentences whose tags stop before a token that is scored.

    Nothing is taken for truncated if some sentence has too many tags, because then the tokens differ in another way.
    """
    is_shorter = tags.lengths < lengths
    if not is_shorter.any() or (tags.lengths > lengths).any():
        return []
    if references is None or not references.holds_ids or not np.array_equal(references.lengths, lengths):
        return list(map(int, np.flatnonzero(is_shorter)))
    is_scored = references.values != IGNORED_ID
    has_tag = ranks_within(lengths) < tags.lengths.repeat(lengths)
    # A CRF gives labels only for the scored tokens. Such labels would be shifted if they were padded at the end.
    may_skip_ignored = (tags.lengths <= references.where(is_scored).lengths).all() and (has_tag & ~is_scored).any()
    if may_skip_ignored:
        return []
    return list(map(int, np.flatnonzero(references.where(is_scored & ~has_tag).lengths)))


def _pad_rows(rows: CodedRows, lengths: Array, filler: int) -> CodedRows:
    """Append a value to each row until it has the given length. With the filler 0, [5] may become [5, 0, 0]."""
    is_given = ranks_within(lengths) < rows.lengths.repeat(lengths)
    values = np.full(len(is_given), filler, np.result_type(rows.values, np.min_scalar_type(filler)))
    values[is_given] = rows.values
    scores = None
    if rows.scores is not None:
        scores = np.ones(len(is_given))
        scores[is_given] = rows.scores
    return dataclasses.replace(rows, values=values, lengths=lengths, scores=scores)


def _describe_cut(pair: CorpusPair, item: int, expected: Sequence[Any], given: Sequence[Any]) -> str:
    rest = " ".join(_find_rest(expected[item], given[item]))[:_SHOWN_CHARACTERS]
    return f"the sentence stops early, while at {pair.place_in_first(item)} it goes on with {quoted(rest)}"


def _truncation_error(pair: CorpusPair, item: int, problem: str) -> InputError:
    return InputError(
        f"{problem}. The prediction seems to be truncated, as happens at a model's maximum input length. Predict the "
        "whole sentence or, to count the reference entities after each cut as missed, use ",
        Setting("missing", "empty"),
        ".",
        side=pair.second_name,
        sentence=item,
    )
