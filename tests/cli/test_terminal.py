"""The command line as a process: signals, pipes and closed streams."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals, named pipes and sh")

TAGGED = "Ada B-PER\nwrote O\n"
COMMAND = [sys.executable, "-m", "ner_schemes"]


def in_shell(line, folder):
    return subprocess.run(["sh", "-c", f'"$@" {line}', "sh", *COMMAND], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("waits_for", ["-", "pipe"])
def test_ctrl_c_stops_a_command_that_waits_for_its_input(write, tmp_path, waits_for):
    os.mkfifo(tmp_path / "pipe")
    arguments = [*COMMAND, "score", write("a.conll", TAGGED), waits_for]

    def hear_ctrl_c():  # a test run in the background inherits a signal that is ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, cwd=tmp_path, preexec_fn=hear_ctrl_c, **pipes) as process:
        try:
            with process.stdin if waits_for == "-" else (tmp_path / "pipe").open("wb") as stream:
                stream.write(TAGGED.encode() * 20_000)  # more than a pipe holds, so the command is reading by now
                stream.flush()
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.2)
                process.send_signal(signal.SIGINT)
                assert process.wait(10) == 130
            assert process.stderr.read() == b""
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score a.conll a.conll >&-", "Standard output is closed"),
        ("convert a.conll >&-", "Standard output is closed"),
        ("score a.conll - <&-", "Standard input is closed"),
        pytest.param(
            "score a.conll a.conll >/dev/full",
            "No space left",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full"),
        ),
    ],
)
def test_a_stream_that_cannot_be_used_gives_one_line(write, tmp_path, line, message):
    write("a.conll", TAGGED)
    done = in_shell(line, tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and message in done.stderr


def test_a_closed_stream_that_is_not_needed_does_no_harm(write, tmp_path):
    write("a.conll", TAGGED)
    assert in_shell("convert a.conll -o b.jsonl >&-", tmp_path).returncode == 0
    assert "Ada wrote" in (tmp_path / "b.jsonl").read_text()
    done = in_shell("score a.conll missing.conll 2>&-", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")


def on_a_terminal(*arguments, react=lambda shown: None, **variables):
    """Runs a command with both output streams on a terminal, and returns what it shows. Progress shows at once."""
    import pty

    ours, theirs = pty.openpty()
    script = "from ner_schemes.cli import main, progress; progress.QUIET_SECONDS = 0; raise SystemExit(main.main())"
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment), os.fdopen(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux raises this when the other end is closed
            while piece := screen.read(4096):
                shown += piece
                react(shown)
    return shown.decode()


def test_colour_is_used_only_on_a_terminal_and_adds_no_information(write, cli):
    path = write("a.conll", "Ada B-PER B-LOC\nwrote O O\n")
    coloured, plain = (on_a_terminal("errors", path, NO_COLOR=value).partition("The strict")[2] for value in ("", "1"))
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert "\x1b" not in plain + cli("errors", path)[0]


def test_a_slow_command_shows_its_step_on_a_terminal_and_then_erases_it(write, tmp_path):
    pipe = tmp_path / "slow"
    os.mkfifo(pipe)
    contents = [TAGGED]

    def send_once_progress_shows(shown):
        if b"Reading" in shown and contents:
            pipe.write_text(contents.pop())

    shown = on_a_terminal("score", write("a.conll", TAGGED), pipe, react=send_once_progress_shows)
    assert re.search(r"\rner-schemes: Reading the files \(\d+ s\).*\r +\rThe strict F1 is 100.00%", shown)


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limit on the size of files")
def test_a_full_disk_is_noticed_without_buffering(write, tmp_path):
    write("a.conll", (TAGGED + "\n") * 500)
    line = 'ulimit -f 1; PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1 "$@" convert a.conll > out.jsonl'
    done = subprocess.run(["sh", "-c", line, "sh", *COMMAND], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "File too large" in done.stderr
