"""Holds the views of the results that are lists of rows: errors, leaks, changes and disagreements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from ner_schemes.analysis.changes import CHANGES, Change, Changes
from ner_schemes.analysis.comparison import few_documents_notes
from ner_schemes.analysis.confusion import MAX_DENSE_LABELS, Confusion
from ner_schemes.analysis.disagreements import Disagreement, Disagreements
from ner_schemes.analysis.error_analysis import ErrorAnalysis, ErrorList, Fix, Leaks
from ner_schemes.analysis.gates import GateEntry
from ner_schemes.analysis.rewards import ItemScores
from ner_schemes.messages import pluralize
from ner_schemes.render import passages, summaries
from ner_schemes.render.summaries import KIND_LABELS, Name
from ner_schemes.render.views.shared import ALL_TYPES, SCORE_COLUMNS, summarize_gate, with_failures
from ner_schemes.result_types import LazyRows, Listing, Passage, PassageList, Points, Table, View, view_of
from ner_schemes.scoring.result import Result

MAX_CONFUSED_TYPES = 30
_NUMBERING_NOTE = "Items are numbered from 1, but from 0 in CSV and JSON. Offsets always count from 0."
_PLACE_COLUMNS = ("sentence", "id", "document", "file", "line")


def _rows_view(title: str, row_type: Any, rows: Sequence[Any], opening_sentences: Sequence[str]) -> View:
    """Return a view that has every field of every row for JSON and CSV. The caller adds the tables or passages."""
    data = LazyRows(lambda: (row._asdict() for row in rows))
    return View(
        data, Table(title, row_type._fields, rows), tables=[], opening_sentences=list(filter(None, opening_sentences))
    )


def _with_passages(view: View, title: str, make_passages: Callable[[], Iterator[Passage]]) -> View:
    """Add passages to a view, so that people see its rows in their sentences. LaTeX gets the rows as a table."""
    csv_table = view.csv_table
    passage_list = PassageList(title, make_passages, lambda: _table_for_people(csv_table._replace(title=title)))
    return view._replace(passages=passage_list, notes=[*view.notes, *_numbering_notes(csv_table)])


def _numbering_notes(table: Table) -> list[str]:
    """Return a note on how items are numbered. There is none if the items have ids, which are shown instead."""
    first_row = dict(zip(table.header, next(iter(table.rows), ())))
    return [_NUMBERING_NOTE] if "sentence" in first_row and first_row.get("id") is None else []


def _table_for_people(table: Table) -> Table:
    """Turn a list's rows into a table that is easier to read.

    The columns that say where a row is come first, items without ids are numbered from 1, the kinds of error are in
    plain words, and columns that say nothing are left out.
    """
    names = list(table.header)
    filled = {name for row in table.rows for name, cell in zip(names, row) if cell is not None} or set(names)
    if "place" in names:  # The place already names the file and the line, or else the item.
        filled -= {"sentence", "file", "line"}
    if "id" in filled:
        filled.discard("sentence")
    notes = []
    if "file" in filled and len(files := {row[names.index("file")] for row in table.rows}) == 1:
        filled.remove("file")
        notes.append(f"The items are those of {files.pop()}.")
    header = [name for name in dict.fromkeys([*_PLACE_COLUMNS, *names]) if name in filled]
    conversions: dict[str, Callable[[Any], object]] = {"sentence": lambda item: item + 1, "kind": KIND_LABELS.get}
    columns = [(names.index(name), conversions.get(name)) for name in header]
    rows = LazyRows(
        lambda: ([convert(row[index]) if convert else row[index] for index, convert in columns] for row in table.rows)
    )
    return Table(table.title, header, rows, notes=notes)


@view_of.register(Listing)
def _listing_view(listing: Listing[Any]) -> View:
    """Show a list that has no passages, such as the unparsed answers, as a table."""
    view = _rows_view(listing.title, listing.row_type, listing, [listing.note])
    table = _fixes_table(listing) if listing.row_type is Fix else _table_for_people(view.csv_table)
    notes = _numbering_notes(view.csv_table) if "sentence" in table.header else []
    return with_failures(view._replace(tables=[table], notes=notes), listing)


def _fixes_table(fixes: Listing[Fix]) -> Table:
    rows = [[KIND_LABELS[fix.kind], fix.mistakes, fix.f1, Points(fix.gain)] for fix in fixes]
    return Table(fixes.title, Fix._fields, rows, percent_columns=["f1"], bar_column="gain")


@view_of.register(ErrorList)
def _selected_errors_view(errors: ErrorList) -> View:
    """Show some of the errors, such as the result of `ErrorAnalysis.filter`, in their sentences."""
    view = _rows_view(errors.title, errors.row_type, errors, [errors.note])
    view = _with_passages(view, "Errors in their sentences", lambda: passages.error_passages(errors.analysis, errors))
    return with_failures(view, errors)


@view_of.register(ErrorAnalysis)
def _analysis_view(analysis: ErrorAnalysis) -> View:
    return errors_view(analysis, analysis.filter())


def errors_view(analysis: ErrorAnalysis, selected: ErrorList, top: int | None = None) -> View:
    """Show the F1 and what to fix first, and then the selected errors or the `top` most frequent of them."""
    view = view_of(selected if top is None else selected.most_common(top))
    count = f"There {'is' if len(analysis) == 1 else 'are'} {pluralize(len(analysis), 'error')}"
    if len(selected) < len(analysis):
        count += f", and the filters select {len(selected):,} of them"
    fixes = [_fixes_table(analysis.fixes)] if analysis else []
    opening_sentences = [*summaries.summarize_errors(analysis), f"{count}."]
    return view._replace(opening_sentences=opening_sentences, tables=[*fixes, *view.tables], short_tables=fixes)


@view_of.register(Leaks)
def _leaks_view(leaks: Leaks) -> View:
    """Show the references that are not fully covered, in their sentences."""
    view = _rows_view(leaks.title, leaks.row_type, leaks, [leaks.note])
    title = "Leaks in their sentences (only the references that leak are marked)"
    view = _with_passages(view, title, lambda: passages.leak_passages(leaks, leaks))
    return with_failures(view, leaks)


@view_of.register(Confusion)
def _confusion_view(confusion: Confusion) -> View:
    """Show the confusion matrix of the most confused types.

    CSV and JSON have the whole matrix. With very many types, they list (reference, prediction, count) instead.
    """

    def as_table(matrix: Confusion) -> Table:
        rows = [[label, *counts] for label, counts in zip(matrix.labels, matrix.counts)]
        title = "Confusion between types: references in the rows, predictions in the columns"
        return Table(title, ["reference", *map(Name, matrix.labels)], rows)

    if len(confusion.labels) <= MAX_DENSE_LABELS:
        csv_table, data = as_table(confusion), {"labels": confusion.labels, "counts": confusion.counts}
    else:
        csv_table = Table("Pairs of types", ["reference", "prediction", "count"], confusion.pairs)
        data = {"labels": confusion.labels, "pairs": csv_table.rows}
    none = confusion.labels[-1]  # the label that stands for no entity
    notes = [f"The row “{none}” has the spurious predictions, and the column “{none}” has the missed references."]
    return with_failures(
        View(data, csv_table, [as_table(confusion.most_confused(MAX_CONFUSED_TYPES))], notes), confusion
    )


@view_of.register(ItemScores)
def _item_scores_view(result: ItemScores) -> View:
    """Show a row for each item, with its score and its feedback."""
    header = ("sentence", "score", "feedback")
    rows = list(zip(range(len(result.scores)), result.scores, result.feedback))
    csv_table = Table(f"Each item's {result.scheme} score", header, rows)
    data = [dict(zip(header, row)) for row in rows]
    return with_failures(View(data, csv_table, [_table_for_people(csv_table)], [_NUMBERING_NOTE]), result)


def first_regressions(changes: Changes, count: int) -> list[Change]:
    """Return the first rows in which the new system is worse: broken references, and then new wrong predictions."""
    return [row for change in ("broken", "added") for row in changes.rows if row.change == change][:count]


@view_of.register(Changes)
def changes_view(
    changes: Changes,
    names: Sequence[str] = ("the old system", "the new system"),
    top: int | None = None,
    gate: Sequence[GateEntry] = (),
    comparison: Result | None = None,
) -> View:
    """Show how the scores changed from an old system to a new one, and each change in its sentence.

    Args:
        changes: The result. If it was loaded from JSON, it has no scores or sentences, and its rows become a table.
        names: The names of the old and the new system.
        top: Show only this many regressions, in place of all the changes.
        gate: The verdicts of a gate, which are shown first.
        comparison: The significance test that the gate used. It is added to the JSON.
    """
    all_rows: Sequence[Change] = changes.rows if changes.has_rows else []
    rows, title = all_rows, "Changes in their sentences"
    if top is not None:
        rows = first_regressions(changes, top)
        total = changes["broken"] + changes["added"]
        title = f"The first {len(rows):,} of {pluralize(total, 'regression')} (broken entities, then wrong predictions)"
    counts = summaries.summarize_changes(changes, *names)
    view = _rows_view("Changes", Change, rows, summarize_gate(gate))
    if changes.analyses is None:
        table = _changes_by_type(changes, old=None, new=None)
        view = view._replace(tables=[table, _table_for_people(view.csv_table)] if rows else [table])
        scores = []
    else:
        old, new = changes.analyses["old"].result, changes.analyses["new"].result
        table = _changes_by_type(changes, old, new)
        view = _with_passages(view._replace(tables=[table]), title, lambda: passages.change_passages(changes, rows))
        scores = [_describe_score_changes(changes["scheme"], old, new)]
    data: Result = {**changes, "rows": view.data} if changes.has_rows else dict(changes)
    if gate:
        data["gate"] = gate
    if comparison is not None:
        data["comparison"] = comparison
        view = view._replace(tables=[table._replace(notes=few_documents_notes(comparison))])
    view = view._replace(
        data=data,
        opening_sentences=[*view.opening_sentences, *counts, *scores],
        summary=counts[0].removesuffix("."),  # the sentence that says what was fixed and broken
        short_tables=[table],
        signature=(comparison or changes)["signature"],
    )
    failures = changes.get("systems", {})  # A result that an older version saved lacks this key.
    return with_failures(view, {"systems": {name: failures.get(key, {}) for name, key in zip(names, ("old", "new"))}})


def _describe_score_changes(scheme: str, old: Result, new: Result) -> str:
    f1, precision, recall = (
        f"from {old[scheme][key]:.2%} to {new[scheme][key]:.2%}" for key in ("f1", "precision", "recall")
    )
    return f"The {scheme} F1 went {f1}, precision {precision}, and recall {recall}."


def _changes_by_type(changes: Result, old: Result | None, new: Result | None) -> Table:
    """Count the changes overall and for each type. With the two systems' scores, add their F1 and its difference."""
    scheme = changes["scheme"]
    rows = [[name, *map(counts.get, CHANGES)] for name, counts in [(ALL_TYPES, changes), *changes["per_type"].items()]]
    if old is None or new is None:
        return Table(f"Changes by type, under {scheme}", ["type", *CHANGES], rows)
    no_entities = {scheme: {"possible": 0, "f1": 0.0}}  # for a type that only the other system predicts
    # Each system's scores in the order of the rows: overall first, and then each type.
    before, after = (
        [each, *(each["per_type"].get(name, no_entities) for name in changes["per_type"])] for each in (old, new)
    )
    for row, old_scores, new_scores in zip(rows, before, after):
        old_f1, new_f1 = old_scores[scheme]["f1"], new_scores[scheme]["f1"]
        row[1:1] = [new_scores[scheme]["possible"], old_f1, new_f1, Points(new_f1 - old_f1)]  # insert after the type
    header = ["type", "possible", "old_f1", "new_f1", "difference", *CHANGES]
    title = f"By type, under {scheme}; the difference is new minus old, in points"
    return Table(title, header, rows, {*SCORE_COLUMNS, "old_f1", "new_f1"})


@view_of.register(Disagreements)
def _whole_disagreements_view(disagreements: Disagreements) -> View:
    return disagreements_view(lambda: [disagreements])


def disagreements_view(make_pieces: Callable[[], Iterable[Disagreements]]) -> View:
    """Show each disagreement in its sentence.

    `make_pieces` returns the list in pieces, so that a long list is never in memory all at once.
    """
    first = next(iter(make_pieces()))  # Every piece has the title, the note and the failures of the whole list.

    def make_csv_rows() -> Iterator[Disagreement]:
        """Yield the rows with their lists of annotators joined by commas."""
        for row in chain.from_iterable(make_pieces()):
            given_by, not_given_by = (", ".join(map(str, names)) for names in (row.given_by, row.not_given_by))
            yield row._replace(given_by=given_by, not_given_by=not_given_by)  # type: ignore[arg-type]

    def make_passages() -> Iterator[Passage]:
        return chain.from_iterable(passages.disagreement_passages(piece, piece) for piece in make_pieces())

    view = _rows_view(first.title, Disagreement, LazyRows(lambda: chain.from_iterable(make_pieces())), [first.note])
    view = view._replace(csv_table=view.csv_table._replace(rows=LazyRows(make_csv_rows)))
    title = "Disagreements in their sentences (only the disputed entities are marked)"
    return with_failures(_with_passages(view, title, make_passages), first)
