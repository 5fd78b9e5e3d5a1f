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
    # The codes of the tags that are O, or that `type_map` turns into O.
    outside_codes = [
        code for code, tag in enumerate(names or ()) if options.new_names.get(tag or "", tag) in (OUTSIDE, "o")
    ]
    if not outside_codes:
        problem = "the missing labels cannot be filled in, because no label id is known to mean O. Name the ids with "
        raise InputError(problem, Setting("id2label"), ".", side=name)
    filler = names.index(OUTSIDE) if names and OUTSIDE in names else outside_codes[0]
    return _pad_rows(tags, lengths, filler)


def _complete_corpus(pair: CorpusPair, options: Options) -> Corpus:
    """Return the predictions with their truncated texts, tokens and tags completed, and warn if there are any."""
    predictions = pair.second
    truncated: set[int] = set()
    for column, expected, given in _columns_to_compare(pair):
        if endings := _find_missing_endings(expected, given):
            item = min(endings)
            ending = quoted(" ".join(endings[item])[:_SHOWN_CHARACTERS])
            problem = f"the sentence stops early, while at {pair.place_in_first(item)} it goes on with {ending}"
            _check_truncation_is_allowed(pair, item, problem, options)
            predictions = predictions.replaced(**{column: _append_endings(given, endings)})
            truncated.update(endings)

    if (tags := predictions.tags) is not None:
        lengths = _find_full_lengths(pair.first, predictions, tags, is_text_completed=bool(truncated))
        if items := _find_truncated_tags(tags, lengths, pair.first.tags, is_text_completed=bool(truncated)):
            problem = f"its length is {tags.lengths[items[0]]} but the reference's length is {lengths[items[0]]}"
            _check_truncation_is_allowed(pair, items[0], problem, options)
            padded = pad_tags(tags, lengths, pair.first, pair.second_name, options)
            predictions = predictions.replaced(annotations=padded)
            truncated.update(items)
    if not truncated:
        return predictions

    if predictions.layers is not None and predictions.tokens is not None:
        lengths = predictions.tokens.lengths
        layers = (pad_tags(layer, lengths, pair.first, pair.second_name, options) for layer in predictions.layers.tags)
        lines = _pad_rows(predictions.layers.lines, lengths, filler=0)  # An added token has no line.
        predictions = predictions.replaced(layers=Layers(tuple(layers), lines))
    warn(
        f"{pluralize(len(truncated), 'predicted sentence is', 'predicted sentences are')} truncated, first at "
        f"{pair.place_in_second(min(truncated))}. The reference entities after each cut count as missed."
    )
    return predictions.replaced(is_annotated=None)  # This mask does not cover the added tokens.


def _columns_to_compare(pair: CorpusPair) -> Iterator[tuple[str, Sequence[Any], Sequence[Any]]]:
    """Yield ("texts" or "tokens", the references' values, the predictions' values) for each column to compare.

    Texts are compared with tokens only if the two corpora have neither column in common.
    """
    for column, other_column in (("texts", "tokens"), ("tokens", "texts")):
        first_column, second_column = getattr(pair.first, column), getattr(pair.second, column)
        if first_column is None and getattr(pair.second, other_column) is None:
            first_column = getattr(pair.first, other_column)
        both_have_column = first_column is not None and second_column is not None
        if both_have_column and first_column is not second_column:
            yield column, first_column, second_column


def _find_missing_endings(expected: Sequence[Any], given: Sequence[Any]) -> dict[int, list[str]]:
    """Find the given texts or token lists that are only the beginning of the expected ones.

    Returns:
        The tokens that are missing from the end of each truncated sentence, by the index of its item.
    """
    if isinstance(expected, CodedRows) and isinstance(given, CodedRows):
        is_shorter = given.lengths < expected.lengths
    elif isinstance(expected, CodedRows) or isinstance(given, CodedRows):
        is_shorter = np.ones(len(given), bool)  # The lengths of texts and token lists cannot be compared, so check all.
    else:
        is_shorter = np.zeros(0, bool) if given == expected else lengths_of(given) < lengths_of(expected)
    if not is_shorter.any():
        return {}
    expected_counts, given_counts = count_characters(expected), count_characters(given)
    if expected_counts.sum() == given_counts.sum():  # The same text may have other sentence breaks.
        return {}
    endings = {
        item: _drop_characters(expected[item], given_counts[item])
        for item in np.flatnonzero(is_shorter & (given_counts < expected_counts)).tolist()
        if characters_of(expected[item]).startswith(characters_of(given[item]))
    }
    if isinstance(given, CodedRows) and not isinstance(expected, CodedRows):
        # A tokenizer may leave out punctuation and invisible characters. Only a missing word shows a cut.
        return {item: ending for item, ending in endings.items() if any(map(str.isalnum, "".join(ending)))}
    return endings


def _drop_characters(sentence: str | list[str], count: int) -> list[str]:
    """Return a sentence's tokens without its first characters. Dropping 4 from "Ada in Oslo" gives ["n", "Oslo"]."""
    tokens = sentence.split() if isinstance(sentence, str) else sentence
    for index, token in enumerate(tokens):
        characters = characters_of(token)
        if count < len(characters) or count == 0:
            return [characters[count:] if count else token, *tokens[index + 1 :]]
        count -= len(characters)
    return []


def _append_endings(sentences: Sequence[Any], endings: dict[int, list[str]]) -> Sequence[Any]:
    """Return the texts or token lists, with the missing tokens appended to each item that `endings` lists."""
    completed = list(sentences)
    for item, ending in endings.items():
        completed[item] += ending if isinstance(sentences, CodedRows) else " " + " ".join(ending)
    return CodedRows.of_strings(completed) if isinstance(sentences, CodedRows) else tuple(completed)


def _find_full_lengths(references: Corpus, predictions: Corpus, tags: CodedRows, is_text_completed: bool) -> Array:
    """Return how many tags each predicted sentence should have.

    The predictions' tokens decide, if they differ from the references' tokens. Otherwise the references decide. If
    neither shows the full lengths, the lengths of `tags` are returned. `is_text_completed` says whether truncated texts
    or tokens have just been completed.
    """
    tokens = predictions.tokens
    if tokens is None and predictions.texts is not None:
        if is_text_completed:
            return split_on_spaces(predictions.texts).lengths
        has_same_text = predictions.texts == references.texts
        return references.tags.lengths if has_same_text and references.tags is not None else tags.lengths
    if tokens is not None and (references.tokens is None or (tokens.lengths != references.tokens.lengths).any()):
        return tokens.lengths
    rows = references.tokens if references.tags is None else references.tags
    return tags.lengths if rows is None else rows.lengths


def _find_truncated_tags(
    tags: CodedRows, lengths: Array, references: CodedRows | None, is_text_completed: bool
) -> list[int]:
    """Return the indexes of the sentences whose tags stop before a token that is scored.

    `lengths` has the full length of each sentence. The result is empty if the missing tags may belong to the start or
    the middle of a sentence, because appending O would then leave the other tags on the wrong tokens.
    """
    missing_counts = lengths - tags.lengths
    if not missing_counts.any() or missing_counts.min() < 0:
        return []
    # Truncation removes more from a longer sentence. If sentences of different lengths all lack equally many tags,
    # the missing tags belong to special tokens such as [CLS].
    lacks_special_tokens = np.ptp(missing_counts) == 0 and np.ptp(lengths) > 0
    if lacks_special_tokens and not is_text_completed:
        return []
    may_ignore_tokens = references is not None and references.holds_ids and np.array_equal(references.lengths, lengths)
    if references is None or not may_ignore_tokens:
        return list(map(int, np.flatnonzero(missing_counts)))
    is_scored = references.values != IGNORED_ID
    has_tag = ranks_within(lengths) < tags.lengths.repeat(lengths)
    is_cut = references.where(is_scored & ~has_tag).lengths > 0
    # A model may give no labels for ignored positions, as a CRF does. Its labels then only seem to stop early.
    may_skip_ignored = references.where(has_tag & ~is_scored).lengths[is_cut].any()
    return [] if may_skip_ignored else list(map(int, np.flatnonzero(is_cut)))


def _pad_rows(rows: CodedRows, lengths: Array, filler: int) -> CodedRows:
    """Append a value to each row until it has the given length. With the filler 0, [5] may become [5, 0, 0]."""
    is_given = ranks_within(lengths) < rows.lengths.repeat(lengths)
    values = np.full(len(is_given), filler, np.result_type(rows.values, np.min_scalar_type(filler)))
    values[is_given] = rows.values
    scores = None
    if rows.scores is not None:
        scores = np.ones(len(is_given))  # An added tag is O, so its score is part of no entity's score.
        scores[is_given] = rows.scores
    return dataclasses.replace(rows, values=values, lengths=lengths, scores=scores)


def _check_truncation_is_allowed(pair: CorpusPair, item: int, problem: str, options: Options) -> None:
    """Raise an error unless `missing` is "empty". `problem` says how the item is truncated, and starts the message."""
    if options.missing != "empty":
        raise InputError(
            f"{problem}. The prediction seems to be truncated, as happens at a model's maximum input length. Predict "
            "the whole sentence or, to count the reference entities after each cut as missed, use ",
            Setting("missing", "empty"),
            ".",
            side=pair.second_name,
            sentence=item,
        )
