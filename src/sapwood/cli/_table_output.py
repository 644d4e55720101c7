"""A table of results, written a part at a time."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from sapwood._util.files import open_atomically

from ._console import counted, say
from ._output import suffix_of
from ._supervisor import scratch_folder
from .reading._sheet import as_text

TABLE_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".parquet")
_FORMULA = r"^\s*[-+=@]"
_NUMBER_OR_SIGN = r"^[-+](\d*[.,]?\d*|\d+\.?\d*[eE][-+]?\d+)$"


@contextmanager
def open_table_output(
    output: str | None, verbatim: bool
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Give a function that adds rows. A file appears only if the block ends without an error."""
    if output is not None and suffix_of(output) == ".parquet":
        with open_atomically(output) as file, scratch_folder() as folder:
            parts = _ParquetParts(folder)
            yield parts.write
            parts.join(file)
        return
    with nullcontext() if output is None else open_atomically(output) as stream:
        table = _DelimitedWriter(stream, "\t" if suffix_of(output) == ".tsv" else ",", verbatim)
        yield table.write
    if table.n_escaped:
        say(
            f"Put an apostrophe before {counted(table.n_escaped, 'cell')} that a spreadsheet would "
            f"run as a formula, such as {table.first_escaped!r}. --verbatim writes them unchanged."
        )


class _DelimitedWriter:
    def __init__(self, file: Any, separator: str, verbatim: bool) -> None:
        """Without a `file`, it writes to standard output."""
        self.file, self.separator, self.verbatim = file, separator, verbatim
        self.has_header, self.n_escaped, self.first_escaped = False, 0, ""

    def write(self, table: pl.DataFrame) -> None:
        table = pl.DataFrame([c if c.dtype.is_numeric() else as_text(c) for c in table])
        if not self.verbatim:
            names = (
                table.columns if self.has_header else self._escape([pl.Series(table.columns)])[0]
            )
            table = pl.DataFrame(self._escape(table.get_columns()))
            table.columns = list(names)
        text = table.write_csv(separator=self.separator, include_header=not self.has_header)
        self.has_header = True
        if self.file is None:
            sys.stdout.write(text)
        else:
            self.file.write(text.encode())

    def _escape(self, columns: list[pl.Series]) -> list[pl.Series]:
        """Put an apostrophe before whatever a spreadsheet would run as a formula."""
        columns, firsts = columns.copy(), []
        for j, text in enumerate(columns):
            if text.dtype != pl.String or not (is_formula := text.str.contains(_FORMULA)).any():
                continue
            is_formula = (is_formula & ~text.str.contains(_NUMBER_OR_SIGN)).fill_null(False)
            if (rows := is_formula.arg_true()).len():
                self.n_escaped += len(rows)
                firsts.append((rows[0], text[rows[0]]))
                columns[j] = ("'" + text).zip_with(is_formula, text).alias(text.name)
        self.first_escaped = self.first_escaped or min(firsts, default=(0, ""))[1]
        return columns


class _ParquetParts:
    """polars cannot add to a Parquet file, but it can stream many files into one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths: list[Path] = []

    def write(self, table: pl.DataFrame) -> None:
        self.paths.append(self.folder / f"{len(self.paths)}.parquet")
        with self.paths[-1].open("wb") as file:
            table.write_parquet(file, compression="lz4", statistics=False)

    def join(self, file: Any) -> None:
        pl.scan_parquet(self.paths, glob=False).sink_parquet(file)
