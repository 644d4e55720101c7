"""From an estimator's parameters to the settings of the core."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._data.criteria import CRITERIA
from sapwood._data.schema import Schema
from sapwood._data.schema.schema import suggest
from sapwood._data.targets import Target

#: In the order of Shape, in _core/_search.pxd.
SHAPES = ("subset", "multiway", "one_vs_rest")

#: These choose among the searches of _core/split/scan.pxi, which all find the same split. A node of
#: up to `compare_limit` entries needs no table, and one of up to `count_limit` is counted. A larger
#: one gets from `min_slots` to `max_slots` slots. With max_slots 0 every feature is sorted.
TUNING = {"compare_limit": 16, "count_limit": 80, "min_slots": 16, "max_slots": 2048}


def count_features(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, str):
        wanted = {"sqrt": math.sqrt, "log2": math.log2}[max_features](n_features)
    elif isinstance(max_features, Integral):
        wanted = int(max_features)
    else:
        wanted = n_features * (max_features or 1.0)
    return min(max(int(wanted), 1), n_features)


def growth_settings(
    estimator: Any, target: Target, n_rows: int, n_features: int, **rules: float
) -> dict[str, Any]:
    """The fields of the core's Settings.

    `rules` give `category_penalty`, and may set: `random_cuts`; `shuffle`, to draw features and so
    break ties at random; `c45`, for C4.5's tolerances and limits by weight; and `mdl_correction`.
    """

    def count_rows(limit: Any) -> int:
        return int(limit) if isinstance(limit, Integral) else math.ceil(limit * n_rows)

    max_features = count_features(estimator.max_features, n_features)
    criterion, most = CRITERIA[estimator.criterion], 2**31 - 1
    return {
        "formula": criterion.formula,
        "positive": criterion.positive,
        "n_outputs": target.n_outputs,
        "n_classes": target.width if target.classes else 0,
        "shape": SHAPES.index(estimator.categorical_split),
        "gain_ratio": criterion.gain_ratio,
        "fractional": estimator.missing != "learn",
        "c45": False,
        "mdl_correction": False,
        "random_cuts": False,
        "in_forest": hasattr(estimator, "n_estimators"),
        "shuffle": max_features < n_features,
        "max_features": max_features,
        "max_depth": min(estimator.max_depth or most, most),
        "max_leaves": min(estimator.max_leaf_nodes or 0, most),
        "min_split_size": count_rows(estimator.min_samples_split),
        "min_leaf_size": count_rows(estimator.min_samples_leaf),
        "min_weight_fraction": estimator.min_weight_fraction_leaf,
        "min_decrease": estimator.min_impurity_decrease,
        "min_gain": estimator.min_gain,
        # The cost of a unit of weight whose impurity is 1.
        "cost_unit": target.n_outputs * criterion.unit,
        **TUNING,
        **rules,
    }


def read_monotone(estimator: Any, schema: Schema, target: Target) -> NDArray[np.int8] | None:
    """The direction of each feature, or None if no feature has one."""
    given = estimator.monotonic_cst
    if given is None:
        return None
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in schema.names]:
            name = unknown[0]
            raise ValueError(
                f"monotonic_cst names {name!r}, which is not a column of X."
                + suggest(str(name), schema.names)
            )
        given = [given.get(name, 0) for name in schema.names]
    directions = np.asarray(given)
    if directions.shape != (len(schema.names),) or not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            f"monotonic_cst must hold -1, 0 or 1 for each of the {len(schema.names)} columns of X. "
            f"Got {given!r}."
        )
    if target.n_outputs > 1 or (target.classes and target.width > 2):
        raise ValueError("monotonic_cst needs one output, and no more than two classes.")
    if estimator.missing == "blend" and directions.any():
        raise ValueError(
            "monotonic_cst cannot hold with missing='blend', whose mix of branches changes with "
            "every column. Use missing='fractional' or 'learn'."
        )
    if (unordered := np.flatnonzero(directions * schema.n_categories)).size:
        raise ValueError(
            f"monotonic_cst orders {schema.names[unordered[0]]!r}, whose categories have no order."
        )
    return directions.astype(np.int8) if directions.any() else None
