"""Scores data that is spread over several processes. Each counts its sentences, and they exchange the counts as JSON.

`compute` is a collective call. The nth calls of all processes belong together, and they all succeed or all fail.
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
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up, describe_options
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.intervals import SentenceCounts
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import STATES
from ner_schemes.writing import write_file

# Takes this process's message, waits for the other processes, and returns the messages of all of them.
Gather = Callable[[str], list[str]]
# Returns this process's batches and options. It is a function so that its errors can be sent to the other processes.
ReadInput = Callable[[], tuple[list[Batch], Options]]

_POLL_SECONDS = 0.01
# How many calls of `gather` have begun and ended, by the path of the process's lock file. The counters are global,
# because a program may load a new metric for each epoch, and the numbering of the calls must continue.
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
    """Validate the keywords of `evaluate.load` that concern several processes."""
    process_count = whole_number("num_process", num_process, low=1)
    whole_number("process_id", process_id, low=0, high=process_count - 1)
    if num_process == 1:
        return
    is_number = isinstance(timeout, int | float) and not isinstance(timeout, bool)
    if not (is_number and timeout > 0):
        raise invalid("timeout", "a positive number of seconds", timeout)
    if keep_in_memory:
        raise InputError("Several processes cannot share their memory. Leave out ", Setting("keep_in_memory"), ".")
    if not experiment_id and torch_world_size() != num_process:
        raise InputError(
            f"The metric cannot tell which {num_process} processes belong together. Give them all an ",
            Setting("experiment_id"),
            " that no other run uses, or load the metric after torch.distributed has started with that world size.",
        )


def choose_gather(folder: Path, process_id: int, num_process: int, timeout: float) -> Gather:
    """Exchange messages through torch.distributed if it is running, and otherwise through files in the folder."""
    if torch_world_size() == num_process:
        return _gather_through_torch
    return _SharedFolder(folder, process_id, num_process, timeout).gather


def score_together(read_input: ReadInput, process_id: int, gather: Gather) -> Result | None:
    """Score the sentences of all processes. Return the result in process 0, and None in the others."""
    parts = _gather_counts(read_input, process_id, gather)
    # In a single process, one text-only entity makes all entities be compared by their text. Do the same here.
    compared_by_text = [part.unit == WORD for part in parts]
    if any(compared_by_text) and not all(compared_by_text):
        parts = _gather_counts(read_input, process_id, gather, match="words")
    if not parts:
        raise InputError(NO_INPUT)
    if process_id == 0:
        return add_up(parts).scores()
    with collect_warnings():  # the result is discarded, but an error in process 0 must be raised here too
        add_up(parts).scores()
    return None


def _gather_counts(read_input: ReadInput, process_id: int, gather: Gather, match: str | None = None) -> list[Counts]:
    """Count this process's sentences, and return the counts of every process that has sentences, in order of rank.

    If any process fails or has different options, every process raises an error. `match` is used if the options do not
    set it.
    """
    try:
        batches, options = read_input()
        settings = f"{describe_options(options)}|match:{options.match}"
        options = options.updated(match=options.match or match)
        counts = _counts_to_json(count_batches(batches, options)) if batches else None
        report = json.dumps({"process": process_id, "settings": settings, "counts": counts})
    except Exception as error:  # the other processes are waiting, so tell them before raising
        gather(json.dumps({"process": process_id, "error": str(error) or type(error).__name__}))
        raise
    messages = sorted(map(json.loads, gather(report)), key=lambda message: message["process"])
    if [message["process"] for message in messages] != list(range(len(messages))):
        raise InputError("Two processes have the same ", Setting("process_id"), ". Give each process its rank.")
    for number, message in enumerate(messages):
        if "error" in message:
            raise InputError(f"Process {number} could not score its sentences: {message['error']}")
        if message["settings"] != settings:
            raise InputError(
                f"Process {number} has the options {message['settings']}, but process {process_id} has {settings}. "
                "Give every process the same options."
            )
    return [_counts_from_json(message["counts"], options) for message in messages if message["counts"]]


def _counts_to_json(counts: Counts) -> dict[str, Any]:
    """Turn counts into values that `json.dumps` accepts. The options are left out, since every process has them."""
    fields = {field.name: getattr(counts, field.name) for field in dataclasses.fields(counts)}
    fields.update(options=None, tally=counts.tally.tolist(), written_types=sorted(counts.written_types))
    if counts.coverage is not None:
        fields["coverage"] = _counts_to_json(counts.coverage)
    if (by_sentence := counts.by_sentence) is not None:
        columns = [by_sentence.sentence.tolist(), by_sentence.type.tolist(), by_sentence.state.tolist()]
        fields["by_sentence"] = [*columns, by_sentence.document_names()]
    return fields


def _counts_from_json(fields: dict[str, Any], options: Options) -> Counts:
    """Rebuild the counts that `_counts_to_json` wrote."""
    counts = Counts(**fields)
    counts.options = options
    counts.types = tuple(counts.types)
    counts.written_types = frozenset(counts.written_types)
    counts.tally = np.array(fields["tally"], np.int64).reshape(-1, STATES)
    if fields["coverage"]:
        counts.coverage = _counts_from_json(fields["coverage"], options.nested())
    if fields["by_sentence"]:
        *columns, documents = fields["by_sentence"]
        sentences, types, states = (np.array(column, np.int64) for column in columns)
        counts.by_sentence = SentenceCounts(sentences, types, states, documents)
    return counts


def torch_world_size() -> int:
    """Return the number of processes in torch.distributed, or 0 if it is not running. This never imports torch."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return 0
    return int(distributed.get_world_size())


def _gather_through_torch(message: str) -> list[str]:
    """Exchange the messages as tensors of bytes. `all_gather_object` is avoided, since it unpickles what it gets."""
    import torch
    from torch import distributed

    backends = dict(each.split(":") for each in distributed.get_backend_config().split(","))  # "cpu:gloo,cuda:nccl"
    device = "cpu" if "cpu" in backends else next(iter(backends))

    def all_gather(tensor: Any) -> list[Any]:
        received = [torch.empty_like(tensor, device=device) for _ in range(distributed.get_world_size())]
        distributed.all_gather(received, tensor.to(device))
        return [each.cpu() for each in received]

    content = message.encode()
    # `all_gather` needs tensors of equal size, so pad each message with spaces to the length of the longest.
    longest = max(int(size) for size in all_gather(torch.tensor([len(content)])))
    padded = torch.frombuffer(bytearray(content.ljust(longest)), dtype=torch.uint8)  # JSON may end in spaces
    return [each.numpy().tobytes().decode() for each in all_gather(padded)]


@dataclasses.dataclass
class _SharedFolder:
    """Exchanges messages through files in a folder that all processes can reach.

    Every process but 0 writes a request file with its message. Process 0 collects the requests, and answers each with a
    reply file that holds all the messages. A sender locks its request while it waits. So a request that a crashed run
    left behind is unlocked, and process 0 ignores it.
    """

    folder: Path
    process_id: int
    num_process: int
    timeout: float

    def gather(self, message: str) -> list[str]:
        """Send this process's message, and return the messages of all processes."""
        process_lock = self.folder / f"{self.process_id}.process"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            acquired_lock = FileLock(str(process_lock)).acquire(timeout=0)
        except Timeout:
            raise _restart_error(f"Another run is using process_id {self.process_id} in {self.folder}.") from None
        with acquired_lock:
            if _calls_begun[process_lock] != _calls_ended[process_lock]:
                raise _restart_error("An earlier call of compute was interrupted, so the processes are out of step.")
            _calls_begun[process_lock] += 1
            call = _calls_begun[process_lock]
            messages = self._collect(message, call) if self.process_id == 0 else self._send(message, call)
            _calls_ended[process_lock] += 1
            return messages

    def _send(self, message: str, call: int) -> list[str]:
        """Write a request, and wait for the reply of process 0."""
        request = self.folder / f"{call}-{self.process_id}-{uuid.uuid4().hex}.request"
        lock, reply = request.with_suffix(".lock"), request.with_suffix(".reply")
        try:
            with FileLock(str(lock)):
                write_file(request, message.encode())
                self._wait_until(reply.exists)
                return reply.read_text("utf-8").splitlines()
        finally:
            for path in (request, lock, reply):
                path.unlink(missing_ok=True)

    def _collect(self, message: str, call: int) -> list[str]:
        """Wait for the requests of all other processes, and reply to each."""
        requests: dict[Path, str] = {}

        def read_new_requests() -> bool:
            for request in filter(_is_sender_waiting, set(self.folder.glob(f"{call}-*.request")) - set(requests)):
                with suppress(FileNotFoundError):  # its sender has just timed out
                    requests[request] = request.read_text("utf-8")
            return len(requests) >= self.num_process - 1

        self._wait_until(read_new_requests)
        messages = [message, *requests.values()]
        for request in requests:
            write_file(request.with_suffix(".reply"), "\n".join(messages).encode())
        return messages

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        """Poll until `is_done` returns True, or raise an error after the timeout."""
        deadline = time.monotonic() + self.timeout
        while not is_done():
            if time.monotonic() > deadline:
                raise _restart_error(
                    f"Process {self.process_id} waited {self.timeout} s for the others. Every process must call "
                    "compute equally often and use the same ",
                    Setting("cache_dir"),
                    ", and no process may restart alone. To wait longer, raise ",
                    Setting("timeout"),
                    ".",
                )
            time.sleep(_POLL_SECONDS)


def _is_sender_waiting(request: Path) -> bool:
    """Tell whether the process that wrote a request is still waiting, which it shows by holding the request's lock."""
    try:
        with FileLock(str(request.with_suffix(".lock")), timeout=0):
            return False
    except Timeout:
        return True


def _restart_error(*problem: str | Setting) -> InputError:
    return InputError(*problem, " Load the metric in every process with a new ", Setting("experiment_id"), ".")
