"""Writing a file so that a full disk or a kill leaves the old one whole."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write `data` beside `path`, then rename it into place.

    As with `open`, a link is followed, an existing file keeps its permissions, and a device or
    pipe is written to directly.
    """
    given = Path(path)
    if given.exists() and not given.is_file():
        given.write_bytes(data)
        return
    target = given.resolve()
    draft = target.with_name(f".sapwood-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        # Name the user's file, not the draft.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()
