"""Knowing a model's training rows again, without keeping them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.digest import digest_cells
from sapwood._data.rows import Rows

from .model import Model
from .prediction import Predictor

TREES_FOR_CATEGORIES = 4


def digest_rows(
    model: Model,
    rows: Rows,
    has_weight: NDArray[np.bool_],
    n_jobs: int | None = 1,
    tested: NDArray[np.bool_] | None = None,
) -> int:
    """64 bits that change with the rows' order, their targets, or the cells that the trees test.

    A file withholds what the trees do not need, and so numbers categories anew. They therefore
    count only by the leaves that they lead to in the first trees. Given which features
    the whole forest has `tested`, `model` needs no other trees.
    """
    tested = model.tested if tested is None else tested
    is_category, outcomes = model.schema.n_categories > 0, rows.y.astype(np.float64)
    if (tested & is_category).any():
        first = Predictor(replace(model, trees=model.trees[:TREES_FOR_CATEGORIES]))
        outcomes = np.column_stack([outcomes, first.leaves(rows.matrix, n_jobs)])
    marked, every = has_weight.view(np.uint8), np.ones(outcomes.shape[1], np.uint8)
    cells = digest_cells(MatrixView(rows.matrix), marked, (tested & ~is_category).view(np.uint8))
    return (cells + 3 * digest_cells(MatrixView(outcomes), marked, every)) % 2**64
