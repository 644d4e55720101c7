"""`sapwood compare`: single trees and a forest, scored on the same held-out rows."""

from __future__ import annotations

import sys
from argparse import Namespace

import polars as pl

import sapwood
from sapwood.cli._console import say
from sapwood.cli._output import check_output
from sapwood.cli.reading.training import read_training
from sapwood.comparison import usual_models

from ._models import configure, print_result, shared_parameters


def run(options: Namespace) -> None:
    check_output(options.report, [options.file], (".html", ".htm"))
    table = read_training(options)
    is_frame = isinstance(table.X, pl.DataFrame)
    for dates in table.X.select(pl.col(pl.Date, pl.Datetime)) if is_frame else ():
        if dates.n_unique() > 20 and dates.drop_nulls().is_sorted():
            say(
                f"The rows are in order of {dates.name!r}, and the folds shuffle them. Forecasts "
                "of later rows may score worse than this."
            )
    missing = {name: value for name, value in options.set if name == "missing"}
    models = usual_models(table.task, table.X, **shared_parameters(options, table), **missing)
    configure(models.values(), dict(options.set))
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
    print_result(result, options.json)
    if options.report is not None:
        result.save_report(options.report)
        say(f"Wrote {options.report}.")
