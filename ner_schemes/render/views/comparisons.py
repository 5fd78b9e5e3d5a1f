"""Holds the views of the results that compare several systems or annotators."""

from collections.abc import Container, Mapping

from ner_schemes.analysis.annotators import Agreement
from ner_schemes.analysis.comparison import Benchmark, Comparison, few_documents_notes
from ner_schemes.analysis.differences import TIE
from ner_schemes.analysis.systems import Tested
from ner_schemes.render import summaries
from ner_schemes.render.summaries import Name
from ner_schemes.render.views.shared import (
    ALL_TYPES,
    SCORE_COLUMNS,
    failure_keys,
    with_columns,
    with_failures,
    with_gate,
)
from ner_schemes.result_types import Points, RankedScore, Table, View, view_of
from ner_schemes.scoring.failures import FAILURE_KEYS
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCORES

_PAIR_KEYS = ("a", "b", "difference", "interval", "p_value", "p_holm")


@view_of.register(Comparison)
def comparison_view(comparison: Result) -> View:
    """Show the ranking of the systems, and the test of each pair. The CSV has a row for each pair."""
    tested = Tested.of(comparison)
    differences = _differences_table(comparison, str(tested))
    view = View(
        data=comparison,
        csv_table=_comparison_csv_table(comparison, tested),
        tables=[
            _ranking_table(comparison, tested),
            differences._replace(notes=[*few_documents_notes(comparison), *differences.notes]),
        ],
        opening_sentences=summaries.summarize_comparison(comparison, tested),
        signature=comparison["signature"],
    )
    new_systems = [pair["b"] for pair in comparison["pairs"]]
    return with_gate(with_failures(view, comparison), comparison.get("gate", ()), new_systems)


def _ranks(comparison: Result, tested: Tested) -> dict[str, int]:
    """Rank the systems from 1. Systems whose scores differ by no more than a rounding error (`TIE`) share a rank."""
    scores = {name: row[tested.key] for name, row in comparison["systems"].items()}
    return {name: 1 + sum(other > score + TIE for other in scores.values()) for name, score in scores.items()}


def _averaged_key(score: str, tested: Tested) -> str:
    return f"{score}_macro" if tested.average == "macro" else score


def _ranking_table(comparison: Result, tested: Tested) -> Table:
    """List the systems from the best to the worst, with their scores and any failed predictions."""
    systems = comparison["systems"]
    keys = [*(_averaged_key(score, tested) for score in SCORES), f"{tested.key}_ci"]
    has_runs = any("runs" in row for row in systems.values())
    cells = {}
    for name, row in systems.items():
        cells[name] = {key: row.get(key) for key in keys}
        if has_runs:
            cells[name] |= {
                "runs": len(row.get("runs", [row])),
                f"{tested.score}_sd": row.get("sd", {}).get(tested.key),
            }
        cells[name] |= {key: row.get(key, 0) for key in failure_keys(comparison)}
    # A column is left out if no system has a value for it.
    columns = [key for key in next(iter(cells.values())) if any(row[key] is not None for row in cells.values())]
    ranks = _ranks(comparison, tested)
    rows = [[ranks[name], name, *map(cells[name].get, columns)] for name in sorted(ranks, key=ranks.__getitem__)]
    header = ["rank", "system", *columns]
    return Table(f"Systems by {tested.title}", header, rows, percent_columns=SCORE_COLUMNS, bar_column=tested.key)


def _differences_table(result: Result, score_name: str) -> Table:
    """List each pair's difference and its test.

    The result holds the first system's score minus the second's. People see the opposite sign, so that a regression
    from a baseline is negative.
    """
    rows = []
    for pair in result["pairs"]:
        low, high = pair["interval"]
        winner = f"{summaries.better_and_worse(pair)[0]} is better" if pair["significant"] else "not significant"
        difference = [Points(-pair["difference"]), [Points(-high), Points(-low)]]
        rows.append([pair["a"], pair["b"], *difference, pair["p_value"], pair["p_holm"], winner])
    is_gate = "worse" in result
    first, second = ("old", "new") if is_gate else ("first", "second")
    note = (
        f"Each interval is a {summaries.name_interval(result)}. The p-value is the chance of so large a difference "
        "between equally good systems. The corrected p allows for the number of pairs tested (Holm's method)."
    )
    title = f"Differences in {score_name}: {second} minus {first}, in points"
    return Table(title, [first, second, "difference", "interval", "p_value", "p_holm", "result"], rows, notes=[note])


def _comparison_csv_table(comparison: Result, tested: Tested) -> Table:
    """Make the CSV of a comparison, with a row for each pair of systems. Each row also says what was tested."""
    pairs, systems = comparison["pairs"], comparison["systems"]

    def columns_for_both(template: str, values: Mapping[str, object]) -> dict[str, list[object]]:
        """Return a column for each system of a pair. The template "rank_{}" gives "rank_a" and "rank_b"."""
        return {template.format(which): [values[pair[which]] for pair in pairs] for which in ("a", "b")}

    def values_of(key: str, default: object = None) -> dict[str, object]:
        return {name: row.get(key, default) for name, row in systems.items()}

    columns = {
        **columns_for_both(f"{tested.score}_{{}}", values_of(tested.key)),
        **columns_for_both(f"{tested.score}_{{}}_ci", values_of(f"{tested.key}_ci")),
        "significant": [pair["significant"] for pair in pairs],
        "verdict": [summaries.describe_pair(pair, tested) for pair in pairs],
        **{name: [value] * len(pairs) for name, value in tested._asdict().items()},
        "signature": [comparison["signature"]] * len(pairs),
        **columns_for_both("rank_{}", _ranks(comparison, tested)),
    }
    for score in ("precision", "recall"):
        columns |= columns_for_both(f"{score}_{{}}", values_of(_averaged_key(score, tested)))
    for key in failure_keys(comparison):
        columns |= columns_for_both(f"{key}_{{}}", values_of(key, default=0))
    return with_columns(Table("Pairs", _PAIR_KEYS, [list(map(pair.get, _PAIR_KEYS)) for pair in pairs]), columns)


@view_of.register(Benchmark)
def benchmark_view(result: Result) -> View:
    """Show a table of systems by test sets, as a paper has it, and the test of each pair's mean."""
    systems, tested = result["systems"], Tested.of(result)
    best = max(systems, key=lambda name: systems[name][tested.key])
    # In the table, † means "not significantly worse than the best". A gate tests each system only against the baseline,
    # and not against the best, so a gate's table has no † at all.
    is_gate = "worse" in result
    pairs_with_best = {} if is_gate else summaries.pairs_with(best, result)
    scores = _sets_table(result, tested, pairs_with_best)
    csv_table = _benchmark_csv_table(result, tested, best, pairs_with_best)
    view = View(
        data=result,
        csv_table=csv_table,
        tables=[scores, _differences_table(result, f"mean {tested}")] if result["pairs"] else [scores],
        short_tables=[scores],
        opening_sentences=summaries.summarize_comparison(result, tested),
        signature=result["signature"],
    )
    system_of_each_row = [row[0] for row in csv_table.rows]
    return with_gate(with_failures(view, result), result.get("gate", ()), system_of_each_row)


def _sets_table(result: Result, tested: Tested, pairs_with_best: Mapping[str, Result]) -> Table:
    """Tabulate each system's score on each test set and its mean, and mark the best of each column."""
    systems = result["systems"]
    near_best = {name for name, pair in pairs_with_best.items() if not pair["significant"]}
    columns = [
        _rank_column({name: row["sets"][test_set] for name, row in systems.items()}, tested.key)
        for test_set in result["sets"]
    ]
    columns.append(_rank_column(systems, tested.key, near_best))
    notes = ["The mean is unweighted. The best score of each column is bold, or has * in plain text."]
    if near_best:
        notes.append("† marks a mean that is not significantly worse than the best, after Holm's correction.")
    if any("sd" in row for row in systems.values()):
        notes.append("± is the standard deviation over runs.")
    header = ["system", *map(Name, result["sets"]), "mean"]
    rows = list(zip(systems, *columns))
    return Table(f"{tested.title} in percent", header, rows, notes=[*notes, *few_documents_notes(result)])


def _rank_column(rows: Mapping[str, Result], key: str, near_best: Container[str] = ()) -> list[RankedScore]:
    """Return each system's score under `key`, and flag the best scores and the systems in `near_best`."""
    highest = max(row[key] for row in rows.values())
    return [
        RankedScore(row[key], row.get("sd", {}).get(key), row[key] >= highest - TIE, name in near_best)
        for name, row in rows.items()
    ]


def _benchmark_csv_table(result: Result, tested: Tested, best: str, pairs_with_best: Mapping[str, Result]) -> Table:
    """Make the CSV of a benchmark, with a row for each system on each test set and a row for its mean."""
    keys = [key for key in result["systems"][best] if key not in ("sets", "sd", *FAILURE_KEYS)]
    failures = failure_keys(result)
    rows = []
    for name, means in result["systems"].items():
        for test_set, row in [*means["sets"].items(), ("(mean)", means)]:
            p_holm = pairs_with_best.get(name, {}).get("p_holm") if row is means else None
            deviation = row.get("sd", {}).get(tested.key)
            counts = [row.get(key, 0) for key in failures]
            rows.append([name, test_set, *map(row.get, keys), deviation, p_holm, result["signature"], *counts])
    header = ["system", "set", *keys, f"{tested.key}_sd", "p_holm_against_best", "signature", *failures]
    return Table("Scores", header, rows)


@view_of.register(Agreement)
def agreement_view(agreement: Result) -> View:
    """Show the mean agreement overall and for each type, and the F1 of each pair of annotators."""
    by_type = [(ALL_TYPES, agreement), *agreement["per_type"].items()]
    columns = [key for key in ("a", "b", "f1", "f1_ci") if key in agreement["pairs"][0]]
    mean_rows = [[name, len(row["pairs"]), row["mean"], row["sd"]] for name, row in by_type]
    pair_rows = [list(map(pair.get, columns)) for pair in agreement["pairs"]]
    notes = [f"Each interval is a {summaries.name_interval(agreement)}."] if "f1_ci" in columns else []
    tables = [
        Table(
            f"Agreement in {agreement['scheme']} F1",
            ["type", "pairs", "mean", "sd"],
            mean_rows,
            percent_columns=("mean", "sd"),
            bar_column="mean",
        ),
        Table(
            "Each pair, over all types", columns, pair_rows, percent_columns=SCORE_COLUMNS, bar_column="f1", notes=notes
        ),
    ]
    typed_pairs = [(name, pair) for name, row in by_type for pair in row["pairs"]]
    csv_table = Table("Pairs", ["type", *columns], [[name, *map(pair.get, columns)] for name, pair in typed_pairs])
    failures = {
        f"{key}_{which}": [agreement["annotators"].get(pair[which], {}).get(key, 0) for _, pair in typed_pairs]
        for key in failure_keys(agreement)
        for which in ("a", "b")  # the two annotators of a pair
    }
    opening_sentences = summaries.summarize_agreement(agreement)
    view = View(
        agreement,
        with_columns(csv_table, failures),
        tables,
        opening_sentences=opening_sentences,
        signature=agreement["signature"],
    )
    return with_failures(view, agreement)
