"""Shows on the terminal what a slow command is doing, as in "ner-schemes: Reading the files (4 s)"."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO, cast

from ner_schemes.jobs.progress import listen_to_steps

QUIET_SECONDS = 2.0  # The line appears only after this long without any other message.
_SECONDS_BETWEEN_UPDATES = 0.25


class ProgressLine:
    """Keeps one line of progress at the bottom of the terminal.

    It stands in for standard error while the command runs. So it can erase itself before a warning is printed, and
    it stays away while a progress bar of the library is on the screen.
    """

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._step = "Working"
        self._started = self._last_message = time.monotonic()
        self._shown = ""
        self._is_line_free = True  # False while another writer has left the cursor in the middle of a line
        self._lock = threading.Lock()
        self._stopped = threading.Event()

    def set_step(self, step: str) -> None:
        self._step = step

    def keep_updating(self) -> None:
        """Redraw the line until `stop` is called. This runs in a thread of its own."""
        while not self._stopped.wait(_SECONDS_BETWEEN_UPDATES):
            with self._lock:
                now = time.monotonic()
                is_quiet = self._is_line_free and now - self._last_message >= QUIET_SECONDS
                if is_quiet and not self._stopped.is_set():
                    self._draw(f"ner-schemes: {self._step} ({now - self._started:.0f} s)")

    def stop(self) -> None:
        """Erase the line, and do not show it again."""
        with self._lock:
            self._stopped.set()
            self._draw("")

    def write(self, text: str) -> int:
        """Pass on what is written to standard error, after erasing the line."""
        with self._lock:
            self._draw("")
            if text:
                self._is_line_free = text.endswith(("\n", "\r"))
                self._last_message = time.monotonic()
            return self._terminal.write(text)

    def __getattr__(self, name: str) -> Any:
        """Pass any other attribute of a stream, such as `flush`, on to the terminal."""
        return getattr(self._terminal, name)

    def _draw(self, line: str) -> None:
        """Replace the progress line on the screen. An empty line erases it."""
        if line != self._shown:
            self._terminal.write(f"\r{' ' * len(self._shown)}\r{line}")
            self._terminal.flush()
            self._shown = line


@contextmanager
def show_progress(is_enabled: bool) -> Iterator[ProgressLine]:
    """Show the progress of the block if standard error is a terminal. Logs and pipes get nothing."""
    line = ProgressLine(sys.stderr)
    if not is_enabled or sys.stderr is None or not sys.stderr.isatty():
        yield line
        return
    threading.Thread(target=line.keep_updating, daemon=True).start()
    try:
        with redirect_stderr(cast(TextIO, line)), listen_to_steps(line.set_step):
            yield line
    finally:
        line.stop()
