"""Reads two sides from files, and puts them in one order."""

from collections.abc import Callable, Mapping
from typing import Any

from typing_extensions import Unpack

from ner_schemes.align.joining import Sides, join
from ner_schemes.align.locating import answered
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_sides, warnings_sent_to
from ner_schemes.options import FileKeywords, ForEachSide, reading_options


def read_files(  # type: ignore[misc]
    references: Source,
    predictions: Source | None = None,
    tag_column: ForEachSide = None,
    id2label: Any = None,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[FileKeywords],
) -> Sides:
    """Reads both sides, from two files or from one that holds both.

    Args:
        references, predictions: each as for `read_file`.
        tag_column, id2label, notify, options: as for `read_file`. Those that describe a file may be a pair, with a
            value or None for the references and for the predictions.

    Returns:
        Two corpora in the same order, as `references` and `predictions`. `sides` has them as keywords for `score`.

    Raises:
        InputError: as `read_file` does, and where the two sides cannot be joined.
    """
    with warnings_sent_to(notify):
        return read_joined(references, predictions, {**options, "tag_column": tag_column, "id2label": id2label})


def read_joined(references: Source, predictions: Source | None, options: Mapping[str, Any]) -> Sides:
    files = Sides(*read_sides(references, predictions, options))
    return Sides(**answered(join(files.sides, reading_options(options))))
