"""Reads what a model is to be run on, in whichever form it comes."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ner_schemes.align.text_comparison import characters_of
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, with_reading_options
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.table_formats import COLUMNS
from ner_schemes.formats.interface import WORDS_ONLY, InputFile, Request, Wanted, as_input_file
from ner_schemes.formats.names import ANNOTATION_NAMES, REFERENCE_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.read_file import FORMATS, read_side
from ner_schemes.formats.records.memory_tables import read_table
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import Options, reading_options

PLAIN_TEXT = "text"
_TEXT_SUFFIXES = ("", ".txt", ".text")
_CELL_BREAK = re.compile(r"[\s,;|]+")
_TAG_AFTER_A_WORD = re.compile(r"\S[ \t,;|]+(O|[BIESLUM][-_]\w\S*)(?![^\s,;|])")


def read_data(data: Any, options: Mapping[str, Any], needs_references: bool) -> Corpus:
    """A corpus with texts. `options` are those of `read_file`."""
    data = _opened(adopted(data), reading_options(options))
    if isinstance(data, list) and all(isinstance(each, str) for each in data):
        if needs_references:
            raise InputError("Plain texts have no references to score against. Give tags or spans too, or use predict.")
        return Corpus([[] for _ in data], data)
    try:
        return _with_texts(_read(data, options))
    except InputError as error:
        if not needs_references and not options.get("tag_column"):  # annotations were wanted only for their tokens
            with suppress(InputError):
                return _with_texts(_read(data, {**options, "tag_column": WORDS_ONLY}))
        if not needs_references and isinstance(data, InputFile) and _may_be_text(data):
            error.args += (" If it has a text on each line, use ", Setting("input_format", PLAIN_TEXT), ".")
        raise


def _opened(data: Any, options: Options) -> Any:
    """A corpus, a file, a list of texts, or a table."""
    if isinstance(data, str | os.PathLike):
        if isinstance(data, str) and re.search(r"\s", data) and not os.path.exists(data):  # noqa: PTH110
            raise InputError(f"There is no file {quoted(data)}. If this is a text, wrap it in a list.")
        file = as_input_file(data, options.for_side("encoding", REFERENCES))
        return _lines_of(file) if _is_plain_text(file, options) else file
    if isinstance(data, Corpus | Mapping) or hasattr(data, "to_iterable_dataset") or hasattr(data, "columns"):
        return data
    if hasattr(data, "column_names"):  # an IterableDataset
        import datasets

        rows = list(data.with_format(None))
        return datasets.Dataset.from_list(rows, data.features) if data.features and rows else rows
    rows = list(data) if isinstance(data, Iterable) else [data]
    if not any(all(isinstance(row, kind) for row in rows) for kind in (str, Mapping)):
        raise InputError(
            f"Cannot run a model on {quoted(rows)}. Give a path, a corpus, a dataset, a list of texts, or a list of "
            'records such as {"tokens": ["in", "Oslo"]}.'
        )
    return rows


def _read(data: Any, given: Mapping[str, Any]) -> Corpus:
    if isinstance(data, InputFile):
        return read_side(data, REFERENCES, given)
    options = reading_options(given)
    if isinstance(data, Corpus):
        return with_reading_options(data, REFERENCES, options)
    columns = data[0] if isinstance(data, list) else getattr(data, "column_names", data)
    usual = "ner_tags" if "ner_tags" in columns else None  # a tokenized dataset also has labels, for its sub-words
    wanted = Wanted(REFERENCES, options.for_side("tag_column", REFERENCES) or usual)
    return read_table(data, Request([wanted], options))


def _lines_of(file: InputFile) -> list[str]:
    return [line for line in file.text.split("\n") if line.strip()]


def _may_be_text(file: InputFile) -> bool:
    return not file.is_folder and file.suffix in _TEXT_SUFFIXES


def _is_plain_text(file: InputFile, options: Options) -> bool:
    """Unless it has a header, or a column of tags with prefixes. Numbers at the ends of lines may well be years."""
    if named := options.for_side("input_format", REFERENCES):
        return str(named).lower() == PLAIN_TEXT
    if not _may_be_text(file) or options.for_side("tag_column", REFERENCES):
        return False
    if any(each.claims(file) for each in FORMATS.values() if each is not COLUMNS):
        return False
    lines = [line for line in _lines_of(file) if not line.startswith("#")]
    # As for any column file, most cells must be tags, so that one faulty line gets its error.
    has_tags = 2 * sum(bool(_TAG_AFTER_A_WORD.search(line)) for line in lines) > len(lines)
    return not (has_tags or (lines and _is_header(lines[0])))


def _is_header(line: str) -> bool:
    first, *others = map(plain_name, _CELL_BREAK.split(line.strip()))
    return first in TOKEN_NAMES and bool(others) and others[-1] in (*ANNOTATION_NAMES, *REFERENCE_NAMES)


def _with_texts(corpus: Corpus) -> Corpus:
    """A text that its tagged tokens do not spell out gives way to them."""
    if not corpus.has_words:
        problem = "the data has no texts or tokens for the model to read. Add them, or name their column with "
        raise InputError(problem, Setting("text_column"), " or ", Setting("token_column"), ".")
    if corpus.texts is None or corpus.tokens is None or not has_tags(corpus):
        return corpus
    texts = tuple(
        text if characters_of(text) == characters_of(words) else " ".join(words)
        for text, words in zip(corpus.texts, corpus.tokens)
    )
    return corpus if texts == corpus.texts else corpus.replaced(texts=texts)


def has_tags(corpus: Corpus) -> bool:
    return isinstance(corpus.annotations, CodedRows) and len(corpus.annotations.values) > 0
