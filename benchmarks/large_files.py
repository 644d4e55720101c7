"""The command line on a large CSV file, beside polars.read_csv. Each step is a new process."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

ROWS_PER_PART = 100_000
STUMP = "fit table.csv --target target --model cart --no-prune --set max_depth=1 -o stump"
READ = {
    "polars": ("import polars", "polars.read_csv('table.csv')"),
    "sapwood": (
        "from sapwood.cli import build_parser; from sapwood.cli.reading import training",
        f"training.read_training(build_parser().parse_args({STUMP.split()}))",
    ),
}


def floats(rng, n):
    return {f"x{j}": rng.normal(size=n).round(6) for j in range(20)}


def mixed(rng, n):
    columns = {f"x{j}": rng.normal(50, 20, n).round(2 + j % 3) for j in range(8)}
    columns |= {f"count{j}": rng.integers(10**j, size=n) for j in range(1, 6)}
    for size in 10, 100, 1000:
        towns = pl.Series([f"New town {i}" for i in range(size)])
        columns[f"town{size}"] = towns.gather(rng.integers(size, size=n))
    columns["x1"] = pl.Series(columns["x1"]).set(pl.Series(rng.random(n) < 0.1), None)
    return columns


#: For each table, what draws its columns and the rows that make a gigabyte.
TABLES = {"1 GB of floats": (floats, 5_300_000), "1 GB of mixed columns": (mixed, 9_200_000)}


def describe(name, n_rows):
    """In place of a table in memory, which the processes that are measured would inherit."""
    return name, min(TABLES[name][1], n_rows or np.inf)


def run_python(*arguments):
    """What a process prints, and the peak memory in bytes of it or of its largest child."""
    # A child starts from its parent's peak, so a small process stands in between.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, sys.executable, *arguments]
    *printed, peak = subprocess.run(command, check=True, capture_output=True).stdout.split()
    return printed, int(peak) * (1 if sys.platform == "darwin" else 1024)


class LargeFile:
    """The steps of a case whose data is one of TABLES."""

    def __init__(self, case, data):
        self.reader, (self.name, self.n_rows) = case.params.get("reader", "sapwood"), data

    def warm_up(self):
        rng = np.random.default_rng(0)
        with Path("table.csv").open("wb") as file:
            for start in range(0, self.n_rows, ROWS_PER_PART):
                part = pl.DataFrame(
                    TABLES[self.name][0](rng, min(ROWS_PER_PART, self.n_rows - start))
                )
                is_high = part["x0"] + rng.normal(size=part.height) > part["x0"].median()
                target = is_high.replace_strict({True: "yes", False: "no"})
                part.with_columns(target=target).write_csv(file, include_header=not start)

    def read_time(self):
        """CPU seconds, after the imports."""
        imports, call = READ[self.reader]
        script = f"{imports}; from time import process_time as t; s = t(); {call}; print(t() - s)"
        return float(run_python("-c", script)[0][0])

    def stump_memory(self):
        """Of a whole fit; for polars, of reading alone."""
        if self.reader == "polars":
            return run_python("-c", "; ".join(READ["polars"]))[1]
        return run_python("-m", "sapwood", *STUMP.split())[1]

    def predict_memory(self):
        """With the model that `stump_memory` has left."""
        if self.reader == "polars":
            return None
        return run_python("-m", "sapwood", "predict", "stump", "table.csv", "-o", os.devnull)[1]
