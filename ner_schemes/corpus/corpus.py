"""One side of an evaluation, with all that is known about it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, final

import numpy as np

from ner_schemes.corpus.containers import listed, unwrap
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.items import Origin, Reordered
from ner_schemes.corpus.labels import as_labels, holds_labels, tokens_and_tags
from ner_schemes.corpus.options import READING_OPTIONS, TOKEN, ReadingKeywords, ReadingOptions, unit_named
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import SpanOptions
from ner_schemes.corpus.span_reading import read_again, read_spans
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import joined_by_spaces
from ner_schemes.corpus.tool_objects import Contents, holds_foreign, read_foreign
from ner_schemes.findings import Displayed, frame_of
from ner_schemes.messages import InputError, Setting, place_in_list, quoted

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OWN_SIDE = "annotations"
_FOR_EACH_ITEM = ("texts", "tokens", "ids", "documents", "meta")


@final
@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Corpus(Displayed, Sequence[list[Any]]):
    """One side of an evaluation. It reads like its list of annotations, and serves wherever such a list does.

    Args:
        annotations: for each item (a sentence or a document), its tags, label ids, spans or mentions. An item may
            also be a spaCy Doc, span group or training tuple, or a list of spaCy's spans or Presidio's results.
        texts: a string for each item.
        tokens: a list of strings for each item.
        ids: a name for each item. Sides that both have unique ids are joined by them.
        documents: the document that each item belongs to.
        meta: other fields, as a dict for each item or a list for each field.
        unit: what the spans' offsets count: "token", "character" or "utf16". Left out, text and no tokens means
            characters, and tokens and no text means tokens.
        origin, as_spans, unread_answers, side: for the library's own readers.

    Raises:
        InputError: for an annotation that cannot be read, or a list of the wrong length.

    >>> corpus = Corpus([[(3, 7, "LOC")], []], texts=["in Oslo", "and home"])
    >>> corpus, corpus[0]
    (<Corpus of 2 items with 1 spans and texts>, [(3, 7, 'LOC')])
    """

    annotations: CodedRows | SpanTable
    texts: Sequence[str] | None
    tokens: CodedRows | None
    ids: Sequence[Any] | None
    documents: Sequence[Any] | None
    meta: Sequence[Mapping[str, Any]] | None
    unit: str | None
    origin: Origin | None
    as_spans: "Corpus | None"  # the spans of records that hold both tags and spans
    unread_answers: tuple[str | None, ...] | None  # for raw answers: each item's, if it could not be read
    is_annotated: CodedRows | None  # for each token, where spans leave some unannotated; tags mark that themselves

    def __init__(
        self,
        annotations: Any,
        texts: Any = None,
        tokens: Any = None,
        ids: Any = None,
        documents: Any = None,
        meta: Any = None,
        unit: str | None = None,
        *,
        origin: Origin | None = None,
        as_spans: "Corpus | None" = None,
        unread_answers: tuple[str | None, ...] | None = None,
        side: str = _OWN_SIDE,
    ) -> None:
        state = self.__dict__
        state.update(origin=origin, as_spans=as_spans, unread_answers=unread_answers)
        with located({side: self, "texts": self, "tokens": self}):
            own = _read_annotations(annotations, side)
            read, texts, unit = own.annotations, own.texts if texts is None else texts, unit or own.unit
            tokens = own.tokens if tokens is None or own.is_annotated is not None else tokens
            state.update(
                annotations=read,
                is_annotated=own.is_annotated,
                texts=None if texts is None else _as_texts(texts),
                tokens=None if tokens is None else _as_tokens(tokens),
                ids=None if ids is None else tuple(listed(ids, "ids")),
                documents=None if documents is None else tuple(listed(documents, "documents")),
                meta=None if meta is None else _as_meta(meta),
                unit=TOKEN if isinstance(read, CodedRows) else None if unit is None else unit_named("unit", unit),
            )
        for name in _FOR_EACH_ITEM:
            if state[name] is not None and len(state[name]) != len(read):
                raise InputError(
                    f"{name} has {len(state[name]):,} items, but must have one for each of the {len(read):,} sentences."
                )

    @property
    def tags(self) -> CodedRows | None:
        """Each item's tags or label ids, or None where the items hold spans."""
        return self.annotations if isinstance(self.annotations, CodedRows) else None

    @property
    def spans(self) -> SpanTable | None:
        """Each item's spans, or None where the items hold only tags."""
        annotations = self.annotations if self.as_spans is None else self.as_spans.annotations
        return annotations if isinstance(annotations, SpanTable) else None

    @property
    def has_words(self) -> bool:
        return self.texts is not None or self.tokens is not None

    @property
    def plain_texts(self) -> Sequence[str] | None:
        """The texts, or else the tokens joined by spaces."""
        return self.texts if self.texts is not None or self.tokens is None else joined_by_spaces(self.tokens)

    @property
    def has_mentions(self) -> bool:
        return isinstance(self.annotations, SpanTable) and self.annotations.is_mention is not None

    @property
    def unparsed(self) -> dict[int, str]:
        """The raw answers that could not be read, by index. Each predicts nothing."""
        return {index: answer for index, answer in enumerate(self.unread_answers or ()) if answer is not None}

    def field(self, name: str) -> list[Any]:
        """Each item's value of a field in `meta`, or in a dict that is itself called meta.

        Raises:
            InputError: where an item lacks the field.
        """
        own = {"id": self.ids, "document": self.documents}.get(name)
        if own is not None and not (self.meta and name in self.meta[0]):
            return list(own)
        values = []
        for index, record in enumerate(self.meta or [{}] * len(self)):
            holders = (
                each for each in (record, record.get("meta"), record.get("metadata")) if isinstance(each, Mapping)
            )
            holder = next((each for each in holders if name in each), None)
            if holder is None:
                problem = f"there is no field {quoted(name)}, only {quoted(list(record))}. Give every item one."
                raise InputError(problem, place=self.place(_OWN_SIDE, index))
            values.append(holder[name])
        return values

    def place(self, side: str, sentence: int | None = None, position: int | None = None) -> str:
        """A file and a line or, for a corpus that came from no file, the side and the indexes."""
        return self.origin.place(sentence, position) if self.origin else place_in_list(side, sentence, position)

    def take(self, order: Any) -> "Corpus":
        """The items at the given indexes."""
        order = np.asarray(order, np.int64)
        changes: dict[str, Any] = {}
        for name, values in vars(self).items():
            if isinstance(values, tuple):
                changes[name] = tuple(map(values.__getitem__, order.tolist()))
            elif values is not None and name != "unit":
                changes[name] = Reordered(values, order) if name == "meta" else values.take(order)
        return self.replaced(**changes)

    def replaced(self, **changes: Any) -> "Corpus":
        """A copy with other fields, which must already be in the form that a corpus holds."""
        copy = object.__new__(Corpus)
        copy.__dict__.update(vars(self), **changes)
        return copy

    def with_words(self, texts: Any = None, tokens: Any = None, documents: Any = None) -> "Corpus":
        """A copy that takes these where it has none of its own."""
        given = {"texts": texts, "tokens": tokens, "documents": documents}
        added = {name: values for name, values in given.items() if values is not None and getattr(self, name) is None}
        if not added:
            return self
        checked = Corpus(self.annotations, **added)
        changes = {name: getattr(checked, name) for name in added}
        return self.replaced(**changes, as_spans=self.as_spans and self.as_spans.replaced(**changes))

    def without_records(self) -> "Corpus":
        """The records as written take as much memory as the file, and only fields and writing back need them."""
        origin = self.origin and dataclasses.replace(self.origin, records=None)
        return self.replaced(origin=origin, meta=None, as_spans=self.as_spans and self.as_spans.without_records())

    def with_unit(self, unit: str | None) -> "Corpus":
        """A copy whose spans count this unit. Tags always count tokens, and marks in raw answers characters."""
        if unit is None or self.unread_answers is not None:
            return self
        if self.tags is None:
            return self.replaced(unit=unit)
        return self if self.as_spans is None else self.replaced(as_spans=self.as_spans.with_unit(unit))

    def with_label_names(self, id2label: Sequence[str | None] | None) -> "Corpus":
        """A copy whose bare label ids have these names."""
        tags = self.tags
        if tags is None or tags.strings is not None or id2label is None:
            return self
        names = tuple(f"LABEL_{number}" if name is None else name for number, name in enumerate(id2label))
        return self.replaced(annotations=dataclasses.replace(tags, strings=names, are_ids=True))

    def to_pandas(self, **options: "Unpack[ReadingKeywords]") -> Any:
        """A tidy frame with a row for each entity. `options` say how to read tags, as for `score`."""
        return frame_of(self, options=ReadingOptions().checked(options, READING_OPTIONS))

    def __len__(self) -> int:
        return len(self.annotations)

    def __getitem__(self, index: Any) -> Any:
        return self.take(range(len(self))[index]) if isinstance(index, slice) else self.annotations[index]

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self.annotations)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Corpus):
            return isinstance(other, list) and list(self) == other
        pairs = ((getattr(self, name), getattr(other, name)) for name in ("annotations", *_FOR_EACH_ITEM))
        return self.unit == other.unit and all(
            (a is None) == (b is None) and list(a or ()) == list(b or ()) for a, b in pairs
        )

    def __repr__(self) -> str:
        annotations = self.annotations
        size = (
            f"{len(annotations.values):,} tags"
            if isinstance(annotations, CodedRows)
            else f"{len(annotations.type):,} {'mentions' if self.has_mentions else 'spans'}"
        )
        *most, last = [size, *(name for name in _FOR_EACH_ITEM if getattr(self, name) is not None)]
        source = f", from {self.origin.name!r}" if self.origin else ""
        return f"<Corpus of {len(self):,} items with {', '.join(most) + ' and ' if most else ''}{last}{source}>"


def with_span_options(corpus: Corpus, side: str, options: ReadingOptions) -> Corpus:
    """With its spans read under `span_keys` and `ends`. Doing so again changes nothing."""
    if not isinstance(corpus.annotations, SpanTable) or corpus.unread_answers is not None:
        return corpus
    spans = read_again(corpus.annotations, side, SpanOptions.of(options, side))
    return corpus if spans is corpus.annotations else corpus.replaced(annotations=spans)


def as_corpus(given: Any, side: str) -> Corpus:
    given = adopted(given)
    return given if isinstance(given, Corpus) else Corpus(given, side=side)


def _read_annotations(given: Any, side: str) -> Contents:
    """In a compact form that shares no array with the caller, and with the words that came with them."""
    if isinstance(given, Corpus):
        return Contents(given.annotations)
    rows = unwrap(given, side)
    if isinstance(rows, CodedRows) and rows.holds_ids:
        return Contents(dataclasses.replace(rows, values=rows.values.copy()))
    if not isinstance(rows, list):
        return Contents(rows)
    if holds_foreign(rows):
        found = read_foreign(rows, side)
        read = as_labels if holds_labels(found.annotations) else read_spans
        return found._replace(annotations=read(found.annotations, side))
    if holds_labels(rows):
        return Contents(as_labels(rows, side))
    if paired := tokens_and_tags(rows):
        return Contents(as_labels(paired[1], side), tokens=paired[0])
    return Contents(read_spans(rows, side))


@contextmanager
def located(corpora: Mapping[str, Corpus | None]) -> Iterator[None]:
    """Turns an error's side, sentence and position into a file and a line."""
    try:
        yield
    except InputError as error:
        corpus = corpora.get(error.side or "")
        if error.place or corpus is None or corpus.origin is None:
            raise
        raise error.moved(place=corpus.origin.place(error.sentence, error.position)) from None


def _as_texts(given: Any) -> tuple[str, ...]:
    texts = given if type(given) is tuple else tuple(listed(given, "texts"))
    if not set(map(type, texts)) <= {str}:
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                problem = f"expected a string, not {quoted(text)}. Token lists go in "
                raise InputError(problem, Setting("tokens"), ".", side="texts", sentence=index)
    return texts


def _as_tokens(given: Any) -> CodedRows:
    rows = unwrap(given, "tokens")
    if isinstance(rows, CodedRows) and rows.strings is not None:
        return rows
    try:
        coded = CodedRows.of_strings(list(rows))
        kinds = set(map(type, coded.strings or ()))
    except TypeError:
        kinds = {list}
    if kinds <= {str}:
        return coded
    if not all(issubclass(kind, str | int | float) for kind in kinds):
        index = next(n for n, row in enumerate(rows) if not all(isinstance(each, str | int | float) for each in row))
        raise InputError(f"expected a list of strings, not {quoted(rows[index])}.", side="tokens", sentence=index)
    return dataclasses.replace(coded, strings=tuple(map(str, coded.strings or ())))


def _as_meta(given: Any) -> Sequence[Mapping[str, Any]]:
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        given = given.to_dict("records")
    elif isinstance(given, Mapping):
        columns = [listed(values, f"meta[{name!r}]") for name, values in given.items()]
        if len(set(map(len, columns))) > 1:
            raise InputError("The lists in meta differ in length. Give each a value for every sentence.")
        given = [dict(zip(given, row)) for row in zip(*columns)]
    elif isinstance(given, Sequence) and not isinstance(given, list | tuple | str):
        return given  # a reader's view of its records
    records = listed(given, "meta")
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("meta must be a dict for each sentence, or a dict with a list for each field.")
    return tuple(map(dict, records))
