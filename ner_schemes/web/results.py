"""What every result carries: where it came from, messages in the app's own terms, and something to take away."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ner_schemes.findings import View
from ner_schemes.jobs.settings import Settings, as_typed
from ner_schemes.messages import Setting, Spelling, listening
from ner_schemes.render.markup import Html, data_url, element
from ner_schemes.render.text import as_csv
from ner_schemes.web.inputs import CONTROLS

_MEDIA = {"json": "application/json", "csv": "text/csv", "html": "text/html", "py": "text/x-python"}


def as_control(setting: Setting) -> str:
    if setting.name not in CONTROLS:
        return f"{setting} in Python"
    label = f"“{CONTROLS[setting.name].label}”"
    return label if setting.value is None else f"{label} set to “{as_typed(setting.value)}”"


@contextmanager
def hearing(spell: Spelling = as_control) -> Iterator[list[str]]:
    """The notices of this visitor's request."""
    notices: list[str] = []
    with listening(lambda notice: notices.append(notice.worded(spell))):
        yield notices


def settings_in_words(settings: Settings) -> str:
    listed = "; ".join(as_control(Setting(*each)) for each in settings.items())
    return f"Settings: {listed or 'the defaults'}."


def sources_html(lines: Iterable[str], settings: Settings) -> Html:
    notes = (element("p", line, class_="note") for line in (*lines, settings_in_words(settings)))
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
