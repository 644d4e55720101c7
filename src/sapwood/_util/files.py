"""Writing a file so that a full disk or a kill leaves the old one whole."""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

#: As many links as Linux follows.
MAX_LINKS = 40


@contextmanager
def open_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a file beside `path`, and rename it into place if the block ends without an error.

    As with `open`, a link is followed, an existing file keeps its permissions, a read-only one is
    refused, and a device or pipe is written to directly. So is a name such as /dev/stdout, from
    where that stream stands.
    """
    given, descriptor = Path(path), find_descriptor(path)
    if descriptor is not None or (given.exists() and not given.is_file()):
        with _naming(path), open(given if descriptor is None else os.dup(descriptor), "wb") as file:
            yield file
        return
    check_writable(path)
    target = given.resolve()
    draft = target.with_name(f"{draft_prefix(os.getpid())}{os.urandom(8).hex()}.tmp")
    try:
        with _naming(path, draft):
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    with open_atomically(path) as file:
        file.write(data)


def draft_prefix(process: int) -> str:
    """How the names of a process's temporary files begin."""
    return f".sapwood-{process}-"


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a read-only file, which a rename would replace all the same."""
    if os.path.isfile(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def find_descriptor(path: str | os.PathLike[str]) -> int | None:
    """The open stream that `path` stands for, as /dev/stdout does for 1."""
    link = Path(path)
    for _ in range(MAX_LINKS):
        place = str(link.parent.resolve() / link.name)
        if found := re.fullmatch(rf"/(?:dev|proc/{os.getpid()})/fd/(\d+)", place):
            return int(found[1])
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


@contextmanager
def _naming(path: str | os.PathLike[str], draft: Path | None = None) -> Iterator[None]:
    """Let a failed write name the user's file, and not the draft or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None or (error.filename and str(error.filename) != str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
