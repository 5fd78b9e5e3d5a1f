"""Reads the sides of an evaluation from files, each in the first of the formats that claims it."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from ner_schemes.checks import one_of
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, with_reading_options
from ner_schemes.formats.columns.conll2012 import CONLL_2012
from ner_schemes.formats.columns.conllu import CONLLU
from ner_schemes.formats.columns.table_formats import COLUMNS, TAG_LINES, XLSX
from ner_schemes.formats.interface import (
    Format,
    InputFile,
    Request,
    Source,
    Wanted,
    as_input_file,
    foreign_kind,
    refuse_records,
)
from ner_schemes.formats.records.arrow_files import DATASETS, PARQUET
from ner_schemes.formats.records.json_files import JSON, JSON_LAYOUTS
from ner_schemes.formats.records.spacy_files import SPACY
from ner_schemes.formats.standoff import BRAT, PUBTATOR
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
)
from ner_schemes.messages import warn as give_notice
from ner_schemes.options import FileKeywords, only, reading_options

FORMATS = {
    each.name: each
    for each in (
        *(DATASETS, PARQUET, BRAT, SPACY, PUBTATOR, JSON, *JSON_LAYOUTS),
        *(XLSX, CONLLU, CONLL_2012, TAG_LINES, COLUMNS),
    )
}
_SIDE_BY_SIDE_BYTES = 20_000_000


def format_of(file: InputFile, named: str | None = None) -> Format:
    if named is not None:
        return FORMATS[one_of("input_format", named.lower() if isinstance(named, str) else named, FORMATS)]
    if found := next((each for each in FORMATS.values() if each.claims(file)), None):
        return found
    known = "; ".join(f"{each.name} ({each.summary})" for each in FORMATS.values())
    kind = None if file.is_folder else foreign_kind(file.data, file.encoding)
    problem = f"this is in no known format. {kind}" if kind else "this is in no known format."
    raise InputError(
        f"{problem} The formats are {known}. If it is in one of them, name it with ",
        Setting("input_format"),
        ".",
        place=file.name,
    )


def read_file(  # type: ignore[misc]
    source: Source,
    tag_column: str | int | None = None,
    id2label: Any = None,
    notify: Callable[[str], None] | None = None,
    **options: Unpack[FileKeywords],
) -> Corpus:
    """Reads one side.

    Args:
        source: the path of a file or a folder, "-" for standard input, or a file's bytes.
        tag_column: the annotations' column (a number from 1 or a heading) or key, where the rules leave a choice.
        id2label: the names of label ids.
        notify: is given each notice, which is otherwise a warning.
        options: `input_format`, `encoding` and `unit`; `token_column`, `text_column`, `id_column` and
            `document_column` for unusual names; `tag_format`, `suffix` and `type_map`, which tell what is a tag.

    Returns:
        The annotations with their words, ids and places in the file.

    Raises:
        InputError: where the file cannot be read in exactly one way. It names the line and what to do.
    """
    with warnings_sent_to(notify):
        return read_side(source, None, {**options, "tag_column": tag_column, "id2label": id2label})


def read_sides(references: Source, predictions: Source | None, options: Mapping[str, Any]) -> list[Corpus]:
    """The references and the predictions, as they stand in their files."""
    if predictions is not None:
        return read_against(references, [predictions], options)
    fields = [reading_options(options).for_side("tag_column", side) for side in SIDES]
    if fields[0] is not None and fields[0] == fields[1]:
        raise InputError(
            "A file on its own needs a column or key for each side, as in ", Setting("tag_column", (2, 3)), "."
        )
    return _read(references, SIDES, options)


def read_side(source: Source, side: str | None, options: Mapping[str, Any]) -> Corpus:
    return _read(source, [side], options)[0]


def as_read(source: Source | Corpus, options: Mapping[str, Any]) -> Corpus:
    source = adopted(source)
    return source if isinstance(source, Corpus) else read_side(source, None, options)


def open_side(source: Source, side: str, options: Mapping[str, Any]) -> InputFile:
    """For a look at a file before it is read, since standard input can be opened only once."""
    return as_input_file(source, reading_options(only(["encoding"], options)).for_side("encoding", side))


def told_apart(names: Sequence[str]) -> list[str]:
    """A name that occurs more than once gets its place in the list."""
    return [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]


def paths_read(source: Source) -> list[Path]:
    """Every file that reading the source might open, in any format."""
    file = as_input_file(source)
    if file.path is None or not file.path.exists():
        return []
    return [file.path, *(path for each in FORMATS.values() for path in each.companions(file))]


def read_against(references: Source, systems: Sequence[Source], options: Mapping[str, Any]) -> list[Corpus]:
    """The references and then each system. Errors and notices come in that order.

    Small files are read two at a time, since Arrow lets go of the interpreter. Large ones would double the memory.
    """

    def read(file: Source, side: str, against: Callable[[], Corpus | None]) -> tuple[Corpus, list[Notice]]:
        with collect_warnings() as notices:
            return _read(file, [side], options, against)[0], notices

    if [references, *systems].count("-") > 1:
        raise InputError("Standard input can be read only once. Name a file for the other side.")
    references = _arrived(references, REFERENCES, options)
    systems = [_arrived(system, PREDICTIONS, options) for system in systems]
    if _is_large(references):
        expected = _read(references, [REFERENCES], options)[0]
        return [expected, *(_read(each, [PREDICTIONS], options, lambda: expected)[0] for each in systems)]
    corpora, pool = [], ThreadPoolExecutor(2)
    try:
        first = pool.submit(read, references, REFERENCES, lambda: None)
        for reading in [first, *(pool.submit(read, each, PREDICTIONS, lambda: first.result()[0]) for each in systems)]:
            corpus, notices = reading.result()
            corpora.append(corpus)
            for notice in notices:
                give_notice(*notice.args)
    finally:
        pool.shutdown(cancel_futures=True)
    return corpora


def _arrived(source: Source, side: str, options: Mapping[str, Any]) -> Source:
    """Waits here for what comes through a pipe, since Ctrl-C cannot stop another thread from waiting."""
    file = open_side(source, side, options)
    if file.path is None or file.path.is_fifo() or file.path.is_char_device():
        _ = file.data
        return file
    return source  # a path, so that its bytes are let go once it is read


def _is_large(source: Source) -> bool:
    file = as_input_file(source)
    return (file.path.stat().st_size if file.path and file.path.is_file() else 0) > _SIDE_BY_SIDE_BYTES


@explain_memory_errors()
def _read(
    source: Source,
    sides: Sequence[str | None],
    options: Mapping[str, Any],
    references: Callable[[], Corpus | None] = lambda: None,
) -> list[Corpus]:
    reading = reading_options(options)
    file = as_input_file(source, reading.for_side("encoding", sides[0]))
    input_format = format_of(file, reading.for_side("input_format", sides[0]))
    wanted = [Wanted(side, reading.for_side("tag_column", side)) for side in sides]
    request = Request(wanted, reading, references)
    if not input_format.takes_records:
        refuse_records(file.name, request)
    corpora = input_format.read(file, request)
    if len(corpora) < len(sides):
        raise InputError(f"{file.name} holds one side only. Name the references and then the predictions.")
    if request.named("id_column"):
        corpora = [corpus.with_origin(is_id_named=True) for corpus in corpora]
    return [with_reading_options(corpus, side, reading) for corpus, side in zip(corpora, sides)]


def warnings_sent_to(notify: Callable[[str], None] | None) -> AbstractContextManager[None]:
    return nullcontext() if notify is None else redirect_warnings(lambda notice: notify(str(notice)))
