"""Writes a result's view as plain text, Markdown, LaTeX, CSV or JSON. A user's text stays text in every format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from ner_schemes.checks import one_of
from ner_schemes.escaping import csv_text, printable
from ner_schemes.messages import Notice, Spelling
from ner_schemes.render.passage_text import passage_lines, unaligned_lines
from ner_schemes.render.summaries import heading
from ner_schemes.render.widths import display_width, pad, wrap
from ner_schemes.result_types import LazyRows, Passage, Points, RankedScore, Table, View, in_batches, view_of

OUTPUT_FORMATS = ("table", "json", "csv", "markdown", "latex")
DEFAULT_WIDTH = 80  # of passages, if the width of the screen is not known
_NARROWEST_COLUMN = 12  # A column of text is not made narrower than this to fit the screen.
_COLUMN_GAP = 2  # spaces between two columns
_ROWS_AT_ONCE = 1000
_PASSAGES_AT_ONCE = 50
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)
# This finds a handle such as @ada, a character that has a meaning in Markdown, or an underscore at the start or end of
# a word. An underscore inside a word needs no escape, so ent_type stays readable.
_MARKDOWN_SPECIAL = re.compile(r"(?P<handle>(?<!\w)@\w[\w-]*)|[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])")
# This finds "1. ", "1) ", "- " or "+ " at the start of a text. The match ends just before the character to escape.
_MARKDOWN_LIST_MARKER = re.compile(r"^(\d+(?=[.)] )|(?=[-+] ))")


class Display(NamedTuple):
    """Describes the screen on which the output is shown."""

    width: int | None = None  # the columns of the screen; with None, only passages are wrapped
    has_colour: bool = False
    spell: Spelling = str  # how to write an option that a note names


class _NumberStyle(NamedTuple):
    """Holds the templates with which one format writes scores."""

    percent: str
    best: str
    near_best: str
    sd: str


_PLAIN_NUMBERS = _NumberStyle("{}%", "*{}", "†{}", " ± {}")  # The signs go in front, so that the digits stay aligned.
_MARKDOWN_NUMBERS = _NumberStyle("{}%", "**{}**", "{}†", " ± {}")
_LATEX_NUMBERS = _NumberStyle("{}", r"\textbf{{{}}}", r"$^\dagger${}", r" $\pm$ {}")
_IN_PYTHON = Display()


def format_report(result: object, full: bool = True, *, format: str = "table") -> str:
    """Write any result as text, Markdown, LaTeX, CSV or JSON, in the way that the command line prints it.

    Args:
        result: What a function such as `score`, `errors` or `compare` returned, or a `Corpus`. A plain dict is taken
            to be the scores that `compute` returns, which must not be flat.
        full: Pass False for a shorter output. For scores, it leaves out the table of each type.
        format: "table" for aligned text, or "markdown", "latex", "csv" or "json". LaTeX needs the booktabs package.

    Returns:
        The text. It starts with the answer in a few sentences, and its tables give scores in percent. CSV holds a
        single table and JSON holds the result itself, both with scores between 0 and 1 at full precision.

    Raises:
        InputError: If `result` is not a result of this library, or the format is unknown.

    Examples:
        >>> from ner_schemes import score
        >>> result = score(predictions=[["B-LOC", "O"]], references=[["B-LOC", "B-PER"]])
        >>> format_report(result).splitlines()[0]
        'The strict F1 is 66.67%, with 1 correct prediction out of 1, and 2 references.'

    See Also:
        `report_page` writes an HTML report. Every result also has a `to_pandas` method.
    """
    view = view_of(result)
    if not full and view.short_tables:
        view = view._replace(tables=view.short_tables, passages=None)
    return format_view(view, format)


def format_view(view: View, format: str, display: Display = _IN_PYTHON) -> str:
    """Write a view in one of the `OUTPUT_FORMATS`, with no line break at the end."""
    return "\n".join(format_in_pieces(view, format, display))


def format_in_pieces(view: View, format: str, display: Display = _IN_PYTHON) -> Iterator[str]:
    """Write a view piece by piece, so that a long list is never in memory whole. A line break follows each piece."""
    if one_of("format", format, OUTPUT_FORMATS) == "json":
        return _json_pieces(view.data)
    if format == "csv":
        return _csv_pieces(view.csv_table)
    sections = {"table": _plain_sections, "markdown": _markdown_sections, "latex": _latex_sections}[format]
    return _with_blank_lines_between(sections(view, display))


def _with_blank_lines_between(sections: Iterable[Iterable[str]]) -> Iterator[str]:
    """Yield the lines of the sections that are not empty, with a blank line between two sections."""
    needs_blank_line = False
    for section in sections:
        for number, lines in enumerate(in_batches(section, _ROWS_AT_ONCE)):
            yield "\n".join(["", *lines] if needs_blank_line and number == 0 else lines)
            needs_blank_line = True


def sentences_beside_csv(view: View, spell: Spelling) -> list[str]:
    """Return a view's sentences and notes, to print beside a CSV, which has no place for them.

    A sentence that was already printed as a warning is left out.
    """
    table_notes = (note for table in view.tables for note in table_notes_of(table, spell))
    opening_sentences = (sentence for sentence in view.opening_sentences if sentence not in view.already_warned)
    return [*opening_sentences, *table_notes, *view.notes, *_signature_line(view)]


def table_notes_of(table: Table, spell: Spelling) -> list[str]:
    """Return the notes below a table. `spell` writes any option that a note names, for example as a flag."""
    return [note.worded(spell) if isinstance(note, Notice) else note for note in table.notes]


def _signature_line(view: View) -> list[str]:
    return [f"Signature: {view.signature}"] if view.signature else []


def _json_pieces(data: object) -> Iterator[str]:
    """Write indented JSON. `LazyRows` are written in batches to save memory, and still form a single JSON list."""
    if not isinstance(data, LazyRows):
        yield json.dumps(data, indent=2, default=list)  # A result may hold `LazyRows` under one of its keys.
        return
    batches = (
        json.dumps(rows, indent=2).removeprefix("[\n").removesuffix("\n]") for rows in in_batches(data, _ROWS_AT_ONCE)
    )
    previous = next(batches, None)
    if previous is None:
        yield "[]"
        return
    yield "["
    for batch in batches:
        yield f"{previous},"
        previous = batch
    yield f"{previous}\n]"


def as_csv(table: Table) -> str:
    """Write a table as CSV. Numbers keep all their digits, and an interval takes two columns."""
    return "\n".join(_csv_pieces(table))


def _csv_pieces(table: Table) -> Iterator[str]:
    table = table.with_interval_ends()
    for rows in in_batches(chain([table.header], table.rows), _ROWS_AT_ONCE):
        yield csv_text(rows, "\n").removesuffix("\n")


def _plain_sections(view: View, display: Display) -> Iterator[Iterable[str]]:
    """Yield the lines of each section of a view as plain text: the opening sentences, tables, passages and notes."""

    def paragraphs(texts: Iterable[str]) -> list[str]:
        return [line for text in texts for line in wrap(printable(text), display.width, "  ")]

    yield paragraphs(view.opening_sentences)
    for table in view.tables:
        rows = _plain_table(table, display.width)
        yield [*paragraphs([table.title]), *rows, *paragraphs(table_notes_of(table, display.spell))]
    if view.passages:
        title = paragraphs([view.passages.title])
        width = display.width or DEFAULT_WIDTH
        for passages in in_batches(view.passages.make_passages(), _PASSAGES_AT_ONCE):
            yield title
            yield ["\n\n".join("\n".join(passage_lines(each, width, display.has_colour)) for each in passages)]
            title = []  # Only the first batch has the title.
    # People copy the signature, so it is not wrapped.
    yield [*paragraphs(view.notes), *map(printable, _signature_line(view))]


def _plain_table(table: Table, screen_width: int | None) -> Iterator[str]:
    """Align a table's columns. On a screen that is too narrow, long texts are wrapped and the table is split."""
    header, *rows = _cell_texts(table, printable, _PLAIN_NUMBERS)
    is_numeric = table.numeric_columns()
    widths = [max(map(display_width, column)) for column in zip(header, *rows)]
    parts = [list(range(len(header)))]
    if screen_width is not None:
        _narrow_columns(widths, [header, *rows], is_numeric, screen_width)
        parts = _split_columns(widths, is_numeric, screen_width)
    for columns in parts:
        if columns is not parts[0]:
            yield ""
        for row in (header, ["-" * width for width in widths], *rows):
            for texts in zip_longest(*(wrap(row[index], widths[index]) for index in columns), fillvalue=""):
                cells = (pad(text, widths[index], align_right=is_numeric[index]) for text, index in zip(texts, columns))
                yield (" " * _COLUMN_GAP).join(cells).rstrip()


def _split_columns(widths: Sequence[int], is_numeric: Sequence[bool], total_width: int) -> list[list[int]]:
    """Split a wide table into parts that each fit `total_width`, and return the column indexes of each part.

    Every part repeats the columns that name the rows: the first column, and also the second if it holds text.
    """
    labels = [0, 1] if len(widths) > 1 and not is_numeric[1] else [0]
    parts = [list(labels)]
    for column in range(len(labels), len(widths)):
        needed = sum(widths[index] + _COLUMN_GAP for index in parts[-1]) + widths[column]
        if needed > total_width and parts[-1] != labels:
            parts.append(list(labels))
        parts[-1].append(column)
    return parts


def _narrow_columns(
    widths: list[int], rows: Sequence[Sequence[str]], is_numeric: Sequence[bool], total_width: int
) -> None:
    """Narrow the columns in place, the widest first, until the table fits or no column can be narrowed.

    A column of numbers stays as wide as its longest number, and as the longest word of its heading.
    """
    minimums = []
    for (name, *cells), has_numbers in zip(zip(*rows), is_numeric):
        minimums.append(max(map(display_width, [*name.split(), *cells, ""])) if has_numbers else _NARROWEST_COLUMN)
    excess = sum(widths) + _COLUMN_GAP * (len(widths) - 1) - total_width
    for _ in range(excess):
        reducible = [index for index, width in enumerate(widths) if width > minimums[index]]
        if not reducible:
            return
        widths[max(reducible, key=widths.__getitem__)] -= 1


def _markdown_sections(view: View, display: Display) -> Iterator[Iterable[str]]:
    """Yield the lines of each section of a view as Markdown. All sentences but the first are bullets."""

    def bullets(texts: Iterable[str]) -> list[str]:
        return [f"- {_markdown_paragraph(text)}" for text in texts]

    yield map(_markdown_paragraph, view.opening_sentences[:1])
    yield bullets(view.opening_sentences[1:])
    for table in view.tables:
        yield [f"**{markdown_text(table.title)}**"]
        rows = _cell_texts(table, markdown_text, _MARKDOWN_NUMBERS)
        alignment = ["--:" if is_numeric else ":--" for is_numeric in table.numeric_columns()]
        yield (f"| {' | '.join(row)} |" for row in chain([next(rows), alignment], rows))
        yield bullets(table_notes_of(table, display.spell))
    if view.passages:
        passages = view.passages.make_passages()
        if first := next(passages, None):
            yield [f"**{markdown_text(view.passages.title)}**"]
            numbered = enumerate(chain([first], passages), 1)
            yield (line for number, passage in numbered for line in _markdown_passage(number, passage))
    yield bullets([*view.notes, *_signature_line(view)])


def _markdown_passage(number: int, passage: Passage) -> Iterator[str]:
    """Write a passage as an entry of a numbered list. Its text is written as code, which GitHub never links."""
    marker = f"{number}. "
    yield f"{marker}{markdown_text('; '.join(passage.captions))} — {markdown_text(passage.heading)}"
    for name, text in unaligned_lines(passage):
        # Markdown code must be enclosed in more backticks than it contains in a row.
        longest_backticks = max(map(len, re.findall("`+", text)), default=0)
        fence = "`" * (longest_backticks + 1)
        space = " " if longest_backticks else ""
        yield f"{' ' * len(marker)}- {_markdown_paragraph(name)}: {fence}{space}{text}{space}{fence}"


def _markdown_paragraph(text: str) -> str:
    """Escape a text that starts a line, where a name such as "1. baseline" would start a list."""
    return _MARKDOWN_LIST_MARKER.sub(r"\1\\", markdown_text(text).lstrip())


def markdown_text(text: str) -> str:
    """Escape a text for Markdown. A handle such as @ada becomes code, so that a pull request notifies nobody."""
    return _MARKDOWN_SPECIAL.sub(lambda found: f"`{found[0]}`" if found["handle"] else f"\\{found[0]}", printable(text))


def _latex_sections(view: View, display: Display) -> Iterator[Iterable[str]]:
    """Yield the lines of each section of a view as LaTeX. Passages become a table, and sentences become comments."""

    def comments(texts: Iterable[str]) -> list[str]:
        return [f"% {printable(text)}" for text in texts]

    yield comments(view.opening_sentences)
    tables = [*view.tables, view.passages.make_table()] if view.passages else view.tables
    for table in tables:
        title = f"{table.title} (scores in percent)" if set(table.percent_columns) & set(table.header) else table.title
        yield chain(comments([title]), _latex_table(table), comments(table_notes_of(table, display.spell)))
    yield comments([*view.notes, *_signature_line(view)])


def _latex_table(table: Table) -> Iterator[str]:
    """Write a tabular for the booktabs package."""
    alignment = "".join("r" if is_numeric else "l" for is_numeric in table.numeric_columns())
    rows = (" & ".join(row) + r" \\" for row in _cell_texts(table, _latex_text, _LATEX_NUMBERS))
    yield from (rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", next(rows), r"\midrule")
    yield from rows
    yield from (r"\bottomrule", r"\end{tabular}")


def _latex_text(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)


def _cell_texts(table: Table, escape: Callable[[str], str], style: _NumberStyle) -> Iterator[list[str]]:
    """Yield the header in plain words and then each row, with every cell as text."""
    yield [escape(str(heading(name))) for name in table.header]
    is_share = [
        name in table.percent_columns or str(name).removesuffix("_ci") in table.percent_columns for name in table.header
    ]
    for row in table.rows:
        yield [
            escape(cell) if isinstance(cell, str) else cell_text(cell, in_percent, style)
            for cell, in_percent in zip(row, is_share)
        ]


def cell_text(cell: object, in_percent: bool = False, style: _NumberStyle = _PLAIN_NUMBERS) -> str:
    """Write one cell of a table for people.

    >>> cell_text(0.5), cell_text(0.5, in_percent=True), cell_text([0.25, 0.75]), cell_text(Points(-0.0188))
    ('0.5000', '50.00%', '[25.00, 75.00]', '-1.88')
    """
    if isinstance(cell, RankedScore):
        text = f"{100 * cell.score:.2f}"
        if cell.is_best:
            text = style.best.format(text)
        elif cell.is_near_best:
            text = style.near_best.format(text)
        return text if cell.sd is None else text + style.sd.format(f"{100 * cell.sd:.2f}")
    if isinstance(cell, Points):
        return f"{100 * cell:+.2f}" if cell else "0.00"
    if isinstance(cell, float):
        return style.percent.format(f"{100 * cell:.2f}") if in_percent else f"{cell:.4f}"
    if isinstance(cell, list):  # an interval, which is always of a score or of a difference between scores
        low, high = (cell_text(end) if isinstance(end, Points) else f"{100 * end:.2f}" for end in cell)
        return f"[{low}, {high}]"
    return "" if cell is None else printable(str(cell))
