"""A generated table in Parquet files, sorted by its class."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

N_COLUMNS, N_CLASSES, ROWS_PER_FILE = 20, 4, 50_000
#: In pandas: the columns and the class, of 8 bytes each.
BYTES_PER_ROW = 8 * (N_COLUMNS + 1)


def generate(classes, seed):
    """Normal noise around a centre for each class."""
    centres = np.random.default_rng(0).normal(size=(N_CLASSES, N_COLUMNS)) * 0.7
    cells = np.random.default_rng([1, seed]).normal(size=(len(classes), N_COLUMNS))
    return pd.DataFrame(cells + centres[classes]).add_prefix("x").assign(label=classes)


def held_out():
    table = generate(np.arange(20_000) % N_CLASSES, 2**31)
    return table, table.pop("label")


def write(folder, n_rows):
    """The workers write the files. Return X and y, which read them anew whenever they are used."""
    starts = range(0, n_rows, ROWS_PER_FILE)
    dask.compute([dask.delayed(_write_file)(folder, start, n_rows) for start in starts])
    table = dd.read_parquet(folder)
    return table.drop(columns="label"), table["label"]


def _write_file(folder, start, n_rows):
    classes = np.arange(start, min(start + ROWS_PER_FILE, n_rows)) * N_CLASSES // n_rows
    path = folder / f"part.{start // ROWS_PER_FILE}.parquet"
    generate(classes, start).to_parquet(path, compression=None, use_dictionary=False)
