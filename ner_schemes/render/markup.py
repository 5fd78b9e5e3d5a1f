"""Builds HTML elements, tables and pages.

Content is escaped unless its type is `Html`, so a user's text can never become markup.
"""

import math
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from ner_schemes.messages import Spelling
from ner_schemes.render.stylesheet import WRAPS_BELOW
from ner_schemes.render.summaries import heading
from ner_schemes.render.text import cell_text, table_notes_of
from ner_schemes.result_types import RankedScore, Table

MAX_ROWS = 500
_MAX_UNFOLDED_ROWS = 20  # a longer table would push everything after it out of sight
_GAIN = "gain"  # This column holds differences between scores. All other columns with bars hold scores.


class Html(str):
    """Marks text that is already HTML, and must not be escaped again."""


def element(name: str, *content: str | Iterable[str], **attributes: object) -> Html:
    """Return an HTML element. In the name of an attribute, a last underscore is dropped and others become hyphens.

    >>> element("p", "1 < 2", class_="note", aria_hidden="true")
    '<p class="note" aria-hidden="true">1 &lt; 2</p>'
    """
    return Html(f"<{name}{_attributes(attributes)}>{_escaped(content)}</{name}>")


def void_element(name: str, **attributes: object) -> Html:
    """Return an element that has no content and no end tag, such as `img` or `input`."""
    return Html(f"<{name}{_attributes(attributes)}>")


def fragment(*content: str | Iterable[str]) -> Html:
    """Join texts and elements, with no element around them."""
    return Html(_escaped(content))


def _attributes(attributes: Mapping[str, object]) -> str:
    return "".join(
        [f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items()]
    )


def _escaped(content: str | Iterable[str | Iterable[str]]) -> str:
    """Join nested content into one string, and escape every part that is not `Html`."""
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(content)
    return "".join(map(_escaped, content))


def html_page(title: str, style: str, body: Html, policy: str | None = None) -> str:
    """Return a whole HTML document that needs no other file.

    Args:
        title: The title of the browser's tab.
        style: The page's CSS. It is not escaped.
        body: The content of the page.
        policy: A Content Security Policy, which limits what the page may run and load.
    """
    head = [
        void_element("meta", charset="utf-8"),
        void_element("meta", name_="viewport", content="width=device-width, initial-scale=1"),
    ]
    if policy:
        head.append(void_element("meta", http_equiv="Content-Security-Policy", content=policy))
    head += [element("title", title), element("style", Html(style))]
    page = element("html", element("head", head), element("body", body, class_="ner-page"), lang="en")
    return f"<!doctype html>\n{page}\n"


def image(source: str, description: str) -> Html:
    return void_element("img", src=source, alt=description)


def data_url(content: bytes, media_type: str) -> str:
    """Return a URL that holds the content itself, so that no server has to keep a file."""
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def note(text: str) -> Html:
    """Return a paragraph in small print."""
    return element("p", text, class_="note")


def folded(title: str, *content: str) -> Html:
    """Return content that is hidden until the reader clicks its title."""
    return element("details", element("summary", title), *content)


def bar(parts: Mapping[str, float], interval: Sequence[float] | None = None) -> Html:
    """Return a horizontal bar. Screen readers skip it, because its numbers are always written beside it.

    Args:
        parts: The CSS class of each part of the bar, from the left, and the part's share of the whole width.
        interval: The two ends of an error bar, also as shares of the width.
    """
    shapes = [element("i", class_=style, style=f"width:{share:.2%}") for style, share in parts.items() if share > 0]
    if interval:
        low, high = interval
        shapes.append(element("b", style=f"left:{low:.2%};width:{high - low:.2%}"))
    return element("div", shapes, class_="bar", aria_hidden="true")


def cell(content: str, label: str, class_: str, **attributes: object) -> Html:
    """Return a table cell. It carries its column's label, which a narrow screen shows in place of the header."""
    return element("td", content, class_=class_, data_label=label, **attributes)


def grid(header: Sequence[str], rows: Iterable[Iterable[str]], style: str = "", may_wrap: bool = True) -> Html:
    """Return a table of cells that are already HTML.

    The table gets a CSS class for its number of columns, which decides on which screens its rows wrap.
    """
    size = next((f"over-{limit}" for limit in WRAPS_BELOW if may_wrap and len(header) > limit), "")
    body = element("tbody", (element("tr", row) for row in rows))
    table = element("table", element("thead", element("tr", header)), body, class_=f"{style} {size}".strip())
    return element("div", table, class_="scroll", tabindex=0)


def table_html(table: Table, max_rows: int = MAX_ROWS, spell: Spelling = str) -> Html:
    """Return a table with its title and its notes.

    A long table is cut after `max_rows`, and may be folded. If a note names an option, `spell` writes that option for
    the reader, for example as a flag or as the label of a control.
    """
    total = len(table.rows)
    header, columns = _columns(table._replace(rows=table.rows[:max_rows]))
    body = grid(header, zip(*columns))
    if total > max_rows:
        body = fragment(body, note(f"These are the first {max_rows:,} of {total:,} rows. The CSV has every row."))
    if total > _MAX_UNFOLDED_ROWS and not table.bar_column:
        body = folded(f"Show the {total:,} rows", body)
    return fragment(element("h2", table.title), body, map(note, table_notes_of(table, spell)))


def _columns(table: Table) -> tuple[list[Html], list[list[Html]]]:
    """Return the header's cells, and the cells of each column.

    A confidence interval is written below its score, and gets no column. The table's `bar_column` is followed by an
    extra column that shows its values as bars.
    """
    names = list(table.header)
    is_numeric = table.numeric_columns()
    # For example, the index of "f1" leads to the index of "f1_ci".
    interval_column = {
        names.index(name): names.index(f"{name}_ci") for name in table.percent_columns if f"{name}_ci" in names
    }
    header, columns = [], []
    for column, name in enumerate(names):
        if column in interval_column.values():
            continue
        label = cell_text(heading(name))
        style = "number" if is_numeric[column] else "text"
        values = [row[column] for row in table.rows]
        intervals = [row[interval_column[column]] if column in interval_column else None for row in table.rows]
        is_share = name in table.percent_columns
        header.append(element("th", label, class_=style))
        contents = (_cell_content(value, interval, is_share) for value, interval in zip(values, intervals))
        columns.append([cell(content, label, style) for content in contents])
        if name == table.bar_column and len(table.rows) > 1:
            axis, bars = _axis_and_bars(values, intervals, is_score=name != _GAIN)
            header.append(axis)
            columns.append(bars)
    return header, columns


def _axis_and_bars(shares: Sequence[Any], intervals: Sequence[Any], is_score: bool) -> tuple[Html, list[Html]]:
    """Return a header cell with an axis, and a cell with a bar for each share.

    The axis of scores runs from 0 to 100%. Gains are small, so their axis ends at the next multiple of 10%.
    """
    end = 1.0 if is_score else max(1, math.ceil(10 * max(shares))) / 10
    ticks = (element("span", f"{tick:.0%}") for tick in (0, end / 2, end))
    axis = element("td", element("div", ticks, class_="axis", aria_hidden="true"), class_="drawn")
    bars = [
        bar({"correct": (share or 0) / end}, [bound / end for bound in interval or ()])
        for share, interval in zip(shares, intervals)
    ]
    return axis, [element("td", each, class_="drawn", data_end=f"{end:.0%}") for each in bars]


def _cell_content(value: object, interval: Any, is_share: bool) -> str:
    """Write one value: a score in percent with its interval, the best score in bold, or a count with commas."""
    if is_share and isinstance(value, float):
        return score_html(value, interval)
    if is_share and isinstance(value, list):
        return percent(value)
    if isinstance(value, RankedScore) and value.is_best:
        # Bold type replaces the * and the † that plain text uses.
        return element("strong", cell_text(value._replace(is_best=False, is_near_best=False)))
    return f"{value:,}" if type(value) is int else cell_text(value)


def percent(share: float | list[float]) -> str:
    """Write a share, or the two ends of an interval, in percent.

    >>> percent(0.5), percent([0.25, 0.75])
    ('50.00%', '[25.00, 75.00]')
    """
    return f"[{100 * share[0]:.2f}, {100 * share[1]:.2f}]" if isinstance(share, list) else f"{share:.2%}"


def score_html(share: float, interval: list[float] | None) -> Html:
    """Return a score in percent, followed by its confidence interval if it has one."""
    return fragment(percent(share), element("small", " ", percent(list(interval))) if interval else "")
