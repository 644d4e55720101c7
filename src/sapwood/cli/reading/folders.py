"""A folder or a pattern of Parquet files as one table, in slices that can be read anywhere."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from ._columns import kind_of
from ._files import PARQUET, check_names
from ._parquet import ParquetFile
from ._sheet import Sheet, as_text

CELLS_PER_SLICE = 2**21
#: How Hive, Spark and Arrow name the folder of the rows that have no value.
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
#: Where only a log tells which files count.
LOGS = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
    "_spark_metadata": "Spark's streaming",
}


@dataclass(frozen=True)
class Slice:
    path: Path
    #: Its first row in the file and in the table, from 0.
    start: int
    position: int
    n_rows: int
    #: The table's columns in order, with their types.
    types: dict[str, pl.DataType | None]
    #: The values that folders such as year=2024 give to all its rows.
    keys: dict[str, pl.Series]

    def read(self) -> Sheet:
        sheet = ParquetFile(self.path).read(self.start, self.n_rows)
        added = [key.new_from_index(0, self.n_rows) for key in self.keys.values()]
        cells = sheet.cells.with_columns(added)
        columns = [_widen(cells[name], dtype) for name, dtype in self.types.items()]
        return replace(sheet, cells=pl.DataFrame(columns))


def _widen(cells: pl.Series, dtype: pl.DataType | None) -> pl.Series:
    """Values of another kind than the table's stay as they are, to be named by their reader. So
    do integers that a float would round."""
    if dtype is None or (cells.count() and kind_of(cells.dtype) != kind_of(dtype)):
        return cells
    wide = cells.cast(dtype)
    is_rounded = cells.dtype.is_integer() and not wide.cast(cells.dtype, strict=False).equals(cells)
    return cells if is_rounded else wide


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
    keys, heads, files = _read_keys(inner), [], []
    for i, path in enumerate(paths):
        with naming(path):
            file = ParquetFile(path)
            check_names(file.names)
            own = {key.name: key[i : i + 1] for key in keys if key.name not in file.names}
            head = file.read(0, 0)
        heads.append(replace(head, cells=head.cells.with_columns(key[:0] for key in own.values())))
        files.append((path, file.n_rows, own))
    types, slices, position = _join_columns(paths, heads), [], 0
    step = CELLS_PER_SLICE // len(types) + 1
    for path, n_rows, own in files:
        for start in range(0, n_rows, step):
            slices.append(
                Slice(path, start, position + start, min(step, n_rows - start), types, own)
            )
        position += n_rows
    if not slices:
        raise ValueError(f"{name} has no rows of data.")
    return slices


def _join_columns(paths: list[Path], heads: list[Sheet]) -> dict[str, pl.DataType | None]:
    """The files' columns, each with the type that holds its values in all of them, if one does.
    pandas stores an index only where it does more than count, so some files may lack one."""
    everywhere = set.intersection(*(set(head.cells.columns) for head in heads))
    for path, head in zip(paths, heads, strict=True):
        if odd := sorted({*head.cells.columns} - everywhere - {*head.traits.index}):
            other = next(p for p, h in zip(paths, heads, strict=True) if odd[0] not in h.cells)
            raise ValueError(f"{path} has the column {odd[0]!r}, but {other} lacks it.")
    schemas = [head.cells.schema for head in heads]
    types = dict.fromkeys(name for name in schemas[0] if name in everywhere)
    for name in types:
        own = list(dict.fromkeys(schema[name] for schema in schemas))
        if any(dtype.is_temporal() or dtype == pl.Boolean for dtype in own):
            own = [dtype for dtype in own if not dtype.is_float()]  # pandas' column of no values
        with suppress(pl.exceptions.PolarsError):
            empty = [pl.DataFrame(schema={name: dtype}) for dtype in own]
            types[name] = pl.concat(empty, how="vertical_relaxed").dtypes[0]
    return types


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
    _refuse_logs(paths)
    # Hive gives its files no suffix.
    if others := [path for path in paths if path.suffix.lower() not in ("", ".parq", *PARQUET)]:
        raise ValueError(
            f"A cluster reads only Parquet files, and {others[0]} is none. Name the others with a "
            "pattern in quotes, such as 'folder/*.parquet'."
        )
    return paths, inner


def _refuse_logs(paths: list[Path]) -> None:
    for folder in {parent for path in paths for parent in path.parents}:
        for log, writer in LOGS.items():
            if any(folder.glob(log)):
                raise ValueError(
                    f"{folder} is a table of {writer}, whose folder also holds rows that were "
                    "replaced or deleted. Write its present rows to plain Parquet files."
                )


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
    """Numbers or dates, if all print back as they are written. So 007 stays text."""
    for values in (
        text.cast(pl.Int64, strict=False),
        text.cast(pl.Float64, strict=False),
        text.str.to_date("%Y-%m-%d", strict=False),
    ):
        if (values.cast(pl.String).eq_missing(text) | as_text(values).eq_missing(text)).all():
            return values
    return text
