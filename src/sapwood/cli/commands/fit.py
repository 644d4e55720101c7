"""`sapwood fit`: train a model, and save it with a record of how its file was read."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

import sapwood
from sapwood.cli._arguments import MODELS
from sapwood.cli._console import counted, say
from sapwood.cli._output import check_model_output
from sapwood.cli.reading.training import read_training
from sapwood.comparison._missing_keys import fill_missing_keys

from ._models import configure, shared_parameters, wrong_task

#: Seconds to wait for a Dask scheduler to answer.
SCHEDULER_TIMEOUT = 10


def run(options: Namespace) -> None:
    check_model_output(options.output, [options.file])
    options.model = options.model or ("c45" if options.textbook else "forest")
    is_forest = options.model in ("forest", "tuned-forest", "extra-trees")
    if options.textbook and is_forest:
        raise ValueError(f"--textbook is for c45, id3 and cart, not for --model {options.model}.")
    if options.scheduler and options.model == "tuned-forest":
        raise ValueError("A tuned forest grows on this machine alone. Leave out --scheduler.")
    if options.scheduler and not is_forest:
        raise ValueError(f"--scheduler spreads a forest's trees, but {options.model} is one tree.")
    if options.scheduler and dict(options.set).get("n_jobs", options.jobs) == 1:
        raise ValueError("One job would run on this machine. Leave out --jobs or --scheduler.")
    table = read_training(options).with_text_as_codes()
    name = MODELS[options.model][table.task == "regression"]
    if name is None:
        raise wrong_task(f"--model {options.model}", table)
    settings = dict(options.set)
    defaults = shared_parameters(options, table) | {"verbose": int(sys.stderr.isatty())}
    is_whole = options.no_prune or options.textbook
    if is_whole and not is_forest:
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
    structure = {
        keyword: fill_missing_keys(table.X, keyword, values)
        for keyword, values in table.structure.items()
    }
    with _cluster(options.scheduler):
        model.fit(table.X, table.y, **structure)
    model._reading = table.reading
    model.set_params(verbose=0).save(options.output)

    if is_forest:
        size = counted(len(model.estimators_), "tree")
    else:
        size = f"depth {model.get_depth():,}, {counted(model.get_n_leaves(), 'leaf', 'leaves')}"
    if hasattr(model, "oob_score_"):
        size += f", out-of-bag score {model.oob_score_:.4f}"
    say(f"Wrote {options.output}: {name}, {size}.")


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
