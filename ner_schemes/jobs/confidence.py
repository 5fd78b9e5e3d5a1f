"""The jobs that need no references: draw a sheet, audit it, and learn which predictions to keep."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.align.files import read_joined
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.formats.read_file import open_side, read_side
from ner_schemes.formats.records.answers import CONFIDENCE
from ner_schemes.formats.records.json_files import JSON, record_table
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import DEFAULTS, OPTIONS, Options, only, split_options
from ner_schemes.review.calibration import CalibrationReport, cross_validate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.extractions import extraction_table
from ner_schemes.review.filtering import kept_records
from ner_schemes.review.precision import Audit, audit
from ner_schemes.review.sampling import sample
from ner_schemes.review.sheets import is_sheet, read_rows, read_sheets, sheet_text
from ner_schemes.review.tables import Row, RowTable, as_table

_ID = "extraction_id"


class Loaded(NamedTuple):
    rows: RowTable | list[Row]
    corpus: Corpus | None = None  # None where the file already held a row for each extraction
    is_json: bool = True
    options: Options = DEFAULTS  # those that `corpus` was read with


def draw_sheet(predictions: Source, path: str | Path | None, settings: Settings) -> list[Row]:
    options = only(OPTIONS, settings)
    file = open_side(predictions, PREDICTIONS, options)
    rows, corpus, *_ = _load(file, settings.get("group_by"), options, {})
    if corpus is not None and not corpus.has_words:
        raise InputError(f"{file.name} holds no text for raters to read. Add text or tokens to its records.")
    del file, corpus  # they hold the file's bytes
    return sample(rows, path, **only(("sentences", "per_group", "raters", "seed"), settings))


def audit_sheets(sheets: Sequence[Source], key: Source | None, settings: Settings) -> Audit:
    files = [open_side(sheet, REFERENCES, settings) for sheet in sheets]
    keywords = only(("interval", "confidence_level", "min_accuracy"), settings)
    return audit(files, key=_key(key, settings), **keywords)


def learn_confidence(
    judged: Sequence[Source], key: Source | None, settings: Settings
) -> tuple[CalibrationReport, Estimator]:
    """From judged sheets, or from the references and the predictions."""
    rows = _load_judged(judged, settings.get("scheme", "strict"), only(OPTIONS, settings))
    keywords = only(("features", "categorical", "precision", "seed", "min_accuracy"), settings)
    report, estimator, *_ = cross_validate(rows, key=_key(key, settings), **keywords)
    estimator.options = type_options(settings)
    return report, estimator


def filter_file(estimator: Estimator | None, predictions: Source, settings: Settings) -> tuple[str, str, Loaded]:
    """The text of the kept predictions, how many they are in words, and the file as it was read."""
    options = only(OPTIONS, settings)
    if estimator is not None:
        loaded = _load(predictions, None, options, estimator.options)
        kept = estimator.filter(loaded.rows, settings.get("threshold"))
    elif ("threshold" in settings) == ("min_score" in options):
        raise InputError("Give an estimator, or one of ", Setting("threshold"), " and ", Setting("min_score"), ".")
    else:
        loaded = _load(predictions, None, {"min_score": settings.get("threshold"), **options}, {})
        kept = as_table(loaded.rows).only_extractions().rows()
    return _kept_text(loaded, kept), _describe_kept(loaded, kept), loaded


def type_options(settings: Settings) -> dict[str, Any]:
    """Those that an estimator keeps from its training."""
    return {name: settings[name] for name in ("entity_types", "type_map") if name in settings}


def holds_sheet(file: InputFile) -> bool:
    return not file.is_folder and not JSON.claims(file) and is_sheet(file)


def _key(source: Source | None, settings: Settings) -> InputFile | None:
    return open_side(source, REFERENCES, settings) if source else None


def _load(source: Source, group_by: str | None, options: Settings, defaults: Settings) -> Loaded:
    """Entity predictions in any format, for which the `defaults` hold, or rows that have an `extraction_id`."""
    file = open_side(source, PREDICTIONS, options)
    if (rows := _rows_in(file)) is not None:
        _refuse_options(options, file)
        return Loaded([_grouped(row, group_by) for row in rows] if group_by else rows, is_json=JSON.claims(file))
    for_files, for_scoring = split_options({**defaults, **options})
    corpus = read_side(file, PREDICTIONS, for_files)
    if not group_by and corpus.meta and "group" in corpus.meta.names:
        group_by = "group"
    ids = list(map(str, corpus.ids or ()))
    table = extraction_table(
        predictions=corpus.replaced(meta=None),  # which would keep the whole file in memory
        ids=ids if len(set(ids)) == len(corpus) else None,
        groups=corpus.field(group_by) if group_by else None,
        **for_scoring,
    )
    return Loaded(table, corpus, options=DEFAULTS.updated(**for_scoring))


def _load_judged(sources: Sequence[Source], scheme: str, options: Settings) -> RowTable | list[Row]:
    """Judged sheets, or the references and the predictions, in two files or one."""
    first = open_side(sources[0], REFERENCES, options)
    others = [open_side(source, PREDICTIONS, options) for source in sources[1:]]
    if holds_sheet(first):
        _refuse_options(options, first)
        return read_sheets(first, *others)
    if len(others) > 1:
        raise InputError(f"Name either judged sheets, which have an {_ID} column, or references and predictions.")
    for_files, for_scoring = split_options(options)
    references, predictions = map(Corpus.without_records, read_joined(first, others[0] if others else None, for_files))
    del first, others  # they hold the files' bytes
    return extraction_table(predictions=predictions, references=references, scheme=scheme, **for_scoring)


def _rows_in(file: InputFile) -> list[Row] | None:
    """None for a file of entity predictions."""
    if not JSON.claims(file):
        return read_rows(file, (_ID,)) if holds_sheet(file) else None
    # This spares parsing every record in search of a key that the file never mentions.
    is_mentioned = _ID in file.text if file.encoding else _ID.encode() in file.data
    if not is_mentioned or _ID not in (table := record_table(file)).values.keys:
        return None
    return [{**record, "_place": table.place(index)} for index, record in enumerate(table.records)]


def _refuse_options(options: Settings, file: InputFile) -> None:
    if name := next((name for name in options if name != "encoding"), None):
        problem = f"{file.name} holds rows of extractions, to which "
        raise InputError(problem, Setting(name), " does not apply. Leave it out.")


def _grouped(row: Row, key: str) -> Row:
    holder = row["meta"] if key not in row and isinstance(row.get("meta"), dict) else row
    if key not in holder:
        raise InputError(f"there is no {quoted(key)} to group by. Give every row one.", place=row["_place"])
    return row | {"group": holder[key]}


def _kept_text(loaded: Loaded, kept: Sequence[Row]) -> str:
    if not loaded.is_json:
        return sheet_text(kept, [*as_table(loaded.rows).names(), CONFIDENCE])
    if loaded.corpus is None:
        records = [{key: value for key, value in row.items() if key != "_place"} for row in kept]
    else:
        records = kept_records(loaded.corpus, kept, loaded.options)
    return "".join(json.dumps(record) + "\n" for record in records)


def _describe_kept(loaded: Loaded, kept: Sequence[Row]) -> str:
    types = loaded.options.entity_types
    others = f" Types other than {', '.join(types)} were left out." if types else ""
    spans = loaded.corpus.spans if loaded.corpus and loaded.options.min_score is not None else None
    total = len(as_table(loaded.rows).only_extractions() if spans is None else spans.type)
    return f"Kept {len(kept):,} of {total:,} extractions.{others}"
