"""What a tree costs, counted and not timed, so that a fit is the same on every run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sapwood._data.targets import Target
from sapwood._model.format.trees import pack
from sapwood._model.format.values import Writer
from sapwood._model.model import Tree
from sapwood._model.nodes import expand

#: Starting down a tree and adding its value take as long as this many tests.
STEPS_PER_TREE = 4


class Cost(NamedTuple):
    """Of the average tree among some."""

    #: The tests on a training row's path.
    depth: float
    #: In a file.
    size: float

    @classmethod
    def of(cls, trees: list[Tree], target: Target) -> Cost:
        depths, writer = [], Writer()
        for tree in trees:
            nodes = expand(tree, target)
            depths.append(nodes.weight[~nodes.is_leaf].sum() / nodes.weight[0])
        writer.encode(list(pack(trees)))
        return cls(float(np.mean(depths)), sum(map(len, writer.chunks)) / len(trees))

    def to_keep(self, usual: Cost) -> float:
        """How many `usual` trees it counts as: in prediction time or size, whichever is worse."""
        steps = (self.depth + STEPS_PER_TREE) / (usual.depth + STEPS_PER_TREE)
        return max(steps, self.size / usual.size)
