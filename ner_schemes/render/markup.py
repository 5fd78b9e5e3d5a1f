"""HTML elements whose content is escaped unless it is itself an element."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from ner_schemes.render.stylesheet import WRAPS_BELOW
from ner_schemes.render.summaries import heading
from ner_schemes.render.text import cell_text
from ner_schemes.result_types import RankedScore, Table

MAX_ROWS = 500
_MAX_UNFOLDED = 20  # rows; a longer list would push all that follows out of sight


class Html(str):
    """Text that is already markup."""


def element(name: str, *content: str | Iterable[str], **attributes: object) -> Html:
    """A trailing underscore is dropped from an attribute's name, for `class_`."""
    written = "".join([f' {key.rstrip("_")}="{escape(str(value))}"' for key, value in attributes.items()])
    return Html(f"<{name}{written}>{_markup(content)}</{name}>")


def image(source: str, description: str) -> Html:
    return Html(f'<img src="{escape(source)}" alt="{escape(description)}">')


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def fragment(*content: str | Iterable[str]) -> Html:
    return Html(_markup(content))


def _markup(content: str | Iterable[str | Iterable[str]]) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(content)
    return "".join(map(_markup, content))


def folded(title: str, *content: str) -> Html:
    return element("details", element("summary", title), *content)


def bar(parts: Mapping[str, float], interval: Sequence[float] | None = None) -> Html:
    """Every picture is made of these: parts end to end, each a style and its share of the width, under a whisker.

    Screen readers skip it, since the numbers always stand beside it.
    """
    drawn = [element("i", class_=style, style=f"width:{share:.2%}") for style, share in parts.items() if share > 0]
    if interval:
        drawn.append(element("b", style=f"left:{interval[0]:.2%};width:{interval[1] - interval[0]:.2%}"))
    return element("div", drawn, class_="bar", **{"aria-hidden": "true"})


def cell(content: str, label: str, class_: str, **attributes: object) -> Html:
    """A screen too narrow for the table shows each row as a paragraph, in which a cell carries its own label."""
    return element("td", content, class_=class_, **{"data-label": label}, **attributes)


def grid(header: Sequence[str], rows: Iterable[Iterable[str]], style: str = "") -> Html:
    """A table of finished cells."""
    size = next((f"over-{columns}" for columns in WRAPS_BELOW if len(header) > columns), "")
    body = element("tbody", (element("tr", row) for row in rows))
    table = element("table", element("thead", element("tr", header)), body, class_=f"{style} {size}".strip())
    return element("div", table, class_="scroll", tabindex=0)


def table_html(table: Table, most: int = MAX_ROWS) -> Html:
    """Each interval goes below its score, and the bars follow the column that they draw."""
    total, table = len(table.rows), table._replace(rows=table.rows[:most])
    names, is_numeric = list(table.header), table.numeric_columns()
    intervals = {names.index(name): names.index(f"{name}_ci") for name in table.shares if f"{name}_ci" in names}
    header, columns = [], []
    for at, name in enumerate(names):
        if at in intervals.values():
            continue
        label, side = cell_text(heading(name)), "number" if is_numeric[at] else "text"
        values = [(row[at], row[intervals[at]] if at in intervals else None) for row in table.rows]
        header.append(element("th", label, class_=side))
        columns.append([cell(_shown(*each, name in table.shares), label, side) for each in values])
        if name == table.drawn and total > 1:
            header.append(element("td"))
            columns.append([element("td", each, class_="drawn") for each in _bars(values)])
    cut = note(f"These are the first {most:,} of {total:,} rows.") if total > most else ""
    body = fragment(grid(header, zip(*columns)), cut)
    if total > _MAX_UNFOLDED and not table.drawn:
        body = folded(f"Show the {total:,} rows", body)
    return fragment(element("h2", table.title), body)


def note(text: str) -> Html:
    return element("p", text, class_="note")


def _bars(values: Sequence[tuple[Any, Any]]) -> list[Html]:
    """For shares and their intervals, on a scale from zero to the largest."""
    top = max(end for share, interval in values for end in (share or 0, *(interval or ()))) or 1
    return [bar({"correct": (share or 0) / top}, [end / top for end in ends or ()]) for share, ends in values]


def _shown(value: object, interval: Any, is_share: bool) -> str:
    if is_share and isinstance(value, float):
        return estimate(value, interval)
    if is_share and isinstance(value, list):
        return percent(value)
    if isinstance(value, RankedScore) and value.is_best:
        return element("strong", cell_text(value._replace(is_best=False, is_near_best=False)))
    return f"{value:,}" if type(value) is int else cell_text(value)


def percent(share: float | list[float]) -> str:
    """Of a share, or of an interval's two ends."""
    return f"[{100 * share[0]:.2f}, {100 * share[1]:.2f}]" if isinstance(share, list) else f"{share:.2%}"


def estimate(share: float, interval: list[float] | None) -> Html:
    return fragment(percent(share), element("small", " ", percent(list(interval))) if interval else "")
