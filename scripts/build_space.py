"""Writes a self-contained Hugging Face Space folder: python scripts/build_space.py DIR

evaluate.load fetches only the flat siblings that the metric script imports by name. So each module that the metric
needs is also written as a flat file, with its imports rewritten, and the script names them all.
"""

import argparse
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCRIPT = "ner_schemes_metric.py"
COPIED = ("README.md", "LICENSE", "app.py", "ner_schemes", "docs", "examples")
APP_REQUIREMENTS = ("scikit-learn", "matplotlib")  # a Space installs Gradio itself, from the card's sdk_version

_IMPORT = re.compile(r"^( *)from (ner_schemes(?:\.\w+)+) import", re.MULTILINE)
_ANY_IMPORT = re.compile(r"^\s*(from|import) ner_schemes\b.*", re.MULTILINE)


def flat_sources() -> dict[str, str]:
    """The script and every module that it leads to, by flat name."""
    sources: dict[str, str] = {}
    waiting = [Path(SCRIPT).stem]
    for module in waiting:
        path = ROOT / f"{module.replace('.', '/')}.py"
        source = path.read_text("utf-8")
        waiting += sorted({match[2] for match in _IMPORT.finditer(source)}.difference(waiting))
        source = _IMPORT.sub(lambda match: f"{match[1]}from .{match[2].replace('.', '_')} import", source)
        if stray := _ANY_IMPORT.search(source):
            raise SystemExit(f"{path}: the Hub cannot load `{stray[0].strip()}`. Import names from a module.")
        sources[module.replace(".", "_")] = source
    return sources


def build(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SystemExit(f"{target} already holds files. Remove it or name a new folder.")
    if any(target.resolve().is_relative_to(ROOT / name) for name in COPIED):
        raise SystemExit(f"{target} lies inside what is copied. Name a folder elsewhere.")
    modules = flat_sources()
    script = modules.pop(Path(SCRIPT).stem)
    siblings = "".join(f"from .{name} import __name__ as _\n" for name in modules)
    script += f"\n\n# evaluate.load downloads only the siblings named in this file.\n{siblings}"

    target.mkdir(parents=True, exist_ok=True)
    for name, source in {**modules, Path(SCRIPT).stem: script}.items():
        (target / f"{name}.py").write_text(source, "utf-8")
    for name in COPIED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, target)
    requirements = [*(ROOT / "requirements.txt").read_text("utf-8").splitlines(), *APP_REQUIREMENTS]
    (target / "requirements.txt").write_text("\n".join(requirements) + "\n", "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a folder that is ready for `hf upload`.")
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    folder = parser.parse_args().folder
    build(folder)
    print(f"Wrote {folder}. Publish it with: hf upload YOUR_NAME/ner_schemes_metric {folder} . --repo-type space")
