"""Reads what a model is to be run on, in whichever form it comes."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ner_schemes.align.same_words import characters_of
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.reading import COLUMNS
from ner_schemes.formats.columns.separators import headed_rows
from ner_schemes.formats.interface import WORDS_ONLY, InputFile, as_input_file
from ner_schemes.formats.known import FORMATS
from ner_schemes.formats.names import TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.reading import read_side, with_unit_and_labels
from ner_schemes.formats.records.memory_tables import corpus_of_table
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import reading_options

PLAIN_TEXT = "text"
_TEXT_SUFFIXES = ("", ".txt", ".text")
_TAG_AFTER_A_WORD = re.compile(r"\S[ \t,;]+(O|B-[A-Z]{3}\S*)(?!\S)")
_ENDS_IN_AN_ID = re.compile(r"[ \t]\d+\s*$")


def read_data(data: Any, options: Mapping[str, Any], needs_references: bool) -> Corpus:
    """A corpus with texts. `options` are those of `read_file`."""
    data = adopted(data)
    if isinstance(data, str | os.PathLike):
        if isinstance(data, str) and re.search(r"\s", data) and not os.path.exists(data):  # noqa: PTH110
            raise InputError(f"There is no file {quoted(data)}. If this is a text, wrap it in a list.")
        data = as_input_file(data, _own(options, "encoding"))
        if _is_plain_text(data, options):
            data = [line for line in data.text.split("\n") if line.strip()]
    elif not isinstance(data, Corpus):
        data = _as_table(data)
    if isinstance(data, list) and all(isinstance(each, str) for each in data):
        if needs_references:
            raise InputError("Plain texts have no references to score against. Give tags or spans too, or use predict.")
        return Corpus([[] for _ in data], data)
    return _with_texts(_read(data, options) if needs_references else _read_words(data, options))


def _read_words(data: Any, options: Mapping[str, Any]) -> Corpus:
    """With the annotations if they can be read, since those may bring the tokens."""
    refusal = None
    try:
        if (corpus := _read(data, options)).has_words or isinstance(data, Corpus):
            return corpus
    except InputError as error:
        if _own(options, "tag_column") or all(each.name != "tag_column" for each in error.settings):
            raise _with_advice(error, data) from None
        refusal = error
    try:
        rows = _headed_rows(data, _own(options, "text_column"), _own(options, "token_column"))
        return _read(rows or data, {**options, "tag_column": WORDS_ONLY})
    except InputError as error:
        raise _with_advice(refusal or error, data) from None


def _headed_rows(data: Any, *named: Any) -> list[dict[str, str]] | None:
    """Those of a CSV or TSV file with a text in each row, which the readers do not take without annotations."""
    if not isinstance(data, InputFile) or data.suffix not in (".csv", ".tsv"):
        return None
    rows = headed_rows(data, {*TEXT_NAMES, *TOKEN_NAMES, *(plain_name(str(each)) for each in named if each)})
    header, *others = [cells for _, cells in rows if any(cells)] or [[]]
    return (
        [dict(zip(header, cells)) for cells in others] if all(len(cells) == len(header) for cells in others) else None
    )


def _with_advice(error: InputError, data: Any) -> InputError:
    if isinstance(data, InputFile) and data.suffix in _TEXT_SUFFIXES and not data.is_folder:
        error.args += (" If it has a text on each line, use ", Setting("input_format", PLAIN_TEXT), ".")
    return error


def _read(data: Any, options: Mapping[str, Any]) -> Corpus:
    if isinstance(data, Corpus):
        reading = reading_options(options)
        return with_unit_and_labels(data, REFERENCES, reading)
    if isinstance(data, InputFile):
        return read_side(data, REFERENCES, options)
    own = {
        name: _own(options, name) if name.endswith("_column") else value
        for name, value in options.items()
        if name not in ("encoding", "input_format")
    }
    columns = list(data[0] if isinstance(data, list) else getattr(data, "features", getattr(data, "columns", ())))
    if not own.get("tag_column") and "ner_tags" in columns:  # a tokenized dataset also has labels, for its sub-words
        own["tag_column"] = "ner_tags"
    return corpus_of_table(data, side=REFERENCES, **own)


def _own(options: Mapping[str, Any], name: str) -> Any:
    """Of a pair, the references' value."""
    value = options.get(name)
    return value[0] if isinstance(value, list | tuple) else value


def _as_table(data: Any) -> Any:
    """A list of texts or records, or a table that `corpus_of_table` takes."""
    if isinstance(data, Mapping):
        if any(hasattr(each, "features") for each in data.values()):
            raise InputError(f'The dataset has the splits {quoted(list(data))}. Choose one, as in dataset["test"].')
        columns = [each for each in data.values() if hasattr(each, "__len__") and not isinstance(each, str)]
        if len(columns) < len(data) or len(set(map(len, columns))) != 1:
            raise InputError("A dict must have a list for each column, all equally long. Wrap one record in a list.")
        return [dict(zip(data, row)) for row in zip(*columns)]
    if hasattr(data, "to_iterable_dataset") or hasattr(data, "columns"):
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


def _is_plain_text(file: InputFile, options: Mapping[str, Any]) -> bool:
    """One tag rules it out, so that a faulty column file gets its error."""
    if named := _own(options, "input_format"):
        return str(named).lower() == PLAIN_TEXT
    if file.is_folder or file.suffix not in _TEXT_SUFFIXES or _own(options, "tag_column"):
        return False
    if any(each.claims(file) for each in FORMATS.values() if each is not COLUMNS) or _TAG_AFTER_A_WORD.search(
        file.text
    ):
        return False
    return not all(_ENDS_IN_AN_ID.search(line) for line in file.text.split("\n") if line.strip())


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
