"""Reads predictions as a table with one row for each extraction (a predicted entity), for sampling and filtering."""

from typing import NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.formats.read_file import open_input, read_corpus
from ner_schemes.formats.records.json_files import JSON, read_record_table
from ner_schemes.jobs.progress import READING, report_step
from ner_schemes.jobs.settings import ONE_FILE_SETTINGS, Settings, library_options
from ner_schemes.messages import PREDICTIONS, InputError, Setting, quoted
from ner_schemes.options import DEFAULTS, Options, split_options
from ner_schemes.review.extractions import extraction_table
from ner_schemes.review.sheets import is_sheet, read_rows
from ner_schemes.review.tables import Row, RowTable

EXTRACTION_ID = "extraction_id"
EXTRACTION_SETTINGS = ONE_FILE_SETTINGS | library_options("entity_types", "min_score")


class Extractions(NamedTuple):
    """Holds the extractions of one file, and how the file was read."""

    rows: RowTable | list[Row]
    corpus: Corpus | None = None  # None if the file already had a row for each extraction
    is_json: bool = True
    options: Options = DEFAULTS  # the options that `corpus` was read with


def read_extractions(source: Source, group_by: str | None, options: Settings, defaults: Settings) -> Extractions:
    """Read predictions in any format, or a file whose rows each have an `extraction_id`.

    Args:
        source: The file.
        group_by: The key or column that holds each item's group.
        options: The options that the user gave. With a file of extraction rows, only `encoding` is allowed.
        defaults: The options to read predictions with, where `options` does not set them.
    """
    report_step(READING)
    file = open_input(source, PREDICTIONS, options)
    if (rows := _read_extraction_rows(file)) is not None:
        refuse_options(options, file)
        if group_by:
            rows = [_with_group(row, group_by) for row in rows]
        return Extractions(rows, is_json=JSON.claims(file))
    file_options, scoring_options = split_options({**defaults, **options})
    corpus = read_corpus(file, PREDICTIONS, file_options)
    if not group_by and corpus.meta and "group" in corpus.meta.names:
        group_by = "group"
    ids = list(map(str, corpus.ids or ()))
    table = extraction_table(
        predictions=corpus.replaced(meta=None),  # `meta` would keep the whole file in memory
        ids=ids if len(set(ids)) == len(corpus) else None,  # Ids are used only if each item has a different id.
        groups=corpus.field(group_by) if group_by else None,
        **scoring_options,
    )
    return Extractions(table, corpus, options=DEFAULTS.updated(**scoring_options))


def holds_sheet(file: InputFile) -> bool:
    """Tell whether a file is a review sheet, which is a CSV file or a workbook with an `extraction_id` column."""
    return not file.is_folder and not JSON.claims(file) and is_sheet(file)


def refuse_options(options: Settings, file: InputFile) -> None:
    """Refuse every option but `encoding` for a file of extraction rows, because they would have no effect."""
    if unused := [name for name in options if name != "encoding"]:
        problem = f"{file.name} already has a row for each extraction, so "
        raise InputError(problem, Setting(unused[0]), " does not apply to it. Leave it out.")


def _read_extraction_rows(file: InputFile) -> list[Row] | None:
    """Return the rows of a file that has one for each extraction, or None for any other file."""
    if not JSON.claims(file):
        return read_rows(file, (EXTRACTION_ID,)) if holds_sheet(file) else None
    # Searching the text first saves parsing every record of a file that does not contain the key.
    contains_key = EXTRACTION_ID in file.text if file.encoding else EXTRACTION_ID.encode() in file.data
    if not contains_key:
        return None
    table = read_record_table(file)
    if EXTRACTION_ID not in table.values.keys:
        return None
    return [{**record, "_place": table.place(index)} for index, record in enumerate(table.records)]


def _with_group(row: Row, key: str) -> Row:
    """Copy the value of a key to "group". The key may be in the row itself or in its "meta"."""
    fields = row["meta"] if key not in row and isinstance(row.get("meta"), dict) else row
    if key not in fields:
        problem = f"this row has no {quoted(key)} to group by. Add {quoted(key)} to every row."
        raise InputError(problem, place=row["_place"])
    return row | {"group": fields[key]}
