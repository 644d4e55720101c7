"""`tuning_`: what was tried, how it did, and what was kept."""

from __future__ import annotations

import numpy as np
from sklearn.utils import Bunch

from sapwood._util.arrays import Floats

from .boosting import Trial
from .candidates import Candidate
from .mixing import Pilot
from .study import Study


def report(
    study: Study,
    candidates: list[Candidate],
    pilots: list[Pilot],
    trials: list[Trial],
    counts: list[int],
    weights: Floats,
) -> Bunch:
    """Columns with an item for each candidate. `weights` has one item for all the bagged ones."""
    losses = [study.squared_error(pilot.effect + study.baseline) - pilot.noise for pilot in pilots]
    losses += [study.squared_error(trial.predicted) for trial in trials]
    bagged = np.array(counts[: len(pilots)])
    return Bunch(
        method=["bagging"] * len(pilots) + ["boosting"] * len(trials),
        splitter=["random" if kind.random_cuts else "best" for kind in candidates],
        max_features=[kind.max_features for kind in candidates],
        min_samples_leaf=[kind.min_leaf_size for kind in candidates],
        max_depth=[
            kind.max_depth if kind.max_depth < study.n_rows else None for kind in candidates
        ],
        selection_loss=(np.maximum(losses, 0) * study.unit**2).tolist(),
        weight=[*(weights[0] * bagged / bagged.sum()).tolist(), *weights[1:].tolist()],
        n_trees=list(map(int, counts)),
    )
