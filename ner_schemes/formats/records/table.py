"""A set of records by key, and what it holds besides annotations: text, tokens, ids and documents."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ner_schemes.arrays import unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Request
from ner_schemes.formats.literals import printed_list
from ner_schemes.formats.names import DOCUMENT_NAMES, ID_NAMES, TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.messages import InputError, Part, Setting, quoted

# Under "document", a text could not be told from a document's name. doccano once wrote "data".
TEXT_KEYS = (*(name for name in TEXT_NAMES if name not in DOCUMENT_NAMES), "data")
TOKEN_KEYS = (*TOKEN_NAMES, *TEXT_KEYS)
ID_KEYS = (*ID_NAMES, *DOCUMENT_NAMES)


@dataclasses.dataclass(frozen=True)
class RecordTable:
    """What a format hands over. `items.records` has the records as written, and may parse them only when asked."""

    values: Values  # a dict for each record
    items: Items
    label_names: Mapping[str, list[str] | None] = dataclasses.field(default_factory=dict)  # of ClassLabel columns
    _parsed: dict[str, Values] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @property
    def records(self) -> Sequence[Mapping[str, Any]]:
        return self.items.records or ()

    def place(self, record: int | None = None, position: int | None = None) -> str:
        return self.items.place("", record, position)

    def other_fields(self, left_out: Collection[str | None]) -> Fields:
        children = {key: values for key, values in self.values.children.items() if key not in left_out}
        keys = [key for key, values in children.items() if set(values.kinds) <= {str, float}]
        return Fields(list(children), self._listed, len(self.records), keys)

    def _listed(self, key: str) -> list[Any]:
        return self.column(key, as_written=dict in self.column(key).kinds).to_list()

    def keys_among(self, names: Sequence[str], kinds: Collection[type]) -> list[str]:
        """The keys that have one of these names and some value of these kinds, in the order of the names."""
        children = self.values.children
        keys = [key for key in children if plain_name(key) in names and any(k in kinds for k in children[key].kinds)]
        return sorted(keys, key=lambda key: names.index(plain_name(key)))

    def named(self, key: str, option: str) -> str:
        """The user's key, which may be a path such as model.entities."""
        values, steps = self.values, self._steps(key)
        for step in steps[:-1]:
            values = values.under(step)
        if steps[-1] not in values.children:
            problem = f"there is no key {quoted(key)}. Give one of {quoted(list(self.values.children))} as "
            raise InputError(problem, Setting(option), ".", place=self.place())
        return key

    def column(self, key: str, as_written: bool = False) -> Values:
        values = Values(list(self.records)) if as_written else self.values
        for step in self._steps(key):
            values = values.under(step)
        return values

    def lists(self, key: str) -> Values:
        """A list that was saved as a string reads as the list."""
        values = self.column(key)
        if str not in values.kinds:
            return values
        if key not in self._parsed:
            self._parsed[key] = Values([printed_list(one) if isinstance(one, str) else one for one in values.to_list()])
        return self._parsed[key]

    def require(self, key: str, values: Values, kinds: Collection[type], what: str, *advice: Part) -> None:
        """Refuses a value of another kind, and a missing one."""
        if not set(values.kinds) <= set(kinds) or values.is_missing().any():
            index, value = next(
                (index, value)
                for index, value in enumerate(values.to_list())
                if value is None or not set(Values([value]).kinds) <= set(kinds)
            )
            fault = "is missing or null" if value is None else f"is {quoted(value)}"
            raise InputError(f"{quoted(key)} {fault}, but must be {what}", *advice, ".", place=self.place(index))

    def _steps(self, key: str) -> list[str]:
        return [key] if key in self.values.children else key.split(".")


class Context(NamedTuple):
    """What the sides in a file share, and the keys that hold it."""

    texts: list[str] | None
    tokens: Any
    ids: Sequence[Any] | None
    documents: list[Any] | None
    text_key: str | None
    token_key: str | None
    id_key: str | None
    document_key: str | None

    @property
    def columns(self) -> dict[str, Any]:
        return {"texts": self.texts, "tokens": self.tokens, "ids": self.ids, "documents": self.documents}

    @property
    def keys(self) -> set[str]:
        return set(filter(None, (self.text_key, self.token_key, self.id_key, self.document_key)))


def context_of(table: RecordTable, request: Request) -> Context:
    taken = {each.field for each in request.wanted}

    def keys(option: str, names: Sequence[str], *kinds: type) -> list[str]:
        named = getattr(request, option)
        return [table.named(named, option)] if named else [k for k in table.keys_among(names, kinds) if k not in taken]

    def first(option: str, names: Sequence[str], *kinds: type) -> str | None:
        key = next(iter(keys(option, names, *kinds)), None)
        taken.add(key)
        return key

    texts = None
    if text_key := first("text_column", TEXT_KEYS, str):
        table.require(text_key, values := table.column(text_key), [str], "a string in every record")
        texts = values.to_list()
    printed = [key for key in table.keys_among(TOKEN_NAMES, [str]) if list in table.lists(key).kinds]
    token_key = first("token_column", TOKEN_KEYS, list) or next(iter(printed), None)
    id_key, ids = _ids(table, keys("id_column", ID_KEYS, str, float), request)
    tokens = _tokens(table, token_key, texts) if token_key else None
    document_key = first("document_column", DOCUMENT_NAMES, str, float)
    documents = _names(table, document_key) if document_key else None
    return Context(texts, tokens, ids, documents, text_key, token_key, id_key, document_key)


def _tokens(table: RecordTable, key: str, texts: list[str] | None) -> Any:
    values = table.lists(key)
    table.require(key, values, [list], "a list of tokens in every record")
    if values.items.kinds != {dict}:
        return (table.column(key, as_written=True) if values.items.kinds == {float} else values).rows()
    words, lengths = values.items.under("text"), values.lengths()
    if words.kinds or texts is None:
        return unflatten(words.to_list(), lengths)
    # spaCy's Doc.to_json gives only the tokens' offsets.
    return [[_word(token, text) for token in row] for row, text in zip(values.to_list(), texts)]


def _word(token: Any, text: str) -> Any:
    bounds = [token and token.get(edge) for edge in ("start", "end")]
    return text[bounds[0] : bounds[1]] if all(isinstance(bound, int) for bound in bounds) else token


def _names(table: RecordTable, key: str) -> list[Any]:
    """Strings and whole numbers. pandas writes 7.0 for 7."""
    values = table.column(key)
    table.require(key, values, [str, float], "a string or a number in every record, or in none")
    names = values.to_list()
    if float not in set(map(type, names)):
        return names
    written = table.column(key, as_written=True).to_list()  # Arrow rounds very long numbers
    return [int(name) if isinstance(name, float) and name.is_integer() else name for name in written]


def _ids(table: RecordTable, keys: list[str], request: Request) -> tuple[str | None, Sequence[Any] | None]:
    """Repeated ids are passed on if no key is unique, so that joining refuses them where they leave a doubt."""
    references = request.references()
    theirs = references.origin.id_field if references is not None and references.origin else ""
    repeated: tuple[str | None, Sequence[Any] | None] = None, None
    for key in sorted(keys, key=lambda key: key != theirs):
        ids = tuple(_names(table, key))
        if key == theirs and references is not None and ids == references.ids and len(keys) == 1:
            return key, references.ids  # which saves holding them twice
        if len(set(ids)) == len(ids):
            is_other_key = theirs and key != theirs and not request.id_column
            return key, _in_ids_of(references, key, ids) if references is not None and is_other_key else ids
        if repeated[0] is None and (key in (theirs, request.id_column) or plain_name(key) in ID_NAMES):
            repeated = key, ids
    return repeated


def _in_ids_of(references: Corpus, key: str, ids: Sequence[Any]) -> Sequence[Any]:
    """For references that have this key too, but take their ids from another."""
    if not references.meta or key not in references.meta.names:
        return ids
    id_of = dict(zip(map(str, references.meta.column(key)), references.ids or ()))
    return [id_of.get(str(each), f"{key} {each}") for each in ids]
