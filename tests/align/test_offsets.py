"""Tests that offsets keep their meaning across units, tokenizations and sentence breaks."""

import pytest
from support import counts, tags

from ner_schemes import Corpus, InputError, Notice, errors, read_files, score

# The tokens touch, so each one's end is the next one's start.
TEXT, TOKENS = "(Oslo-Rome)", ["(", "Oslo", "-", "Rome", ")"]

ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


@pytest.mark.parametrize("bounds", [(1, 5), (1, 3), (3, 5), (2, 4)])
def test_widening_takes_in_no_token_that_a_span_only_touches(bounds):
    result = score(
        predictions=[[(*bounds, "LOC")]],
        references=[["O", "B-LOC", "O", "O", "O"]],
        texts=[TEXT],
        tokens=[TOKENS],
        unit="character",
        alignment_mode="expand",
    )
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("order", [1, -1])
def test_each_batch_keeps_its_own_unit(metric, order):
    words = {"texts": ["I met Ann Lee"], "tokens": [["I", "met", "Ann", "Lee"]]}
    references = Corpus([["O", "O", "B-PER", "O"]], **words)
    for unit, bounds in [("token", (2, 3)), ("character", (6, 9))][::order]:
        metric.add_batch(predictions=Corpus([[(*bounds, "PER")]], unit=unit, **words), references=references)
    assert counts(metric.compute()["strict"]) == (2, 0, 0, 0, 0)


@pytest.mark.parametrize("options", [{"mode": "token"}, {"alignment_mode": "expand"}])
def test_an_ignored_token_inside_a_span_of_characters_is_not_counted(options):
    references = Corpus(tags("B-X - I-X O"), ["aa bb cc dd"])
    result = score(predictions=[[(0, 8, "X")]], references=references, unit="character", **options)
    assert counts(result["strict"]) == (2 if "mode" in options else 1, 0, 0, 0, 0)


def test_widening_needs_to_know_the_unit():
    spans = Corpus([[(0, 2, "X")]], ["aa bb cc"], tags("aa bb cc"))
    with pytest.raises(InputError, match="may count"):
        score(predictions=spans, references=spans, alignment_mode="expand")


def test_utf16_counts_both_characters_of_a_line_end():
    texts = ["😀\r\nAda left"]
    result = score(predictions=[[(4, 7, "X")]], references=[[(3, 6, "X")]], texts=texts, unit=("character", "utf16"))
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_line_ends_may_count_as_one_character_beside_an_emoji():
    spans = [{"start": 0, "end": 2, "label": "X", "text": "Bo"}, {"start": 5, "end": 8, "label": "X", "text": "Ada"}]
    result = score(predictions=[spans], references=[[(0, 2, "X"), (6, 9, "X")]], texts=["Bo 😀\r\nAda left"])
    assert counts(result["strict"]) == (2, 0, 0, 0, 0)


def test_predictions_go_to_the_references_sentences_and_an_unfound_one_follows_its_neighbour():
    references = Corpus([[], [], []], ["aa bb", "cc dd", "ee ff"])
    unfound = {"start": 0, "end": 2, "label": "Z", "text": "zz", "found": False}
    predictions = Corpus([[unfound | {"label": "W"}, (0, 2, "X"), (6, 8, "Y"), unfound]], ["aa bb cc dd ee ff"])
    mistakes = errors(predictions=predictions, references=references)
    assert {each.prediction_type: each.sentence for each in mistakes} == {"W": 0, "X": 0, "Y": 1, "Z": 1}


def test_other_breaks_are_followed_where_tokens_are_ignored():
    references = Corpus(tags("- O", "O O"), tokens=tags("aa bb", "cc dd"))
    predictions = Corpus([[(3, 4, "X")]], tokens=tags("aa bb cc dd"))
    assert [each.sentence for each in errors(predictions=predictions, references=references)] == [1]


def test_tokens_are_the_same_only_if_their_words_are():
    references = Corpus(tags("B-X O"), tokens=tags("ab c"))
    predictions = Corpus(tags("B-X O"), tokens=tags("a bc"))
    assert counts(score(predictions=predictions, references=references)["strict"]) == (0, 1, 0, 0, 0)


def test_tags_in_other_sentences_keep_their_lines(write):
    references = write("r.conll", "Ada B-PER\nleft O\n\nfor O\nOslo B-LOC\n")
    predictions = write("p.conll", "Ada B-PER\n\nleft O\nfor O\nOslo what\n")
    with pytest.raises(InputError, match=r"p\.conll, line 5"):
        score(**read_files(references, predictions).sides)


def test_an_entity_beside_ignored_tokens_keeps_its_end():
    references = Corpus(tags("- B-X O O"), ["aa bb cc dd"])
    result = score(predictions=[[(3, 5, "X")]], references=references, unit="character")
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_tokens_that_stop_early_do_not_move_the_next_sentence():
    references = Corpus(tags("O", "B-X O"), ["aa bb", "cc dd"], tags("aa", "cc dd"))
    result = score(predictions=[[], [(0, 2, "X")]], references=references, unit="character")
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_a_spans_words_prove_utf16_beside_a_line_end():
    span = {"start": 6, "end": 9, "label": "X", "text": "Ada"}
    result = score(predictions=[[span]], references=[[(4, 7, "X")]], texts=["😀😀\r\nAda"])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_a_reference_on_white_space_is_refused():
    with pytest.raises(InputError, match="lies on no word"):
        score(predictions=[[]], references=[[(2, 3, "X")]], texts=["aa bb"])


def test_a_spans_words_are_looked_for_in_its_own_item():
    span = {"start": 3, "end": 6, "label": "X", "text": "Ada"}
    result = score(predictions=[[], [span]], references=[[], [(4, 7, "X")]], texts=["rain", "Bo\r\nAda left"])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)
    spans = Corpus([[], [span | {"start": 0, "end": 1, "text": "Eve"}]], tokens=tags("aa bb", "Ada left"))
    with pytest.raises(InputError, match="point at 'Ada'"):
        score(predictions=spans, references=spans)


def test_a_token_that_differs_is_found_in_its_own_sentence():
    references = Corpus(tags("O", "O", "B-X"), tokens=tags("aa", "bb", "cc"))
    predictions = Corpus(tags("O", "O", "B-X"), tokens=tags("aa", "bb", "dd"))
    with pytest.warns(Notice, match="1 token differs.*'dd' instead of 'cc'"):
        assert counts(score(predictions=predictions, references=references)["strict"]) == (1, 0, 0, 0, 0)


def test_tokens_may_skip_text_in_a_later_sentence():
    references = Corpus(tags("O", "B-X"), ["aa", "bb cc"], tags("aa", "cc"))
    result = score(predictions=[[], [(3, 5, "X")]], references=references, unit="character")
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_a_spans_words_are_checked_where_other_spans_have_none():
    with pytest.raises(InputError, match="says 'Bob', but"):
        score(predictions=[[ADA | {"text": "Bob"}, BOB]], references=[[]], texts=["Eve and Bob"])
