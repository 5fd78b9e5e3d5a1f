"""One side of an evaluation, with all that is known about it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, final

import numpy as np
from typing_extensions import Unpack

from ner_schemes.corpus.containers import listed, unwrap
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.labels import as_labels, holds_labels, tokens_and_tags
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import SpanOptions
from ner_schemes.corpus.span_reading import read_again, read_spans
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import options_that_read, scored_spans, token_spans
from ner_schemes.corpus.text_line import joined_by_spaces
from ner_schemes.corpus.tool_objects import Contents, holds_foreign, read_foreign
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import CHARACTER, DEFAULTS, READING_OPTIONS, TOKEN, Options, ReadingKeywords, unit_named
from ner_schemes.result_types import Displayed, frame_of

OWN_SIDE = "annotations"  # what messages call a corpus that is neither the references nor the predictions
_NO_ITEMS = Items()
_FOR_EACH_ITEM = ("texts", "tokens", "ids", "documents", "meta")


@final
@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Corpus(Items, Displayed, Sequence[list[Any]]):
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

    Raises:
        InputError: for an annotation that cannot be read, or a list of the wrong length.

    >>> corpus = Corpus([[(3, 7, "LOC")], []], texts=["in Oslo", "and home"])
    >>> corpus, corpus[0]
    (<Corpus of 2 items with 1 spans and texts>, [(3, 7, 'LOC')])
    """

    annotations: CodedRows | SpanTable = dataclasses.field(kw_only=True)
    unit: str | None = None

    def __init__(
        self,
        annotations: Any,
        texts: Any = None,
        tokens: Any = None,
        ids: Any = None,
        documents: Any = None,
        meta: Any = None,
        unit: str | None = None,
    ) -> None:
        columns = {"texts": texts, "tokens": tokens, "ids": ids, "documents": documents, "meta": meta}
        vars(self).update(vars(corpus_of(_NO_ITEMS, annotations, unit=unit, **columns)))

    @property
    def tags(self) -> CodedRows | None:
        """Each item's tags or label ids, or None where the items hold spans."""
        return None if isinstance(self.annotations, SpanTable) else self.annotations

    @property
    def spans(self) -> SpanTable | None:
        """Each item's spans. Tags have none, unless they are a model's and so have scores."""
        if isinstance(self.annotations, SpanTable):
            return self.annotations
        return None if self.annotations.scores is None else self.with_scored_spans().spans

    @property
    def has_words(self) -> bool:
        return self.texts is not None or self.tokens is not None

    @property
    def plain_texts(self) -> Sequence[str] | None:
        """The texts, or else the tokens joined by spaces."""
        return self.texts if self.texts is not None or self.tokens is None else joined_by_spaces(self.tokens)

    @property
    def has_mentions(self) -> bool:
        """Raw answers count as mentions even if they name none, so that no answer decides how another is scored."""
        spans = self.annotations
        return isinstance(spans, SpanTable) and (spans.is_mention is not None or self.answers is not None)

    @property
    def unparsed(self) -> dict[int, str]:
        """The raw answers that could not be read, by index. Each predicts nothing."""
        return {index: answer for index, answer in enumerate(self.unread_answers or ()) if answer is not None}

    @property
    def unusable_answers(self) -> list[int]:
        """The indexes of the raw answers that could not be read or never came, and must not pass for empty ones."""
        if self.unread_answers is None or self.is_unanswered is None:
            return []
        return sorted({*self.unparsed, *self.is_unanswered.nonzero()[0].tolist()})

    def field(self, name: str) -> list[Any]:
        """Each item's value of a field in `meta`, or in a dict that is itself called meta.

        Raises:
            InputError: where an item lacks the field.
        """
        meta, own = self.meta or Fields.of_columns({}, len(self)), {"id": self.ids, "document": self.documents}
        values = list(meta.column(name) if name in meta.names else own.get(name) or [None] * len(self))
        for holder in filter(meta.names.__contains__, ("meta", "metadata")):
            inner = (each.get(name) if isinstance(each, Mapping) else None for each in meta.column(holder))
            values = [other if value is None else value for value, other in zip(values, inner)]
        if (index := next((index for index, value in enumerate(values) if value is None), None)) is not None:
            problem = f"the field {quoted(name)} is null or missing. Give every item a value."
            if name not in meta.names and all(value is None for value in values):
                others = f"only {quoted(list(meta.names))}" if meta.names else "nor any other"
                problem = f"there is no field {quoted(name)}, {others}. Give every item one."
            raise InputError(problem, place=self.place(OWN_SIDE, index))
        return values

    @property
    def layout(self) -> object:
        annotations = self.annotations
        return super().layout, annotations.options if isinstance(annotations, SpanTable) else annotations.kind

    def with_words(self, texts: Any = None, tokens: Any = None, documents: Any = None) -> "Corpus":
        """A copy that takes these where it has none of its own."""
        given = {"texts": texts, "tokens": tokens, "documents": documents}
        added = {name: values for name, values in given.items() if values is not None and getattr(self, name) is None}
        return self.replaced(**_checked_columns(added, len(self))) if added else self

    def take(self, order: Any) -> "Corpus":
        """The items at the given indexes. An id that a part of a file lacks may be in the rest."""
        taken = super().take(order)
        return taken.with_origin(unlisted_status=None) if len(taken) < len(self) else taken

    def without_records(self) -> "Corpus":
        """The records as written take as much memory as the file, and only writing back needs them."""
        return self.replaced(records=None)

    def with_unit(self, unit: str | None) -> "Corpus":
        """A copy whose spans count this unit. Tags always count tokens, and raw answers have no offsets."""
        is_fixed = self.tags is not None or self.unread_answers is not None
        return self if unit is None or is_fixed else self.replaced(unit=unit)

    def with_scored_spans(self, options: Options | None = None) -> "Corpus":
        """A model's tags as spans of characters, each with its score. Any other corpus is returned as it is."""
        tags = self.tags
        if tags is None or tags.scores is None:
            return self
        spans = scored_spans(tags, self, options or options_that_read(tags))
        return self.replaced(annotations=spans, texts=self.plain_texts, unit=CHARACTER)

    def with_label_names(self, id2label: Sequence[str | None] | None) -> "Corpus":
        """A copy whose bare label ids have these names."""
        tags = self.tags
        if tags is None or tags.strings is not None or id2label is None:
            return self
        names = tuple(f"LABEL_{number}" if name is None else name for number, name in enumerate(id2label))
        return self.replaced(annotations=dataclasses.replace(tags, strings=names, are_ids=True))

    def to_pandas(self, **options: Unpack[ReadingKeywords]) -> Any:
        """A tidy frame with a row for each entity. `options` say how to read tags, as for `score`."""
        return frame_of(self, options=DEFAULTS.checked(options, READING_OPTIONS))

    def __len__(self) -> int:
        return len(self.annotations.lengths)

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


def with_reading_options(corpus: Corpus, side: str | None, options: Options) -> Corpus:
    """For readers, so that the corpus can be scored without giving its unit, ids, keys and ends again."""
    with located({side or OWN_SIDE: corpus}):
        corpus = with_span_options(corpus, side, options)
    if options.join_by is not None and side != REFERENCES:
        corpus = corpus.replaced(join_by=options.join_by)
    return corpus.with_unit(options.unit_of(side)).with_label_names(options.id2label)


def with_span_options(corpus: Corpus, side: str | None, options: Options) -> Corpus:
    """With its spans read under `span_keys` and `ends`. Doing so again changes nothing."""
    if not isinstance(corpus.annotations, SpanTable) or corpus.unread_answers is not None:
        return corpus
    spans = read_again(corpus.annotations, side or OWN_SIDE, SpanOptions.of(options, side))
    return corpus if spans is corpus.annotations else corpus.replaced(annotations=spans)


def as_corpus(given: Any, side: str) -> Corpus:
    given = adopted(given)
    return given if type(given) is Corpus else corpus_of(_NO_ITEMS, given, side)


def corpus_of(items: Items, annotations: Any, side: str = OWN_SIDE, unit: str | None = None, **columns: Any) -> Corpus:
    """The items with an annotation. It and the `columns` are as `Corpus` takes them, and an error names its line."""
    with located({side: items, "texts": items, "tokens": items}):
        read = _read_annotations(annotations, side)
        given = {"texts": read.texts, "tokens": read.tokens} | {
            name: values for name, values in columns.items() if values is not None
        }
        if read.is_annotated is not None:  # which is about the annotation's own tokens
            given["tokens"] = read.tokens
        checked = _checked_columns(given, len(read.annotations))
    unit = TOKEN if isinstance(read.annotations, CodedRows) else unit or read.unit
    corpus = object.__new__(Corpus)
    vars(corpus).update(vars(items), **checked, annotations=read.annotations, is_annotated=read.is_annotated)
    vars(corpus)["unit"] = unit and unit_named("unit", unit)
    return corpus


def _checked_columns(given: Mapping[str, Any], length: int) -> dict[str, Any]:
    readers = {"texts": _as_texts, "tokens": _as_tokens, "meta": _as_meta}
    columns = {}
    for name, values in given.items():
        if values is None:
            continue
        columns[name] = readers[name](values) if name in readers else tuple(listed(values, name))
        if len(columns[name]) != length:
            problem = (
                f"{name} has {len(columns[name]):,} items, but must have one for each of the {length:,} sentences."
            )
            raise InputError(problem)
    return columns


def _read_annotations(given: Any, side: str) -> Contents:
    """In a compact form that shares no array with the caller, and with the words that came with them."""
    if type(given) is Corpus:
        return Contents(given.annotations)
    rows = unwrap(given, side)
    if not isinstance(rows, list):
        if isinstance(rows, CodedRows) and rows.holds_ids:
            rows = dataclasses.replace(rows, values=rows.values.copy())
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


class located:
    """Turns an error's side, sentence and position into a file and a line. A generator would slow small calls."""

    def __init__(self, corpora: Mapping[str, Items]) -> None:
        self._corpora = corpora

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError) and not error.place:
            corpus = self._corpora.get(error.side or "")
            if corpus is not None and corpus.origin is not None:
                raise error.moved(place=corpus.place(OWN_SIDE, error.sentence, error.position)) from None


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


def _as_meta(given: Any) -> Fields:
    if isinstance(given, Fields):
        return given
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        given = given.to_dict("records")
    if isinstance(given, Mapping):
        columns = {name: listed(values, f"meta[{name!r}]") for name, values in given.items()}
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise InputError("The lists in meta differ in length. Give each a value for every sentence.")
        return Fields.of_columns(columns, max(lengths, default=0))
    records = listed(given, "meta")
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("meta must be a dict for each sentence, or a dict with a list for each field.")
    return Fields.of_records(records)


def tagged_spans(corpus: Corpus, options: Options) -> SpanTable:
    """The entities of a corpus of tags, in tokens, with their types as written."""
    if corpus.tags is None and corpus.annotations.lengths.any():
        raise InputError("Expected tags or label ids, but found spans.")
    tags = corpus.tags or CodedRows(np.zeros(0, np.uint8), corpus.annotations.lengths, ())
    with located({REFERENCES: corpus}):
        return token_spans(tags, corpus, REFERENCES, options).spans
