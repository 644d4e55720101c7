"""The bytes and the text of a file, which may be compressed or come through a pipe."""

from __future__ import annotations

import codecs
import io
import os
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any

from sapwood.cli._console import listed
from sapwood.cli._supervisor import scratch_folder

#: The module that opens each kind of compressed file.
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


class Source:
    def __init__(self, name: str, encoding: str, tables: Collection[str]) -> None:
        """In a zip file, the suffixes of `tables` tell a table from the notes beside it."""
        self.name, self.encoding = "Standard input" if name == "-" else name, encoding
        self.path = None if name == "-" else Path(name)
        inner = Path(name.lower())
        self.packing = inner.suffix if inner.suffix in (*COMPRESSIONS, ".zip") else ""
        self._tables = tables
        self._raw: IO[bytes] | None = None
        #: That of the table itself: ".csv" for "a.csv.gz".
        self.suffix = Path(inner.stem).suffix if self.packing else inner.suffix
        if self.packing == ".zip":
            with self._reporting_damage(), self._open_zip(name) as archive:
                self.suffix = PurePosixPath(self._member(archive).lower()).suffix

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Within the block, even a pipe can be read more than once."""
        if self.path is not None and self.path.is_file():
            yield
            return
        with scratch_folder() as folder:
            with self._open_raw() as pipe, (folder / "input").open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
            self.path = folder / "input"
            yield

    @contextmanager
    def open(self) -> Iterator[Any]:
        with ExitStack() as stack:
            stream = self._raw = stack.enter_context(self._open_raw())
            stack.enter_context(self._reporting_damage())
            if self.packing == ".zip":
                archive = stack.enter_context(self._open_zip(stream))
                stream = stack.enter_context(archive.open(self._member(archive)))
            elif self.packing:
                stream = stack.enter_context(import_module(COMPRESSIONS[self.packing]).open(stream))
            yield stream

    def read(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read())

    @contextmanager
    def decode(self, stream: Any) -> Iterator[IO[str]]:
        """Bytes that are not of the encoding become surrogates, which cannot be encoded again."""
        try:
            is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
            encoding = "utf-8-sig" if is_utf8 else self.encoding
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        except LookupError:
            raise ValueError(f"--encoding {self.encoding} is not a known text encoding.") from None
        try:
            yield text
        except UnicodeError as error:
            raise ValueError(self.wrong_encoding("The file")) from error
        finally:
            text.detach()

    def read_utf8(self) -> bytes:
        with self.open() as stream, self.decode(stream) as file:
            text = file.read()
        try:
            return text.encode()
        except UnicodeEncodeError as error:
            line = text.count("\n", 0, error.start) + 1
            raise ValueError(self.wrong_encoding(f"Line {line}")) from None

    def wrong_encoding(self, place: str) -> str:
        return (
            f"{place} is not {self.encoding} text. Name the file's encoding with --encoding, "
            "such as cp1252, gb18030 or utf-16."
        )

    def share_read(self) -> float:
        """How far the file is read; 0 for a pipe."""
        if self._raw is None or self._raw.closed or self.path is None or not self.path.is_file():
            return 0.0
        return self._raw.tell() / max(os.path.getsize(self.path), 1)

    @contextmanager
    def _open_raw(self) -> Iterator[IO[bytes]]:
        if self.path is not None:
            with self.path.open("rb") as file:
                yield file
        elif sys.stdin is None:
            raise ValueError("Standard input is closed.")
        else:
            yield sys.stdin.buffer

    def _open_zip(self, file: Any) -> Any:
        return import_module("zipfile").ZipFile(file)

    def _member(self, archive: Any) -> str:
        paths = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
        files = [path for path in paths if not path.name.startswith(".")]
        tables = [path for path in files if path.suffix.lower() in self._tables] or files
        if len(tables) != 1:
            found = listed(list(map(str, tables))) or "none"
            raise ValueError(
                f"{self.name} must hold one table, but has {found}. Unpack it, and name one."
            )
        return str(next(name for name in archive.namelist() if PurePosixPath(name) == tables[0]))

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        if not self.packing:
            yield
            return
        import lzma
        import zipfile
        import zlib

        try:
            yield
        except (
            EOFError,
            OSError,
            RuntimeError,
            zlib.error,
            lzma.LZMAError,
            zipfile.error,
        ) as error:
            if isinstance(error, OSError) and error.errno is not None:
                raise
            message = f"{self.name} cannot be unpacked as a {self.packing} file: {error}"
            raise ValueError(message) from error
