"""Printing, and guarding the files that a command writes."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from ner_schemes.render.styles import as_csv, render
from ner_schemes.render.text import printable
from ner_schemes.render.views import View

OUTPUT_STYLES = ("table", "json", "csv", "markdown", "latex")


def notify(message: str) -> None:
    print(f"ner-schemes: {printable(message)}", file=sys.stderr)


def show(view: View, style: str) -> None:
    if style == "json":
        print(json.dumps(view.data, indent=2))
    elif style == "csv":
        print(as_csv(view.sheet))
        for note in view.notes:
            notify(note)
    else:
        print(render(view.tables, view.notes, style))


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    read = [Path(path) for path in inputs if path and Path(path).exists()]
    annotations = [each for path in read for each in (path.rglob("*.ann") if path.is_dir() else [path])]
    brat = [path.with_suffix(suffix) for path in annotations if path.suffix == ".ann" for suffix in (".ann", ".txt")]
    read += filter(Path.exists, brat)
    for output in outputs:
        if output and Path(output).exists() and any(Path(output).samefile(path) for path in read):
            raise ValueError(f"{output} is also an input, and would be lost. Choose another name.")


def write(text: str, path: str | None) -> None:
    if path is None or path == "-":
        sys.stdout.write(text)
    else:
        Path(path).write_text(text, "utf-8", errors="backslashreplace", newline="")
        notify(f"Wrote {path}.")
