"""Shows the first rows of tables whose columns were not recognised, and lets the visitor pick the columns.

The picker is a form whose fields are named after options, such as `tag_column`. The browser joins the fields of one
name with commas, which gives the option's usual form: the references' column, and then the predictions' column.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ner_schemes.formats.columns.table_formats import preview_table
from ner_schemes.formats.interface import InputFile, as_input_file
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError
from ner_schemes.render.markup import Html, element, fragment, note, void_element
from ner_schemes.render.text import cell_text
from ner_schemes.web.results import dropdown

ANNOTATORS = "annotators"
COLUMN_CONTENTS = {  # what the column that each option names holds
    "tag_column": "Tags or spans",
    "token_column": "Tokens",
    "text_column": "Texts",
    "id_column": "Ids",
    "document_column": "Documents",
}
_MAX_CELL = 40  # characters


class _Table(NamedTuple):
    """Holds the first rows of a file that is a table."""

    file_name: str
    names: Sequence[str]  # the headings, or the numbers of the columns if there is no header
    rows: Sequence[Sequence[str]]

    @property
    def columns(self) -> dict[str, str]:
        """The name of each column, by the value that selects it. A heading with a comma is selected by its number."""
        return {str(number) if "," in name else name: name for number, name in enumerate(self.names, 1)}


def column_picker(error: InputError, files: Mapping[str, Sequence[InputFile]], settings: Settings) -> Html:
    """Return the picker for an error, or nothing if the error is not about the columns of a table.

    Args:
        error: The error that reading the files raised.
        files: The files of each role that the tool has: the references, the predictions or the annotators.
        settings: The visitor's settings. The picker starts with the columns that they name.
    """
    named = {setting.name for setting in error.settings}
    if error.place:  # an error inside a file may come from a column that the visitor picked wrongly
        named |= set(settings)
    if named.isdisjoint(COLUMN_CONTENTS) or not any(files.values()):
        return Html()
    first_file = next(role_files[0] for role_files in files.values() if role_files)
    # If the predictions have no file, they are in the file of the references.
    tables = {
        role: _preview(role_files[0] if role_files else first_file, role, settings)
        for role, role_files in files.items()
    }
    distinct = {table.file_name: table for table in tables.values() if table}
    if not distinct:
        return Html()
    options = [option for option in COLUMN_CONTENTS if option in ("tag_column", "token_column", *named)]
    fields = (_fields_for(option, settings.get(option, [None]), files, tables) for option in options)
    return element(
        "form",
        element("h2", "Pick the columns"),
        map(_table_html, distinct.values()),
        element("div", fields),
        element("button", "Use these columns", type="button", data_columns=""),
        class_="picker",
    )


def _fields_for(
    option: str,
    chosen: Sequence[str | None],
    files: Mapping[str, Sequence[InputFile]],
    tables: Mapping[str, _Table | None],
) -> Html:
    """Return the form's fields for one option, such as `tag_column`.

    These are checkboxes for a table of annotators, two lists if the references and the predictions each need a column,
    and otherwise one list. `chosen` has the option's current values, with the references' value first.
    """
    first_table = next(iter(tables.values()))
    is_one_file_of_annotators = len(files.get(ANNOTATORS, ())) == 1
    if option == "tag_column" and first_table and is_one_file_of_annotators:
        return _annotator_checkboxes(first_table, chosen)
    # In a file that holds both the references and the predictions, only their tags are in different columns.
    has_two_columns = len(tables) == 2 and (option == "tag_column" or all(files.values()))
    if not has_two_columns:
        return _column_list(option, COLUMN_CONTENTS[option], first_table, chosen[0])
    return fragment(
        _column_list(option, f"{COLUMN_CONTENTS[option]} of the {role}", tables[role], column)
        for role, column in ((REFERENCES, chosen[0]), (PREDICTIONS, chosen[-1]))
    )


def _preview(file: InputFile, role: str, settings: Settings) -> _Table | None:
    """Return the first rows of a file, or None if the file is not a table."""
    # The setting has one encoding for all files, or the references' encoding and then the predictions' encoding.
    encoding = settings.get("encoding", [None])[0 if role == REFERENCES else -1]
    preview = preview_table(as_input_file(file, encoding))
    return None if preview is None else _Table(file.name, *preview)


def _column_list(option: str, label: str, table: _Table | None, chosen: str | None) -> Html:
    """Return a drop-down list of a table's columns. For a file that is not a table, a hidden field keeps `chosen`."""
    if table is None:
        return void_element("input", type="hidden", name_=option, value=chosen or "")
    options = {"": "automatic", **table.columns}
    if chosen:
        options.setdefault(chosen, chosen)
    return dropdown(label, option, options, chosen or "")


def _annotator_checkboxes(table: _Table, chosen: Sequence[str | None]) -> Html:
    """Return a checkbox for each column, so that the visitor can tick the annotators' columns."""
    boxes = []
    for value, label in table.columns.items():
        state = {"checked": ""} if value in chosen else {}
        boxes.append(
            element("label", void_element("input", type="checkbox", name_="tag_column", value=value, **state), label)
        )
    return element("fieldset", element("legend", "The annotators' columns"), boxes)


def _table_html(table: _Table) -> Html:
    header = element("tr", (element("th", label) for label in table.names))
    rows = (element("tr", (element("td", cell_text(text[:_MAX_CELL])) for text in row)) for row in table.rows)
    grid = element("table", element("thead", header), element("tbody", rows))
    return fragment(note(f"The first rows of {table.file_name}:"), element("div", grid, class_="scroll", tabindex=0))
