"""What to show of each result, whichever format then shows it. Each view is registered for its result's type."""

from collections.abc import Callable, Container, Mapping, Sequence
from itertools import product, repeat
from typing import NamedTuple, cast

from ner_schemes.analysis.annotators import Agreement, Disagreements
from ner_schemes.analysis.changes import CHANGES, Changes
from ner_schemes.analysis.comparison import Benchmark, Comparison
from ner_schemes.analysis.differences import TIE
from ner_schemes.analysis.error_analysis import MAX_DENSE_LABELS, Confusion, ErrorAnalysis, Fix
from ner_schemes.analysis.gates import GateEntry
from ner_schemes.analysis.inspection import Inspection, inspect
from ner_schemes.analysis.rewards import ItemScores
from ner_schemes.analysis.slices import Breakdown
from ner_schemes.analysis.systems import Tested
from ner_schemes.analysis.thresholds import Sweep
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.messages import InputError, Setting
from ner_schemes.render import summaries
from ner_schemes.render.summaries import KIND_LABELS, Name, few
from ner_schemes.render.text import cell_text
from ner_schemes.result_types import Listing, RankedScore, Table, View, view_of
from ner_schemes.review.calibration import Calibration, CalibrationReport
from ner_schemes.review.precision import Audit
from ner_schemes.scoring.result import Result, Scores
from ner_schemes.scoring.schemes import COUNTS, SCHEMES, SCORES

MAX_CONFUSED_TYPES = 30
_MET = {True: "met", False: "MISSED"}
_TESTS = ("a", "b", "difference", "interval", "p_value", "p_holm")
# The keys under which a row of scores holds shares.
_SHARES = {f"{score}{end}" for score in (*SCORES, "fbeta") for end in ("", "_macro", "_weighted", "_sd")}
_COUNTING = "Tables count items from 1; JSON and CSV count them from 0. Offsets always count from 0."
_WHERE = ("sentence", "id", "document", "file", "line")


@view_of.register(dict)
def _plain_view(result: Result) -> View:
    """`compute` returns its scores as a plain dict."""
    if "strict" not in result:
        raise InputError(
            "A plain dict is taken for nested scores, and these are not. Leave out ",
            Setting("flat", True),
            ", or give a result that has been through JSON its type back, as in ner_schemes.Comparison(loaded).",
        )
    return score_view(result)


@view_of.register(Scores)
def score_view(result: Result) -> View:
    schemes = [scheme for scheme in (*SCHEMES, "coverage") if scheme in result]
    columns = list(dict.fromkeys(column for scheme in schemes for column in result[scheme]))
    rows = [
        [name, scheme, *(by_scheme[scheme].get(column) for column in columns), result["signature"]]
        for name, by_scheme in [("(all)", result), *result["per_type"].items()]
        for scheme in schemes
    ]
    f1s = ", ".join(f"{scheme} {result[scheme]['f1']:.4f}" for scheme in SCHEMES)
    return View(
        result,
        Table("Scores", ["type", "scheme", *columns, "signature"], rows),
        _score_tables(result, full=True),
        footnotes(result),
        f"F1: {f1s}; types: {len(result['per_type']):,}",
        _score_tables(result, full=False),
        signature=result["signature"],
    )


def short_score_view(result: Result) -> View:
    """The four schemes, and one row for each type."""
    view = score_view(result)
    totals, _, *coverage = view.brief
    return view._replace(tables=[totals, *coverage, types_table(result)])


def _score_tables(result: Result, full: bool) -> list[Table]:
    scores = [score for score in (*SCORES, "fbeta") if score in result["strict"]]
    columns = [name for score in scores for name in (score, f"{score}_ci") if name in result["strict"]] + list(COUNTS)
    averages = [f"{score}_{average}" for average in ("macro", "weighted") for score in scores]
    tables = [
        Table(
            title,
            ["scheme", *names],
            [[scheme, *(result[scheme][name] for name in names)] for scheme in SCHEMES],
            _SHARES,
        )
        for title, names in (("All types", columns), ("Averages over types", averages))
    ]
    if full:
        rows = [
            [entity_type, scheme, *(by_scheme[scheme][name] for name in columns)]
            for entity_type, by_scheme in result["per_type"].items()
            for scheme in SCHEMES
        ]
        tables.append(Table("By type", ["type", "scheme", *columns], rows, _SHARES))
    return tables + ([coverage_table(result, full)] if "coverage" in result else [])


def types_table(result: Result, scheme: str = "strict") -> Table:
    """One row for each type."""
    columns: dict[str, tuple[str, str]] = {name: (scheme, name) for name in _main_columns(result[scheme])}
    others: dict[str, tuple[str, str]] = {f"{other}_f1": (other, "f1") for other in SCHEMES if other != scheme}
    if "coverage" in result:
        others["coverage_recall"] = ("coverage", "recall")
    columns |= others
    rows = [[name, *(row[part].get(key) for part, key in columns.values())] for name, row in result["per_type"].items()]
    title = f"By type, under {scheme} unless a column says otherwise"
    return Table(title, ["type", *columns], rows, {*_SHARES, *others}, "f1")


def _main_columns(row: Result) -> list[str]:
    scores = [name for score in (*SCORES, "fbeta") for name in (score, f"{score}_ci") if name in row]
    return ["possible", "actual", *scores]


def coverage_table(result: Result, full: bool = True) -> Table:
    named = [("(all)", result), *(result["per_type"].items() if full else ())]
    columns = list(result["coverage"])
    rows = [[name, *map(row["coverage"].get, columns)] for name, row in named]
    return Table("Coverage", ["type", *columns], rows, _SHARES, "recall")


def footnotes(result: Result, as_share: Callable[[float], str] | None = None) -> list[str]:
    labels = {
        "overall_accuracy": "Token accuracy",
        "discarded": "Ill-formed predictions discarded",
        "unparsed": "Answers that could not be read",
        "unanswered": "Items with no answer",
        "not_in_text": "Predicted mentions that are not in the text",
    }
    values = {label: result[key] for key, label in labels.items() if key in result}
    return [
        f"{label}: {as_share(value) if as_share and isinstance(value, float) else cell_text(value)}"
        for label, value in values.items()
    ]


@view_of.register(Listing)
def _listing_view(listing: Listing[NamedTuple]) -> View:
    sheet = shown = Table(listing.title, listing.row_type._fields, listing)
    notes = [listing.note]
    if "kind" in sheet.header:
        at = sheet.header.index("kind")
        shown = shown._replace(rows=[(*row[:at], KIND_LABELS[row[at]], *row[at + 1 :]) for row in listing])
    if listing.row_type is Fix:
        shown = shown._replace(shares=("f1", "gain"), drawn="gain")
    if "sentence" in sheet.header:
        shown, more = _for_people(shown)
        notes += more
    note = " ".join(filter(None, notes))
    return View([row._asdict() for row in listing], sheet, [shown], [note] if note else [])


@view_of.register
def _item_scores_view(each: ItemScores) -> View:
    header, rows = ("sentence", "score", "feedback"), list(zip(range(len(each.scores)), each.scores, each.feedback))
    sheet = Table(f"Each item's {each.scheme} score", header, rows)
    shown = sheet._replace(rows=[(item + 1, *rest) for item, *rest in rows])
    return View([dict(zip(header, row)) for row in rows], sheet, [shown], [_COUNTING])


def _for_people(table: Table) -> tuple[Table, list[str]]:
    """Rows that start with where they are, without the columns that would say nothing; and the notes that they need."""
    names = list(table.header)
    columns = [[row[at] for row in table.rows] for at in range(len(names))]
    # An annotator's name may repeat a heading, and always comes after it.
    where = {name: columns[names.index(name)] for name in _WHERE}
    others = [each for at, each in enumerate(zip(names, columns)) if at not in map(names.index, _WHERE)]
    notes = []
    if names[0] == "place":  # which says the file and the line, or else the sentence
        where = {name: where[name] for name in ("id", "document")}
    elif where["id"] and None not in where["id"]:  # items that were left out have shifted the numbers, but not the ids
        del where["sentence"]
        notes.append("Offsets count from 0.")
    else:
        where["sentence"] = [cast(int, number) + 1 for number in where["sentence"]]
        notes.append(_COUNTING)
    if len(files := set(where.get("file", ()))) == 1 and None not in files:
        notes.insert(0, f"Items are those of {where.pop('file')[0]}.")
    known = [(name, cells) for name, cells in (*where.items(), *others) if cells.count(None) < len(cells)]
    header, cells = zip(*(known or others))
    return Table(table.title, header, list(zip(*cells))), notes


@view_of.register
def _changes_view(found: Changes) -> View:
    counts = [[name, *map(row.get, CHANGES)] for name, row in [("(all)", found), *found["per_type"].items()]]
    table = Table(f"From old to new, under {found['scheme']}", ["type", *CHANGES], counts)
    listed = view_of(found.rows)
    view = listed._replace(data={**found, "rows": listed.data}, tables=[table, *listed.tables], brief=[table])
    return view._replace(lead=summaries.changes_lead(found), signature=found["signature"])


@view_of.register
def _disagreements_view(found: Disagreements) -> View:
    """People see a column for each annotator: the type, - for none, and a blank where the item is not theirs."""
    fields = [name for name in found.row_type._fields if name not in ("type", "given_by", "not_given_by")]
    rows = []
    for row in found:
        versions = dict.fromkeys(row.given_by, row.type) | dict.fromkeys(row.not_given_by, "-")
        rows.append([*(getattr(row, name) for name in fields), *map(versions.get, found.annotators)])
    shown, notes = _for_people(Table(found.title, [*fields, *map(Name, found.annotators)], rows))
    cells = [[", ".join(map(str, cell)) if isinstance(cell, tuple) else cell for cell in row] for row in found]
    sheet = Table(found.title, found.row_type._fields, cells)
    return View([row._asdict() for row in found], sheet, [shown], [" ".join([found.note, *notes])])


@view_of.register(ErrorAnalysis)
def _analysis_view(analysis: ErrorAnalysis) -> View:
    return with_fixes(view_of(analysis.filter()), analysis)


def with_fixes(view: View, analysis: ErrorAnalysis) -> View:
    return view._replace(tables=[*view_of(analysis.fixes).tables, *view.tables]) if analysis else view


@view_of.register(Corpus)
def _corpus_view(corpus: Corpus) -> View:
    return inspection_view(inspect(corpus))


@view_of.register
def inspection_view(found: Inspection) -> View:
    facts = [[summaries.heading(key), str(value)] for key, value in found.items() if isinstance(value, str | int)]
    types = Table("Entities by type", ["type", "entities"], list(found["types"].items()))
    faults = [[each["place"], " ".join(each["tags"]), each["problem"]] for each in found["ill_formed"]]
    tables = [Table("How it is read", ["what", "value"], facts), types]
    tables += [Table("Ill-formed tags", ["place", "tags", "problem"], faults)] if faults else []
    return View(
        found,
        types,
        tables,
        ["The file leaves open whether its offsets count tokens or characters."] if found["unit"] is None else [],
        f"{found['sentences']:,} sentences with {found['entities']:,} entities as {found['form']}; "
        f"{len(faults):,} ill-formed",
    )


@view_of.register(Breakdown)
def breakdown_view(breakdown: Result, scheme: str = "strict") -> View:
    slices = breakdown["slices"]
    columns = list(next(iter(slices.values()))[scheme]) if slices else []
    shown = _main_columns(dict.fromkeys(columns))
    by = summaries.sliced_by(breakdown)
    rows = [
        [summaries.slice_label(breakdown, name), *(row[scheme][column] for column in shown)]
        for name, row in slices.items()
    ]
    sheet = [[name, each, *row[each].values()] for name, row in slices.items() for each in SCHEMES]
    tables = [Table(f"By {by}, under {scheme}", ["slice", *shown], rows, _SHARES, "f1")]
    covered = {name: row["coverage"] for name, row in slices.items() if "coverage" in row}
    if figures := list(max(covered.values(), key=len, default=())):
        rows = [[summaries.slice_label(breakdown, name), *map(row.get, figures)] for name, row in covered.items()]
        tables.append(Table(f"Coverage by {by}", ["slice", *figures], rows, _SHARES, "recall"))
        sheet = [[*row, *map(covered[row[0]].get, figures)] for row in sheet]
    return View(
        breakdown,
        Table("Slices", ["slice", "scheme", *columns, *(f"coverage_{name}" for name in figures)], sheet),
        tables,
        lead=summaries.slices_lead(breakdown, scheme),
        signature=breakdown["signature"],
    )


@view_of.register(Agreement)
def agreement_view(agreement: Result) -> View:
    named = [("(all)", agreement), *agreement["per_type"].items()]
    columns = [key for key in ("a", "b", "f1", "f1_ci") if key in agreement["pairs"][0]]
    pairs = [[name, *(pair[key] for key in columns)] for name, row in named for pair in row["pairs"]]
    tables = [
        Table(
            f"Agreement in {agreement['scheme']} F1",
            ["type", "pairs", "mean", "sd"],
            [[name, len(row["pairs"]), row["mean"], row["sd"]] for name, row in named],
            ("mean", "sd"),
            "mean",
        ),
        Table(
            "Each pair, over all types", columns, [row[1:] for row in pairs[: len(agreement["pairs"])]], _SHARES, "f1"
        ),
    ]
    sheet = Table("Pairs", ["type", *columns], pairs)
    return View(agreement, sheet, tables, lead=summaries.agreement_lead(agreement), signature=agreement["signature"])


@view_of.register
def confusion_view(confusion: Confusion) -> View:
    """People see the types in the most mistakes. Programs get the whole matrix or, for very many types, its pairs."""

    def matrix(shown: Confusion) -> Table:
        rows = [[label, *counts] for label, counts in zip(shown.labels, shown.counts)]
        return Table("Types: references down, predictions across", ["reference", *map(Name, shown.labels)], rows)

    tables = [matrix(confusion.most_confused(MAX_CONFUSED_TYPES))]
    if len(confusion.labels) <= MAX_DENSE_LABELS:
        return View({"labels": confusion.labels, "counts": confusion.counts}, matrix(confusion), tables)
    pairs = Table("Pairs of types", ["reference", "prediction", "count"], confusion.pairs)
    return View({"labels": confusion.labels, "pairs": pairs.rows}, pairs, tables)


@view_of.register(Comparison)
def comparison_view(comparison: Result) -> View:
    systems, pairs, tested = comparison["systems"], comparison["pairs"], Tested.of(comparison)
    scores = {name: row[tested.key] for name, row in systems.items()}
    rank = {name: 1 + sum(other > own for other in scores.values()) for name, own in scores.items()}
    keys = [*(f"{score}_macro" if tested.average == "macro" else score for score in SCORES), f"{tested.key}_ci"]
    shown = {name: {key: row.get(key) for key in keys} for name, row in systems.items()}
    if any("runs" in row for row in systems.values()):
        for name, row in systems.items():
            shown[name] |= {
                "runs": len(row.get("runs", [row])),
                f"{tested.score}_sd": row.get("sd", {}).get(tested.key),
            }
    columns = [key for key in next(iter(shown.values())) if any(row[key] is not None for row in shown.values())]
    ranking = [[rank[name], name, *map(shown[name].get, columns)] for name in sorted(rank, key=rank.__getitem__)]
    ranked = Table(f"Systems by {tested.title}", ["rank", "system", *columns], ranking, _SHARES, tested.key)
    tables, lead = [ranked, _differences(str(tested), pairs)], summaries.comparison_lead(comparison, tested)
    view = View(comparison, _pairs_sheet(comparison, tested), tables, lead=lead, signature=comparison["signature"])
    return with_gate(view, comparison.get("gate", ()), [pair["b"] for pair in pairs])


def _pairs_sheet(comparison: Result, tested: Tested) -> Table:
    """Each row stands alone: it says what was tested, and with what outcome."""
    rows = []
    for pair in comparison["pairs"]:
        both = [comparison["systems"][pair[side]] for side in "ab"]
        scores = [row.get(key) for key in (tested.key, f"{tested.key}_ci") for row in both]
        outcome = [pair["significant"], summaries.verdict(pair, tested)]
        rows.append([*map(pair.get, _TESTS), *scores, *outcome, *tested, comparison["signature"]])
    names = [f"{tested.score}_{side}{end}" for end in ("", "_ci") for side in "ab"]
    return Table("Pairs", [*_TESTS, *names, "significant", "verdict", *Tested._fields, "signature"], rows)


def _differences(score: str, pairs: Sequence[Result]) -> Table:
    rows = [[*map(pair.get, _TESTS), "yes" if pair["significant"] else "no"] for pair in pairs]
    title = f"Differences in {score}, first minus second"
    return Table(title, [*_TESTS, "significant"], rows, ("difference", "interval"))


@view_of.register(Benchmark)
def benchmark_view(result: Result) -> View:
    systems, pairs, tested = result["systems"], result["pairs"], Tested.of(result)
    best = max(systems, key=lambda name: systems[name][tested.key])
    # A gate tests only the baseline's pairs, and a missing mark would read as significantly worse.
    with_best = (
        {}
        if "gate" in result
        else {summaries.other(pair, best): pair for pair in pairs if best in (pair["a"], pair["b"])}
    )
    near_best = {name for name, pair in with_best.items() if not pair["significant"]}
    columns = [{name: row["sets"][each] for name, row in systems.items()} for each in result["sets"]]
    standings = [*(_standings(column, tested.key) for column in columns), _standings(systems, tested.key, near_best)]
    header = ["system", *map(Name, result["sets"]), "mean"]
    scores = Table(f"{tested.title} in percent", header, list(zip(systems, *standings)))

    keys = [key for key in systems[best] if key not in ("sets", "sd")]
    rows = [
        [name, each, *map(row.get, keys), row.get("sd", {}).get(tested.key), p_holm, result["signature"]]
        for name, own in systems.items()
        for each, row, p_holm in [
            *((each, row, None) for each, row in own["sets"].items()),
            ("(mean)", own, with_best.get(name, {}).get("p_holm")),
        ]
    ]
    sheet = Table("Scores", ["system", "set", *keys, f"{tested.key}_sd", "p_holm_against_best", "signature"], rows)
    notes = ["The mean is unweighted. The best of each column is bold, or has * in plain text."]
    if with_best:
        notes.append("† marks a mean that is not significantly worse than the best, after Holm's correction.")
    if any("sd" in row for row in systems.values()):
        notes.append("± is the standard deviation over runs.")
    tables = [scores, _differences(f"mean {tested}", pairs)] if pairs else [scores]
    lead = summaries.comparison_lead(result, tested)
    view = View(result, sheet, tables, notes, brief=[scores], lead=lead, signature=result["signature"])
    return with_gate(view, result.get("gate", ()), [row[0] for row in rows])


def with_gate(view: View, gate: Sequence[GateEntry], systems: Sequence[object] | None = None) -> View:
    """The verdicts go first, and into two more columns of the sheet. `systems` has the one that each row is about."""
    if not gate:
        return view

    def verdict(entries: Sequence[GateEntry]) -> list[str | None]:
        if not entries:
            return [None, None]
        reasons = "; ".join(map(gate_line, entries))
        return ["passed" if all(entry["is_met"] for entry in entries) else "failed", reasons]

    rows = [
        [*row, *verdict([entry for entry in gate if entry.get("system") == system])]
        for row, system in zip(view.sheet.rows, systems or repeat(None))
    ]
    lines = [[_MET[entry["is_met"]], entry["rule"], entry["reason"]] for entry in gate]
    table = Table(f"The gate {verdict(gate)[0]}", ["verdict", "rule", "reason"], lines)
    return view._replace(
        sheet=Table(view.sheet.title, [*view.sheet.header, "gate", "reason"], rows),
        tables=[table, *view.tables],
        brief=[table, *view.brief] if view.brief else (),
        lead=[f"{table.title}.", *view.lead],
    )


def gate_line(entry: GateEntry) -> str:
    return f"{_MET[entry['is_met']]}: {entry['rule']}, and {entry['reason']}"


@view_of.register
def audit_view(audit: Audit) -> View:
    overall, agreement = audit["overall"], audit["agreement"]
    label = {"sample": "overall", "weighted": "overall (weighted)", "pooled": "pooled sample"}[overall["basis"]]
    columns = ["sentences", "extractions", "judged", "good", "ties", "blank_judgements", "precision", "interval"]
    rows = [[name, *map(row.get, columns)] for name, row in [*audit["groups"].items(), (label, overall)]]
    method = {"wilson": "Wilson", "t": "Student's t"}[audit["interval"]]
    title = f"Precision, with {100 * audit['confidence_level']:.4g}% {method} intervals by {audit['unit']}"
    sheet = Table(title, ["group", *columns], rows)
    tables = [Table(title, ["group", *columns[:-1], "precision_ci"], rows, _SHARES, "precision")]
    notes = ["Blank judgements are left out. Ties between raters count as not good."]
    if names := audit.get("rater_names"):  # a result stored by release 0.2 has none
        notes.append(f"Raters ({len(names):,}): {few(names, most=20)}.")
    if overall["basis"] == "pooled":
        notes.append(
            "The pooled figure describes this sample and is not the corpus's precision: the groups' sampling rates are "
            "unknown, or a group has no judgements."
        )
    elif overall["basis"] == "weighted":
        notes.append(
            "Parts were sampled or judged at different rates, so the overall figure weights each by its share."
        )
    if agreement:
        alpha = agreement["krippendorff_alpha"]
        notes.append(
            f"Raters agree in {agreement['observed']:.1%} of pairs over {agreement['extractions']:,} extractions; "
            f"Krippendorff's alpha is {'undefined' if alpha is None else f'{alpha:.3f}'}."
        )
    if "raters" in audit:
        raters = [
            [name, row["answered"], row["accuracy"], "yes" if row["excluded"] else "no"]
            for name, row in audit["raters"].items()
        ]
        tables.append(
            Table(
                "Raters on the qualification key", ["rater", "answered", "accuracy", "excluded"], raters, ["accuracy"]
            )
        )
    return View(audit, sheet, tables, notes, lead=summaries.audit_lead(overall))


@view_of.register
def _fitted_view(calibration: Calibration) -> View:
    return calibration_view(calibration.report)


@view_of.register
def calibration_view(report: CalibrationReport) -> View:
    columns, curve = ["kept", "precision", "threshold"], report["curve"]
    shares = (1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
    chosen = sorted({max(index for index, point in enumerate(curve) if point["kept"] >= share) for share in shares})
    rows = [list(map(point.get, columns)) for point in curve]
    before = "" if report["ece_raw"] is None else f"{report['ece_raw']:.3f} for the model's own score, "
    notes = [
        f"{report['extractions']:,} extractions; features: {', '.join(report['features'])}. "
        "All figures are out of fold.",
        f"Calibration error: {before}{report['ece']:.3f} for the estimator.",
    ]
    table = Table("Precision against the share kept", columns, [rows[index] for index in chosen], ("kept", "precision"))
    return View(report, table._replace(rows=rows), [table], notes, lead=summaries.calibration_lead(report))


@view_of.register(Sweep)
def sweep_view(sweep: Result) -> View:
    names = [name for name in (*SCORES, "fbeta") if name in sweep["best"]["strict"]]

    covered = [("coverage", score) for score in sweep["points"][0].get("coverage", ())]

    # Scores crowd near 1, and a rounded threshold would keep other predictions.
    def table(title: str, scores: Sequence[str], exact: Callable[[float], object]) -> Table:
        columns = [*product(SCHEMES, scores), *covered]
        rows = [
            [exact(point["threshold"]), point["kept"], *(point[figure][score] for figure, score in columns)]
            for point in sweep["points"]
        ]
        shares = list(map("_".join, columns))
        return Table(title, ["threshold", "kept", *shares], rows, ["kept", *shares])

    best = [
        [scheme, repr(row["threshold"]), row["kept"], *(row[score] for score in names)]
        for scheme, row in sweep["best"].items()
    ]
    tables = [
        table("Scores by threshold", names[-1:], repr),
        Table("Best threshold", ["scheme", "threshold", "kept", *names], best, ["kept", *names]),
    ]
    lead = summaries.sweep_lead(sweep)
    return View(sweep, table("Sweep", names, float), tables, lead=lead, signature=sweep["signature"])


def _standings(rows: Mapping[str, Result], key: str, near_best: Container[str] = ()) -> list[RankedScore]:
    top = max(row[key] for row in rows.values())
    return [
        RankedScore(row[key], row.get("sd", {}).get(key), row[key] >= top - TIE, name in near_best)
        for name, row in rows.items()
    ]
