"""Hands rows and trees to the compiled pruning rules."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sapwood._core.prune.rows import Routes, Sample
from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.model import NODE
from sapwood._model.nodes import Nodes
from sapwood._util.arrays import Ints


def class_starts(target: Target) -> Ints:
    """Where each output's classes start in a value, then where the last ends."""
    return np.cumsum([0, *map(len, target.classes)], dtype=np.int64)


def make_sample(rows: Rows, target: Target) -> Sample:
    if target.classes and len(rows.y) and (rows.y[rows.weight > 0] < 0).all(axis=0).any():
        raise ValueError(
            "The rows to prune by hold no class that the tree knows. Pass y with the labels of "
            "training."
        )
    starts = class_starts(target) if target.classes else np.empty(0, np.int64)
    return Sample(rows.matrix, rows.y, rows.weight, starts, target.criterion.is_absolute)


def make_routes(nodes: Nodes, missing: str, sample: Sample, stop: Stop | None) -> Routes:
    packed = np.empty(len(nodes), NODE)
    packed["rule"], packed["test"] = nodes.rule, nodes.test
    packed["child"] = np.where(nodes.is_leaf, np.arange(len(nodes)), nodes.first_child)
    spreads = missing != "learn"
    return Routes(
        sample, packed, nodes.categories, nodes.weight, nodes.value, spreads, stop or Stop()
    )


def leaves_of(routes: Routes) -> NDArray[np.bool_]:
    """Which nodes are leaves now that a rule has run."""
    is_leaf: NDArray[np.bool_] = routes.packed["child"] == np.arange(len(routes.packed))
    return is_leaf
