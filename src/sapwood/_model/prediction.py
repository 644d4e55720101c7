"""Predictions of a model, with the rows shared among threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core.builds import chosen_build
from sapwood._core.model import predict as core
from sapwood._core.model.cells import MatrixView
from sapwood._core.model.sketch import MOST_FEATURES, MOST_NODES, Sketches
from sapwood._core.util.stop import Stop
from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema import Matrix
from sapwood._util.arrays import Floats
from sapwood._util.threads import count_threads, even_slices, map_threads

from .model import Model

#: A thread is worth starting for this many steps of a row down a tree: about half a millisecond.
STEPS_PER_THREAD = 400_000
#: Sketches are followed by batches of at least this many rows.
LEAST_ROWS = 32
#: One row that follows a sketch saves what it costs to draw this many of its nodes.
NODES_PER_ROW = 4
#: Marking a row's cells costs a step for each, and this many more.
STEPS_TO_MARK = 32


class Predictor:
    """Large batches follow sketches of the trees (_core/model/sketch.pxd), to the same bits."""

    def __init__(self, model: Model) -> None:
        self.model = model
        has_categories = bool(model.schema.n_categories.any())
        self.width = model.target.width
        self.steps_per_row = sum(len(tree.nodes).bit_length() for tree in model.trees)
        self.core = core.Ensemble(model.trees, self.width, model.missing, has_categories)
        self.sketches: Sketches | None = None
        self.mean_nodes = sum(len(tree.nodes) for tree in model.trees) // len(model.trees)
        #: Of the batches that would have gained by sketches.
        self.rows_so_far = 0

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
            sketches = self._sketch(view, n_rows, n_threads) if n_rows >= LEAST_ROWS else None
            map_threads(lambda rows, stop: run(view, sketches, rows, *out, stop), parts, n_threads)
        except core.InfiniteCell:
            refuse_infinity(matrix, self.model.schema)
            raise

    def _sketch(self, view: MatrixView, n_rows: int, n_threads: int) -> Sketches | None:
        """The sketches, which are drawn once the rows so far would have paid for that.

        A batch that is small beside the trees does not count, so that none is delayed by much.
        """
        trees, n_categories = self.model.trees, self.model.schema.n_categories
        if self.sketches is not None or 8 * NODES_PER_ROW * n_rows < self.mean_nodes:
            return self.sketches
        self.rows_so_far += n_rows
        if (
            NODES_PER_ROW * self.rows_so_far >= self.mean_nodes
            and len(n_categories) <= min(self.steps_per_row - STEPS_TO_MARK, MOST_FEATURES)
            and max(self.width, *(len(tree.nodes) for tree in trees)) <= MOST_NODES
        ):
            sketches = Sketches(self.core.views, n_categories, chosen_build("model.sketch_walk"))
            sketches.choose_categories(view, n_rows)
            map_threads(sketches.draw, even_slices(len(trees), n_threads), n_threads)
            self.sketches = sketches
        return self.sketches
