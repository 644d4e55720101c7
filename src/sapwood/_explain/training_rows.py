"""Whether rows are those that a forest was grown on."""

from __future__ import annotations

import numpy as np

from sapwood._core.model.cells import MatrixView
from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._data.sampling import Bags
from sapwood._model.digest import digest_rows
from sapwood._model.model import Model

from .quantiles import training_visits


def are_training_rows(model: Model, bags: Bags, rows: Rows) -> bool:
    """In another order, rows that a tree has learnt would pass as out of bag.

    A forest from format version 1 has no digest. The rows that its first tree drew must fill the
    leaves as they did in training. Only large leaves can hide a change from that, and they have
    learnt little about any one row.
    """
    if bags.digest is not None:
        return digest_rows(model, rows, bags.sampling.has_weight) == bags.digest
    tree, drawn = model.trees[0], np.flatnonzero(bags.draw(0))
    _, leaf, share = training_visits(model, tree, MatrixView(rows.matrix), drawn, Stop())
    held = np.bincount(leaf, share, len(tree.leaf_rows))
    return bool(np.abs(held - tree.leaf_rows).sum() <= 0.05 * len(drawn))
