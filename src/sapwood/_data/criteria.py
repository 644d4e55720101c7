"""What each criterion is. Parameters, growth, pruning, importances and files all read this table.

The arithmetic of each formula is in _core/_criterion.pxd.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from sapwood._core._criterion import Formula


class Criterion(NamedTuple):
    #: The name of its impurity, which a model keeps. It is also a key of CRITERIA.
    impurity: str
    classifies: bool
    formula: Formula
    #: What the formula gives for an impurity of 1. Entropy is worked in nats, and shown in bits.
    unit: float = 1.0
    #: Whether targets may not be negative, and each branch must predict more than 0.
    positive: bool = False
    #: Whether features compete by their gain over the entropy of the split itself.
    gain_ratio: bool = False

    @property
    def is_absolute(self) -> bool:
        """Whether it predicts medians, and so is judged by absolute error, not squared."""
        return self.formula == Formula["MEDIANS"]


_ENTROPY = Criterion("entropy", True, Formula["LOGS"], unit=math.log(2))
_SQUARED_ERROR = Criterion("squared_error", False, Formula["SQUARES"])

CRITERIA = {
    "gini": Criterion("gini", True, Formula["SQUARES"]),
    "entropy": _ENTROPY,
    "log_loss": _ENTROPY,
    "gain_ratio": _ENTROPY._replace(gain_ratio=True),
    "squared_error": _SQUARED_ERROR,
    "friedman_mse": _SQUARED_ERROR,
    "absolute_error": Criterion("absolute_error", False, Formula["MEDIANS"]),
    "poisson": Criterion("poisson", False, Formula["LOGS"], positive=True),
}


def criterion_names(classifies: bool) -> list[str]:
    return [name for name, criterion in CRITERIA.items() if criterion.classifies == classifies]


#: The metrics that held-out classes can be judged by within a fit, and the core's loss for each.
CLASS_LOSSES = {"brier": "brier", "accuracy": "wrong_class"}
