"""Reads the references and the predictions from files, and joins them."""

from collections.abc import Callable, Mapping
from typing import Any

from typing_extensions import Unpack

from ner_schemes.align.corpora import ReferencesAndPredictions
from ner_schemes.align.joining import join
from ner_schemes.align.locating import reread_answers
from ner_schemes.align.truncation import complete_truncated_predictions
from ner_schemes.corpus.corpus import locate_errors
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_references_and_predictions, send_warnings_to
from ner_schemes.limits import explain_memory_errors
from ner_schemes.options import READ_FILE_OPTIONS, FileKeywords, ForEachSide, reading_options


@document_arguments(READ_FILE_OPTIONS)
@explain_memory_errors()
def read_files(  # type: ignore[misc]
    references: Source,
    predictions: Source | None = None,
    tag_column: ForEachSide = None,
    id2label: Any = None,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[FileKeywords],
) -> ReferencesAndPredictions:
    """Read the references and the predictions, from two files or from one that holds both, and put them in one order.

    If both files have ids, the items are joined by them. Another field joins the files if it holds the other file's
    ids and those are not all integers. Otherwise the items are joined by position. An option that describes a file
    takes one value for both files, or a pair such as `tag_column=(None, "output")`.

    Args:
        references: The ground truth: the path of a file or a folder, "-" for standard input, or a file's bytes.
        predictions: The system's output, in any of the same forms. Leave it out if the first file holds both.
        notify: A function that is called with the text of each warning. By default, Python's `warnings` shows them.

    Returns:
        A named tuple of two corpora in the same order, with these attributes.

        - `references`, `predictions`: Each a `Corpus`.
        - `sides`: Both corpora as keyword arguments, for `score(**files.sides)`.
        - `texts`, `tokens`: The text and the tokens of each item, or None if neither file has them.

    Raises:
        InputError: If a file cannot be read in exactly one way, or the files cannot be joined. The message says where
            the problem is and what to do.

    Examples:
        >>> references = b'{"id": "a", "tags": ["B-LOC"]}\\n{"id": "b", "tags": ["O"]}'
        >>> predictions = b'{"id": "b", "tags": ["O"]}\\n{"id": "a", "tags": ["B-ORG"]}'
        >>> files = read_files(references, predictions)
        >>> files.predictions.ids, list(files.predictions)
        (('a', 'b'), [['B-ORG'], ['O']])

    See Also:
        `read_file` reads a single file, and `score` scores the result.
    """
    with send_warnings_to(notify):
        return read_joined(references, predictions, {**options, "tag_column": tag_column, "id2label": id2label})


def read_joined(references: Source, predictions: Source | None, options: Mapping[str, Any]) -> ReferencesAndPredictions:
    """Read and join two files, as `read_files` does, with the options in a dict."""
    settings = reading_options(options)
    corpora = join(
        ReferencesAndPredictions(*read_references_and_predictions(references, predictions, options)).sides, settings
    )
    if settings.missing == "empty":  # The result can then be scored without giving the option again.
        with locate_errors(corpora):
            corpora = complete_truncated_predictions(corpora, settings)
    return ReferencesAndPredictions(**reread_answers(corpora))
