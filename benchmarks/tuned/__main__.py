"""Run the tuned forest beside its peers, and print the results as Markdown."""

import argparse
import json
import os
import re
import sys
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

from .measure import measure
from .models import MODELS
from .report import markdown
from .tables import load_halves

OURS = ["tuned", "default"]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuned", description=__doc__)
    add = parser.add_argument
    add("half", choices=["design", "report"], help="design on the one, and report the other")
    add("--data", type=Path, default=os.environ.get("SAPWOOD_DATA") or None, help="more tables")
    add("--only", default="", metavar="REGEX", help="run the tables whose name matches")
    peers = [model for model in MODELS if model not in OURS]
    add("--peers", nargs="*", choices=peers, default=peers, help="run no other peers than these")
    add("--cache", type=Path, metavar="FOLDER", help="keep each result here, and reuse those found")
    return parser.parse_args()


def measure_once(model, name, X, y, cache):
    if cache is None:
        return measure(model, X, y)
    path = cache / f"{name.replace('/', '_')}.{model}.json"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(model, X, y)))
    return json.loads(path.read_text())


def main():
    options, results = parse_arguments(), {}
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for name, (X, y) in load_halves(options.data)[options.half].items():
        if re.search(options.only, name):
            print(name, file=sys.stderr)
            for model in [*OURS, "scikit-learn"] if not results else []:
                measure(model, X[:60], y[:60])  # The first fit pays for imports.
            results[name] = {
                model: measure_once(model, name, X, y, options.cache)
                for model in [*OURS, *options.peers]
            }
    print(markdown(results), end="")


if __name__ == "__main__":
    main()
