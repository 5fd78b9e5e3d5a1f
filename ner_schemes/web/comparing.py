"""What the Compare and Agreement tabs show."""

from collections.abc import Sequence

from ner_schemes.analysis.agreement import agreement
from ner_schemes.analysis.comparison import compare
from ner_schemes.findings import View
from ner_schemes.formats.reading import read_annotators, read_systems
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.options import split_options
from ner_schemes.render.markup import Html
from ner_schemes.render.pages import messages, panel, view_html
from ner_schemes.render.views import agreement_view, comparison_view, how_read
from ner_schemes.web.inputs import MAX_SYSTEMS, Choices, in_folders, one_side, uploaded
from ner_schemes.web.results import downloads_html, sources_html
from ner_schemes.web.wording import hearing

_MAX_DRAWS = 200_000  # trials or resamples: the server is shared
_HEADINGS = {"a": "first", "b": "second"}


def compare_uploads(references: Sequence[str] | None, systems: Sequence[str] | None, settings: Choices) -> Html:
    if not references or not systems or not 2 <= len(systems) <= MAX_SYSTEMS:
        raise InputError(f"Upload the references and the predictions of 2 to {MAX_SYSTEMS} systems.")
    for_files, options = split_options(settings.options)
    for name in ("n_trials", "n_resamples"):
        if isinstance(options.get(name), int) and options[name] > _MAX_DRAWS:
            raise InputError(Setting(name), f" may be up to {_MAX_DRAWS:,} here. For more, use the command line.")
    roles = [REFERENCES, *(f"system {place}" for place in range(1, len(systems) + 1))]
    with one_side(None, references, REFERENCES) as source, hearing() as notices:
        first, *others = in_folders([file for file in (source, *map(uploaded, systems)) if file], roles)
        expected, corpora = read_systems(first, others, for_files)
        view = comparison_view(compare(corpora, expected, **options))
    lines = [how_read("References", first.name, expected), *(how_read("System", *each) for each in corpora.items())]
    return _result("comparison", view, lines, settings, notices)


def agree_uploads(paths: Sequence[str] | None, settings: Choices) -> Html:
    for_files, options = split_options(settings.options)
    if max(len(paths or ()), len(for_files.get("tag_column", ()))) > MAX_SYSTEMS:
        raise InputError(f"The app takes up to {MAX_SYSTEMS} annotators. For more, use the command line.")
    files = list(map(uploaded, paths or ()))
    files = in_folders(files, [f"annotator {place}" for place in range(1, len(files) + 1)])
    with hearing() as notices:
        corpora = read_annotators(files, for_files)
        view = agreement_view(agreement(corpora, **options))
    lines = [how_read("Annotator", None, corpus) for corpus in corpora.values()]
    return _result("agreement", view, lines, settings, notices)


def _result(name: str, view: View, lines: Sequence[str], settings: Choices, notices: Sequence[str]) -> Html:
    tables = [
        table._replace(
            title=table.title.replace("a minus b", "first minus second"),
            header=[_HEADINGS.get(column, column) for column in table.header],
        )
        for table in view.tables
    ]
    shown = view_html(view._replace(tables=tables))
    return panel(sources_html(lines, settings.options), messages(notices), shown, downloads_html(name, view))
