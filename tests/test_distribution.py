"""The Space folder, the wheel and a git install, each used where the checkout cannot be imported."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import ROOT

LEFT_OUT = re.compile(
    "ner_schemes|__editable__|torch|transformers|spacy|sklearn|scikit|gradio|matplotlib|dask|accelerate"
)
USE = """
sides = {"predictions": [["O", "O", "B-LOC"]], "references": [["B-LOC", "I-LOC", "I-LOC"]]}
assert metric.compute(**sides, mode="token", confidence_level=0.9)["overall_f1_macro"] == 0.5
dataset = metric.create_dataset(sides["references"], ["New New York"], [metric.Entity("LOC", "A place")])
print(metric.format_report(metric.evaluate_model(lambda text: [(8, 12, "LOC")], dataset)))
"""


@pytest.fixture
def python(tmp_path):
    """Runs a new venv's Python, which has the dependencies but neither this project nor its extras."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    packages = next((tmp_path / "venv").glob("lib/*/site-packages"))
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not LEFT_OUT.match(path.name):
            (packages / path.name).symlink_to(path)
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH" and not name.startswith("HF_M")}

    def run(*arguments, **variables):
        environment = clean | {"HF_HOME": str(tmp_path / "home")} | variables
        return subprocess.check_output(
            [tmp_path / "venv/bin/python", *arguments], cwd=tmp_path, env=environment, text=True
        )

    return run


def test_loading_from_a_hub(python, tmp_path):
    space = tmp_path / "hub/spaces/someone/ner_schemes_metric/resolve/main"
    subprocess.run([sys.executable, ROOT / "scripts/build_space.py", space], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "hub")) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        program = "import evaluate, importlib.util\nassert not importlib.util.find_spec('ner_schemes')\n"
        program += "metric = evaluate.load('someone/ner_schemes_metric')" + USE
        try:
            assert "0.5000" in python("-c", program, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}")
        finally:
            hub.shutdown()
    again = subprocess.run([sys.executable, ROOT / "scripts/build_space.py", space], capture_output=True, text=True)
    assert "already holds files" in again.stderr


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installing(python, tmp_path, route):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*venv*", "*.egg-info", "__pycache__"))
    offline = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
    if route == "wheel":
        python("-m", "pip", "wheel", *offline, source)
        target = next(tmp_path.glob("*.whl"))
    else:
        for command in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", "Test"],
        ):
            subprocess.run(["git", *command], cwd=source, check=True)
        target = f"git+{source.as_uri()}"
    python("-m", "pip", "install", *offline, target)
    shutil.rmtree(source)
    assert "0.5000" in python(
        "-c", "import evaluate, ner_schemes_metric as m\nmetric = evaluate.load(m.__file__)" + USE
    )
    assert "<style>" in python(tmp_path / "venv/bin/ner-schemes", "report", *[ROOT / "examples/references.conll"] * 2)
