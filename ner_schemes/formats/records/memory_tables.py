"""A whole table that is already in memory, read by the rules for records."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ner_schemes.checks import one_of
from ner_schemes.corpus.containers import is_ordered
from ner_schemes.corpus.corpus import Corpus, with_reading_options
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import as_plain
from ner_schemes.formats.interface import Request, Wanted, refuse_records
from ner_schemes.formats.records.arrow_files import read_arrow
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import PREDICTIONS, SIDES, InputError, quoted
from ner_schemes.options import reading_options

_NAME = "the table"


def corpus_of_table(
    table: Any,
    tag_column: str | None = None,
    *,
    side: str | None = None,
    **options: Any,
) -> Corpus:
    """Reads one side from a table, choosing its columns as the keys of a JSON file are chosen.

    Args:
        table: a `datasets.Dataset`, a pandas DataFrame, an Arrow table, or a list of dicts. It has a row for each
            sentence, or one for each entity.
        tag_column: the annotations' column, where the rules leave a choice.
        side: "references" or "predictions", to prefer a column that is named for that side.
        options: `token_column`, `text_column`, `id_column` and `document_column` for unusual names; `id2label`,
            `unit`, `ends` and `span_keys`; `tag_format`, `suffix` and `type_map`, which tell what is a tag.

    Returns:
        The annotations with their words, ids and other columns. ClassLabel ids have their names.

    Raises:
        InputError: where the table cannot be read in exactly one way. It names the row, counted from 1.

    >>> corpus_of_table([{"tokens": ["in", "Oslo"], "ner_tags": ["O", "B-LOC"]}])[0]
    ['O', 'B-LOC']
    """
    wanted = [Wanted(side and one_of("side", side, SIDES), tag_column)]
    return read_table(table, Request(wanted, reading_options(options)))


def read_table(table: Any, request: Request) -> Corpus:
    refuse_records(_NAME, request)
    items = Items(Origin(_NAME, "table", "row"))
    if isinstance(table, Mapping) and table and all(hasattr(each, "features") for each in table.values()):
        raise InputError(f'The dataset has the splits {quoted(list(table))}. Choose one, as in dataset["test"].')
    if hasattr(table, "format") and hasattr(table, "with_format") and table.format["type"] != "custom":
        corpora = read_arrow(table.with_format("arrow")[:], items, request, table.features.to_dict())
    elif hasattr(table, "to_batches"):
        corpora = read_arrow(table, items, request, None)
    else:
        records = _records(table, request.wanted[0].side == PREDICTIONS)
        corpora = read_records(RecordTable.of(records, items.replaced(lines=np.arange(len(records)) + 1)), request)
    return with_reading_options(corpora[0], request.wanted[0].side, request.options)


def _records(table: Any, may_be_null: bool) -> list[Any]:
    """A DataFrame does not go through Arrow, which has no type for (0, 4, "LOC")."""
    if hasattr(table, "notna") and hasattr(table, "columns"):
        if table.index.name not in (None, *table.columns):  # as after set_index("id")
            table = table.reset_index()
        table = table.astype(object).where(table.notna(), None).rename(columns=str).to_dict("records")
    elif isinstance(table, Mapping):
        columns = [each for each in table.values() if hasattr(each, "__len__") and not isinstance(each, str)]
        if len(columns) < len(table) or len(set(map(len, columns))) != 1:
            raise InputError("A dict must have a list for each column, all equally long. Wrap one record in a list.")
        table = [dict(zip(table, row)) for row in zip(*columns)]
    records: list[Any] = (
        [{} if each is None and may_be_null else as_plain(each) for each in table] if is_ordered(table) else []
    )
    if not records or not all(isinstance(each, dict) for each in records):
        raise InputError(f"{_NAME} must be a Dataset, a DataFrame or a list of dicts, with a row for each sentence.")
    return records
