"""Converts annotations to CoNLL columns, or to JSON Lines with spans."""

import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.missing_items import drop_rejected_items, omits_empty_items
from ner_schemes.align.single_corpus import convert_to_tokens, encode_as_tags, entities_to_write
from ner_schemes.arrays import Array, unflatten
from ner_schemes.checks import one_of
from ner_schemes.corpus.corpus import Corpus, locate_errors
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_dicts import span_dicts
from ner_schemes.corpus.text_line import Gaps, TextLine, split_on_spaces, texts_and_tokens
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.columns.layout import DOCUMENT_START
from ner_schemes.formats.interface import InputFile, PathLike, Source
from ner_schemes.formats.names import OMITS_EMPTY_ITEMS_KEY, corpus_named_by
from ner_schemes.formats.read_file import list_input_paths, read_corpus, read_unless_corpus
from ner_schemes.messages import PREDICTIONS, InputError, Setting, collect_warnings, quoted, warn
from ner_schemes.options import READ_FILE_OPTIONS, TAG_FORMATS, TOKEN, FileKeywords, Options, reading_options
from ner_schemes.writing import check_outputs, write_file

TARGETS = ("jsonl", *TAG_FORMATS)
_TARGET_ALIASES = {"JSONL": "jsonl", "JSON": "jsonl", "CONLL": "IOB2", "BIO": "IOB2", "BIOES": "IOBES"}
_JSON_SUFFIXES = (".jsonl", ".json", ".ndjson")
_UNSUPPORTED_SUFFIXES = (".parquet", ".spacy", ".xlsx", ".ann", ".csv", ".conllu", ".arrow", ".zip")


@document_arguments(READ_FILE_OPTIONS)
def convert(
    source: Source | Corpus,
    path: PathLike | None = None,
    to: str | None = None,
    *,
    tag_column: str | int | None = None,
    **options: Unpack[FileKeywords],
) -> str:
    """Convert annotations to JSON Lines with spans, or to CoNLL columns with tags.

    JSON Lines hold character spans. They keep the ids, the documents, the spans' scores, and the records' other fields
    that are not lists. CoNLL columns keep only the tokens, the tags and where each document starts. If a span ends
    inside a token, that token is split in two.

    Args:
        source: A `Corpus`, the path of a file or folder, "-" for standard input, or the bytes of a file.
        path: Where to write the result. The file is written whole or not at all, and is compressed if its name ends
            in .gz. By default nothing is written.
        to: "jsonl" for spans, or a tag format such as "IOB2" or "BILOU" for CoNLL columns. The default is "jsonl" if
            there is no `path` or it ends in .jsonl or .json, and otherwise "IOB2".
        tag_column: The column or key that holds the annotations, by its name or by its number counting from 1.

    Returns:
        The text of the new file.

    Raises:
        InputError: If the target format cannot hold the annotations, as tags cannot hold nested entities. The message
            names the place. It is also raised if `path` is the source file.

    Examples:
        >>> print(convert(b"in O\\nOslo B-LOC\\n"), end="")
        {"text": "in Oslo", "spans": [{"start": 3, "end": 7, "label": "LOC", "text": "Oslo"}]}
        >>> convert(b"in O\\nOslo B-LOC\\n", to="BILOU").split()
        ['in', 'O', 'Oslo', 'U-LOC']

    See Also:
        `inspect` says how a file is read, and `read_file` reads one into a `Corpus`.
    """
    target = _choose_target(path, to)
    if path is not None and not isinstance(source, Corpus):
        check_outputs([path], list_input_paths(source))
    all_options = {**options, "tag_column": tag_column}
    corpus = read_unless_corpus(source, all_options)
    settings = reading_options(all_options)
    is_sparse = omits_empty_items(corpus)
    corpus = drop_rejected_items(corpus)
    with locate_errors({PREDICTIONS: corpus}):
        if unusable := corpus.unusable_answers:
            problem = "this answer is missing or unparsed, and would be written as an empty one. Correct it first."
            raise InputError(problem, side=PREDICTIONS, sentence=unusable[0])
        if target == "jsonl":
            text = "".join(_write_json_lines(corpus, settings, is_sparse))
        else:
            text = _write_columns(corpus, target, settings)
    if is_sparse and target != "jsonl":
        warn(
            "The source has a row for each entity, so it may lack the items that have none. CoNLL columns have no ids "
            "to show which items are missing. If you want to score the new file, use ",
            Setting("to", "jsonl"),
            ".",
        )
    if path is not None:
        content = text.encode(errors="backslashreplace")
        is_compressed = Path(path).name.lower().endswith(".gz")
        write_file(path, gzip.compress(content, mtime=0) if is_compressed else content)  # mtime=0 makes it repeatable
    return text


def _choose_target(path: PathLike | None, to: str | None) -> str:
    """Return "jsonl" or a tag format, as `to` or else the file's name says."""
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix if path else ".jsonl"
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path}: no {suffix} file can be written. End the name in .jsonl or .conll.")
    if to is None:
        return "jsonl" if suffix in _JSON_SUFFIXES else "IOB2"
    name = str(to).upper()
    return one_of("to", _TARGET_ALIASES.get(name, name), TARGETS)


def _write_columns(corpus: Corpus, tag_format: str, options: Options) -> str:
    """Write CoNLL columns, and check that reading them gives the same tokens and tags."""
    if corpus.tags is None and not corpus.has_text:
        problem = "tags need tokens, but these spans have no text. Add the texts, or use "
        raise InputError(problem, Setting("to", "jsonl"), ".", side=PREDICTIONS)
    tokens, entities = convert_to_tokens(corpus, options)
    if tokens is not None:
        tokens, entities = _drop_blank_tokens(tokens, entities)
    tags = encode_as_tags(entities, tag_format)
    text = _format_columns(tokens, tags, corpus.documents or ())
    if not _is_read_back_unchanged(text, tokens, tags, tag_format):
        _refuse_first_unwritable_sentence(tokens, tags, tag_format)
    return text


def _drop_blank_tokens(tokens: CodedRows, entities: EntityTable) -> tuple[CodedRows, EntityTable]:
    """Remove the tokens that are only white space, which spaCy makes and a column file cannot show."""
    is_blank = np.array([not token.strip() for token in tokens.strings or ()], bool)[tokens.values]
    kept = tokens.where(~is_blank)
    new_position = Gaps(is_blank.nonzero()[0]).rank  # subtracts the number of blank tokens before a position
    moved = entities._replace(
        sentence=entities.sentences(),
        start=new_position(entities.start),
        end=new_position(entities.end),
        item_bounds=kept.item_bounds,
    )
    if len(emptied := np.flatnonzero(moved.start == moved.end)):
        raise moved.error(emptied[0], "an entity is only white space, which columns cannot hold. Remove it.")
    return kept, moved


def _format_columns(tokens: CodedRows | None, tags: CodedRows, documents: Sequence[object] = ()) -> str:
    """Write a line for each token, a blank line after each sentence, and a marker before each new document."""
    lines = tags.flat() if tokens is None else list(map("\t".join, zip(tokens.flat(), tags.flat())))
    sentences = ["".join(f"{line}\n" for line in sentence) + "\n" for sentence in unflatten(lines, tags.lengths)]
    for index, document in enumerate(documents):
        if index == 0 or document != documents[index - 1]:
            sentences[index] = f"{DOCUMENT_START}\tO\n\n{sentences[index]}"
    return "".join(sentences)


def _is_read_back_unchanged(text: str, tokens: CodedRows | None, tags: CodedRows, tag_format: str) -> bool:
    """Tell whether reading the columns gives the tokens and tags that were written.

    This one check finds everything that columns cannot hold, such as an empty sentence, a line break in a token, or
    the token -DOCSTART-.
    """
    options = {
        "input_format": "columns",
        "token_column": 1 if tokens else None,
        "tag_column": -1,
        "tag_format": tag_format if tag_format == "IO" else None,
    }
    try:
        with collect_warnings():  # The user should not see warnings about this internal check.
            read_back = read_corpus(InputFile("", content=text.encode(errors="replace")), None, options)
    except InputError:
        return False
    if read_back.tags != tags:
        return False
    if tokens is None:
        return True
    return read_back.tokens is not None and read_back.tokens.flat() == [token.strip() for token in tokens.flat()]


def _refuse_first_unwritable_sentence(tokens: CodedRows | None, tags: CodedRows, tag_format: str) -> None:
    """Write each sentence separately, and raise an error for the first that is not read back unchanged."""
    for sentence in range(len(tags)):
        index = np.array([sentence])
        sentence_tokens = None if tokens is None else tokens.take(index)
        sentence_tags = tags.take(index)
        if not _is_read_back_unchanged(
            _format_columns(sentence_tokens, sentence_tags), sentence_tokens, sentence_tags, tag_format
        ):
            shown = quoted((tokens or tags)[sentence])
            problem = f"a column file cannot hold the sentence {shown}, because it would be read back differently. Use "
            raise InputError(problem, Setting("to", "jsonl"), ".", side=PREDICTIONS, sentence=sentence)


def _write_json_lines(corpus: Corpus, options: Options, is_sparse: bool) -> Iterator[str]:
    """Yield a JSON line for each item.

    `is_sparse` means that the source may lack the items that have no entities. Each line then gets a key that says
    this, so that scoring the new file treats an absent item as empty.
    """
    texts, tokens = texts_and_tokens(corpus) if corpus.has_text else (None, None)
    if texts is not None and (corpus.tokens is None or corpus.tokens == split_on_spaces(texts)):
        tokens = None  # They add nothing to the text.
    columns = {
        "id": corpus.ids,
        "document": corpus.documents,
        "text": texts,
        "tokens": list(tokens) if tokens else None,
        "spans": _text_only_entities(corpus, options)
        if corpus.has_text_only_entities
        else _spans(corpus, texts, options),
        OMITS_EMPTY_ITEMS_KEY: [True] * len(corpus) if is_sparse else None,
    }
    annotation_key = corpus.origin.field if corpus.origin else None
    for index in range(len(corpus)):
        record = {key: values[index] for key, values in columns.items() if values is not None}
        for key, value in corpus.meta[index].items() if corpus.meta else ():
            may_hold_annotations = key == annotation_key or corpus_named_by(key) or not _has_no_lists(value)
            if key not in record and not may_hold_annotations:
                record[key] = value
        yield json.dumps(record, ensure_ascii=False, default=_as_json_value) + "\n"


def _spans(corpus: Corpus, texts: Sequence[str] | None, options: Options) -> list[list[dict[str, Any]]]:
    """Return each item's spans. If the texts are known, a span has its text, which proves what its offsets count."""
    alignment, entities = entities_to_write(corpus.with_scored_spans(), options)
    rows = entities.rows_of(0)  # The table holds a single corpus, whose index is 0.
    needs_characters = texts is not None and alignment.unit == TOKEN
    spans = span_dicts(entities, rows, _character_bounds(corpus, entities, rows) if needs_characters else None)
    other_keys: list[dict[str, Any]] = [{}] * len(rows)
    if alignment.spans is not None and entities.input_row is not None:
        other_keys = alignment.spans[0].other_keys(entities.input_row)
    by_item: list[list[dict[str, Any]]] = [[] for _ in range(len(corpus))]
    items, has_position = entities.sentences(rows).tolist(), entities.is_placed()[rows].tolist()
    for item, span, others, is_placed in zip(items, spans, other_keys, has_position):
        if not is_placed:
            span["found"] = False
        elif texts is not None:
            fragments = span.get("fragments") or [(span["start"], span["end"])]
            span["text"] = " ".join(texts[item][start:end] for start, end in fragments)
        by_item[item].append(span | {key: value for key, value in others.items() if key not in span})
    return by_item


def _character_bounds(corpus: Corpus, entities: EntityTable, rows: Array) -> tuple[Array, Array]:
    """Turn token offsets into character offsets within each item. Return the starts and ends, one for each fragment."""
    texts, tokens = texts_and_tokens(corpus)
    line = TextLine(texts)
    token_start, token_end = line.token_bounds(tokens, PREDICTIONS)
    fragment_counts, start, end = entities.pieces(rows)
    is_placed = entities.is_placed()[rows].repeat(fragment_counts)
    start[is_placed] = token_start[start[is_placed]]
    end[is_placed] = token_end[end[is_placed] - 1]  # An end is exclusive, so the last token is at end - 1.
    item_starts = line.item_bounds[entities.sentences(rows)].repeat(fragment_counts)
    return start - item_starts, end - item_starts


def _text_only_entities(corpus: Corpus, options: Options) -> list[list[dict[str, Any]]]:
    """Return each item's entities with their text and type, in the order in which they were given."""
    alignment, entities = entities_to_write(corpus, options)
    assert alignment.spans is not None
    assert entities.input_row is not None
    rows = entities.input_row.argsort()
    table, table_rows = alignment.spans[0], entities.input_row[rows]
    texts = [None] * len(rows) if table.texts is None else table.texts[table_rows].tolist()
    entity_dicts = [
        {**others, "text": text, "label": name}
        for others, text, name in zip(table.other_keys(table_rows), texts, entities.type_names(rows))
    ]
    return unflatten(entity_dicts, np.bincount(entities.sentences(rows), minlength=len(corpus)))


def _has_no_lists(value: object) -> bool:
    """Tell whether a record's field has no list at any depth, and so is safe to copy to the new file.

    A list may hold annotations, whose offsets could be wrong for the new file.
    """
    if isinstance(value, Mapping):
        return all(map(_has_no_lists, value.values()))
    return isinstance(value, str | int | float | None)


def _as_json_value(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)
