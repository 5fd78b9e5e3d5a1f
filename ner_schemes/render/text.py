"""The result as tables, and tables as aligned text."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import COUNTS, SCHEMES, SCORES


class Table(NamedTuple):
    """Cells are text, whole numbers, floats, [low, high] intervals or None."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def with_interval_ends(self) -> "Table":
        """With two columns for each interval."""
        splits = [any(isinstance(row[column], list) for row in self.rows) for column in range(len(self.header))]

        def spread(row: Sequence[Any]) -> list[Any]:
            return [end for cell, split in zip(row, splits) for end in ((cell or [None, None]) if split else [cell])]

        header = spread(
            [[f"{name}_low", f"{name}_high"] if split else name for name, split in zip(self.header, splits)]
        )
        return Table(self.title, header, list(map(spread, self.rows)))

    def numeric_columns(self) -> list[bool]:
        return [not any(isinstance(row[column], str) for row in self.rows) for column in range(len(self.header))]


def score_tables(result: Result, full: bool = True) -> list[Table]:
    scores = [score for score in (*SCORES, "fbeta") if score in result["strict"]]
    columns = [name for score in scores for name in (score, f"{score}_ci") if name in result["strict"]] + list(COUNTS)
    averages = [f"{score}_{average}" for average in ("macro", "weighted") for score in scores]
    tables = [
        Table(title, ["scheme", *names], [[scheme, *(result[scheme][name] for name in names)] for scheme in SCHEMES])
        for title, names in (("All types", columns), ("Averages over types", averages))
    ]
    if full:
        rows = [
            [entity_type, scheme, *(by_scheme[scheme][name] for name in columns)]
            for entity_type, by_scheme in result["per_type"].items()
            for scheme in SCHEMES
        ]
        tables.append(Table("By type", ["type", "scheme", *columns], rows))
    return tables + ([coverage_table(result, full)] if "coverage" in result else [])


def types_table(result: Result) -> Table:
    """One row for each type."""
    own = ["possible", "actual", *(name for name in (*SCORES, "f1_ci", "fbeta") if name in result["strict"])]
    others = [scheme for scheme in SCHEMES if scheme != "strict"]
    columns = {name: ("strict", name) for name in own} | {f"{scheme}_f1": (scheme, "f1") for scheme in others}
    if "coverage" in result:
        columns["coverage_recall"] = ("coverage", "recall")
    rows = [[name, *(row[part][key] for part, key in columns.values())] for name, row in result["per_type"].items()]
    return Table("By type, under strict unless a column says otherwise", ["type", *columns], rows)


def coverage_table(result: Result, full: bool = True) -> Table:
    named = [("(all)", result), *(result["per_type"].items() if full else ())]
    columns = list(result["coverage"])
    return Table("Coverage", ["type", *columns], [[name, *map(row["coverage"].get, columns)] for name, row in named])


def footnotes(result: Result, as_share: Callable[[float], str] | None = None) -> list[str]:
    labels = {
        "overall_accuracy": "Token accuracy",
        "discarded": "Ill-formed predictions discarded",
        "unparsed": "Answers that could not be read",
        "not_in_text": "Predicted mentions that are not in the text",
        "signature": "Signature",
    }
    values = {label: result[key] for key, label in labels.items() if key in result}
    return [
        f"{label}: {as_share(value) if as_share and isinstance(value, float) else cell_text(value)}"
        for label, value in values.items()
    ]


def as_text(table: Table) -> str:
    lines = [[cell_text(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    to_the_right = table.numeric_columns()
    padded = ("  ".join(map(_padded, line, widths, to_the_right)).rstrip() for line in lines)
    return "\n".join([printable(table.title), *padded])


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.4f}"
    if isinstance(cell, list):
        return f"[{cell[0]:.3f}, {cell[1]:.3f}]"
    return "" if cell is None else printable(str(cell))


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal or reorder a line."""
    if text.isprintable():
        return text
    return "".join(ascii(character)[1:-1] if _steers(character) else character for character in text)


def _steers(character: str) -> bool:
    is_direction_override = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return is_direction_override or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_the_right else text + padding
