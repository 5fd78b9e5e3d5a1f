"""Groups the rows of a table into sentences, and builds corpora with their ids, documents, texts and other fields."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Fields, Items, Layers, Origin, scope_document_numbers
from ner_schemes.corpus.layers import spans_of_layers
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.arrow_strings import join_strings, take_strings, to_arrow
from ner_schemes.formats.columns.cells import Column, Kind, is_mostly, parse_label_ids
from ner_schemes.formats.columns.roles import Roles
from ner_schemes.formats.columns.table import Table
from ner_schemes.formats.columns.tag_checks import check_tags
from ner_schemes.formats.interface import LAYER_JOINER, Request
from ner_schemes.messages import PREDICTIONS, InputError, Setting, warn
from ner_schemes.options import Options

LONGEST_SENTENCE = 1000
MOST_ONE_TOKEN_SENTENCES = 20
_TEXT_COMMENT = re.compile(r"# ?text ?= ?(.*)")
_ID_COMMENT = re.compile(r"# ?(?:sent_)?id ?= ?(.*\S)\s*")
_DOCUMENT_NAME = re.compile(r"(?:# ?newdoc id ?=|#begin document) *(.+)")


def build_corpora(table: Table, request: Request, format_name: str) -> list[Corpus]:
    """Build the requested corpora from a table. The corpora share everything except their tags."""
    roles = Roles(table, request)
    offsets = _find_sentence_offsets(table, roles)
    starts, lengths = offsets[:-1], np.diff(offsets)
    tokens = None
    if roles.token_column is not None:
        tokens = CodedRows(table.columns[roles.token_column].codes, lengths, table.columns[roles.token_column].distinct)
    token_lines = CodedRows(table.lines, lengths)
    items = Items(
        Origin(table.name, format_name, table.source.counted),
        meta=_read_fields(table, roles, starts, lengths),
        lines=table.lines[starts],
        element_lines=token_lines,
    )
    texts = _read_texts(table, tokens)
    ids = _read_ids(table, roles, starts)
    documents = _read_documents(table, roles, starts)

    corpora = []
    for corpus_index, layers in enumerate(roles.layers):
        for index in layers:
            is_named = request.corpora[corpus_index].tag_column is not None
            check_tags(table, index, starts, is_named, request.options)
        tags = [_read_labels(table.columns[index], request.options).cut(lengths) for index in layers]
        _check_sentence_breaks(table.name, tags[0])
        described = _describe_columns(items, roles, corpus_index, request)
        corpus = corpus_of(described, tags[0], texts=texts, tokens=tokens, ids=ids, documents=documents)
        corpora.append(corpus if len(tags) == 1 else _merge_layers(corpus, tags, token_lines, request.options))
    if table.warning:
        warn(*table.warning)
    return corpora


def _find_sentence_offsets(table: Table, roles: Roles) -> Array:
    """Return the first row of each sentence, followed by the number of rows.

    If a column numbers the sentences, blank lines do not end them. The number may be on the first token only.
    """
    has_sentence_column = any(not table.columns[n].is_all(Kind.EMPTY, Kind.PLACEHOLDER) for n in roles.sentences)
    starts_a_sentence = np.zeros(len(table.lines) + 1, bool)
    starts_a_sentence[[0, -1]] = True  # The extra last element ends the last sentence.
    starts_a_sentence[table.lines.searchsorted(np.append(table.break_lines, table.document_lines))] = True
    if not has_sentence_column:
        starts_a_sentence[table.lines.searchsorted(table.blank_lines)] = True
    for index in (*roles.sentences, *roles.documents):
        column = table.columns[index]
        # A sentence starts where the cell is filled and differs from the cell above it.
        starts_a_sentence[1:-1] |= (column.codes[1:] != column.codes[:-1]) & ~column.is_empty()[1:]
    return np.flatnonzero(starts_a_sentence)


def _read_labels(column: Column, options: Options) -> CodedRows:
    """Return a column's label ids if it holds nothing else, and otherwise its tags."""
    if (ids := parse_label_ids(column.distinct, bool(options.id2label))) is not None:
        return CodedRows(ids[column.codes], np.array([len(column.codes)]))
    # A stray number among tags is more likely a mistyped O than a label id.
    return column.read_tags(options.id2label if is_mostly(column.sample, Kind.NUMBER, Kind.LABEL) else None)


def _describe_columns(items: Items, roles: Roles, corpus_index: int, request: Request) -> Items:
    """Record which column a corpus was read from, and which unused columns might hold the real predictions."""
    unused = roles.find_possible_predictions(corpus_index)
    # If the references came from column "3" of their file, an unused column "3" here need not be a copy of them.
    # So that column is recorded as conflicting.
    references_column = request.origin_of_references().field if unused else None
    return items.with_origin(
        field=LAYER_JOINER.join(roles.names[index] for index in roles.layers[corpus_index]),
        other_fields=unused,
        conflicting_fields=tuple(name for name in unused if name == references_column),
    )


def _read_ids(table: Table, roles: Roles, starts: Array) -> Sequence[str] | None:
    """Return the values of the sentence column, if every sentence has a different one."""
    if not roles.sentences:
        return None
    ids = _read_cells(table.columns[roles.sentences[0]], starts)
    return ids if len(set(ids)) == len(ids) else None


def _read_documents(table: Table, roles: Roles, starts: Array) -> Sequence[str | int] | None:
    """Return each sentence's document: its name if every document has a different one, or else its number from 1."""
    if roles.documents:
        column = table.columns[roles.documents[0]]
        # A sentence with an empty cell belongs to the last document that was named.
        last_named = np.maximum.accumulate(np.where(column.is_empty()[starts], 0, starts))
        return _read_cells(column, last_named)
    if not len(table.document_lines):
        return None
    markers_above = table.document_lines.searchsorted(table.lines[starts])  # [sentences]
    matches = (_DOCUMENT_NAME.match(table.comments[line]) for line in table.document_lines.tolist())
    names = [match[1] for match in matches if match]
    if len(set(names)) == len(table.document_lines) and markers_above[0] > 0:
        return [names[count - 1] for count in markers_above.tolist()]
    # A document starts wherever the count of markers rises. The -1 makes the first sentence start document 1.
    numbers = np.cumsum(np.diff(markers_above, prepend=-1) > 0)
    return scope_document_numbers(table.source.file.fingerprint, numbers.tolist())


def _read_comments(table: Table, pattern: re.Pattern[str], starts: Array) -> list[str] | None:
    """Return what `pattern` captures in each sentence's comment, such as the text after `# text =`.

    Return None unless every sentence has exactly one matching comment above its first row. `starts` holds those rows.
    """
    values = {line: match[1] for line, text in table.comments.items() if (match := pattern.fullmatch(text))}
    next_rows = table.lines.searchsorted(np.fromiter(values, table.lines.dtype))
    return list(values.values()) if np.array_equal(next_rows, starts) else None


def _read_texts(table: Table, tokens: CodedRows | None) -> list[str] | None:
    """Return the texts in `# text =` comments, if every sentence has one with the same characters as its tokens."""
    if tokens is None or not (texts := _read_comments(table, _TEXT_COMMENT, tokens.item_bounds[:-1])):
        return None
    distinct_tokens = to_arrow(map(_remove_spaces, tokens.strings or ()))
    joined_tokens = join_strings(take_strings(distinct_tokens, tokens.values), tokens.item_bounds)
    return texts if joined_tokens.equals(to_arrow(map(_remove_spaces, texts))) else None


def _remove_spaces(text: str) -> str:
    return "".join(text.split())


def _read_fields(table: Table, roles: Roles, starts: Array, lengths: Array) -> Fields | None:
    """Return the `# sent_id =` comments, and the columns that have a heading and one value for each sentence."""
    fields = {}
    # `sent_id` is not used to align files, because a parser that splits sentences itself also renumbers them.
    if sentence_names := _read_comments(table, _ID_COMMENT, starts):
        fields["sent_id"] = tuple(sentence_names)
    for index, column in enumerate(table.columns):
        holds_tags_or_tokens = index in (*roles.tags, roles.token_column)
        if not column.heading or holds_tags_or_tokens or column.is_all(Kind.PLACEHOLDER):
            continue
        equals_first_cell_of_sentence = column.codes == column.codes[starts].repeat(lengths)  # [tokens]
        if np.all(equals_first_cell_of_sentence | column.is_empty()):
            fields[column.heading] = _read_cells(column, starts)
    return Fields.of_columns(fields, len(lengths)) if fields else None


def _read_cells(column: Column, rows: Array) -> tuple[str, ...]:
    """Return the cells of some rows. Equal cells share one Python string."""
    return tuple(map(column.distinct.__getitem__, column.codes[rows].tolist()))


def _merge_layers(corpus: Corpus, layers: list[CodedRows], token_lines: CodedRows, options: Options) -> Corpus:
    """Turn several columns of tags into nested spans. Scoring decodes the layers again with its own `tag_format`."""
    named_layers = tuple(Corpus(tags).with_label_names(options.id2label).tags or tags for tags in layers)
    corpus = corpus.replaced(layers=Layers(named_layers, token_lines))
    # Decode as predictions and with no strict tag format, so that an invalid tag sequence is not an error yet.
    lenient = dataclasses.replace(options, tag_format="IO" if options.has_no_prefixes else None)
    return spans_of_layers(corpus, PREDICTIONS, lenient)[0]


def _check_sentence_breaks(file_name: str, tags: CodedRows) -> None:
    """Refuse a file in which every token is a sentence, and warn about a long file that is one sentence."""
    token_count = len(tags.values)
    is_each_token_a_sentence = len(tags) == token_count > MOST_ONE_TOKEN_SENTENCES
    if is_each_token_a_sentence and any(tag.startswith("I-") for tag in tags.strings or ()):
        problem = (
            "every token is a sentence of its own. If a blank line follows every token, keep only the blank lines "
            "between sentences. "
        )
        advice = "Otherwise name the columns that number the sentences and the documents with "
        raise InputError(
            problem, advice, Setting("id_column"), " and ", Setting("document_column"), ".", place=file_name
        )
    if len(tags) == 1 and token_count > LONGEST_SENTENCE:
        warn(
            f"{file_name} has no sentence breaks, so confidence intervals, tests and samples will treat it as one "
            "sentence. Put a blank line after each sentence, or name the column that numbers the sentences with ",
            Setting("id_column"),
            ".",
        )
