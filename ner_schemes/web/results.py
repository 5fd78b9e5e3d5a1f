"""Defines the result of a tool, and builds the HTML that all results share.

A result starts with its answer: the opening sentences, the main tables and the downloads. Below the answer are its
sections, such as "Errors in the text", of which one is open at a time.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from ner_schemes.jobs.files import CorporaRead
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import InputError, Setting
from ner_schemes.render.markup import Html, element, fragment, note, void_element
from ner_schemes.render.pages import how_computed_html, opening_html, view_html
from ner_schemes.render.summaries import describe_reading
from ner_schemes.render.text import format_view
from ner_schemes.result_types import View
from ner_schemes.web.advice import as_control, message_html

PAGE_SIZE = 10

# The open section, its filters and its page, such as {"section": "Errors in the text", "Type": "PER", "page": "2"}.
# The browser keeps them and sends them with each request, so they outlast a change of options and a reload.
Choices = Mapping[str, str]
Downloads = Mapping[str, Callable[[], str | bytes]]  # by file name; a file is made only when it is requested
Entry = TypeVar("Entry")


class Section(NamedTuple):
    """Holds one section of a result page, and the downloads that it offers."""

    html: Html
    downloads: Downloads = MappingProxyType({})


class ToolResult(NamedTuple):
    """Holds what a tool shows for its input."""

    opening: Html  # the opening sentences
    body: Html
    sources: Sequence[str]  # a line for each file that says how it was read
    downloads: Downloads
    sections: Mapping[str, Callable[[Choices], Section]] = {}  # by title; a section is made only when it is opened
    signature: str | None = None
    details: Html = Html()  # plots and long tables, which stand below the downloads

    @classmethod
    def from_view(cls, name: str, view: View, corpora: CorporaRead) -> "ToolResult":
        """Show a view's tables, with the downloads `name`.csv and `name`.json."""
        sources = [describe_reading(role, None, corpus) for role, corpus in corpora]
        opening_sentences = [
            sentence for sentence in view.opening_sentences if sentence not in view.already_warned
        ]  # The warnings follow it.
        return cls(
            opening_html(view._replace(opening_sentences=opening_sentences)),
            view_html(view, spell=as_control),
            sources,
            view_downloads(name, view),
            signature=view.signature,
        )


class MissingInputError(InputError):
    """Says what the visitor has yet to add. It is shown as a prompt, and not as an error."""


@contextmanager
def prompt_on_error(missing: str, may_be_missing: bool) -> Iterator[None]:
    """Turn an `InputError` in the block into a prompt such as "Now add the predictions", if `may_be_missing`.

    One file can hold both the references and the predictions, so the tools try it. But usually the visitor has
    just not added the second file yet. The original error stays available as the prompt's cause.
    """
    try:
        yield
    except InputError as error:
        if may_be_missing:
            raise MissingInputError(f"Now add {missing}.") from error
        raise


def view_downloads(name: str, view: View) -> Downloads:
    return {f"{name}.csv": lambda: format_view(view, "csv"), f"{name}.json": lambda: format_view(view, "json")}


def answer_html(result: ToolResult, warnings: Iterable[Html], settings: Settings) -> Html:
    """Return the part of a result that stands above its sections."""
    listed = "; ".join(as_control(Setting(name, value)) for name, value in settings.items())
    how_computed = how_computed_html([*result.sources, f"Settings: {listed or 'the defaults'}."], result.signature)
    return fragment(
        result.opening, warnings, result.body, _downloads_html(result.downloads), result.details, how_computed
    )


def open_section(result: ToolResult, choices: Choices) -> tuple[str, Section]:
    """Return the title and the content of the chosen section. An error in a section replaces only that section."""
    title = _chosen_value(choices, "section", result.sections)
    try:
        return title, result.sections[title](choices)
    except InputError as error:
        return title, Section(message_html(error, is_error=True))


def sections_html(result: ToolResult, choices: Choices) -> Html:
    """Return the row of section titles and the open section.

    The server draws the filters together with the rows that they select, so the two can never disagree.
    """
    if not result.sections:
        return Html()
    title, section = open_section(result, choices)
    tabs = (_choice_button(each, "section", each, aria_pressed=str(each == title).lower()) for each in result.sections)
    current = void_element("input", type="hidden", name_="section", value=title)
    return element("form", current, element("nav", tabs), section.html, _downloads_html(section.downloads))


def dropdown(label: str, name: str, options: Mapping[str, str], selected: str, **attributes: object) -> Html:
    """Return a labelled drop-down list. `options` gives the text to show for each value."""
    entries = (
        element("option", text, value=value, **({"selected": ""} if value == selected else {}))
        for value, text in options.items()
    )
    return element("label", label, element("select", entries, name_=name, aria_label=label, **attributes))


def choose(choices: Choices, label: str, options: Mapping[str, str]) -> tuple[str, Html]:
    """Return the value that the visitor chose in one of a section's filters, and the filter's HTML."""
    value = _chosen_value(choices, label, options)
    return value, dropdown(label, label, options, value)


def choose_type(choices: Choices, types: Iterable[str]) -> tuple[str, Html]:
    """Return the chosen entity type, or "" for all types, and the filter's HTML."""
    return choose(choices, "Type", {"": "all", **{name: name for name in types}})


def paginate(choices: Choices, entries: Iterable[Entry]) -> tuple[list[Entry], Html]:
    """Return the entries on the chosen page, and the buttons that turn the page.

    Entries after that page are never made. If the list has become too short for that page, its last page is shown.
    """
    page = max(1, int(choices.get("page", 1)))
    found = list(islice(entries, page * PAGE_SIZE + 1))  # One extra entry shows whether there is a next page.
    if not found:
        return [], note("Nothing matches these filters.")
    last_page = math.ceil(len(found) / PAGE_SIZE)
    page = min(page, last_page)
    previous_button = _choice_button("Previous page", "page", page - 1) if page > 1 else ""
    next_button = _choice_button("Next page", "page", page + 1) if len(found) > page * PAGE_SIZE else ""
    on_page = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    if not previous_button and not next_button:
        return on_page, Html()
    return on_page, element("p", previous_button, f"Page {page:,}", next_button, class_="pages")


def _chosen_value(choices: Choices, name: str, values: Iterable[str]) -> str:
    """Return the visitor's choice if it is still among the values, and otherwise the first value."""
    listed = list(values)
    return choices[name] if choices.get(name) in listed else listed[0]


def _choice_button(label: str, name: str, value: object, **attributes: object) -> Html:
    return element("button", label, type="button", name_=name, value=value, data_choice="", **attributes)


def _downloads_html(downloads: Downloads) -> Html:
    buttons = [element("button", name, type="button", data_download=name) for name in downloads]
    return element("p", "Download", buttons, class_="downloads") if buttons else Html()
