"""Plain words for what programs call by keys, and the sentences that give a result's answer."""

from collections.abc import Iterable

from ner_schemes.analysis.error_analysis import ErrorAnalysis
from ner_schemes.analysis.inspection import description_of
from ner_schemes.analysis.slices import BUILT_IN
from ner_schemes.analysis.systems import Tested
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.escaping import printable
from ner_schemes.messages import pluralize
from ner_schemes.options import WORD
from ner_schemes.result_types import Table
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.review.precision import GroupPrecision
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
}
_PARTS = {"f1": "F1", "fbeta": "F-beta", "ci": "interval", "sd": "SD"}
_FEW = 6


class Name(str):
    """A heading that the user chose, such as a type or an annotator. It is shown as it is."""


def heading(key: str) -> str:
    if isinstance(key, Name):
        return key
    words = " ".join(_PARTS.get(part, part) for part in key.split("_"))
    return _HEADINGS.get(key) or words.replace("ent type", "ent_type")


def in_words(table: Table) -> Table:
    return table._replace(header=list(map(heading, table.header)))


def few(parts: Iterable[str], most: int = _FEW) -> str:
    listed = list(map(str, parts))
    shown = printable(", ".join(listed[:most]))
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def how_read(role: str, name: str | None, corpus: Corpus, unit: str | None = None) -> str:
    """`name` stands for the file's own, and `unit` is the one that the sides were lined up in."""
    unit = corpus.unit if unit in (None, WORD) else unit  # words are compared, but no offset counts them
    found = description_of(corpus, unit)
    name, field = name or found["file"], str(found["field"] or "")
    form = "raw answers" if found["form"] == "answers" else found["form"]
    source = f"{name}, read as {found['format']}; " if name else ""
    offsets = f" with {unit} offsets" if unit and form == "spans" else ""
    where = f" in column {field}" if field.isdecimal() else f' under "{field}"' if field else ""
    joined = f", joined by {corpus.origin.joined_by}" if corpus.origin and corpus.origin.joined_by else ""
    return f"{role}: {source}{pluralize(len(corpus), 'item')}, {form}{offsets}{where}{joined}."


def score_lead(result: Result, scheme: str = "strict") -> list[str]:
    row = result[scheme]
    lead = [
        f"The {scheme} F1 is {_estimate(row['f1'], row.get('f1_ci'))}: {row['correct']:,} of "
        f"{pluralize(row['actual'], 'prediction')} {'is' if row['correct'] == 1 else 'are'} correct, "
        f"against {pluralize(row['possible'], 'reference')}."
    ]
    if "recall" in result.get("coverage", ()):
        lead.append(f"The predictions wholly cover {result['coverage']['recall']:.2%} of the references.")
    if unparsed := result.get("unparsed"):
        lead.append(f"{pluralize(unparsed, 'answer')} could not be read, and predicted nothing.")
    return lead


def analysis_lead(analysis: ErrorAnalysis) -> list[str]:
    lead = score_lead(analysis.result, analysis.scheme)
    if len(lead) == 1 and analysis and (fix := analysis.fixes[0]).gain > 0:
        mistakes = pluralize(fix.mistakes, f"“{KIND_LABELS[fix.kind]}” mistake")
        lead.append(f"Mending {mistakes} would gain most, {100 * fix.gain:.2f} points.")
    return lead


def comparison_lead(result: Result, tested: Tested) -> list[str]:
    scores = {name: row[tested.key] for name, row in result["systems"].items()}
    best = max(scores, key=scores.__getitem__)
    leaders = [name for name in scores if scores[name] == scores[best]]
    score = f"{'mean ' if 'sets' in result else ''}{tested.title}"
    lead = f"{_listed(leaders)} {'has' if len(leaders) == 1 else 'share'} the highest {score}, {scores[best]:.2%}."
    pairs = {other(pair, best): pair for pair in result["pairs"] if best in (pair["a"], pair["b"])}
    if len(pairs) < 2:
        return [*(verdict(pair, tested) for pair in pairs.values()), lead]
    clauses = [
        f"{claim} {_listed(names)}"
        for is_significant, claim in (
            (True, "is significantly better than"),
            (False, "does not differ significantly from"),
        )
        if (names := [name for name, pair in pairs.items() if pair["significant"] == is_significant])
    ]
    return [lead, f"{'It' if len(leaders) == 1 else best} {', and '.join(clauses)}."]


def other(pair: Result, name: str) -> str:
    return str(pair["b"] if pair["a"] == name else pair["a"])


def verdict(pair: Result, tested: Tested) -> str:
    better, worse = (pair["a"], pair["b"]) if pair["difference"] >= 0 else (pair["b"], pair["a"])
    evidence = f"{100 * abs(pair['difference']):.2f} points of {tested}, corrected p = {pair['p_holm']:.2g}"
    if pair["significant"]:
        return f"{better} is significantly better than {worse} ({evidence})."
    return f"{better} and {worse} do not differ significantly ({evidence})."


def changes_lead(found: Result) -> list[str]:
    return [
        f"The new system fixed {pluralize(found['fixed'], 'reference')} and broke {found['broken']:,}. "
        f"It removed {pluralize(found['removed'], 'wrong prediction')} and added {found['added']:,}."
    ]


def agreement_lead(agreement: Result) -> list[str]:
    pairs, score = agreement["pairs"], f"{agreement['scheme']} F1"
    if len(pairs) == 1:
        return [f"The two annotators agree at {_estimate(pairs[0]['f1'], pairs[0].get('f1_ci'))} {score}."]
    least = min(pairs, key=lambda pair: pair["f1"])
    return [
        f"The annotators agree at {agreement['mean']:.2%} {score}, as the mean of {len(pairs):,} pairs.",
        f"{least['a']} and {least['b']} agree least, at {least['f1']:.2%}.",
    ]


def sliced_by(breakdown: Result) -> str:
    """A field keeps the name that the user gave it."""
    return heading(breakdown["by"]) if breakdown["by"] in BUILT_IN else str(breakdown["by"])


def slice_label(breakdown: Result, name: str) -> str:
    return "seen as another type" if (breakdown["by"], name) == ("seen", "unseen_type") else name


def slices_lead(breakdown: Result, scheme: str) -> list[str]:
    scores = {name: row[scheme]["f1"] for name, row in breakdown["slices"].items() if row[scheme]["possible"]}
    if not scores:
        return ["No slice holds a reference."]
    if len(set(scores.values())) == 1:
        return [
            f"By {sliced_by(breakdown)}, every slice with references has the {scheme} F1 {max(scores.values()):.2%}."
        ]
    ends = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    low, high = (f"{scores[name]:.2%} for “{slice_label(breakdown, name)}”" for name in ends)
    return [f"By {sliced_by(breakdown)}, the {scheme} F1 runs from {low} to {high}."]


def sweep_lead(sweep: Result) -> list[str]:
    """The thresholds that were asked for, or else the best."""
    if "highest" in sweep:
        return [highest_threshold(figure, sweep["recall"], point) for figure, point in sweep["highest"].items()]
    best = sweep["best"]["strict"]
    kept = f"{best['kept']:.1%} of the predictions"
    return [f"The threshold {best['threshold']!r} gives the best strict F1, {best['f1']:.2%}, and keeps {kept}."]


def highest_threshold(figure: str, wanted: float, point: Result | None) -> str:
    aim = f"{'coverage' if figure == 'coverage' else f'{figure} recall'} at {wanted:.2%}"
    if point is None:
        return f"No threshold keeps {aim}."
    figures = f"recall {point['recall']:.2%}, precision {point['precision']:.2%}"
    return f"The highest threshold that keeps {aim} is {point['threshold']!r} ({figures})."


def audit_lead(overall: GroupPrecision) -> list[str]:
    if overall["precision"] is None:
        return ["Nothing has been judged, so the precision is unknown."]
    whose = "The pooled sample's" if overall["basis"] == "pooled" else "The"
    precision = _estimate(overall["precision"], overall["interval"])
    return [f"{whose} precision is {precision}, from {pluralize(overall['judged'], 'judged extraction')}."]


def calibration_lead(report: CalibrationReport) -> list[str]:
    if "wanted_precision" not in report:
        return [f"With every extraction kept, the precision is {report['precision']:.1%}."]
    point, wanted = report["operating_point"], f"a precision of {report['wanted_precision']:.1%}"
    if not point:
        return [f"No threshold reaches {wanted}."]
    kept = f"keeps {point['kept']:.1%} at a precision of {point['precision']:.1%}"
    return [f"For {wanted}: the threshold {point['threshold']:.4f} {kept}."]


def _estimate(share: float, interval: list[float] | None) -> str:
    return f"{share:.2%} (interval {interval[0]:.2%} to {interval[1]:.2%})" if interval else f"{share:.2%}"


def _listed(names: list[str]) -> str:
    return f"{few(names[:-1])} and {names[-1]}" if 1 < len(names) <= _FEW else few(names)
