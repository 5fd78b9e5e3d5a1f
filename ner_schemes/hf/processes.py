"""Brings the batches of several processes to process 0, through files in a folder that they share.

A sender locks its offer for as long as it waits for process 0's verdict. So a round cannot overtake the one before it,
and an offer left by a run that crashed is unlocked and never read.
"""

import json
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from datasets.utils.filelock import FileLock, Timeout

from ner_schemes.align.batches import Batch, join_batches
from ner_schemes.checks import invalid, whole_number
from ner_schemes.hf.jobs import Claim, is_locked, job_names
from ner_schemes.hf.packing import pack, unpack
from ner_schemes.hf.rounds import AFTER_A_FAILURE, Round, Rounds
from ner_schemes.messages import InputError, Part, Setting
from ner_schemes.scoring.result import Result
from ner_schemes.writing import write_file

_POLL_SECONDS = 0.01
_OWN_NAME: tuple[Part, ...] = ("Give each distributed evaluation an ", Setting("experiment_id"), " of its own.")


def check_process_options(
    num_process: Any = 1, process_id: Any = 0, timeout: Any = 100, keep_in_memory: Any = False, **_: Any
) -> None:
    """Of evaluate's own keywords."""
    whole_number("process_id", process_id, 0, whole_number("num_process", num_process, 1) - 1)
    if num_process > 1 and (isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout > 0):
        raise invalid("timeout", "a positive number of seconds", timeout)
    if num_process > 1 and keep_in_memory:
        raise InputError("Several processes exchange files. Leave out ", Setting("keep_in_memory"), ".")


class Exchange:
    """One process's end. A round's result is that of every process's rows for that round, or else an error."""

    def __init__(self, root: Path, job: str | None, process_id: int, num_process: int, timeout: float) -> None:
        names = [job] if job else job_names(process_id, num_process)
        self._folders = [root / f"{name}-{num_process}" for name in names]
        self._process_id = process_id
        self._num_process = num_process
        self._timeout = timeout
        self._claims = [] if job else [Claim(folder, process_id) for folder in self._folders]
        self._rounds = Rounds((self._folders[0], process_id))
        self._seats: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_seats": []}

    def take_seat(self) -> None:
        """Holds this process id until `reset`, so that no other metric can send rows under it."""
        for folder in self._folders[len(self._seats) :]:
            folder.mkdir(parents=True, exist_ok=True)
            seat = FileLock(str(folder / f"{self._process_id}.seat"), thread_local=False)
            try:
                seat.acquire(timeout=1)
            except Timeout:
                raise InputError(
                    f"Another metric is already process {self._process_id} in {folder}. ", *_OWN_NAME
                ) from None
            self._seats.append(seat)

    def reset(self) -> None:
        """Gives up a round that has failed, and leaves the seat."""
        self._rounds.give_up()
        while self._seats:
            self._seats.pop().release()

    def compute(self, read: Callable[[], Sequence[Batch]], score: Callable[[list[Batch]], Result]) -> Result | None:
        """Process 0 scores what `read` returns in all the processes. The others wait, and raise if it has not."""
        with self._rounds.attempt(read) as (now, batches):
            self.take_seat()
            if self._process_id:
                self._send(now, batches)
                return None
            return self._lead(now, batches, score)

    def _send(self, now: Round, batches: Sequence[Batch]) -> None:
        folder = self._folders[0]
        offer = folder / f"{self._process_id}-{uuid.uuid4().hex}.offer"
        verdict = offer.with_suffix(".verdict")
        try:
            with FileLock(str(offer.with_suffix(".lock"))):
                self._check_claims()
                write_file(offer, json.dumps(now).encode() + b"\n" + pack(batches))
                self._wait(lambda: not offer.exists(), "process 0")
                # Scoring may outlast the timeout; process 0 is at work for as long as it holds its seat.
                while not verdict.exists() and is_locked(folder / "0.seat"):
                    time.sleep(_POLL_SECONDS)
                name, fault = json.loads(verdict.read_bytes()) if verdict.exists() else (None, ["it stopped."])
        finally:
            for path in folder.glob(f"{offer.stem}.*"):
                path.unlink(missing_ok=True)
        if name is None:
            parts = (part if isinstance(part, str) else Setting(*part) for part in fault)
            raise InputError("Process 0 could not score this round: ", *parts)
        self._rounds.scored(name)

    def _lead(self, now: Round, own: Sequence[Batch], score: Callable[[list[Batch]], Result]) -> Result:
        offers: dict[int, Path] = {}

        def have_all_come() -> bool:
            found = {other: self._offer_of(other, now) for other in range(1, self._num_process)}
            offers.update({other: offer for other, offer in found.items() if offer})
            return all(found.values())

        self._wait(have_all_come, "the other processes")
        taken: list[Path] = []
        try:
            batches = list(own)
            for other, offer in sorted(offers.items()):
                try:
                    taken.append(offer.rename(offer.with_suffix(".taken")))
                    batches += unpack(taken[-1].read_bytes().partition(b"\n")[2])
                except FileNotFoundError:
                    raise InputError(
                        f"Process {other} stopped waiting. Raise ", Setting("timeout"), f". {AFTER_A_FAILURE}"
                    ) from None
            self._check_claims()
            result = score(join_batches(batches))
        except BaseException as error:
            _refuse(taken, error)
            raise
        _answer(taken, name := uuid.uuid4().hex, [])
        self._rounds.scored(name)
        return result

    def _offer_of(self, process_id: int, now: Round) -> Path | None:
        """For this round. One for a round that was given up is turned away, so that its sender can catch up."""
        for offer in (offer for folder in self._folders for offer in folder.glob(f"{process_id}-*.offer")):
            with suppress(FileNotFoundError):  # its sender has just stopped waiting
                if not is_locked(offer.with_suffix(".lock")):
                    continue
                with offer.open("rb") as file:
                    theirs = Round(*json.loads(file.readline()))
                if theirs == now:
                    return offer
                if now.is_before(theirs):
                    raise InputError(f"Process {process_id} has given this round up. Call reset() and go on.")
                taken = [offer.rename(offer.with_suffix(".taken"))]
                if theirs.is_before(now):
                    _refuse(taken, InputError("it has given the round up. Call reset() and go on."))
                    continue
                error = InputError(
                    f"Processes 0 and {process_id} are not in the same round: one was restarted, has loaded the metric "
                    "more often, or dealt with a failed round in another way. Load it in every process with a new ",
                    Setting("experiment_id"),
                    ".",
                )
                _refuse(taken, error)
                raise error
        return None

    def _check_claims(self) -> None:
        if any(claim.is_spoilt for claim in self._claims):
            raise InputError(f"Two running programs are process {self._process_id} of one job. ", *_OWN_NAME)

    def _wait(self, is_done: Callable[[], bool], awaited: str) -> None:
        deadline = time.monotonic() + self._timeout
        while not is_done():
            self._check_claims()
            if time.monotonic() > deadline:
                raise InputError(
                    f"Process {self._process_id} waited {self._timeout} s for {awaited} to call compute. All need one ",
                    *(Setting("cache_dir"), ", and one launcher, parent process or ", Setting("experiment_id"), "; "),
                    *(Setting("timeout"), f" sets the wait. {AFTER_A_FAILURE}"),
                )
            time.sleep(_POLL_SECONDS)


def _refuse(offers: Sequence[Path], error: BaseException) -> None:
    parts: list[Part] = [str(error) or type(error).__name__]
    if isinstance(error, InputError):
        parts = [str(error).removesuffix("".join(map(str, error.args))), *error.args]  # its place comes first
    _answer(offers, None, parts)


def _answer(offers: Sequence[Path], name: str | None, fault: Sequence[Part]) -> None:
    for offer in offers:
        write_file(offer.with_suffix(".verdict"), json.dumps([name, fault], default=str).encode())
