"""Where results go: standard output, or a file that is replaced whole."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Collection
from pathlib import Path

import polars as pl

from sapwood._model.format.container import MAGIC
from sapwood._util.files import write_atomically

from .reading._sheet import as_text

TABLE_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".parquet")


def check_output(
    output: str | None, inputs: Collection[str | None], suffixes: Collection[str] = ()
) -> None:
    """Refuse, before the work and not after it, a path that cannot or must not be written."""
    if output is None:
        return
    path = Path(output)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise ValueError(f"{path} cannot be written: there is no folder {path.parent}.")
    if path.exists() and any(_is_read_from(path, given) for given in inputs if given):
        raise ValueError(f"{path} is an input of this command. Write to another file.")
    if suffixes and suffix_of(output) not in suffixes:
        raise ValueError(f"{path} must end in one of {', '.join(filter(None, suffixes))}.")


def _is_read_from(path: Path, given: str) -> bool:
    """Whether `path` is the input `given`, which may be standard input."""
    try:
        source = os.fstat(sys.stdin.fileno()) if given == "-" else os.stat(given)
    except OSError:
        return False
    return path.is_file() and os.path.samestat(path.stat(), source)


def check_model_output(output: str, inputs: Collection[str | None]) -> None:
    """A model may have any name, so only the contents show that -o names a table by mistake."""
    check_output(output, inputs)
    if Path(output).is_file():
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


def write_table(table: pl.DataFrame, output: str | None) -> None:
    if output is not None and suffix_of(output) == ".parquet":
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        write_atomically(output, buffer.getvalue())
        return
    separator = "\t" if suffix_of(output) == ".tsv" else ","
    table = pl.DataFrame([c if c.dtype.is_numeric() else _defuse(as_text(c)) for c in table])
    table.columns = _defuse(pl.Series(table.columns)).to_list()
    write_text(table.write_csv(separator=separator), output)


def _defuse(text: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    number_or_sign = text.str.contains(r"^[-+](\d*[.,]?\d*|\d+\.?\d*[eE][-+]?\d+)$")
    return text.zip_with(number_or_sign, text.str.replace(r"^\s*[-+=@]", "'${0}"))
