"""Runs the manual: pycon blocks as doctests, console blocks as commands, and the notebook in a real kernel."""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT, SCHEMES

import ner_schemes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def save_files_shown(page):
    """Saves each block whose paragraph ends with a file's name, and gives the names."""
    shown = re.findall(
        r"`(\w+\.\w+)`:\n\n```(?:text|json)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    for name, content in shown:
        Path(name).write_text(content, "utf-8")
    return [name for name, _ in shown]


def for_pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "ner_schemes_metric.py", tmp_path)
    monkeypatch.chdir(tmp_path)


@for_pages_with("pycon")
def test_python_sessions(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert attempted
    assert not failed


@for_pages_with("console")
def test_commands(page, capsys):
    from ner_schemes.cli.main import main

    save_files_shown(page)
    for session in re.split(r"^\$ ner-schemes ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, expected = session.split("\n", 1)
        assert main(shlex.split(command)) == 0
        output = capsys.readouterr().out
        assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output


def test_the_readmes_trainer_lines(tiny_model, metric):
    """The python blocks of the guides are run beside their subjects: training, rewards and seqeval."""
    import transformers

    with_python = {page.name for page in PAGES if blocks(page, "python")}
    assert with_python == {"README.md", "training.md", "rewards.md", "migrating.md"}
    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_model)
    arguments = transformers.TrainingArguments("output", use_cpu=True)
    (block,) = blocks(ROOT / "README.md", "python")
    exec(block, names := {"Trainer": transformers.Trainer, "model": model, "args": arguments, "metric": metric})
    logged = names["trainer"].evaluate([{"input_ids": [2, 5, 3], "labels": [-100, 1, -100]}])
    assert {"eval_f1", "eval_partial_f1"} <= logged.keys()


def test_the_notebook():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read("examples/walkthrough.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=120, resources={"metadata": {"path": "examples"}}).execute()
    shown = "".join(
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", ())
    )
    for expected in ("98.85%", "Hypatia", "significantly better", "fixed 28"):
        assert expected in shown


def test_the_page_of_options_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts/write_options_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page_text"](), "Run python scripts/write_options_page.py"


def test_the_api_reference_lists_every_public_name():
    import ner_schemes_metric

    listed = re.findall(r"^::: \w+\.(\w+)", (ROOT / "docs/reference/api.md").read_text("utf-8"), re.MULTILINE)
    assert set(listed) == {*ner_schemes.__all__, *ner_schemes_metric.__all__, "seqeval"}


def test_every_page_is_in_the_index_and_in_the_sites_navigation():
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]}
    assert set(re.findall(r"\]\((.*?\.md)\)", (ROOT / "docs/index.md").read_text("utf-8"))) == pages - {"index.md"}
    assert set(re.findall(r'"(\S*\.md)"', (ROOT / "zensical.toml").read_text("utf-8"))) == pages


def test_the_cards_published_scores(corpora):
    card = (ROOT / "docs/card.md").read_text("utf-8")
    entries = list((corpora / "wnut17/submissions").iterdir())
    assert len(entries) == 4
    for entry in entries:
        result = ner_schemes.score(**ner_schemes.read_files(corpora / "wnut17/emerging.test.annotated", entry).sides)
        assert " | ".join(f"{100 * result[scheme]['f1']:.2f}" for scheme in SCHEMES) in card


def test_the_tutorials_command_writes_a_file_like_its_saved_copy(tiny_model, cli):
    (command,) = re.findall(r"^ner-schemes (.*)", "".join(blocks(ROOT / "docs/tutorial.md", "sh")), re.MULTILINE)
    cli(*[tiny_model if word == "dslim/bert-base-NER" else word for word in shlex.split(command)])
    written, saved = ner_schemes.read_file("bert.jsonl"), ner_schemes.read_file("examples/bert.jsonl")
    assert list(zip(written.ids, written.texts)) == list(zip(saved.ids, saved.texts))
    assert {tuple(span) for spans in written for span in spans} == {tuple(span) for spans in saved for span in spans}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.is_file()
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_common_layouts_hold_the_same_entities():
    common = save_files_shown(ROOT / "docs/reference/formats.md")
    assert len(common) == 7
    for name in common:
        strict = ner_schemes.score(**ner_schemes.read_files("spans.jsonl", name).sides)["strict"]
        assert (strict["correct"], strict["f1"]) == (2, 1), name


def test_the_table_of_formats_lists_every_format():
    from ner_schemes.formats.read_file import FORMATS

    cells = re.findall(r"^\| \[(`.*?)\]", (ROOT / "docs/reference/formats.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", "".join(cells))) == sorted(FORMATS)
