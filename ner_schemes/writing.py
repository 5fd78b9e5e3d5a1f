"""Writes files safely: a file is written whole or not at all, and never over an input."""

import errno
import os
import stat
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ner_schemes.messages import InputError

STANDARD_INPUT, STANDARD_OUTPUT = 0, 1  # file descriptors
_DESCRIPTOR_FOLDER = "/dev/fd"
_MAX_LINKS = 40


def check_outputs(
    outputs: Iterable[str | os.PathLike[str]], inputs: Iterable[Path | int], uses_standard_output: bool = False
) -> None:
    """Refuse an output that is the same file as an input or as another output, under any name or link.

    Args:
        outputs: The files that will be written.
        inputs: The paths or descriptors of the files that are read.
        uses_standard_output: Whether to also refuse the file that the shell has redirected standard output to.
    """
    roles = {_file_identity(file): "an input" for file in inputs}
    for path in outputs:
        output = os.fspath(path)
        identity = _file_identity(output)
        if identity is None:
            continue
        # An output named /dev/stdout is allowed, because it is written through the open descriptor and not replaced.
        is_standard_output = uses_standard_output and identity == _file_identity(STANDARD_OUTPUT)
        if is_standard_output and _descriptor_of(output) is None:
            roles.setdefault(identity, "standard output")
        if identity in roles:
            raise InputError(f"{output} is also {roles[identity]}, and would be lost. Choose another name.")
        roles[identity] = "another output"


def _file_identity(file: str | Path | int) -> Hashable:
    """Return a value that is equal for all names of one file, or None for a device or pipe, which stores nothing."""
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:  # The file does not exist yet, or the descriptor is closed.
        return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def write_file(path: str | os.PathLike[str], content: bytes, replace: bool = True) -> None:
    """Write a whole file. If the write fails or the process is killed, an existing file stays as it was.

    Args:
        path: A file, a symbolic link to a file, or a device or pipe such as /dev/stdout. An existing file keeps its
            permissions.
        content: The whole content of the file.
        replace: Pass False to refuse a file that exists.

    Raises:
        FileExistsError: If `replace` is False and the file exists.
        OSError: If the file cannot be written. The error's `filename` is `path`.
    """
    name = os.fspath(path)
    try:
        descriptor = _descriptor_of(name)
        # A folder also takes this branch, so that `open` refuses it.
        is_special = name.endswith(os.sep) or (Path(name).exists() and not Path(name).is_file())
        if descriptor is not None or is_special:
            with open(name if descriptor is None else os.dup(descriptor), "wb") as stream:  # noqa: PTH123
                stream.write(content)
        else:
            _write_atomically(Path(os.path.realpath(name)), content, replace)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def _descriptor_of(path: str) -> int | None:
    """Return the descriptor that a path stands for, such as 1 for /dev/stdout, or None for an ordinary path.

    The shell has opened the file behind a descriptor, perhaps to append to it, so that file must never be replaced.
    """
    file = Path(path)
    for _ in range(_MAX_LINKS):
        if file.name.isdecimal() and os.path.realpath(file.parent) == os.path.realpath(_DESCRIPTOR_FOLDER):
            return int(file.name)
        if not file.is_symlink():
            break
        file = file.parent / file.readlink()
    return None


def _write_atomically(target: Path, content: bytes, replace: bool) -> None:
    """Write a draft beside the target, and then give the draft the target's name in one step."""
    existing = None
    with suppress(FileNotFoundError):  # The target may be a new file.
        existing = target.stat()
    if existing and not replace:
        raise _os_error(errno.EEXIST)
    if existing and not os.access(target, os.W_OK):
        raise _os_error(errno.EACCES)
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        _write_draft(draft, content, mode=stat.S_IMODE(existing.st_mode) if existing else 0o666)
        if existing:
            _copy_owner_and_permissions(existing, draft)
        if not replace:
            try:
                os.link(draft, target)  # Unlike a rename, a link fails if the target exists.
                return
            except OSError:  # Either another writer came first, or the disk has no hard links.
                if target.exists():
                    raise _os_error(errno.EEXIST) from None
        draft.replace(target)
    finally:
        with suppress(OSError):  # After a rename, the draft is already gone.
            draft.unlink()


def _copy_owner_and_permissions(status: os.stat_result, file: Path) -> None:
    """Give a file the group, owner and permissions in `status`, as far as the system allows. -1 means unchanged."""
    with suppress(AttributeError, OSError):  # Only root may give a file away, and Windows has no owners.
        os.chown(file, -1, status.st_gid)
        os.chown(file, status.st_uid, -1)
    with suppress(PermissionError):  # Some disks have no permissions.
        file.chmod(stat.S_IMODE(status.st_mode))


def _write_draft(draft: Path, content: bytes, mode: int) -> None:
    """Write the draft. Where the system allows, it has no name until it is whole, so a kill leaves nothing behind."""
    unnamed = None
    with suppress(AttributeError, OSError):  # Only Linux has O_TMPFILE, and only on some file systems.
        unnamed = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, mode)
    if unnamed is not None:
        with _write_and_keep_open(unnamed, content), suppress(OSError):  # If the link fails, write a named draft below.
            # Python follows the link in /dev/fd only if it is given `src_dir_fd`. The absolute path ignores its value.
            os.link(f"{_DESCRIPTOR_FOLDER}/{unnamed}", draft, src_dir_fd=unnamed)
            return
    flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0)  # Only Windows has O_BINARY.
    with _write_and_keep_open(os.open(draft, flags, mode), content):
        pass


@contextmanager
def _write_and_keep_open(descriptor: int, content: bytes) -> Iterator[None]:
    """Write the content through to the disk, and close the descriptor when the block ends."""
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)
        yield


def _os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
