"""Scores the rows of several processes. Each counts its own, and they exchange the counts as JSON.

`compute` is a collective call: the nth of each process belong together, and it succeeds in all or fails in all.
"""

import dataclasses
import json
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from datasets.utils.filelock import FileLock, Timeout

from ner_schemes.align.batches import Batch
from ner_schemes.checks import invalid, whole_number
from ner_schemes.messages import InputError, Setting, collect_warnings
from ner_schemes.options import WORD, Options
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.intervals import SentenceCounts
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import STATES
from ner_schemes.writing import write_file

Gather = Callable[[str], list[str]]  # takes this process's message, and gives those of all the processes
Rows = Callable[[], tuple[list[Batch], Options]]

_POLL_SECONDS = 0.01
# For each seat, and not for each metric, since a program may load a new metric for every round.
_calls_begun: Counter[Path] = Counter()
_calls_ended: Counter[Path] = Counter()


def check_process_options(
    num_process: Any = 1,
    process_id: Any = 0,
    timeout: Any = 100,
    keep_in_memory: Any = False,
    experiment_id: Any = None,
    **_: Any,
) -> None:
    """Of evaluate's own keywords."""
    whole_number("process_id", process_id, 0, whole_number("num_process", num_process, 1) - 1)
    if num_process == 1:
        return
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout > 0:
        raise invalid("timeout", "a positive number of seconds", timeout)
    if keep_in_memory:
        raise InputError("Several processes cannot share their memory. Leave out ", Setting("keep_in_memory"), ".")
    if not experiment_id and not _is_torch_running(num_process):
        raise InputError(
            f"Nothing tells which {num_process} processes belong together. Give them all an ",
            Setting("experiment_id"),
            " that no other run uses, or load the metric after torch.distributed has started with that world size.",
        )


def gather_for(folder: Path, process_id: int, num_process: int, timeout: float) -> Gather:
    if _is_torch_running(num_process):
        return _gather_through_torch
    return _SharedFolder(folder, process_id, num_process, timeout).gather


def score_together(rows: Rows, process_id: int, gather: Gather) -> Result | None:
    """Process 0 gets the result for the rows of all. The others work it out too, so as to fail where it does."""
    parts = _counts_of_all(rows, process_id, gather)
    if {part.unit == WORD for part in parts} == {True, False}:  # in one process, any mention settles it for all rows
        parts = _counts_of_all(rows, process_id, gather, match="words")
    if not parts:
        raise InputError(NO_INPUT)
    if process_id == 0:
        return add_up(parts).scores()
    with collect_warnings():
        add_up(parts).scores()
    return None


def _counts_of_all(rows: Rows, process_id: int, gather: Gather, match: str | None = None) -> list[Counts]:
    """Of the processes that have rows, in their order."""
    try:
        batches, options = rows()
        options = options.updated(match=options.match or match)
        settings = options.signature(resample=options.resample, flat=options.flat, match=options.match)
        counts = _as_plain(count_batches(batches, options)) if batches else None
        own = json.dumps({"process": process_id, "settings": settings, "counts": counts})
    except Exception as error:  # the others are waiting, and must learn of it
        gather(json.dumps({"process": process_id, "error": str(error) or type(error).__name__}))
        raise
    messages = sorted(map(json.loads, gather(own)), key=lambda message: message["process"])
    if [message["process"] for message in messages] != list(range(len(messages))):
        raise InputError("Two processes have the same ", Setting("process_id"), ". Give each its rank.")
    for number, message in enumerate(messages):
        if "error" in message:
            raise InputError(f"Process {number} could not count its rows: {message['error']}")
        if message["settings"] != settings:
            raise InputError(
                f"Process {number} has the options {message['settings']}, but process {process_id} has {settings}. "
                "Give the same in all."
            )
    return [_from_plain(message["counts"], options) for message in messages if message["counts"]]


def _as_plain(counts: Counts) -> dict[str, Any]:
    plain = {field.name: getattr(counts, field.name) for field in dataclasses.fields(counts)}
    plain.update(options=None, tally=counts.tally.tolist(), written_types=sorted(counts.written_types))
    if counts.coverage:
        plain["coverage"] = _as_plain(counts.coverage)
    if entities := counts.by_sentence:
        arrays = [entities.sentence.tolist(), entities.type.tolist(), entities.state.tolist()]
        plain["by_sentence"] = [*arrays, entities.document_names()]
    return plain


def _from_plain(plain: dict[str, Any], options: Options) -> Counts:
    counts = Counts(**plain)
    counts.options = options
    counts.types, counts.written_types = tuple(counts.types), frozenset(counts.written_types)
    counts.tally = np.array(plain["tally"], np.int64).reshape(-1, STATES)
    if plain["coverage"]:
        counts.coverage = _from_plain(plain["coverage"], options.nested())
    if plain["by_sentence"]:
        sentence, kind, state = (np.array(each, np.int64) for each in plain["by_sentence"][:3])
        counts.by_sentence = SentenceCounts(sentence, kind, state, plain["by_sentence"][3])
    return counts


def _is_torch_running(world_size: int) -> bool:
    group = sys.modules.get("torch.distributed")
    return bool(group and group.is_available() and group.is_initialized() and group.get_world_size() == world_size)


def _gather_through_torch(message: str) -> list[str]:
    """As bytes in tensors, since all_gather_object would unpickle what it receives."""
    import torch
    from torch import distributed

    backends = dict(each.split(":") for each in distributed.get_backend_config().split(","))  # "cpu:gloo,cuda:nccl"
    device = "cpu" if "cpu" in backends else next(iter(backends))

    def of_all(own: Any) -> list[Any]:
        tensors = [torch.empty_like(own, device=device) for _ in range(distributed.get_world_size())]
        distributed.all_gather(tensors, own.to(device))
        return [each.cpu() for each in tensors]

    content = message.encode()
    longest = max(int(size) for size in of_all(torch.tensor([len(content)])))
    padded = torch.frombuffer(bytearray(content.ljust(longest)), dtype=torch.uint8)  # JSON may end in spaces
    return [each.numpy().tobytes().decode() for each in of_all(padded)]


@dataclasses.dataclass
class _SharedFolder:
    """Each process leaves a letter, and process 0 replies to each with all of them.

    A sender locks its letter while it waits, so one that a crashed run has left is unlocked and never read.
    """

    folder: Path
    process_id: int
    num_process: int
    timeout: float

    def gather(self, message: str) -> list[str]:
        seat = self.folder / f"{self.process_id}.seat"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(str(seat)).acquire(timeout=0)
        except Timeout:
            raise _needs_new_name(f"Another run is already process {self.process_id} in {self.folder}.") from None
        with held:
            if _calls_begun[seat] != _calls_ended[seat]:
                raise _needs_new_name("An earlier compute was broken off, so the processes are out of step.")
            _calls_begun[seat] += 1
            call = _calls_begun[seat]
            messages = self._send(message, call) if self.process_id else self._collect(message, call)
            _calls_ended[seat] += 1
            return messages

    def _send(self, message: str, call: int) -> list[str]:
        letter = self.folder / f"{call}-{self.process_id}-{uuid.uuid4().hex}.letter"
        lock, reply = letter.with_suffix(".lock"), letter.with_suffix(".reply")
        try:
            with FileLock(str(lock)):
                write_file(letter, message.encode())
                self._wait(reply.exists)
                return reply.read_text("utf-8").splitlines()
        finally:
            for path in (letter, lock, reply):
                path.unlink(missing_ok=True)

    def _collect(self, message: str, call: int) -> list[str]:
        letters: dict[Path, str] = {}

        def have_all_come() -> bool:
            for letter in filter(_is_awaited, set(self.folder.glob(f"{call}-*.letter")) - set(letters)):
                with suppress(FileNotFoundError):  # its sender has just stopped waiting
                    letters[letter] = letter.read_text("utf-8")
            return len(letters) >= self.num_process - 1

        self._wait(have_all_come)
        messages = [message, *letters.values()]
        for letter in letters:
            write_file(letter.with_suffix(".reply"), "\n".join(messages).encode())
        return messages

    def _wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self.timeout
        while not is_done():
            if time.monotonic() > deadline:
                raise _needs_new_name(
                    f"Process {self.process_id} waited {self.timeout} s for the others. Each must call compute equally "
                    "often, with the same ",
                    Setting("cache_dir"),
                    ", and none may restart alone. ",
                    Setting("timeout"),
                    " sets the wait.",
                )
            time.sleep(_POLL_SECONDS)


def _is_awaited(letter: Path) -> bool:
    try:
        with FileLock(str(letter.with_suffix(".lock")), timeout=0):
            return False
    except Timeout:
        return True


def _needs_new_name(*problem: str | Setting) -> InputError:
    return InputError(*problem, " Load the metric in every process with a new ", Setting("experiment_id"), ".")
