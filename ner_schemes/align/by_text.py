"""Builds the entity table for a comparison by text, which is needed when some entities have no offsets.

An entity's *wording* is the tuple of its folded words, as `words_of` gives it. Each distinct wording gets one position
in every sentence. Two entities then have the same boundaries exactly if they have the same wording.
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

_NO_WORDS = " "  # the phrase of an entity whose text is empty
_WORD_BREAKS = frozenset(("", *" \n.,;:!?'\"()-/"))  # common characters at which a word always ends
_MAX_SCANNED_LENGTH = 5000  # Scanning a longer text once for each entity could take quadratic time.


def add_entity_texts(corpora: Corpora, side: str, choices: ReadingsByUnit) -> SpanTable:
    """Return the entities of one corpus, each with its text. A span takes the text that its offsets point at."""
    resolved = next(iter(choices.values()))
    spans = resolved.spans
    if not resolved.has_offsets:
        return spans
    if resolved.sentences is None:
        if spans.texts is None or None in spans.texts[spans.piece_counts > 0]:
            problem = "entities are being compared by their text, but these entities have only positions. Give "
            raise InputError(problem, Setting("texts"), " or ", Setting("tokens"), ".", side=side)
        return spans
    if len(choices) > 1:
        raise ambiguous_unit_error(corpora, side, choices)

    piece_texts, piece_counts = _cut_out_pieces(resolved, find_other_corpus(corpora, side), side)
    if spans.pieces is None:
        return dataclasses.replace(spans, texts=np.array(piece_texts, object))
    texts = np.array(list(map(" ".join, unflatten(piece_texts, piece_counts))), object)
    if spans.texts is not None:
        texts = np.where(piece_counts > 0, texts, spans.texts)
    return dataclasses.replace(spans, texts=texts)


def build_table_by_text(spans_by_corpus: Mapping[str, SpanTable], tokens: CodedRows | None) -> EntityTable:
    """Put the entities of all corpora into one table, in which their positions stand for their wordings.

    Args:
        spans_by_corpus: What `add_entity_texts` returned for each corpus.
        tokens: The items' tokens, if their texts are not known. Text-only entities are then split as the tokens are.
    """
    all_spans = list(spans_by_corpus.values())
    strings = collect_span_texts(all_spans)
    is_not_in_text = np.concatenate([spans.is_not_in_text for spans in all_spans])
    strings[is_not_in_text] = ""
    vocabulary = new_vocabulary()
    codes = encode(strings.tolist(), vocabulary)
    phrases = phrases_of([string or "" for string in vocabulary])

    rows = np.arange(len(codes))
    table = tabulate_spans(all_spans, tuple(spans_by_corpus), rows, rows, np.arange(len(all_spans[0]) + 1))
    table = _place_by_wording(table, phrases, codes)
    if REFERENCES in spans_by_corpus:
        _check_references_have_words(spans_by_corpus[REFERENCES], table)
    if tokens is None:
        return table
    has_offsets = np.concatenate([spans.piece_counts > 0 for spans in all_spans])
    wordings = table.normalized_texts_of(rows)
    for sentence, new_rows in by_sentence(table.sentences(), rows[~np.isin(table.start, table.start[has_offsets])]):
        resplit = split_as_tokens([wordings[row] for row in new_rows], tokens[sentence])
        for row, (wording, _) in zip(new_rows, resplit):
            wordings[row] = wording
    return _place_wordings(table, wordings)


def _check_references_have_words(references: SpanTable, table: EntityTable) -> None:
    has_no_words = table.start[: len(references.type)] >= table.offsets[-1]
    if has_no_words.any():
        row = int(has_no_words.argmax())
        problem = "was not found in the text" if references.is_not_in_text[row] else "has no words"
        span = quoted(references.spans(np.array([row]))[0])
        raise references.error(row, REFERENCES, f"the reference {span} {problem}. Correct or remove it.")


def _place_by_wording(entities: EntityTable, phrases: list[str], codes: Array) -> EntityTable:
    """Give each entity the position of its wording in its sentence. Entity `n` has the phrase `phrases[codes[n]]`.

    With the wordings ("a",) and ("b",), an entity "b" in sentence 3 is at position 3 * 2 + 1. An entity with no words
    is put past the end of the last sentence, where it matches nothing.
    """
    distinct = sorted(set(phrases) - {_NO_WORDS})
    rank_of = dict(zip([*distinct, _NO_WORDS], range(len(distinct) + 1)))
    ranks = np.fromiter(map(rank_of.__getitem__, phrases), np.int64, len(phrases))[codes]
    offsets = np.arange(len(entities.offsets)) * max(1, len(distinct))
    start = np.where(ranks == len(distinct), offsets[-1] + np.arange(len(ranks)), offsets[entities.sentences()] + ranks)
    wordings = tuple(map(tuple, map(str.split, distinct)))
    return entities._replace(start=start, end=start + 1, offsets=offsets, normalized_texts=wordings)


def _place_wordings(entities: EntityTable, wordings: Sequence[Words]) -> EntityTable:
    """Give each entity a new wording, and the position that goes with it."""
    vocabulary = new_vocabulary()
    codes = encode(wordings, vocabulary)
    return _place_by_wording(entities, [" ".join(("", *wording, "")) for wording in vocabulary], codes)


def split_into_words(entities: EntityTable) -> EntityTable:
    """Make an entity of each word, for token mode. An entity with no words stays one entity."""
    wordings = entities.normalized_texts_of(np.arange(len(entities.start)))
    single_words: list[list[Words]] = [list(zip(wording)) if wording else [()] for wording in wordings]
    return _place_wordings(entities.take(owners_of(lengths_of(single_words))), flatten(single_words))


def rows_not_in_text(entities: EntityTable, has_offsets: Array, texts: Sequence[str]) -> list[int]:
    """Return the rows of the predictions whose words do not occur in their item's text.

    `has_offsets` marks the rows that were cut out of the text. Their wordings need no search.
    """
    rows = np.arange(entities.reference_count, len(entities.start))
    rows = rows[entities.start[rows] < entities.offsets[-1]]
    if has_offsets.any():
        rows = rows[~np.isin(entities.start[rows], entities.start[has_offsets])]
    sentences = entities.sentences()
    rows = rows[~_are_plainly_in_text(entities.normalized_texts_of(rows), sentences[rows].tolist(), texts)]

    wording_of = dict(zip(rows.tolist(), entities.normalized_texts_of(rows)))
    absent: list[int] = []
    for sentence, sentence_rows in by_sentence(sentences, rows):
        wordings = [wording_of[row] for row in sentence_rows]
        found = WordFinder(wordings).find(words_of(texts[sentence]))
        absent += compress(sentence_rows, [wording not in found for wording in wordings])
    return absent


def _are_plainly_in_text(wordings: list[Words], sentences: list[int], texts: Sequence[str]) -> Array:
    """Look for each wording, with single spaces between its words, in the text of its sentence.

    This finds most entities without splitting the texts into words. An entity that it misses may still be in the text.
    """
    folded = {
        sentence: fold_text(text) if len(text := texts[sentence]) <= _MAX_SCANNED_LENGTH else ""
        for sentence in set(sentences)
    }
    parts = map(str.partition, map(folded.__getitem__, sentences), map(" ".join, wordings))
    is_found = [
        found != "" and before[-1:] in _WORD_BREAKS and after[:1] in _WORD_BREAKS for before, found, after in parts
    ]
    return np.array(is_found, bool)


def _cut_out_pieces(resolved: UnitReading, other: Corpus | None, side: str) -> tuple[list[str], Array]:
    """Return the text of each piece, and each span's number of pieces after those that touch are joined.

    Tokens are looked up in their sentence's text where possible, since "do n't" has other words than "don't".
    """
    texts = resolved.texts
    if resolved.unit == TOKEN:
        tokens = resolved.tokens
        assert tokens is not None
        if texts is None and other is not None:
            texts = other.texts
        pieces = place_pieces(resolved.spans, tokens.offsets)
        if texts is None:
            return tokens.phrases(pieces.start, pieces.end), pieces.counts()
        texts = [
            text if characters_of(text) == characters_of(row) else " ".join(row) for text, row in zip(texts, tokens)
        ]
        token_starts, token_ends = TextLine(texts).token_bounds(tokens, side)
        starts, ends = token_starts[pieces.start], token_ends[pieces.end - 1]
    else:
        pieces = place_pieces(resolved.spans, TextLine(texts or ()).offsets)
        starts, ends = pieces.start, pieces.end
    line = " ".join(texts or ())
    return [line[start:end] for start, end in zip(starts.tolist(), ends.tolist())], pieces.counts()


def split_as_tokens(wordings: Sequence[Words], tokens: Sequence[str]) -> list[tuple[Words, int]]:
    """Split each wording as a sentence's tokens split it, and count the tokens that it covers.

    Tokens do not say where the spaces were, so they may break a word that the entity's text does not. A wording that is
    not among the tokens is returned unchanged, with the count 0.

    Examples:
        >>> split_as_tokens([("don", "'", "t"), ("go",)], ["do", "n't"])
        [(('do', 'n', "'", 't'), 2), (('go',), 0)]
    """
    words_by_token = list(map(words_of, tokens))
    words = flatten(words_by_token)
    token_of_word = owners_of(lengths_of(words_by_token)).tolist()
    runs = {
        wording: (starts[0], starts[0] + len(wording)) for wording, starts in WordFinder(wordings).find(words).items()
    }
    runs |= _find_runs_with_more_breaks(words, set(wordings) - {(), *runs})
    resplit = {
        wording: (tuple(words[start:end]), token_of_word[end - 1] - token_of_word[start] + 1)
        for wording, (start, end) in runs.items()
    }
    return [resplit.get(wording, (wording, 0)) for wording in wordings]


def _find_runs_with_more_breaks(words: list[str], wordings: set[Words]) -> dict[Words, tuple[int, int]]:
    """For each wording, find the first run of `words` that has the same letters and at least the same breaks."""
    wordings_by_letters: dict[str, list[Words]] = {}
    lengths_by_prefix: dict[str, set[int]] = {}  # by the first two letters, since such a run has at least two words
    for wording in wordings:
        letters = "".join(wording)
        wordings_by_letters.setdefault(letters, []).append(wording)
        lengths_by_prefix.setdefault(letters[:2], set()).add(len(letters))
    line = "".join(words)
    word_at = {offset: index for index, offset in enumerate(accumulate(map(len, words), initial=0))}
    runs: dict[Words, tuple[int, int]] = {}
    for start in word_at:
        ends = (start + length for length in lengths_by_prefix.get(line[start : start + 2], ()))
        for end in filter(word_at.__contains__, ends):
            for wording in wordings_by_letters.get(line[start:end], ()):
                if all(edge in word_at for edge in accumulate(map(len, wording), initial=start)):
                    runs.setdefault(wording, (word_at[start], word_at[end]))
    return runs


def by_sentence(sentences: Array, rows: Array) -> Iterator[tuple[int, list[int]]]:
    """Group some rows of an entity table by their sentence. `sentences` has the sentence of every row of the table."""
    numbers, counts = np.unique(sentences[rows], return_counts=True)
    return zip(numbers.tolist(), unflatten(rows[sentences[rows].argsort(kind="stable")].tolist(), counts))
