"""Writes a corpus as CoNLL columns or as JSON Lines with spans."""

import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.joining import accepted
from ner_schemes.align.single_corpus import entities_to_write, in_tokens, tags_of
from ner_schemes.arrays import unflatten
from ner_schemes.checks import one_of
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.text_line import Gaps, TextLine, split_on_spaces, texts_and_tokens
from ner_schemes.formats.columns.layout import DOCUMENT_START
from ner_schemes.formats.interface import InputFile, PathLike, Source
from ner_schemes.formats.names import side_named
from ner_schemes.formats.read_file import as_read, paths_read, read_side
from ner_schemes.messages import PREDICTIONS, InputError, Setting, collect_warnings, quoted
from ner_schemes.options import TAG_FORMATS, TOKEN, FileKeywords, Options, reading_options
from ner_schemes.writing import check_outputs, write_file

TARGETS = ("jsonl", *TAG_FORMATS)
_NOT_WRITTEN = (".parquet", ".spacy", ".xlsx", ".ann", ".csv", ".conllu", ".arrow", ".zip")


def convert(
    source: Source | Corpus,
    path: PathLike | None = None,
    to: str | None = None,
    *,
    tag_column: str | int | None = None,
    **options: Unpack[FileKeywords],
) -> str:
    """Rewrites annotations in another format.

    Args:
        source: a corpus, or a file as for `read_file`.
        path: where to write the result, if anywhere.
        to: "jsonl" for spans, or a tag format such as "IOB2" or "BILOU" for CoNLL columns. Left out, it is "jsonl"
            unless `path` has another ending than .jsonl or .json, and then "IOB2".
        tag_column, options: as for `read_file`. `type_map` renames and drops types.

    Returns:
        The text of the new file.

    Raises:
        InputError: for what the target cannot hold, such as nested entities in tags. It names the place.
    """
    name = Path(path or "a.jsonl").name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in _NOT_WRITTEN:
        raise InputError(f"{path}: no {suffix} file can be written. End the name in .jsonl or .conll.")
    if to is None:
        to = "jsonl" if suffix in (".jsonl", ".json", ".ndjson") else "IOB2"
    aliases = {"JSONL": "jsonl", "JSON": "jsonl", "CONLL": "IOB2", "BIO": "IOB2", "BIOES": "IOBES"}
    target = one_of("to", aliases.get(str(to).upper(), str(to).upper()), TARGETS)
    if path is not None and not isinstance(source, Corpus):
        check_outputs([path], paths_read(source))
    given = {**options, "tag_column": tag_column}
    corpus, settings = as_read(source, given), reading_options(given)
    corpus = accepted(corpus)
    with located({PREDICTIONS: corpus}):
        if unusable := corpus.unusable_answers:
            problem = "this answer is missing or could not be read, and would pass for an empty one. Correct it first."
            raise InputError(problem, side=PREDICTIONS, sentence=unusable[0])
        text = "".join(_json_lines(corpus, settings)) if target == "jsonl" else _columns(corpus, target, settings)
    if path is not None:
        content = text.encode(errors="backslashreplace")
        write_file(path, gzip.compress(content, mtime=0) if name.endswith(".gz") else content)
    return text


def _columns(corpus: Corpus, tag_format: str, options: Options) -> str:
    if corpus.tags is None and not corpus.has_words:
        raise InputError(
            "tags need tokens, and these spans have no text. Add the texts, or use ",
            Setting("to", "jsonl"),
            ".",
            side=PREDICTIONS,
        )
    tokens, entities = in_tokens(corpus, options)
    if tokens is not None:  # spaCy makes tokens of white space, which a column file cannot show
        is_blank = np.array([not token.strip() for token in tokens.strings or ()], bool)[tokens.values]
        tokens, rank = tokens.where(~is_blank), Gaps(is_blank.nonzero()[0]).rank
        entities = entities._replace(
            sentence=entities.sentences(), start=rank(entities.start), end=rank(entities.end), offsets=tokens.offsets
        )
        if len(lost := np.flatnonzero(entities.start == entities.end)):
            raise entities.error(lost[0], "an entity is only white space, which columns cannot hold. Remove it.")
    tags = tags_of(entities, tag_format)
    text = _column_text(tokens, tags, corpus.documents or ())
    if not _reads_back(text, tokens, tags, tag_format):
        for sentence in range(len(tags)):
            own = np.array([sentence])
            sample = None if tokens is None else tokens.take(own), tags.take(own)
            if not _reads_back(_column_text(*sample), *sample, tag_format):
                words = quoted((tokens or tags)[sentence])
                problem = f"a column file cannot hold the sentence {words}, which would be read back as another. Use "
                raise InputError(problem, Setting("to", "jsonl"), ".", side=PREDICTIONS, sentence=sentence)
    return text


def _column_text(tokens: CodedRows | None, tags: CodedRows, documents: Sequence[object] = ()) -> str:
    cells = tags.flat() if tokens is None else list(map("\t".join, zip(tokens.flat(), tags.flat())))
    sentences = ["".join(f"{line}\n" for line in lines) + "\n" for lines in unflatten(cells, tags.lengths)]
    for index, document in enumerate(documents):
        if not index or document != documents[index - 1]:
            sentences[index] = f"{DOCUMENT_START}\tO\n\n{sentences[index]}"
    return "".join(sentences)


def _reads_back(text: str, tokens: CodedRows | None, tags: CodedRows, tag_format: str) -> bool:
    """One check for all that columns cannot hold: empty sentences, tabs and line breaks in tokens, marker words."""
    options = {
        "input_format": "columns",
        "token_column": 1 if tokens else None,
        "tag_column": -1,
        "tag_format": tag_format if tag_format == "IO" else None,
    }
    try:
        with collect_warnings():
            read = read_side(InputFile("", content=text.encode(errors="replace")), None, options)
    except InputError:
        return False
    return read.tags == tags and (
        tokens is None or (read.tokens is not None and read.tokens.flat() == [token.strip() for token in tokens.flat()])
    )


def _json_lines(corpus: Corpus, options: Options) -> Iterator[str]:
    texts, tokens = texts_and_tokens(corpus) if corpus.has_words else (None, None)
    if texts is not None and (corpus.tokens is None or corpus.tokens == split_on_spaces(texts)):
        tokens = None
    spans = _mentions(corpus, options) if corpus.has_mentions else _spans(corpus, texts, options)
    columns = {
        "id": corpus.ids,
        "document": corpus.documents,
        "text": texts,
        "tokens": tokens and list(tokens),
        "spans": spans,
    }
    read = corpus.origin.field if corpus.origin else None
    for index in range(len(corpus)):
        record = {key: values[index] for key, values in columns.items() if values is not None}
        others = corpus.meta[index].items() if corpus.meta else ()
        record |= {
            key: value
            for key, value in others
            if key not in (read, *record) and _is_plain(value) and not side_named(key)
        }
        yield json.dumps(record, ensure_ascii=False, default=_plain_number) + "\n"


def _spans(corpus: Corpus, texts: Sequence[str] | None, options: Options) -> list[list[dict[str, Any]]]:
    """Each with its own words, which tell a reader what the offsets count."""
    alignment, entities = entities_to_write(corpus.with_scored_spans(), options)
    rows = entities.rows_of(0)
    counts, start, end = entities.pieces(rows)
    sentence, is_placed = entities.sentences(rows).repeat(counts), entities.is_placed()[rows]
    offsets = entities.offsets
    if texts is not None and alignment.unit == TOKEN:
        line, is_real = TextLine(texts), is_placed.repeat(counts)
        first, last = line.token_bounds(texts_and_tokens(corpus)[1], PREDICTIONS)
        start[is_real], end[is_real], offsets = first[start[is_real]], last[end[is_real] - 1], line.offsets
    pieces = unflatten(list(zip((start - offsets[sentence]).tolist(), (end - offsets[sentence]).tolist())), counts)
    others: list[dict[str, Any]] = [{}] * len(rows)
    if alignment.spans is not None and entities.input_row is not None:
        others = alignment.spans[0].other_keys(entities.input_row)
    written: list[list[dict[str, Any]]] = [[] for _ in range(len(corpus))]
    for index, own, name, other, placed in zip(
        entities.sentences(rows).tolist(), pieces, entities.type_names(rows), others, is_placed
    ):
        span: dict[str, Any] = {"start": own[0][0], "end": own[0][1]} if len(own) == 1 else {"fragments": own}
        span |= {"label": name} if placed else {"label": name, "found": False}
        if texts is not None and placed:
            span["text"] = " ".join(texts[index][first:last] for first, last in own)
        written[index].append(span | {key: value for key, value in other.items() if key not in span})
    return written


def _mentions(corpus: Corpus, options: Options) -> list[list[dict[str, Any]]]:
    alignment, entities = entities_to_write(corpus, options)
    assert alignment.spans is not None
    assert entities.input_row is not None
    rows = entities.input_row.argsort()
    table, own = alignment.spans[0], entities.input_row[rows]
    words = [None] * len(rows) if table.words is None else table.words[own].tolist()
    flat = [
        {**other, "text": text, "label": name}
        for other, text, name in zip(table.other_keys(own), words, entities.type_names(rows))
    ]
    return unflatten(flat, np.bincount(entities.sentences(rows), minlength=len(corpus)))


def _is_plain(value: object) -> bool:
    """Lists may be other annotations, in offsets or tokens that no longer hold."""
    return isinstance(value, str | int | float | None) or (
        isinstance(value, Mapping) and all(map(_is_plain, value.values()))
    )


def _plain_number(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else str(value)
