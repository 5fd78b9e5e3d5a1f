"""The command line as a process: signals, pipes and closed streams."""

import os
import signal
import subprocess
import sys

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
