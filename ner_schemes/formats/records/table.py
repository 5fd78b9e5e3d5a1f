"""A set of records by key, and what it holds besides annotations: text, tokens, ids and documents."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, unflatten
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.ids import normalize_ids
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Request
from ner_schemes.formats.literals import printed_list
from ner_schemes.formats.names import CUSTOM_ID, DOCUMENT_NAMES, ID_NAMES, TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.records.keys import is_annotation_key
from ner_schemes.messages import InputError, Part, Setting, quoted

# Under "document", a text could not be told from a document's name. doccano once wrote "data".
TEXT_KEYS = (*(name for name in TEXT_NAMES if name not in DOCUMENT_NAMES), "data")
TOKEN_KEYS = (*TOKEN_NAMES, *TEXT_KEYS)
ID_KEYS = (*ID_NAMES, *DOCUMENT_NAMES)
BARE_KEY = "annotations"  # given to a record that is only a list
_RECORDS_AT_ONCE = 1024
_LOOKED_AT = 20


@dataclasses.dataclass(frozen=True)
class RecordTable:
    """What a format hands over. `items.records` has the records as written, and may parse them only when asked."""

    values: Values  # a dict for each record
    items: Items
    label_names: Mapping[str, list[str] | None] = dataclasses.field(default_factory=dict)  # of ClassLabel columns
    postponed: Mapping[str, Callable[[], Values]] = dataclasses.field(default_factory=dict)  # no rule needs these
    _parsed: dict[str, Values] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]], items: Items) -> "RecordTable":
        return cls(Values(records), items.replaced(records=records))

    @property
    def records(self) -> Sequence[Mapping[str, Any]]:
        return self.items.records or ()

    def place(self, record: int | None = None, position: int | None = None) -> str:
        return self.items.place("", record, position)

    def other_fields(self, left_out: Collection[str | None]) -> Fields:
        children = {key: values for key, values in self.values.children.items() if key not in left_out}
        holders = {key: values for key, values in children.items() if values.kinds == {dict}}  # as of metadata.id
        inner = {f"{key}.{name}": own for key, values in holders.items() for name, own in values.children.items()}
        paths = children | {path: own for path, own in inner.items() if len(own) > len(self.values) / 2}
        keys = [path for path, values in paths.items() if values.kinds and values.kinds <= {str, float}]
        # The fields outlive the reading, so they must not keep this table and the columns that are left out.
        read = partial(_listed, paths, self.postponed, self.records)
        return Fields([*children, *self.postponed], read, len(self.records), keys)

    def keys_among(self, names: Sequence[str], *kinds: type) -> list[str]:
        """The keys that have one of these names and some value of these kinds, in the order of the names."""
        children = self.values.children
        keys = [key for key in children if plain_name(key) in names and children[key].kinds.intersection(kinds)]
        return sorted(keys, key=lambda key: names.index(plain_name(key)))

    def check_key(self, path: str, option: str) -> str:
        """The user's key, or path such as choices.0.text, once it is known to be there."""
        holder, _, last = path.rpartition(".")
        is_null = path in self.values.children or (holder and last in self.column(holder).children)
        if not (is_null or self.column(path).kinds):
            problem = f"there is no key {quoted(path)}. Give one of {quoted(list(self.values.children))} as "
            raise InputError(problem, Setting(option), ".", place=self.place())
        return path

    def column(self, path: str, as_written: bool = False) -> Values:
        if as_written:
            return _as_written(self.records, path)
        child = self.values.children.get(path)
        if child is None and "." not in path:
            return Values.missing(len(self.values))
        return child if child is not None and len(child) == len(self.values) else self.values.at(path)

    def lists(self, path: str) -> Values:
        """A list that was saved as a string reads as the list."""
        if path not in self._parsed:
            values = self.column(path)
            if str not in values.kinds:
                return values
            written = values.to_list()
            self._parsed[path] = Values([printed_list(one) if type(one) is str else one for one in written])
        return self._parsed[path]

    def require(self, key: str, values: Values, kinds: Collection[type], what: str, *advice: Part) -> None:
        """Refuses a value of another kind, and a missing one."""
        if values.kinds.issubset(kinds) and not values.has_missing:
            return
        for index, value in enumerate(values.to_list()):
            if value is None or not Values([value]).kinds.issubset(kinds):
                fault = "is missing or null" if value is None else f"is {quoted(value)}"
                raise InputError(f"{quoted(key)} {fault}, but must be {what}", *advice, ".", place=self.place(index))

    def read_ids(self, key: str, may_lack: Array | None = None) -> Sequence[Any]:
        """Ids or documents, which are strings and whole numbers. pandas writes 7.0 for 7."""
        values = self.column(key)
        self.require(
            key, filled(values, may_lack, ""), [str, float], "a string or a number in every record, or in none"
        )
        names = values.to_list()
        if float in set(map(type, names)):
            names = self.column(key, as_written=True).to_list()  # Arrow rounds very long numbers
        return normalize_ids(names)


def _listed(
    columns: Mapping[str, Values],
    postponed: Mapping[str, Callable[[], Values]],
    records: Sequence[Mapping[str, Any]],
    path: str,
) -> list[Any]:
    if path in postponed:
        return postponed[path]().to_list()
    values = columns.get(path)
    if values is None or len(values) != len(records) or dict in values.kinds:
        return _as_written(records, path).to_list()
    listed = values.to_list()
    is_rounded = any(type(each) is float and abs(each) >= 2**53 for each in listed)  # as Arrow does to long numbers
    return _as_written(records, path).to_list() if is_rounded else listed


def _as_written(records: Sequence[Mapping[str, Any]], path: str) -> Values:
    rest = iter(records)
    batches = iter(lambda: list(islice(rest, _RECORDS_AT_ONCE)), [])
    return Values(flatten(Values(batch).at(path).to_list() for batch in batches))


def is_documented_key(key: str) -> bool:
    return is_annotation_key(key) or plain_name(key) in (*TOKEN_KEYS, *ID_KEYS)


def first_filled_rows(values: Values) -> Array:
    """The first few rows that hold a value, by which a key that is not scored is judged."""
    return np.flatnonzero(~values.is_missing())[:_LOOKED_AT]


def filled(values: Values, may_lack: Array | None, blank: Any) -> Values:
    """With a blank for each value that is missing and may be."""
    if may_lack is None or not values.has_missing:
        return values
    return Values(
        [blank if may and value is None else value for value, may in zip(values.to_list(), may_lack.tolist())]
    )


class ItemKeys(NamedTuple):
    """The keys of what the sides in a file share."""

    text: str | None
    tokens: str | None
    document: str | None
    ids: list[str]  # in order of rank

    def __contains__(self, key: object) -> bool:
        return key in (self.text, self.tokens, self.document, *self.ids)


def choose_item_keys(table: RecordTable, request: Request) -> ItemKeys:
    taken = {each.field for each in request.wanted}

    def keys(option: str, names: Sequence[str], *kinds: type) -> list[str]:
        if named := request.named(option):
            return [table.check_key(named, option)]
        return [key for key in table.keys_among(names, *kinds) if key not in taken]

    def first(option: str, names: Sequence[str], *kinds: type) -> str | None:
        key = next(iter(keys(option, names, *kinds)), None)
        taken.add(key)
        return key

    text = first("text_column", TEXT_KEYS, str)
    printed = (key for key in table.keys_among(TOKEN_NAMES, str) if list in table.lists(key).kinds)
    tokens = first("token_column", TOKEN_KEYS, list) or next(printed, None)
    ids = keys("id_column", ID_KEYS, str, float)
    return ItemKeys(text, tokens, first("document_column", DOCUMENT_NAMES, str, float), ids)


def read_items(table: RecordTable, keys: ItemKeys, request: Request, has_failed: Array | None = None) -> Corpus:
    """The items with their words, ids and documents, any of which a record that `has_failed` may lack."""
    texts = None
    if keys.text:
        values = filled(table.column(keys.text), has_failed, "")
        table.require(keys.text, values, [str], "a string in every record")
        texts = values.to_list()
    id_key, ids = _ids(table, keys.ids, request, has_failed)
    corpus = corpus_of(
        table.items.with_origin(id_field=id_key),
        CodedRows(np.zeros(0, np.uint8), np.zeros(len(table.values), np.int64), ()),
        texts=texts,
        tokens=_tokens(table, keys.tokens, texts, has_failed) if keys.tokens else None,
        documents=table.read_ids(keys.document, has_failed) if keys.document else None,
    )
    return corpus.replaced(ids=ids, meta=table.other_fields({keys.text, keys.tokens}))


def _tokens(table: RecordTable, key: str, texts: list[str] | None, has_failed: Array | None) -> Any:
    values = filled(table.lists(key), has_failed, [])
    table.require(key, values, [list], "a list of tokens in every record")
    if values.items.kinds == {float}:  # Arrow would make 1.0 of a 1 that stands beside 2.5
        return [row or [] for row in table.column(key, as_written=True).to_list()]
    if values.items.kinds != {dict}:
        return values.rows()
    words = values.items.under("text")
    if words.kinds or texts is None:
        return unflatten(words.to_list(), values.lengths())
    # spaCy's Doc.to_json gives only the tokens' offsets.
    return [[_word(token, text) for token in row] for row, text in zip(values.to_list(), texts)]


def _word(token: Any, text: str) -> Any:
    bounds = [token and token.get(edge) for edge in ("start", "end")]
    return text[bounds[0] : bounds[1]] if all(isinstance(bound, int) for bound in bounds) else token


def _ids(
    table: RecordTable, keys: list[str], request: Request, has_failed: Array | None
) -> tuple[str, Sequence[Any] | None]:
    """Repeated ids are passed on if no key is unique, so that joining refuses them where they leave a doubt."""
    references = request.references()
    theirs = request.origin_of_references().id_field
    repeated: tuple[str, Sequence[Any] | None] = "", None
    for key in sorted(keys, key=lambda key: (plain_name(key) != CUSTOM_ID, key != theirs)):
        ids = tuple(table.read_ids(key, has_failed))
        if key == theirs and references is not None and ids == references.ids and len(keys) == 1:
            return key, references.ids  # which saves holding them twice
        if len(distinct := set(ids)) == len(ids) or len(distinct - {None}) == len(ids) - ids.count(None):
            return key, ids
        if not repeated[0] and (key in (theirs, request.named("id_column")) or plain_name(key) in ID_NAMES):
            repeated = key, ids
    return repeated
