"""The one table that says which keys hold a span's start, end, type, words and score."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from ner_schemes.corpus.values import as_plain
from ner_schemes.options import CHARACTER, TOKEN, UTF16, Options, Sided


class SpanKeys(NamedTuple):
    """One way of writing spans. Each role is a path, and a span takes it from the first row that fits it."""

    start: str = ""
    end: str = ""
    length: str = ""  # in place of an end
    type: str = ""
    text: str = ""  # words that the offsets must point at
    score: str = ""
    words: str = ""  # words that a tool may have changed, which serve only where there are no offsets
    units: tuple[str, ...] = ()  # what the offsets may count; empty where the keys do not tell
    marks: tuple[str, ...] = ()  # further paths that a span must have
    unless: str = ""  # a path that it must lack
    is_unfound: bool = False  # whether such a span is one that the tool looked for in the text, in vain

    @property
    def needs(self) -> tuple[str, ...]:
        """The paths that a span must have for the row to fit it."""
        named = (self.start, self.end, self.length, self.type) if self.start else (self.type, self.text, self.words)
        return (*filter(None, named), *self.marks) or (self.score,)


class SpanOptions(NamedTuple):
    """What the user says about one side's spans."""

    rows: tuple[SpanKeys, ...] = ()
    ends: str | None = None
    both_ends: Sided = None  # what `ends` was taken from, so that the same option leaves the spans alone on any side

    @classmethod
    def of(cls, options: Options, side: str | None) -> "SpanOptions":
        paths: dict[str, Any] = dict(options.span_keys or ())
        return cls(
            (SpanKeys(**paths),) if paths else (), options.for_side("ends", side), options.ends if side else None
        )


TYPE_KEYS = ("label", "entity_group", "type", "entity_type", "category", "class", "tag", "entity_label")
ANY_TYPE_KEYS = (*TYPE_KEYS, "entity")  # which may also hold the words
TEXT_KEYS = ("text", "entity_value")
MENTION_KEYS = (*TEXT_KEYS, "mention", "word", "entity", "name", "span", "value")
SCORE_KEYS = ("score", "confidence")

_CHARACTERS = (CHARACTER,)
_EITHER = (CHARACTER, UTF16)  # a browser counts UTF-16 units, and Azure whichever its client asks for
_TOOLS = {
    "transformers": SpanKeys("start", "end", type="entity_group", units=_CHARACTERS),
    "spaCy and Stanza": SpanKeys("start_char", "end_char", units=_CHARACTERS),
    "Prodigy": SpanKeys("start", "end", units=_CHARACTERS, marks=("token_start",)),
    "Presidio's results": SpanKeys("start", "end", type="entity_type", units=_CHARACTERS, marks=("score",)),
    "Presidio's dataset": SpanKeys("start_position", "end_position", type="entity_type", units=_CHARACTERS),
    "doccano": SpanKeys("start_offset", "end_offset", type="label", units=_EITHER),
    "langextract": SpanKeys(
        "char_interval.start_pos", "char_interval.end_pos", type="extraction_class", units=_CHARACTERS
    ),
    "langextract, not aligned": SpanKeys(
        type="extraction_class", text="extraction_text", unless="char_interval.start_pos", is_unfound=True
    ),
    "SpanMarker": SpanKeys("char_start_index", "char_end_index", text="span", units=_CHARACTERS),
    "SpanMarker, on words": SpanKeys("word_start_index", "word_end_index", units=(TOKEN,)),
    "flair": SpanKeys(
        "start_pos", "end_pos", type="labels.0.value", score="labels.0.confidence", units=_CHARACTERS, unless="labels.1"
    ),
    "Amazon Comprehend": SpanKeys("BeginOffset", "EndOffset", "", "Type", "Text", "Score", units=_CHARACTERS),
    "Azure": SpanKeys("offset", "", "length", "category", units=_EITHER, marks=("confidenceScore",)),
    "Azure, in Python": SpanKeys("offset", "", "length", "category", units=_EITHER, marks=("confidence_score",)),
}
TABLE = (
    *_TOOLS.values(),
    *(SpanKeys(type=key) for key in TYPE_KEYS),
    # Rasa. Its `value` may be a synonym of the words, and `entity` is the type only where no other key is.
    SpanKeys("start", "end", type="entity", units=_CHARACTERS, marks=("value",)),
    *(SpanKeys(f"start{ending}", f"end{ending}") for ending in ("", "_offset", "_position", "_pos")),
    *(SpanKeys(key, length="length") for key in ("offset", "start")),
    *(SpanKeys(text=key) for key in TEXT_KEYS),
    *(SpanKeys(words=key) for key in MENTION_KEYS),
    *(SpanKeys(score=key) for key in (*SCORE_KEYS, "confidence_entity", "confidenceScore", "confidence_score")),
)
LISTS = {3: SpanKeys("0", "1", type="2"), 2: SpanKeys(type="1", text="0", words="0")}  # by their size
_NAMES_OF_PLACES = {3: ("start", "end", "label"), 2: ("text", "label")}

_RECORD_KEYS = frozenset(("tokens", "words", "text", "tags", "ner_tags", "label", "labels", "spans", "entities"))


def first_key(path: str) -> str:
    return path.partition(".")[0]


@lru_cache(maxsize=256)
def keys_of(rows: tuple[SpanKeys, ...], *roles: str) -> frozenset[str]:
    """The keys of a span under which the rows look for these roles."""
    return frozenset(first_key(path) for row in rows for role in roles if (path := getattr(row, role)))


OFFSET_KEYS = keys_of(TABLE, "start", "end", "length")
# These place or type a span in whatever company. Others, such as `length`, may also be a feature of one.
POSITION_AND_TYPE_KEYS = frozenset(
    (
        *(edge + ending for edge in ("start", "end") for ending in ("", "_offset", "_char", "_position")),
        *("label", "entity_group", "type", "entity_type", "fragments", "token_start", "token_end"),
    )
)


@lru_cache(maxsize=256)
def rows_for(keys: frozenset[str], added: tuple[SpanKeys, ...] = ()) -> tuple[SpanKeys, ...]:
    """Those that may fit some span, where the spans have these keys among them."""
    return tuple(row for row in (*added, *TABLE) if all(path in keys or first_key(path) in keys for path in row.needs))


class Source(NamedTuple):
    """Where a row puts one role."""

    path: str
    row: SpanKeys
    needs: tuple[str, ...]  # in a usual list, each place keeps its role even if another is null


@lru_cache(maxsize=256)
def sources_for(keys: frozenset[str], added: tuple[SpanKeys, ...]) -> dict[str, list[Source]]:
    """By role, in order of rank. A length counts as an end."""
    sources: dict[str, list[Source]] = {role: [] for role in ("start", "end", "type", "text", "score", "words")}
    for row in rows_for(keys, added):
        for role, own in sources.items():
            if path := getattr(row, role) or (role == "end" and row.length):
                own.append(Source(path, row, (path,) if row in LISTS.values() else tuple({path, *row.needs})))
    return sources


def as_dict(span: Any, options: SpanOptions) -> dict[str, Any]:
    """A list also keeps its places for `span_keys` to name. What is no span gets a start alone, which is refused."""
    plain = span if type(span) is dict else as_plain(span)
    if isinstance(plain, dict):
        return plain
    if not isinstance(plain, list) or len(plain) < 2:
        return {"start": repr(plain)}
    named = dict(zip(_NAMES_OF_PLACES.get(len(plain), ()), plain))
    return named if named and not options.rows else named | {str(place): each for place, each in enumerate(plain)}


def are_fields_of_mentions(keys: Collection[Any]) -> bool:
    """As opposed to names of types, among which may well be "name" and "type"."""
    others = set(keys).difference(MENTION_KEYS, TYPE_KEYS, OFFSET_KEYS, SCORE_KEYS, ["id"])
    return not others and all(any(key in own for key in keys) for own in (MENTION_KEYS, TYPE_KEYS))


def spans_in_dict(sentence: Mapping[Any, Any]) -> list[Any] | None:
    """A sentence's entities where they are a dict of lists: one for each field, or one for each type."""
    plain = as_plain(sentence)
    keys = plain.keys()
    columns: list[Any] = [[] if value is None else value for value in plain.values()]
    if not all(isinstance(column, list) for column in columns):
        return None
    has_offsets = "fragments" in keys or any(row.start for row in rows_for(frozenset(keys)))
    has_numbers = any(type(each) is int for column in columns for each in column[:1])  # which no list of names has
    if (
        has_offsets
        or (has_numbers and keys.isdisjoint(_RECORD_KEYS - {"label", "text"}))
        or "start" in keys
        or are_fields_of_mentions(keys)
    ):
        return [dict(zip(keys, span)) for span in zip(*columns)] if len(set(map(len, columns))) == 1 else None
    if not keys.isdisjoint(_RECORD_KEYS):
        return None
    return [
        {**each, "label": name} if isinstance(each, dict) else {"text": each, "label": name}
        for name, column in zip(keys, columns)
        for each in column
    ]
