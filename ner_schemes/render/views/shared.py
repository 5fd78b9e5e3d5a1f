"""Adds to a view what any result may have: failed predictions, and the verdicts of a gate."""

from collections.abc import Mapping, Sequence
from itertools import repeat

from ner_schemes.analysis.gates import GateEntry, Rule
from ner_schemes.render.summaries import failures_lead
from ner_schemes.result_types import Table, View
from ner_schemes.scoring.failures import FAILURE_KEYS, failures_by_system
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCORES

ALL_TYPES = "(all)"
# The keys under which a row of scores has numbers between 0 and 1.
SHARES = {f"{score}{ending}" for score in (*SCORES, "fbeta") for ending in ("", "_macro", "_weighted", "_sd")}


def failure_keys(result: object) -> list[str]:
    """Return the kinds of failure that occur in a result, in their usual order."""
    by_system = failures_by_system(result)
    return [key for key in FAILURE_KEYS if any(key in counts for counts in by_system.values())]


def with_columns(table: Table, columns: Mapping[str, Sequence[object]]) -> Table:
    """Return a table with more columns at its end."""
    if not columns:
        return table
    rows = [[*row, *cells] for row, cells in zip(table.rows, zip(*columns.values()))]
    return table._replace(header=[*table.header, *columns], rows=rows)


def with_failures(view: View, result: object) -> View:
    """Add a sentence to the lead for each system with failed predictions."""
    sentences = failures_lead(result)
    summary = ". ".join([view.summary, *sentences]) if view.summary else ""
    return view._replace(lead=[*view.lead, *sentences], summary=summary, already_warned=sentences)


def with_failures_of_one_system(view: View, result: Result) -> View:
    """Add a single system's failed predictions to the lead, and to every row of the CSV."""
    columns = {key: [result[key]] * len(view.sheet.rows) for key in failure_keys(result)}
    return with_failures(view._replace(sheet=with_columns(view.sheet, columns)), result)


def with_gate(view: View, gate: Sequence[GateEntry], systems: Sequence[object] | None = None) -> View:
    """Put a gate's verdicts at the start of the lead, and in two more columns of the CSV.

    Args:
        view: The view without the gate.
        gate: The verdicts.
        systems: The system that each row of the CSV is about, if the verdicts are about several systems.
    """
    if not gate:
        return view
    entries_of_rows = [
        [entry for entry in gate if entry.get("system") == system]
        for _, system in zip(view.sheet.rows, systems or repeat(None))
    ]
    columns = {
        "gate": [_name_outcome(entries) if entries else None for entries in entries_of_rows],
        "reason": [" ".join(map(describe_verdict, entries)) or None for entries in entries_of_rows],
    }
    summary = f"The gate {_name_outcome(gate)}. {view.summary or ' '.join(view.lead)}"
    return view._replace(sheet=with_columns(view.sheet, columns), lead=[*gate_lead(gate), *view.lead], summary=summary)


def gate_lead(gate: Sequence[GateEntry]) -> list[str]:
    """Say whether a gate passed, and then give each verdict, the failed ones first."""
    verdicts = sorted(gate, key=lambda entry: entry["is_met"])
    return [f"The gate {_name_outcome(gate)}.", *map(describe_verdict, verdicts)] if gate else []


def describe_verdict(entry: GateEntry) -> str:
    """Write one verdict of a gate as a sentence, with its reason and its rule."""
    outcome = _name_outcome([entry]).title()
    if "value" not in entry:
        return f"{outcome}: {entry['reason']} (rule: {entry['rule']})."
    rule = Rule.parse(entry["rule"])
    # Show four decimals, or as many more as it takes for the rounded value to give the same verdict.
    roundings = (round(entry["value"], decimals) for decimals in range(4, 12))
    value = next((each for each in roundings if rule.is_met_by(each) == entry["is_met"]), entry["value"])
    subject = f"{rule.key} of {entry['system']}" if "system" in entry else rule.key
    return f"{outcome}: {subject} is {value:.12g} (rule: {entry['rule']})."


def _name_outcome(gate: Sequence[GateEntry]) -> str:
    return "passed" if all(entry["is_met"] for entry in gate) else "failed"
