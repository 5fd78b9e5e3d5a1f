"""Holds the views of one system's scores, of its slices, and of what `inspect` finds in a file."""

from ner_schemes.analysis.inspection import Inspection, inspect
from ner_schemes.analysis.slices import Breakdown
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.messages import InputError, Setting, pluralize
from ner_schemes.render import summaries
from ner_schemes.render.views.shared import ALL_TYPES, SCORE_COLUMNS, with_failures_of_one_system
from ner_schemes.result_types import Table, View, view_of
from ner_schemes.scoring.result import Result, Scores
from ner_schemes.scoring.schemes import COUNTS, SCHEMES, SCORES


@view_of.register(dict)
def _plain_dict_view(result: Result) -> View:
    """Show a plain dict as scores, because that is what `compute` returns."""
    if "strict" not in result:
        raise InputError(
            "A plain dict is taken to be nested scores, but this one is not. If these are scores, leave out ",
            Setting("flat", True),
            " and ",
            Setting("keys"),
            ". If it is another result that you loaded from JSON, give it its type back, as in "
            "ner_schemes.Comparison(loaded).",
        )
    return score_view(result)


@view_of.register(Scores)
def score_view(result: Result) -> View:
    """Show all the scores: the totals, the averages, and each type under every scheme."""
    schemes = [scheme for scheme in (*SCHEMES, "coverage") if scheme in result]
    columns = list(dict.fromkeys(column for scheme in schemes for column in result[scheme]))
    csv_rows = [
        [name, scheme, *map(scores[scheme].get, columns), result["signature"]]
        for name, scores in [(ALL_TYPES, result), *result["per_type"].items()]
        for scheme in schemes
    ]
    totals = [_totals_table(result), _averages_table(result)]
    has_coverage = "coverage" in result
    f1_scores = ", ".join(f"{scheme} {result[scheme]['f1']:.4f}" for scheme in SCHEMES)
    view = View(
        data=result,
        csv_table=Table("Scores", ["type", "scheme", *columns, "signature"], csv_rows),
        tables=[*totals, _types_and_schemes_table(result), *([coverage_table(result)] if has_coverage else [])],
        notes=footnotes(result),
        summary=f"F1: {f1_scores}; types: {len(result['per_type']):,}",
        short_tables=[*totals, coverage_table(result, with_types=False)] if has_coverage else totals,
        opening_sentences=summaries.summarize_scores(result),
        signature=result["signature"],
    )
    return with_failures_of_one_system(view, result)


def short_score_view(result: Result) -> View:
    """Show the totals under the four schemes, and one row for each type."""
    coverage = [coverage_table(result, with_types=False)] if "coverage" in result else []
    return score_view(result)._replace(tables=[_totals_table(result), *coverage, types_table(result)])


def _score_columns(row: Result) -> list[str]:
    """List the scores that a row has, each followed by its confidence interval."""
    return [key for score in (*SCORES, "fbeta") for key in (score, f"{score}_ci") if key in row]


def _totals_table(result: Result) -> Table:
    columns = [*_score_columns(result["strict"]), *COUNTS]
    rows = [[scheme, *map(result[scheme].get, columns)] for scheme in SCHEMES]
    return Table("All types", ["scheme", *columns], rows, percent_columns=SCORE_COLUMNS)


def _averages_table(result: Result) -> Table:
    scores = [score for score in (*SCORES, "fbeta") if score in result["strict"]]
    columns = [f"{score}_{average}" for average in ("macro", "weighted") for score in scores]
    rows = [[scheme, *map(result[scheme].get, columns)] for scheme in SCHEMES]
    return Table("Averages over types", ["scheme", *columns], rows, percent_columns=SCORE_COLUMNS)


def _types_and_schemes_table(result: Result) -> Table:
    columns = [*_score_columns(result["strict"]), *COUNTS]
    rows = [
        [entity_type, scheme, *map(scores[scheme].get, columns)]
        for entity_type, scores in result["per_type"].items()
        for scheme in SCHEMES
    ]
    return Table("By type", ["type", "scheme", *columns], rows, percent_columns=SCORE_COLUMNS)


def types_table(result: Result, scheme: str = "strict") -> Table:
    """Return a table with one row for each type: its scores under one scheme, and its F1 under the others."""
    # A column's name leads to (scheme, key), as "exact_f1" leads to ("exact", "f1").
    main_columns = {key: (scheme, key) for key in ["possible", "actual", *_score_columns(result[scheme])]}
    other_columns: dict[str, tuple[str, str]] = {f"{other}_f1": (other, "f1") for other in SCHEMES if other != scheme}
    if "coverage" in result:
        other_columns["coverage_recall"] = ("coverage", "recall")
    columns = main_columns | other_columns
    rows = [
        [entity_type, *(scores[part].get(key) for part, key in columns.values())]
        for entity_type, scores in result["per_type"].items()
    ]
    title = f"By type, under {scheme} unless a column says otherwise"
    return Table(title, ["type", *columns], rows, percent_columns={*SCORE_COLUMNS, *other_columns}, bar_column="f1")


def coverage_table(result: Result, with_types: bool = True) -> Table:
    """Return a table of how many references are covered, partly covered and exposed."""
    named_scores = [(ALL_TYPES, result), *(result["per_type"].items() if with_types else ())]
    columns = list(result["coverage"])
    rows = [[name, *map(scores["coverage"].get, columns)] for name, scores in named_scores]
    notes = [summaries.explain_coverage_precision(result)]
    return Table("Coverage", ["type", *columns], rows, percent_columns=SCORE_COLUMNS, bar_column="recall", notes=notes)


def footnotes(result: Result) -> list[str]:
    """Return the notes that apply to the scores under all four schemes."""
    notes = []
    if "f1_ci" in result["strict"]:
        notes.append(f"Each pair of numbers in brackets is a {summaries.name_interval(result)}.")
    if "fbeta" in result["strict"]:
        notes.append(f"F-beta is {summaries.name_f_score(result)}.")
    if "overall_accuracy" in result:
        notes.append(f"Token accuracy: {result['overall_accuracy']:.2%}")
    return notes


@view_of.register(Breakdown)
def breakdown_view(breakdown: Result, scheme: str = "strict") -> View:
    """Show each slice's scores under one scheme. The CSV has all four schemes."""
    slices = breakdown["slices"]
    labels = {name: summaries.slice_label(breakdown, name) for name in slices}
    sliced_by = summaries.sliced_by(breakdown)
    first_row = next(iter(slices.values()))[scheme] if slices else {}
    columns = ["possible", "actual", *_score_columns(first_row)]
    rows = [[labels[name], *map(scores[scheme].get, columns)] for name, scores in slices.items()]
    tables = [
        Table(
            f"By {sliced_by}, under {scheme}", ["slice", *columns], rows, percent_columns=SCORE_COLUMNS, bar_column="f1"
        )
    ]

    coverage = {name: scores.get("coverage", {}) for name, scores in slices.items()}
    coverage_columns = list(max(coverage.values(), key=len, default=()))  # the keys of the slice that has the most
    if coverage_columns:
        rows = [[labels[name], *map(row.get, coverage_columns)] for name, row in coverage.items()]
        header = ["slice", *coverage_columns]
        tables.append(
            Table(f"Coverage by {sliced_by}", header, rows, percent_columns=SCORE_COLUMNS, bar_column="recall")
        )

    csv_header = ["slice", "scheme", *first_row, *(f"coverage_{name}" for name in coverage_columns)]
    csv_rows = [
        [name, each, *scores[each].values(), *map(coverage[name].get, coverage_columns)]
        for name, scores in slices.items()
        for each in SCHEMES
    ]
    view = View(
        data=breakdown,
        csv_table=Table("Slices", csv_header, csv_rows),
        tables=tables,
        notes=footnotes({"strict": first_row, "signature": breakdown["signature"]}),
        opening_sentences=summaries.summarize_slices(breakdown, scheme),
        signature=breakdown["signature"],
    )
    return with_failures_of_one_system(view, breakdown)


@view_of.register(Corpus)
def _corpus_view(corpus: Corpus) -> View:
    return _inspection_view(inspect(corpus), summaries.summarize_failures(corpus))


@view_of.register(Inspection)
def _inspection_view(inspection: Result, failures: list[str] | None = None) -> View:
    """Show how a file is read, its entities by type, and its invalid tags."""
    facts = {key: value for key, value in inspection.items() if isinstance(value, str | int)}
    facts["form"] = summaries.describe_form(inspection["form"])
    fact_rows = [[summaries.heading(key), str(value)] for key, value in facts.items()]
    types = Table("Entities by type", ["type", "entities"], list(inspection["types"].items()))
    tables = [Table("How it is read", ["what", "value"], fact_rows), types]
    invalid = [[each["place"], " ".join(each["tags"]), each["problem"]] for each in inspection["ill_formed"]]
    opening_sentences = [
        f"There {'is' if inspection['sentences'] == 1 else 'are'} {pluralize(inspection['sentences'], 'item')} with "
        f"{pluralize(inspection['entities'], 'entity', 'entities')}, written as {facts['form']}."
    ]
    if invalid:
        tables.append(Table("Invalid tags", ["place", "tags", "problem"], invalid))
        opening_sentences.append(f"The tags are invalid in {pluralize(len(invalid), 'place')}.")
    opening_sentences += failures or summaries.summarize_failures(inspection)
    is_unit_unknown = inspection["unit"] is None and inspection["form"] == "spans"
    notes = ["The file does not show whether its offsets count tokens or characters."] if is_unit_unknown else []
    return View(inspection, types, tables, notes, opening_sentences=opening_sentences)
