"""What a forest's earlier fit asks of the next."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._data.rows import Rows
from sapwood._data.sampling import Bags
from sapwood._explain.training_rows import are_training_rows
from sapwood._model.model import Model, Tree
from sapwood._model.nodes import Nodes, expand
from sapwood._util.arrays import Ints
from sapwood._util.warn import warn

from .bagging import Bagging, plan_sampling
from .inputs import Training


def check_kept_trees(forest: Any, earlier: Model | None, earlier_alpha: float | None) -> None:
    n_kept = len(earlier.trees) if earlier else 0
    if forest.n_estimators < n_kept:
        raise ValueError(
            f"n_estimators={forest.n_estimators} must be larger or equal to the {n_kept} trees "
            "that warm_start keeps."
        )
    # After a fit with 0, `ccp_alpha_` would tell a later 'oob' that no tree is pruned.
    if n_kept and earlier_alpha and forest.ccp_alpha in ("oob", 0):
        raise ValueError(
            f"warm_start cannot go on with ccp_alpha={forest.ccp_alpha!r}, as the trees that it "
            f"keeps are pruned already. Go on with their ccp_alpha={float(earlier_alpha)!r}, or "
            "fit afresh with ccp_alpha=0 and ask for 'oob' in the last fit."
        )
    if forest.n_estimators == n_kept:
        warn("Warm-start fitting without increasing n_estimators grows no trees.")


def check_kept_order(kept: tuple[Tree, ...], training: Training, signs: NDArray[np.int8]) -> None:
    """The trees are asked, not the parameters: a model does not record its constraints."""
    for tree in kept:
        disordered = _find_disordered(expand(tree, training.target), signs)
        if disordered.size:
            raise ValueError(
                f"monotonic_cst cannot hold for {training.schema.names[disordered[0]]!r}, as "
                "warm_start keeps trees that were grown without it. Fit afresh."
            )


def _find_disordered(nodes: Nodes, signs: NDArray[np.int8]) -> Ints:
    """The feature of each cut whose two sides have leaves that are not in its sign's order."""
    value = nodes.value[:, -1]
    low, high = np.where(nodes.is_leaf, value, np.inf), np.where(nodes.is_leaf, value, -np.inf)
    levels = np.split(np.argsort(nodes.depth), np.cumsum(np.bincount(nodes.depth))[:-1])
    for level in reversed(levels[1:]):
        np.minimum.at(low, nodes.parent[level], low[level])
        np.maximum.at(high, nodes.parent[level], high[level])
    cuts = np.flatnonzero(np.isfinite(nodes.threshold))
    feature, left = nodes.feature[cuts], nodes.first_child[cuts]
    can_fall, can_rise = high[left] > low[left + 1], low[left] < high[left + 1]
    return feature[(can_fall & (signs[feature] > 0)) | (can_rise & (signs[feature] < 0))]


def resume_bagging(
    forest: Any, earlier: Model, bags: Bags | None, bagging: Bagging, rows: Rows
) -> tuple[Bagging, Bags | None]:
    """How to draw for more trees, and the earlier bags if they are bags of these rows."""
    if bags and bags.digest is None:
        # A forest from format version 1 drew rows whatever their weights, and goes on that way.
        even = plan_sampling(rows, earlier.target, forest.bootstrap, forest.max_samples)
        if even == bags.sampling and are_training_rows(earlier, bags, rows):
            return Bagging(even, rows.weight, bagging.balanced), bags
    change = _find_change(earlier, bags, bagging, rows)
    needs_bags = (
        forest.oob_score or forest.ccp_alpha == "oob" or getattr(forest, "quantiles", False)
    )
    if change and needs_bags:
        raise ValueError(
            "With warm_start, oob_score, ccp_alpha='oob' and quantiles need the same rows and the "
            f"same sampling in every fit, but {change}."
        )
    return bagging, None if change else bags


def _find_change(earlier: Model, bags: Bags | None, bagging: Bagging, rows: Rows) -> str:
    """Why the earlier bags say nothing about these rows; nothing if they do."""
    if bags is None:
        return "the forest's trees come from different rows already"
    if len(rows.y) != bags.sampling.n_rows or not are_training_rows(earlier, bags, rows):
        return "these rows, their order or their targets differ from the last fit's"
    if bagging.sampling != bags.sampling:
        return "the weights, groups, bootstrap or max_samples differ from the last fit's"
    return ""
