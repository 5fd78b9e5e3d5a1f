"""What every result carries: where it came from, and something to take away."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ner_schemes.findings import View
from ner_schemes.messages import Setting
from ner_schemes.render.markup import Html, data_url, element
from ner_schemes.render.text import as_csv
from ner_schemes.web.wording import as_control

_MEDIA = {"json": "application/json", "csv": "text/csv", "html": "text/html", "py": "text/x-python"}


def sources_html(lines: Iterable[str], options: Mapping[str, Any]) -> Html:
    settings = "; ".join(as_control(Setting(*each)) for each in options.items()) or "the defaults"
    notes = (element("p", line, class_="note") for line in (*lines, f"Settings: {settings}."))
    return element("div", notes, class_="sources")


def downloads_html(name: str, view: View, **more: str) -> Html:
    """The links hold their own content, so no result is ever a file on the server that another visitor could fetch."""
    contents = {"json": json.dumps(view.data, indent=2), "csv": as_csv(view.sheet), **more}
    links = (
        element(
            "a",
            f"Download {'Python' if ending == 'py' else ending.upper()}",
            href=data_url(text.encode(errors="replace"), _MEDIA[ending]),
            download=f"{name}.{ending}",
        )
        for ending, text in contents.items()
    )
    return element("p", links, class_="downloads")


def folded(title: str, *content: str) -> Html:
    return element("details", element("summary", title), *content)
