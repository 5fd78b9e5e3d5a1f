"""The Space folder, the wheel and a git install, each used where the checkout cannot be imported."""

import html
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

import ner_schemes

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


@pytest.fixture
def hub(tmp_path):
    """Serves a static Space on loopback; gives its address, the requests that it got and its folder."""
    space, requests = tmp_path / "hub/spaces/someone/ner_schemes_metric/resolve/main", []
    subprocess.run(
        [sys.executable, ROOT / "scripts/build_space.py", "--static", space, "--user", "someone"], check=True
    )

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "hub")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests, space
        server.shutdown()


LOAD = "import evaluate, pickle, sys\nmetric = evaluate.load('someone/ner_schemes_metric')\n"
WHOLE_LIBRARY = f"""
assert all(hasattr(metric, name) and name in dir(metric) for name in {ner_schemes.__all__})
files = metric.read_files(*[{str(ROOT / "examples")!r} + f"/{{side}}.conll" for side in ("references", "predictions")])
found = metric.errors(**files.sides)
comparison = metric.compare(dict(a=files.predictions, b=files.references), files.references)
assert "<style>" in metric.report_page(found, "Title")
metric.add_batch(**files.sides)
open("kept.pickle", "wb").write(pickle.dumps([files, found, comparison, metric.count(**files.sides), metric]))
"""
UNPICKLE = """
import evaluate.loading, pickle
evaluate.loading.init_dynamic_modules()
files, found, comparison, counts, metric = pickle.load(open("kept.pickle", "rb"))
assert metric.compute() == counts.scores() == found.result == metric.score(**files.sides)
print(metric.format_report(comparison))
"""


def test_loading_from_a_hub(python, hub, tmp_path):
    address, requests, space = hub
    alone = "import importlib.util\nassert not importlib.util.find_spec('ner_schemes')\n"
    assert "50.00%" in python("-c", alone + LOAD + USE + WHOLE_LIBRARY, HF_ENDPOINT=address)
    assert len(requests) <= 6
    assert "Systems by" in python("-c", UNPICKLE)

    (tmp_path / "ner_schemes.py").write_text("raise ImportError('another version, which must be left alone')")
    offline = {"HF_ENDPOINT": address, "HF_EVALUATE_OFFLINE": "1", "HF_HUB_OFFLINE": "1"}
    requests.clear()
    python("-c", LOAD + WHOLE_LIBRARY + "assert 'ner_schemes' not in sys.modules", **offline)
    assert requests == []
    again = subprocess.run([sys.executable, ROOT / "scripts/build_space.py", space], capture_output=True, text=True)
    assert "already holds files" in again.stderr


def test_the_bundle_holds_all_that_it_imports_and_neither_face(hub):
    bundle = (hub[2] / "ner_schemes_library.py").read_text("utf-8")
    paths = re.findall(r'^if MODULE == "(.*?)(?:/__init__)?\.py":', bundle, re.MULTILINE)
    modules = {path.replace("/", ".") for path in paths}
    assert set(re.findall(r"^ +from (ner_schemes\S*) import", bundle, re.MULTILINE)) <= modules
    assert not [name for name in modules if re.match(r"ner_schemes\.(cli|web|jobs|__main__)", name)]


def test_corpora_pass_between_the_hubs_copy_and_an_installed_one(python, hub):
    program = """
import ner_schemes
for one, other in ((metric, ner_schemes), (ner_schemes, metric)):
    references = one.Corpus([[(0, 2, "X")], []], ["Al", "Bo"], ids=[1, 2])
    assert other.score(predictions=references[::-1], references=references)["overall_f1"] == 1
assert metric.Corpus is not ner_schemes.Corpus
"""
    python("-c", LOAD + program, HF_ENDPOINT=hub[0], PYTHONPATH=str(ROOT))


def test_the_static_card_runs_as_it_stands_and_its_links_lead_somewhere(python, hub):
    address, _, space = hub
    page, readme = ((space / name).read_text("utf-8") for name in ("index.html", "README.md"))
    assert "sdk: static\napp_file: index.html\n" in readme
    assert not (space / "app.py").exists()
    assert "description: >-" in readme
    assert all((space / path).is_file() for path in re.findall(r"\]\((?!https:)([^)#]*)", readme))
    card, *manual = page.split("<details>")
    (inputs,) = [section for section in manual if section.startswith("<summary>Inputs")]
    blocks = re.findall(r'<code class="language-python">(.*?)</code>', card + inputs, re.DOTALL)
    assert len(blocks) > 4
    python("-c", html.unescape("\n".join(blocks)), HF_ENDPOINT=address)
    links = re.findall(r'href="(?!data:|https:)([^"]*)"', page)
    assert len(links) > 10
    assert {link[1:] for link in links} <= set(re.findall(r' id="([^"]*)"', page))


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
    assert "50.00%" in python(
        "-c", "import evaluate, ner_schemes_metric as m\nmetric = evaluate.load(m.__file__)" + USE
    )
    assert "<style>" in python(tmp_path / "venv/bin/ner-schemes", "report", *[ROOT / "examples/references.conll"] * 2)
