import json
import os
import tempfile
from pathlib import Path

import pytest
from support import ROOT

# Set before the libraries are imported: they would otherwise call out, and write to the user's caches.
os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HUB_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False")
_caches = tempfile.TemporaryDirectory()
os.environ.update(HF_MODULES_CACHE=f"{_caches.name}/modules", HF_METRICS_CACHE=f"{_caches.name}/metrics")
# Printed output is wrapped at COLUMNS, which pytest-xdist's workers inherit from readline.
os.environ.pop("COLUMNS", None)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail tests that lack a package, a browser or the corpora")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


@pytest.fixture
def load():
    import evaluate

    return lambda **options: evaluate.load(str(ROOT / "ner_schemes_metric.py"), **options)


@pytest.fixture
def metric(load):
    return load()


@pytest.fixture(scope="session")
def corpora():
    """The public corpora, which are kept outside the repository."""
    folder = os.environ.get("NER_SCHEMES_CORPORA")
    if not folder:
        pytest.skip("set NER_SCHEMES_CORPORA to the folder of public corpora")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Runs a command; returns its output, parsed if it is JSON, and its notices."""
    from ner_schemes.cli.main import main

    def run(*arguments, status=0):
        returned = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert returned == status, err
        assert not (status and out)
        return (json.loads(out) if "json" in arguments and not status else out), err

    return run


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str | bytes) else "".join(json.dumps(each) + "\n" for each in content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    from tiny import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("model"))
