"""The CPU time of a tuned forest on a large generated table, beside scikit-learn's forest."""

import argparse

from sklearn import ensemble
from threadpoolctl import threadpool_limits

from ..data import classification, friedman
from .measure import cpu_seconds, predict, row_losses
from .models import MODELS, by_task

TABLES = {
    "classes": lambda rows: classification(rows, 12, 8),
    "numbers": lambda rows: friedman(rows, 10),
}
#: scikit-learn grows this many of its 100 trees, and its time is scaled up.
PEER_TREES = 5
TEST_ROWS = 20_000


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuned.scale", description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("rows", type=int)
    parser.add_argument("models", nargs="+", choices=MODELS)
    options = parser.parse_args()
    threadpool_limits(1)
    X, y = TABLES[options.table](options.rows + TEST_ROWS)
    train, test = slice(options.rows), slice(options.rows, None)
    for name in options.models:
        if name == "scikit-learn":
            peer = by_task(ensemble, "RandomForest", y)(PEER_TREES, random_state=0)
            seconds = cpu_seconds(peer.fit, X[train], y[train])[1] * 100 / PEER_TREES
            print(f"{name}: {seconds:.1f} s, scaled from {PEER_TREES} trees")
            continue
        model, seconds = cpu_seconds(MODELS[name], X[train], y[train])
        losses = row_losses(y[test], predict(model, X[test], y))
        figures = ", ".join(f"{loss} {rows.mean():.4f}" for loss, rows in losses.items())
        print(f"{name}: {seconds:.1f} s, {figures}")


if __name__ == "__main__":
    main()
