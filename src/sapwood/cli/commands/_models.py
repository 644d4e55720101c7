"""What the commands that train have in common."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Collection
from typing import Any

from sapwood._data.schema.schema import suggest
from sapwood.cli._console import listed
from sapwood.cli.reading.training import TrainingFile


def wrong_task(option: str, table: TrainingFile) -> ValueError:
    return ValueError(
        f"{option} is not for {table.task}, the task for {table.target!r}. Choose another, or set "
        "--task."
    )


def print_result(result: Any, as_json: bool) -> None:
    print(json.dumps(result.to_dict(), indent=2, allow_nan=False) if as_json else result)


def shared_parameters(options: Namespace, table: TrainingFile) -> dict[str, Any]:
    return {
        "categorical_features": table.categorical or "from_dtype",
        "n_jobs": options.jobs,
        "random_state": options.seed,
    }


def configure(models: Collection[Any], settings: dict[str, Any]) -> None:
    """Give each setting to every model that has such a parameter."""
    for name, value in settings.items():
        takers = [model for model in models if name in model.get_params()]
        if not takers:
            known = sorted({key for model in models for key in model.get_params()})
            hint = suggest(name, known) or f" There are {listed(known, len(known))}."
            raise ValueError(f"--set: the model has no parameter {name!r}.{hint}")
        for model in takers:
            model.set_params(**{name: value})
