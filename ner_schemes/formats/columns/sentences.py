"""Makes corpora of a table's tokens: their sentences, with ids, documents, texts and other fields."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Fields, Items, Layers, Origin, numbered_within
from ner_schemes.corpus.layers import spans_of_layers
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import Column, Kind
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.roles import Roles
from ner_schemes.formats.columns.tokens import Tokens
from ner_schemes.formats.interface import LAYER_JOINER, Request
from ner_schemes.messages import PREDICTIONS, InputError, Setting, quoted, warn
from ner_schemes.options import Options

LONGEST_SENTENCE = 1000
MOST_ONE_TOKEN_SENTENCES = 20
_DIVIDERS = re.compile(r"""[\s,;'"\[\]]+""")
_TEXT_COMMENT = re.compile(r"# ?text ?= ?(.*)")
_ID_COMMENT = re.compile(r"# ?(?:sent_)?id ?= ?(.*\S)\s*")
_DOCUMENT_NAME = re.compile(r"(?:# ?newdoc id ?=|#begin document) *(.+)")


def corpora_in(tokens: Tokens, request: Request, format_name: str) -> list[Corpus]:
    """A corpus for each that is wanted, whatever kind of file the tokens came from."""
    roles, grid = Roles(tokens, request), tokens.grid
    offsets = _sentence_offsets(tokens, roles)
    starts, lengths = offsets[:-1], np.diff(offsets)
    column = None if roles.words is None else tokens.columns[roles.words]
    words = None if column is None else CodedRows(column.values, lengths, column.distinct)
    lines, documents = CodedRows(grid.numbers_of(tokens.lines), lengths), _documents_of(tokens, roles, starts)
    if documents and isinstance(documents[0], int):
        documents = numbered_within(grid.file.fingerprint, documents)
    origin = Origin(grid.file.name, format_name, grid.counted)
    items = Items(origin, meta=_fields_of(tokens, roles, starts, lengths), lines=lines.values[starts], part_lines=lines)
    texts, ids = _texts_of(tokens, words), _ids_of(tokens, roles, starts)
    if tokens.title:
        warn(f"{tokens.title} has no tag, and is taken for a title.")

    corpora = []
    for wanted, indexes in enumerate(roles.layers):
        for index in indexes:
            _check_one_tag_each(tokens, tokens.columns[index])
        may_be_entities = not request.wanted[wanted].field and _may_hold_offsets(tokens)
        if may_be_entities or not (roles.is_vouched_for(wanted) or tokens.columns[indexes[0]].heading):
            _check_for_tags(tokens.columns[indexes[0]], grid)
        tags, *inner = (tokens.labels(n).cut(lengths) for n in indexes)
        _check_breaks(origin.name, roles, tags)
        others = roles.possible_predictions(wanted)
        # A number names another column in another file, so the references' own column excuses none of these.
        theirs = getattr(request.references(), "origin", None)
        rivals = tuple(name for name in others if theirs and name == theirs.field)
        own = items.with_origin(
            field=LAYER_JOINER.join(map(roles.field, indexes)), other_fields=others, rival_fields=rivals
        )
        corpus = corpus_of(own, tags, texts=texts, tokens=words, ids=ids, documents=documents)
        corpora.append(_layered(corpus, [tags, *inner], lines, request.options) if inner else corpus)
    return corpora


def _sentence_offsets(tokens: Tokens, roles: Roles) -> Array:
    """The first token of each sentence, and then the number of tokens.

    Tables number their sentences and documents instead of leaving blank lines, some only on the first token.
    """
    are_named = any(not tokens.columns[index].is_all(Kind.EMPTY, Kind.PLACEHOLDER) for index in roles.sentences)
    is_first = np.zeros(len(tokens.lines) + 1, bool)
    is_first[tokens.after_breaks(with_blank_lines=not are_named)] = is_first[[0, -1]] = True
    for index in (*roles.sentences, *roles.documents):
        column = tokens.columns[index]
        is_first[1:-1] |= (column.values[1:] != column.values[:-1]) & ~column.is_of(Kind.EMPTY)[1:]
    return is_first.nonzero()[0]


def _ids_of(tokens: Tokens, roles: Roles, starts: Array) -> Sequence[str] | None:
    """The sentence column's values, if no two sentences share one."""
    ids = _cells(tokens.columns[roles.sentences[0]], starts) if roles.sentences else ()
    return ids if ids and len(set(ids)) == len(ids) else None


def _documents_of(tokens: Tokens, roles: Roles, starts: Array) -> Sequence[str | int] | None:
    """Each sentence's document: its name where the file gives each its own, or else its number from 1."""
    grid = tokens.grid
    if roles.documents:
        column = tokens.columns[roles.documents[0]]
        is_filled = ~column.is_of(Kind.EMPTY)[starts]
        return _cells(column, np.maximum.accumulate(starts * is_filled))
    marks = grid.starts_document[grid.rows].nonzero()[0]
    if not len(marks):
        return None
    numbers = marks.searchsorted(tokens.lines[starts])
    matches = (_DOCUMENT_NAME.match(grid.comments.get(row, "")) for row in grid.rows[marks].tolist())
    given = [match[1] for match in matches if match]
    if len(set(given)) == len(marks) and numbers[0]:
        return [given[number - 1] for number in numbers.tolist()]
    return list(np.cumsum(np.diff(numbers, prepend=-1) > 0).tolist())


def _commented(tokens: Tokens, pattern: re.Pattern[str], starts: Array) -> list[str] | None:
    """The values of such comments, if each sentence has one."""
    grid = tokens.grid
    by_row = {row: match[1] for row, comment in grid.comments.items() if (match := pattern.fullmatch(comment))}
    if not by_row:
        return None
    lines = np.isin(grid.rows, list(by_row)).nonzero()[0]
    if not np.array_equal(tokens.lines.searchsorted(lines), starts):
        return None
    return [by_row[row] for row in grid.rows[lines].tolist()]


def _texts_of(tokens: Tokens, words: CodedRows | None) -> list[str] | None:
    """From `# text =` comments, if every sentence has one that its tokens spell out."""
    if words is None or not (texts := _commented(tokens, _TEXT_COMMENT, words.offsets[:-1])):
        return None
    spelled = ("".join(text.split()) == "".join("".join(own).split()) for text, own in zip(texts, words))
    return texts if all(spelled) else None


def _fields_of(tokens: Tokens, roles: Roles, starts: Array, lengths: Array) -> Fields | None:
    """The headed columns that have one value in each sentence, on every token or on the first, and `# sent_id =`."""
    longest = starts[lengths.argmax()] + np.arange(min(lengths.max(), LONGEST_SENTENCE))
    # A field and not the ids, since a parser that finds its own sentences numbers them its own way.
    names = _commented(tokens, _ID_COMMENT, starts)
    fields = {"sent_id": tuple(names)} if names else {}
    for index, column in enumerate(tokens.columns):
        if not column.heading or index in (*roles.tags, roles.words) or column.is_all(Kind.PLACEHOLDER):
            continue
        if len({"", *column.cells_at(longest)}) > 2:  # which spares spelling out row numbers and scores
            continue
        if np.all((column.values == column.values[starts].repeat(lengths)) | column.is_of(Kind.EMPTY)):
            fields[column.heading] = _cells(column, starts)
    return Fields.of_columns(fields, len(lengths)) if fields else None


def _cells(column: Column, tokens: Array) -> tuple[str, ...]:
    return tuple(np.array(column.distinct, object)[column.values[tokens]])


def _layered(corpus: Corpus, tags: list[CodedRows], lines: CodedRows, options: Options) -> Corpus:
    """Read leniently. Scoring reads the layers again, under its own `tag_format`."""
    named = tuple(Corpus(each).with_label_names(options.id2label).tags or each for each in tags)
    corpus = corpus.replaced(layers=Layers(named, lines))
    lenient = dataclasses.replace(options, tag_format="IO" if options.has_no_prefixes else None)
    return spans_of_layers(corpus, PREDICTIONS, lenient)[0]


def no_tags(name: str) -> InputError:
    problem = "this is in no known format: it is text, but no column holds tags such as B-PER and O. If one does, "
    rows = ". If each row is an entity, name the columns of its start, end and type with ", Setting("span_keys"), "."
    return InputError(problem, "name it with ", Setting("tag_column"), *rows, place=name)


def _may_hold_offsets(tokens: Tokens) -> bool:
    return sum(column.is_all(Kind.NUMBER) for column in tokens.columns if column.heading) > 1


def _check_for_tags(column: Column, grid: Grid) -> None:
    """Words that have no O among them are not taken for tags with no prefix unless the user says so."""
    if grid.options.has_no_prefixes or not column.is_all(Kind.WORD, Kind.EMPTY):
        return
    if OUTSIDE not in grid.options.renamed(column.distinct):
        raise no_tags(grid.file.name)


def _check_one_tag_each(tokens: Tokens, column: Column) -> None:
    """With no prefixes, a whole sentence's tags would pass for the name of a type."""
    if joined := next((cell for cell in column.distinct if len(cell) > 1 and OUTSIDE in _DIVIDERS.split(cell)), None):
        raise InputError(
            f"the cell {quoted(joined)} holds several tags. Write one token and its tag on each line, "
            "or save the sentences as JSON Lines.",
            place=tokens.place(int(column.indexes_in([joined]).argmax())),
        )


def _check_breaks(name: str, roles: Roles, tags: CodedRows) -> None:
    tokens = len(tags.values)
    if len(tags) == tokens > MOST_ONE_TOKEN_SENTENCES and any(tag.startswith("I-") for tag in tags.strings or ()):
        if roles.sentences or roles.documents:
            problem = "every token has a sentence or document of its own. Name the right columns with "
            raise InputError(problem, Setting("id_column"), " and ", Setting("document_column"), ".", place=name)
        raise InputError("a blank line follows every token. Leave them only between sentences.", place=name)
    if len(tags) == 1 and tokens > LONGEST_SENTENCE:
        warn(
            f"{name} has no sentence breaks, so intervals, tests and samples may see one sentence. "
            "Put a blank line after each, or name the column that numbers them with ",
            Setting("id_column"),
            ".",
        )
