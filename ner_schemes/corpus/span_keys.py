"""Holds the one table that says which keys of a span contain its start, end, type, text and score.

Each of these five is called a role. To support another tool's spans, add a row to `_TOOLS`.
"""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ner_schemes.corpus.values import as_plain
from ner_schemes.options import CHARACTER, TOKEN, UTF16, Options, Sided


class SpanKeys(NamedTuple):
    """Describes one way of writing spans, as a row of the table.

    Each role is a key, or a path such as "char_interval.start_pos". A row fits a span that has all the paths in
    `needs`. A span takes each role from the first row that fits it and has that role.
    """

    start: str = ""
    end: str = ""
    length: str = ""  # used in place of an end
    type: str = ""
    text: str = ""  # the exact text, which the offsets must point at
    score: str = ""
    words: str = ""  # a text that the tool may have changed, which is used only if the span has no offsets
    units: tuple[str, ...] = ()  # what the offsets may count; empty if the keys do not tell
    also_needs: tuple[str, ...] = ()  # further paths that the span must have
    unless: str = ""  # a path that the span must not have
    is_not_in_text: bool = False  # whether these keys mean that the tool did not find the span in the text

    @property
    def needs(self) -> tuple[str, ...]:
        """The paths that a span must have for this row to fit it."""
        if self.start or self.end or self.length:
            roles: tuple[str, ...] = (self.start, self.end, self.length, self.type)
        else:
            roles = (self.type, self.text, self.words)
        paths = (*filter(None, roles), *self.also_needs)
        return paths if paths else (self.score,)


class SpanOptions(NamedTuple):
    """Holds the options `span_keys` and `ends` for one corpus."""

    rows: tuple[SpanKeys, ...] = ()  # from `span_keys`; they are tried before the table
    ends: str | None = None
    # The option `ends` for both the references and the predictions. If the user gives the same two values again, the
    # spans are not read again, even if the corpus was read as references and is now used as predictions.
    both_ends: Sided = None

    @classmethod
    def of(cls, options: Options, corpus_name: str | None) -> "SpanOptions":
        """Return the options for the references, the predictions, or (with None) a corpus on its own."""
        paths: dict[str, Any] = dict(options.span_keys or ())
        rows = (SpanKeys(**paths),) if paths else ()
        return cls(rows, options.for_side("ends", corpus_name), options.ends if corpus_name else None)


TYPE_KEYS = ("label", "entity_group", "type", "entity_type", "category", "class", "tag", "entity_label")
ANY_TYPE_KEYS = (*TYPE_KEYS, "entity")  # "entity" holds the type in some tools, and the text in others
TEXT_KEYS = ("text", "entity_value")
LOOSE_TEXT_KEYS = (*TEXT_KEYS, "mention", "word", "entity", "name", "span", "value")  # a text-only entity's text
SCORE_KEYS = ("score", "confidence")

_CHARACTERS = (CHARACTER,)
_CHARACTERS_OR_UTF16 = (CHARACTER, UTF16)  # a browser counts UTF-16 units, and Azure what its client asks for
_TOOLS = {
    "transformers": SpanKeys("start", "end", type="entity_group", units=_CHARACTERS),
    "spaCy and Stanza": SpanKeys("start_char", "end_char", units=_CHARACTERS),
    "Prodigy": SpanKeys("start", "end", units=_CHARACTERS, also_needs=("token_start",)),
    "Presidio's results": SpanKeys("start", "end", type="entity_type", units=_CHARACTERS, also_needs=("score",)),
    "Presidio's dataset": SpanKeys("start_position", "end_position", type="entity_type", units=_CHARACTERS),
    "doccano": SpanKeys("start_offset", "end_offset", type="label", units=_CHARACTERS_OR_UTF16),
    "langextract": SpanKeys(
        "char_interval.start_pos", "char_interval.end_pos", type="extraction_class", units=_CHARACTERS
    ),
    "langextract, not aligned": SpanKeys(
        type="extraction_class", text="extraction_text", unless="char_interval.start_pos", is_not_in_text=True
    ),
    "SpanMarker": SpanKeys("char_start_index", "char_end_index", text="span", units=_CHARACTERS),
    "SpanMarker, on tokens": SpanKeys("word_start_index", "word_end_index", units=(TOKEN,)),
    "flair": SpanKeys(
        "start_pos", "end_pos", type="labels.0.value", score="labels.0.confidence", units=_CHARACTERS, unless="labels.1"
    ),
    "Amazon Comprehend": SpanKeys(
        "BeginOffset", "EndOffset", type="Type", text="Text", score="Score", units=_CHARACTERS
    ),
    "Azure": SpanKeys(
        "offset", length="length", type="category", units=_CHARACTERS_OR_UTF16, also_needs=("confidenceScore",)
    ),
    "Azure, in Python": SpanKeys(
        "offset", length="length", type="category", units=_CHARACTERS_OR_UTF16, also_needs=("confidence_score",)
    ),
}
TABLE = (
    *_TOOLS.values(),
    *(SpanKeys(type=key) for key in TYPE_KEYS),
    # Rasa. Its "value" may be a synonym of the text, and "entity" is the type only if no other key holds the type.
    SpanKeys("start", "end", type="entity", units=_CHARACTERS, also_needs=("value",)),
    *(SpanKeys(f"start{ending}", f"end{ending}") for ending in ("", "_offset", "_position", "_pos")),
    *(SpanKeys(key, length="length") for key in ("offset", "start")),
    *(SpanKeys(text=key) for key in TEXT_KEYS),
    *(SpanKeys(words=key) for key in LOOSE_TEXT_KEYS),
    *(SpanKeys(score=key) for key in (*SCORE_KEYS, "confidence_entity", "confidenceScore", "confidence_score")),
)
# The rows for spans that are lists, by the list's length: [3, 7, "LOC"] and ["Oslo", "LOC"].
LISTS = {3: SpanKeys("0", "1", type="2"), 2: SpanKeys(type="1", text="0", words="0")}
_KEYS_OF_LISTS = {3: ("start", "end", "label"), 2: ("text", "label")}

# A dict with one of these keys is a whole record, and not a list of entities for each type.
_RECORD_KEYS = frozenset(("tokens", "words", "text", "tags", "ner_tags", "label", "labels", "spans", "entities"))


def first_key(path: str) -> str:
    """Return the first key of a dotted path: "labels.0.value" gives "labels"."""
    return path.partition(".")[0]


@lru_cache(maxsize=256)
def keys_of(rows: tuple[SpanKeys, ...], *roles: str) -> frozenset[str]:
    """Return the keys of a span under which the given rows look for the given roles."""
    return frozenset(first_key(path) for row in rows for role in roles if (path := getattr(row, role)))


OFFSET_KEYS = keys_of(TABLE, "start", "end", "length")
# These keys always give a span's position or type. Other keys of the table, such as "length", can also be features.
POSITION_AND_TYPE_KEYS = frozenset(
    (
        *(edge + ending for edge in ("start", "end") for ending in ("", "_offset", "_char", "_position")),
        *("label", "entity_group", "type", "entity_type", "fragments", "token_start", "token_end"),
    )
)


@lru_cache(maxsize=256)
def rows_for(keys: frozenset[str], added: tuple[SpanKeys, ...] = ()) -> tuple[SpanKeys, ...]:
    """Return the rows of `TABLE` that may fit some span, given all the keys that the spans have.

    `added` are more rows to try, such as the user's `span_keys`. They come first in the result.
    """
    rows = (*(completed for row in added for completed in _complete_offsets(row)), *TABLE)
    return tuple(row for row in rows if all(path in keys or first_key(path) in keys for path in row.needs))


def _complete_offsets(row: SpanKeys) -> list[SpanKeys]:
    """Complete a row that names only a start or only an end, once with each usual key for the missing offset.

    The row `start=begin` becomes the rows (begin, end), (begin, end_char), (begin, length) and so on.
    """
    has_end = bool(row.end or row.length)
    if bool(row.start) == has_end:
        return [row]
    usual_rows = [usual for usual in (*TABLE, LISTS[3]) if usual.start]
    if has_end:
        completed = (row._replace(start=usual.start) for usual in usual_rows)
    else:
        completed = (row._replace(end=usual.end, length=usual.length) for usual in usual_rows)
    return list(dict.fromkeys(completed))


class Source(NamedTuple):
    """Says where one row of the table finds one role."""

    path: str
    row: SpanKeys
    needs: tuple[str, ...]  # the paths that a span must have to take the role from here


@lru_cache(maxsize=256)
def sources_for(keys: frozenset[str], added: tuple[SpanKeys, ...]) -> dict[str, list[Source]]:
    """Return, for each role, the paths at which to look for its value, in order of preference.

    `keys` and `added` are passed to `rows_for`. The path of a length is listed under the role "end".
    """
    sources: dict[str, list[Source]] = {role: [] for role in ("start", "end", "type", "text", "score", "words")}
    for row in rows_for(keys, added):
        for role, sources_of_role in sources.items():
            path = row.length if role == "end" and row.length else getattr(row, role)
            if path:
                # In a list such as [3, None, "LOC"], each position keeps its role even if another one is null.
                needs = (path,) if row in LISTS.values() else tuple({path, *row.needs})
                sources_of_role.append(Source(path, row, needs))
    return sources


def as_dict(span: Any, options: SpanOptions) -> dict[str, Any]:
    """Return a span as a dict, whether it is a dict, an object or a list.

    The list [3, 7, "LOC"] gets the keys "start", "end" and "label". If `span_keys` is given, or the list has an unusual
    length, its elements are also put under "0", "1" and so on. A value that is not a span gets only an invalid start,
    so that the span reader refuses it.
    """
    plain = span if type(span) is dict else as_plain(span)
    if isinstance(plain, dict):
        return plain
    if not isinstance(plain, list) or len(plain) < 2:
        return {"start": repr(plain)}
    named = dict(zip(_KEYS_OF_LISTS.get(len(plain), ()), plain))
    if named and not options.rows:
        return named
    return named | {str(position): value for position, value in enumerate(plain)}


def are_keys_of_text_only_entity(keys: Collection[Any]) -> bool:
    """Return whether these are the keys of a text-only entity, such as "text" and "label", and not names of types.

    An entity type may well be called "name" or "type", so every key must be known, and there must be both a key for
    the text and a key for the type.
    """
    unknown_keys = set(keys).difference(LOOSE_TEXT_KEYS, TYPE_KEYS, OFFSET_KEYS, SCORE_KEYS, ["id"])
    if unknown_keys:
        return False
    return any(key in LOOSE_TEXT_KEYS for key in keys) and any(key in TYPE_KEYS for key in keys)


def spans_in_dict(sentence: Mapping[Any, Any]) -> list[Any] | None:
    """Return the entities of a sentence that is written as a dict of lists, or None if it is another kind of dict.

    Examples:
        There may be a list for each field, or a list for each type:

        >>> spans_in_dict({"start": [3], "end": [7], "label": ["LOC"]})
        [{'start': 3, 'end': 7, 'label': 'LOC'}]
        >>> spans_in_dict({"LOC": ["Oslo"]})
        [{'text': 'Oslo', 'label': 'LOC'}]
    """
    plain = as_plain(sentence)
    keys = plain.keys()
    columns: list[Any] = [[] if value is None else value for value in plain.values()]
    if not all(isinstance(column, list) for column in columns):
        return None
    if _has_list_for_each_field(keys, columns):
        are_equally_long = len(set(map(len, columns))) == 1
        return [dict(zip(keys, span)) for span in zip(*columns)] if are_equally_long else None
    if not keys.isdisjoint(_RECORD_KEYS):
        return None
    return [
        {**entity, "label": type_name} if isinstance(entity, dict) else {"text": entity, "label": type_name}
        for type_name, column in zip(keys, columns)
        for entity in column
    ]


def _has_list_for_each_field(keys: Collection[Any], columns: list[list[Any]]) -> bool:
    """Tell whether a dict of lists is like {"start": [3], "end": [7]}, and not like {"LOC": ["Oslo"]}."""
    has_offset_key = "start" in keys or "fragments" in keys or any(row.start for row in rows_for(frozenset(keys)))
    if has_offset_key:
        return True
    # Numbers are offsets under unknown keys, because a list of one type's entities holds no numbers.
    has_numbers = any(type(column[0]) is int for column in columns if column)
    is_record = not (_RECORD_KEYS - {"label", "text"}).isdisjoint(keys)
    return (has_numbers and not is_record) or are_keys_of_text_only_entity(keys)
