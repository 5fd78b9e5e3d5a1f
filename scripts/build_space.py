"""Writes a Hugging Face Space folder that serves the metric: python scripts/build_space.py [--static] DIR"""

import argparse
import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
METRIC = "ner_schemes_metric"
LIBRARY = "ner_schemes_library"
COPIED = ("LICENSE", "docs", "examples")
FOR_THE_APP = ("app.py", "ner_schemes")
NOT_BUNDLED = ("__main__", "cli", "jobs", "web")  # the metric never runs them, so its users need not read them
# A Space installs Gradio itself, from the card's sdk_version.
APP_REQUIREMENTS = ("scikit-learn", "matplotlib", "markdown-it-py", "python-calamine", "XlsxWriter")
SCRIPT = f'''"""Named-entity scoring under the four SemEval-2013 schemes. All of its code is in {LIBRARY}.py."""

from .{LIBRARY} import public_names

globals().update(public_names("{METRIC}"))
'''


def library_source() -> str:
    """Join the library's modules into one file, each under a condition that the loader selects it by."""
    parts = [(ROOT / "scripts/hub_loader.py").read_text("utf-8")]
    package = ROOT / "ner_schemes"
    modules = (
        each for each in package.rglob("*.py") if Path(each.relative_to(package).parts[0]).stem not in NOT_BUNDLED
    )
    for path in [ROOT / f"{METRIC}.py", *sorted(modules)]:
        source = re.sub(r"^(?=.)", "    ", path.read_text("utf-8").strip() or "pass", flags=re.MULTILINE)
        parts.append(f'if MODULE == "{path.relative_to(ROOT).as_posix()}":\n{source}\n')
    return "\n\n".join(parts)


def space_readme(name: str, is_static: bool) -> str:
    """Make the Space's README from the metric card, with the Space's name and with links that work from the top."""
    card = (ROOT / "docs/card.md").read_text("utf-8")
    card = card.replace(f'"./{METRIC}.py"', f'"{name}"')
    card = re.sub(r"\]\((?!https:)", "](docs/", card)
    if is_static:
        card = re.sub(r"^(sdk_version|python_version): .*\n", "", card, flags=re.MULTILINE)
        card = card.replace("sdk: gradio", "sdk: static", 1).replace("app_file: app.py", "app_file: index.html", 1)
    return card


def build(target: Path, is_static: bool, name: str) -> None:
    """Write the Space called `name` into the folder `target`, which must be new or empty."""
    copied = COPIED if is_static else COPIED + FOR_THE_APP
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise SystemExit(f"{target} already holds files. Remove it or name a new folder.")
    if any(target.resolve().is_relative_to(ROOT / each) for each in (*COPIED, *FOR_THE_APP)):
        raise SystemExit(f"{target} lies inside what is copied. Name a folder elsewhere.")
    requirements = (ROOT / "requirements.txt").read_text("utf-8")
    files = {f"{METRIC}.py": SCRIPT, f"{LIBRARY}.py": library_source()}
    if is_static:
        sys.path.insert(0, str(ROOT))
        from ner_schemes.web.card import card_page

        files["index.html"] = card_page(ROOT, name)
    else:
        requirements += "".join(f"{each}\n" for each in APP_REQUIREMENTS)
    files |= {"README.md": space_readme(name, is_static), "requirements.txt": requirements}

    target.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        (target / file).write_text(text, "utf-8", newline="\n")
    for each in copied:
        if (ROOT / each).is_dir():
            shutil.copytree(ROOT / each, target / each, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / each, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a folder that is ready for `hf upload`.")
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--static", action="store_true", help="a free Space with the card as its page, and no app")
    parser.add_argument("--user", default="YOUR_NAME", help="the account that the card names")
    arguments = parser.parse_args()
    space = f"{arguments.user}/{METRIC}"
    build(arguments.folder, arguments.static, space)
    print(f"Wrote {arguments.folder}. Publish it with: hf upload {space} {arguments.folder} . --repo-type space")
