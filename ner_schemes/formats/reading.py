"""Picks the reader for a file, and reads the sides of an evaluation."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.analysis.comparison import compare, system_side
from ner_schemes.formats.alignment import Aligned, align
from ner_schemes.formats.brat import read_brat, read_brat_folder
from ner_schemes.formats.conll import ColumnFile
from ner_schemes.formats.records import RecordFile
from ner_schemes.formats.source import Annotated, Notify, PathLike, located, name_of, read_text, told_apart
from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.scoring.options import DEFAULTS
from ner_schemes.scoring.result import Result

TagColumn = str | int | Sequence[str | int] | None

_JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{"\]]|\[-?\d+\s*[,\]])')
_BRAT_START = re.compile(r"\s*T\d+\s+\S+ \d+ \d+[;\t]")


class Text(NamedTuple):
    """Content that is already in memory, with a name for messages."""

    content: str
    name: str
    path: Path | None = None


Source = PathLike | Text


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def read_file(
    source: Source, tag_column: str | int | None = None, id2label: Any = None, notify: Notify = warn
) -> Annotated:
    """One file of CoNLL columns, JSON, JSON Lines or brat, or a brat folder: its `tags` or `spans`, and its words."""
    return read_side(source, None, tag_column, id2label, notify)


def read_side(
    source: Source, side: str | None, tag_column: str | int | None, id2label: Any, notify: Notify
) -> Annotated:
    opened = _open(source, id2label, notify)
    return opened if isinstance(opened, Annotated) else opened.read(tag_column, side)


def read_files(
    references: Source,
    predictions: Source | None = None,
    tag_column: TagColumn = None,
    id2label: Any = None,
    notify: Notify = warn,
) -> Aligned:
    """Both sides, lined up, from two files or from one that holds both.

    `tag_column` is a column's number from 1, a heading or a JSON key; a pair names one for each side. `notify` is told
    of anything that did not stop the reading but that the user should know.
    """
    if predictions is not None:
        return read_systems(references, [predictions], tag_column, id2label, notify)[0]
    opened, columns = _open(references, id2label, notify), _for_each_side(tag_column)
    if isinstance(opened, Annotated):
        raise ValueError(f"{opened.name} holds one side only. Name the references and then the predictions.")
    if columns and columns[0] == columns[1]:
        raise ValueError("A file on its own needs a column for each side, as in --tag-column 2,3.")
    expected, predicted = opened.read_both(columns)
    return align(expected, [predicted], notify)[0]


def read_systems(
    references: Source,
    systems: Sequence[Source],
    tag_column: TagColumn = None,
    id2label: Any = None,
    notify: Notify = warn,
) -> list[Aligned]:
    expected, predicted = _for_each_side(tag_column) or (None, None)
    read = read_side(references, REFERENCES, expected, id2label, notify)
    return align(read, [read_side(system, PREDICTIONS, predicted, id2label, notify) for system in systems], notify)


def compare_files(
    references: Source, systems: Sequence[Source], tag_column: TagColumn = None, notify: Notify = warn, **options: Any
) -> Result:
    """`compare` on files. Each system is named for its file."""
    aligned = read_systems(references, systems, tag_column, options.get("id2label"), notify)
    paths = [each.files[PREDICTIONS].name for each in aligned]
    names = [Path(path).name for path in paths]
    if len(set(names)) < len(names):
        names = told_apart(paths)
    files = {system_side(name): each.files[PREDICTIONS] for name, each in zip(names, aligned)}
    with located({REFERENCES: aligned[0].files[REFERENCES], **files}):
        return compare({name: each.predictions for name, each in zip(names, aligned)}, aligned[0].references, **options)


def load(source: Source) -> Text:
    return source if isinstance(source, Text) else Text(read_text(source), name_of(source), Path(source))


def is_folder(source: Source) -> bool:
    return not isinstance(source, Text) and Path(source).is_dir()


def is_json(text: Text) -> bool:
    return Path(text.name).suffix.lower() in (".json", ".jsonl", ".ndjson") or bool(_JSON_START.match(text.content))


def _open(source: Source, id2label: Any, notify: Notify) -> Annotated | ColumnFile | RecordFile:
    if not isinstance(source, Text) and is_folder(source):
        return read_brat_folder(Path(source), notify)
    text = load(source)
    if Path(text.name).suffix.lower() == ".ann" or _BRAT_START.match(text.content):
        return read_brat(text.content, text.name, text.path, notify)
    if is_json(text):
        return RecordFile(text.content, text.name)
    return ColumnFile(text.content, text.name, DEFAULTS.updated(id2label=id2label), notify)


def _for_each_side(tag_column: TagColumn) -> list[str | int] | None:
    if tag_column is None:
        return None
    columns = [tag_column] if isinstance(tag_column, str | int) else list(tag_column)
    if len(columns) not in (1, 2):
        raise ValueError("--tag-column takes one column, or two: the references' and then the predictions'.")
    return [columns[0], columns[-1]]
