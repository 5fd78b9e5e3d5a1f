"""HTML elements whose content is escaped unless it is itself an element."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

from ner_schemes.findings import Standing, Table
from ner_schemes.render.text import cell_text

# A column whose name has one of these words holds shares, which pages show as percentages.
_SHARES = {"precision", "recall", "f1", "fbeta", "gain", "difference", "interval", "mean", "sd", "kept", "accuracy"}
_MAIN_SCORES = ("f1", "f1_macro", "difference", "mean", "recall", "precision")  # the first that a table has
_HEADINGS = {
    "possible": "references",
    "actual": "predictions",
    "fbeta": "F-beta",
    "p_value": "p",
    "p_holm": "corrected p",
    "sd": "standard deviation",
    "f1_sd": "standard deviation of F1",
}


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
    """The main score follows the row's name, so that a phone shows both. Its interval goes below each score."""
    names, is_numeric = list(table.header), table.numeric_columns()
    intervals = {at: names.index(f"{name}_ci") for at, name in enumerate(names) if f"{name}_ci" in names}
    columns = [at for at in range(len(names)) if at not in intervals.values()]
    main = next((names.index(name) for name in _MAIN_SCORES if name in names), 0)
    if labels := [at for at in columns[:main] if not is_numeric[at]]:
        columns.remove(main)
        columns.insert(columns.index(labels[-1]) + 1, main)
    sides = ["number" if each else "text" for each in is_numeric]
    is_share = [not _SHARES.isdisjoint(name.lower().replace("_", " ").split()) for name in names]

    def cell(row: Sequence[object], at: int) -> Html:
        value, interval = row[at], row[intervals[at]] if at in intervals else None
        if is_share[at] and isinstance(value, float) and isinstance(interval, list):
            text: str = estimate(value, interval)
        elif is_share[at] and isinstance(value, float | list):
            text = percent(value)
        elif isinstance(value, Standing) and value.is_best:
            text = element("strong", cell_text(value._replace(is_best=False, is_near_best=False)))
        else:
            text = f"{value:,}" if type(value) is int else cell_text(value)
        return element("td", text, class_=sides[at])

    header = (element("th", _heading(names[at]), class_=sides[at]) for at in columns)
    rows = ([cell(row, at) for at in columns] for row in table.rows)
    return fragment(element("h2", table.title), scrolling_table(header, rows))


def percent(share: float | list[float]) -> str:
    """Of a share, or of an interval's two ends."""
    return f"[{100 * share[0]:.2f}, {100 * share[1]:.2f}]" if isinstance(share, list) else f"{share:.2%}"


def estimate(share: float, interval: list[float] | None) -> Html:
    return fragment(percent(share), element("small", " ", percent(list(interval))) if interval else "")


def _heading(name: str) -> str:
    return _HEADINGS.get(name) or " ".join("F1" if word == "f1" else word for word in name.split("_"))
