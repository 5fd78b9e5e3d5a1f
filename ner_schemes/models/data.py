"""Reads the data that a model runs on: a file, a corpus, a dataset, a DataFrame, or a list of texts or records."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ner_schemes.align.text_comparison import characters_of
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.corpus import Corpus, with_reading_options
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.table_formats import COLUMNS
from ner_schemes.formats.interface import NO_ANNOTATIONS, InputFile, Request, RequestedCorpus, as_input_file
from ner_schemes.formats.names import ANNOTATION_NAMES, REFERENCE_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.read_file import FORMATS, read_corpus
from ner_schemes.formats.records.memory_tables import read_table
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import Options, reading_options

PLAIN_TEXT = "text"
_TEXT_SUFFIXES = ("", ".txt", ".text")
_CELL_BREAK = re.compile(r"[\s,;|]+")
# Matches a cell such as O or B-PER that follows another cell, as in "Oslo B-LOC".
_TAG_AFTER_A_WORD = re.compile(r"\S[ \t,;|]+(O|[BIESLUM][-_]\w\S*)(?![^\s,;|])")


def read_data(data: Any, options: Mapping[str, Any], needs_references: bool) -> Corpus:
    """Read the data into a corpus that has texts or tokens. `options` are the keywords of `read_file`.

    Unless `needs_references` is true, the data may lack annotations, or have annotations that cannot be read.
    """
    data = _open_data(adopt_corpus(data), reading_options(options))
    if isinstance(data, list) and all(isinstance(each, str) for each in data):
        if needs_references:
            raise InputError("Plain texts have no references to score against. Give tags or spans too, or use predict.")
        return Corpus([[] for _ in data], data)
    try:
        return _prepare_texts(_read_corpus(data, options))
    except InputError as error:
        if needs_references:
            raise
        if not options.get("tag_column"):  # try again without the annotations
            with suppress(InputError):  # if that fails too, the first error is the more useful one
                return _prepare_texts(_read_corpus(data, {**options, "tag_column": NO_ANNOTATIONS}))
        if isinstance(data, InputFile) and _may_be_text(data):
            error.args += (" If the file has one text on each line, use ", Setting("input_format", PLAIN_TEXT), ".")
        raise


def _open_data(data: Any, options: Options) -> Any:
    """Turn the user's data into a corpus, an `InputFile`, a list of texts, or a table of records."""
    if isinstance(data, str | os.PathLike):
        may_be_a_text = isinstance(data, str) and re.search(r"\s", data) is not None
        if may_be_a_text and not os.path.exists(data):  # noqa: PTH110
            raise InputError(f"There is no file {quoted(data)}. If this is a text, wrap it in a list.")
        file = as_input_file(data, options.for_side("encoding", REFERENCES))
        return _lines_of(file) if _is_plain_text(file, options) else file
    is_dataset_or_frame = hasattr(data, "to_iterable_dataset") or hasattr(data, "columns")
    if isinstance(data, Corpus | Mapping) or is_dataset_or_frame:
        return data
    if hasattr(data, "column_names"):  # an IterableDataset
        import datasets

        rows = list(data.with_format(None))
        return datasets.Dataset.from_list(rows, data.features) if data.features and rows else rows
    rows = list(data) if isinstance(data, Iterable) else [data]
    are_texts = all(isinstance(row, str) for row in rows)
    are_records = all(isinstance(row, Mapping) for row in rows)
    if not are_texts and not are_records:
        raise InputError(
            f"Cannot run a model on {quoted(rows)}. Give a path, a corpus, a dataset, a list of texts, or a list of "
            'records such as {"tokens": ["in", "Oslo"]}.'
        )
    return rows


def _read_corpus(data: Any, keywords: Mapping[str, Any]) -> Corpus:
    """Read a file, a corpus or a table as the references."""
    if isinstance(data, InputFile):
        return read_corpus(data, REFERENCES, keywords)
    options = reading_options(keywords)
    if isinstance(data, Corpus):
        return with_reading_options(data, REFERENCES, options)
    columns = data[0] if isinstance(data, list) else getattr(data, "column_names", data)
    # A tokenized dataset also has the column "labels", but those belong to its sub-words, so prefer "ner_tags".
    default_column = "ner_tags" if "ner_tags" in columns else None
    requested = RequestedCorpus(REFERENCES, options.for_side("tag_column", REFERENCES) or default_column)
    return read_table(data, Request([requested], options))


def _lines_of(file: InputFile) -> list[str]:
    return [line for line in file.text.split("\n") if line.strip()]


def _may_be_text(file: InputFile) -> bool:
    return not file.is_folder and file.suffix in _TEXT_SUFFIXES


def _is_plain_text(file: InputFile, options: Options) -> bool:
    """Tell whether a file has one text on each line, as opposed to a table with a header or a column of tags.

    Only tags such as O and B-PER count as a column. Numbers at the ends of lines could be years and not label ids.
    """
    if named := options.for_side("input_format", REFERENCES):
        return str(named).lower() == PLAIN_TEXT
    if not _may_be_text(file) or options.for_side("tag_column", REFERENCES):
        return False
    if any(each.claims(file) for each in FORMATS.values() if each is not COLUMNS):
        return False
    lines = [line for line in _lines_of(file) if not line.startswith("#")]
    # A tag on most lines is enough. A table with one invalid line is then still read as a table, and gets an error.
    has_tag_column = sum(bool(_TAG_AFTER_A_WORD.search(line)) for line in lines) > len(lines) / 2
    has_header = bool(lines) and _is_header(lines[0])
    return not has_tag_column and not has_header


def _is_header(line: str) -> bool:
    """Tell whether a line is a table's header, such as "token tag": a name for tokens first, and for tags last."""
    first, *others = map(plain_name, _CELL_BREAK.split(line.strip()))
    return first in TOKEN_NAMES and bool(others) and others[-1] in (*ANNOTATION_NAMES, *REFERENCE_NAMES)


def _prepare_texts(corpus: Corpus) -> Corpus:
    """Raise an error if the corpus has no texts or tokens, and make sure that each text matches its tagged tokens.

    If a text differs from its tokens in more than white space, it is replaced by the tokens joined with spaces.
    """
    if not corpus.has_text:
        problem = "the data has no texts or tokens for the model to read. Add a column, or name it with "
        raise InputError(problem, Setting("text_column"), " or ", Setting("token_column"), ".")
    if corpus.texts is None or corpus.tokens is None or not has_tags(corpus):
        return corpus
    texts = tuple(
        text if characters_of(text) == characters_of(words) else " ".join(words)
        for text, words in zip(corpus.texts, corpus.tokens)
    )
    return corpus if texts == corpus.texts else corpus.replaced(texts=texts)


def has_tags(corpus: Corpus) -> bool:
    """Tell whether a corpus holds at least one tag or label id, as opposed to spans or nothing."""
    return isinstance(corpus.annotations, CodedRows) and len(corpus.annotations.values) > 0
