"""The fitted attributes that a file keeps beside the model, and what each must be."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._model import Model
from .._quantiles import is_sound
from ._container import require


def _number(value: Any, model: Model) -> bool:
    return isinstance(value, int | float | np.integer | np.floating)


def _floats(value: Any, model: Model) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.float64


_CHECKS: dict[str, Callable[[Any, Model], bool]] = {
    "ccp_alpha_": _number,
    "ccp_cv_": lambda value, model: value is None or isinstance(value, Bunch),
    "max_features_": _number,
    "oob_score_": _number,
    "oob_decision_function_": _floats,
    "oob_prediction_": _floats,
    "_quantile_store": lambda value, model: value is None or is_sound(model, value),
}


def is_saved(name: str) -> bool:
    return name in _CHECKS


def check_attribute(name: str, value: Any, model: Model) -> None:
    require(name in _CHECKS and _CHECKS[name](value, model), f"its attribute {name!r} is wrong")
