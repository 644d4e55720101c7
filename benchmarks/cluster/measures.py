"""Each measure prints a table in Markdown."""

import time

import dask.dataframe as dd
import numpy as np
import pandas as pd

import sapwood as sw

from . import tables, workers

MB = 1e6


def memory(options, folder):
    """a table of three times a worker's limit, sorted by its target"""
    limit = options.limit * MB
    n_rows = int(np.ceil(3 * limit / tables.BYTES_PER_ROW))
    with workers.start(options.workers, limit, options.threads) as client:
        X, y = tables.write(folder, n_rows)
        before, began = workers.usage(client), time.perf_counter()
        forest = sw.RandomForestClassifier(options.trees or 100, random_state=0).fit(X, y)
        seconds, after = time.perf_counter() - began, workers.usage(client)
    lost = {process.pid for process in before} - {process.pid for process in after}
    _print_rows(
        ["measure", "value"],
        ["table", f"{n_rows:,} rows, {n_rows * tables.BYTES_PER_ROW / MB:,.0f} MB"],
        ["rows for each tree", f"{forest.rows_per_sample_:,}"],
        ["workers lost", len(lost)],
        ["a worker's peak", f"{max(p.peak_bytes for p in after[1:]) / MB:,.0f} MB"],
        ["peak of client and scheduler, with the model", f"{after[0].peak_bytes / MB:,.0f} MB"],
        ["model", f"{_size(forest) / MB:,.0f} MB"],
        ["time", f"{seconds:.0f} s, and {_spent(before, after, 'cpu_seconds'):.0f} s of CPU"],
        ["held-out accuracy", f"{forest.score(*tables.held_out()):.4f}"],
    )


def accuracy(options, folder):
    """covertype in samples, beside a local forest with that max_samples"""
    table = pd.read_parquet(next(options.data.rglob("covertype.parquet")))
    target = table.columns[-1]
    table = table.sample(frac=1, random_state=0)
    train, test = np.split(np.arange(len(table)), [len(table) * 4 // 5])
    train, test = table.iloc[train].sort_values(target, kind="stable"), table.iloc[test]
    dd.from_pandas(train.reset_index(drop=True), 16).to_parquet(folder)
    spread, rows = dd.read_parquet(folder), []

    def score(table, seed, **parameters):
        forest = sw.RandomForestClassifier(options.trees or 40, random_state=seed, **parameters)
        forest.fit(table.drop(columns=target), table[target])
        return forest.score(test.drop(columns=target), test[target])

    with workers.start(options.workers, options.limit * MB, options.threads):
        for share in options.shares:
            size, seeds = -(-len(train) // share), range(options.seeds)
            remote = [score(spread, seed, rows_per_sample=size) for seed in seeds]
            local = [score(train, seed, max_samples=size, n_jobs=-1) for seed in seeds]
            error = np.sqrt(np.mean(local) * (1 - np.mean(local)) / len(test))
            rows.append([f"1/{share}", f"{size:,}", _range(remote), _range(local), f"{error:.4f}"])
    _print_rows(["sample", "rows", "on the cluster", "local", "standard error"], *rows)


def kills(options, folder):
    """the forest after a worker is killed, beside that of an undisturbed fit"""
    forest = sw.RandomForestClassifier(options.trees or 16, rows_per_sample=50_000, random_state=0)
    found = {}
    for n_workers, stage in (1, ""), (3, ""), (2, ""), (2, "shuffle-transfer"), (2, "sapwood-grow"):
        with workers.start(n_workers, options.limit * MB) as client:
            (X, y), mark = tables.write(folder, 400_000), folder / f"_{stage}"
            if stage:
                client.register_plugin(workers.Doom(stage, 4, mark))
            began = time.perf_counter()
            trees = forest.fit(X, y)._fitted.trees
            seconds = time.perf_counter() - began
        if stage and not mark.exists():
            raise RuntimeError(f"No worker was killed in {stage}.")
        found[n_workers, stage] = [array.tobytes() for tree in trees for array in tree], seconds
    _print_rows(
        ["workers", "one is killed in", "the same bytes", "time"],
        *(
            [*case, "yes" if trees == found[1, ""][0] else "NO", f"{seconds:.0f} s"]
            for case, (trees, seconds) in found.items()
        ),
    )
    if any(trees != found[1, ""][0] for trees, _ in found.values()):
        raise SystemExit("The forests differ.")


def growth(options, folder):
    """time and bytes sent as the rows double, with samples of one size and a tree for each"""
    size, rows = 100_000, []
    with workers.start(options.workers, options.limit * MB, options.threads) as client:
        for n_rows in options.rows[0], *options.rows:  # The first fit is to warm up.
            (own := folder / str(len(rows))).mkdir()
            X, y = tables.write(own, n_rows)
            forest = sw.RandomForestClassifier(n_rows // size, rows_per_sample=size, random_state=0)
            before, began = workers.usage(client), time.perf_counter()
            forest.fit(X, y)
            seconds, after = time.perf_counter() - began, workers.usage(client)
            cpu, sent = (_spent(before, after, name) for name in ("cpu_seconds", "bytes_sent"))
            totals = f"{seconds:.1f} s", f"{cpu:.1f} s", f"{sent / MB:,.0f} MB"
            each = (
                f"{cpu / n_rows * 1e6:.1f} µs",
                *(f"{n_bytes / n_rows:.0f} B" for n_bytes in (sent, _size(forest))),
            )
            rows.append([f"{n_rows:,}", *totals, *each])
    header = ["rows", "time", "CPU time", "sent", "CPU a row", "sent a row", "model a row"]
    _print_rows(header, *rows[1:])


def _spent(before, after, name):
    return sum(getattr(p, name) for p in after) - sum(getattr(p, name) for p in before)


def _size(forest):
    return sum(array.nbytes for tree in forest._fitted.trees for array in tree)


def _range(scores):
    spread = f" ({min(scores):.4f} to {max(scores):.4f})" if len(scores) > 1 else ""
    return f"{np.mean(scores):.4f}{spread}"


def _print_rows(header, *rows):
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, row)), "|")
