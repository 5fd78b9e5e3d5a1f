"""Detects the format of each input file, and reads the references and the predictions with it."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from ner_schemes.checks import one_of
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.corpus import Corpus, with_reading_options
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.columns.conll2012 import CONLL_2012
from ner_schemes.formats.columns.conllu import CONLLU
from ner_schemes.formats.columns.table_formats import COLUMNS, TAG_LINES, XLSX
from ner_schemes.formats.interface import (
    Format,
    InputFile,
    Request,
    RequestedCorpus,
    Source,
    as_input_file,
    refuse_records,
)
from ner_schemes.formats.records.arrow_files import DATASETS, PARQUET
from ner_schemes.formats.records.json_files import JSON, JSON_LAYOUTS
from ner_schemes.formats.records.spacy_files import SPACY
from ner_schemes.formats.standoff import BRAT, PUBTATOR
from ner_schemes.formats.unsupported import describe_unsupported
from ner_schemes.limits import explain_memory_errors
from ner_schemes.messages import (
    PREDICTIONS,
    REFERENCES,
    SIDES,
    InputError,
    Notice,
    Setting,
    collect_warnings,
    redirect_warnings,
    warn,
)
from ner_schemes.options import READ_FILE_OPTIONS, FileKeywords, only, reading_options

# A file is read in the first of these formats whose `claims` function returns true for it.
FORMATS = {
    each.name: each
    for each in (
        *(DATASETS, PARQUET, BRAT, SPACY, PUBTATOR, JSON, *JSON_LAYOUTS),
        *(XLSX, CONLLU, CONLL_2012, TAG_LINES, COLUMNS),
    )
}
_MAX_PARALLEL_BYTES = 20_000_000  # larger files are read one at a time, to save memory


def format_of(file: InputFile, named: str | None = None) -> Format:
    """Return the format that the user named, or else the format that the file is in."""
    if named is not None:
        return FORMATS[one_of("input_format", named.lower() if isinstance(named, str) else named, FORMATS)]
    if found := next((each for each in FORMATS.values() if each.claims(file)), None):
        return found
    description = describe_unsupported(file.data, file.encoding)
    problem = f"this is in no known format. {description}" if description else "this is in no known format."
    advice = f" If it really is in one of the formats {', '.join(FORMATS)}, name that format with "
    raise InputError(problem, advice, Setting("input_format"), ".", place=file.name)


@document_arguments(READ_FILE_OPTIONS)
def read_file(  # type: ignore[misc]
    source: Source,
    tag_column: str | int | None = None,
    id2label: Any = None,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[FileKeywords],
) -> Corpus:
    r"""Read the annotations in one file or folder.

    The format is detected from the file's content and name. It can be CoNLL, CSV, TSV, Excel, JSON, JSON Lines,
    Parquet, a saved dataset, brat, PubTator, a spaCy DocBin, or the export of an annotation tool. A text file may be
    gzipped. A text file or folder may hold 500 MB, and the other formats may unpack to 2 GB.

    Args:
        source: The path of a file or a folder, "-" for standard input, or a file's bytes.
        tag_column: The column or key that holds the annotations, if the file has several. A column is a heading, or a
            number that counts from 1 (or from -1 at the end). A key may be a path such as "choices.0.text".
        notify: A function that is given the text of each warning. By default, warnings go to Python's `warnings`.

    Returns:
        A `Corpus`. It behaves like a list with each item's tags or spans, and can be passed to `score`. It also has
        the `texts`, `tokens`, `ids`, `documents` and `meta` that the file holds.

    Raises:
        InputError: If the file is too large, cannot be read, or can be read in more than one way. The message names
            the line, and the option that would help.

    Examples:
        >>> corpus = read_file(b"in O\nOslo B-LOC\n")
        >>> corpus[0], corpus.tokens[0]
        (['O', 'B-LOC'], ['in', 'Oslo'])

    See Also:
        `read_files` reads references and predictions, and joins them. `corpus_of_table` reads a Dataset or a DataFrame.
    """
    with send_warnings_to(notify):
        return read_corpus(source, None, {**options, "tag_column": tag_column, "id2label": id2label})


def read_references_and_predictions(
    references: Source, predictions: Source | None, options: Mapping[str, Any]
) -> list[Corpus]:
    """Read the references and the predictions, without joining them.

    If `predictions` is None, the file `references` must hold both.
    """
    if predictions is not None:
        return read_references_and_systems(references, [predictions], options)
    reference_field, prediction_field = (
        reading_options(options).for_side("tag_column", corpus_name) for corpus_name in SIDES
    )
    if reference_field is not None and reference_field == prediction_field:
        raise InputError(
            "Only one file was given, so it needs one column or key for the references and another for the "
            "predictions. Name both, as in ",
            Setting("tag_column", (2, 3)),
            ".",
        )
    return _read(references, SIDES, options)


def read_corpus(source: Source, corpus_name: str | None, options: Mapping[str, Any]) -> Corpus:
    """Read one corpus. `corpus_name` is "references" or "predictions", or None if the file is neither."""
    return _read(source, [corpus_name], options)[0]


def read_unless_corpus(source: Source | Corpus, options: Mapping[str, Any]) -> Corpus:
    """Return a Corpus as it is, and read anything else as a file."""
    source = adopt_corpus(source)
    return source if isinstance(source, Corpus) else read_corpus(source, None, options)


def open_input(source: Source, corpus_name: str, options: Mapping[str, Any]) -> InputFile:
    """Return the InputFile for the references or the predictions, with the encoding that the user gave for it.

    A caller that examines the file before reading it must pass on this InputFile, because standard input can be read
    only once.
    """
    return as_input_file(source, reading_options(only(["encoding"], options)).for_side("encoding", corpus_name))


def number_repeated_names(names: Sequence[str]) -> list[str]:
    """Make names unique by adding a position, counted from 1, to each repeated name.

    Examples:
        >>> number_repeated_names(["a", "b", "a"])
        ['a (1)', 'b', 'a (3)']
    """
    return [name if names.count(name) == 1 else f"{name} ({position})" for position, name in enumerate(names, 1)]


def list_input_paths(source: Source) -> list[Path]:
    """List every file that reading the source might open, so that the caller can avoid overwriting an input."""
    file = as_input_file(source)
    if file.path is None or not file.path.exists():
        return []
    return [file.path, *(path for each in FORMATS.values() for path in each.companions(file))]


def read_references_and_systems(
    references: Source, systems: Sequence[Source], options: Mapping[str, Any]
) -> list[Corpus]:
    """Read the references and then each system's predictions. Errors and warnings come in that order."""
    if [references, *systems].count("-") > 1:
        raise InputError('Standard input can be read only once. Use "-" for one input, and name files for the others.')
    references = _wait_for_pipe(references, REFERENCES, options)
    systems = [_wait_for_pipe(system, PREDICTIONS, options) for system in systems]
    if not _is_large(references):
        return _read_in_parallel(references, systems, options)
    reference_corpus = _read_references(references, options)
    return [
        reference_corpus,
        *(_read(system, [PREDICTIONS], options, lambda: reference_corpus)[0] for system in systems),
    ]


def _read_references(source: Source, options: Mapping[str, Any]) -> Corpus:
    """Read the references, and drop their raw records to save memory. Only predictions are ever written back."""
    return read_corpus(source, REFERENCES, options).without_records()


def _read_in_parallel(references: Source, systems: Sequence[Source], options: Mapping[str, Any]) -> list[Corpus]:
    """Read two files at a time. That is faster, because Arrow releases the global interpreter lock."""

    def read_predictions(system: Source) -> Corpus:
        [corpus] = _read(system, [PREDICTIONS], options, references=wait_for_references)
        return corpus

    def wait_for_references() -> Corpus:
        corpus, _warnings = references_task.result()
        return corpus

    def read_and_collect_warnings(read: Callable[..., Corpus], *arguments: Any) -> tuple[Corpus, list[Notice]]:
        with collect_warnings() as warnings:
            return read(*arguments), warnings

    corpora = []
    pool = ThreadPoolExecutor(max_workers=2)
    try:
        references_task = pool.submit(read_and_collect_warnings, _read_references, references, options)
        for task in [
            references_task,
            *(pool.submit(read_and_collect_warnings, read_predictions, system) for system in systems),
        ]:
            corpus, warnings = task.result()
            corpora.append(corpus)
            # The warnings are given from this thread, so that they come in the order of the files.
            for warning in warnings:
                warn(*warning.args)
    finally:
        pool.shutdown(cancel_futures=True)
    return corpora


def _wait_for_pipe(source: Source, corpus_name: str, options: Mapping[str, Any]) -> Source:
    """If the source is a pipe or standard input, read it to its end now. Return any other source as it is.

    This must happen in the calling thread, because Ctrl-C cannot interrupt a worker thread that waits for input.
    """
    file = open_input(source, corpus_name, options)
    is_pipe = file.path is not None and (file.path.is_fifo() or file.path.is_char_device())
    if file.path is None or is_pipe:
        _ = file.data  # reads the bytes and caches them
        return file
    return source  # and not the InputFile, which would keep the file's bytes in memory after they are read


def _is_large(source: Source) -> bool:
    path = as_input_file(source).path
    return path is not None and path.is_file() and path.stat().st_size > _MAX_PARALLEL_BYTES


@explain_memory_errors()
def _read(
    source: Source,
    corpus_names: Sequence[str | None],
    options: Mapping[str, Any],
    references: Callable[[], Corpus | None] = lambda: None,
) -> list[Corpus]:
    """Read one file, and return a corpus for each name. Every annotation file is read through this function."""
    parsed_options = reading_options(options)
    file = as_input_file(source, parsed_options.for_side("encoding", corpus_names[0]))
    input_format = format_of(file, parsed_options.for_side("input_format", corpus_names[0]))
    request = Request(
        [
            RequestedCorpus(corpus_name, parsed_options.for_side("tag_column", corpus_name))
            for corpus_name in corpus_names
        ],
        parsed_options,
        references,
    )
    if not input_format.takes_records:
        refuse_records(file.name, request)
    corpora = input_format.read(file, request)
    if len(corpora) < len(corpus_names):
        raise InputError(
            f"{file.name} holds only one set of annotations. Name two files: the references and then the predictions."
        )
    if request.named("id_column"):
        corpora = [corpus.with_origin(must_join_by_id_field=True) for corpus in corpora]
    return [
        with_reading_options(corpus, corpus_name, parsed_options) for corpus, corpus_name in zip(corpora, corpus_names)
    ]


def send_warnings_to(notify: Callable[[str], None] | None) -> AbstractContextManager[None]:
    """Return a context in which `notify`, if it is given, receives the text of each warning."""
    return nullcontext() if notify is None else redirect_warnings(lambda warning: notify(str(warning)))
