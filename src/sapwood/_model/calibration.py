"""From the mean of a tuned forest's trees to its prediction."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sapwood._util.arrays import Floats


class Calibration(NamedTuple):
    """Each row has the score `offsets + scale * mean`.

    A regressor predicts its score. A classifier has a score for each class, and predicts

        floor + (1 - classes * floor) * softmax(score)
    """

    #: Above 0, so that monotonic trees give a monotonic prediction.
    scale: float
    offsets: tuple[float, ...]
    #: The least probability of a class. None for a regressor.
    floor: float | None = None

    def score(self, mean: Floats) -> Floats:
        score: Floats = np.array(self.offsets) + self.scale * mean
        return score

    def predict(self, mean: Floats) -> Floats:
        score = self.score(mean)
        if self.floor is None:
            return score
        # Sums along a short last axis are slow, so the classes come first.
        odds = np.ascontiguousarray(score.T)
        odds = np.exp(odds - odds.max(axis=0))
        total = sum(odds)  # in the classes' order, whatever the number of rows
        shares = self.floor + (1 - len(odds) * self.floor) * (odds / total)
        return np.ascontiguousarray(shares.T)
