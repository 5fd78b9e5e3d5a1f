"""Tests the options that change the entities before they are paired."""

from support import counts, tags

from ner_schemes import score


def test_a_token_of_white_space_joins_predictions_and_a_word_does_not():
    result = score(
        predictions=[[(0, 1, "X"), (2, 3, "X"), (4, 5, "X")]],
        references=[[(0, 3, "X"), (4, 5, "X")]],
        tokens=[["New", " ", "York", "or", "Rome"]],
        join_adjacent=True,
    )
    assert counts(result["strict"]) == (2, 0, 0, 0, 0)


def test_unfound_predictions_count_their_words_in_token_mode():
    unfound = [{"text": text, "label": "X", "found": False} for text in ("yy zz", "a b c")]
    result = score(predictions=[unfound], references=tags("O"), texts=["aa"], mode="token")
    assert result["strict"]["spurious"] == 5
