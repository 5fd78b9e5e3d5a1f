"""Writes a self-contained Hugging Face Space folder: python scripts/build_space.py DIR

evaluate.load fetches only the flat siblings that the metric script imports by name. So each module of the packages
that the metric needs is also written as a flat file, with its imports rewritten, and the script names them all.
"""

import argparse
import re
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCRIPT = "ner_schemes_metric.py"
HUB_PACKAGES = ("core", "hf")
COPIED = ("README.md", "LICENSE", "app.py", "ner_schemes", "docs", "examples")
APP_REQUIREMENTS = ("scikit-learn", "matplotlib")  # a Space installs Gradio itself, from the card's sdk_version

_PACKAGE_IMPORT = re.compile(rf"^(\s*)from ner_schemes\.({'|'.join(HUB_PACKAGES)})\.(\w+) import", re.MULTILINE)
_ANY_IMPORT = re.compile(r"^\s*(from|import) ner_schemes\b.*", re.MULTILINE)


def flat_source(path: Path) -> str:
    source = _PACKAGE_IMPORT.sub(r"\1from .ner_schemes_\2_\3 import", path.read_text("utf-8"))
    if stray := _ANY_IMPORT.search(source):
        raise SystemExit(f"{path}: the Hub cannot load `{stray[0].strip()}`. Import from a module of {HUB_PACKAGES}.")
    return source


def build(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SystemExit(f"{target} already holds files. Remove it or name a new folder.")
    if any(target.resolve().is_relative_to(ROOT / name) for name in COPIED):
        raise SystemExit(f"{target} lies inside what is copied. Name a folder elsewhere.")
    modules = {
        f"ner_schemes_{package}_{path.stem}": flat_source(path)
        for package in HUB_PACKAGES
        for path in sorted((ROOT / "ner_schemes" / package).glob("[!_]*.py"))
    }
    siblings = "".join(f"from .{name} import __name__ as _\n" for name in modules)
    script = (
        f"{flat_source(ROOT / SCRIPT)}\n\n# evaluate.load downloads only the siblings named in this file.\n{siblings}"
    )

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
