"""Following the first suggestion in an error gives the right score or a further error, and never a wrong score."""

import json
import random
import shlex
from functools import reduce

import pytest
from test_round_trip import LAYOUTS, SEEDS, entities, passes_for_tags, random_corpus, save

from ner_schemes import InputError, read_files, score
from ner_schemes.options import split_options

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MOST_STEPS = 5
# These shared cases only require a refusal. This is what their files really hold.
TRUE_COUNTS = {
    "a zero typed for O": {"strict.possible": 1, "strict.actual": 1, "strict.correct": 1},
    "a column of predictions that is all <unk>": {"strict.possible": 2, "strict.correct": 0},
    "a sentence of predictions cut short is named as such": {"strict.possible": 3, "strict.correct": 2},
    "a misspelt type": {"strict.possible": 2, "strict.correct": 1},
    "IO does not take prefixed tags for types": {"strict.possible": 1, "strict.correct": 1},
}


def add_setting(options, setting):
    """Add a suggested value as a user would: beside the value for the other file, or to the map so far."""
    old, new = options.get(setting.name), setting.value
    if isinstance(old, dict) and isinstance(new, dict):
        new = old | new
    elif isinstance(new, tuple) and None in new and old is not None:
        old_pair = old if isinstance(old, tuple | list) else (old, old)
        new = tuple(before if value is None else value for before, value in zip(old_pair, new))
    return options | {setting.name: new}


def follow_advice(files, options):
    """Return the result after following each error's first suggestion, or None, and the number that were followed."""
    for step in range(MOST_STEPS):
        reading, scoring = split_options(options)
        try:
            missing = {"missing": options["missing"]} if "missing" in options else {}
            return score(**read_files(*files, **reading | missing).sides, **scoring), step
        except InputError as error:
            suggestions = [setting for setting in error.settings if setting.value is not None]
            if not suggestions or add_setting(options, suggestions[0]) == options:
                return None, step
            options = add_setting(options, suggestions[0])
    return None, MOST_STEPS


@pytest.mark.parametrize("name", [name for name, layout in LAYOUTS.items() if layout.suffix in (".txt", ".csv")])
def test_advice_for_seeded_layouts(tmp_path, name):
    """The files are read without the options that their layout needs, so that the errors must lead to them."""
    layout, scored = LAYOUTS[name], 0
    for seed in range(SEEDS):
        words, references, predictions = random_corpus(random.Random(f"{name} {seed}"))
        if passes_for_tags(words):
            continue
        ways = [
            [
                save(layout, tmp_path / f"{stem}{seed}", words, tags)
                for stem, tags in zip("ab", (references, predictions))
            ]
        ]
        if layout.holds_both:
            ways.append([save(layout, tmp_path / f"c{seed}", words, references, predictions)])
        expected, predicted = entities(references), entities(predictions)
        # No suggestion can know the names of label ids, or whether two columns are layers.
        options = {key: value for key, value in layout.options.items() if key in ("id2label", "tag_column")}
        for files in ways:
            result, _ = follow_advice(files, options)
            if result is not None:
                found = [result["strict"][key] for key in ("correct", "possible", "actual")]
                context = seed, [path.read_bytes() for path in files]
                assert found == [len(expected & predicted), len(expected), len(predicted)], context
                scored += 1
    assert scored > 0


def test_advice_for_the_shared_cases(corpora, tmp_path, monkeypatch, capsys):
    from ner_schemes.cli.main import main

    errors = []
    original_worded = InputError.worded

    def record_error(error, spell):
        errors.append((error, spell))
        return original_worded(error, spell)

    monkeypatch.setattr(InputError, "worded", record_error)
    wrong, followed = {}, 0
    for number, case in enumerate(json.loads((corpora.parent / "file_cases.json").read_text("utf-8"))):
        folder = tmp_path / str(number)
        for name, content in case["files"].items():
            if not isinstance(content, str):
                records = content if name.endswith(".jsonl") else [content]
                content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode())
        monkeypatch.chdir(folder)

        flags, options = list(case["args"]), {}
        for _ in range(MOST_STEPS):
            capsys.readouterr()
            if main(["score", *flags, "--format", "json"]) == 0:
                result = json.loads(capsys.readouterr().out)
                truth = case.get("expect") or TRUE_COUNTS.get(case["name"], {})
                found = {key: reduce(dict.get, key.split("."), result) for key in truth}
                if options and found != pytest.approx(truth, abs=1e-5):
                    wrong[case["name"]] = flags, found
                followed += bool(options and truth)
                break
            error, spell = errors[-1]
            suggestion = next((setting for setting in error.settings if setting.value is not None), None)
            # `join_by` turns off the checks of the order. Its error first says to sort the records.
            if suggestion is None or suggestion.name == "join_by":
                break
            options = add_setting(options, suggestion)
            flag, *value = shlex.split(spell(suggestion._replace(value=options[suggestion.name])))
            if flag in flags:
                del flags[flags.index(flag) : flags.index(flag) + 1 + len(value)]
            flags += [flag, *value]
    assert not wrong
    assert followed >= 5


OTHER = b"Tova person\nRenn person\nwent OTHER\nto OTHER\nBrill location\nand OTHER\nOsk person\n"


@pytest.mark.parametrize("options", [{"tag_column": 2}, {"tag_format": "IO"}])
def test_an_outside_label_that_is_not_o_is_never_scored_as_a_type(options):
    result, steps = follow_advice([OTHER, OTHER], options)
    assert (list(result["per_type"]), steps > 0) == (["location", "person"], True)


def test_listing_the_types_replaces_the_outside_label():
    result, steps = follow_advice([OTHER, OTHER], {"tag_format": "IO", "entity_types": ["person"]})
    assert (result["strict"]["correct"], steps) == (2, 0)


def test_rows_of_entities_with_unknown_offset_columns_lead_to_their_spans():
    rows = "id\tlabel\toff0\toff1\tspan\nn1\tPER\t0\t4\tTova\nn1\tPER\t{}\tOsk\n"
    files = [rows.format(offsets).encode() for offsets in ("9\t12", "20\t23")]
    for options in ({}, {"tag_column": "label", "tag_format": "IO", "entity_types": ["PER"]}):
        result, _ = follow_advice(files, options)
        assert (result["strict"]["correct"], result["strict"]["possible"]) == (1, 2)


@pytest.mark.parametrize("tag", ["PER", "Etikett", "B-", "Tova; Osk"])
def test_only_special_labels_are_mapped_to_o(tag):
    with pytest.raises(InputError, match="cannot read the tag") as refusal:
        score(predictions=[["B-PER", tag]], references=[["B-PER", "O"]])
    assert not refusal.value.settings


def test_a_column_that_cannot_be_read_is_not_suggested():
    with pytest.raises(InputError) as refusal:
        read_files(b"word,label,span,ner,tag\nAda,Ada Lind,PER,B-PER,O\nleft,x,?,O,B-X\n", b"Ada B-PER\nleft O\n")
    assert [setting.value[0] for setting in refusal.value.settings] == ["ner", "tag", "ner+tag"]


def test_the_annotators_of_one_sheet_do_not_include_their_layers(cli, write):
    message = cli("agree", write("sheet.csv", "word,Anna,Ben\nAda,B-PER,O\nleft,O,O\n"), status=1)[1]
    assert message.strip().endswith("--tag-column Anna,Ben.")
