"""`sapwood fit`: train a model, and save it with a record of how its file was read."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import ExitStack
from typing import Any

from joblib import parallel_config

import sapwood
from sapwood.cli._arguments import MODELS
from sapwood.cli._console import counted, say
from sapwood.cli._output import check_model_output
from sapwood.cli.cluster import connect
from sapwood.cli.reading._files import names_many
from sapwood.cli.reading.folders import Slice, list_slices
from sapwood.cli.reading.training import TrainingFile, read_training
from sapwood.comparison._missing_keys import fill_missing_keys

from ._models import configure, shared_parameters, wrong_task

FORESTS = ("forest", "tuned-forest", "extra-trees")


def run(options: Namespace) -> None:
    check_model_output(options.output, [options.file])
    options.model = options.model or ("c45" if options.textbook else "forest")
    is_forest = options.model in FORESTS
    if options.textbook and is_forest:
        raise ValueError(f"--textbook is for c45, id3 and cart, not for --model {options.model}.")
    if options.scheduler and not is_forest:
        raise ValueError(f"--scheduler spreads a forest's trees, but {options.model} is one tree.")
    if options.scheduler and names_many(options.file):
        model = _fit_on_cluster(options, list_slices(options.file))
    else:
        model = _fit_file(options)
    model.set_params(verbose=0).save(options.output)

    if is_forest:
        size = counted(len(model.estimators_), "tree")
    else:
        size = f"depth {model.get_depth():,}, {counted(model.get_n_leaves(), 'leaf', 'leaves')}"
    if hasattr(model, "rows_per_sample_"):
        size += f", each from {counted(model.rows_per_sample_, 'row')}"
    if hasattr(model, "oob_score_"):
        size += f", out-of-bag score {model.oob_score_:.4f}"
    say(f"Wrote {options.output}: {type(model).__name__}, {size}.")


def _fit_on_cluster(options: Namespace, slices: list[Slice]) -> Any:
    with connect(options.scheduler):
        from sapwood.cli.cluster.training import read_on_cluster

        table = read_on_cluster(options, slices)
        model = _make_model(options, table).fit(table.X, table.y, **table.structure)
    model._reading = table.reading
    return model


def _fit_file(options: Namespace) -> Any:
    """The file is read here. A cluster only adds cores."""
    if options.scheduler and options.model == "tuned-forest":
        raise ValueError(
            "A tuned forest of one file grows on this machine alone. Leave out --scheduler, or "
            "name a folder of Parquet files."
        )
    if options.scheduler and dict(options.set).get("n_jobs", options.jobs) == 1:
        raise ValueError("One job would run on this machine. Leave out --jobs or --scheduler.")
    table = read_training(options).with_text_as_codes()
    model = _make_model(options, table)
    structure = {
        keyword: fill_missing_keys(table.X, keyword, values)
        for keyword, values in table.structure.items()
    }
    with ExitStack() as stack:
        if options.scheduler:
            stack.enter_context(connect(options.scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        model.fit(table.X, table.y, **structure)
    model._reading = table.reading
    return model


def _make_model(options: Namespace, table: TrainingFile) -> Any:
    name = MODELS[options.model][table.task == "regression"]
    if name is None:
        raise wrong_task(f"--model {options.model}", table)
    settings = dict(options.set)
    defaults = shared_parameters(options, table) | {"verbose": int(sys.stderr.isatty())}
    is_whole = options.no_prune or options.textbook
    if is_whole and options.model not in FORESTS:
        defaults["pruning"] = None
    elif options.model == "cart" and "pruning" not in settings:
        defaults["ccp_alpha"] = "cv"
    make = getattr(sapwood, name)
    model = (
        make.textbook(**defaults)
        if options.textbook and options.model == "c45"
        else make(**defaults)
    )
    configure([model], settings)
    return model
