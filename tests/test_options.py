"""The table of options, and what is derived from it."""

import inspect
import re

import pytest
from support import SIMULATED

import ner_schemes
from ner_schemes import (
    InputError,
    audit,
    breakdown,
    calibrate,
    compare,
    errors,
    options,
    read_files,
    sample,
    score,
    sweep,
)
from ner_schemes.checks import parse_number
from ner_schemes.corpus.tags import TAG_RULES
from ner_schemes.jobs.catalog import all_settings, load_command
from ner_schemes.review.calibration import cross_validate
from ner_schemes.review.precision import INTERVALS
from ner_schemes.review.sampling import DEFAULT_SENTENCES

TAGS = [["B-PER", "O"]] * 10
SETTINGS = all_settings()


@pytest.mark.parametrize(
    ("keywords", "names"),
    [
        (options.TagKeywords, options.TAG_OPTIONS),
        (options.ReadingKeywords, options.READING_OPTIONS),
        (options.FileKeywords, set(options.READ_FILE_OPTIONS) - {"tag_column"}),
        (options.ScoringKeywords, options.SCORE_OPTIONS),
        (options.ComputeKeywords, options.COMPUTE_OPTIONS),
    ],
)
def test_the_typed_keywords_are_those_of_the_table(keywords, names):
    assert set(keywords.__annotations__) == set(names)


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
    assert compare({"a": TAGS, "b": TAGS}, TAGS, n_trials=50, seed=3)["signature"].endswith("trials:50|seed:3")
    with pytest.raises(InputError, match="n_trials must be"):
        compare({"a": TAGS, "b": TAGS}, TAGS, n_trials=1)


def test_per_group_is_a_number():
    with pytest.raises(InputError, match="per_group must be a whole number"):
        sample([{"extraction_id": "1", "sentence_id": "1", "group": "a"}], per_group=True)


def test_the_jobs_show_the_defaults_that_their_functions_have():
    compared = 0
    for function in (audit, calibrate, cross_validate, compare, errors, sample, sweep):
        for name, parameter in inspect.signature(function).parameters.items():
            if name in SETTINGS.keys() - options.OPTIONS.keys() and parameter.default not in (None, ()):
                assert SETTINGS[name].default == parameter.default, name
                compared += 1
    assert compared > 10
    assert SETTINGS["sentences"].default == DEFAULT_SENTENCES and SETTINGS["interval"].choices == tuple(INTERVALS)


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (job, name)
        for job in ("score", "errors", "compare", "sweep", "sample", "audit", "calibrate")
        for name, option in load_command(job).settings.items()
        if option.parse is parse_number
    ],
)
def test_a_word_in_place_of_a_number_is_refused_by_its_flag(cli, job, name):
    sides = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]
    files = {"compare": [*sides, sides[0]], "sample": [sides[1], "-o", "-"], "audit": [SIMULATED / "judged.csv"]}
    flag = f"--{name.replace('_', '-')}"
    key = ["--key", SIMULATED / "judged.csv"] if name == "min_accuracy" else []
    assert f"{flag} must be" in cli(job, *files.get(job, sides), *key, flag, "many", status=1)[1]


def test_training_data_with_both_sides_gives_its_references(cli, write):
    words = ["Ada", "met", "Bo"]
    train = write("train.jsonl", [{"tokens": words, "gold": ["B-PER", "O", "O"], "pred": ["O", "O", "B-PER"]}])
    test = write("test.jsonl", [{"tokens": words, "gold": ["B-PER", "O", "B-PER"], "pred": ["B-PER", "O", "O"]}])
    result, _ = cli("breakdown", test, "--train", train, "--format", "json")
    assert {name: row["strict"]["recall"] for name, row in result["slices"].items()} == {"seen": 1, "unseen": 0}
    assert result == breakdown(**read_files(test).sides, by="seen", train=train)


def test_each_function_documents_every_option_that_it_takes():
    functions = [getattr(ner_schemes, name) for name in ner_schemes.__all__]
    with_options = [function for function in functions if getattr(function, "option_names", ())]
    assert ner_schemes.score_each in with_options
    for function in with_options:
        documented = set(re.findall(r"^    (\w+): ", function.__doc__, re.MULTILINE))
        assert set(function.option_names) <= documented, function.__name__
