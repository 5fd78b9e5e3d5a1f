"""Builds the entity table for a comparison by text, which is needed when some entities have no offsets.

An entity's *normalized text* is the tuple of its words in lower case, as `words_of` gives it: "New  York" becomes
("new", "york"). Pairing works on positions, so each distinct normalized text is given an artificial position in every
sentence. Two entities in a sentence then have the same position exactly if they have the same normalized text.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, compress

import numpy as np

from ner_schemes.align.corpora import Corpora, find_other_corpus
from ner_schemes.align.placing import collect_span_texts, place_pieces, tabulate_spans
from ner_schemes.align.resolving import ReadingsByUnit, UnitReading, ambiguous_unit_error
from ner_schemes.align.text_comparison import characters_of
from ner_schemes.arrays import Array, encode, flatten, lengths_of, new_vocabulary, owners_of, unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.corpus.word_splitting import WordFinder, Words, fold_text, phrases_of, words_of
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import TOKEN

_EMPTY_TEXT = " "  # what `phrases_of` returns for an entity whose text is empty
_WORD_BREAKS = frozenset(("", *" \n.,;:!?'\"()-/"))  # common characters at which a word always ends
_MAX_SCANNED_LENGTH = 5000  # Scanning a longer text once for each entity could take quadratic time.


def add_entity_texts(corpora: Corpora, corpus_name: str, readings: ReadingsByUnit) -> SpanTable:
    """Return the entities of one corpus, each with its text. A span takes the text that its offsets point at."""
    unit_reading = next(iter(readings.values()))
    spans = unit_reading.spans
    if not unit_reading.has_offsets:
        return spans
    if unit_reading.sentences is None:
        if spans.texts is None or None in spans.texts[spans.piece_counts > 0]:
            problem = "entities are being compared by their text, but these entities have only positions. Give "
            raise InputError(problem, Setting("texts"), " or ", Setting("tokens"), ".", side=corpus_name)
        return spans
    if len(readings) > 1:
        raise ambiguous_unit_error(corpora, corpus_name, readings)

    piece_texts, piece_counts = _cut_out_pieces(unit_reading, find_other_corpus(corpora, corpus_name), corpus_name)
    if spans.stored_piece_counts is None:
        return dataclasses.replace(spans, texts=np.array(piece_texts, object))
    texts = np.array(list(map(" ".join, unflatten(piece_texts, piece_counts))), object)
    if spans.texts is not None:
        texts = np.where(piece_counts > 0, texts, spans.texts)
    return dataclasses.replace(spans, texts=texts)


def build_table_by_text(spans_by_corpus: Mapping[str, SpanTable], tokens: CodedRows | None) -> EntityTable:
    """Put the entities of all corpora into one table, in which equal texts in a sentence have equal positions.

    Args:
        spans_by_corpus: What `add_entity_texts` returned for each corpus.
        tokens: The items' tokens, if their texts are not known. Text-only entities are then split as the tokens are.
    """
    all_spans = list(spans_by_corpus.values())
    entity_texts = collect_span_texts(all_spans)
    is_not_in_text = np.concatenate([spans.is_not_in_text for spans in all_spans])
    entity_texts[is_not_in_text] = ""
    vocabulary = new_vocabulary()
    codes = encode(entity_texts.tolist(), vocabulary)
    spaced_texts = phrases_of([text or "" for text in vocabulary])

    rows = np.arange(len(codes))
    # These starts, ends and offsets are placeholders, which `_assign_positions` replaces.
    item_bounds = np.arange(len(all_spans[0]) + 1)
    table = tabulate_spans(all_spans, tuple(spans_by_corpus), start=rows, end=rows, item_bounds=item_bounds)
    table = _assign_positions(table, spaced_texts, codes)
    if REFERENCES in spans_by_corpus:
        _check_references_have_text(spans_by_corpus[REFERENCES], table)
    if tokens is None:
        return table
    has_offsets = np.concatenate([spans.piece_counts > 0 for spans in all_spans])
    normalized_texts = table.normalized_texts_of(rows)
    # An entity with the same text as a span that was cut out of the tokens is already split as the tokens are.
    rows_to_split = rows[~np.isin(table.start, table.start[has_offsets])]
    for sentence, sentence_rows in by_sentence(table.sentences(), rows_to_split):
        resplit = split_as_tokens([normalized_texts[row] for row in sentence_rows], tokens[sentence])
        for row, (normalized, _) in zip(sentence_rows, resplit):
            normalized_texts[row] = normalized
    return _replace_texts(table, normalized_texts)


def _check_references_have_text(references: SpanTable, table: EntityTable) -> None:
    """Raise an error for the first reference whose text is empty or was not found, since nothing could match it."""
    has_no_text = table.start[: len(references.type)] >= table.item_bounds[-1]
    if has_no_text.any():
        row = int(has_no_text.argmax())
        problem = "was not found in the text" if references.is_not_in_text[row] else "has no words"
        span = quoted(references.spans(np.array([row]))[0])
        raise references.error(row, REFERENCES, f"the reference {span} {problem}. Correct or remove it.")


def _assign_positions(entities: EntityTable, spaced_texts: list[str], codes: Array) -> EntityTable:
    """Give each entity the position that stands for its text, within its sentence.

    If the distinct texts are "a" and "b", each sentence has 2 positions, and "b" in sentence 3 is at 3 * 2 + 1. An
    entity with an empty text is put past the end of the last sentence, where it matches nothing.

    Args:
        entities: The table whose positions are replaced.
        spaced_texts: Normalized texts as `phrases_of` writes them, such as " new york ".
        codes: For each entity, the index of its text in `spaced_texts`.
    """
    distinct = sorted(set(spaced_texts) - {_EMPTY_TEXT})
    number_of = {text: number for number, text in enumerate([*distinct, _EMPTY_TEXT])}
    text_numbers = np.fromiter(map(number_of.__getitem__, spaced_texts), np.int64, len(spaced_texts))[codes]
    positions_per_sentence = max(1, len(distinct))
    item_bounds = np.arange(len(entities.item_bounds)) * positions_per_sentence
    is_empty = text_numbers == number_of[_EMPTY_TEXT]
    past_end = item_bounds[-1] + np.arange(len(codes))  # a different position for each entity
    start = np.where(is_empty, past_end, item_bounds[entities.sentences()] + text_numbers)
    normalized_texts = tuple(map(tuple, map(str.split, distinct)))
    return entities._replace(start=start, end=start + 1, item_bounds=item_bounds, normalized_texts=normalized_texts)


def _replace_texts(entities: EntityTable, normalized_texts: Sequence[Words]) -> EntityTable:
    """Give each entity a new normalized text, and move the entity to the position that stands for that text."""
    vocabulary = new_vocabulary()
    codes = encode(normalized_texts, vocabulary)
    spaced_texts = [" ".join(("", *normalized, "")) for normalized in vocabulary]  # as `phrases_of` writes them
    return _assign_positions(entities, spaced_texts, codes)


def split_into_words(entities: EntityTable) -> EntityTable:
    """Make an entity of each word, for token mode. An entity with no words stays one entity."""
    normalized_texts = entities.normalized_texts_of(np.arange(len(entities.start)))
    # `zip` turns ("new", "york") into ("new",) and ("york",).
    single_words: list[list[Words]] = [list(zip(normalized)) if normalized else [()] for normalized in normalized_texts]
    return _replace_texts(entities.take(owners_of(lengths_of(single_words))), flatten(single_words))


def rows_not_in_text(entities: EntityTable, has_offsets: Array, texts: Sequence[str]) -> list[int]:
    """Return the rows of the predictions whose text does not occur in their item's text.

    `has_offsets` says which entities were cut out of the item's text. No search is needed for their texts.
    """
    rows = np.arange(entities.reference_count, len(entities.start))
    rows = rows[entities.start[rows] < entities.item_bounds[-1]]  # Skip the entities whose text is empty.
    if has_offsets.any():
        rows = rows[~np.isin(entities.start[rows], entities.start[has_offsets])]
    sentences = entities.sentences()
    rows = rows[~_find_by_substring_search(entities.normalized_texts_of(rows), sentences[rows].tolist(), texts)]

    text_of_row = dict(zip(rows.tolist(), entities.normalized_texts_of(rows)))
    absent: list[int] = []
    for sentence, sentence_rows in by_sentence(sentences, rows):
        normalized_texts = [text_of_row[row] for row in sentence_rows]
        found = WordFinder(normalized_texts).find(words_of(texts[sentence]))
        absent += compress(sentence_rows, [normalized not in found for normalized in normalized_texts])
    return absent


def _find_by_substring_search(normalized_texts: list[Words], sentences: list[int], texts: Sequence[str]) -> Array:
    """Return whether each normalized text, joined by spaces, occurs between word breaks in its sentence's text.

    This quickly finds most entities, without splitting the texts into words. False means only that the search failed,
    and the entity may still be in the text.
    """
    folded = {
        sentence: fold_text(text) if len(text := texts[sentence]) <= _MAX_SCANNED_LENGTH else ""
        for sentence in set(sentences)
    }
    parts = map(str.partition, map(folded.__getitem__, sentences), map(" ".join, normalized_texts))
    # `before[-1:]` and `after[:1]` are the characters next to the match, or "" at an end of the text.
    is_found = [
        found != "" and before[-1:] in _WORD_BREAKS and after[:1] in _WORD_BREAKS for before, found, after in parts
    ]
    return np.array(is_found, bool)


def _cut_out_pieces(reading: UnitReading, other: Corpus | None, corpus_name: str) -> tuple[list[str], Array]:
    """Return the text of each piece, and each span's number of pieces after those that touch are joined.

    A span of tokens is cut out of the original text where possible, because joining the tokens would turn "don't" into
    "do n't". If the span's corpus has no texts, those of the `other` corpus are used.
    """
    texts = reading.texts
    if reading.unit == TOKEN:
        tokens = reading.tokens
        assert tokens is not None
        if texts is None and other is not None:
            texts = other.texts
        pieces = place_pieces(reading.spans, tokens.item_bounds)
        if texts is None:
            return tokens.phrases(pieces.start, pieces.end), pieces.counts()
        # Where a text does not match its tokens, use the tokens joined by spaces.
        texts = [
            text if characters_of(text) == characters_of(row) else " ".join(row) for text, row in zip(texts, tokens)
        ]
        token_starts, token_ends = TextLine(texts).token_bounds(tokens, corpus_name)
        starts, ends = token_starts[pieces.start], token_ends[pieces.end - 1]
    else:
        pieces = place_pieces(reading.spans, TextLine(texts or ()).item_bounds)
        starts, ends = pieces.start, pieces.end
    line = " ".join(texts or ())
    return [line[start:end] for start, end in zip(starts.tolist(), ends.tolist())], pieces.counts()


def split_as_tokens(normalized_texts: Sequence[Words], tokens: Sequence[str]) -> list[tuple[Words, int]]:
    """Split each normalized text at the places where a sentence's tokens split it, and count the tokens it covers.

    A tokenizer may split a word that is whole in the entity's text, as in "do" and "n't". A text that does not occur in
    the tokens is returned unchanged, with the count 0.

    Examples:
        >>> split_as_tokens([("don", "'", "t"), ("go",)], ["do", "n't"])
        [(('do', 'n', "'", 't'), 2), (('go',), 0)]
    """
    words_by_token = list(map(words_of, tokens))
    words = flatten(words_by_token)
    token_of_word = owners_of(lengths_of(words_by_token)).tolist()
    # The first word and the end of each text's first occurrence, as indexes into `words`.
    runs = {
        normalized: (starts[0], starts[0] + len(normalized))
        for normalized, starts in WordFinder(normalized_texts).find(words).items()
    }
    runs |= _find_runs_with_more_breaks(words, set(normalized_texts) - {(), *runs})
    resplit = {
        normalized: (tuple(words[start:end]), token_of_word[end - 1] - token_of_word[start] + 1)
        for normalized, (start, end) in runs.items()
    }
    return [resplit.get(normalized, (normalized, 0)) for normalized in normalized_texts]


def _find_runs_with_more_breaks(words: list[str], normalized_texts: set[Words]) -> dict[Words, tuple[int, int]]:
    """Find each normalized text in `words`, which may split the text's words further but must not join them.

    For example, ("cannot", "go") is found in ["we", "can", "not", "go"], with the start 1 and the end 4. Only the first
    occurrence of each text is returned.
    """
    texts_by_letters: dict[str, list[Words]] = {}
    lengths_by_prefix: dict[str, set[int]] = {}  # The key is a text's first two letters.
    for normalized in normalized_texts:
        letters = "".join(normalized)
        texts_by_letters.setdefault(letters, []).append(normalized)
        lengths_by_prefix.setdefault(letters[:2], set()).add(len(letters))
    all_letters = "".join(words)
    word_starting_at = {offset: index for index, offset in enumerate(accumulate(map(len, words), initial=0))}
    runs: dict[Words, tuple[int, int]] = {}
    for start in word_starting_at:
        ends = (start + length for length in lengths_by_prefix.get(all_letters[start : start + 2], ()))
        for end in filter(word_starting_at.__contains__, ends):
            for normalized in texts_by_letters.get(all_letters[start:end], ()):
                if all(
                    word_break in word_starting_at for word_break in accumulate(map(len, normalized), initial=start)
                ):
                    runs.setdefault(normalized, (word_starting_at[start], word_starting_at[end]))
    return runs


def by_sentence(sentences: Array, rows: Array) -> Iterator[tuple[int, list[int]]]:
    """Group some rows of an entity table by their sentence. `sentences` has the sentence of every row of the table."""
    numbers, counts = np.unique(sentences[rows], return_counts=True)
    return zip(numbers.tolist(), unflatten(rows[sentences[rows].argsort(kind="stable")].tolist(), counts))
