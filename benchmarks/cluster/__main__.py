"""Measure forests on a Dask cluster of this machine's processes, and print Markdown."""

import argparse
import os
import tempfile
from pathlib import Path

from . import measures

#: Each measure, and the megabytes that a worker gets for it.
LIMITS = {"memory": 700, "accuracy": 2000, "kills": 1000, "growth": 1000}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    add = parser.add_argument
    about = "; ".join(f"{name}: {getattr(measures, name).__doc__}" for name in LIMITS)
    add("measure", choices=LIMITS, help=about)
    add("--workers", type=int, default=2)
    add("--threads", type=int, default=1, help="of each worker")
    add("--limit", type=int, metavar="MB", help="the memory of each worker")
    add("--trees", type=int)
    add("--data", type=Path, default=os.environ.get("SAPWOOD_DATA") or None, help="has covertype")
    add("--shares", type=int, nargs="+", default=[1, 2, 4, 10], help="2 is samples of a half")
    add("--seeds", type=int, default=3, help="how many, for accuracy")
    add("--rows", type=int, nargs="+", default=[10**6, 2 * 10**6, 4 * 10**6, 8 * 10**6])
    options = parser.parse_args()
    if options.measure == "accuracy" and options.data is None:
        parser.error("accuracy needs --data, a folder that holds covertype.parquet")
    options.limit = options.limit or LIMITS[options.measure]
    return options


if __name__ == "__main__":
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        getattr(measures, options.measure)(options, Path(folder))
