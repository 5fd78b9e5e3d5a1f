"""Entities with no position and entities in pieces, against exhaustive search and through every interface."""

import random

import datasets
import pytest
from support import SCHEMES, assert_optimal, counts, follow, tags

from ner_schemes import Corpus, InputError, compare, count, errors, extractions, report_page, score, spans_from_mentions


def random_mentions(rng, most=5):
    return [(" ".join(rng.choices("abc", k=rng.randint(1, 3))), rng.choice("XYZ")) for _ in range(rng.randint(0, most))]


def random_fragments(rng, most=5):
    def pieces():
        return [(start, start + rng.randint(1, 3)) for start in rng.choices(range(9), k=rng.randint(1, 3))]

    return [{"fragments": pieces(), "label": rng.choice("XYZ")} for _ in range(rng.randint(0, most))]


def plain(entities):
    return [
        (frozenset(at for piece in each["fragments"] for at in range(*piece)), each["label"])
        if isinstance(each, dict)
        else (tuple(each[0].split()), each[1])
        for each in entities
    ]


@pytest.mark.parametrize("min_overlap", [0.0, 0.4])
@pytest.mark.parametrize("make", [random_mentions, random_fragments])
def test_pairing_matches_exhaustive_search(make, min_overlap):
    rng = random.Random(1)
    for _ in range(300):
        predicted, expected = make(rng), make(rng)
        result = score(predictions=[predicted], references=[expected], min_overlap=min_overlap)
        assert_optimal(result, plain(predicted), plain(expected), min_overlap)


@pytest.mark.parametrize("options", [{}, {"mode": "token"}])
@pytest.mark.parametrize("make", [random_mentions, random_fragments])
def test_order_batches_shards_and_sides_change_nothing(make, options, metric):
    rng, options = random.Random(2), options | {"confidence_level": 0.9}
    pairs = [(make(rng, 7), make(rng, 7)) for _ in range(80)]
    predicted, expected = zip(*pairs)
    whole = score(predictions=predicted, references=expected, **options)
    shuffled = [[rng.sample(side, len(side)) for side in pair] for pair in rng.sample(pairs, 80)]
    for prediction, reference in shuffled:
        metric.add(prediction=prediction, reference=reference)
    assert metric.compute(**options) == whole
    assert sum(count(predictions=[p], references=[r], **options) for p, r in shuffled).scores() == whole
    swapped = score(predictions=expected, references=predicted, **options)
    assert all(whole[scheme]["precision"] == swapped[scheme]["recall"] for scheme in SCHEMES)
    for scheme in SCHEMES:
        assert len(errors(predictions=predicted, references=expected, scheme=scheme, **options)) == sum(
            counts(whole[scheme])[1:]
        )


def strict(predictions, references, **options):
    return counts(score(predictions=[predictions], references=[references], **options)["strict"])


@pytest.mark.parametrize(
    ("one", "other", "are_same"),
    [
        ("STRASSE", "Straße", True),
        ("\uff2f\uff53\uff4c\uff4f", "oslo", True),
        ("Jean\u2013Luc \u201cJL\u201d", 'jean - luc "jl"', True),
        ("Café", "Cafe\u0301", True),
        ("北 京", "北京", True),
        ("New York", "NewYork", False),
        ("Café", "Cafe", False),
        ("हिन्दी", "हिन", False),
    ],
)
def test_same_words(one, other, are_same):
    assert strict([(one, "X")], [(other, "X")]) == ((1, 0, 0, 0, 0) if are_same else (0, 0, 0, 1, 1))
    assert ("found" not in spans_from_mentions(f"ß ({other}).", [(one, "X")])[0]) == are_same


@pytest.mark.parametrize(
    "written",
    [
        [("new york", "LOC")],
        [{"text": "new york", "label": "LOC"}],
        [{"entity": "new york", "type": "LOC"}],
        [{"word": "new york", "entity": "LOC", "start": None, "end": None}],
        {"LOC": ["new york"], "PER": [], "ORG": None},
        {"text": ["new york"], "label": ["LOC"]},
    ],
)
def test_every_way_to_write_a_mention_faces_every_form(written):
    for references, words in (
        (["O", "B-LOC", "I-LOC"], {"tokens": tags("in New York")}),
        (["O", "B-LOC", "I-LOC"], {"texts": ["in New York"]}),
        ([(3, 11, "LOC")], {"texts": ["in New York"]}),
        ([("in", "O"), ("New", "B-LOC"), ("York", "I-LOC")], {}),
        ([{"start": 3, "end": 11, "label": "LOC", "text": "New York"}], {}),
    ):
        assert strict(written, references, **words) == strict(references, written, **words) == (1, 0, 0, 0, 0)
    column = datasets.Dataset.from_dict({"x": [written]})["x"]
    assert "|match:words|" in score(predictions=column, references=[[("New York", "LOC")]])["signature"]


def test_the_text_gives_the_words_where_tokens_cut_them():
    references = Corpus(tags("B-X I-X"), ["Don't"], tags("Do n't"))
    assert score(predictions=[[("don't", "X")]], references=references)["overall_f1"] == 1


def test_token_mode_repeats_and_what_was_made_up():
    sides = {"predictions": [[("york", "X"), ("Paris Hull", "X"), ("Paris Hull", "X"), ("", "X"), ("York", None)]]}
    sides |= {"references": [[(0, 12, "X")]], "texts": ["New New York, Paris"]}
    by_span, once, by_token = (score(**sides, **own) for own in ({}, {"repeats": "once"}, {"mode": "token"}))
    assert [(each["strict"]["actual"], each["not_in_text"]) for each in (by_span, once, by_token)] == [
        (5, 2),
        (4, 1),
        (7, 2),
    ]
    assert counts(by_token["strict"]) == (1, 0, 0, 2, 6)
    assert len({by_span["signature"], once["signature"], by_token["signature"]}) == 3
    assert "not_in_text" not in score(predictions=[[("a", "X")]], references=[[("a", "X")]])


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        ([("a", "X")], ["B-X"], "compared by their text, .* Give texts"),
        ([("a", "X")], [(0, 1, "X")], "compared by their text"),
        ([("a", "X")], [(" ", "X")], "the reference .* has no words"),
        ([{"from": 0, "to": 1, "label": "X"}], [("a", "X")], "may have offsets under unknown keys"),
        ([(0, "X")], [("a", "X")], "text that is not a string"),
        ({"tokens": ["a"], "ner_tags": ["B-X"]}, [("a", "X")], "where a list of tags"),
        ([{"fragments": [(0, 1), (3, 3)], "label": "X"}], [], "is empty"),
        ([{"fragments": [0, 1], "label": "X"}], [], "needs a start and an end"),
    ],
)
def test_bad_mentions_and_fragments(predictions, references, message):
    with pytest.raises(InputError, match=message):
        strict(predictions, references)


def test_shards_that_compared_differently_do_not_add():
    def total(**options):
        shared = {"references": [[(0, 1, "X")]], "texts": ["a a"], **options}
        return sum(count(predictions=[own], **shared) for own in ([("a", "X")], [(2, 3, "X")], [])).scores()

    assert follow(total)["strict"]["correct"] == 2


def test_a_comparison_holds_all_systems_to_the_words():
    systems = {"llm": [[("a", "X")]], "tagger": [[(2, 3, "X")]]}
    result = compare(systems, [[(0, 1, "X")]], texts=["a a"])
    assert (result["pairs"][0]["difference"], "match:words" in result["signature"]) == (0, True)


def test_mistakes_reports_and_extractions_show_the_words():
    sides = {"predictions": [[("<b>york", "X"), ("Oslo Fjord", "X")]], "references": [[(0, 4, "X")]], "texts": ["Oslo"]}
    found = errors(**sides)
    assert [(row.kind, row.reference_text, row.prediction_text, row.prediction_start) for row in found] == [
        ("too_long", "Oslo", "Oslo Fjord", None),
        ("spurious", None, "<b>york", None),
    ]
    assert "&lt;b&gt;york<small>" in report_page(found, "Mentions")
    assert sorted(row["extraction"] for row in extractions(**sides)) == ["<b>york", "Oslo Fjord"]


TEXT = "pain in arms and legs"
LEGS = {"fragments": [(0, 7), (17, 21)], "label": "X"}


def test_fragments():
    spaced = {"fragments": [{"start": 0, "end": 4}, {"start": 5, "end": 7}, {"start": 17, "end": 21}], "label": "X"}
    assert strict([spaced], [LEGS], texts=[TEXT]) == (1, 0, 0, 0, 0)
    assert strict([spaced], [LEGS]) == (0, 1, 0, 0, 0)
    assert strict([(8, 16, "X")], [LEGS]) == (0, 0, 0, 1, 1)
    assert strict([LEGS], ["B-X", "I-X", "I-X", "O", "O"], texts=[TEXT], mode="token") == (2, 0, 0, 1, 1)
    assert strict([("pain in legs", "X")], [LEGS], texts=[TEXT]) == (1, 0, 0, 0, 0)
    found = errors(predictions=[[(0, 21, "X")]], references=[[LEGS]], texts=[TEXT])
    assert (found[0].kind, found[0].reference_text) == ("too_long", "pain in … legs")
    assert "arms and<small>" not in report_page(errors(predictions=[[]], references=[[LEGS]], texts=[TEXT]), "")


@pytest.mark.parametrize(
    ("text", "mentions", "starts"),
    [
        ("Oslo, Rome, Oslo", "rome/X oslo/X", [6, 12]),
        ("Oslo, Rome, Oslo", "oslo/X oslo/Y rome/X", [0, 12, 6]),
        ("Oslo", "Oslo/X Oslo/Y Oslo/X", [0, 0, None]),
        ("Oslo-Bank of Oslo", "Oslo/X Oslo-Bank/Y", [13, 0]),
        ("Oslo-Bank", "Oslo/X Oslo-Bank/Y", [0, 0]),
        ("tell us of the US", "us/X", [15]),
        ("İß ﬁne ½ Oslo", "FINE/X oslo/X", [3, 9]),
    ],
)
def test_finding_mentions(text, mentions, starts):
    spans = spans_from_mentions(text, [each.split("/") for each in mentions.split()])
    assert [span["start"] if span.get("found", True) else None for span in spans] == starts


def test_tokens_do_not_say_where_the_spaces_were():
    references = Corpus(tags("B-X I-X I-X O B-X I-X"), tokens=tags("N B A and Do n't"))
    result = score(predictions=[[("NBA", "X"), ("don't", "X"), ("NB", "X"), ("an d", "X")]], references=references)
    assert (counts(result["strict"]), result["not_in_text"]) == ((2, 0, 0, 0, 2), 1)
    references = Corpus(tags("B-X I-X", "O"), ["Don't", '"'], tags("Do n't", "``"))
    assert score(predictions=[[("don't", "X")], []], references=references)["overall_f1"] == 1


def test_fragments_that_touch_are_one_word_and_types_may_have_other_keys():
    pieces = {"fragments": [[(0, 5), (3, 13)]], "label": ["X"]}
    assert strict([{"text": "hyperglycemia", "category": "X"}], pieces, texts=["hyperglycemia"]) == (1, 0, 0, 0, 0)
    assert strict({"name": ["Ann"], "type": ["van"], "brand": ["Audi"]}, [("van", "type")]) == (1, 0, 0, 0, 2)
