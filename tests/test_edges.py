"""Cases at the edge of a rule, where a slip of one word in the code gives a plausible and wrong number."""

import json

import numpy as np
import pytest
from support import counts, tags

from ner_schemes import Corpus, InputError, Notice, breakdown, errors, read_file, read_files, score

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


@pytest.mark.parametrize(("bounds", "length"), [((1, 5), "1"), ((1, 6), "2"), ((1, 10), "3"), ((4, 7), "3")])
def test_entity_length_counts_no_token_that_a_span_only_touches(bounds, length):
    spans = [[(*bounds, "LOC")]]
    words = {"texts": [TEXT], "tokens": [TOKENS], "unit": "character"}
    slices = breakdown(predictions=spans, references=spans, by="entity_length", **words)["slices"]
    assert {name: row["strict"]["possible"] for name, row in slices.items()} == {length: 1}


def test_a_prediction_with_an_unknown_id_is_refused_and_not_dropped(write):
    references = [{"id": "a", "text": "Ada left", "spans": [ADA]}, {"id": "b", "text": "Eve and Bob", "spans": [BOB]}]
    predictions = [*reversed(references), {"id": "c", "text": "Ida came", "spans": [ADA]}]
    with pytest.raises(InputError, match=r"line 3.*'c'"):
        score(**read_files(write("references.jsonl", references), write("predictions.jsonl", predictions)).sides)


@pytest.mark.parametrize("order", [1, -1])
def test_each_batch_keeps_its_own_unit(metric, order):
    words = {"texts": ["I met Ann Lee"], "tokens": [["I", "met", "Ann", "Lee"]]}
    references = Corpus([["O", "O", "B-PER", "O"]], **words)
    for unit, bounds in [("token", (2, 3)), ("character", (6, 9))][::order]:
        metric.add_batch(predictions=Corpus([[(*bounds, "PER")]], unit=unit, **words), references=references)
    assert counts(metric.compute()["strict"]) == (2, 0, 0, 0, 0)


def test_a_skipped_annotation_of_label_studio_is_no_annotation(write):
    def task(text, **flags):
        region = {"type": "labels", "value": {"start": 0, "end": 3, "labels": ["PER"]}}
        return {"data": {"text": text}, "annotations": [{"result": [] if flags else [region], **flags}]}

    export = write("export.json", json.dumps([task("Ada left"), task("Eve came", skipped=True)]))
    predictions = write("predictions.jsonl", [{"text": text, "spans": [ADA]} for text in ("Ada left", "Eve came")])
    with pytest.warns(Notice, match="left out 1 record"):
        result = score(predictions=read_file(predictions), references=read_file(export))
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("options", [{}, {"tag_format": "BILOU"}, {"tag_format": "IO"}, {"suffix": True}])
def test_a_dataset_from_spans_names_every_label_of_its_entities(metric, options):
    dataset = metric.create_dataset([[ADA]], ["Ada left"], ["PER", "LOC"], class_labels=True, **options)
    assert dataset.features["ner_tags"].feature.names == ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    assert list(dataset["ner_tags"]) == [[1, 0]]


def test_a_token_of_white_space_joins_predictions_and_a_word_does_not():
    result = score(
        predictions=[[(0, 1, "X"), (2, 3, "X"), (4, 5, "X")]],
        references=[[(0, 3, "X"), (4, 5, "X")]],
        tokens=[["New", " ", "York", "or", "Rome"]],
        join_adjacent=True,
    )
    assert counts(result["strict"]) == (2, 0, 0, 0, 0)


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


@pytest.mark.parametrize("unusable", ["high", "0.9", float("inf")])
def test_a_score_that_is_no_number_does_not_pass_for_one(unusable):
    spans = [ADA | {"score": unusable}, BOB | {"score": "x", "label": "X"}]
    with pytest.raises(InputError, match="needs a score"):
        score(predictions=[spans], references=[[ADA]], min_score={"PER": 0.5})


@pytest.mark.parametrize(
    "tokens", [[{"text": "Ada"}, {"text": "left"}], [{"start": 0, "end": 3}, {"start": 4, "end": 8}]]
)
def test_tokens_may_be_dicts(write, tokens):
    corpus = read_file(write("a.jsonl", [{"text": "Ada left", "tokens": tokens, "tags": ["B-PER", "O"]}]))
    assert list(corpus.tokens) == [["Ada", "left"]]


def test_a_whole_id_that_is_written_with_a_point_is_the_same_id(write):
    corpus = read_file(write("a.jsonl", [{"id": name, "text": "Ada", "spans": [ADA]} for name in (7.0, 7.5, "x")]))
    assert list(map(str, corpus.ids)) == ["7", "7.5", "x"]


def test_a_field_is_read_after_a_column_that_varies(write):
    rows = "token,weight,genre,tag\nAda,0.1,news,B-PER\nleft,0.2,news,O\nus,0.3,news,O\n"
    assert read_file(write("a.csv", rows)).field("genre") == ["news"]


def test_pairs_of_token_and_tag_in_records_are_tags(write):
    record = {"tags": [["New", "B-LOC"], ["York", "I-LOC"]]}
    assert list(read_file(write("a.jsonl", [record]))) == tags("B-LOC I-LOC")


@pytest.mark.parametrize("spans", [[ADA, BOB], [{"fragments": [[0, 3], [8, 11]], "label": "PER"}]])
def test_spans_beside_tags_may_not_hold_more_than_those(write, spans):
    record = {"text": "Eve and Bob", "tags": ["B-PER", "O", "O"], "spans": spans}
    with pytest.raises(InputError, match="hold different entities"):
        read_file(write("a.jsonl", [record]))


def test_spans_beside_tags_count_the_characters_of_the_text(write):
    record = {"text": TEXT, "tokens": TOKENS, "tags": ["O", "O", "O", "B-LOC", "O"], "spans": [[6, 10, "LOC"]]}
    assert list(read_file(write("a.jsonl", [record]))) == [record["tags"]]


def test_tags_in_other_sentences_keep_their_lines(write):
    references = write("r.conll", "Ada B-PER\nleft O\n\nfor O\nOslo B-LOC\n")
    predictions = write("p.conll", "Ada B-PER\n\nleft O\nfor O\nOslo what\n")
    with pytest.raises(InputError, match=r"p\.conll, line 5"):
        score(**read_files(references, predictions).sides)


def test_spans_beside_tags_need_the_same_bounds_as_well_as_types(write):
    record = {"text": "Eve and Bob", "tags": ["B-PER", "O", "O"], "spans": [BOB]}
    with pytest.raises(InputError, match="hold different entities"):
        read_file(write("a.jsonl", [record]))


def test_an_entity_beside_ignored_tokens_keeps_its_end():
    references = Corpus(tags("- B-X O O"), ["aa bb cc dd"])
    result = score(predictions=[[(3, 5, "X")]], references=references, unit="character")
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_tokens_that_stop_early_do_not_move_the_next_sentence():
    references = Corpus(tags("O", "B-X O"), ["aa bb", "cc dd"], tags("aa", "cc dd"))
    result = score(predictions=[[], [(0, 2, "X")]], references=references, unit="character")
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_fragments_may_be_dicts_and_lie_within_each_other():
    pieces = [{"start": 0, "end": 6}, {"start": 1, "end": 2}, {"start": 3, "end": 4}]
    result = score(predictions=[[{"fragments": pieces, "label": "X"}]], references=[[(0, 6, "X")]])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_a_spans_words_prove_utf16_beside_a_line_end():
    span = {"start": 6, "end": 9, "label": "X", "text": "Ada"}
    result = score(predictions=[[span]], references=[[(4, 7, "X")]], texts=["😀😀\r\nAda"])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_the_type_of_a_mention_may_be_called_entity():
    result = score(predictions=[[{"text": "Ada", "entity": "PER"}]], references=[[("Ada", "PER")]])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("entities", [{"Ada": "PER"}, {"PER": "Ada"}])
def test_the_text_shows_which_half_of_a_dict_is_the_words(write, entities):
    predictions = read_file(write("a.jsonl", [{"text": "Ada left", "entities": entities}]))
    assert counts(score(predictions=predictions, references=[[("Ada", "PER")]])["strict"]) == (1, 0, 0, 0, 0)


def test_rows_of_logits_must_be_as_wide_as_the_names():
    with pytest.raises(InputError, match="logits score 2 labels"):
        score(predictions=[[[0.1, 0.9]]], references=[[1]], id2label=["O", "B-X", "I-X"])


def test_unfound_predictions_count_their_words_in_token_mode():
    unfound = [{"text": text, "label": "X", "found": False} for text in ("yy zz", "a b c")]
    result = score(predictions=[unfound], references=tags("O"), texts=["aa"], mode="token")
    assert result["strict"]["spurious"] == 5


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
    with pytest.warns(Notice, match="1 tokens differ.*'dd' for 'cc'"):
        assert counts(score(predictions=predictions, references=references)["strict"]) == (1, 0, 0, 0, 0)


def test_predictions_cannot_mark_a_token_to_be_ignored():
    tokens = tags("aa bb")
    with pytest.raises(InputError, match="'-'"):
        score(predictions=Corpus(tags("- O"), tokens=tokens), references=Corpus(tags("B-X O"), tokens=tokens))


def test_an_offset_with_a_fraction_is_not_rounded():
    with pytest.raises(InputError, match="whole numbers"):
        score(predictions=[[ADA | {"end": 3.5}]], references=[[ADA]])


def test_ids_may_be_floats_only_if_they_are_whole():
    given = {"references": np.array([[0, 1]]), "id2label": ["O", "B-X"]}
    assert counts(score(predictions=np.array([[0.0, 1.0]]), **given)["strict"]) == (1, 0, 0, 0, 0)
    with pytest.raises(InputError, match="not a label id"):
        score(predictions=np.array([[0.0, 1.5]]), **given)


def test_the_id_after_the_last_name_has_none():
    with pytest.raises(InputError, match="the id 2 is not in"):
        score(predictions=[[0, 2]], references=[[0, 1]], id2label=["O", "B-X"])


def test_tokens_may_skip_text_in_a_later_sentence():
    references = Corpus(tags("O", "B-X"), ["aa", "bb cc"], tags("aa", "cc"))
    result = score(predictions=[[], [(3, 5, "X")]], references=references, unit="character")
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_a_spans_words_are_checked_where_other_spans_have_none():
    with pytest.raises(InputError, match="says 'Bob', but"):
        score(predictions=[[ADA | {"text": "Bob"}, BOB]], references=[[]], texts=["Eve and Bob"])


def test_an_unknown_key_that_holds_zero_may_be_an_offset():
    with pytest.raises(InputError, match="offsets under unknown keys"):
        score(predictions=[[{"text": "Ada", "label": "PER", "where": 0}]], references=[[("Ada", "PER")]])


def test_columns_count_from_one(write):
    with pytest.raises(InputError, match="no column '0'"):
        read_file(write("a.conll", "Ada B-PER\nleft O\n"), tag_column="0")
