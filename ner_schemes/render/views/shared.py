"""Adds to a view what any result may have: failed predictions, and the verdicts of a gate."""

from collections.abc import Mapping, Sequence
from itertools import repeat

from ner_schemes.analysis.gates import GateEntry, Rule
from ner_schemes.render.summaries import summarize_failures
from ner_schemes.result_types import Table, View
from ner_schemes.scoring.failures import FAILURE_KEYS, failures_by_system
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCORES

ALL_TYPES = "(all)"
# The keys under which a row of scores has numbers between 0 and 1.
SCORE_COLUMNS = {f"{score}{ending}" for score in (*SCORES, "fbeta") for ending in ("", "_macro", "_weighted", "_sd")}


def failure_keys(result: object) -> list[str]:
    """Return the keys of the failures that occur in a result, such as "unparsed", in the order of `FAILURE_KEYS`."""
    by_system = failures_by_system(result)
    return [key for key in FAILURE_KEYS if any(key in counts for counts in by_system.values())]


def with_columns(table: Table, columns: Mapping[str, Sequence[object]]) -> Table:
    """Return a table with more columns at its end."""
    if not columns:
        return table
    rows = [[*row, *cells] for row, cells in zip(table.rows, zip(*columns.values()))]
    return table._replace(header=[*table.header, *columns], rows=rows)


def with_failures(view: View, result: object) -> View:
    """Add an opening sentence for each system that has failed predictions, such as unparsed answers."""
    sentences = summarize_failures(result)
    summary = ". ".join([view.summary, *sentences]) if view.summary else ""
    return view._replace(
        opening_sentences=[*view.opening_sentences, *sentences], summary=summary, already_warned=sentences
    )


def with_failures_of_one_system(view: View, result: Result) -> View:
    """Report a single system's failed predictions in the opening sentences, and in extra columns of the CSV."""
    columns = {key: [result[key]] * len(view.csv_table.rows) for key in failure_keys(result)}
    return with_failures(view._replace(csv_table=with_columns(view.csv_table, columns)), result)


def with_gate(view: View, gate: Sequence[GateEntry], systems: Sequence[object] | None = None) -> View:
    """Put a gate's verdicts before the opening sentences, and in the CSV's columns "gate" and "reason".

    Args:
        view: The view without the gate.
        gate: The verdicts.
        systems: The system that each row of the CSV is about, if the verdicts are about several systems.
    """
    if not gate:
        return view
    # The verdicts for each row of the CSV. With a single system, no verdict names a system, so every row gets them all.
    entries_of_rows = [
        [entry for entry in gate if entry.get("system") == system]
        for _, system in zip(view.csv_table.rows, systems or repeat(None))
    ]
    columns = {
        "gate": [_name_outcome(entries) if entries else None for entries in entries_of_rows],
        "reason": [" ".join(map(describe_verdict, entries)) or None for entries in entries_of_rows],
    }
    summary = f"The gate {_name_outcome(gate)}. {view.summary or ' '.join(view.opening_sentences)}"
    return view._replace(
        csv_table=with_columns(view.csv_table, columns),
        opening_sentences=[*summarize_gate(gate), *view.opening_sentences],
        summary=summary,
    )


def summarize_gate(gate: Sequence[GateEntry]) -> list[str]:
    """Say whether a gate passed, and then give each verdict, the failed ones first."""
    verdicts = sorted(gate, key=lambda entry: entry["is_met"])
    return [f"The gate {_name_outcome(gate)}.", *map(describe_verdict, verdicts)] if gate else []


def describe_verdict(entry: GateEntry) -> str:
    """Write one verdict of a gate as a sentence, with its reason and its rule."""
    outcome = _name_outcome([entry]).title()
    if "value" not in entry:  # The verdict of a significance test has a reason in place of a value.
        return f"{outcome}: {entry['reason']} (rule: {entry['rule']})."
    rule = Rule.parse(entry["rule"])
    # Show four decimals, or as many more as it takes for the rounded value to give the same verdict.
    roundings = (round(entry["value"], decimals) for decimals in range(4, 12))
    value = next((each for each in roundings if rule.is_met_by(each) == entry["is_met"]), entry["value"])
    subject = f"{rule.key} of {entry['system']}" if "system" in entry else rule.key
    return f"{outcome}: {subject} is {value:.12g} (rule: {entry['rule']})."


def _name_outcome(gate: Sequence[GateEntry]) -> str:
    return "passed" if all(entry["is_met"] for entry in gate) else "failed"
