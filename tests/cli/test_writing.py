"""Every write is all or nothing, and none costs an input."""

import os
import signal
import subprocess
import sys

import pytest
from support import ROOT, SIMULATED

from ner_schemes import Estimator
from ner_schemes.writing import write_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits, links and devices")

FILES = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]
COMMAND = "from ner_schemes.cli.main import main; sys.exit(main(sys.argv[1:]))"
SAVE = "from ner_schemes import Estimator; Estimator(0, {}).save(sys.argv[1])"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))"
KILLED = f"import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); {FULL_DISK}"


def run(code, *arguments, **streams):
    command = [sys.executable, "-B", "-c", f"import sys; {code}", *map(str, arguments)]
    return subprocess.run(command, check=False, stderr=subprocess.PIPE, text=True, cwd=ROOT, **streams)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("writer", ["Estimator.save", "report", "filter", "--save", "--plot", "sample"])
def test_a_full_disk_costs_nothing_and_a_retry_works(cli, tmp_path, writer):
    Estimator(0, {}, threshold=0).save(tmp_path / "e.json")
    output = tmp_path / "out.svg"
    code, *arguments = {
        "Estimator.save": [SAVE],
        "report": [COMMAND, "report", *FILES, "-o"],
        "filter": [COMMAND, "filter", tmp_path / "e.json", FILES[1], "-o"],
        "sample": [COMMAND, "sample", FILES[1], "-o"],
    }.get(writer, [COMMAND, "calibrate", *FILES, writer])
    if writer.startswith("--"):
        pytest.importorskip("sklearn")
        pytest.importorskip("matplotlib.font_manager")  # writes its cache now, and not under the limit
    if writer != "sample":
        output.write_text("earlier")
    before = contents(tmp_path)
    failed = run(f"{FULL_DISK}; {code}", *arguments, output)
    assert (failed.returncode, contents(tmp_path)) == (1, before)
    assert all(part in failed.stderr.splitlines()[-1] for part in (str(output), "File too large"))
    if code == COMMAND:
        cli(*arguments, output)
    else:
        Estimator(0, {}).save(output)
    assert output.stat().st_size > 50


@pytest.mark.parametrize(
    ("setting", "status"), [(KILLED, -signal.SIGXFSZ), (f"import os; del os.O_TMPFILE; {FULL_DISK}", 1)]
)
def test_a_kill_or_a_system_without_unnamed_files(write, tmp_path, setting, status):
    assert run(f"{setting}; {SAVE}", write("e.json", "earlier")).returncode == status
    assert contents(tmp_path) == {"e.json": b"earlier"}


def test_links_and_permissions_stay(write, tmp_path):
    file, link = write("a", "earlier"), tmp_path / "link"
    file.chmod(0o660)
    link.symlink_to("a")
    write_file(link, b"new")
    assert (link.is_symlink(), file.read_bytes(), file.stat().st_mode & 0o777) == (True, b"new", 0o660)
    with pytest.raises(FileExistsError, match="link"):
        write_file(link, b"newer", replace=False)
    write_file(tmp_path / "b", b"first", replace=False)
    assert contents(tmp_path) == {"a": b"new", "link": b"new", "b": b"first"}
    assert (tmp_path / "b").stat().st_mode == write("usual", "").stat().st_mode


@pytest.mark.parametrize("name", ["missing/a", "missing/", "."])
def test_an_error_names_the_path_as_given(tmp_path, name):
    with pytest.raises((FileNotFoundError, IsADirectoryError)) as error:
        write_file(f"{tmp_path}/{name}", b"new")
    assert (error.value.filename, contents(tmp_path)) == (f"{tmp_path}/{name}", {})


def test_devices_and_pipes(write, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(tmp_path / "pipe", b"new", replace=False)
        assert reader.read() == b"new"
    write_file(os.devnull, b"new")
    piped = run(SAVE, "/dev/stdout", stdout=subprocess.PIPE).stdout
    with write("log", "earlier\n").open("a") as log:
        run(SAVE, "/dev/stdout", stdout=log)
    assert "intercept" in piped
    assert (tmp_path / "log").read_text() == f"earlier\n{piped}"


@pytest.mark.parametrize("name", ["a.ann", "a.txt", "config.json", "hard", "soft"])
def test_no_output_replaces_an_input(cli, write, tmp_path, name):
    annotations, text = write("a.ann", "T1\tLOC 0 4\tOslo\n"), write("a.txt", "Oslo")
    os.link(text, tmp_path / "hard")
    (tmp_path / "soft").symlink_to(annotations)
    arguments = ["report", annotations, annotations, "--id2label", write("config.json", '["O", "B-LOC"]'), "-o"]
    before = contents(tmp_path)
    assert "is also an input" in cli(*arguments, tmp_path / name, status=1)[1]
    assert contents(tmp_path) == before
    cli(*arguments, tmp_path / "another.html")
    assert "LOC" in (tmp_path / "another.html").read_text()


def test_no_output_replaces_the_key_or_another_output(cli, write, tmp_path):
    key, arguments = write("key.csv", "earlier"), ["calibrate", SIMULATED / "judged.csv", "--save"]
    assert "is also an input" in cli(*arguments, key, "--key", key, status=1)[1]
    assert "another output" in cli(*arguments, tmp_path / "a.png", "--plot", f"{tmp_path}/./a.png", status=1)[1]
    assert contents(tmp_path) == {"key.csv": b"earlier"}


def test_no_output_replaces_a_redirected_file(write):
    file = write("a.txt", "Oslo B-LOC B-LOC\n")
    with file.open() as stdin, file.open("a") as stdout:
        assert "is also an input" in run(COMMAND, "report", "-", "-o", file, stdin=stdin).stderr
        assert "standard output" in run(COMMAND, "calibrate", *FILES, "--save", file, stdout=stdout).stderr
    assert file.read_text() == "Oslo B-LOC B-LOC\n"
