"""Defines `Corpus`, which holds the references or the predictions, and builds one from Python data."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, final

import numpy as np
from typing_extensions import Unpack

from ner_schemes.corpus.containers import read_as_list, unwrap
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.labels import as_labels, holds_labels, tokens_and_tags
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import SpanOptions
from ner_schemes.corpus.span_reading import read_again, read_spans
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import detect_tag_options, scored_spans, token_spans
from ner_schemes.corpus.text_line import joined_by_spaces
from ner_schemes.corpus.tool_objects import Contents, holds_tool_objects, read_tool_objects
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import REFERENCES, InputError, Setting, pluralize, quoted
from ner_schemes.options import CHARACTER, DEFAULTS, READING_OPTIONS, TOKEN, Options, ReadingKeywords, unit_named
from ner_schemes.result_types import Displayed, frame_of

UNNAMED_CORPUS = "annotations"  # what messages call a corpus that is neither the references nor the predictions
_NO_ITEMS = Items()
_PUBLIC_COLUMNS = ("texts", "tokens", "ids", "documents", "meta")


@final
@dataclasses.dataclass(frozen=True, eq=False, repr=False, init=False)
class Corpus(Items, Displayed, Sequence[list[Any]]):
    """Holds the references or the predictions of an evaluation, with their texts, ids and other facts.

    A corpus behaves like a read-only list of its annotations, and you can pass it wherever such a list is accepted.
    Use it when the references and the predictions have different tokens, or when their items are in a different order.

    Args:
        annotations: For each item (a sentence or a document), its tags, label ids, spans or text-only entities. An item
            may also be a spaCy `Doc`, span group or training tuple, or a list of spaCy's spans or Presidio's results.
        texts: The text of each item.
        tokens: The list of tokens of each item.
        ids: A unique id for each item. If both corpora have ids, their items are joined by them, in any order. Ids are
            compared as strings, so 7, 7.0 and "7" are the same id.
        documents: The document that each item belongs to.
        meta: Other fields, as a dict for each item, a dict with a list for each field, or a DataFrame.
        unit: What the spans' offsets count: "token", "character" or "utf16". By default they count characters if there
            are only texts, and tokens if there are only tokens.

    Raises:
        InputError: If an annotation cannot be read, or a list does not have one entry for each item.

    Examples:
        >>> corpus = Corpus([[(3, 7, "LOC")], []], texts=["in Oslo", "and home"])
        >>> corpus, corpus[0]
        (<Corpus of 2 items with 1 span and texts>, [(3, 7, 'LOC')])

    See Also:
        `read_file`, `read_answers` and `corpus_of_table` make a corpus from a file, from LLM answers and from a table.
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
        """Each item's tags or label ids, or None if the corpus holds spans."""
        return None if isinstance(self.annotations, SpanTable) else self.annotations

    @property
    def spans(self) -> SpanTable | None:
        """Each item's spans, or None if the corpus holds tags. A model's tags with scores are converted to spans."""
        if isinstance(self.annotations, SpanTable):
            return self.annotations
        return None if self.annotations.scores is None else self.with_scored_spans().spans

    @property
    def has_text(self) -> bool:
        """Whether the corpus has texts or tokens."""
        return self.texts is not None or self.tokens is not None

    @property
    def plain_texts(self) -> Sequence[str] | None:
        """The texts, or else the tokens joined by spaces."""
        if self.texts is None and self.tokens is not None:
            return joined_by_spaces(self.tokens)
        return self.texts

    @property
    def has_text_only_entities(self) -> bool:
        """Whether the corpus has text-only entities.

        This is true of every corpus of LLM answers, even if all the answers are empty. Otherwise, adding one answer
        with an entity could change how the other answers are scored.
        """
        spans = self.annotations
        return isinstance(spans, SpanTable) and (spans.is_text_only is not None or self.answers is not None)

    @property
    def unparsed(self) -> dict[int, str]:
        """The LLM answers that could not be parsed, by index. Each counts as predicting no entities."""
        return {index: answer for index, answer in enumerate(self.unparsed_answers or ()) if answer is not None}

    @property
    def unusable_answers(self) -> list[int]:
        """The indexes of the LLM answers that are missing or unparsed. They must not be mistaken for empty answers."""
        if self.unparsed_answers is None or self.is_unanswered is None:
            return []
        return sorted({*self.unparsed, *self.is_unanswered.nonzero()[0].tolist()})

    def field(self, name: str) -> list[Any]:
        """Return each item's value of a field.

        Args:
            name: A field of `meta`, or a key of a dict in the field "meta" or "metadata". It may also be "id" or
                "document".

        Raises:
            InputError: If some item has no value for the field.
        """
        meta = self.meta or Fields.of_columns({}, len(self))
        if name in meta.names:
            values = list(meta.column(name))
        else:
            values = list({"id": self.ids, "document": self.documents}.get(name) or [None] * len(self))
        for outer_name in filter(meta.names.__contains__, ("meta", "metadata")):
            nested = (outer.get(name) if isinstance(outer, Mapping) else None for outer in meta.column(outer_name))
            values = [inner if value is None else value for value, inner in zip(values, nested)]
        items_without_value = [index for index, value in enumerate(values) if value is None]
        if not items_without_value:
            return values
        does_field_exist = name in meta.names or len(items_without_value) < len(values)
        if does_field_exist:
            problem = f"the field {quoted(name)} is null or missing. Give every item a value."
        else:
            others = f"only {quoted(list(meta.names))}" if meta.names else "nor any other"
            problem = f"there is no field {quoted(name)}, {others}. Add it to every item."
        raise InputError(problem, place=self.place(UNNAMED_CORPUS, items_without_value[0]))

    @property
    def layout(self) -> object:
        """A value that is equal for corpora that can be concatenated."""
        annotations = self.annotations
        return super().layout, annotations.options if isinstance(annotations, SpanTable) else annotations.kind

    def with_columns(self, texts: Any = None, tokens: Any = None, documents: Any = None) -> "Corpus":
        """Return a copy with the given texts, tokens and documents added. The corpus's existing columns are kept."""
        new_columns = {"texts": texts, "tokens": tokens, "documents": documents}
        added = {
            name: values for name, values in new_columns.items() if values is not None and getattr(self, name) is None
        }
        return self.replaced(**_check_columns(added, len(self))) if added else self

    def take(self, order: Any) -> "Corpus":
        """Return a corpus of the items at the given indexes."""
        taken = super().take(order)
        # `unlisted_status` says what it means that a whole file lacks an id. It is not true of a part of the file.
        return taken.with_origin(unlisted_status=None) if len(taken) < len(self) else taken

    def without_records(self) -> "Corpus":
        """Return a copy without the original records, which take much memory and are needed only to write them back."""
        return self.replaced(records=None)

    def with_unit(self, unit: str | None) -> "Corpus":
        """Return a copy whose spans count this unit. Tags, and LLM answers, are returned as they are."""
        are_llm_answers = self.unparsed_answers is not None
        if unit is None or self.tags is not None or are_llm_answers:
            return self
        return self.replaced(unit=unit)

    def with_scored_spans(self, options: Options | None = None) -> "Corpus":
        """Convert a model's tags to character spans with scores. Any other corpus is returned as it is."""
        tags = self.tags
        if tags is None or tags.scores is None:
            return self
        spans = scored_spans(tags, self, options or detect_tag_options(tags))
        return self.replaced(annotations=spans, texts=self.plain_texts, unit=CHARACTER)

    def with_label_names(self, id2label: Sequence[str | None] | None) -> "Corpus":
        """Return a copy whose label ids are named by `id2label`. Label ids that already have names keep those names."""
        tags = self.tags
        if tags is None or id2label is None:
            return self
        if tags.strings is not None:
            return self
        names = tuple(f"LABEL_{number}" if name is None else name for number, name in enumerate(id2label))
        return self.replaced(annotations=dataclasses.replace(tags, strings=names, are_ids=True))

    @document_arguments(READING_OPTIONS)
    def to_pandas(self, **options: Unpack[ReadingKeywords]) -> Any:
        """Return a pandas DataFrame with a row for each entity."""
        return frame_of(self, options=DEFAULTS.checked(options, READING_OPTIONS))

    def __len__(self) -> int:
        return len(self.annotations.lengths)

    def __getitem__(self, index: Any) -> Any:
        return self.take(range(len(self))[index]) if isinstance(index, slice) else self.annotations[index]

    def __iter__(self) -> Iterator[list[Any]]:
        return iter(self.annotations)

    def __eq__(self, other: object) -> bool:
        """Compare the annotations, the public columns and the unit. With a list, compare only the annotations."""
        if not isinstance(other, Corpus):
            return isinstance(other, list) and list(self) == other
        for name in ("annotations", *_PUBLIC_COLUMNS):
            ours, theirs = getattr(self, name), getattr(other, name)
            if (ours is None) != (theirs is None) or list(ours or ()) != list(theirs or ()):
                return False
        return self.unit == other.unit

    def __repr__(self) -> str:
        """Summarize the corpus, as in <Corpus of 2 items with 1 span and texts>."""
        if isinstance(self.annotations, CodedRows):
            size = pluralize(len(self.annotations.values), "tag")
        elif self.has_text_only_entities:
            size = pluralize(len(self.annotations.type), "text-only entity", "text-only entities")
        else:
            size = pluralize(len(self.annotations.type), "span")
        *most, last = [size, *(name for name in _PUBLIC_COLUMNS if getattr(self, name) is not None)]
        contents = f"{', '.join(most)} and {last}" if most else last
        source = f", from {self.origin.name!r}" if self.origin else ""
        return f"<Corpus of {pluralize(len(self), 'item')} with {contents}{source}>"


def with_reading_options(corpus: Corpus, corpus_name: str | None, options: Options) -> Corpus:
    """Apply the options that a file was read with, so that they need not be given again when it is scored."""
    with locate_errors({corpus_name or UNNAMED_CORPUS: corpus}):
        corpus = with_span_options(corpus, corpus_name, options)
    if options.join_by is not None and corpus_name != REFERENCES:
        corpus = corpus.replaced(join_by=options.join_by)
    return corpus.with_unit(options.unit_of(corpus_name)).with_label_names(options.id2label)


def with_span_options(corpus: Corpus, corpus_name: str | None, options: Options) -> Corpus:
    """Read a corpus's spans again with the options `span_keys` and `ends`. A second call changes nothing."""
    are_llm_answers = corpus.unparsed_answers is not None
    if not isinstance(corpus.annotations, SpanTable) or are_llm_answers:
        return corpus
    spans = read_again(corpus.annotations, corpus_name or UNNAMED_CORPUS, SpanOptions.of(options, corpus_name))
    return corpus if spans is corpus.annotations else corpus.replaced(annotations=spans)


def as_corpus(annotations: Any, corpus_name: str) -> Corpus:
    """Make a corpus from a list of annotations, which errors call `corpus_name`. A corpus is returned as it is."""
    annotations = adopt_corpus(annotations)
    return annotations if type(annotations) is Corpus else corpus_of(_NO_ITEMS, annotations, corpus_name)


def corpus_of(
    items: Items, annotations: Any, corpus_name: str = UNNAMED_CORPUS, unit: str | None = None, **columns: Any
) -> Corpus:
    """Make a corpus by adding annotations to `items`, which hold the texts, ids and line numbers read from a file.

    An error gives the line in that file. `annotations`, `unit` and `columns` are the arguments of `Corpus`.
    """
    with locate_errors({corpus_name: items, "texts": items, "tokens": items}):
        contents = _read_annotations(annotations, corpus_name)
        unchecked_columns = {"texts": contents.texts, "tokens": contents.tokens}
        unchecked_columns |= {name: values for name, values in columns.items() if values is not None}
        if contents.is_annotated is not None:
            # `is_annotated` has a value for each of spaCy's tokens, so the caller's tokens must not replace them.
            unchecked_columns["tokens"] = contents.tokens
        checked_columns = _check_columns(unchecked_columns, len(contents.annotations))
    unit = TOKEN if isinstance(contents.annotations, CodedRows) else unit or contents.unit
    corpus = object.__new__(Corpus)  # `Corpus.__init__` calls this function, so it must be skipped here.
    # A corpus is frozen, so fill its attributes directly: first the fields of `items`, and then the new values.
    vars(corpus).update(
        vars(items), **checked_columns, annotations=contents.annotations, is_annotated=contents.is_annotated
    )
    vars(corpus)["unit"] = unit_named("unit", unit) if unit else None
    return corpus


def _check_columns(unchecked_columns: Mapping[str, Any], length: int) -> dict[str, Any]:
    """Convert a caller's columns to the form that `Items` holds, and check that each has the right length."""
    readers = {"texts": _as_texts, "tokens": _as_tokens, "meta": _as_meta}
    columns = {}
    for name, values in unchecked_columns.items():
        if values is None:
            continue
        columns[name] = readers[name](values) if name in readers else tuple(read_as_list(values, name))
        if len(columns[name]) != length:
            raise InputError(
                f"{name} has {pluralize(len(columns[name]), 'item')}, but the annotations have "
                f"{pluralize(length, 'sentence')}. Give one item for each sentence."
            )
    return columns


def _read_annotations(given: Any, corpus_name: str) -> Contents:
    """Convert annotations to `CodedRows` or a `SpanTable` that shares no array with the caller.

    The result also has any texts and tokens that come with the annotations, as they do in spaCy's Docs.
    """
    if type(given) is Corpus:
        return Contents(given.annotations)
    rows = unwrap(given, corpus_name)
    if not isinstance(rows, list):
        if isinstance(rows, CodedRows) and rows.holds_ids:
            rows = dataclasses.replace(rows, values=rows.values.copy())
        return Contents(rows)
    if holds_tool_objects(rows):
        found = read_tool_objects(rows, corpus_name)
        read = as_labels if holds_labels(found.annotations) else read_spans
        return found._replace(annotations=read(found.annotations, corpus_name))
    if holds_labels(rows):
        return Contents(as_labels(rows, corpus_name))
    if split_rows := tokens_and_tags(rows):
        tokens, tags = split_rows
        return Contents(as_labels(tags, corpus_name), tokens=tokens)
    return Contents(read_spans(rows, corpus_name))


class locate_errors:
    """Adds a file name and a line number to an `InputError` that is raised in the `with` block.

    For example, an error at "predictions, sentence 3" is raised again at "test.conll, line 12".

    This is a class because `contextlib.contextmanager` would make small calls measurably slower.
    """

    def __init__(self, corpora: Mapping[str, Items]) -> None:
        self._corpora = corpora

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Raise the error again with its place, if it has no place yet and its corpus was read from a file."""
        if isinstance(error, InputError) and not error.place:
            corpus = self._corpora.get(error.side or "")
            if corpus is not None and corpus.origin is not None:
                raise error.moved(place=corpus.place(UNNAMED_CORPUS, error.sentence, error.position)) from None


def _as_texts(given: Any) -> tuple[str, ...]:
    """Convert any container of texts to a tuple, and raise an error for the first text that is not a string."""
    texts = given if type(given) is tuple else tuple(read_as_list(given, "texts"))
    if not set(map(type, texts)) <= {str}:
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                problem = f"expected a string, not {quoted(text)}. Token lists go in "
                raise InputError(problem, Setting("tokens"), ".", side="texts", sentence=index)
    return texts


def _as_tokens(given: Any) -> CodedRows:
    """Convert lists of tokens to coded rows. A token that is a number, as pandas may read it, becomes a string."""
    rows = unwrap(given, "tokens")
    if isinstance(rows, CodedRows) and rows.strings is not None:
        return rows
    try:
        coded = CodedRows.of_strings(list(rows))
        kinds = set(map(type, coded.strings or ()))
    except TypeError:
        kinds = {list}  # Some token cannot be hashed, as a list cannot. The check below reports that token.
    if kinds <= {str}:
        return coded
    if not all(issubclass(kind, str | int | float) for kind in kinds):
        index = next(n for n, row in enumerate(rows) if not all(isinstance(cell, str | int | float) for cell in row))
        raise InputError(f"expected a list of strings, not {quoted(rows[index])}.", side="tokens", sentence=index)
    return dataclasses.replace(coded, strings=tuple(map(str, coded.strings or ())))


def _as_meta(given: Any) -> Fields:
    """Convert a DataFrame, a dict of lists or a list of dicts to the items' fields."""
    if isinstance(given, Fields):
        return given
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        given = given.to_dict("records")
    if isinstance(given, Mapping):
        columns = {name: read_as_list(values, f"meta[{name!r}]") for name, values in given.items()}
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise InputError("The lists in meta differ in length. Give each list one value for every sentence.")
        return Fields.of_columns(columns, max(lengths, default=0))
    records = read_as_list(given, "meta")
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("meta must be a dict for each sentence, or a dict with a list for each field.")
    return Fields.of_records(records)


def tagged_spans(corpus: Corpus, options: Options) -> SpanTable:
    """Return the entities of a corpus of tags as spans of tokens. `type_map` is not applied."""
    if corpus.tags is None and corpus.annotations.lengths.any():
        raise InputError("Expected tags or label ids, but found spans.")
    tags = corpus.tags or CodedRows(np.zeros(0, np.uint8), corpus.annotations.lengths, ())
    with locate_errors({REFERENCES: corpus}):
        return token_spans(tags, corpus, REFERENCES, options).spans
