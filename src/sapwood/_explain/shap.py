"""Shapley values of a model's predictions; _core/explain/shap.pyx derives the method."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import issparse
from scipy.special import roots_legendre

from sapwood._core.explain.shap import Explainer, measure
from sapwood._core.model.view import TreeView
from sapwood._model.model import Model
from sapwood._util.threads import even_slices, map_threads

if TYPE_CHECKING:
    from sapwood._core.util.stop import Stop
    from sapwood._data.schema import Matrix
    from sapwood._util.arrays import Floats

_quadrature = lru_cache(maxsize=64)(roots_legendre)


def shap_values(model: Model, matrix: Matrix, n_threads: int) -> Floats:
    """Each feature's part in each row's prediction, of shape (rows, features, width).

    With a calibration they are parts of the score, which for classes comes before the softmax.
    """
    # The result is dense, so a dense copy of the rows at most doubles the memory.
    x = np.ascontiguousarray(matrix.toarray() if issparse(matrix) else matrix, np.float64)
    if model.missing == "blend":
        _refuse_blended_missing(model, x)
    out = np.zeros((*x.shape, model.target.width))

    def explain(rows: slice, stop: Stop) -> None:
        for tree in model.trees:
            stop.raise_if_set()
            view = TreeView(tree, model.target.width, model.missing)
            depth, n_tested = measure(view, x.shape[1])
            if depth:
                points, weights = _quadrature((n_tested + 1) // 2)
                Explainer(view, depth, points, weights).add(x[rows], out[rows], stop)

    map_threads(explain, even_slices(len(x), n_threads), n_threads)
    out /= len(model.trees)
    if model.calibration:
        out *= model.calibration.scale
    return out


def expected_value(model: Model) -> Floats:
    """The prediction when no feature is known: the leaves' mean, by their training weight."""
    total = np.zeros(model.target.width)
    for tree in model.trees:
        share = tree.leaf_weight / tree.leaf_weight.sum()
        if tree.holds_shares:
            parts = np.repeat(share, np.diff(tree.value_start)) * tree.values
            total += np.bincount(tree.value_column, parts, len(total))
        else:
            total += (share[:, None] * tree.values.reshape(len(share), -1)).sum(axis=0)
    mean = total / len(model.trees)
    return model.calibration.score(mean) if model.calibration else mean


def _refuse_blended_missing(model: Model, x: Floats) -> None:
    is_missing = np.isnan(x) & model.tested
    if is_missing.any():
        row, column = np.argwhere(is_missing)[0]
        raise ValueError(
            f"Row {row} has a missing value or an unseen category in column "
            f"{model.schema.columns[column].name!r}. missing='blend' does not predict such a row "
            "as a fixed mix of leaves, so it has no TreeSHAP values. Fill it in, or fit with "
            "missing='fractional'."
        )
