"""From the arguments of `fit` to checked and encoded rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import is_classifier

from sapwood._data import targets
from sapwood._data.criteria import CRITERIA
from sapwood._data.folds import hold_out
from sapwood._data.groups import read_groups
from sapwood._data.ranks import check_size, refuse_infinity
from sapwood._data.rows import Rows
from sapwood._data.schema import Matrix, Schema
from sapwood._data.schema.frames import open_frame
from sapwood._data.targets import Target
from sapwood._data.times import read_time, refuse_both, time_blocks
from sapwood._model.model import Model
from sapwood._util.arrays import Floats, is_dask
from sapwood._util.threads import count_threads
from sapwood._util.warn import warn

from .leak import find_target_in
from .pruning import BY_VALIDATION


@dataclass(frozen=True)
class Training:
    schema: Schema
    target: Target
    #: All rows of X. Those held out for validation have weight 0.
    rows: Rows
    validation: Rows | None


def read_training(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    validation: tuple[Any, Any],
    seed: int,
    earlier: Model | None = None,
    groups: Any = None,
    time: Any = None,
) -> Training:
    """Trees that join an `earlier` model take its columns and classes, and add categories."""
    if is_dask(X):
        raise TypeError(
            f"{type(estimator).__name__} is one tree, which needs all rows on one machine, but X "
            "is a Dask collection. Fit a forest, or pass rows that fit in memory, from compute()."
        )
    check_size(getattr(X, "shape", ()))
    if isinstance(groups, str):
        refuse_positions(estimator.categorical_features, groups)
    refuse_both(groups, time)
    X, groups = read_groups(X, groups)
    time = read_time(X, time)
    criterion = CRITERIA[estimator.criterion]
    if earlier:
        target, encoded = earlier.target, targets.encode_target(earlier.target, y)
        check_same_terms(estimator, earlier, encoded)
    else:
        columns = targets.read_columns(y)
        if is_classifier(estimator):
            classes, encoded = targets.learn_classes(columns)
        else:
            classes, encoded = (), targets.read_numbers(columns)
        target = Target(criterion.impurity, len(columns), classes)
    weight = weigh_training(estimator, target, encoded, sample_weight)

    present = None if weight.all() else weight > 0
    if present is not None and not issparse(X):
        _check_lengths(open_frame(X), encoded)
    n_threads = count_threads(estimator.n_jobs)
    if earlier:
        schema = earlier.schema.extend(X, estimator.categorical_features, present)
        matrix = schema.encode(X, n_threads=n_threads)
    else:
        schema, matrix = Schema.learn(X, estimator.categorical_features, present, n_threads)
    _check_lengths(matrix, encoded)
    for name, given in ("groups", groups), ("time", time):
        if given is not None and len(given) != len(encoded):
            raise ValueError(f"{name} has {len(given)} rows, but y has {len(encoded)}.")
    if time is not None:
        groups = time_blocks(time)
    if leak := find_target_in(X, y):
        warn(leak)
    training = Training(schema, target, Rows(matrix, encoded, weight, groups, time), None)
    return add_validation(estimator, training, *validation, seed)


def check_same_terms(estimator: Any, earlier: Model, y: NDArray[Any]) -> None:
    """Refuse what cannot join an earlier model. `y` is encoded in its terms."""
    impurity = CRITERIA[estimator.criterion].impurity
    if (earlier.target.impurity, earlier.missing) != (impurity, estimator.missing):
        raise ValueError("With warm_start, criterion and missing must stay as they were.")
    if earlier.target.classes and (y < 0).any():
        raise ValueError("With warm_start, y must have no class that the first fit lacked.")


def weigh_training(estimator: Any, target: Target, y: NDArray[Any], sample_weight: Any) -> Floats:
    weight = _weigh(estimator, target, y, sample_weight)
    needs_positive = CRITERIA[estimator.criterion].positive
    if needs_positive and len(weight) and (y.min() < 0 or not (weight @ y).all()):
        raise ValueError(
            f"criterion={estimator.criterion!r} needs y with no negative value and a positive sum."
        )
    return weight


def read_rows(
    estimator: Any, schema: Schema, target: Target, X: Any, y: Any, sample_weight: Any = None
) -> Rows:
    """More rows in the terms of a model, weighted as the estimator weighs them."""
    matrix, encoded = schema.encode(X), targets.encode_target(target, y)
    _check_lengths(matrix, encoded)
    refuse_infinity(matrix, schema)
    return Rows(matrix, encoded, _weigh(estimator, target, encoded, sample_weight))


def refuse_positions(features: Any, groups: str) -> None:
    if np.iterable(features) and not all(isinstance(feature, str) for feature in features):
        raise ValueError(
            f"groups={groups!r} takes a column out of X, which moves those after it. Give "
            "categorical_features as names."
        )


def _check_lengths(matrix: Matrix, y: NDArray[Any]) -> None:
    if matrix.shape[0] != len(y):
        raise ValueError(f"X has {matrix.shape[0]} rows, but y has {len(y)}.")


def _weigh(estimator: Any, target: Target, y: NDArray[Any], sample_weight: Any) -> Floats:
    weight = targets.read_weights(sample_weight, len(y))
    class_weight = getattr(estimator, "class_weight", None)
    if class_weight is None or not len(y):
        return weight
    if isinstance(class_weight, str):
        factors = targets.balancing_factors(y + 1, weight)
    else:
        factors = targets.class_factors(class_weight, target, y)
    return targets.bound_weights(weight * factors)


def add_validation(
    estimator: Any, training: Training, X_val: Any, y_val: Any, seed: int
) -> Training:
    if (X_val is None) != (y_val is None):
        raise ValueError("Pass both X_val and y_val, or neither.")
    if estimator.pruning not in BY_VALIDATION:
        if X_val is not None:
            rules = " and ".join(map(repr, BY_VALIDATION))
            raise ValueError(f"X_val and y_val serve only pruning={rules}.")
        return training
    if X_val is not None:
        given = read_rows(estimator, training.schema, training.target, X_val, y_val)
        return replace(training, validation=given)
    rows = training.rows
    held = hold_out(rows, training.target, estimator.validation_fraction, seed)
    if not held.size:
        raise ValueError(
            f"validation_fraction={estimator.validation_fraction:.3g} holds out none of these "
            "rows, as each class keeps one to train on. Raise it, or pass X_val and y_val."
        )
    weight = rows.weight.copy()
    weight[held] = 0
    return replace(training, rows=replace(rows, weight=weight), validation=rows.take(held))
