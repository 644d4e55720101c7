"""Where results go: standard output, or a file that is replaced whole."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import IO

from sapwood._model.format.container import MAGIC
from sapwood._util.files import check_writable, find_descriptor, write_atomically


def check_output(
    output: str | None, inputs: Collection[str | None], suffixes: Collection[str] = ()
) -> None:
    """Refuse, before the work and not after it, a path that cannot or must not be written."""
    if output is None:
        if any(_is_read_from(_status_of(sys.stdout), given) for given in inputs if given):
            raise ValueError("Standard output is an input of this command. Write to another file.")
        return
    path = Path(output)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}.")
    if any(_is_read_from(_status_of(output), given) for given in inputs if given):
        raise ValueError(f"{path} is an input of this command. Write to another file.")
    if suffixes and suffix_of(output) not in suffixes:
        raise ValueError(f"{path} must end in one of {', '.join(filter(None, suffixes))}.")
    check_writable(output)


def _is_read_from(output: os.stat_result | None, given: str) -> bool:
    """Whether a file is the input `given`, which may be standard input."""
    source = _status_of(sys.stdin if given == "-" else given)
    return bool(output and source and S_ISREG(output.st_mode) and os.path.samestat(output, source))


def _status_of(file: str | IO[str] | None) -> os.stat_result | None:
    with suppress(OSError):
        return os.stat(file) if isinstance(file, str) else os.fstat(file.fileno()) if file else None
    return None


def check_model_output(output: str, inputs: Collection[str | None]) -> None:
    """A model may have any name, so only the contents show that -o names a table by mistake."""
    check_output(output, inputs)
    if Path(output).is_file() and find_descriptor(output) is None:
        with open(output, "rb") as file:
            start = file.read(len(MAGIC))
        if not MAGIC.startswith(start):
            raise ValueError(f"{output} exists and is not a model. Write to another file.")


def suffix_of(output: str | None) -> str:
    return Path(output or "").suffix.lower()


def write_text(text: str, output: str | None) -> None:
    text = text if text.endswith("\n") else f"{text}\n"
    if output is None:
        sys.stdout.write(text)
    else:
        write_atomically(output, text.encode())
