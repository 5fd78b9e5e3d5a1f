"""Holds a file's records by key, and reads what they contain besides annotations: texts, tokens, ids and documents."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from ner_schemes.arrays import Array, flatten, unflatten
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.ids import normalize_ids
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Request
from ner_schemes.formats.literals import parse_printed_list
from ner_schemes.formats.names import CUSTOM_ID, DOCUMENT_NAMES, ID_NAMES, TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.records.keys import is_annotation_key
from ner_schemes.messages import InputError, Part, Setting, quoted

# "document" is left out, because it may hold a text or a document's name. Old versions of doccano write "data".
TEXT_KEYS = (*(name for name in TEXT_NAMES if name not in DOCUMENT_NAMES), "data")
TOKEN_KEYS = (*TOKEN_NAMES, *TEXT_KEYS)
ID_KEYS = (*ID_NAMES, *DOCUMENT_NAMES)
BARE_KEY = "annotations"  # a record that is only a list, such as ["O", "B-LOC"], becomes a dict with this key
_RECORDS_AT_ONCE = 1024
_SAMPLE_SIZE = 20


@dataclasses.dataclass(frozen=True)
class RecordTable:
    """Holds the records that a format has parsed, before any key is chosen.

    Attributes:
        values: A dict for each record.
        items: Where each record stands in its file. `items.records` has the records exactly as they were written.
        label_names: The names of the label ids in each ClassLabel column.
        postponed: For each column that has not been read yet, such as `input_ids` in Parquet, a function that reads it.
    """

    values: Values
    items: Items
    label_names: Mapping[str, list[str] | None] = dataclasses.field(default_factory=dict)
    postponed: Mapping[str, Callable[[], Values]] = dataclasses.field(default_factory=dict)
    _parsed_lists: dict[str, Values] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]], items: Items) -> "RecordTable":
        """Make a table from a list of dicts."""
        return cls(Values(records), items.replaced(records=records))

    @property
    def records(self) -> Sequence[Mapping[str, Any]]:
        return self.items.records or ()

    def place(self, record: int | None = None, position: int | None = None) -> str:
        """Name the file and the line of a record, for a message. `position` is the index of a token or span in it."""
        return self.items.place("", record, position)

    def locate(self, error: InputError) -> InputError:
        """Return the error with the file and line of its record, unless it has a place already."""
        return error.moved(place=error.place or self.place(error.sentence, error.position))

    def other_fields(self, left_out: Collection[str | None]) -> Fields:
        """Return all keys except `left_out` as the items' metadata, each of which is read only when it is needed.

        A nested key gets a path such as "metadata.id" if more than half of the records have it.
        """
        children = {key: values for key, values in self.values.children.items() if key not in left_out}
        columns = dict(children)
        for key, values in children.items():
            if values.kinds == {dict}:
                common_names = (name for name, inner in values.children.items() if len(inner) > len(self.values) / 2)
                columns |= {f"{key}.{name}": values.children[name] for name in common_names}
        id_keys = [path for path, values in columns.items() if values.kinds and values.kinds <= {str, float}]

        # The result outlives this table, so it should not keep the raw records, which are as large as the file. They
        # are needed only if some dict lacks a key: that key's column is then too short to match values with records.
        complete_columns = {
            path: self.column(path) for path, values in columns.items() if len(values) == len(self.values)
        }
        records = self.records if len(complete_columns) < len(columns) else ()
        read = partial(_read_field, complete_columns, self.postponed, records)
        return Fields([*children, *self.postponed], read, len(self.records), id_keys)

    def keys_among(self, names: Sequence[str], *kinds: type) -> list[str]:
        """Return the keys whose name is in `names` and that hold a value of one of `kinds`, in the order of `names`."""
        children = self.values.children
        keys = [key for key in children if plain_name(key) in names and children[key].kinds.intersection(kinds)]
        return sorted(keys, key=lambda key: names.index(plain_name(key)))

    def check_key(self, path: str, option: str) -> str:
        """Check that some record has the key, or path such as choices.0.text, that `option` names. Return it."""
        parent, _, last_key = path.rpartition(".")
        # A key exists even if its value is null in every record.
        exists = path in self.values.children or (bool(parent) and last_key in self.column(parent).children)
        if not exists and not self.column(path).kinds:
            problem = f"there is no key {quoted(path)}, which you gave as ", Setting(option), "."
            found = f" The records have the keys {quoted(list(self.values.children))}."
            raise InputError(*problem, found, place=self.place())
        return path

    def column(self, path: str, as_written: bool = False) -> Values:
        """Return each record's value under a key or path, with None where a record has no value.

        Arrow turns 1 into 1.0 next to 2.5, and gives every dict the keys of all the others. `as_written` avoids that,
        but is much slower.
        """
        values = self.values.children.get(path)
        if values is None and "." not in path:
            return Values.missing(len(self.values))
        if values is None or len(values) < len(self.values):  # a nested path, or a key that some records lack
            values = self.values.at(path)
        return _read_as_written(self.records, path) if as_written or values.may_be_rounded else values

    def lists(self, path: str) -> Values:
        """Return a column in which each list that was saved as a string, such as "['O', 'B-LOC']", is parsed."""
        if path not in self._parsed_lists:
            values = self.column(path)
            if str not in values.kinds:
                return values
            parsed = [parse_printed_list(value) if type(value) is str else value for value in values.to_list()]
            self._parsed_lists[path] = Values(parsed)
        return self._parsed_lists[path]

    def require(self, key: str, values: Values, kinds: Collection[type], expected: str, *advice: Part) -> None:
        """Raise an error for the first value that is missing, or whose Python type is not one of `kinds`.

        `expected` describes a valid value for the message, as in "a list of spans".
        """
        if values.kinds.issubset(kinds) and not values.has_missing:
            return
        for index, value in enumerate(values.to_list()):
            if value is None or not Values([value]).kinds.issubset(kinds):
                found = "missing or null" if value is None else quoted(value)
                raise InputError(f"{quoted(key)} is {found}, but must be {expected}.", *advice, place=self.place(index))

    def read_ids(self, key: str, may_be_missing: Array | None = None) -> Sequence[Any]:
        """Return a column of ids or document names. An id may be missing only where `may_be_missing` is true."""
        values = self.column(key)
        expected = "a string or a number in every record, or in none"
        self.require(key, fill_missing(values, may_be_missing, blank=""), [str, float], expected)
        return normalize_ids(values.to_list())


def _read_field(
    columns: Mapping[str, Values],
    postponed: Mapping[str, Callable[[], Values]],
    records: Sequence[Mapping[str, Any]],
    path: str,
) -> list[Any]:
    """Return one metadata field for all items: from a postponed column, a parsed column, or else the raw records."""
    if path in postponed:
        return postponed[path]().to_list()
    return columns[path].copies() if path in columns else _read_as_written(records, path).to_list()


def _read_as_written(records: Sequence[Mapping[str, Any]], path: str) -> Values:
    """Return a column from the records themselves. Only a batch of records is parsed at a time, to save memory."""
    remaining = iter(records)
    batches = iter(lambda: list(islice(remaining, _RECORDS_AT_ONCE)), [])  # stops at the first empty batch
    return Values(flatten(Values(batch).at(path).to_list() for batch in batches))


def is_documented_key(key: str) -> bool:
    """Return whether a key is a documented name for annotations, texts, tokens or ids."""
    return is_annotation_key(key) or plain_name(key) in (*TOKEN_KEYS, *ID_KEYS)


def is_id_key(key: str, request: Request) -> bool:
    """Return whether a key holds ids or document names, because of its name or because the user says so."""
    return plain_name(key) in ID_KEYS or key in (request.named("id_column"), request.named("document_column"))


def as_json_scalar(value: Any) -> Any:
    """Convert an id such as a Decimal, a UUID or bytes to the string that a JSON or CSV file would hold.

    Examples:
        >>> as_json_scalar(Decimal("7.00")), as_json_scalar(b"doc-1"), as_json_scalar(bytes([255, 1]))
        ('7', 'doc-1', 'ff01')
    """
    if value is None or isinstance(value, str | int | float | list | dict):
        return value
    is_whole_decimal = isinstance(value, Decimal) and value.is_finite() and value == int(value)
    if is_whole_decimal:
        return str(int(value))
    if not isinstance(value, bytes):
        return str(value)
    if (text := value.decode(errors="surrogateescape")).isprintable():
        return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()  # a UUID has 16 bytes


def first_filled_rows(values: Values) -> Array:
    """Return the indexes of the first few rows that hold a value, as a sample for detecting what a column holds."""
    return np.flatnonzero(~values.is_missing())[:_SAMPLE_SIZE]


def fill_missing(values: Values, may_be_missing: Array | None, blank: Any) -> Values:
    """Replace each missing value with `blank`, but only in the rows where `may_be_missing` is true."""
    if may_be_missing is None or not values.has_missing:
        return values
    rows = zip(values.to_list(), may_be_missing.tolist())
    return Values([blank if is_allowed and value is None else value for value, is_allowed in rows])


class ItemKeys(NamedTuple):
    """Names the keys of the items' texts, tokens, documents and ids. All corpora in one file share these keys."""

    text: str | None
    tokens: str | None
    document: str | None
    ids: list[str]  # in order of preference

    def __contains__(self, key: object) -> bool:
        """Tell whether a key is one of these keys, and so cannot hold annotations."""
        return key in (self.text, self.tokens, self.document, *self.ids)


def choose_item_keys(table: RecordTable, request: Request) -> ItemKeys:
    """Choose the keys of the texts, tokens, documents and ids: those that the user named, or else documented ones."""
    taken = {each.tag_column for each in request.corpora}

    def list_keys(option: str, names: Sequence[str], *kinds: type) -> list[str]:
        """Return the key that the option names, or else the unused keys that have one of these names and kinds."""
        if named := request.named(option):
            return [table.check_key(named, option)]
        return [key for key in table.keys_among(names, *kinds) if key not in taken]

    def take_first(option: str, names: Sequence[str], *kinds: type) -> str | None:
        """Return the best key for the option, and mark it as used."""
        key = next(iter(list_keys(option, names, *kinds)), None)
        taken.add(key)
        return key

    text = take_first("text_column", TEXT_KEYS, str)
    tokens = take_first("token_column", TOKEN_KEYS, list)
    if tokens is None:  # the lists may have been saved as strings
        tokens = next((key for key in table.keys_among(TOKEN_NAMES, str) if list in table.lists(key).kinds), None)
    ids = list_keys("id_column", ID_KEYS, str, float)
    return ItemKeys(text, tokens, take_first("document_column", DOCUMENT_NAMES, str, float), ids)


def read_items(table: RecordTable, keys: ItemKeys, request: Request, has_failed: Array | None = None) -> Corpus:
    """Return a corpus with the records' texts, tokens, ids and documents, but with no annotations yet.

    `has_failed` is true for each record whose prediction failed. Such a record may lack its text, tokens and id.
    """
    texts = None
    if keys.text:
        values = fill_missing(table.column(keys.text), has_failed, blank="")
        table.require(keys.text, values, [str], "a string in every record")
        texts = values.to_list()
    id_key, ids = _choose_ids(table, keys.ids, request, has_failed)
    no_tags = CodedRows(np.zeros(0, np.uint8), np.zeros(len(table.values), np.int64), ())
    corpus = corpus_of(
        table.items.with_origin(id_field=id_key),
        no_tags,
        texts=texts,
        tokens=_read_tokens(table, keys.tokens, texts, has_failed) if keys.tokens else None,
        documents=table.read_ids(keys.document, has_failed) if keys.document else None,
    )
    return corpus.replaced(ids=ids, meta=table.other_fields({keys.text, keys.tokens}))


def _read_tokens(table: RecordTable, key: str, texts: list[str] | None, has_failed: Array | None) -> Any:
    """Return each record's tokens. In the file, a token is a string, a number, or a dict with its text or offsets."""
    values = fill_missing(table.lists(key), has_failed, blank=[])
    table.require(key, values, [list], "a list of tokens in every record")
    if values.elements.kinds == {float}:  # read the numbers as written, so that the token 1 does not become 1.0
        return [row or [] for row in table.column(key, as_written=True).to_list()]
    if values.elements.kinds != {dict}:
        return values.as_lists()
    token_texts = values.elements.under("text")
    if token_texts.kinds or texts is None:
        return unflatten(token_texts.to_list(), values.lengths())
    # spaCy's Doc.to_json gives only the tokens' offsets.
    return [[_text_at_offsets(token, text) for token in row] for row, text in zip(values.to_list(), texts)]


def _text_at_offsets(token: dict[str, Any] | None, text: str) -> Any:
    """Return the text of a token such as {"start": 3, "end": 7}. Return any other token as it is."""
    if token and isinstance(token.get("start"), int) and isinstance(token.get("end"), int):
        return text[token["start"] : token["end"]]
    return token


def _choose_ids(
    table: RecordTable, keys: list[str], request: Request, has_failed: Array | None
) -> tuple[str, Sequence[Any] | None]:
    """Choose the key of the items' ids. Return the key and the ids, or ("", None) if there are no ids.

    The first key whose values are unique is chosen. `custom_id` is tried first, and then the key that the references
    use. If every key has repeated values, a key that is clearly meant for ids is still returned. The join with the
    references can then report the repeated ids.
    """
    references = request.references()
    reference_key = request.origin_of_references().id_field
    repeated: list[tuple[str, Sequence[Any]]] = []
    for key in sorted(keys, key=lambda key: (plain_name(key) != CUSTOM_ID, key != reference_key)):
        ids = tuple(table.read_ids(key, has_failed))
        is_only_candidate = keys == [reference_key]
        if is_only_candidate and references is not None and ids == references.ids:
            return key, references.ids  # so that the same ids are not held in memory twice
        if _are_unique(ids):
            return key, ids
        if key in (reference_key, request.named("id_column")) or plain_name(key) in ID_NAMES:
            repeated.append((key, ids))
    return repeated[0] if repeated else ("", None)


def _are_unique(ids: Sequence[Any]) -> bool:
    """Return whether no id is repeated. Missing ids do not count."""
    distinct = set(ids)
    distinct.discard(None)
    return len(distinct) == len(ids) - ids.count(None)
