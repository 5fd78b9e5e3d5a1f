"""Tells which processes belong to one job, where no experiment_id says so."""

import hashlib
import os
import socket
import uuid
import weakref
from pathlib import Path
from typing import Any

from datasets.utils.filelock import FileLock, Timeout

# For each launcher, the variable that counts its processes, and those that together name its job.
_LAUNCHERS = (
    ("WORLD_SIZE", ("MASTER_ADDR", "MASTER_PORT")),
    ("OMPI_COMM_WORLD_SIZE", ("PMIX_NAMESPACE",)),
    ("SLURM_STEP_NUM_TASKS", ("SLURM_JOB_ID", "SLURM_STEP_ID")),
)
_LOOPBACK = ("localhost", "127.", "::1", "0.0.0.0")
_INIT = 1  # adopts every orphan, so being its child says nothing


def job_names(process_id: int, num_process: int) -> list[str]:
    """The launcher's job, or else the parent's. Process 0 may also be the parent itself, and so has two names."""
    host = socket.gethostname()
    for size, variables in _LAUNCHERS:
        values = [os.environ.get(name, "") for name in variables]
        if os.environ.get(size) == str(num_process) and all(values):
            return [_name(*values, os.environ.get("TORCHELASTIC_RUN_ID"), values[0].startswith(_LOOPBACK) and host)]
    parent = os.getppid() if os.getppid() > _INIT else os.getpid()
    return [_name(host, each) for each in dict.fromkeys([parent] if process_id else [parent, os.getpid()])]


class Claim:
    """Shows, for as long as it lives, that this process has a process id in a job.

    One parent may start two jobs. They give themselves away by claiming one id twice, which spoils both claims.
    """

    def __init__(self, folder: Path, process_id: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        own = f"{process_id}-{_name(socket.gethostname(), os.getpid())}-"
        path = folder / f"{own}{uuid.uuid4().hex}.claim"
        self._mark = path.with_suffix(".spoilt")
        lock = FileLock(str(path), thread_local=False)
        lock.acquire()
        weakref.finalize(self, _withdraw, lock, path, os.getpid())
        for other in folder.glob(f"{process_id}-*.claim"):
            if not other.name.startswith(own) and is_locked(other):
                other.with_suffix(".spoilt").touch()
                self._mark.touch()

    @property
    def is_spoilt(self) -> bool:
        return self._mark.exists()


def is_locked(path: Path) -> bool:
    try:
        with FileLock(str(path), timeout=0):
            return False
    except Timeout:
        return True


def _withdraw(lock: Any, path: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        lock.release()
        path.unlink(missing_ok=True)
        path.with_suffix(".spoilt").unlink(missing_ok=True)


def _name(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()
