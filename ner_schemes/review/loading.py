"""Extractions from files."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ner_schemes.align.files import read_joined
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.formats.reading import open_side, read_side
from ner_schemes.formats.records.json_files import JSON, record_table
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import DEFAULTS, Options, split_options
from ner_schemes.review.extractions import extraction_table
from ner_schemes.review.sheets import is_sheet, read_rows, read_sheets
from ner_schemes.review.tables import Row, RowTable

_ID = "extraction_id"
_TYPE_OPTIONS = ("entity_types", "type_map")


class Loaded(NamedTuple):
    table: RowTable
    corpus: Corpus | None = None  # None where the file already held a row for each extraction
    is_json: bool = True
    options: Options = DEFAULTS  # those that `corpus` was read with


def load_extractions(
    source: Source, group_by: str | None, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Loaded:
    """Reads entity predictions in any format, or rows that have an `extraction_id`.

    Args:
        source: a file or a folder.
        group_by: the key or column that holds each sentence's group. Left out, it is "group" if there is one.
        options: file and scoring options.
        defaults: those that hold for entity predictions where `options` has none.

    Returns:
        The rows, and what is needed to write the predictions back.

    Raises:
        InputError: for a file that cannot be read, a missing group, or an option that does not apply to rows.
    """
    file = open_side(source, PREDICTIONS, options)
    is_json = JSON.claims(file)
    rows = _json_rows(file) if is_json else read_rows(file, (_ID,)) if holds_sheet(file) else None
    if rows is not None:
        _refuse_options(options, file)
        return Loaded(RowTable([_grouped(row, group_by) for row in rows] if group_by else rows), is_json=is_json)
    for_files, for_scoring = split_options({**defaults, **options})
    corpus = read_side(file, PREDICTIONS, for_files)
    if not group_by and corpus.meta and "group" in corpus.meta.names:
        group_by = "group"
    ids = list(map(str, corpus.ids or ()))
    table = extraction_table(
        predictions=corpus,
        ids=ids if len(set(ids)) == len(corpus) else None,
        groups=corpus.field(group_by) if group_by else None,
        **for_scoring,
    )
    return Loaded(table, corpus, options=DEFAULTS.updated(**for_scoring))


def load_judged(sources: Sequence[Source], scheme: str, options: Mapping[str, Any]) -> RowTable:
    """Reads judged sheets, or references and predictions.

    Args:
        sources: the sheets, or the two sides, or one file that holds both.
        scheme: decides which predictions the references make correct.
        options: file and scoring options.

    Returns:
        Rows with a `judgement`.

    Raises:
        InputError: for a file that cannot be read, or an option that does not apply to sheets.
    """
    first = open_side(sources[0], REFERENCES, options)
    others = [open_side(source, PREDICTIONS, options) for source in sources[1:]]
    if holds_sheet(first):
        _refuse_options(options, first)
        return RowTable(read_sheets(first, *others))
    if len(others) > 1:
        raise InputError(f"Name either judged sheets, which have an {_ID} column, or references and predictions.")
    for_files, for_scoring = split_options(options)
    references, predictions = map(Corpus.without_records, read_joined(first, others[0] if others else None, for_files))
    del first, others  # they hold the files' bytes
    return extraction_table(predictions=predictions, references=references, scheme=scheme, **for_scoring)


def load_for_raters(source: Source, group_by: str | None, options: Mapping[str, Any]) -> RowTable:
    """As `load_extractions`, but it refuses predictions that come with no words."""
    file = open_side(source, PREDICTIONS, options)
    rows, corpus, *_ = load_extractions(file, group_by, options, {})
    if corpus is not None and not corpus.has_words:
        raise InputError(f"{file.name} holds no text for raters to read. Add text or tokens to its records.")
    return rows


def type_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that an estimator keeps from its training."""
    return {name: options[name] for name in _TYPE_OPTIONS if name in options}


def holds_sheet(file: InputFile) -> bool:
    return not file.is_folder and not JSON.claims(file) and is_sheet(file)


def _holds(file: InputFile, text: str) -> bool:
    """Spares parsing every record in search of a key that the file never mentions."""
    return text in file.text if file.encoding else text.encode() in file.data


def _json_rows(file: InputFile) -> list[Row] | None:
    if not _holds(file, _ID):
        return None
    table = record_table(file)
    if _ID not in table.values.keys:
        return None
    return [{**record, "_place": table.place(index)} for index, record in enumerate(table.records)]


def _refuse_options(options: Mapping[str, Any], file: InputFile) -> None:
    if name := next((name for name in options if name != "encoding"), None):
        raise InputError(
            f"{file.name} holds rows of extractions, to which ", Setting(name), " does not apply. Leave it out."
        )


def _grouped(row: Row, key: str) -> Row:
    holder = row["meta"] if key not in row and isinstance(row.get("meta"), dict) else row
    if key not in holder:
        raise InputError(f"there is no {quoted(key)} to group by. Give every row one.", place=row["_place"])
    return row | {"group": holder[key]}
