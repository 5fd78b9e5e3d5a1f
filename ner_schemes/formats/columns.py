"""Column files, such as CoNLL's and spreadsheets': a token on each line, with its tag."""

import codecs
import re

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.options import ReadingOptions
from ner_schemes.corpus.origin import Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.cells import Column, Kind
from ner_schemes.formats.grid import Grid
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.layout import Layout
from ner_schemes.formats.sentences import documents_of, fields_of, sentence_lengths, texts_of
from ner_schemes.formats.separators import grid_of
from ner_schemes.messages import PREDICTIONS, InputError, Setting, notify, quoted

NAME = "columns"
LONGEST_SENTENCE = 1000
MOST_ONE_TOKEN_SENTENCES = 20
_DIVIDERS = re.compile(r"""[\s,;'"\[\]]+""")
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def claims(file: InputFile) -> bool:
    """Any text. As for grep and git, a zero byte means binary content, except in the wide encodings."""
    return not file.is_folder and (bool(file.encoding) or b"\0" not in file.data or file.data.startswith(_WIDE_MARKS))


def read(file: InputFile, request: Request) -> list[Corpus]:
    if file.is_folder:
        raise InputError(f"{file.name} is a folder. Name a file in it.")
    named = (*(each.field for each in request.wanted), request.token_column, request.id_column, request.document_column)
    headings = [name for name in named if name and not name.lstrip("-").isdecimal()]
    return corpora_in(grid_of(file, request.options, headings), request)


def corpora_in(grid: Grid, request: Request) -> list[Corpus]:
    """A corpus for each that is wanted, whatever kind of file the grid came from."""
    layout, table = Layout(grid, request), grid.shape.table
    lengths = sentence_lengths(grid, layout)
    words = None if layout.words is None else grid.columns[layout.words]
    tokens = None if words is None else CodedRows(words.values, lengths, words.distinct)
    texts, documents = texts_of(grid, tokens), documents_of(grid, layout, lengths)
    meta, lines = fields_of(grid, layout, lengths), CodedRows(table.numbers.take(grid.lines), lengths)
    if (title := grid.top.title_line) is not None:
        notify(f"{grid.place(title)}: {quoted(table.text_of(table.rows[title]))} has no tag, and is taken for a title.")

    corpora = []
    for wanted, index in enumerate(layout.tags):
        _check_one_tag_each(grid, grid.columns[index])
        tags = _tags(grid.columns[index], lengths, request.options)
        _check_breaks(grid, layout, tags)
        is_sure = layout.is_vouched_for(wanted) and request.wanted[wanted].side == PREDICTIONS
        others = () if is_sure else tuple(map(layout.field, layout.possible_predictions(index)))
        # A number names another column in another file, so the references' own column excuses none of these.
        theirs = getattr(request.references(), "origin", None)
        origin = Origin(
            grid.name,
            NAME,
            lines.values[lines.offsets[:-1]],
            part_numbers=lines,
            field=layout.field(index),
            other_fields=others,
            rival_fields=tuple(name for name in others if isinstance(theirs, Origin) and name == theirs.field),
        )
        corpora.append(Corpus(tags, texts, tokens, documents=documents, meta=meta, origin=origin))
    return corpora


def _tags(column: Column, lengths: Array, options: ReadingOptions) -> CodedRows:
    if column.is_all(Kind.NUMBER) or (options.id2label and column.is_all(Kind.NUMBER, Kind.LABEL)):
        return CodedRows(column.ids, lengths)
    # A stray number among tags is more likely a mistyped O than an id.
    names = column.tag_names(options if column.is_mostly(Kind.NUMBER, Kind.LABEL) else ReadingOptions())
    distinct = tuple(dict.fromkeys(names))
    if len(distinct) == len(names):
        return CodedRows(column.values, lengths, names)
    indexes = {name: index for index, name in enumerate(distinct)}
    return CodedRows(np.array([indexes[name] for name in names]).take(column.values), lengths, distinct)


def _check_one_tag_each(grid: Grid, column: Column) -> None:
    """With no prefixes, a whole sentence's tags would pass for the name of a type."""
    if joined := next((cell for cell in column.distinct if len(cell) > 1 and OUTSIDE in _DIVIDERS.split(cell)), None):
        raise InputError(
            f"the cell {quoted(joined)} holds several tags. Write one token and its tag on each line, "
            "or save the sentences as JSON Lines.",
            place=grid.place(grid.lines[column.holds(joined).argmax()]),
        )


def _check_breaks(grid: Grid, layout: Layout, tags: CodedRows) -> None:
    tokens = len(tags.values)
    if len(tags) == tokens > MOST_ONE_TOKEN_SENTENCES and any(tag.startswith("I-") for tag in tags.strings or ()):
        if layout.sentences or layout.documents:
            problem = "every token has a sentence or document of its own. Name the right columns with "
            raise InputError(problem, Setting("id_column"), " and ", Setting("document_column"), ".", place=grid.name)
        raise InputError("a blank line follows every token. Leave them only between sentences.", place=grid.name)
    if len(tags) == 1 and tokens > LONGEST_SENTENCE:
        notify(
            f"{grid.name} has no sentence breaks, so intervals, tests and samples may see one sentence. "
            "Put a blank line after each, or name the column that numbers them with ",
            Setting("id_column"),
            ".",
        )


COLUMNS = Format(NAME, "a token and its tag on each line, as in CoNLL, CSV and TSV", claims, read)
