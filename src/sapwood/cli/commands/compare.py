"""`sapwood compare`: single trees and a forest, scored on the same held-out rows."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import polars as pl

import sapwood
from sapwood.cli._arguments import MODELS, arguments_for_fit
from sapwood.cli._console import option, say, transcript
from sapwood.cli._output import check_output
from sapwood.cli.reading.training import TrainingFile, read_training
from sapwood.comparison import Comparison, is_row_number, usual_models

from ._models import configure, print_result, shared_parameters


def run(options: Namespace) -> None:
    check_output(options.report, [options.file], (".html", ".htm"))
    if options.shuffle and (options.group or options.time):
        raise ValueError("--shuffle asks for random folds. Do not use it with --group or --time.")
    with transcript() as notes:
        table = read_training(options)
    missing = {name: value for name, value in options.set if name == "missing"}
    shared = shared_parameters(options, table) | missing
    models = usual_models(table.task, table.X, metric=options.metric, **shared)
    configure(models.values(), dict(options.set))
    X, structure = _with_structure(table, options.shuffle)
    result = sapwood.compare(
        X,
        table.y,
        estimators=models,
        task=table.task,
        metric=options.metric,
        cv=options.cv,
        n_jobs=options.jobs,
        random_state=options.seed,
        verbose=sys.stderr.isatty(),
        details=options.report is not None,
        **structure,
    )
    # The page is sent on, so it names the file without its folders.
    words = [Path(x).name if x == options.file else x for x in arguments_for_fit(options.arguments)]
    result._record(notes, table.left_out, {"the file": shlex.join(words) or "the example"})
    print_result(result, options.json)
    if options.report is not None:
        result.save_report(options.report)
        say(f"Wrote {options.report}.")
    if options.file is not None:
        for line in [
            "",
            "To train and save these models:",
            *_fit_commands(result, models, table, options),
        ]:
            print(line, file=sys.stderr if options.json else sys.stdout)


def _with_structure(table: TrainingFile, shuffle: bool) -> tuple[Any, dict[str, Any]]:
    """X, and the keywords `groups` and `time`: by name where that leaves the same features."""
    X = table.X
    if isinstance(X, pl.DataFrame):
        # A row number that is still here was kept on purpose, and as floats `compare` keeps it too.
        counters = [
            c.name for c in X if c.dtype.is_integer() and is_row_number(c.name, c.to_numpy())
        ]
        X = X.cast(dict.fromkeys(counters, pl.Float64))
    if shuffle:
        return X, {"groups": False, "time": False}
    keywords: dict[str, Any] = {}
    for keyword, values in table.structure.items():
        is_feature = values.name in X
        keywords[keyword] = values.name if is_feature == (keyword == "time") else values
        X = X.with_columns(values) if keyword == "groups" and not is_feature else X
    return X, keywords


def _reading_arguments(found: dict[str, Any], table: TrainingFile, options: Namespace) -> list[str]:
    """What makes `fit` read the same features, groups and times as were compared."""
    column, types = options.group or options.time or found["folds_by"], dict(table.types)
    if found["folds"] == "groups" and not options.group:
        # `fit` keeps the key of --group as a feature just if --type names it.
        if column in found["dropped"]:
            types.pop(column, None)
        else:
            is_number = table.X[column].dtype.is_numeric() and column not in table.categorical
            types[column] = "number" if is_number else "category"
    added = [option("type", f"{name}={kind}") for name, kind in types.items()]
    if found["folds"] in ("groups", "time"):
        added.append(option("time" if found["folds"] == "time" else "group", column))
    return [*arguments_for_fit(options.arguments, "--type"), *shlex.split(" ".join(added))]


def _fit_commands(
    result: Comparison, models: dict[str, Any], table: TrainingFile, options: Namespace
) -> list[str]:
    """Those that give the readable tree and the forest of the verdict."""
    found = result.to_dict()
    words = ["sapwood", "fit", *_reading_arguments(found, table, options)]

    def command(model: Any, parameters: dict[str, Any], output: str) -> str:
        kind = next(kind for kind, names in MODELS.items() if type(model).__name__ in names)
        settings = {name: value for name, value in options.set if name in model.get_params()}
        sets = [
            word
            for name, value in (settings | parameters).items()
            for word in ("--set", f"{name}={_written(value)}")
        ]
        return "  " + shlex.join([*words, "--model", kind, *sets, "-o", output])

    forest = command(models[found["verdict"]["model"]], {}, "forest.sapwood")
    if found["readable"] is None:
        return [forest]
    return [command(result.readable_tree, found["readable"]["parameters"], "tree.sapwood"), forest]


def _written(value: Any) -> str:
    """As --set reads it back. Words need no quotes."""
    return value if isinstance(value, str) and value.isidentifier() else repr(value)
