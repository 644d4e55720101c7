"""A folder or a pattern of Parquet files as one table, in slices that can be read anywhere."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from sapwood.cli._console import listed

from ._files import PARQUET, check_names
from ._parquet import ParquetFile
from ._sheet import Sheet

CELLS_PER_SLICE = 2**21
#: How Hive, Spark and Arrow name the folder of the rows that have no value.
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Slice:
    path: Path
    #: Its first row in the file and in the table, from 0.
    start: int
    position: int
    n_rows: int
    #: The table's columns, in order.
    names: list[str]
    #: The values that folders such as year=2024 give to all its rows.
    keys: dict[str, pl.Series]

    def read(self) -> Sheet:
        sheet = ParquetFile(self.path).read(self.start, self.n_rows)
        added = [key.new_from_index(0, self.n_rows) for key in self.keys.values()]
        return replace(sheet, cells=sheet.cells.with_columns(added)[self.names])


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say in which file a fault is."""
    try:
        yield
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{path}: {error}") from error


def list_slices(name: str) -> list[Slice]:
    """Only the files' footers are read. The workers must see the same paths."""
    paths, inner = _list_files(name)
    keys, slices, names, position = _read_keys(inner), [], list[str](), 0
    for i, path in enumerate(paths):
        with naming(path):
            file = ParquetFile(path)
            own = {key.name: key[i : i + 1] for key in keys if key.name not in file.names}
            names = names or [*file.names, *own]
            check_names(names)
            if odd := sorted({*file.names, *own}.symmetric_difference(names)):
                raise ValueError(f"Its columns differ from those of {paths[0]} in {listed(odd)}.")
        step = CELLS_PER_SLICE // len(names) + 1
        for start in range(0, file.n_rows, step):
            n_rows = min(step, file.n_rows - start)
            slices.append(Slice(path, start, position + start, n_rows, names, own))
        position += file.n_rows
    if not slices:
        raise ValueError(f"{name} has no rows of data.")
    return slices


def _list_files(name: str) -> tuple[list[Path], list[tuple[str, ...]]]:
    """The files, with part 2 before part 10, and the steps to each from the folder that was named.
    What starts with "_" or "." there is a writer's own, such as _SUCCESS."""
    given = Path(name)
    if given.exists():
        root, matches = given if given.is_dir() else given.parent, [given]
    else:
        root = next(p for p in given.parents if glob.escape(str(p)) == str(p))
        matches = list(root.glob(str(given.relative_to(root))))
    steps = {
        path.relative_to(root).parts
        for match in matches
        for path in (match.rglob("*") if match.is_dir() else [match])
        if path.is_file()
    }
    inner = sorted((s for s in steps if not any(map(_is_hidden, s))), key=_in_natural_order)
    paths = [root.absolute().joinpath(*parts) for parts in inner]
    if not paths:
        raise ValueError(f"There are no files in {name}.")
    # Hive gives its files no suffix.
    if others := [path for path in paths if path.suffix.lower() not in ("", ".parq", *PARQUET)]:
        raise ValueError(
            f"A cluster reads only Parquet files, and {others[0]} is none. Name the others with a "
            "pattern in quotes, such as 'folder/*.parquet'."
        )
    return paths, inner


def _is_hidden(step: str) -> bool:
    return step.startswith(("_", ".")) and "=" not in step


def _in_natural_order(steps: tuple[str, ...]) -> tuple[list[str | int], tuple[str, ...]]:
    words = re.split(r"([0-9]+)", "/".join(steps))
    return [int(word) if i % 2 else word for i, word in enumerate(words)], steps


def _read_keys(inner: list[tuple[str, ...]]) -> list[pl.Series]:
    """A column for each name in folders such as year=2024, with a row for each file."""
    found = [dict(map(_split, filter(lambda step: "=" in step, s[:-1]))) for s in inner]
    names = dict.fromkeys(name for keys in found for name in keys)
    return [
        _typed(pl.Series(name, [keys.get(name) for keys in found], pl.String)) for name in names
    ]


def _split(step: str) -> tuple[str, str | None]:
    name, _, value = map(unquote, step.partition("="))
    return name, None if value == NO_VALUE else value


def _typed(text: pl.Series) -> pl.Series:
    """Numbers or dates, if that is how all are written."""
    for values in (
        text.cast(pl.Int64, strict=False),
        text.cast(pl.Float64, strict=False),
        text.str.to_date("%Y-%m-%d", strict=False),
    ):
        if values.null_count() == text.null_count():
            return values
    return text
