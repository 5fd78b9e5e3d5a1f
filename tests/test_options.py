"""The table of options, and what is derived from it."""

import re
from pathlib import Path

import pytest

from ner_schemes import InputError, compare, options, sample, score
from ner_schemes.corpus.tags import TAG_RULES

TAGS = [["B-PER", "O"]] * 10


@pytest.mark.parametrize(
    ("keywords", "names"),
    [
        (options.TagKeywords, options.TAG_OPTIONS),
        (options.ReadingKeywords, options.READING_OPTIONS),
        (options.FileKeywords, set(options.READ_FILE_OPTIONS) - {"tag_column"}),
        (options.ScoringKeywords, options.SCORE_OPTIONS),
    ],
)
def test_the_typed_keywords_are_those_of_the_table(keywords, names):
    assert set(keywords.__annotations__) == set(names)


def test_the_manual_lists_every_option_of_score():
    manual = (Path(__file__).parents[1] / "docs/inputs.md").read_text("utf-8")
    assert set(options.SCORE_OPTIONS) <= set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE))


def test_every_tag_format_has_its_rules():
    assert set(options.TAG_FORMATS) == {*TAG_RULES, "IO"}


@pytest.mark.parametrize("name", [name for name, option in options.OPTIONS.items() if option.example or option.choices])
def test_what_the_table_offers_can_be_typed_and_survives_a_round_trip(name):
    option = options.OPTIONS[name]
    for text in filter(None, (option.example, *option.choices)):
        checked = options.DEFAULTS.checked({name: option.parsed(text)}, [name])
        again = options.DEFAULTS.checked(checked.as_keywords([name]), [name])
        assert {checked} == {again}


def test_the_signature_names_the_usual_settings_and_then_those_that_are_set():
    given = {"type_map": {"all": "A B"}, "entity_types": ["PER", "A B"], "beta": 2, "coverage": True}
    assert options.DEFAULTS.updated(**given).signature().split("|")[:-1] == [
        *("ner_schemes", "mode:span", 'entity_types:"A B",PER', 'type_map:"all">"A B"', "tag_format:lenient"),
        *("suffix:no", "min_overlap:0.0", "beta:2.0", "coverage:yes"),
    ]


@pytest.mark.parametrize("name", ["seed", "n_resamples", "encoding"])
def test_score_refuses_what_it_would_ignore(name):
    with pytest.raises(InputError, match=f"Unknown option '{name}'"):
        score(predictions=TAGS, references=TAGS, **{name: 50})


def test_compare_takes_and_checks_its_own_draws():
    assert compare({"a": TAGS, "b": TAGS}, TAGS, n_resamples=50, seed=3)["signature"].endswith("resamples:50|seed:3")
    with pytest.raises(InputError, match="n_resamples must be"):
        compare({"a": TAGS, "b": TAGS}, TAGS, n_resamples=1)


def test_per_group_is_a_number():
    with pytest.raises(InputError, match="per_group must be a whole number"):
        sample([{"extraction_id": "1", "sentence_id": "1", "group": "a"}], per_group=True)
