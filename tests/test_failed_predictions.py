"""No result hides failed predictions: every function and every command reports them, in every output format.

The first two tests fail when a public function or a command is added and is in none of the tables here.
"""

import csv
import inspect
import io
import json
import re

import pytest

import ner_schemes
from ner_schemes import Runs, format_report, read_file
from ner_schemes.cli.main import main
from ner_schemes.jobs.catalog import COMMAND_NAMES, load_command
from ner_schemes.messages import collect_warnings
from ner_schemes.render.text import OUTPUT_FORMATS
from ner_schemes.scoring.failures import FAILURE_KEYS, describe_failures, failures_by_system

ITEMS = 40
TEXT = "Ada left Oslo"
PERSON = {"start": 0, "end": 3, "label": "PER"}

# For each form of predictions: its key in a file, a right entry, the failed entries, their counts, and the options.
FORMS = {
    "answers": (
        "answer",
        '{"PER": ["Ada"]}',
        [None, "Sorry!", "Sorry!", '{"PER": ["Ada", "Bo", "Cy", "Di"]}'],
        {"unanswered": 1, "unparsed": 2, "not_in_text": 3},
        {},
    ),
    "tags": ("tags", ["B-PER", "O", "O"], [["I-PER", "O", "I-PER"]] * 2, {"discarded": 4}, {"tag_format": "IOB2"}),
    "scored spans": ("spans", [PERSON | {"score": 0.9}], [None] * 5, {"unanswered": 5}, {}),
}


def one_system(function, **more):
    return lambda references, good, bad, options: function(predictions=bad, references=references, **more, **options)


def score_and_check(references, good, bad, options):
    return ner_schemes.check_rules(ner_schemes.score(predictions=bad, references=references, **options), "strict_f1>0")


# For each function: how to call it, and the name under which its result must report the failures.
FUNCTIONS = {
    "score": (one_system(ner_schemes.score), "predictions"),
    "count": (lambda *given: ner_schemes.Scores(one_system(ner_schemes.count)(*given).scores()), "predictions"),
    "errors": (one_system(ner_schemes.errors), "predictions"),
    "breakdown": (one_system(ner_schemes.breakdown, by="entity_length"), "predictions"),
    "sweep": (one_system(ner_schemes.sweep), "predictions"),
    "check_rules": (score_and_check, "predictions"),
    "compare": (
        lambda references, good, bad, options: ner_schemes.compare(
            {"good": good, "bad": bad}, references, n_trials=99, against_first=True, **options
        ),
        "bad",
    ),
    "benchmark": (
        lambda references, good, bad, options: ner_schemes.benchmark(
            {"good": {"news": good}, "bad": {"news": bad}}, {"news": references}, progress=False, **options
        ),
        "bad",
    ),
    "changes": (
        lambda references, good, bad, options: ner_schemes.changes(old=good, new=bad, references=references, **options),
        "new",
    ),
    "agreement": (lambda _, good, bad, options: ner_schemes.agreement({"good": good, "bad": bad}, **options), "bad"),
    "vote": (lambda _, good, bad, options: ner_schemes.vote({"good": good, "bad": bad}, **options), "bad"),
}
OTHER_FUNCTIONS = {
    "read or convert, and give no score": (
        *("read_file", "read_files", "read_answers", "corpus_of_table", "convert", "inspect"),
        *("spans_from_mentions", "spans_from_tags", "create_dataset", "align_labels", "preprocess_logits_for_metrics"),
    ),
    "run a token classifier, which answers every item": ("predict", "evaluate_model"),
    "show a result, and are tested with each result": ("format_report", "report_page", "calibration_figure"),
    "judge only the entities that were predicted": ("extractions", "sample", "audit", "calibrate"),
    "says so in each item's feedback, and never warns": ("score_each",),
}

COMMANDS = [
    "score {references} {bad}",
    "score {references} {bad} --require strict_f1>0",
    "errors {references} {bad}",
    "errors {references} {bad} --top 3",
    "errors {references} {bad} --fixes",
    "errors {references} {bad} --confusion",
    "breakdown {references} {bad} --by entity_length",
    "report {references} {bad}",
    "sweep {references} {bad}",
    "compare {references} {good} {bad} --n-trials 99",
    "compare {references} {bad} {good} --n-trials 99 --fail-if-worse",
    "compare {references} {good} {bad} --changes",
    "benchmark {references.parent} {good.parent} {bad.parent} --n-trials 99",
    "agree {good} {bad}",
    "agree {good} {bad} --disagreements",
    "vote {good} {bad}",
]
OTHER_COMMANDS = ("inspect", "convert", "filter", "predict", "sample", "audit", "calibrate")  # as for the functions

# These outputs are only a list of rows, with no place for a count. The warning reports the failures.
ROWS_ONLY = {"changes": ["csv"], **dict.fromkeys(("errors", "disagreements", "vote", "check_rules"), ("json", "csv"))}


def forms_for(name):
    return ["scored spans"] if name == "sweep" else list(FORMS)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Return, for each form, the paths of the references, of a system that never fails, and of one that does."""
    paths = {}
    for form, (key, right, failed, _, _) in FORMS.items():
        folder = tmp_path_factory.mktemp("failures")
        columns = {
            "references": ("spans", [[PERSON]] * ITEMS),
            "good": (key, [right] * ITEMS),
            "bad": (key, [right] * (ITEMS - len(failed)) + failed),
        }
        paths[form] = {name: folder / name / "news.jsonl" for name in columns}
        for name, (column, entries) in columns.items():
            paths[form][name].parent.mkdir()
            records = ({"text": TEXT, "tokens": TEXT.split()} if column == "tags" else {"text": TEXT} for _ in entries)
            lines = (json.dumps(record | {column: entry}) + "\n" for record, entry in zip(records, entries))
            paths[form][name].write_text("".join(lines))
    return paths


def read_all(paths, form):
    key = FORMS[form][0]
    return read_file(paths["references"]), *(read_file(paths[name], tag_column=key) for name in ("good", "bad"))


def counts_in_data(data):
    """Yield every (key, count) of failures at any depth of JSON data or CSV rows."""
    if isinstance(data, dict):
        for name, value in data.items():
            yield from ((key, float(value)) for key in FAILURE_KEYS if key in name and str(value).isdecimal())
    if isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from counts_in_data(value)


def shows(output, format, counts):
    if format == "json":
        return set(counts.items()) <= set(counts_in_data(json.loads(output)))
    if format == "csv":
        return set(counts.items()) <= set(counts_in_data(list(csv.DictReader(io.StringIO(output)))))
    return describe_failures(counts) in re.sub(r"\s+(% )?", " ", output)


def test_every_public_function_is_in_a_table():
    functions = {name for name in ner_schemes.__all__ if inspect.isfunction(getattr(ner_schemes, name))}
    functions |= {name for name in ner_schemes._MODULE_OF_LAZY_NAME if name.islower()}
    assert functions == {*FUNCTIONS, *(name for names in OTHER_FUNCTIONS.values() for name in names)}


def test_every_command_is_in_a_table():
    assert set(COMMAND_NAMES) == {*(command.split()[0] for command in COMMANDS), *OTHER_COMMANDS}


@pytest.mark.parametrize(("name", "form"), [(name, form) for name in FUNCTIONS for form in forms_for(name)])
def test_a_function_reports_failures_and_warns_once(name, form, files):
    (call, system), (*_, counts, options) = FUNCTIONS[name], FORMS[form]
    references, good, bad = read_all(files[form], form)
    with collect_warnings() as warnings:
        result = call(references, good, bad, options)
    assert failures_by_system(result) == {system: counts}
    (warning,) = map(str, warnings)
    assert describe_failures(counts) in warning
    assert system in warning or system == "predictions"
    for format in OUTPUT_FORMATS:
        if format not in ROWS_ONLY.get(name, ()):
            assert shows(format_report(result, format=format), format, counts), format
    assert describe_failures(counts) in result._repr_html_()

    with collect_warnings() as warnings:
        assert not failures_by_system(call(references, good, good, options))
    assert not warnings


@pytest.mark.parametrize(("line", "form"), [(line, form) for line in COMMANDS for form in forms_for(line.split()[0])])
def test_a_command_reports_failures_in_every_format(line, form, files, capsys):
    key, *_, counts, options = FORMS[form]
    arguments = [word.format(**files[form]) for word in line.split()]
    arguments += ["--tag-column", key if arguments[0] in ("agree", "vote") else f",{key}"]
    arguments += [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    has_formats = any("--format" in argument.names for argument in load_command(arguments[0]).arguments)
    rows_only = [format for word in arguments for format in ROWS_ONLY.get(word.removeprefix("--"), ())]
    for format in OUTPUT_FORMATS if has_formats else [None]:
        assert main([*arguments, *(["--format", format] if format else [])]) == 0
        output, messages = capsys.readouterr()
        assert messages.count(describe_failures(counts)) == 1, format
        if arguments[0] != "vote" and format not in rows_only:
            assert shows(output, format, counts), format


def test_each_run_and_each_set_has_its_own_counts_and_the_system_has_their_total(files):
    references, good, bad = read_all(files["answers"], "answers")
    systems = {"old": {"a": good, "b": good}, "new": {"a": Runs([bad, good, bad]), "b": bad}}
    result = ner_schemes.benchmark(systems, {"a": references, "b": references}, against_first=True, progress=False)
    new = result["systems"]["new"]
    assert [run["unparsed"] for run in new["sets"]["a"]["runs"]] == [2, 0, 2]
    assert [row["unparsed"] for row in (*new["sets"].values(), new, result["gate"][0])] == [4, 2, 6, 6]
    assert result["systems"]["old"]["unparsed"] == 0


def test_each_annotator_is_counted_on_the_items_that_are_compared():
    def answers(ids):
        return ner_schemes.read_answers(["Sorry!"] * len(ids), [TEXT] * len(ids)).replaced(ids=ids)

    result = ner_schemes.agreement({"a": answers((1, 2, 3, 4, 9)), "b": answers((1, 2)), "c": answers((2, 3, 4))})
    assert {name: row["unparsed"] for name, row in result["annotators"].items()} == {"a": 4, "b": 2, "c": 3}


def test_a_function_with_no_total_still_says_that_an_answer_failed(files):
    references, _, bad = read_all(files["answers"], "answers")
    assert ner_schemes.inspect(bad)["unparsed"] == 2
    assert ner_schemes.score_each(predictions=bad, references=references).scores[-4:-1] == [0, 0, 0]
    with pytest.warns(ner_schemes.Notice, match="2 answers could not be parsed"):
        ner_schemes.extractions(predictions=bad, references=references)
    assert "2 answers could not be parsed" in ner_schemes.report_page(
        ner_schemes.errors(predictions=bad, references=references), "Report"
    )
