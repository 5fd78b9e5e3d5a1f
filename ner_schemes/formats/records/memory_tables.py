"""Reads a table that is already in memory, such as a Dataset or a DataFrame, by the rules for records."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ner_schemes.checks import one_of
from ner_schemes.corpus.containers import is_ordered
from ner_schemes.corpus.corpus import Corpus, with_reading_options
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import as_plain
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.interface import Request, RequestedCorpus, refuse_records
from ner_schemes.formats.records.arrow_columns import read_arrow
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.formats.records.table import RecordTable, as_json_scalar, is_id_key
from ner_schemes.messages import PREDICTIONS, SIDES, InputError, quoted
from ner_schemes.options import READ_FILE_OPTIONS, reading_options

_NAME = "the table"
_TABLE_OPTIONS = [name for name in READ_FILE_OPTIONS if name not in ("input_format", "encoding", "records")]


@document_arguments(_TABLE_OPTIONS)
def corpus_of_table(
    table: Any,
    tag_column: str | None = None,
    *,
    side: str | None = None,
    **options: Any,
) -> Corpus:
    """Read the annotations in a Dataset, a DataFrame or a list of dicts.

    The columns are chosen by their names and contents, in the same way as the keys of a JSON file.

    Args:
        table: A `datasets.Dataset`, a pandas DataFrame, an Arrow table, a list of dicts, or a dict with a list for
            each column. It has a row for each sentence, or a row for each entity.
        tag_column: The column that holds the annotations, if the table has several.
        side: "references" prefers a column with a name such as "gold", and "predictions" a name such as "pred".

    Returns:
        A `Corpus` with the annotations, and with the table's `texts`, `tokens`, `ids` and `documents`. The other
        columns are in its `meta`. The ids of a ClassLabel column get their names.

    Raises:
        InputError: If the table cannot be read, or can be read in more than one way. The message names the row,
            counted from 1.

    Examples:
        >>> corpus_of_table([{"tokens": ["in", "Oslo"], "ner_tags": ["O", "B-LOC"]}])[0]
        ['O', 'B-LOC']

    See Also:
        `read_file` reads a file, and `Corpus` takes plain lists.
    """
    requested = RequestedCorpus(one_of("side", side, SIDES) if side else None, tag_column)
    return read_table(table, Request([requested], reading_options(options)))


def read_table(table: Any, request: Request) -> Corpus:
    """Read one corpus from a table. A Dataset is read through Arrow, unless it has a custom transform."""
    refuse_records(_NAME, request)
    is_dataset_dict = isinstance(table, Mapping) and all(hasattr(split, "features") for split in table.values())
    if is_dataset_dict and table:
        raise InputError(f'The dataset has the splits {quoted(list(table))}. Choose one, as in dataset["test"].')
    items = Items(Origin(_NAME, "table", counted="row"))
    is_dataset = hasattr(table, "format") and hasattr(table, "with_format")
    if is_dataset and table.format["type"] != "custom":
        corpora = read_arrow(table.with_format("arrow")[:], items, request, table.features.to_dict())
    elif hasattr(table, "to_batches"):  # an Arrow table
        corpora = read_arrow(table, items, request, features=None)
    else:
        records = _as_records(table, request)
        corpora = read_records(RecordTable.of(records, items.replaced(lines=np.arange(len(records)) + 1)), request)
    return with_reading_options(corpora[0], request.corpora[0].name, request.options)


def _as_records(table: Any, request: Request) -> list[Any]:
    """Return a new dict for each row of a DataFrame, a dict of lists or a list of dicts.

    A DataFrame is not converted to Arrow, because Arrow has no type for a mixed tuple such as (0, 4, "LOC").
    """
    if hasattr(table, "notna") and hasattr(table, "columns"):  # a DataFrame
        if table.index.name not in (None, *table.columns):  # as after set_index("id")
            table = table.reset_index()
        table = table.astype(object).where(table.notna(), None).rename(columns=str).to_dict("records")
    elif isinstance(table, Mapping):
        columns = [column for column in table.values() if hasattr(column, "__len__") and not isinstance(column, str)]
        if len(columns) < len(table) or len(set(map(len, columns))) != 1:
            raise InputError(
                "A table that is a dict must have an equally long list for each column, as in "
                '{"tags": [["O"], ["B-LOC"]]}. If the dict is a single record, put it in a list.'
            )
        table = [dict(zip(table, row)) for row in zip(*columns)]

    may_be_null = request.corpora[0].name == PREDICTIONS  # None is a prediction that failed
    rows = table if is_ordered(table) else ()
    records: list[Any] = [{} if row is None and may_be_null else as_plain(row) for row in rows]
    if not records or not all(isinstance(record, dict) for record in records):
        raise InputError("The table must be a Dataset, a DataFrame or a list of dicts, with a row for each sentence.")
    id_keys = [key for key in set().union(*records) if isinstance(key, str) and is_id_key(key, request)]
    for record in records:
        record.update((key, as_json_scalar(record[key])) for key in id_keys if key in record)
    return records
