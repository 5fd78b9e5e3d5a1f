"""What a visitor typed or uploaded, as settings and sources for the jobs."""

import dataclasses
import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ner_schemes.corpus.span_keys import TYPE_KEYS
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.literals import whole_value
from ner_schemes.formats.names import PREDICTION_NAMES, TEXT_NAMES, TOKEN_NAMES
from ner_schemes.jobs.settings import SETTINGS, Settings, argument, parse_settings
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError
from ner_schemes.options import Option

MAX_MEGABYTES = 20
KEEP_MINUTES = 30
FOUND = "found by itself"
CONTROLS = {
    **SETTINGS,
    "train": argument("Training data", "an upload, which messages name"),
    "sheet_format": argument("Sheet format", "the kind of file to write", "csv", choices=("csv", "xlsx")),
}
_SCRATCH = "ner-upload-"
_ASSIGNMENT = re.compile(r"^(\w+) *= *(?=\[)", re.MULTILINE)
_TAG = re.compile(r"O$|[BIESLUM]-")
_OF_RECORDS = {*TOKEN_NAMES, *TEXT_NAMES, *PREDICTION_NAMES}

Files = Sequence[InputFile]


class Pasted(InputFile):
    """Text that is in no file of the visitor's."""


@dataclasses.dataclass(frozen=True)
class _Gathered(InputFile):
    """Uploads that were put in a folder, which lasts as long as this does."""

    scratch: object = None


def choices_of(option: Option) -> Sequence[str]:
    """What a control offers, with the default first. Nothing for a box to type in."""
    if option.is_switch:
        return "no", "yes"
    if option.is_sided or not option.choices:
        return ()
    return list(dict.fromkeys([option.default or option.unset or FOUND, *option.choices]))


def chosen(typed: Mapping[str, str]) -> Settings:
    """The settings whose controls differ from the defaults. The word for no value, such as "all", may be typed."""

    def is_default(text: str, option: Option) -> bool:
        return text.lower() in ("", option.unset) or text in choices_of(option)[:1]

    return parse_settings(
        {name: text for name, text in typed.items() if not is_default(text, CONTROLS[name])}, CONTROLS
    )


def uploaded(path: str | Path) -> InputFile:
    file = _still_there(path)
    return InputFile(file.name, content=file.read_bytes(), max_bytes=MAX_MEGABYTES * 2**20)


def one_side(uploads: Sequence[str | Path], side: str) -> InputFile:
    """Several files make a folder."""
    if len(uploads) == 1:
        return uploaded(uploads[0])
    paths = list(map(_still_there, uploads))
    if not any(path.suffix.lower() in (".ann", ".arrow") for path in paths):
        raise InputError(f"Upload one file of {side}, or all the files of brat or of a saved dataset at once.")
    if len({path.name for path in paths}) < len(paths):
        raise InputError(f"Two files of the {side} have one name. Remove or rename one.")
    scratch = tempfile.TemporaryDirectory(prefix=_SCRATCH)
    folder = Path(scratch.name, side)
    folder.mkdir()
    for path in paths:
        shutil.copy(path, folder)
    documents = [path for path in folder.iterdir() if path.suffix.lower() == ".ann"]
    source = documents[0] if len(documents) == 1 else folder
    return _Gathered(source.relative_to(scratch.name).as_posix(), source, scratch=scratch)


def pasted(texts: Mapping[str, str]) -> dict[str, InputFile]:
    """Each side's text, without the `y_true =` of a notebook. One box may hold the lists of both sides."""
    files: dict[str, InputFile] = {}
    for side, text in _by_side({side: text for side, text in texts.items() if text.strip()}).items():
        if len(text) > MAX_MEGABYTES * 2**20:
            raise InputError(f"The {side} are over {MAX_MEGABYTES} MB. Score them with the command line.")
        if assignment := _ASSIGNMENT.match(text.lstrip()):
            text = text.lstrip()[assignment.end() :]
        files[side] = Pasted(side, content=text.encode(errors="replace"))
    return files


def _by_side(texts: dict[str, str]) -> dict[str, str]:
    """Only the variables' names can tell which list is which."""
    parts = _ASSIGNMENT.split(next(iter(texts.values())), 3) if len(texts) == 1 else []
    if len(parts) != 5 or parts[0].strip():
        return texts
    sides = {PREDICTIONS if "pred" in name.lower() else REFERENCES: text for name, text in (parts[1:3], parts[3:])}
    return sides if len(sides) == 2 else texts


def as_answers(file: InputFile, texts: Sequence[str]) -> InputFile | None:
    """Records of a model's raw answers, if that is what the file holds: one, a list, paragraphs or lines."""
    whole = file.text.strip()
    listed = whole_value(whole)
    is_list_of_one = isinstance(listed, list) and len(listed) == 1 and isinstance(listed[0], str)
    splits = [listed] if is_list_of_one else [[whole], listed, re.split(r"\n\s*\n", whole), whole.split("\n")]
    splits = [list(map(_as_text, split)) for split in splits if isinstance(split, list)]
    if any(_is_record(answer) for split in splits for answer in split):
        return None
    for answers in splits:
        if len(answers) == len(texts) and _name_something(answers, texts):
            records = "\n".join(json.dumps({"prediction": answer}) for answer in answers)
            return dataclasses.replace(file, content=records.encode())
    if any(_name_something(answers, [" ".join(texts[:1])] * len(answers)) for answers in splits):
        raise InputError(f"Give one raw answer for each item of the references, which have {len(texts):,}.")
    return None


def _is_record(answer: str) -> bool:
    """Read as an answer, its keys would pass for types. One with a type of its own is an entity in an answer."""
    value = whole_value(answer.strip())
    return isinstance(value, dict) and not _OF_RECORDS.isdisjoint(value) and value.keys().isdisjoint(TYPE_KEYS)


def _name_something(answers: Sequence[str], texts: Sequence[str]) -> bool:
    """Anything can pass for an answer that cannot be read, and two tags for a name and its type."""
    return any(not _TAG.match(each["text"]) for mentions in read_answers(answers, texts) for each in mentions)


def _as_text(answer: object) -> str:
    return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)


def in_folders(files: Files, roles: Sequence[str]) -> list[InputFile]:
    """Files of one name are each named as if in a folder for its role, which keeps the ending that tells the format."""
    names = [file.name for file in files]
    return [
        dataclasses.replace(file, name=f"{role}/{file.name}") if names.count(file.name) > 1 else file
        for file, role in zip(files, roles)
    ]


def free_name(name: str, taken: Sequence[str]) -> str:
    """A second test.conll is "test (2).conll"."""
    stem, dot, ending = name.partition(".")
    numbered = (f"{stem} ({number}){dot}{ending}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)


def without_scratch(text: str) -> str:
    """The files in a folder are named by their paths, of which the server's part means nothing to a visitor."""
    return re.sub(re.escape(str(Path(tempfile.gettempdir(), _SCRATCH))) + r"\w+[/\\]", "", text)


def _still_there(path: str | Path) -> Path:
    if not Path(path).is_file():
        raise InputError(f"{Path(path).name} has been cleared from the server. Upload it again.")
    return Path(path)
