"""What every fit on a cluster begins with: the table is surveyed, and its samples are counted."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from sapwood._data.times import refuse_both
from sapwood._fit.inputs import Training, check_same_terms, refuse_positions
from sapwood._model.model import Model
from sapwood._util.arrays import Floats
from sapwood._util.warn import warn

from . import is_spread
from .memory import count_fitting_rows, find_room_for_trees, find_workers
from .pieces import Assembly, encode_part
from .samples import Deals
from .survey import survey_table
from .table import Part, Table
from .tasks import active_client, explained, fold, sending_large_values

#: The share of all weight that would have to move between samples to make them equal.
MOST_MISPLACED_WEIGHT = 0.1


@dataclass(frozen=True)
class Job:
    client: Any
    #: Its estimator is an unfitted copy, for the workers.
    assembly: Assembly
    #: Delayed parcels, one for each partition.
    pieces: list[Any]
    n_rows: int
    #: In each deal. With 1, the table stays whole.
    n_samples: int
    #: Of all workers.
    n_threads: int
    #: In bytes, on one worker. It has no bound if the user has set `rows_per_sample`.
    room_for_trees: float
    table: Table
    #: None if only balancing can make the rows differ in weight.
    weigh: Callable[[Part], Floats] | None

    @property
    def rows_per_sample(self) -> int:
        return -(-self.n_rows // self.n_samples)

    def refusal(self, what: str, advice: str) -> ValueError:
        return ValueError(
            f"The table's {self.n_rows:,} rows are dealt into {self.n_samples:,} samples of "
            f"{self.rows_per_sample:,}, and {what}. {advice}, or raise rows_per_sample if the "
            "workers have the memory."
        )

    def check_weights(self, deals: Deals) -> None:
        """Every sample has the same say, so each must hold about the same weight."""
        if self.weigh is None:
            return
        totals = fold(self.table.map(partial(_weigh_samples, self.weigh, deals), "weigh"), np.add)
        shares = totals / (totals.sum() or 1.0)
        if not shares.all() or np.abs(shares - 1 / len(deals)).sum() / 2 > MOST_MISPLACED_WEIGHT:
            raise self.refusal(
                "so few rows hold the weight that the samples cannot share it evenly",
                "Cap the largest weights, drop the rows that have none",
            )

    def announce(self) -> None:
        """Tell a user who did not ask for samples."""
        if isinstance(self.assembly.estimator.rows_per_sample, str):
            warn(
                f"The table's {self.n_rows:,} rows do not fit in a worker, so each tree grows on a "
                f"random sample of {self.rows_per_sample:,}. With rows_per_sample="
                f"{self.rows_per_sample}, a seed gives this forest on any cluster."
            )


@contextmanager
def start_job(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any,
    groups: Any,
    time: Any,
    validation: tuple[Any, Any] = (None, None),
    earlier: Model | None = None,
) -> Iterator[Job]:
    client = active_client()
    if any(map(is_spread, validation)):
        raise ValueError("X_val and y_val go to every worker. Pass them in memory, from compute().")
    if isinstance(groups, str):
        refuse_positions(estimator.categorical_features, groups)
    refuse_both(groups, time)
    with sending_large_values():
        table = Table(X, y, sample_weight=sample_weight, groups=groups, time=time)
        survey, workers = survey_table(estimator, table, earlier), find_workers(client)
        most, room = estimator.rows_per_sample, np.inf
        if isinstance(most, str):
            most = count_fitting_rows(workers, survey, table.n_rows, hasattr(estimator, "effort"))
            room = find_room_for_trees(workers, survey, table.n_rows)
        n_samples = -(-table.n_rows // int(most))

        twin = clone(estimator)
        # Dask runs a task on each thread. Only a whole table has steps that run alone.
        twin.n_jobs = min(worker.n_threads for worker in workers) if n_samples == 1 else 1
        twin.verbose, twin.random_state = 0, None
        check = None
        if earlier:
            terms = Model(survey.schema, earlier.target, (), earlier.missing)
            check = partial(check_same_terms, twin, terms)
        structure = "groups" if groups is not None else "time" if time is not None else None
        by_class = not isinstance(getattr(estimator, "class_weight", None), str | None)
        is_weighted = sample_weight is not None or by_class
        yield Job(
            client,
            Assembly(twin, survey.schema, survey.target, structure, validation),
            table.map(partial(encode_part, survey.schema, survey.target, check), "encode"),
            table.n_rows,
            n_samples,
            sum(worker.n_threads for worker in workers),
            room,
            table,
            survey.weigh if is_weighted else None,
        )


def _weigh_samples(weigh: Callable[[Part], Floats], deals: Deals, part: Part) -> Floats:
    weight = weigh(part)
    dealt = (deals.assign(deal, part.start, part.size) for deal in range(deals.n_deals))
    return np.concatenate([np.bincount(samples, weight, deals.n_samples) for samples in dealt])


def in_sample() -> Any:
    return explained("That is in one of the table's samples.")


def check_balance(estimator: Any, training: Training) -> None:
    """The trees of a sample that lacks a class would all vote against it."""
    asked = [
        f"{name}={value!r}"
        for name in ("class_weight", "bootstrap")
        if isinstance(value := getattr(estimator, name, None), str)
    ]
    for labels, codes in zip(training.target.classes, training.rows.y.T, strict=False):
        sizes = np.bincount(codes, minlength=len(labels))
        if asked and not sizes.all():
            raise ValueError(
                f"{asked[0]} cannot balance the class {labels.tolist()[sizes.argmin()]!r}, which "
                "is too rare to be in every sample. Raise rows_per_sample, or leave out rows of "
                "the other classes."
            )
