"""Defines the `errors` command, which shows what one system got wrong."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from ner_schemes.analysis.error_analysis import KINDS, SORTS, ErrorAnalysis, errors
from ner_schemes.checks import whole_number
from ner_schemes.formats.interface import Source
from ner_schemes.jobs.command import FORMAT, PREDICTIONS_FILE, REFERENCES_FILE, Argument, Command, Outcome
from ner_schemes.jobs.files import CorporaRead, read_corpora_to_score, with_roles
from ner_schemes.jobs.settings import PAIRING_SETTINGS, SCHEME, Settings, job_setting, names_setting, number_setting
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import SCORE_OPTIONS, only
from ner_schemes.render import views
from ner_schemes.result_types import view_of

_LIST_SETTINGS = {
    "types": names_setting(
        "Only these types",
        "Show only the errors in which the reference or the prediction has one of these types.",
        example="LOC,ORG",
    ),
    "kinds": names_setting("Only these errors", f"Show only these kinds of error: {', '.join(KINDS)}."),
    "top": number_setting(
        "Most frequent",
        "Count identical errors together, and show this many of the most frequent.",
        check=partial(whole_number, low=1),
    ),
    "sort": job_setting("Sort by", "With score, the most confident predictions come first.", "position", choices=SORTS),
}


def find_errors(
    references: Source, predictions: Source | None, settings: Settings
) -> tuple[ErrorAnalysis, CorporaRead]:
    """Read the files and analyse the errors of the predictions."""
    by_role = read_corpora_to_score(references, predictions, settings)
    return errors(**by_role, **only((*SCORE_OPTIONS, "scheme", "sort"), settings)), with_roles(by_role)


def _unparsed_answers(analysis: ErrorAnalysis) -> object:
    """Return the list for --unparsed, or raise an error if the predictions are not an LLM's raw answers."""
    corpora = analysis.evaluation.alignment.sides
    if corpora is None or corpora.predictions.unparsed_answers is None:
        raise InputError(
            "--unparsed lists an LLM's raw answers, but the predictions were not read as raw answers. Name the key "
            "that holds the answers with ",
            Setting("tag_column"),
            ".",
        )
    return analysis.unparsed


def _predictions_not_in_text(analysis: ErrorAnalysis) -> object:
    """Return the list for --made-up, or raise an error if the predictions were not searched for in the texts."""
    if "not_in_text" not in analysis.result:
        raise InputError(
            "--made-up needs predictions that are text-only entities or an LLM's raw answers, and it needs the texts "
            "to look for them in. In these files, either the predictions have another form or the texts are missing."
        )
    return analysis.made_up


# Each of these flags shows something else in place of the list of errors. The value is the flag's help, and a function
# that takes what to show from the analysis.
_OTHER_LISTS: dict[str, tuple[str, Callable[[ErrorAnalysis], object]]] = {
    "fixes": ("Show only how much F1 you would gain by fixing each kind of error.", lambda analysis: analysis.fixes),
    "confusion": ("Show the confusion matrix of the types.", lambda analysis: analysis.confusion),
    "leaks": (
        "Show the references that the predictions do not fully cover. Use it to check PII redaction.",
        lambda analysis: analysis.leaks,
    ),
    "unparsed": ("List an LLM's answers that could not be parsed.", _unparsed_answers),
    "made-up": ("List the predicted entities that are not in the text (hallucinations).", _predictions_not_in_text),
}


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Show the errors, or the list that a flag such as --leaks asks for."""
    other_lists = list(dict.fromkeys(arguments.other_lists or ()))
    if len(other_lists) > 1:
        raise InputError(f"--{other_lists[0]} and --{other_lists[1]} ask for different lists. Give only one of them.")
    if other_lists and (unused := list(only(_LIST_SETTINGS, settings))):
        raise InputError(Setting(unused[0]), f" applies to the list of errors. Leave it out with --{other_lists[0]}.")
    if "top" in settings and "sort" in settings:
        raise InputError("--top sorts the errors by how often they occur. Leave out either --top or --sort.")
    if "leaks" in other_lists:
        # With coverage, a prediction of any type can hide PII, so no warning must advise leaving out a type.
        settings = {**settings, "coverage": True}
    analysis, _ = find_errors(arguments.references, arguments.predictions, settings)
    if other_lists:
        _, select = _OTHER_LISTS[other_lists[0]]
        view = view_of(select(analysis))
        # Add the sentences about failed predictions, unless the view already has them.
        return Outcome(view if view.already_warned else views.with_failures(view, analysis))
    selected = analysis.filter(settings.get("types"), settings.get("kinds"))
    return Outcome(views.errors_view(analysis, selected, settings.get("top")))


COMMAND = Command(
    summary="Show each error in its sentence.",
    details="It first says which kind of error costs the most F1. CSV and JSON have one row for each error.",
    examples=[
        "errors gold.conll pred.conll --types ORG --kinds missed",
        "errors gold.conll pred.conll --top 20",
    ],
    arguments=[
        REFERENCES_FILE,
        PREDICTIONS_FILE,
        FORMAT,
        *(
            Argument(f"--{name}", action="append_const", const=name, dest="other_lists", help=meaning)
            for name, (meaning, _) in _OTHER_LISTS.items()
        ),
    ],
    settings=PAIRING_SETTINGS | {"scheme": SCHEME} | _LIST_SETTINGS,
    run=run,
)
