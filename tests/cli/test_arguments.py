"""The help, and flags that are repeated or would do nothing."""

import re
import shlex

import pytest
from support import ROOT, SIMULATED

from ner_schemes.cli.arguments import parse_arguments, read_settings
from ner_schemes.cli.main import main
from ner_schemes.jobs.catalog import COMMAND_GROUPS, COMMAND_NAMES, load_command

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]
SCORED = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]


def help_of(capsys, *command):
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--help"])
    return capsys.readouterr().out


def test_the_main_help_groups_the_commands_and_gives_an_example_of_each(capsys):
    shown = help_of(capsys)
    assert all(f"\n{purpose}:\n  {names[0]} " in shown for purpose, names in COMMAND_GROUPS.items())
    assert re.findall(r"\$ ner-schemes (\w+)", shown) == list(COMMAND_NAMES)


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_a_commands_help_has_every_setting_and_examples_that_parse(capsys, name):
    command, shown = load_command(name), help_of(capsys, name)
    assert {setting.replace("_", "-") for setting in command.settings} <= set(re.findall(r"--([\w-]+)", shown))
    for example in command.examples:
        assert example in shown
        parsed, arguments = parse_arguments(shlex.split(example))
        assert parsed is command
        read_settings(command, arguments)


@pytest.mark.parametrize("words", [[], ["scores"], ["--format", "json", "score"], ["score", "a", "--keys", "f1"]])
def test_a_missing_or_unknown_command_or_flag_exits_with_2(capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert "usage: ner-schemes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "flag"), [("sweep", "--alignment-mode"), ("inspect", "--missing"), ("convert", "--join-by")]
)
def test_a_command_does_not_offer_a_flag_that_it_cannot_use(capsys, name, flag):
    assert flag not in help_of(capsys, name)


@pytest.mark.parametrize(
    ("command", "flag", "first", "second"),
    [
        ("score", "--entity-types", "LOC", "ORG"),
        ("score", "--type-map", "PER=X", "ORG=X"),
        ("score", "--min-score", "PER=0.9", "ORG=0.8"),
        ("errors", "--kinds", "missed", "spurious"),
        ("sweep", "--thresholds", "0.5", "0.9"),
    ],
)
def test_repeated_lists_and_maps_add_up(cli, command, flag, first, second):
    def result(*flags):
        return cli(command, *SCORED, *flags, "--format", "json")[0]

    assert result(flag, first, flag, second) == result(flag, f"{first},{second}") != result(flag, second)


@pytest.mark.parametrize(
    ("flag", "first", "second"),
    [
        ("--type-map", "PER=X", "PER=Y"),
        ("--mode", "span", "token"),
        ("--min-score", "0.5", "PER=0.9"),
        ("--id2label", "O,B-X", "O,B-Y"),
        ("--tag-column", "2", "3"),
        ("--format", "csv", "table"),
    ],
)
def test_other_repeated_flags_must_agree(cli, flag, first, second):
    said = cli("score", *FILES, flag, first, flag, second, status=1)[1]
    assert f"{flag} is given twice with conflicting values, '{first}' and '{second}'" in said


def test_a_flag_may_be_repeated_with_the_same_value(cli):
    flags = ["--mode", "token", "--coverage", "--format", "csv"]
    assert cli("score", *FILES, *flags, *flags) == cli("score", *FILES, *flags)


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (["score", *FILES, "--resample", "sentence"], "--resample"),
        (["agree", *FILES, "--disagreements", "--scheme", "exact"], "--scheme"),
        (["report", *FILES, "--train-column", "2"], "--train-column"),
        (["errors", *FILES, "--leaks", "--top", "3"], "--top"),
        (["errors", *FILES, "--leaks", "--fixes"], "--fixes"),
        (["audit", SIMULATED / "judged.csv", "--min-accuracy", "0.5"], "--min-accuracy"),
        (["calibrate", SIMULATED / "judged.csv", "--scheme", "exact"], "--scheme"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(cli, arguments, flag):
    assert flag in cli(*arguments, status=1)[1]
