"""Turns a visitor's uploads and pasted text into input files for the jobs."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.names import corpus_named_by
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, warn

MAX_MEGABYTES = 20
MAX_UNPACKED_BYTES = 100_000_000
KEEP_MINUTES = 30
_FOLDER_PREFIX = "ner-upload-"
_ASSIGNMENT = re.compile(r"^(\w+) *= *(?=\[)", re.MULTILINE)  # the start of a line such as y_true = [[...]]

Files = Sequence[InputFile]


class PastedText(InputFile):
    """Holds text that the visitor pasted, and that is in no file on their computer."""


@dataclasses.dataclass(frozen=True)
class _UploadedFolder(InputFile):
    """Holds uploads that were copied into a temporary folder. The folder is deleted together with this object."""

    temporary_folder: object = None


def read_upload(path: str | Path) -> InputFile:
    """Read an upload into memory, so that its result stays usable after the server has deleted the file."""
    return InputFile(Path(path).name, content=Path(path).read_bytes(), max_bytes=MAX_UNPACKED_BYTES)


def combine_uploads(uploads: Sequence[str | Path], role: str) -> InputFile:
    """Return the uploads of one corpus as one input. Several files of brat or of a saved dataset become a folder."""
    if len(uploads) == 1:
        return read_upload(uploads[0])
    paths = list(map(Path, uploads))
    if not any(path.suffix.lower() in (".ann", ".arrow") for path in paths):
        raise InputError(
            f"There are {len(paths)} files of {role}. Keep one. Only brat and saved datasets consist of several files."
        )
    if len({path.name for path in paths}) < len(paths):
        raise InputError(f"Two files of the {role} have the same name. Remove or rename one of them.")
    temporary_folder = tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX)
    folder = Path(temporary_folder.name, role)
    folder.mkdir()
    for path in paths:
        shutil.copy(path, folder)
    documents = [path for path in folder.iterdir() if path.suffix.lower() == ".ann"]
    source = documents[0] if len(documents) == 1 else folder  # A single brat document is read as a file.
    name = source.relative_to(temporary_folder.name).as_posix()
    return _UploadedFolder(name, source, max_bytes=MAX_UNPACKED_BYTES, temporary_folder=temporary_folder)


def read_pasted(texts: Mapping[str, str]) -> dict[str, InputFile]:
    """Return the text of each box that has any, by the box's name: "references" or "predictions".

    A list copied from a notebook may start with `y_true =` or `y_pred =`, and one box may hold both lists. Whatever is
    removed is replaced by white space, so the line and column in an error are still those of the box.
    """
    filled = {role: text for role, text in texts.items() if text.strip()}
    if len(filled) == 1:
        filled = _split_two_lists(*filled.values()) or filled
    files: dict[str, InputFile] = {}
    for role, text in filled.items():
        content = _remove_assignment(text, role).encode(errors="replace")
        if len(content) > MAX_MEGABYTES * 2**20:
            raise InputError(f"The {role} are over {MAX_MEGABYTES} MB. Score them with the command line.")
        files[role] = PastedText(role, content=content, max_bytes=MAX_UNPACKED_BYTES)
    return files


def _split_two_lists(text: str) -> dict[str, str] | None:
    """Split a text that assigns one list of references and one of predictions. Return None for any other text."""
    assignments = list(_ASSIGNMENT.finditer(text))
    if len(assignments) != 2 or text[: assignments[0].start()].strip():
        return None
    first_role, second_role = (_role_of_variable(each[1]) or REFERENCES for each in assignments)
    if first_role == second_role:
        return None
    cut = assignments[1].start()
    # The second list keeps its line numbers, because blank lines replace the first list.
    return {first_role: text[:cut], second_role: "\n" * text.count("\n", 0, cut) + text[cut:]}


def _remove_assignment(text: str, role: str) -> str:
    """Blank out a leading `name =`, and warn if the name suggests that the list belongs in the other box."""
    assignment = _ASSIGNMENT.search(text)
    if not assignment or text[: assignment.start()].strip():
        return text
    named_role = _role_of_variable(assignment[1])
    if named_role not in (None, role):
        warn(
            f"The list {assignment[1]} was pasted as the {role}, but its name suggests {named_role}. If the two boxes "
            "are swapped, so are precision and recall."
        )
    return text[: assignment.start()] + " " * len(assignment[0]) + text[assignment.end() :]


def _role_of_variable(name: str) -> str | None:
    """Tell from a variable's name, such as y_true, whether it holds references or predictions. None means unknown."""
    # transformers' own example calls its lists true_labels and true_predictions.
    return PREDICTIONS if "pred" in name.lower() else corpus_named_by(name)


def prefix_equal_names(files: Files, roles: Sequence[str]) -> list[InputFile]:
    """Put a role before each name that occurs twice, so messages can tell references/a.txt from predictions/a.txt.

    `roles` has the role of each file. Files beyond the last role are not returned.
    """
    names = [file.name for file in files]
    return [
        dataclasses.replace(file, name=f"{role}/{file.name}") if names.count(file.name) > 1 else file
        for file, role in zip(files, roles)
    ]


def free_name(name: str, taken: Sequence[str]) -> str:
    """Return a file name that is not taken. A second "test.conll" becomes "test (2).conll"."""
    stem, dot, extension = name.partition(".")
    numbered = (f"{stem} ({number}){dot}{extension}" for number in range(2, len(taken) + 2))
    return next(each for each in (name, *numbered) if each not in taken)


def hide_temporary_folders(text: str) -> str:
    """Remove the server's part of the paths of uploaded folders, which means nothing to a visitor."""
    return re.sub(re.escape(str(Path(tempfile.gettempdir(), _FOLDER_PREFIX))) + r"\w+[/\\]", "", text)
