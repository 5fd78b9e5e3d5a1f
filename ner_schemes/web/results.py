"""What every tool shows: its answer, then downloads and where it came from, then sections to look through."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from ner_schemes.jobs.scoring import Read
from ner_schemes.jobs.settings import Settings, as_typed
from ner_schemes.messages import InputError, Message, Notice, Setting, collect_warnings
from ner_schemes.render.markup import Html, element, fragment, note
from ner_schemes.render.pages import lead_html, provenance_html, view_html
from ner_schemes.render.summaries import how_read
from ner_schemes.render.text import as_csv
from ner_schemes.result_types import View
from ner_schemes.web.inputs import CONTROLS

PAGE_SIZE = 10

Choices = Mapping[str, str]  # what the visitor has picked in a section
Downloads = Mapping[str, Callable[[], str | bytes]]  # by file name; each is made when it is asked for
Entry = TypeVar("Entry")


class Section(NamedTuple):
    html: Html
    downloads: Downloads = MappingProxyType({})


class Shown(NamedTuple):
    lead: Html
    body: Html
    sources: Sequence[str]  # how the files were read
    downloads: Downloads
    sections: Mapping[str, Callable[[Choices], Section]] = {}  # each is made when it is opened
    signature: str | None = None

    @classmethod
    def of(cls, name: str, view: View, read: Read) -> "Shown":
        sources = [how_read(role, None, corpus) for role, corpus in read]
        return cls(lead_html(view), view_html(view), sources, as_files(name, view), signature=view.signature)


class WaitingError(InputError):
    """Nothing is wrong, but a file is still to come. Its cause says why those that are there will not do."""


@contextmanager
def waiting_for(what: str, is_alone: bool) -> Iterator[None]:
    """One file may hold all that is needed. If it does not, that is no error yet."""
    try:
        yield
    except InputError as error:
        if is_alone:
            raise WaitingError(f"Now add {what}.") from error
        raise


@contextmanager
def hearing() -> Iterator[list[Notice]]:
    """The notices of this visitor's request."""
    with collect_warnings() as notices:
        yield notices


def as_control(setting: Setting) -> str:
    name = "group_by" if setting.name == "groups" else setting.name
    if name not in CONTROLS:
        return f"{setting} in Python"
    label = f"“{CONTROLS[name].label}”"
    return label if setting.value is None else f"{label} set to “{as_typed(setting.value)}”"


def message_html(message: Message | str, is_error: bool = False) -> Html:
    """One that proposes to rename types has a button that does."""
    parts = [message] if isinstance(message, str) else [message.worded(as_control)]
    for name, value in () if isinstance(message, str) else message.settings:
        if name == "type_map" and value:
            parts.append(button("Rename them", "apply", name, as_typed(value)))
    if is_error:
        return element("p", "Error: ", parts, class_="message error", role="alert")
    return element("p", parts, class_="message")


def button(label: str, event: str, name: str, value: object, **attributes: object) -> Html:
    """It sends the app an event, with its own value and those that are picked around it."""
    return element("button", label, type="button", name_=name, value=value, **{"data-event": event}, **attributes)


def as_files(name: str, view: View) -> Downloads:
    return {f"{name}.csv": lambda: as_csv(view.sheet), f"{name}.json": lambda: json.dumps(view.data, indent=2)}


def downloads_html(downloads: Downloads) -> Html:
    buttons = [button(name, "submit", "download", name) for name in downloads]
    return element("p", "Download", buttons, class_="downloads") if buttons else Html()


def answer_html(shown: Shown, notices: Iterable[Notice], settings: Settings) -> Html:
    listed = "; ".join(as_control(Setting(*each)) for each in settings.items())
    origin = provenance_html([*shown.sources, f"Settings: {listed or 'the defaults'}."], shown.signature)
    return fragment(shown.lead, map(message_html, notices), shown.body, downloads_html(shown.downloads), origin)


def open_section(shown: Shown, choices: Choices) -> tuple[str, Section]:
    """The one that is chosen, and its title. A fault in it leaves the answer standing."""
    title = picked(choices, "section", shown.sections)
    try:
        return title, shown.sections[title](choices)
    except InputError as error:
        return title, Section(message_html(error, is_error=True))


def sections_html(shown: Shown, choices: Choices) -> Html:
    """The controls are drawn with what they select, so the two can never disagree."""
    if not shown.sections:
        return Html()
    title, section = open_section(shown, choices)
    tabs = (
        button(each, "select", "section", each, **{"aria-pressed": str(each == title).lower()})
        for each in shown.sections
    )
    current = element("input", type="hidden", name_="section", value=title).removesuffix("</input>")
    return element("form", Html(current), element("nav", tabs), section.html, downloads_html(section.downloads))


def picked(choices: Choices, name: str, values: Iterable[str]) -> str:
    """The visitor's choice if it is among the values, and otherwise the first."""
    listed = list(values)
    return choices[name] if choices.get(name) in listed else listed[0]


def choose(choices: Choices, name: str, labels: Mapping[str, str]) -> tuple[str, Html]:
    """The value that is picked, and its list of choices."""
    value = picked(choices, name, labels)
    options = (
        element("option", label, value=each, **({"selected": ""} if each == value else {}))
        for each, label in labels.items()
    )
    return value, element("label", name, element("select", options, name_=name, **{"aria-label": name}))


def choose_type(choices: Choices, types: Iterable[str]) -> tuple[str, Html]:
    return choose(choices, "Type", {"": "all", **{name: name for name in types}})


def paged(choices: Choices, entries: Iterable[Entry], size: int = PAGE_SIZE) -> tuple[list[Entry], Html]:
    """The chosen page, and the buttons that turn it. No later entry is made."""
    page = max(1, int(choices.get("page", 1)))
    found = list(islice(entries, (page - 1) * size, page * size + 1))
    if not found:
        return [], note("Nothing matches.")
    earlier = button("Previous page", "select", "page", page - 1) if page > 1 else ""
    later = button("Next page", "select", "page", page + 1) if len(found) > size else ""
    return found[:size], element("p", earlier, f"Page {page:,}", later, class_="pages") if earlier or later else Html()
