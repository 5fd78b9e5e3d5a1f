"""Extractions from files."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ner_schemes.formats.reading import Source, TagColumn, Text, is_folder, is_json, load, read_files, read_side
from ner_schemes.formats.records import parse_records
from ner_schemes.formats.source import Annotated, Notify, located
from ner_schemes.messages import PREDICTIONS, quoted
from ner_schemes.review.extractions import Row, extractions
from ner_schemes.review.sheets import is_sheet, read_rows, read_sheets
from ner_schemes.scoring.options import DEFAULTS, Options


class Loaded(NamedTuple):
    rows: list[Row]
    file: Annotated | None = None  # None where the file already held a row for each extraction
    is_json: bool = True
    options: Options = DEFAULTS  # those that `file` was read with


def load_extractions(
    source: Source,
    group_by: str | None,
    tag_column: str | None,
    options: Mapping[str, Any],
    notify: Notify,
    defaults: Mapping[str, Any],
) -> Loaded:
    """From entity predictions in any format, to which `defaults` apply, or from rows that have an `extraction_id`."""
    if not is_folder(source):
        source = text = load(source)
        as_json = is_json(text)
        if ('"extraction_id"' in text.content[:100_000]) if as_json else is_sheet(text):
            _refuse_options(options, text)
            rows = parse_records(text.content, text.name) if as_json else read_rows(text, ("extraction_id",))
            if group_by:
                rows = [row | {"group": group} for row, group in zip(rows, _groups(rows, group_by, text.name))]
            return Loaded(rows, is_json=as_json)
    options = {**defaults, **options}
    file = read_side(source, PREDICTIONS, tag_column, options.get("id2label"), notify)
    file.announce("tags" if file.spans is None else "spans", notify)
    group_by = group_by or ("group" if file.records and "group" in file.records[0] else None)
    groups = _groups(file.records, group_by, file.name) if group_by else None
    has_own_ids = file.ids is not None and len(set(file.ids)) == len(file)
    with located({PREDICTIONS: file}):
        rows = extractions(
            predictions=file.tags if file.spans is None else file.spans,
            texts=file.texts,
            tokens=file.tokens,
            ids=file.ids if has_own_ids else None,
            groups=groups,
            **options,
        )
    return Loaded(rows, file, options=DEFAULTS.updated(**options))


def load_judged(
    sources: Sequence[Source], scheme: str, tag_column: TagColumn, options: Mapping[str, Any], notify: Notify
) -> list[Row]:
    """From judged sheets, or from references and predictions."""
    opened = [source if is_folder(source) else load(source) for source in sources]
    if isinstance(opened[0], Text) and is_sheet(opened[0]):
        _refuse_options(options, opened[0])
        return read_sheets(*opened)
    if len(opened) > 2:
        raise ValueError(
            "Name either judged sheets, which have an extraction_id column, or references and predictions."
        )
    aligned = read_files(opened[0], opened[1] if opened[1:] else None, tag_column, options.get("id2label"), notify)
    with located(aligned.files):
        return extractions(**aligned.sides, **aligned.words, scheme=scheme, **options)


def _refuse_options(options: Mapping[str, Any], text: Text) -> None:
    if options:
        raise ValueError(
            f"{text.name} holds rows of extractions, to which {next(iter(options))} does not apply. Leave it out."
        )


def _groups(records: Sequence[Row] | None, key: str, name: str) -> list[Any]:
    holders = [
        record["meta"] if key not in record and isinstance(record.get("meta"), dict) else record
        for record in records or ()
    ]
    lacking = next((index for index, record in enumerate(holders) if key not in record), None)
    if not holders or lacking is not None:
        raise ValueError(
            f"{name}, record {(lacking or 0) + 1}: there is no {quoted(key)} to group by. Give every record one."
        )
    return [record[key] for record in holders]
