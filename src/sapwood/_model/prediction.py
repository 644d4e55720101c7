"""Predictions of a model, with the rows shared among threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.model import predict as core
from sapwood._core.model.cells import MatrixView
from sapwood._core.util.stop import Stop
from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema import Matrix
from sapwood._util.arrays import Floats
from sapwood._util.threads import count_threads, even_slices, map_threads

from .model import Model

#: A thread is worth starting for this many steps of a row down a tree: about half a millisecond.
STEPS_PER_THREAD = 400_000


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model
        has_categories = bool(model.schema.n_categories.any())
        self.width = model.target.width
        self.steps_per_row = sum(len(tree.nodes).bit_length() for tree in model.trees)
        self.core = core.Ensemble(model.trees, self.width, model.missing, has_categories)

    def values(self, X: Any, n_jobs: int | None) -> Floats:
        """`mean` for a table."""
        return self.mean(self.model.encode(X), n_jobs)

    def mean(self, matrix: Matrix, n_jobs: int | None) -> Floats:
        """The trees' mean value for each row, after the model's calibration if it has one."""
        sums = self._sum(matrix, None, n_jobs)
        sums /= len(self.model.trees)
        calibration = self.model.calibration
        return calibration.predict(sums) if calibration else sums

    def mean_out_of_bag(
        self, matrix: Matrix, draw: Callable[[int], NDArray[np.uint32]], n_jobs: int | None
    ) -> Floats:
        """The mean over the trees that did not draw the row; NaN if all did."""
        n_rows, n_trees = matrix.shape[0], len(self.model.trees)
        in_bag = np.empty((n_trees, (n_rows + 7) // 8), np.uint8)

        def mark(trees: slice, stop: Stop) -> NDArray[np.uint32]:
            n_left_out = np.zeros(n_rows, np.uint32)
            for i in range(n_trees)[trees]:
                stop.raise_if_set()
                drawn = draw(i) > 0
                in_bag[i] = np.packbits(drawn, bitorder="little")
                n_left_out += ~drawn
            return n_left_out

        n_threads = count_threads(n_jobs)
        counts = np.sum(map_threads(mark, even_slices(n_trees, n_threads), n_threads), axis=0)
        sums = self._sum(matrix, in_bag, n_jobs)
        sums /= np.where(counts, counts, np.nan)[:, None]
        return sums

    def leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.intp]:
        """The node that each row reaches in each tree."""
        leaves = np.empty((matrix.shape[0], len(self.model.trees)), np.intp)
        self._share(self.core.find_leaves, matrix, n_jobs, leaves)
        return leaves

    def _sum(self, matrix: Matrix, skip: NDArray[np.uint8] | None, n_jobs: int | None) -> Floats:
        sums = np.zeros((matrix.shape[0], self.width))
        self._share(self.core.add_values, matrix, n_jobs, sums, skip)
        return sums

    def _share(
        self, run: Callable[..., None], matrix: Matrix, n_jobs: int | None, *out: Any
    ) -> None:
        n_rows = matrix.shape[0]
        # Sparse cells are laid out in panels first, at the cost of some steps each.
        steps = n_rows * self.steps_per_row + 8 * getattr(matrix, "nnz", 0)
        n_threads = steps // STEPS_PER_THREAD
        n_threads = min(n_threads, count_threads(n_jobs)) if n_threads > 1 else 1
        try:
            parts, view = even_slices(n_rows, n_threads), MatrixView(matrix)
            map_threads(lambda rows, stop: run(view, rows, *out, stop), parts, n_threads)
        except core.InfiniteCell:
            refuse_infinity(matrix, self.model.schema)
            raise
