"""A tuned forest on a cluster. Boosting is a chain, so each sample is tuned by one task, and the
model is the mean of their scores."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from sapwood._model.calibration import Calibration
from sapwood._model.model import Tree
from sapwood._util.progress import progress
from sapwood._util.threads import even_slices

from .forest import Fit
from .job import Job, check_balance, in_sample
from .pieces import Assembly, Piece
from .samples import Deals
from .tasks import Parcel, call, collect, running, shared

#: A tree takes half of its sample or more, so with this many all but one row in a million serve.
FEWEST_TREES = 20


def fit_tuned(job: Job, seed: int, verbose: bool) -> Fit:
    """The model and its fitted attributes."""
    if job.n_samples == 1:
        tasks = [call(shared(partial(_tune_whole, job.assembly, seed)), *job.pieces, name="tune")]
    else:
        _check_samples(job)
        deals = Deals(seed, 1, job.n_samples)
        job.check_weights(deals)
        job.announce()
        tasks = deals.map(job.pieces, partial(_tune_sample, job.assembly, deals))
    with (
        running(job.client, tasks) as futures,
        progress(verbose, "Tuning", len(tasks), "samples") as advance,
    ):
        fits = collect(futures, advance)
    model, fitted = fits[0] if len(fits) == 1 else average(fits)
    return model, fitted | {"rows_per_sample_": job.rows_per_sample}


def _check_samples(job: Job) -> None:
    estimator, fewest = job.assembly.estimator, FEWEST_TREES * job.n_samples
    if getattr(estimator, "quantiles", False):
        raise job.refusal("quantiles needs all rows and all trees on one worker", "Do without it")
    if not isinstance(estimator.n_estimators, str) and estimator.n_estimators < fewest:
        raise job.refusal(
            f"each needs {FEWEST_TREES} trees, or some rows would serve none",
            f"Set n_estimators to 'auto', or to {fewest} or more",
        )


def _tune_whole(assembly: Assembly, seed: int, *pieces: Parcel[Piece]) -> Parcel[Fit]:
    training, sample_weight = assembly.assemble((piece.value for piece in pieces), seed)
    return Parcel(assembly.estimator._tune(training, sample_weight, seed))


def _tune_sample(
    assembly: Assembly, deals: Deals, sample: int, pieces: Iterable[Piece]
) -> Parcel[Fit]:
    estimator, seed = clone(assembly.estimator), deals.seed_of(sample)
    if not isinstance(estimator.n_estimators, str):
        share = even_slices(estimator.n_estimators, len(deals))[sample]
        estimator.n_estimators = share.stop - share.start
    with in_sample():
        training, sample_weight = assembly.assemble(pieces, seed)
    check_balance(estimator, training)
    return Parcel(estimator._tune(training, sample_weight, seed))


def average(fits: list[Fit]) -> Fit:
    """One model whose score is the mean of theirs, but for this: a leaf of class shares cannot be
    scaled, so the bagged trees all get one weight. Their sum keeps the weight that it had."""
    bagged: list[Tree] = []
    boosted: list[tuple[Tree, float]] = []
    calibrations, total = [], 0.0
    for model, fitted in fits:
        assert model.calibration is not None
        report, weight = fitted["tuning_"], model.calibration.scale / len(model.trees) / len(fits)
        n_bagged = int(np.dot(report.n_trees, np.array(report.method) == "bagging"))
        bagged += model.trees[:n_bagged]
        boosted += [(tree, weight) for tree in model.trees[n_bagged:]]
        calibrations.append(model.calibration)
        total += weight * n_bagged
    each = total / len(bagged)
    trees = (*bagged, *(tree._replace(values=tree.values * (w / each)) for tree, w in boosted))
    offsets = np.mean([calibration.offsets for calibration in calibrations], axis=0)
    calibration = Calibration(each * len(trees), tuple(offsets.tolist()), calibrations[0].floor)
    importances = np.mean([fitted["_importances"] for _, fitted in fits], axis=0)
    return replace(fits[0][0], trees=trees, calibration=calibration), {
        "tuning_": _join_reports([fitted["tuning_"] for _, fitted in fits]),
        "_importances": importances / (importances.sum() or 1.0),
    }


def _join_reports(reports: list[Bunch]) -> Bunch:
    """The rows of all, with the number of their sample, and their weights in the joined model."""
    joined = Bunch(sample=[i for i, report in enumerate(reports) for _ in report.method])
    for name in reports[0]:
        joined[name] = [item for report in reports for item in report[name]]
    weight, is_bagged = np.array(joined.weight) / len(reports), np.array(joined.method) == "bagging"
    n_bagged = np.array(joined.n_trees)[is_bagged]
    weight[is_bagged] = weight[is_bagged].sum() * n_bagged / n_bagged.sum()
    joined.weight = weight.tolist()
    return joined
