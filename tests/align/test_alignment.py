"""Two sides in any form, unit, tokens and sentence breaks give the score of their entities, or are refused."""

import inspect
import json
import pickle
import random
import re
from itertools import accumulate, pairwise

import pytest
from support import SCHEMES, counts, follow, tags

from ner_schemes import (
    Corpus,
    InputError,
    compare,
    count,
    errors,
    extractions,
    read_file,
    read_files,
    score,
    spans_from_mentions,
)

PIECES = ["a", "Bo", "-", "é", "😀", "Oslo", ",", "北", "9"]


def found(predictions, references, **options):
    strict = score(predictions=predictions, references=references, **options)["strict"]
    return strict["correct"], strict["possible"], strict["actual"]


class Sentence:
    """Pieces of text with flat entities on them, which can be written in every form."""

    def __init__(self, rng, pieces):
        cuts = sorted(rng.choices(range(len(pieces) + 1), k=4))
        self.entities = [(a, b, rng.choice("XY")) for a, b in pairwise(cuts) if a < b and rng.random() < 0.7]
        edges = {edge for entity in self.entities for edge in entity[:2]}
        starts = sorted({0, len(pieces), *edges, *(at for at in range(len(pieces)) if rng.random() < 0.5)})
        self.tokens = ["".join(pieces[a:b]) for a, b in pairwise(starts)]
        self.token_spans = [(starts.index(a), starts.index(b), name) for a, b, name in self.entities]
        self.tags = ["O"] * len(self.tokens)
        for a, b, name in self.token_spans:
            self.tags[a:b] = [f"B-{name}"] + [f"I-{name}"] * (b - a - 1)
        spaced = [rng.choice(["", " ", "  ", "\n"]) + piece for piece in pieces]
        self.text, ends = "".join(spaced), [0, *accumulate(map(len, spaced))]
        self.spans = [(ends[a], ends[b], name) for a, b, name in self.entities]  # with the space before them
        solid = [0, *accumulate(map(len, pieces))]
        self.truth = [(solid[a], solid[b], name) for a, b, name in self.entities]

    @property
    def utf16(self):
        return [(*(len(self.text[:at].encode("utf-16-le")) // 2 for at in span[:2]), span[2]) for span in self.spans]


def column(side, name):
    return [getattr(sentence, name) for sentence in side]


FORMS = {
    "tags": lambda side: Corpus(column(side, "tags"), tokens=column(side, "tokens")),
    "tags and text": lambda side: Corpus(column(side, "tags"), column(side, "text"), column(side, "tokens")),
    "token spans": lambda side: Corpus(column(side, "token_spans"), tokens=column(side, "tokens")),
    "character spans": lambda side: Corpus(column(side, "spans"), column(side, "text")),
    "utf16 spans": lambda side: Corpus(column(side, "utf16"), column(side, "text"), unit="utf16"),
}


@pytest.mark.parametrize("predicted_form", FORMS)
@pytest.mark.parametrize("expected_form", FORMS)
def test_any_two_forms_and_tokenisations_give_the_score_of_their_characters(expected_form, predicted_form):
    rng = random.Random(f"{expected_form} {predicted_form}")
    for size in [1, 2, 3, 40] * 5:
        pieces = [rng.choices(PIECES, k=rng.randint(1, 7)) for _ in range(size)]
        expected, predicted = ([Sentence(rng, own) for own in pieces] for _ in range(2))
        result = score(predictions=FORMS[predicted_form](predicted), references=FORMS[expected_form](expected))
        truth = score(predictions=column(predicted, "truth"), references=column(expected, "truth"))
        assert [counts(result[scheme]) for scheme in SCHEMES] == [counts(truth[scheme]) for scheme in SCHEMES]


@pytest.mark.parametrize("predicted_form", FORMS)
@pytest.mark.parametrize("expected_form", FORMS)
def test_other_sentence_breaks(expected_form, predicted_form):
    rng = random.Random(f"{expected_form} {predicted_form}")
    pieces = [rng.choices(PIECES, k=rng.randint(1, 7)) for _ in range(30)]
    expected, predicted = ([Sentence(rng, own) for own in pieces] for _ in range(2))
    whole = Sentence(rng, ["a"])
    whole.text, whole.tokens, whole.tags, whole.spans, whole.token_spans = "", [], [], [], []
    for each in predicted:
        whole.spans += [(a + len(whole.text), b + len(whole.text), name) for a, b, name in each.spans]
        whole.token_spans += [(a + len(whole.tags), b + len(whole.tags), name) for a, b, name in each.token_spans]
        whole.text, whole.tokens, whole.tags = (
            whole.text + each.text,
            whole.tokens + each.tokens,
            whole.tags + each.tags,
        )
    options = {"references": FORMS[expected_form](expected), "confidence_level": 0.9}
    joined, apart = (score(predictions=FORMS[predicted_form](side), **options) for side in ([whole], predicted))
    assert joined == apart


def test_the_references_breaks_end_predicted_tags():
    references = Corpus(tags("B-X", "B-X O"), tokens=tags("a", "b c"))
    assert found(Corpus(tags("B-X I-X O"), tokens=tags("a b c")), references) == (2, 2, 2)
    assert found(Corpus([[(0, 3, "X")]], ["a b c"]), references) == (0, 2, 1)


def test_equally_long_sentences_go_by_position_and_the_rest_is_refused():
    references = Corpus(tags("B-X O", "B-X O"), tokens=tags("Jean-Luc left", "Oslo &amp;"))
    mixed = Corpus(tags("B-X I-X I-X O", "B-X O"), tokens=tags("Jean - Luc left", "Oslo &"))
    with pytest.warns(UserWarning, match="1 token differs .* sentence 1, position 1: '&' instead of '&amp;'"):
        assert found(mixed, references) == (2, 2, 2)
    with pytest.raises(InputError, match="sentence 1, position 0: the first token that differs is 'Rome', where"):
        found(Corpus(tags("B-X O", "B-X"), tokens=tags("Jean-Luc left", "Rome")), references)
    with pytest.warns(UserWarning, match="1 text differs"):
        assert found(Corpus([[(3, 7, "X")]], ["in oslo"]), Corpus([[(3, 7, "X")]], ["in Oslo\n"])) == (1, 1, 1)
    with pytest.raises(InputError, match="the text is 'near Oslo'"):
        found(Corpus([[(3, 7, "X")]], ["near Oslo"]), Corpus([[(3, 7, "X")]], ["in Oslo"]))


def test_tokens_may_skip_text_only_where_they_fit_in_one_way():
    assert found(
        [[(6, 10, "X")]], Corpus(tags("O B-X"), tokens=tags("to Oslo")), texts=["to -- Oslo!"], unit="character"
    ) == (1, 1, 1)
    with pytest.raises(InputError, match="'Oslo' fits in several places"):
        found(
            [[(6, 10, "X")]], Corpus(tags("O B-X"), tokens=tags("to Oslo")), texts=["to -- Oslo Oslo"], unit="character"
        )


def test_token_mode_counts_the_references_tokens_and_the_signature_names_the_unit():
    spans = {"predictions": [[(5, 11, "X")]], "references": [[(3, 11, "X")]], "texts": ["in New York"]}
    by_character = score(**spans, mode="token")
    by_token = score(**spans, mode="token", tokens=tags("in New York"))
    assert (counts(by_character["strict"]), counts(by_token["strict"])) == ((6, 0, 0, 2, 0), (2, 0, 0, 0, 0))
    assert score(**spans | {"references": tags("O B-X I-X")}, mode="token") == by_token
    units = [re.findall(r"unit:(\w+)", each["signature"]) for each in (by_character, by_token, score(**spans))]
    assert units == [["character"], ["token"], []]
    assert "unit:character" in score(**spans, min_overlap=0.5)["signature"]


WORDS = {"texts": ["Al is in Oslo"], "tokens": tags("Al is in Oslo")}


def test_an_open_choice_of_unit_stops_only_what_needs_the_words():
    sides = {"predictions": [[(0, 2, "X")]], "references": [[(0, 1, "X")]], **WORDS}
    assert score(**sides)["partial"]["partial"] == 1
    for needs_words in (errors, lambda **given: score(**given, mode="token")):
        with pytest.raises(InputError, match="characters or tokens"):
            needs_words(**sides)
    assert [follow(errors, choice, **sides)[0].prediction_text for choice in (0, 1)] == ["Al", "Al is"]


def test_the_data_settles_the_unit_where_it_can():
    references = tags("O O O B-X")
    assert found([[(9, 13, "X")]], references, **WORDS) == (1, 1, 1)
    assert found([[{"start": 3, "end": 4, "label": "X", "text": "oslo"}]], references, **WORDS) == (1, 1, 1)
    assert found([[{"start": 0, "end": 2, "entity_group": "X"}]], tags("B-X O O O"), **WORDS) == (1, 1, 1)
    assert found([[]], references, **WORDS) == (0, 1, 0)
    assert found([[(1, 3, "X")]], tags("O B-X I-X"), texts=["在北京"], tokens=[list("在北京")]) == (1, 1, 1)
    emoji = [[{"start": 3, "end": 5, "label": "X", "text": "Al"}]]
    assert found(emoji, [[(2, 4, "X")]], texts=["😀 Al is"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("predictions", "references", "choice"),
    [
        (Corpus([[(3, 4, "X")]], **WORDS), Corpus([[(9, 13, "X")]], **WORDS), 1),
        (Corpus([[(9, 13, "X")]], **WORDS), Corpus([[(3, 4, "X")]], **WORDS), 1),
        ([[(3, 4, "X")]], tags("O O O B-X"), 0),
        ([[(3, 4, "X")]], Corpus(tags("O O O B-X"), tokens=WORDS["tokens"]), 0),
        ([[(9, 13, "X")]], Corpus(tags("O O O B-X"), tokens=WORDS["tokens"]), 0),
        ([[{"start": 9, "end": 13, "entity_group": "X"}]], Corpus(tags("O O O B-X"), tokens=WORDS["tokens"]), 0),
        ([[(9, 13, "X")]], Corpus([[(3, 4, "X")]], tokens=WORDS["tokens"]), 0),
        ([[{"start": 9, "end": 13, "label": "X", "text": "Christiania"}]], Corpus([[(9, 13, "X")]], WORDS["texts"]), 0),
        ([[(3, 7, "X")]], Corpus([[(2, 6, "X")]], ["😀 Oslo"]), 0),
    ],
)
def test_advice_on_units_works(predictions, references, choice):
    assert follow(found, choice, predictions=predictions, references=references) == (1, 1, 1)


@pytest.mark.parametrize(
    ("word", "start", "texts"),
    [(" Paris", 2, None), (" Paris", 3, None), ("Paris", 2, ["in Paris "]), ("[UNK]", 3, ["in Paris"])],
)
def test_white_space_at_an_edge_is_no_part_of_an_entity(word, start, texts):
    assert found([[{"entity_group": "X", "word": word, "start": start, "end": 8}]], [[(3, 8, "X")]], texts=texts) == (
        1,
        1,
        1,
    )


def test_spans_on_ignored_tokens_are_left_out():
    references = Corpus([[1, -100, 0, -100]], tokens=tags("Al is in Oslo"))
    for spans, unit in (([(0, 2, "X"), (3, 4, "X")], "token"), ([(0, 5, "X"), (9, 13, "X")], "character")):
        for mode in ("span", "token"):
            assert found([spans], references, unit=unit, mode=mode, id2label=["O", "B-X"]) == (1, 1, 1)


def test_an_unfound_prediction_is_spurious_and_keeps_its_words():
    texts = ["We saw Rome", "Oslo"]
    lost = [spans_from_mentions(texts[0], [("Paris", "LOC")]), []]
    for given in ({}, {"texts": texts}):
        mistakes = errors(predictions=lost, references=[[], [(0, 4, "LOC")]], scheme="partial", **given)
        assert [(row.sentence, row.kind, row.prediction_start, row.prediction_text) for row in mistakes] == [
            (0, "spurious", None, "Paris"),
            (1, "missed", None, None),
        ]
    assert found(lost, [[(12, 17, "LOC")], []]) == (0, 1, 1)
    with pytest.raises(InputError, match="references, sentence 0, position 0: the reference 'Italy' was not found"):
        found(lost, [spans_from_mentions(texts[0], [("Italy", "LOC")]), []])


def test_ids_join_the_sides_unless_the_words_prove_the_order():
    references = Corpus([[(0, 1, "X")], [(0, 2, "X")]], ["a", "bc"], ids=[1, 2])
    assert found(Corpus([[(0, 2, "X")], [(0, 1, "X")]], ids=["2", "1"]), references) == (2, 2, 2)
    assert found(Corpus(list(references), references.texts, ids=[0, 1]), references) == (2, 2, 2)
    for ids, message in (([0, 1], "'0' is not in references"), ([1, 1], "'1' occurs more than once")):
        with pytest.raises(InputError, match=message):
            found(Corpus(list(references), ids=ids), references)


def test_batches_settle_the_unit_together(metric):
    batches = [([(0, 2, "X")], "B-X O O O"), ([(9, 13, "X")], "O O O B-X")]
    for spans, written in batches:
        metric.add(prediction=spans, reference=written.split(), texts=WORDS["texts"][0], tokens=WORDS["tokens"][0])
    with pytest.raises(ValueError, match="ends past the text"):
        metric.add_batch(predictions=[[(0, 99, "X")]], references=tags("O O O O"), **WORDS)
    assert metric.compute()["strict"]["correct"] == 2


def test_a_corpus_is_a_short_immutable_list_that_pickles():
    spans = [[{"start": 0, "end": 2, "label": "X", "score": 0.5}], []]
    corpus = Corpus(spans, ["Al", "x" * 10_000], ids=["a", "b"], documents=[1, 1], meta={"genre": ["news", "chat"]})
    spans[0].clear()
    corpus[0][0]["end"] = 1
    with pytest.raises(AttributeError):
        corpus.texts = None
    copy = pickle.loads(pickle.dumps(corpus))
    assert (copy, copy[0][0]["end"], copy[1:].ids, copy[::-1].field("genre")) == (corpus, 2, ("b",), ["chat", "news"])
    assert len(repr(corpus)) < 100
    assert (
        count(predictions=corpus[:1], references=corpus[:1]) + count(predictions=corpus[1:], references=corpus[1:])
    ).scores() == score(predictions=corpus, references=corpus)
    with pytest.raises(InputError, match="texts has 1 item,"):
        Corpus(spans, ["a"])


def test_an_open_choice_still_trims_what_is_white_space_under_every_reading():
    def side(end):
        spans = [(0, end, "X")], [(3, 5, "X")]
        return [[dict(zip(("start_offset", "end_offset", "label"), span)) for span in own] for own in spans]

    assert found(side(3), side(4), texts=["Ann left", "😀 Oslo is"]) == (2, 2, 2)


def test_a_side_with_no_words_may_count_what_the_other_is_said_to():
    references = Corpus([[(1, 3, "X")]], ["in New York"], unit="token")
    assert follow(found, 1, predictions=[[(1, 3, "X")]], references=references) == (1, 1, 1)
    assert found([[(3, 11, "X")]], Corpus([[(3, 11, "X")]], tokens=tags("in New York"), unit="character")) == (1, 1, 1)
    with pytest.raises(InputError, match="only where the text is known"):
        found([[(2, 4, "X")]], [[(3, 5, "X")]], unit=("utf16", "character"))


def test_widening_treats_both_sides_alike():
    spans = [[(0, 4, "X"), (5, 9, "X")]]
    assert found(spans, spans, texts=["Oslo-Rome"], alignment_mode="expand") == (1, 1, 1)


def test_batches_with_no_predicted_span_face_tags(metric):
    for spans in ([], [(1, 2, "X")]):
        metric.add(prediction=spans, reference=["O", "B-X"])
    assert metric.compute(unit="token")["overall_recall"] == 0.5


def test_what_is_no_entity_may_lie_on_white_space():
    references = [[(0, 3, "X"), (3, 4, "O"), (3, 4, "Y")]]
    assert found([[(0, 3, "X")]], references, texts=["Ann left"], type_map={"Y": "O"}) == (1, 1, 1)


def test_ids_and_groups_of_extractions_follow_a_join():
    references = Corpus([[], []], ["Ann", "Oslo"], ids=["a", "b"])
    predictions = Corpus([[(0, 4, "X")], [(0, 3, "X")]], ids=["b", "a"])
    rows = extractions(predictions=predictions, references=references, ids=predictions.ids, groups=[2, 1])
    assert [(row["extraction"], row["sentence_id"], row["group"]) for row in rows] == [
        ("Ann", "a", 1),
        ("Oslo", "b", 2),
    ]


def test_read_files_gives_the_sides_in_the_order_of_its_arguments_and_leaves_alignment_to_scoring():
    references, predictions = files = read_files(b"a O\nb O\n", b"c B-X\n")
    assert (references, predictions) == ([["O", "O"]], [["B-X"]])
    with pytest.raises(InputError, match="line 1: the first token that differs is 'c'"):
        score(**files.sides)


def test_systems_in_one_comparison_score_as_each_does_alone():
    """The labels of sub-words are dropped for the system of ids, although the system of spans beside it has none."""
    names = ["O", "B-X", "I-X"]
    references = Corpus([[1, -100, 2, 0], [0, 1]] * 4, texts=["Ada Lind sang", "in Oslo"] * 4)
    systems = {"ids": [[1, 0, 2, 0], [0, 0]] * 4, "spans": Corpus([[(0, 3, "X")], [(3, 7, "X")]] * 4, references.texts)}
    together = compare(systems, references, id2label=names)["systems"]
    for name, predictions in systems.items():
        alone = score(predictions=predictions, references=references, id2label=names)["strict"]
        assert (together[name]["correct"], together[name]["actual"]) == (alone["correct"], alone["actual"])
    assert (together["ids"]["correct"], together["spans"]["actual"]) == (4, 8)


def test_a_corpus_takes_only_what_the_manual_lists():
    assert list(inspect.signature(Corpus).parameters) == [
        "annotations",
        "texts",
        "tokens",
        "ids",
        "documents",
        "meta",
        "unit",
    ]


def test_every_column_follows_its_item():
    records = [{"id": n, "doc": n // 2, "text": "ab"[n % 2] * 3, "spans": [[0, n + 1, "X"]], "n": n} for n in range(3)]
    corpus = read_file("\n".join(map(json.dumps, records)).encode())
    parts = Corpus.concat([corpus[2:], corpus[:1]])
    assert parts == corpus.take([2, 0])
    assert (parts.ids, parts.documents, parts.field("n"), parts[0]) == ((2, 0), (1, 0), [2, 0], [[0, 3, "X"]])
    assert parts.place("", 0).endswith("line 3")
