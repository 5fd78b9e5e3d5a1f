"""Writes a file whole or not at all."""

import errno
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OWN_DESCRIPTORS = "/dev/fd"
_MAX_LINKS = 40


def write_file(path: str | os.PathLike[str], content: bytes, replace: bool = True) -> None:
    """If the write fails or the process is killed, the earlier file is as it was.

    Args:
        path: a file, which keeps its permissions; a symbolic link to one; or a device or pipe, such as /dev/stdout.
        content: all of the file.
        replace: False to refuse a file that exists.

    Raises:
        FileExistsError: where `replace` is False and the file exists.
        OSError: where it cannot be written. Its `filename` is `path`.
    """
    given, file = os.fspath(path), Path(path)
    try:
        descriptor = descriptor_named(given)
        is_stream = given.endswith(os.sep) or (file.exists() and not file.is_file())  # or a folder, which open refuses
        if descriptor is not None or is_stream:
            with open(given if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
                stream.write(content)
        else:
            _swap_in(Path(os.path.realpath(given)), content, replace)
    except OSError as error:
        raise OSError(error.errno, error.strerror, given) from None


def descriptor_named(path: str) -> int | None:
    """1 for /dev/stdout, and so on. The shell has opened such a file, perhaps to append, so it is never replaced."""
    file = Path(path)
    for _ in range(_MAX_LINKS):
        if file.name.isdecimal() and os.path.realpath(file.parent) == os.path.realpath(_OWN_DESCRIPTORS):
            return int(file.name)
        if not file.is_symlink():
            break
        file = file.parent / file.readlink()
    return None


def _swap_in(target: Path, content: bytes, replace: bool) -> None:
    earlier = None
    with suppress(FileNotFoundError):
        earlier = target.stat()
    if earlier and not replace:
        raise _error(errno.EEXIST)
    if earlier and not os.access(target, os.W_OK):
        raise _error(errno.EACCES)
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        _write_draft(draft, content, stat.S_IMODE(earlier.st_mode) if earlier else 0o666)
        if earlier:
            with suppress(AttributeError, OSError):  # only root may give a file away, and Windows has no owners
                os.chown(draft, -1, earlier.st_gid)
                os.chown(draft, earlier.st_uid, -1)
            with suppress(PermissionError):  # a disk without permissions
                draft.chmod(stat.S_IMODE(earlier.st_mode))
        if not replace:
            try:
                os.link(draft, target)  # fails if another writer came first
                return
            except OSError:  # or if the disk has no hard links
                if target.exists():
                    raise _error(errno.EEXIST) from None
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _write_draft(draft: Path, content: bytes, mode: int) -> None:
    """Where the system allows, the draft has no name until it is whole, so that even a kill leaves nothing behind."""
    unnamed = None
    with suppress(AttributeError, OSError):
        unnamed = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    if unnamed is not None:
        with _filled(unnamed, content), suppress(OSError):
            # Python follows the link only when it is given a descriptor, which an absolute path then leaves unused.
            os.link(f"{_OWN_DESCRIPTORS}/{unnamed}", draft, src_dir_fd=unnamed)
            return
    with _filled(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0), mode), content):
        pass


@contextmanager
def _filled(descriptor: int, content: bytes) -> Iterator[None]:
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)
        yield


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
