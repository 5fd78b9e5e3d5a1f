"""What the Compare and Agreement tabs show."""

from collections.abc import Callable
from functools import cache, partial

from ner_schemes.analysis.annotators import Agreement
from ner_schemes.analysis.changes import CHANGES, Changes
from ner_schemes.conversion import convert
from ner_schemes.jobs.scoring import System, compare_files, find_changes, measure_agreement, take_vote
from ner_schemes.jobs.settings import TAKES, Settings
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.options import only
from ner_schemes.render.markup import fragment, note, table_html
from ner_schemes.render.pages import lead_html, view_html
from ner_schemes.render.passages import dispute_html, disputes
from ner_schemes.render.text import as_csv
from ner_schemes.result_types import Listing, view_of
from ner_schemes.web.inputs import Files, in_folders
from ner_schemes.web.results import (
    Choices,
    Section,
    Shown,
    WaitingError,
    as_files,
    choose,
    choose_type,
    paged,
    waiting_for,
)

# The server is shared.
_MAX_SYSTEMS = 12
_MAX_TRIALS = 200_000
_CHANGES_ON_A_PAGE = 15


def compare(settings: Settings, references: Files, systems: Files) -> Shown:
    if len(systems) < 2:
        raise WaitingError("Now add the predictions of a second system.")
    if len(systems) > _MAX_SYSTEMS:
        raise InputError(f"The app takes up to {_MAX_SYSTEMS} systems. For more, use the command line.")
    if isinstance(settings.get("n_trials"), int) and settings["n_trials"] > _MAX_TRIALS:
        raise InputError(Setting("n_trials"), f" may be up to {_MAX_TRIALS:,} here. For more, use the command line.")
    expected = in_folders([*references, *systems], [REFERENCES])[0]
    result, read = compare_files(expected, [System([file]) for file in systems], settings)
    files = dict(zip(result["systems"], systems))

    @cache
    def between(old: str, new: str) -> Changes:
        return find_changes(expected, files[old], files[new], only(TAKES["errors"], settings))[0]

    sections = {"Fixed and broken": partial(_changes, list(files), between)}
    return Shown.of("comparison", view_of(result), read)._replace(sections=sections)


def _changes(names: list[str], between: Callable[[str, str], Changes], choices: Choices) -> Section:
    old, olds = choose(choices, "Old system", {name: name for name in names})
    new, news = choose(choices, "New system", {name: name for name in names if name != old})
    found = between(old, new)
    change, changes = choose(
        choices, "Change", {"": "all", **{each: f"{each} ({found.get(each):,})" for each in CHANGES}}
    )
    entity_type, types = choose_type(choices, found["per_type"])
    wanted = (row for row in found.rows if change in ("", row.change) and entity_type in ("", row.type))
    rows, turning = paged(choices, wanted, _CHANGES_ON_A_PAGE)
    view, listed = view_of(found), view_of(Listing(found.rows.title, found.rows.row_type, rows))
    parts = olds, news, lead_html(view), table_html(view.brief[0]), changes, types, view_html(listed) if rows else ""
    return Section(fragment(parts, turning), as_files("changes", view))


def agree(settings: Settings, annotators: Files) -> Shown:
    if max(len(annotators), len(settings.get("tag_column", ()))) > _MAX_SYSTEMS:
        raise InputError(f"The app takes up to {_MAX_SYSTEMS} annotators. For more, use the command line.")
    with waiting_for("a second annotator's file", len(annotators) == 1 and "tag_column" not in settings):
        result, read = measure_agreement(annotators, only(TAKES["agree"], settings))
    shown = Shown.of("agreement", view_of(result), read)
    vote = {"vote.jsonl": lambda: convert(take_vote(annotators, only(TAKES["vote"], settings))[0])}
    sections = {"Disagreements": partial(_disagreements, result)}
    voting = note("The vote keeps each entity that more than half gave, unless “Least votes” says otherwise.")
    return shown._replace(body=fragment(shown.body, voting), downloads={**vote, **shown.downloads}, sections=sections)


def _disagreements(result: Agreement, choices: Choices) -> Section:
    found = result.disagreements
    entity_type, types = choose_type(choices, sorted({row.type for row in found}))
    wanted = (rows for rows in disputes(found) if entity_type in ("", *(row.type for row in rows)))
    shown, turning = paged(choices, wanted)
    explained = note(f"{found.note} Entities that all gave are not highlighted.")
    html = fragment(types, explained, (dispute_html(found, rows) for rows in shown), turning)
    return Section(html, {"disagreements.csv": lambda: as_csv(view_of(found).sheet)})
