"""Writes the opening sentences that summarize each result, and turns the keys of results into headings for people."""

import re
from collections.abc import Iterable

from ner_schemes.analysis.error_analysis import ErrorAnalysis
from ner_schemes.analysis.inspection import describe_source
from ner_schemes.analysis.slices import BUILT_IN
from ner_schemes.analysis.systems import Tested
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.escaping import printable
from ner_schemes.messages import PREDICTIONS, pluralize
from ner_schemes.options import WORD
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.scoring.failures import describe_failures, failures_by_system
from ner_schemes.scoring.result import Result

KIND_LABELS = {
    "wrong_type": "wrong type",
    "too_short": "too short",
    "too_long": "too long",
    "shifted": "shifted",
    "both": "wrong type and span",
    "missed": "missed",
    "spurious": "spurious",
}
_HEADINGS = {
    "a": "first",
    "b": "second",
    "sentence": "item",
    "possible": "references",
    "actual": "predictions",
    "p_value": "p",
    "p_holm": "corrected p",
    "mistakes": "errors",
    "made_up": "not in the text",
    "partly": "partly covered",
    "showing": "still shows",
}
_WORDS_IN_HEADINGS = {"f1": "F1", "fbeta": "F-beta", "ci": "interval", "sd": "SD"}
_FORMS = {"answers": "raw answers", "mentions": "text-only entities"}
_MAX_NAMES = 6


class Name(str):
    """Marks a heading that the user chose, such as a type or an annotator. It is shown exactly as it is."""


def heading(key: str) -> str:
    """Write a key of a result as a table heading. For example, f1_ci gives "F1 interval"."""
    if isinstance(key, Name):
        return key
    words = " ".join(_WORDS_IN_HEADINGS.get(word, word) for word in key.split("_"))
    return _HEADINGS.get(key, words.replace("ent type", "ent_type"))


def join_names(names: Iterable[object], limit: int = _MAX_NAMES) -> str:
    """Write names as "a, b and c". The names beyond the limit are only counted."""
    listed = [printable(str(name)) for name in names]
    if len(listed) > limit:
        listed[limit:] = [f"{len(listed) - limit:,} more"]
    return f"{', '.join(listed[:-1])} and {listed[-1]}" if len(listed) > 1 else "".join(listed)


def describe_form(form: str) -> str:
    """Write the form of a corpus's annotations, as `inspect` gives it, in plain words."""
    return _FORMS.get(form, form)


def describe_reading(role: str, name: str | None, corpus: Corpus, unit: str | None = None) -> str:
    """Say how a corpus was read, as in "References: gold.conll, read as columns; 3 items, tags in column 2."

    Args:
        role: What the corpus is, such as "References".
        name: The name to show in place of the file's own name.
        corpus: The corpus.
        unit: The unit of its offsets, if aligning it with the other corpora has shown that unit.
    """
    if unit in (None, WORD):  # WORD means that entities are compared by their text. It is never a unit of offsets.
        unit = corpus.unit
    facts = describe_source(corpus, unit)
    name = name or facts["file"]
    sentence = f"{role}: {name}, read as {facts['format']}; " if name else f"{role}: "
    sentence += f"{pluralize(len(corpus), 'item')}, {describe_form(facts['form'])}"
    if unit and facts["form"] == "spans":
        sentence += f" with {unit} offsets"
    if field := str(facts["field"] or ""):
        sentence += f" in column {field}" if field.isdecimal() else f' under "{field}"'
    if corpus.origin and corpus.origin.joined_by:
        sentence += f", joined by {corpus.origin.joined_by}"
    return f"{sentence}."


def value_in_signature(result: Result, name: str) -> str | None:
    """Return the value that a result's signature records for a setting, or None if it records none."""
    values = re.findall(rf"\|{name}:([^|]*)", result["signature"])
    return values[-1] if values else None


def name_interval(result: Result) -> str:
    """Name a result's intervals with their level, as in "95% confidence interval"."""
    level = result.get("confidence_level") or value_in_signature(result, "confidence_level")
    return f"{100 * float(level):.10g}% confidence interval" if level else "confidence interval"


def name_f_score(result: Result) -> str:
    """Return "F2" for a result with a beta of 2, and "F1" for a result with no beta."""
    return f"F{float(value_in_signature(result, 'beta') or 1):g}"


def _with_interval(share: float, interval: list[float] | None, result: Result) -> str:
    if not interval:
        return f"{share:.2%}"
    return f"{share:.2%} ({name_interval(result)} {interval[0]:.2%} to {interval[1]:.2%})"


def summarize_failures(result: object) -> list[str]:
    """Write a sentence for each system or annotator that has failed predictions, such as unparsed answers."""
    return [
        f"Some predictions{'' if name == PREDICTIONS else f' of {name}'} failed: {describe_failures(counts)}."
        for name, counts in failures_by_system(result).items()
    ]


def _explain_token_mode(result: Result) -> list[str]:
    """In token mode, return a sentence that says that tokens or characters are counted. Otherwise return none."""
    if value_in_signature(result, "mode") != "token":
        return []
    unit = "character" if value_in_signature(result, "unit") == "character" else "token"
    return [f"In token mode, each {unit} of an entity is counted separately."]


def summarize_scores(result: Result, scheme: str = "strict") -> list[str]:
    """Give the F1 under one scheme, and the coverage if the result has it."""
    row = result[scheme]
    opening_sentences = [
        f"The {scheme} F1 is {_with_interval(row['f1'], row.get('f1_ci'), result)}, with "
        f"{pluralize(row['correct'], 'correct prediction')} out of {row['actual']:,}, "
        f"and {pluralize(row['possible'], 'reference')}.",
        *_explain_token_mode(result),
    ]
    if "recall" in result.get("coverage", ()):
        opening_sentences.append(f"The predictions fully cover {result['coverage']['recall']:.2%} of the references.")
    return opening_sentences


def summarize_errors(analysis: ErrorAnalysis) -> list[str]:
    """Give the F1, the failed predictions, and the kind of error that costs the most."""
    opening_sentences = summarize_scores(analysis.result, analysis.scheme)
    shows_best_fix = "coverage" not in analysis.result and len(analysis) > 0
    if shows_best_fix and (fix := analysis.fixes[0]).gain > 0:  # The fixes are sorted by their gain.
        errors = pluralize(fix.mistakes, f"“{KIND_LABELS[fix.kind]}” error")
        opening_sentences.append(f"Fixing {errors} would raise it the most, by {100 * fix.gain:.2f} points.")
    return opening_sentences + summarize_failures(analysis.result)


def summarize_comparison(result: Result, tested: Tested) -> list[str]:
    """Say which system of a comparison or a benchmark is the best, and whether it is significantly better."""
    scores = {name: row[tested.key] for name, row in result["systems"].items()}
    best = max(scores, key=scores.__getitem__)
    leaders = [name for name in scores if scores[name] == scores[best]]
    score_name = f"mean {tested.title}" if "sets" in result else tested.title
    verb = "has" if len(leaders) == 1 else "share"
    ranking = f"{join_names(leaders)} {verb} the highest {score_name}, {scores[best]:.2%}."
    pairs = pairs_with(best, result)
    if len(pairs) < 2:  # With a single test, its result is the main answer, so it comes first.
        return [*(describe_pair(pair, tested) for pair in pairs.values()), ranking]
    clauses = []
    if beaten := [name for name, pair in pairs.items() if pair["significant"]]:
        clauses.append(f"is significantly better than {join_names(beaten)}")
    if tied := [name for name, pair in pairs.items() if not pair["significant"]]:
        clauses.append(f"does not differ significantly from {join_names(tied)}")
    return [ranking, f"{'It' if len(leaders) == 1 else best} {', and '.join(clauses)}."]


def pairs_with(system: str, result: Result) -> dict[str, Result]:
    """Return the significance test of `system` against each other system, by the other system's name."""
    pairs = [pair for pair in result["pairs"] if system in (pair["a"], pair["b"])]
    return {pair["b"] if pair["a"] == system else pair["a"]: pair for pair in pairs}


def better_and_worse(pair: Result) -> tuple[str, str]:
    """Return the names of the two systems of a significance test, the system with the higher score first."""
    return (pair["a"], pair["b"]) if pair["difference"] >= 0 else (pair["b"], pair["a"])


def describe_pair(pair: Result, tested: Tested) -> str:
    """Say in one sentence whether two systems differ significantly."""
    better, worse = better_and_worse(pair)
    evidence = f"{100 * abs(pair['difference']):.2f} points of {tested}, corrected p = {pair['p_holm']:.2g}"
    if pair["significant"]:
        return f"{better} is significantly better than {worse} ({evidence})."
    return f"{better} and {worse} do not differ significantly ({evidence})."


def summarize_changes(changes: Result, old_name: str = "the old system", new_name: str = "the new system") -> list[str]:
    """Count what the new system fixed and broke."""
    return [
        f"Compared with {old_name}, {new_name} fixed {pluralize(changes['fixed'], 'entity', 'entities')} and broke "
        f"{changes['broken']:,}. It removed {pluralize(changes['removed'], 'wrong prediction')} and added "
        f"{changes['added']:,}.",
        *_explain_token_mode(changes),
    ]


def summarize_agreement(agreement: Result) -> list[str]:
    """Give the inter-annotator agreement and, among more than two annotators, the pair that agrees least."""
    pairs, score_name = agreement["pairs"], f"{agreement['scheme']} F1"
    if len(pairs) == 1:
        f1 = _with_interval(pairs[0]["f1"], pairs[0].get("f1_ci"), agreement)
        return [f"The {score_name} between the two annotators is {f1}."]
    lowest = min(pairs, key=lambda pair: pair["f1"])
    return [
        f"The mean {score_name} between the annotators is {agreement['mean']:.2%}, over {len(pairs):,} pairs.",
        f"{lowest['a']} and {lowest['b']} agree least, with {lowest['f1']:.2%}.",
    ]


def sliced_by(breakdown: Result) -> str:
    """Say what a breakdown is sliced by. A field keeps the name that the user gave it."""
    return heading(breakdown["by"]) if breakdown["by"] in BUILT_IN else str(breakdown["by"])


def slice_label(breakdown: Result, name: str) -> str:
    """Return the label of a slice. It is the slice's name, except that "unseen_type" is explained in words."""
    return "seen as another type" if (breakdown["by"], name) == ("seen", "unseen_type") else name


def summarize_slices(breakdown: Result, scheme: str) -> list[str]:
    """Name the worst and the best slice. Slices with no references are skipped."""
    scores = {name: row[scheme]["f1"] for name, row in breakdown["slices"].items() if row[scheme]["possible"]}
    if not scores:
        return ["No slice has any references."]
    worst, best = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    if scores[worst] == scores[best]:
        return [f"By {sliced_by(breakdown)}, the {scheme} F1 is {scores[best]:.2%} in every slice with references."]
    low, high = (f"{scores[name]:.2%} for “{slice_label(breakdown, name)}”" for name in (worst, best))
    return [f"By {sliced_by(breakdown)}, the {scheme} F1 ranges from {low} to {high}."]


def summarize_sweep(sweep: Result) -> list[str]:
    """Give the threshold for the target recall if there is one, and otherwise the threshold with the best F-score."""
    has_target_recall = "highest" in sweep
    if has_target_recall:
        return [describe_threshold(sweep, "coverage" if "coverage" in sweep["highest"] else "strict")]
    best = sweep["best"]["strict"]
    return [
        f"The threshold {best['threshold']!r} gives the best strict {name_f_score(sweep)}, "
        f"{best.get('fbeta', best['f1']):.2%}, and keeps {best['kept']:.2%} of the predictions."
    ]


def describe_threshold(sweep: Result, scheme: str) -> str:
    """Give the highest threshold that keeps the target recall under a scheme, or under "coverage"."""
    target = f"{scheme} recall at {sweep['recall']:.2%} or more"
    point = sweep["highest"][scheme]
    if point is None:
        reachable = max(each[scheme]["recall"] for each in sweep["points"])
        return f"No threshold keeps {target}. The highest {scheme} recall at the thresholds tried is {reachable:.2%}."
    answer = (
        f"The highest threshold that keeps {target} is {point['threshold']!r} "
        f"(recall {point['recall']:.2%}, precision {point['precision']:.2%})."
    )
    return f"{answer} {explain_coverage_precision(sweep)}" if scheme == "coverage" else answer


def explain_coverage_precision(result: Result) -> str:
    """Say what the precision of coverage counts, since it is the only score that does not count entities."""
    counted = "characters" if value_in_signature(result, "unit") == "character" else "tokens or characters"
    return f"Coverage precision is the share of the predicted {counted} that lie in a reference."


def summarize_audit(audit: Result) -> list[str]:
    """Give the precision that an audit has estimated."""
    overall = audit["overall"]
    if overall["precision"] is None:
        return ["Nothing has been judged, so the precision is unknown."]
    subject = "The pooled sample's precision" if overall["basis"] == "pooled" else "The precision"
    precision = _with_interval(overall["precision"], overall["interval"], audit)
    return [f"{subject} is {precision}, from {pluralize(overall['judged'], 'judged extraction')}."]


def summarize_calibration(report: CalibrationReport) -> list[str]:
    """Give the threshold for the target precision if there is one, and otherwise the precision without filtering."""
    if "wanted_precision" not in report:
        return [f"With every extraction kept, the precision is {report['precision']:.1%}."]
    point, target = report["operating_point"], f"a precision of {report['wanted_precision']:.1%}"
    if not point:
        return [f"No threshold reaches {target}."]
    return [
        f"For {target}, use the threshold {point['threshold']:.4f}. "
        f"It keeps {point['kept']:.1%} of the extractions, with a precision of {point['precision']:.1%}."
    ]
