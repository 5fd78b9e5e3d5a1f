"""HTML elements whose content is escaped unless it is itself an element."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

from ner_schemes.render.text import Table, cell_text


class Html(str):
    """Text that is already markup."""


def element(name: str, *content: str | Iterable[str], **attributes: object) -> Html:
    """A trailing underscore is dropped from an attribute's name, for `class_`."""
    written = "".join(f' {key.rstrip("_")}="{escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{written}>{fragment(*content)}</{name}>")


def image(source: str, description: str) -> Html:
    return Html(f'<img src="{escape(source)}" alt="{escape(description)}">')


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def fragment(*content: str | Iterable[str]) -> Html:
    parts = (part for item in content for part in ([item] if isinstance(item, str) else item))
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def scrolling_table(header: Iterable[str], rows: Iterable[Iterable[str]], style: str = "") -> Html:
    """From finished cells. It scrolls sideways on a narrow screen."""
    body = element("tbody", (element("tr", row) for row in rows))
    table = element("table", element("thead", element("tr", header)), body, class_=style)
    return element("div", table, class_="scroll", tabindex=0)


def table_html(table: Table) -> Html:
    sides = ["number" if is_numeric else "text" for is_numeric in table.numeric_columns()]
    header = (element("th", name.replace("_", " "), class_=side) for name, side in zip(table.header, sides))
    rows = ([element("td", cell_text(cell), class_=side) for cell, side in zip(row, sides)] for row in table.rows)
    return fragment(element("h2", table.title), scrolling_table(header, rows))
