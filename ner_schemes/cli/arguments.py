"""The commands and their flags."""

import argparse
from typing import Any

from ner_schemes.analysis.comparison import AVERAGES
from ner_schemes.analysis.mistakes import KINDS
from ner_schemes.checks import split_names
from ner_schemes.options import OPTIONS, READ_FILE_OPTIONS, TAG_FORMATS, Option, describe
from ner_schemes.render.text import OUTPUT_FORMATS
from ner_schemes.scoring.schemes import SCHEMES
from ner_schemes.version import VERSION

_FILES = "a file in a known format (see --input-format); - is standard input"


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _argument(option: Option) -> dict[str, Any]:
    if option.is_switch:
        return {"action": "store_true", "default": None, "help": option.summary}
    return {"metavar": option.example or "VALUE", "help": describe(option)}


def _count_or_names(text: str) -> int | list[str]:
    return int(text) if text.isdecimal() else split_names(text)


def _thresholds(text: str) -> int | list[float]:
    return int(text) if text.isdecimal() and text != "0" else [float(number) for number in split_names(text)]


class _AddSystems(argparse.Action):
    """Keeps plain files and runs in the order that they were given, as (name or None, files)."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        added = [(values[0], values[1:])] if option_string else [(None, [path]) for path in values]
        namespace.systems = [*(namespace.systems or ()), *added]


_FLAGS: dict[str, dict[str, Any]] = {
    **{_flag(name): _argument(option) for name, option in OPTIONS.items()},
    "--n-resamples": {"type": int, "metavar": "N", "help": "resamples for compare's differences (default 1000)"},
    "--seed": {"type": int, "help": "default 0"},
    "--scheme": {"choices": SCHEMES, "default": "strict", "help": "default strict"},
    "--format": {"choices": OUTPUT_FORMATS, "default": "table", "help": "default table"},
    "--by": {"metavar": "SLICES", "help": "entity_length, sentence_length, seen, shape, or a field of the records"},
    "--train": {"metavar": "FILE", "help": "the training data, for --by seen"},
    "--train-column": {"metavar": "COLUMN", "help": "its column or key, where the rules leave a choice"},
    "--key": {"metavar": "SHEET", "help": "known answers that raters must match"},
    "--min-accuracy": {
        "type": float,
        "default": 0.8,
        "metavar": "SHARE",
        "help": "exclude raters below this on the key (default 0.8)",
    },
}
_READING = tuple(map(_flag, (*READ_FILE_OPTIONS, "entity_types")))
_SCORING = tuple(
    _flag(name) for name in OPTIONS if name not in ("beta", "coverage", "confidence_level", "resample", "flat")
)
_SLICING = ("--by", "--train", "--train-column")
_INTERVALS = ("--confidence-level", "--resample")


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ner-schemes", description="Score named entities under four schemes.")
    parser.add_argument("--version", action="version", version=f"ner-schemes {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, *flags: str) -> Any:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(command=name, module=module)
        for flag in flags:
            added.add_argument(flag, **_FLAGS[flag])
        return added.add_argument

    def two_sides(add: Any) -> Any:
        add("references", help=_FILES)
        add("predictions", nargs="?", help="leave out if the first file holds both sides")
        return add

    add = two_sides(
        command("score", "scoring", "score predictions", *_SCORING, "--beta", "--coverage", *_INTERVALS, "--format")
    )
    add(
        "--require",
        action="append",
        default=[],
        metavar="RULE",
        help="such as 'PER_strict_recall>=0.98'; a miss exits with 3",
    )
    add("--full", action="store_true", help="also print the averages, and each type under every scheme")
    add("--flat", action="store_true", default=None, help="with --format json: only numbers, on one level")

    add = two_sides(command("errors", "scoring", "list the mistakes", *_SCORING, "--scheme", "--format"))
    add("--types", type=split_names, metavar="LOC,ORG", help="show mistakes with one of these types on either side")
    add("--kinds", type=split_names, metavar="KINDS", help=f"show only these of {', '.join(KINDS)}")
    add("--top", type=int, metavar="N", help="show the N most frequent mistakes")
    instead = commands.choices["errors"].add_mutually_exclusive_group().add_argument
    instead("--fixes", action="store_true", help="show only what to fix first")
    instead("--confusion", action="store_true", help="show the confusion matrix instead")
    instead("--leaks", action="store_true", help="list the references that are left showing instead")
    instead("--unparsed", action="store_true", help="list the raw answers that could not be read instead")

    flags: tuple[str, ...] = (*_SCORING, "--beta", *_INTERVALS, "--scheme", "--format")
    two_sides(command("breakdown", "scoring", "score slices of the entities", *flags, *_SLICING))

    add = command(
        "agree", "scoring", "measure agreement between annotators", *_SCORING, *_INTERVALS, "--scheme", "--format"
    )
    add("files", nargs="+", metavar="file", help="one for each annotator, or one with --tag-column A,B,...")

    add = command(
        "compare",
        "scoring",
        "test differences between systems",
        *_SCORING,
        *_INTERVALS,
        "--n-resamples",
        "--seed",
        "--scheme",
        "--format",
    )
    add("references", help=_FILES)
    # Optional, since --runs may name every system; nargs="*" would refuse files that follow a flag.
    add("systems", nargs="+", action=_AddSystems, metavar="predictions", help="a file for each system").required = False
    add(
        "--runs",
        nargs="+",
        action=_AddSystems,
        dest="systems",
        metavar=("NAME FILE", "FILE"),
        help="a system of several training runs; may be repeated",
    )
    add("--average", choices=AVERAGES, default="micro", help="the F1 to test (default micro)")
    add("--entity-type", metavar="TYPE", help="test this type's F1 instead")
    add(
        "--fail-if-worse",
        action="store_true",
        help="exit with 3 if a system is significantly worse than the one named first, as a file or by --runs",
    )
    add("--n-trials", type=int, metavar="N", help="randomisation trials (default 10000, or more for many systems)")

    flags = (*_SCORING, "--beta", "--coverage", *_INTERVALS, "--scheme", *_SLICING)
    add = two_sides(command("report", "scoring", "write an HTML report", *flags))
    add("-o", "--output", metavar="FILE", help="default: standard output")

    add = two_sides(
        command("sweep", "scoring", "score at each threshold on the spans' scores", *_SCORING, "--beta", "--format")
    )
    add("--thresholds", type=_thresholds, default=100, help="how many (default 100), or a list such as 0.5,0.9")
    add("--score-key", default="score", metavar="KEY", help="default score")

    untyped = [flag for flag in _READING if flag != "--entity-types"]
    add = command("inspect", "files", "say how a file is read, and what it holds", *untyped, "--format")
    add("file", help=_FILES)

    add = command("convert", "files", "write a file as CoNLL columns or JSON Lines", *untyped)
    add("file", help=_FILES)
    add("-o", "--output", metavar="FILE", help="default: standard output")
    add(
        "--to",
        help=f"jsonl or the tags to write: {', '.join(TAG_FORMATS)}; by default jsonl, or IOB2 for other endings",
    )

    add = command("predict", "models", "run a transformers model, and write its spans with their scores", *untyped)
    add("model", help="a name on the Hugging Face Hub, or a folder")
    add("file", help=f"{_FILES}; or a text on each line (.txt, or --input-format text)")
    add("-o", "--output", metavar="FILE", help=".jsonl for spans, .conll for tags; default: standard output")
    add("--tokenizer", metavar="NAME", help="default: the model's")
    add("--batch-size", type=int, metavar="N", help="the most texts at once")
    add("--max-length", type=int, metavar="N", help="the most sub-words in a window")
    add("--split-words", action="store_true", help="for a model that was trained with is_split_into_words")

    add = command("sample", "confidence", "draw sentences for people to judge", *_READING, "--seed")
    add("predictions", help=f"{_FILES}; or CSV or JSON rows with an extraction_id")
    add(
        "-o",
        "--output",
        default="sheet.csv",
        metavar="SHEET",
        help="a new .csv or .xlsx file (default sheet.csv), or - for standard output",
    )
    add("-n", "--sentences", type=int, metavar="N", help="how many in all (default 100)")
    add("--per-group", type=int, metavar="N", help="how many from each group instead")
    add("--group-by", metavar="KEY", help="the key or column that holds the group (default group)")
    add("--raters", type=_count_or_names, default=1, help="a number (default 1) or names")

    add = command(
        "audit",
        "confidence",
        "report precision from judged sheets",
        "--confidence-level",
        "--key",
        "--min-accuracy",
        "--format",
        "--encoding",
    )
    add("sheets", nargs="+", metavar="sheet")
    add("--interval", default="wilson", help="wilson (default) or t")

    flags = (*_READING, "--min-overlap", "--scheme", "--seed", "--key", "--min-accuracy", "--format")
    add = command("calibrate", "confidence", "learn which predictions to trust", *flags)
    add("files", nargs="+", metavar="file", help="judged sheets, or the references and the predictions")
    add("--features", type=split_names, default=[], metavar="NAMES", help="more columns or span keys to learn from")
    add(
        "--categorical",
        type=split_names,
        default=[],
        metavar="NAMES",
        help="features that are categories, even if numbers",
    )
    add("--precision", type=float, metavar="SHARE", help="find the threshold that reaches this precision")
    add("--save", metavar="FILE", help="write the estimator as JSON")
    add("--plot", metavar="FILE", help="write the curve and the reliability diagram as .png, .svg or .pdf")

    add = command("filter", "confidence", "keep the predictions that an estimator trusts", *_READING)
    add("estimator", help="written by calibrate --save")
    add("predictions")
    add("--threshold", type=float, help="default: the one found by calibrate --precision; 0 keeps all")
    add("-o", "--output", metavar="FILE", help="default: standard output")
    return parser
