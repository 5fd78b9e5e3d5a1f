"""A whole table that is already in memory, read by the rules for records."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ner_schemes.checks import one_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Request, Wanted
from ner_schemes.formats.reading import with_unit_and_labels
from ner_schemes.formats.records.arrow_tables import read_arrow
from ner_schemes.formats.records.dialects import read_in_dialect
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import SIDES, InputError, quoted
from ner_schemes.options import reading_options

_NAME, _FORMAT = "the table", "table"


def corpus_of_table(
    table: Any,
    tag_column: str | None = None,
    *,
    side: str | None = None,
    token_column: str | None = None,
    text_column: str | None = None,
    id_column: str | None = None,
    document_column: str | None = None,
    **options: Any,
) -> Corpus:
    """Reads one side from a table, choosing its columns as the keys of a JSON file are chosen.

    Args:
        table: a `datasets.Dataset`, a pandas DataFrame, an Arrow table, or a list of dicts.
        tag_column: the annotations' column, where the rules leave a choice.
        side: "references" or "predictions", to prefer a column that is named for that side.
        token_column, text_column, id_column, document_column: for unusual names.
        options: `id2label` and `unit`; `tag_format`, `suffix` and `type_map`, which tell what is a tag.

    Returns:
        The annotations with their words, ids and other columns. ClassLabel ids have their names.

    Raises:
        InputError: where the table cannot be read in exactly one way. It names the row, counted from 1.

    >>> corpus_of_table([{"tokens": ["in", "Oslo"], "ner_tags": ["O", "B-LOC"]}])[0]
    ['O', 'B-LOC']
    """
    reading = reading_options(options)
    wanted = [Wanted(side and one_of("side", side, SIDES), tag_column)]
    request = Request(wanted, reading, lambda: None, token_column, text_column, id_column, document_column)
    if isinstance(table, Mapping) and all(hasattr(each, "features") for each in table.values()):
        raise InputError(f"{_NAME} holds the splits {quoted(list(table))}. Give one of them.")
    if hasattr(table, "format") and hasattr(table, "with_format") and table.format["type"] != "custom":
        corpora = read_arrow(table.with_format("arrow")[:], _NAME, _FORMAT, request, table.features.to_dict())
    elif hasattr(table, "to_batches"):
        corpora = read_arrow(table, _NAME, _FORMAT, request)
    else:
        records = _records(table)
        items = Items(Origin(_NAME, _FORMAT, "row"), lines=np.arange(len(records)) + 1, records=records)
        corpora = read_in_dialect(RecordTable(Values(records), items), request)
    return with_unit_and_labels(corpora[0], side, reading)


def _records(table: Any) -> list[Any]:
    """A DataFrame does not go through Arrow, which has no type for (0, 4, "LOC")."""
    if hasattr(table, "notna") and hasattr(table, "columns"):
        table = table.astype(object).where(table.notna(), None).rename(columns=str).to_dict("records")
    records = list(map(_as_json, table)) if hasattr(table, "__iter__") else []
    if not records or not all(isinstance(each, dict) for each in records):
        raise InputError(f"{_NAME} must be a Dataset, a DataFrame or a list of dicts, with a row for each sentence.")
    return records


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(value) if set(map(type, value)) <= {str, int} else list(map(_as_json, value))
    return value
