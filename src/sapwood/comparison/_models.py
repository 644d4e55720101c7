"""The models that take part in a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin, clone

from sapwood._data.schema import Schema
from sapwood._util.arrays import Floats
from sapwood.forest import RandomForestClassifier, RandomForestRegressor
from sapwood.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from sapwood.tuned_forest import BaseTunedForest, TunedForestClassifier, TunedForestRegressor

from ._table import refitting

BASELINE = "Baseline"
#: Rows with missing values may take every branch while that is expected to multiply them no more
#: than this, or to leave no more than this many in the leaves.
MAX_COPIES, MAX_COPIED_ROWS = 10, 1_000_000


class MeanRegressor(RegressorMixin, BaseEstimator):
    """The baseline for numbers: the mean or, in time, that of the latest tenth of the rows.

    Where the target drifts, the mean of the whole past is so poor that any tree would seem to get
    most of a forest's gain over it.
    """

    def fit(self, X: Any, y: Floats, time: NDArray[Any] | None = None) -> Self:
        if time is not None:
            y = y[time >= np.sort(time)[-max(len(y) // 10, 30) :][0]]
        self.mean_ = y.mean()
        return self

    def predict(self, X: Any) -> Floats:
        return np.full(len(X), self.mean_)


def usual_models(
    task: str, X: Any = None, *, metric: str | None = None, **shared: Any
) -> dict[str, Any]:
    """The models that `compare` scores by default, by name, each with the `shared` parameters.

    ID3 and C4.5 send a row with a missing value down every branch. If that would cost more than a
    forest on the table `X`, they get missing="learn", and their names say so. With
    `metric="accuracy"`, the pruned tree is chosen by that too.
    """
    classify = task == "classification"
    cart = DecisionTreeClassifier if classify else DecisionTreeRegressor
    tuned = TunedForestClassifier() if classify else TunedForestRegressor()
    by_metric: dict[str, Any] = {"ccp_metric": metric} if classify and metric == "accuracy" else {}
    classic = {"ID3": ID3Classifier(**shared), "C4.5": C45Classifier(**shared)} if classify else {}
    categorical = shared.get("categorical_features", "from_dtype")
    if classic and X is not None and "missing" not in shared and _rows_multiply(X, categorical):
        classic = {
            f"{name}, missing=learn": model.set_params(missing="learn")
            for name, model in classic.items()
        }
    return {
        **classic,
        "Full CART": cart(**shared),
        "Pruned CART": cart(ccp_alpha="cv", **by_metric).set_params(**shared),
        "Random forest": random_forest(task, **shared),
        "Tuned forest": tuned.set_params(
            **{k: v for k, v in shared.items() if k not in tuned._fixed}
        ),
    }


def random_forest(task: str, **parameters: Any) -> Any:
    forest = RandomForestClassifier if task == "classification" else RandomForestRegressor
    return forest(**parameters)


def is_tuned(estimator: Any) -> bool:
    return isinstance(estimator, BaseTunedForest)


def _rows_multiply(X: Any, categorical_features: Any) -> bool:
    """Whether a full tree would make too many copies of the rows with missing values.

    A test with b branches, on a column with a share p missing, multiplies the rows by
    1 + p (b - 1). A path tests each categorical column once, and numbers about 2 log2(n) times.
    """
    with refitting():
        schema, matrix = Schema.learn(X, categorical_features)
    n_rows, n_columns = matrix.shape
    if issparse(matrix):
        missing = np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=n_columns) / n_rows
    else:
        missing = np.isnan(matrix).mean(axis=0)
    is_number = schema.n_categories == 0
    doublings = np.log2(1 + missing * (schema.n_categories - 1), where=~is_number, out=0 * missing)
    by_numbers = 2 * np.log2(n_rows) * np.log2(1 + missing.max(where=is_number, initial=0))
    copies = 2 ** min(doublings.sum() + by_numbers, np.log2(n_rows))
    return bool(copies > MAX_COPIES and copies * n_rows > MAX_COPIED_ROWS)


def name_models(estimators: Mapping[str, Any] | Iterable[Any]) -> dict[str, Any]:
    """Clones of the user's estimators under distinct names; those in a list go by their class."""
    if hasattr(estimators, "fit") or isinstance(estimators, str):
        estimators = [estimators]
    pairs = estimators.items() if isinstance(estimators, Mapping) else estimators
    models: dict[str, Any] = {}
    for item in pairs:
        name, model = item if isinstance(item, tuple) else (type(item).__name__, item)
        if isinstance(model, type) or not hasattr(model, "fit"):
            raise TypeError(f"estimators must hold estimator objects, not {model!r}.")
        distinct, number = str(name), 1
        while distinct in models or distinct == BASELINE:
            number += 1
            distinct = f"{name} {number}"
        models[distinct] = clone(model)
    if not models:
        raise ValueError("estimators is empty. Leave it out to compare the usual models.")
    return models
