"""The rule on small inputs whose results can be worked out by eye."""

import json

import pytest
from support import SCHEMES, counts, tags

from ner_schemes import format_report, score


def scored(predicted, expected, **options):
    sides = [tags(*side.split("/")) if isinstance(side, str) else [side] for side in (predicted, expected)]
    return score(predictions=sides[0], references=sides[1], **options)


# correct, incorrect, partial, missed, spurious
@pytest.mark.parametrize(
    ("predicted", "expected", "scheme", "outcome"),
    [
        pytest.param("O B-A", "B-A I-A", "partial", (0, 0, 1, 0, 0), id="one token overlaps"),
        pytest.param("B-A I-A B-A I-A", "B-A I-A I-A I-A", "partial", (0, 0, 1, 0, 1), id="split entity"),
        pytest.param("B-A I-A I-A I-A", "B-A O O B-A", "ent_type", (1, 0, 0, 1, 0), id="merged entities"),
        pytest.param("B-B I-B B-A", "B-A I-A I-A", "ent_type", (1, 0, 0, 0, 1), id="same type wins"),
        pytest.param("B-C B-A I-A", "B-A I-A B-B", "partial", (0, 0, 2, 0, 0), id="most pairs"),
        pytest.param("B-C B-A I-A", "B-A I-A B-B", "ent_type", (1, 0, 0, 1, 1), id="most pairs of one type"),
        pytest.param("B-A B-B", "B-B B-B", "exact", (2, 0, 0, 0, 0), id="exact ignores type"),
        pytest.param("I-A I-A O", "B-A I-A O", "strict", (1, 0, 0, 0, 0), id="orphan I"),
        pytest.param("B-A/B-A", "I-A/I-A", "strict", (2, 0, 0, 0, 0), id="sentence ends an entity"),
        pytest.param("B-A E-A S-A", "B-A L-A U-A", "strict", (2, 0, 0, 0, 0), id="formats need no option"),
        pytest.param("b_A m-A e-A o", "B-A I-A I-A O", "strict", (1, 0, 0, 0, 0), id="case and underscore"),
        pytest.param([(1, 3, "B"), (1, 3, "A")], [(1, 3, "A")], "strict", (1, 0, 0, 0, 1), id="two types on a span"),
        pytest.param([(1, 3, "A")] * 3, [(1, 3, "A")] * 2, "strict", (2, 0, 0, 0, 1), id="repeats"),
        pytest.param([(3, 5, "A")], [(1, 3, "A")], "partial", (0, 0, 0, 1, 1), id="touching"),
        pytest.param([(5, 2**53, "A"), (0, 9, "B")], [(5, 2**53, "A")], "strict", (1, 0, 0, 0, 1), id="huge offsets"),
    ],
)
def test_counts(predicted, expected, scheme, outcome):
    assert counts(scored(predicted, expected)[scheme]) == outcome


def test_span_and_token_mode():
    by_span, by_token = (scored("O O B-LOC O O", "B-LOC I-LOC I-LOC O O", mode=mode) for mode in ("span", "token"))
    assert [by_span[scheme]["f1"] for scheme in SCHEMES] == [0, 0, 0.5, 1]
    assert (by_span["overall_f1_macro"], by_token["overall_f1_macro"]) == (0, 0.5)
    assert (by_span["overall_accuracy"], by_token["overall_accuracy"]) == (0.4, 0.6)


def test_token_mode_counts_a_position_once_for_each_type():
    result = scored([(0, 3, "A"), (1, 4, "A"), (0, 1, "B")], [(0, 4, "A")], mode="token")
    assert counts(result["strict"]) == (4, 0, 0, 0, 1)


def test_half_credit_adds_up_across_sentences():
    assert scored("O B-A/B-A/O B-A", "B-A I-A/B-A/B-A I-A")["partial"]["f1"] == pytest.approx(2 / 3)


def test_a_type_is_charged_only_for_its_own_predictions():
    rows = scored("B-A B-A B-C", "B-A B-B O")["per_type"]
    assert [rows[name]["strict"]["precision"] for name in "ABC"] == [0.5, 0, 0]
    assert [counts(rows[name]["strict"]) for name in "ABC"] == [(1, 0, 0, 0, 0), (0, 1, 0, 0, 0), (0, 0, 0, 0, 1)]
    assert (rows["A"]["exact"]["precision"], rows["B"]["exact"]["recall"]) == (1, 1)


def test_averages_cover_the_types_that_occur_on_either_side():
    row = scored("B-A B-A O B-C", "B-A B-A B-B O", entity_types=["A", "B", "C", "UNUSED"])["strict"]
    assert [row["f1"], row["f1_macro"], row["f1_weighted"]] == pytest.approx([2 / 3, 1 / 3, 2 / 3])


def test_no_entities():
    result = scored("O O O", "O O O", confidence_level=0.9)
    assert (result["overall_f1"], result["overall_f1_macro"], result["overall_accuracy"]) == (0, 0, 1)
    assert result["per_type"] == {}


@pytest.mark.parametrize(("min_overlap", "pairs"), [(0.3, 1), (0.31, 0)])
def test_min_overlap_is_inclusive(min_overlap, pairs):
    assert scored([(0, 10, "A")], [(2, 5, "A")], min_overlap=min_overlap)["partial"]["partial"] == pairs


def test_types_are_renamed_after_reading_and_filtered_before_pairing():
    result = scored(
        "B-CITY I-TOWN B-X", "B-LOC B-LOC I-LOC", type_map={"CITY": "LOC", "TOWN": "LOC"}, entity_types=["LOC"]
    )
    assert counts(result["strict"]) == (1, 1, 0, 0, 0)
    assert list(result["per_type"]) == ["LOC"]


def test_a_type_is_renamed_even_if_it_keeps_its_place_among_the_others():
    assert list(scored("B-A B-B", "B-A B-B", type_map={"B": "C"})["per_type"]) == ["A", "C"]


@pytest.mark.parametrize(
    ("tag_format", "good", "bad"),
    [
        ("IOB1", "I-A B-A O I-A", "I-A B-A O B-A"),
        ("bio", "B-A B-A O B-A", "B-A B-A O I-A"),
        ("IOE1", "E-A I-A O I-A", "E-A I-A O E-A"),
        ("IOE2", "E-A E-A O E-A", "E-A E-A O I-A"),
        ("BIOES", "S-A S-A O S-A", "S-A S-A O B-A"),
        ("BILOU", "U-A U-A O U-A", "U-A U-A O S-A"),
        ("BMES", "S-A S-A B-A M-A E-A", "S-A S-A B-A I-A E-A"),
    ],
)
def test_ill_formed_entities(tag_format, good, bad):
    result = scored(bad, good, tag_format=tag_format)
    assert (counts(result["strict"]), result["discarded"]) == ((2, 0, 0, 1, 0), 1)
    with pytest.raises(ValueError, match=r"references, sentence 0, position [23]: the entity \['.-A'.* is invalid"):
        scored(good, bad, tag_format=tag_format)


def test_other_ways_to_write_tags():
    assert list(scored("TOWN TOWN O e-mail", "I-TOWN TOWN O e-mail", tag_format="IO")["per_type"]) == ["TOWN", "e-mail"]
    assert scored("sci-fi-B sci-fi-I", "sci-fi-B sci-fi-E", suffix=True)["per_type"]["sci-fi"]["strict"]["correct"] == 1
    assert counts(scored("B I B", "B I O")["per_type"]["ENTITY"]["strict"]) == (1, 0, 0, 0, 1)


def test_more_tags_than_a_byte_holds():
    expected = [[f"B-T{number}", "O"] for number in range(6000)]
    predicted = [[f"B-T{number + number % 2}", "O"] for number in range(6000)]
    assert counts(score(predictions=predicted, references=expected)["strict"]) == (3000, 3000, 0, 0, 0)


def test_results_are_plain_values():
    nested, flat = (scored("B-A O", "B-A B-B", confidence_level=0.95, flat=flat) for flat in (False, True))
    assert json.loads(json.dumps(nested)) == nested
    assert {type(value) for value in flat.values()} == {int, float}
    assert [flat["strict_f1_ci_low"], flat["strict_f1_ci_high"]] == nested["strict"]["f1_ci"]
    assert (flat["A_strict_f1"], flat["strict_f1_macro"]) == (1, 0.5)


def test_the_signature_tells_settings_apart():
    settings = [
        {},
        {"mode": "token"},
        {"entity_types": ["A", "B"]},
        {"entity_types": ["A,B"]},
        {"entity_types": ["all"]},
        {"type_map": {"A": "B"}},
        {"tag_format": "IOB2"},
        {"suffix": True},
        {"min_overlap": 0.5},
        {"confidence_level": 0.9},
        {"confidence_level": 0.8},
    ]
    assert len({scored("O", "O", **options)["signature"] for options in settings}) == len(settings)


def test_report():
    result = scored([(0, 1, "\x1b[2JA")], [(0, 2, "\x1b[2JA")])
    assert "\\x1b[2JA" in format_report(result)
    assert "2JA" not in format_report(result, full=False)
    assert "50.00" in format_report(result, full=False)
