"""Writes the manual's page of options from the table in the code: python scripts/write_options_page.py"""

from collections.abc import Iterable
from pathlib import Path

from ner_schemes.options import COMPUTE_OPTIONS, FILE, OPTIONS, describe, taken_by

PAGE = Path(__file__).resolve().parent.parent / "docs/reference/options.md"
TEMPLATE = """# Options

<!-- scripts/write_options_page.py generates this page. -->

On the command line, write `--type-map` for `type_map`, and so on. An unknown option or value is an error.

Some options take two values, one for the references and one for the predictions. Write `ends=(None, "inclusive")` in
Python, or `--ends ,inclusive` on the command line, to set such an option for the predictions alone.

## Scoring

These are keywords of `score` and `compute`. Passed to `evaluate.load`, they become the metric's defaults.

{scoring}

## Reading files

These are keywords of `read_file` and `read_files`.

{files}
"""


def table(names: Iterable[str]) -> str:
    rows = ["| Option | Meaning | Example, as typed in a flag |", "|:--|:--|:--|"]
    for name in names:
        example = f"`{OPTIONS[name].example}`" if OPTIONS[name].example else ""
        rows.append(f"| `{name}` | {describe(OPTIONS[name])} | {example} |")
    return "\n".join(rows)


def page_text() -> str:
    return TEMPLATE.format(scoring=table(COMPUTE_OPTIONS), files=table(taken_by(FILE)))


if __name__ == "__main__":
    PAGE.write_text(page_text(), "utf-8")
