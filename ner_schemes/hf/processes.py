"""Brings the batches of several processes to process 0, through files in a folder that they share.

A sender locks its file for as long as it waits for process 0's verdict. So a round cannot overtake the one before it,
and a file left by a run that crashed is unlocked and never read.
"""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from datasets.utils.filelock import FileLock, Timeout

from ner_schemes.corpus.batches import Batch
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.spans import SpanBatch

_KINDS: dict[str, Callable[..., Batch]] = {kind.__name__: kind for kind in (LabelBatch, SpanBatch)}
_POLL_SECONDS = 0.01


class Exchange:
    def __init__(self, folder: Path, process_id: int, num_process: int, timeout: float) -> None:
        self._folder = folder
        self._process_id = process_id
        self._num_process = num_process
        self._timeout = timeout
        self._seat: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_seat": None}

    def take_seat(self) -> None:
        """Claims this process id until `leave_seat`, so that two runs cannot feed each other."""
        if self._seat is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            seat = FileLock(str(self._folder / f"{self._process_id}.seat"), thread_local=False)
            try:
                seat.acquire(timeout=1)
            except Timeout:
                raise ValueError(
                    f"Another metric is already process {self._process_id} in {self._folder}. "
                    "Give each distributed evaluation an experiment_id of its own."
                ) from None
            self._seat = seat

    def leave_seat(self) -> None:
        if self._seat is not None:
            self._seat.release()
            self._seat = None

    def send(self, batches: Sequence[Batch]) -> None:
        """Returns once process 0 has scored the batches, and raises if it has not."""
        offer = self._folder / f"{self._process_id}-{uuid.uuid4().hex}.offer"
        verdict = offer.with_suffix(".verdict")
        try:
            with FileLock(str(offer.with_suffix(".lock"))):
                _publish(offer, lambda path: _save(batches, path))
                self._wait(lambda: not offer.exists(), "process 0 to call compute")
                # Scoring may outlast the timeout; process 0 is at work for as long as it holds its seat.
                while not verdict.exists() and _is_locked(self._folder / "0.seat"):
                    time.sleep(_POLL_SECONDS)
                fault = verdict.read_text("utf-8") if verdict.exists() else "it stopped."
        finally:
            for path in self._folder.glob(f"{offer.stem}.*"):
                path.unlink(missing_ok=True)
        if fault:
            raise ValueError(f"Process 0 could not score this round: {fault}")

    @contextmanager
    def receive(self) -> Iterator[list[Batch]]:
        """The other processes' batches, in their order. They are told whether the body raised."""
        others = range(1, self._num_process)
        self._wait(lambda: all(map(self._live_offer, others)), "the other processes to call compute")
        with ExitStack() as verdicts:
            batches = []
            for process_id in others:
                offer = self._live_offer(process_id)
                if offer is None:
                    raise ValueError(f"Process {process_id} gave up waiting. Raise timeout in evaluate.load.")
                verdicts.enter_context(_verdict_on(offer))
                batches += _load(offer.rename(offer.with_suffix(".taken")))
            yield batches

    def _live_offer(self, process_id: int) -> Path | None:
        offers = self._folder.glob(f"{process_id}-*.offer")
        return next((offer for offer in offers if _is_locked(offer.with_suffix(".lock"))), None)

    def _wait(self, is_done: Callable[[], bool], awaited: str) -> None:
        deadline = time.monotonic() + self._timeout
        while not is_done():
            if time.monotonic() > deadline:
                raise ValueError(
                    f"Process {self._process_id} waited {self._timeout} s for {awaited}. Every process must call it, "
                    "with one cache_dir and experiment_id; timeout in evaluate.load sets the wait."
                )
            time.sleep(_POLL_SECONDS)


@contextmanager
def _verdict_on(offer: Path) -> Iterator[None]:
    fault = ""
    try:
        yield
    except BaseException as error:
        fault = str(error) or type(error).__name__
        raise
    finally:
        _publish(offer.with_suffix(".verdict"), lambda path: path.write_text(fault, "utf-8"))


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(str(path), timeout=0):
            return False
    except Timeout:
        return True


def _publish(path: Path, write: Callable[[Path], object]) -> None:
    """The file appears whole or not at all."""
    draft = path.with_suffix(f"{path.suffix}-draft")
    write(draft)
    draft.rename(path)


def _save(batches: Sequence[Batch], path: Path) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        arrays[name := f"array{len(arrays)}"] = array
        return {"array": name}

    layout = json.dumps([[type(batch).__name__, batch] for batch in batches], default=set_aside)
    with path.open("wb") as file:
        np.savez(file, layout=np.frombuffer(layout.encode(), np.uint8), **arrays)


def _load(path: Path) -> list[Batch]:
    with np.load(path, allow_pickle=False) as arrays:
        layout = json.loads(arrays["layout"].tobytes(), object_hook=lambda reference: arrays[reference["array"]])
    return [_KINDS[kind](*(tuple(f) if isinstance(f, list) else f for f in fields)) for kind, fields in layout]
