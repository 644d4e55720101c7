"""The one sentence: how much the forest gains over the best tree, and whether that is noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sapwood._util.arrays import Floats

from ._problem import Problem
from ._scores import LEVEL, Gain, balanced_hits, gain
from ._trial import Trial

METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "log_loss": "log loss",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
}
#: With a class of this share, always naming it is too accurate for accuracy to judge by.
DOMINANT_SHARE = 0.9


class Verdict(NamedTuple):
    metric: str
    #: The best forest and the best tree or, without such a pair, the best two models.
    model: Trial
    against: Trial
    gain: Gain
    sentence: str


def judge(trials: list[Trial], problem: Problem) -> Verdict:
    """Compare two of the trials, the first of which is the baseline."""
    metric = "r2"
    if len(problem.classes):
        dominant = np.bincount(problem.encode(problem.y)).max() >= DOMINANT_SHARE * len(problem.y)
        metric = "balanced_accuracy" if dominant else "accuracy"

    def terms(trial: Trial) -> Floats:
        if metric == "balanced_accuracy":
            return balanced_hits(problem.encode(problem.y[problem.held_out]), trial.predicted)
        return trial.terms[metric]

    def versus(model: Trial, other: Trial) -> Gain:
        return gain(terms(model), terms(other), problem.folds)

    baseline, *ranked = trials
    ranked.sort(key=lambda trial: (-round(trial.scores[metric].mean, 12), trial.leaves or 0))
    best = {trial.role: trial for trial in reversed(ranked)}
    if "forest" in best and "tree" in best:
        model, against = best["forest"], best["tree"]
        alone = sum(trial.role == "forest" for trial in trials) == 1
        subject = "The forest" if alone else f"The best forest ({model.name})"
        rival = f"the best tree ({against.name})"
    else:
        model, against = [*ranked, baseline][:2]
        subject, rival = model.name, against.name

    found = versus(model, against)
    if metric != "r2":  # Two shares differ by at most 1.
        found = found._replace(low=max(found.low, -1.0), high=min(found.high, 1.0))
    sentence = f"{subject} {_difference(found, metric, rival)}"
    lifts = [versus(trial, baseline) for trial in (model, against)]
    if against is not baseline and not any(lift.is_clear and lift.mean > 0 for lift in lifts):
        sentence += "; neither clearly beats the baseline"
    return Verdict(metric, model, against, found, sentence + ".")


def _difference(found: Gain, metric: str, rival: str) -> str:
    name = METRICS[metric]
    scale, decimals, unit = (1, 3, "in") if metric == "r2" else (100, 1, "points of")
    # Show enough digits that a clear gain's interval does not seem to reach 0.
    least = scale * min(abs(found.low), abs(found.high)) if found.is_clear else 1
    while not round(least, decimals) and decimals < 8:
        decimals += 1
    size = round(scale * found.mean, decimals)
    sign = -1 if size < 0 else 1
    low, high = sorted([sign * scale * found.low, sign * scale * found.high])
    interval = f"({LEVEL:.0%} interval {low:z.{decimals}f} to {high:z.{decimals}f})"
    if not size:
        return f"ties with {rival} in {name}, so any difference is within noise"
    amount = f"{abs(size):.{decimals}f} {unit} {name} {interval}"
    change = f"gains {amount} over" if size > 0 else f"loses {amount} to"
    return f"{change} {rival}, which is {'more than' if found.is_clear else 'within'} noise"
