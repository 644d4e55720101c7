"""A file of any format as sheets. The end of its name picks the reader."""

from __future__ import annotations

import csv
import glob
import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import polars as pl

from sapwood.cli._console import say

from ._body import keep_data
from ._delimited import read_delimited
from ._header import Expected
from ._parquet import read_parquet
from ._records import read_arff, read_json_lines, read_libsvm
from ._sheet import Sheet
from ._source import Source
from ._workbook import read_workbook

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
RECORDS = {".arff": read_arff, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
RECORDS |= dict.fromkeys((".libsvm", ".svm", ".svmlight"), read_libsvm)
TABLES = (".csv", ".tsv", ".tab", ".data", ".dat", *PARQUET, *WORKBOOKS, *RECORDS)
#: Names that polars takes for a pattern of names.
_SELECTOR = re.compile(r"\*|\^.*\$", re.DOTALL)


class TableFile:
    def __init__(self, source: Source, options: Namespace, expected: Expected) -> None:
        self.source, self.options = source, options
        self.expected = replace(expected, header=options.header)

    def sheets(self, whole: bool = False, again: bool = False) -> Iterator[Sheet]:
        """At least one sheet. `whole` says that all rows will be held at once in any case, and
        `again` that what there is to say of the file has been said."""
        source, is_empty = self.source, True
        try:
            for sheet in self._read(whole, (lambda _: None) if again else say):
                if is_empty:
                    check_names(sheet.cells.columns)
                if sheet.cells.height or sheet.fault:
                    is_empty = False
                    yield sheet
        except (pl.exceptions.PolarsError, csv.Error) as error:
            message = f"{source.name} cannot be read as a {source.suffix or 'CSV'} file: {error}"
            raise ValueError(message) from error
        if is_empty:
            raise ValueError(f"{source.name} has no rows of data.")

    def _read(self, whole: bool, tell: Callable[[str], None]) -> Iterator[Sheet]:
        source, options, expected = self.source, self.options, self.expected
        if source.suffix in PARQUET:
            return read_parquet(source, whole)
        if source.suffix in RECORDS:
            return iter([RECORDS[source.suffix](source)])
        if source.suffix in WORKBOOKS:
            sheets = iter([read_workbook(source, options.sheet, expected, tell)])
        else:
            sheets = read_delimited(source, options.separator, expected, tell)
        return keep_data(sheets, expected.values, tell)


def check_names(names: list[str]) -> None:
    if odd := list(filter(_SELECTOR.fullmatch, names)):
        raise ValueError(f"A column named {odd[0]!r} cannot be read. Rename it.")


def names_many(name: str) -> bool:
    """Whether this is a folder, or a pattern that is no file's own name."""
    path = Path(name)
    return path.is_dir() or (glob.escape(name) != name and not path.exists())


@contextmanager
def open_table(options: Namespace, expected: Expected, once: bool = False) -> Iterator[TableFile]:
    """`options.file`. Unless it will be read only `once`, a pipe is first copied to the disk."""
    if names_many(options.file):
        raise ValueError(
            f"{options.file} is a folder or a pattern. Name one file or, to fit or predict on many "
            "Parquet files, a Dask cluster with --scheduler."
        )
    source = Source(options.file, options.encoding, TABLES)
    with nullcontext() if once and source.suffix not in PARQUET else source.kept():
        yield TableFile(source, options, expected)
