"""Builds the argument parser and the help from the commands' descriptions, and turns flags into settings."""

import argparse
import difflib
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ner_schemes.checks import holds_json
from ner_schemes.formats.interface import as_input_file
from ner_schemes.jobs.catalog import COMMAND_GROUPS, COMMAND_NAMES, load_command
from ner_schemes.jobs.command import Argument, Command
from ner_schemes.jobs.settings import Settings, as_flag, parse_settings
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import FILE, READING, SCORING, TAGS, Option, describe
from ner_schemes.version import VERSION

PROGRAM = "ner-schemes"
_SHORT_FLAGS = {"sentences": ["-n"]}

# The groups of flags in a command's help, in order.
_MAIN = "main options"
_SELECTING = "which entities are scored"
_MATCHING = "how entities are matched"
_STATISTICS = "more scores and confidence intervals"
_JOINING = "joining the files"
_ANNOTATIONS = "reading tags and spans"
_FILES = "reading the files"
_GROUPS = (_MAIN, _SELECTING, _MATCHING, _STATISTICS, _JOINING, _ANNOTATIONS, _FILES)
# A flag's group follows from the step at which its option applies, unless `_GROUP_OF_SETTING` names the option.
_GROUP_OF_STEP = {SCORING: _MATCHING, TAGS: _ANNOTATIONS, READING: _ANNOTATIONS, FILE: _FILES}
_GROUP_OF_SETTING = {
    **dict.fromkeys(("entity_types", "type_map", "min_score"), _SELECTING),
    **dict.fromkeys(("beta", "coverage", "confidence_level", "resample"), _STATISTICS),
    **dict.fromkeys(("missing", "join_by", "id_column"), _JOINING),
}


class _StoreOnce(argparse.Action):
    """Stores the value of a flag. It refuses a second, different value, whereas argparse would keep the last value."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        """Store the value, and remember each flag's first value in the namespace to compare later values with."""
        earlier = vars(namespace).setdefault("first_values", {}).setdefault(self.dest, values)
        if earlier != values:
            raise _conflict_error(self.dest, earlier, values)
        setattr(namespace, self.dest, values)


def parse_arguments(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    """Find the command that the first word names, and parse the other words as its arguments.

    For --help, --version or a wrong argument, argparse prints a message and exits.
    """
    name = argv[0] if argv else None
    if name not in COMMAND_NAMES:
        parser = _build_main_parser()
        if not argv:
            parser.exit(status=2, message=parser.format_help())
        parser.parse_args(argv)  # This exits for --help, --version or an unknown command.
        parser.error("the command must come first")
    command = load_command(name)
    parser = _build_command_parser(name, command)
    arguments, unknown = parser.parse_known_args(argv[1:])
    if unknown:
        flags = [flag for argument in command.arguments for flag in argument.names if flag.startswith("--")]
        flags += [as_flag(Setting(setting)) for setting in command.settings]
        guess = "".join(f" Did you mean {flag}?" for flag in difflib.get_close_matches(unknown[0], flags, n=1))
        parser.error(f"unrecognized arguments: {' '.join(unknown)}.{guess} Add --help to see all the options.")
    return command, arguments


def _build_main_parser() -> argparse.ArgumentParser:
    """Build the parser whose help lists the commands by purpose, each with an example."""
    lines = ["Score named entity recognition (NER) under the four SemEval-2013 schemes."]
    for purpose, names in COMMAND_GROUPS.items():
        lines += ["", f"{purpose}:"]
        for name in names:
            command = load_command(name)
            lines += [f"  {name:<11}{command.summary}", f"    $ {PROGRAM} {command.examples[0]}"]
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        usage="%(prog)s COMMAND [ARGUMENTS]",
        description="\n".join(lines),
        epilog=f"Run `{PROGRAM} COMMAND --help` to see the options of a command.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {VERSION}")
    parser.add_argument("command", metavar="COMMAND", choices=COMMAND_NAMES, help=argparse.SUPPRESS)
    return parser


def _build_command_parser(name: str, command: Command) -> argparse.ArgumentParser:
    """Build the parser of one command. Its help starts with the examples, and groups the flags by purpose."""
    width = max(shutil.get_terminal_size().columns - 2, 40)  # argparse also leaves two columns free
    examples = "\n".join(f"  $ {PROGRAM} {example}" for example in command.examples)
    positionals = [argument for argument in command.arguments if not argument.names[0].startswith("-")]
    parser = argparse.ArgumentParser(
        prog=f"{PROGRAM} {name}",
        usage=" ".join(["%(prog)s", *map(_usage_of, positionals), "[options]"]),
        description=f"{textwrap.fill(f'{command.summary} {command.details}', width)}\n\nexamples:\n{examples}",
        # The width is passed on, because argparse would otherwise ask the terminal for it at every flag.
        formatter_class=partial(argparse.RawDescriptionHelpFormatter, width=width),
        allow_abbrev=False,
        add_help=False,
    )
    groups = {title: parser.add_argument_group(title) for title in _GROUPS}
    for argument in command.arguments:
        if argument in positionals:
            action = parser.add_argument(*argument.names, help=argument.help, **argument.keywords)
            action.required = argument.is_required
        else:
            keywords: dict[str, Any] = {"action": _StoreOnce, **argument.keywords}
            groups[_MAIN].add_argument(*argument.names, help=argument.help, **keywords)
    for setting, option in command.settings.items():
        group = groups[_GROUP_OF_SETTING.get(setting) or _GROUP_OF_STEP.get(option.step, _MAIN)]
        flags = [*_SHORT_FLAGS.get(setting, ()), as_flag(Setting(setting))]
        meaning = describe(option).replace("%", "%%")  # argparse treats the help as a format string
        if option.is_switch:
            group.add_argument(*flags, action="append_const", const="yes", help=meaning)
        else:
            group.add_argument(*flags, action="append", metavar=_placeholder(setting, option), help=meaning)
    groups[_MAIN].add_argument("-h", "--help", action="help", help="Show this help.")
    return parser


def _usage_of(argument: Argument) -> str:
    """Write a positional argument for the usage line, such as FILE... for one or more files."""
    name: str = argument.keywords.get("metavar", argument.names[0]).upper()
    return f"{name}..." if argument.keywords.get("nargs") == "+" else name


def _placeholder(name: str, option: Option) -> str:
    """Return the placeholder for a flag's value in the help: an example such as LOC,ORG for a list, or else a word.

    The word is the last word of the name, such as LEVEL. A number as an example would look like the default.
    """
    return option.example if "," in option.example else name.rpartition("_")[2].upper()


def read_settings(command: Command, arguments: argparse.Namespace) -> Settings:
    """Parse the settings that were given as flags. The values of a repeated flag are combined."""
    settings: dict[str, Any] = {}
    for name, option in command.settings.items():
        texts = vars(arguments)[name] or []
        for text in texts:
            content = _read_label_file(text) if name == "id2label" and is_label_file(text) else text
            value = parse_settings({name: content}, command.settings)[name]
            if name not in settings or settings[name] == value:
                settings[name] = value
            elif (combined := _combine(name, option, settings[name], value)) is not None:
                settings[name] = combined
            else:
                raise _conflict_error(name, texts[0], text, option.is_sided)
    return settings


def _combine(name: str, option: Option, earlier: Any, later: Any) -> Any:
    """Merge the two lists or two maps that a repeated flag gave. Return None for values that cannot be merged."""
    if option.is_sided or name == "id2label":  # In these lists, the position of each value has a meaning.
        return None
    if isinstance(earlier, list) and isinstance(later, list):
        return [*earlier, *(value for value in later if value not in earlier)]
    if isinstance(earlier, Mapping) and isinstance(later, Mapping):
        for key, value in later.items():
            if earlier.get(key, value) != value:
                raise _conflict_error(name, f"{key}={earlier[key]}", f"{key}={value}")
        return {**earlier, **later}
    return None


def _conflict_error(name: str, first: str, second: str, takes_several: bool = False) -> InputError:
    """Return the error for a flag that was given twice. If the flag takes a value for each file, suggest a list."""
    problem = f" is given twice with conflicting values, {quoted(first)} and {quoted(second)}. Keep only one of them"
    if takes_several:
        return InputError(Setting(name), problem, ", or give a list, as in ", Setting(name, f"{first},{second}"), ".")
    return InputError(Setting(name), problem, ".")


def is_label_file(text: str) -> bool:
    """Tell whether the value of --id2label names a file, such as config.json, and is not a list of tags."""
    return text.lower().endswith(".json")


def _read_label_file(path: str) -> str:
    text = as_input_file(path).text
    if not holds_json(text):
        raise InputError("the file of ", Setting("id2label"), " holds no JSON list or object.", place=path)
    return text
