"""Runs the manual: pycon blocks as doctests, console blocks as commands, and python blocks beside a real model."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT

import ner_schemes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


def for_pages_with(language, but=()):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language) and page.name not in but], ids=lambda page: page.name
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


@for_pages_with("python", but=("moving.md", "language-models.md"))  # test_seqeval.py and test_rewards.py run those
def test_trainer_lines(page, tiny_model, metric):
    import transformers

    model = transformers.AutoModelForTokenClassification.from_pretrained(tiny_model)
    arguments = transformers.TrainingArguments("output", use_cpu=True)
    for block in blocks(page, "python"):
        names = {"Trainer": transformers.Trainer, "model": model, "args": arguments, "metric": metric}
        exec(block, names := names | {"name": tiny_model})
        assert "eval_strict_f1" in names["trainer"].evaluate([{"input_ids": [2, 5, 3], "labels": [-100, 1, -100]}])


def test_the_tutorials_command_writes_a_file_like_its_saved_copy(tiny_model, cli):
    (command,) = re.findall(r"^ner-schemes (.*)", "".join(blocks(ROOT / "docs/tutorial.md", "sh")), re.MULTILINE)
    cli(*[tiny_model if word == "dslim/bert-base-NER" else word for word in shlex.split(command)])
    written, saved = ner_schemes.read_file("bert.jsonl"), ner_schemes.read_file("examples/bert.jsonl")
    assert list(zip(written.ids, written.texts)) == list(zip(saved.ids, saved.texts))
    assert {tuple(span) for spans in written for span in spans} == {tuple(span) for spans in saved for span in spans}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.is_file()
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_common_layouts_hold_the_same_entities():
    *common, _needs_options = save_files_shown(ROOT / "docs/formats.md")
    assert len(common) == 7
    for name in common:
        strict = ner_schemes.score(**ner_schemes.read_files("spans.jsonl", name).sides)["strict"]
        assert (strict["correct"], strict["f1"]) == (2, 1), name


def test_the_table_of_formats_lists_every_format():
    from ner_schemes.formats.read_file import FORMATS

    cells = re.findall(r"^\| \[(`.*?)\]", (ROOT / "docs/formats.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", "".join(cells))) == sorted(FORMATS)
