"""The models that take part in a comparison."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from sapwood._data.schema import Schema
from sapwood.forest import RandomForestClassifier, RandomForestRegressor
from sapwood.tree import C45Classifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier

from ._table import refitting

BASELINE = "Baseline"
#: Rows with missing values may take every branch while that is expected to multiply them no more
#: than this, or to leave no more than this many in the leaves.
MAX_COPIES, MAX_COPIED_ROWS = 10, 1_000_000


def usual_models(task: str, X: Any = None, **shared: Any) -> dict[str, Any]:
    """The models that `compare` scores by default, by name, each with the `shared` parameters.

    ID3 and C4.5 send a row with a missing value down every branch. If that would cost more than a
    forest on the table `X`, they get missing="learn", and their names say so.
    """
    classify = task == "classification"
    cart = DecisionTreeClassifier if classify else DecisionTreeRegressor
    forest = RandomForestClassifier if classify else RandomForestRegressor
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
        "Pruned CART": cart(ccp_alpha="cv").set_params(**shared),
        "Random forest": forest(**shared),
    }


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
