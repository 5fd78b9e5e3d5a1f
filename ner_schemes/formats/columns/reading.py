"""Column files, such as CoNLL's and spreadsheets': a token on each line, with its tag."""

import dataclasses
import re

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Layers, Origin
from ner_schemes.corpus.layers import spans_of_layers
from ner_schemes.corpus.options import ReadingOptions
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import Column, Kind
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.layout import Layout
from ner_schemes.formats.columns.row_records import records_in_text
from ner_schemes.formats.columns.sentences import documents_of, fields_of, ids_of, sentence_lengths, texts_of
from ner_schemes.formats.columns.separators import grid_of
from ner_schemes.formats.interface import LAYER_JOINER, Format, InputFile, Request
from ner_schemes.formats.records.dialects import read_in_dialect
from ner_schemes.formats.unsupported import foreign_kind
from ner_schemes.messages import PREDICTIONS, InputError, Setting, notify, quoted

NAME = "columns"
LONGEST_SENTENCE = 1000
MOST_ONE_TOKEN_SENTENCES = 20
_DIVIDERS = re.compile(r"""[\s,;'"\[\]]+""")
ANY_TAG = re.compile(
    r"""(?<![^\s,;|"])(?:[O_]|[BIELSU][-_]\w\S*|\w+-[BI]|LABEL_\d+)(?![^\s,;|"])|[\s,;|]\d+(?:\t|$)""", re.M
)


def claims(file: InputFile) -> bool:
    """Any text that is not known to be something else."""
    return not file.is_folder and not foreign_kind(file.data, file.encoding)


def read(file: InputFile, request: Request) -> list[Corpus]:
    if file.is_folder:
        raise InputError(f"{file.name} is a folder. Name a file in it.")
    if records := records_in_text(file, NAME, request):
        return read_in_dialect(records, request)
    try:
        return corpora_in(grid_of(file, request.options, request.headings), request)
    except InputError as error:
        is_told = request.options.has_no_prefixes or any(each.field for each in request.wanted)
        if is_told or not (error.place or "").startswith(file.name) or ANY_TAG.search(file.text):
            raise
        raise _no_tags(file.name) from None


def corpora_in(grid: Grid, request: Request, format_name: str = NAME) -> list[Corpus]:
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
    for wanted, indexes in enumerate(layout.layers):
        for index in indexes:
            _check_one_tag_each(grid, grid.columns[index])
        index = indexes[0]
        if not (layout.is_vouched_for(wanted) or grid.headings[index] or request.options.has_no_prefixes):
            _check_for_tags(grid, grid.columns[index], request.options)
        tags, *inner = (_tags(grid.columns[n], lengths, request.options) for n in indexes)
        _check_breaks(grid, layout, tags)
        is_sure = layout.is_vouched_for(wanted) and request.wanted[wanted].side == PREDICTIONS
        others = () if is_sure or inner else tuple(map(layout.field, layout.possible_predictions(index)))
        # A number names another column in another file, so the references' own column excuses none of these.
        theirs = getattr(request.references(), "origin", None)
        origin = Origin(
            grid.name,
            format_name,
            table.counted,
            field=LAYER_JOINER.join(map(layout.field, indexes)),
            other_fields=others,
            rival_fields=tuple(name for name in others if isinstance(theirs, Origin) and name == theirs.field),
        )
        items = Items(origin, meta=meta, lines=lines.values[lines.offsets[:-1]], part_lines=lines)
        ids = ids_of(grid, layout, lengths)
        corpus = corpus_of(items, tags, texts=texts, tokens=tokens, ids=ids, documents=documents)
        corpora.append(_layered(corpus, [tags, *inner], lines, request.options) if inner else corpus)
    return corpora


def _layered(corpus: Corpus, tags: list[CodedRows], lines: CodedRows, options: ReadingOptions) -> Corpus:
    """Read leniently. Scoring reads the layers again, under its own `tag_format`."""
    named = tuple(Corpus(each).with_label_names(options.id2label).tags or each for each in tags)
    corpus = corpus.replaced(layers=Layers(named, lines))
    lenient = dataclasses.replace(options, tag_format="IO" if options.has_no_prefixes else None)
    return spans_of_layers(corpus, PREDICTIONS, lenient)[0]


def _no_tags(name: str) -> InputError:
    problem = "this is in no known format: it is text, but no column holds tags such as B-PER and O. If one does, "
    return InputError(problem, "name it with ", Setting("tag_column"), ".", place=name)


def _check_for_tags(grid: Grid, column: Column, options: ReadingOptions) -> None:
    """Words that have no O among them are not taken for tags with no prefix unless the user says so."""
    if column.is_all(Kind.WORD, Kind.EMPTY) and OUTSIDE not in options.renamed(column.distinct):
        raise _no_tags(grid.name)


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
