"""The outside of a model file: a version, a JSON document, its arrays' bytes, and a checksum."""

from __future__ import annotations

import json
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MAGIC = b"\x89SAPWOOD"
VERSION = 2
_HEAD = struct.Struct("<8sIQ")
_CHECKSUM = struct.Struct("<I")


def seal(document: Any, chunks: Sequence[bytes]) -> bytes:
    text = json.dumps(document, separators=(",", ":")).encode()
    parts = [_HEAD.pack(MAGIC, VERSION, len(text)), text, *chunks]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, _CHECKSUM.pack(checksum)])


def read_file(path: str | os.PathLike[str]) -> bytes:
    """The bytes of a model file. Another file, which may be huge, gives none."""
    with Path(path).open("rb") as file:
        return file.read() if file.peek(len(MAGIC)).startswith(MAGIC[:1]) else b""


def version_of(data: bytes) -> int:
    """The format version of a file that `unseal` takes."""
    return int(_HEAD.unpack_from(data)[1])


@contextmanager
def unseal(data: bytes, source: str) -> Iterator[tuple[Any, memoryview]]:
    """The document and the arrays' bytes. Whatever the block trips over is reported as damage."""
    if not data.startswith(MAGIC):
        raise ValueError(f"{source} is not a sapwood model. Such files are written by model.save.")
    try:
        if len(data) < _HEAD.size + _CHECKSUM.size:
            raise ValueError("it is cut short")
        _, version, length = _HEAD.unpack_from(data)
        if version <= VERSION:
            require(version > 0, "it has no format version")
            body = memoryview(data)[: -_CHECKSUM.size]
            intact = _CHECKSUM.pack(zlib.crc32(body)) == data[-_CHECKSUM.size :]
            require(intact, "its checksum is wrong, so it was cut short or altered")
            end = _HEAD.size + length
            yield json.loads(str(body[_HEAD.size : end], "utf-8")), body[end:]
            return
    except ValueError as error:
        raise ValueError(f"{source} is damaged: {error}") from error
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"{source} is damaged: a part is missing or of the wrong type") from error
    raise ValueError(
        f"{source} has format version {version}, and this sapwood reads up to version {VERSION}. "
        "Upgrade sapwood to open it."
    )


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
