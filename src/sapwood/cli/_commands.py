"""One function per command."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

import sapwood
from sapwood._data.schema.schema import suggest
from sapwood._data.targets import decide, split_outputs
from sapwood._util.progress import progress
from sapwood.comparison import usual_models
from sapwood.export import export_graphviz, export_rules, export_svg, export_text

from ._arguments import MODELS
from ._console import counted, listed, say
from ._output import (
    TABLE_SUFFIXES,
    check_model_output,
    check_output,
    suffix_of,
    write_table,
    write_text,
)
from .reading._tables import TrainingFile, read_for_model, read_training

#: Seconds to wait for a Dask scheduler to answer.
SCHEDULER_TIMEOUT = 10
#: `predict` moves its progress bar after so many rows.
ROWS_PER_STEP = 50_000


def compare(options: Namespace) -> None:
    check_output(options.report, [options.file], (".html", ".htm"))
    table = read_training(options)
    for dates in table.X.select(pl.col(pl.Date, pl.Datetime)):
        if dates.n_unique() > 20 and dates.drop_nulls().is_sorted():
            say(
                f"The rows are in order of {dates.name!r}, and the folds shuffle them. Forecasts "
                "of later rows may score worse than this."
            )
    missing = {name: value for name, value in options.set if name == "missing"}
    models = usual_models(table.task, table.X, **_shared(options, table), **missing)
    _configure(models.values(), dict(options.set))
    result = sapwood.compare(
        table.X,
        table.y,
        estimators=models,
        task=table.task,
        cv=options.cv,
        random_state=options.seed,
        verbose=sys.stderr.isatty(),
        details=options.report is not None,
    )
    _print(result, options.json)
    if options.report is not None:
        result.save_report(options.report)
        say(f"Wrote {options.report}.")


def fit(options: Namespace) -> None:
    check_model_output(options.output, [options.file])
    is_forest = options.model in ("forest", "extra-trees")
    if options.scheduler and not is_forest:
        raise ValueError(f"--scheduler spreads a forest's trees, but {options.model} is one tree.")
    if options.scheduler and dict(options.set).get("n_jobs", options.jobs) == 1:
        raise ValueError("One job would run on this machine. Leave out --jobs or --scheduler.")
    table = read_training(options)
    name = MODELS[options.model][table.task == "regression"]
    if name is None:
        raise _wrong_task(f"--model {options.model}", table)
    settings = dict(options.set)
    defaults = _shared(options, table) | {"verbose": int(sys.stderr.isatty())}
    if options.no_prune:
        defaults["pruning"] = None
    elif options.model in ("cart", "id3") and "pruning" not in settings:
        defaults["ccp_alpha"] = "cv"
    model = getattr(sapwood, name)(**defaults)
    _configure([model], settings)
    with _cluster(options.scheduler):
        model.fit(table.X, table.y)
    model.set_params(verbose=0).save(options.output)

    if is_forest:
        size = counted(len(model.estimators_), "tree")
    else:
        size = f"depth {model.get_depth():,}, {counted(model.get_n_leaves(), 'leaf', 'leaves')}"
    if hasattr(model, "oob_score_"):
        size += f", out-of-bag score {model.oob_score_:.4f}"
    say(f"Wrote {options.output}: {name}, {size}.")


def predict(options: Namespace) -> None:
    check_output(options.output, [options.file, options.model], TABLE_SUFFIXES)
    model = sapwood.load(options.model).set_params(n_jobs=options.jobs)
    if options.proba and not is_classifier(model):
        raise ValueError(f"--proba needs classes, but {options.model} predicts a quantity.")
    X, kept = read_for_model(options, model._model.schema)
    target = model._model.target
    marks = [f"_{k + 1}" for k in range(target.n_outputs)] if target.n_outputs > 1 else [""]
    labels, means = [], []
    with progress(sys.stderr.isatty(), "Predicting", X.height, "rows") as advance:
        for rows in X.iter_slices(ROWS_PER_STEP):
            mean = model._mean(rows)
            labels.append(decide(target, mean))
            means += [mean] * options.proba
            advance(rows.height)
    predicted = np.concatenate(labels).reshape(X.height, target.n_outputs).T
    columns = [
        pl.Series(f"prediction{mark}", values.tolist() if values.dtype == object else values)
        for mark, values in zip(marks, predicted, strict=True)
    ]
    if options.proba:
        shares = split_outputs(target, np.concatenate(means))
        for mark, classes, table in zip(marks, target.classes, shares, strict=True):
            for label, values in zip(classes.tolist(), table.T, strict=True):
                columns.append(pl.Series(f"probability{mark}_{label}", values))
    if taken := [column.name for column in columns if column.name in kept.columns]:
        raise ValueError(f"--keep {taken[0]} has the name of a column of results. Rename it.")
    write_table(pl.DataFrame([*kept, *columns]), options.output)
    if options.output is not None:
        say(f"Wrote {options.output}: {counted(X.height, 'row')}.")


def show(options: Namespace) -> None:
    suffixes = ("", ".txt") if options.rules else ("", ".txt", ".svg", ".dot", ".gv")
    check_output(options.output, [options.model], suffixes)
    if options.rules and options.max_depth is not None:
        raise ValueError("--rules lists every leaf, so it takes no --max-depth.")
    model = sapwood.load(options.model)
    trees = getattr(model, "estimators_", [model])
    number = 1 if options.tree is None else options.tree
    if not 1 <= number <= len(trees):
        raise ValueError(f"--tree must be from 1 to {len(trees)}, not {number}.")
    if len(trees) > 1 and options.tree is None:
        say(
            f"This is tree 1 of the forest's {len(trees):,}; choose with --tree. For one tree that "
            "stands for the whole table, fit with --model cart."
        )
    exports: dict[str, Any] = {".svg": export_svg, ".dot": export_graphviz, ".gv": export_graphviz}
    export = export_rules if options.rules else exports.get(suffix_of(options.output), export_text)
    depth = options.max_depth
    limit: dict[str, Any] = (
        {} if depth is None else {"max_depth": None if depth == "all" else depth}
    )
    write_text(export(trees[number - 1], **limit), options.output)


def splits(options: Namespace) -> None:
    table = read_training(options)
    criterion = options.criterion or ("squared_error" if table.task == "regression" else "entropy")
    if (criterion == "squared_error") != (table.task == "regression"):
        raise _wrong_task(f"--criterion {criterion}", table)
    shape = {"categorical_split": options.categorical_split} if options.categorical_split else {}
    scores = sapwood.split_scores(
        table.X, table.y, criterion=criterion, categorical_features=table.categorical, **shape
    )
    _print(scores, options.json)


def _wrong_task(option: str, table: TrainingFile) -> ValueError:
    return ValueError(
        f"{option} is not for {table.task}, the task for {table.y.name!r}. Choose another, or set "
        "--task."
    )


def _print(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)


def _shared(options: Namespace, table: TrainingFile) -> dict[str, Any]:
    return {
        "categorical_features": table.categorical or "from_dtype",
        "n_jobs": options.jobs,
        "random_state": options.seed,
    }


def _configure(models: Collection[Any], settings: dict[str, Any]) -> None:
    """Give each setting to every model that has such a parameter."""
    for name, value in settings.items():
        takers = [model for model in models if name in model.get_params()]
        if not takers:
            known = sorted({key for model in models for key in model.get_params()})
            hint = suggest(name, known) or f" There are {listed(known, len(known))}."
            raise ValueError(f"--set: the model has no parameter {name!r}.{hint}")
        for model in takers:
            model.set_params(**{name: value})


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Within the block, forests grow on the Dask cluster at `address`, if there is one."""
    if address is None:
        yield
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'sapwood[dask]'.") from None
    from joblib import parallel_config

    try:
        with Client(address, timeout=SCHEDULER_TIMEOUT), parallel_config(backend="dask"):
            yield
    except (ImportError, RuntimeError, CancelledError, KilledWorker) as error:
        raise ValueError(
            f"The cluster at {address} failed. It needs workers, and this release of sapwood on "
            f"them and on the scheduler. It said: {error}"
        ) from error
