"""Builds the results of the Compare and Agreement tabs."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from ner_schemes.analysis.annotators import Agreement
from ner_schemes.analysis.changes import CHANGES, Changes
from ner_schemes.conversion import convert
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.jobs.agree import measure_agreement
from ner_schemes.jobs.catalog import load_command
from ner_schemes.jobs.compare import System, compare_files, find_changes
from ner_schemes.jobs.settings import Settings
from ner_schemes.jobs.vote import take_vote
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.options import only
from ner_schemes.render.markup import element, fragment, note, table_html
from ner_schemes.render.passage_html import passages_html
from ner_schemes.render.passages import change_passages, disagreement_passages
from ner_schemes.render.summaries import summarize_changes
from ner_schemes.result_types import view_of
from ner_schemes.web.inputs import Files, prefix_equal_names
from ner_schemes.web.results import (
    Choices,
    MissingInputError,
    Section,
    ToolResult,
    choose,
    choose_type,
    paginate,
    prompt_on_error,
    view_downloads,
)

# These limits keep one visitor from occupying the shared server.
_MAX_SYSTEMS = 12
_MAX_TRIALS = 200_000


def compare(settings: Settings, references: Files, systems: Files) -> ToolResult:
    """Rank the systems and test their differences. A section shows what changed between any two of them."""
    if len(systems) < 2:
        raise MissingInputError("Now add the predictions of a second system.")
    if len(systems) > _MAX_SYSTEMS:
        raise InputError(f"The app takes up to {_MAX_SYSTEMS} systems. For more, use the command line.")
    if isinstance(settings.get("n_trials"), int) and settings["n_trials"] > _MAX_TRIALS:
        raise InputError(Setting("n_trials"), f" may be up to {_MAX_TRIALS:,} here. For more, use the command line.")
    references_file, *_ = prefix_equal_names([*references, *systems], [REFERENCES])
    comparison, corpora = compare_files(references_file, [System([file]) for file in systems], settings)
    reference_corpus, *predicted = (corpus for _, corpus in corpora)
    predictions = dict(zip(comparison["systems"], predicted))

    @cache
    def changes_between(old: str, new: str) -> Changes:
        return find_changes(reference_corpus, predictions[old], predictions[new], settings)

    sections = {"Fixed and broken": partial(_changes_section, list(predictions), changes_between)}
    return ToolResult.from_view("comparison", view_of(comparison), corpora)._replace(sections=sections)


def _changes_section(names: Sequence[str], changes_between: Callable[[str, str], Changes], choices: Choices) -> Section:
    """Show what the chosen new system fixed and broke, compared with the chosen old system."""
    old, old_filter = choose(choices, "Old system", {name: name for name in names})
    new, new_filter = choose(choices, "New system", {name: name for name in names if name != old})
    changes = changes_between(old, new)
    labels = {each: f"{each} ({changes.get(each):,})" for each in CHANGES}
    change, change_filter = choose(choices, "Change", {"": "all", **labels})
    entity_type, type_filter = choose_type(choices, changes["per_type"])
    rows = [row for row in changes.rows if change in ("", row.change) and entity_type in ("", row.type)]
    on_page, page_buttons = paginate(choices, change_passages(changes, rows))
    view = view_of(changes)
    html = fragment(
        old_filter,
        new_filter,
        element("p", " ".join(summarize_changes(changes, old, new)), class_="lead"),
        table_html(view.short_tables[0]),
        change_filter,
        type_filter,
        passages_html(on_page),
        page_buttons,
    )
    return Section(html, view_downloads("changes", view))


def agree(settings: Settings, annotators: Files) -> ToolResult:
    """Measure inter-annotator agreement, show the disagreements, and offer the annotators' vote as a download."""
    if max(len(annotators), len(settings.get("tag_column", ()))) > _MAX_SYSTEMS:
        raise InputError(f"The app takes up to {_MAX_SYSTEMS} annotators. For more, use the command line.")
    may_be_missing = len(annotators) == 1 and "tag_column" not in settings
    with prompt_on_error("a second annotator's file", may_be_missing):
        agreement, corpora = measure_agreement(annotators, only(load_command("agree").settings, settings))

    @cache
    def vote() -> Corpus:
        return take_vote(annotators, only(load_command("vote").settings, settings))[0]

    voters = "more than half of the annotators"
    if "min_votes" in settings:
        vote()  # so that an impossible number is reported now, and not on download
        voters = f"at least {settings['min_votes']} of the annotators"
    result = ToolResult.from_view("agreement", view_of(agreement), corpora)
    return result._replace(
        body=fragment(result.body, note(f"vote.jsonl holds each entity that {voters} gave.")),
        downloads={"vote.jsonl": lambda: convert(vote()), **result.downloads},
        sections={"Disagreements": partial(_disagreements_section, agreement)},
    )


def _disagreements_section(agreement: Agreement, choices: Choices) -> Section:
    """Show each passage on which the annotators disagree, with a line for each annotator."""
    disagreements = agreement.disagreements
    entity_type, type_filter = choose_type(choices, sorted({row.type for row in disagreements}))
    # Rows in one group overlap each other. The whole group is shown, even if only one of its rows has the chosen type.
    groups = {row.group for row in disagreements if entity_type in ("", row.type)}
    rows = (row for row in disagreements if row.group in groups)
    on_page, page_buttons = paginate(choices, disagreement_passages(disagreements, rows))
    explanation = note(f"{disagreements.note} Entities that every annotator gave are not highlighted.")
    html = fragment(type_filter, explanation, passages_html(on_page), page_buttons)
    return Section(html, view_downloads("disagreements", view_of(disagreements)))
