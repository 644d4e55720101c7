"""Knowing a model's training rows again, without keeping them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model.cells import MatrixView
from sapwood._core.model.digest import digest_cells
from sapwood._core.util.stop import Stop
from sapwood._data.rows import Rows
from sapwood._util.threads import count_threads, even_slices, map_threads

from .model import Model
from .prediction import Predictor

TREES_FOR_CATEGORIES = 4
#: About a quarter of a millisecond.
CELLS_PER_THREAD = 100_000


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
    is_category, outcomes = model.schema.n_categories > 0, np.asarray(rows.y, np.float64)
    if (tested & is_category).any():
        first = Predictor(replace(model, trees=model.trees[:TREES_FOR_CATEGORIES]))
        outcomes = np.column_stack([outcomes, first.leaves(rows.matrix, n_jobs)])
    marked, every = has_weight.view(np.uint8), np.ones(outcomes.shape[1], np.uint8)
    numeric = (tested & ~is_category).view(np.uint8)
    matrix, outcome_matrix = MatrixView(rows.matrix), MatrixView(outcomes)

    def add_up(part: slice, stop: Stop) -> int:
        cells = digest_cells(matrix, marked, numeric, part)
        return cells + 3 * digest_cells(outcome_matrix, marked, every, part)

    most = (rows.matrix.size + outcomes.size) // CELLS_PER_THREAD
    n_threads = min(most, count_threads(n_jobs)) if most > 1 else 1
    return sum(map_threads(add_up, even_slices(len(marked), n_threads), n_threads)) % 2**64
