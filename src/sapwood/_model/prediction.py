"""Predictions of a model, with the rows shared among threads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sapwood._core.builds import chosen_build
from sapwood._core.model import predict as core
from sapwood._core.model.cells import MatrixView
from sapwood._core.model.sketch import MOST_FEATURES, MOST_NODES, Sketches
from sapwood._core.util.stop import Stop
from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema import Matrix
from sapwood._data.targets import decide
from sapwood._util.arrays import Floats
from sapwood._util.threads import count_threads, even_slices, map_threads

from .model import Model

Result = TypeVar("Result")
#: One thread's work: the matrix, the sketches to follow, its rows, and the call to stop.
Part = tuple[MatrixView, Sketches | None, slice, Stop]

#: A thread is worth starting for this many steps of a row down a tree: about half a millisecond.
STEPS_PER_THREAD = 400_000
#: A table's columns are read on threads if it has this many rows.
ROWS_TO_SHARE_READING = 50_000
#: Sketches are followed by batches of at least this many rows.
LEAST_ROWS = 32
#: One row that follows a sketch saves what it costs to draw this many of its nodes.
NODES_PER_ROW = 4
#: To set about drawing, and to start each tree, cost as much as this many nodes.
NODES_TO_START, NODES_PER_TREE = 12_000, 600
#: A row out of bag walks a third of the trees, but passes the tops of all.
OUT_OF_BAG_GAIN = 0.2
#: A step down a sketch saves what it costs to mark this many cells.
CELLS_PER_STEP = 2


class Predictor:
    """Large batches follow sketches of the trees (_core/model/sketch.pxd), to the same bits."""

    def __init__(self, model: Model) -> None:
        self.model = model
        has_categories = bool(model.schema.n_categories.any())
        self.width = model.target.width
        self.steps_per_row = sum(len(tree.nodes).bit_length() for tree in model.trees)
        self.core = core.Ensemble(model.trees, self.width, model.missing, has_categories)
        self.sketches: Sketches | None = None
        n_nodes = sum(len(tree.nodes) + NODES_PER_TREE for tree in model.trees)
        #: How many rows pay for the sketches, and how many have come that would gain by them.
        self.rows_to_pay = (n_nodes + NODES_TO_START) / (NODES_PER_ROW * len(model.trees))
        self.rows_so_far = 0.0

    def values(self, X: Any, n_jobs: int | None) -> Floats:
        """`mean` for a table."""
        return self.mean(self._encode(X, n_jobs), n_jobs)

    def decisions(self, X: Any, n_jobs: int | None) -> NDArray[Any]:
        """The class or number for each row of a table."""
        matrix, target = self._encode(X, n_jobs), self.model.target
        means = np.zeros((matrix.shape[0], self.width))
        parts = self._share(lambda part: decide(target, self._average(part, means)), matrix, n_jobs)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def mean(self, matrix: Matrix, n_jobs: int | None) -> Floats:
        """The trees' mean value for each row, after the model's calibration if it has one."""
        means = np.zeros((matrix.shape[0], self.width))
        self._share(lambda part: self._average(part, means), matrix, n_jobs)
        return means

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
        sums = np.zeros((n_rows, self.width))
        self._share(
            lambda part: self.core.add_values(*part, sums, in_bag), matrix, n_jobs, OUT_OF_BAG_GAIN
        )
        sums /= np.where(counts, counts, np.nan)[:, None]
        return sums

    def leaves(self, matrix: Matrix, n_jobs: int | None) -> NDArray[np.intp]:
        """The node that each row reaches in each tree."""
        leaves = np.empty((matrix.shape[0], len(self.model.trees)), np.intp)
        self._share(lambda part: self.core.find_leaves(*part, leaves), matrix, n_jobs)
        return leaves

    def _encode(self, X: Any, n_jobs: int | None) -> Matrix:
        match getattr(X, "shape", None):
            case (int(n_rows), _) if n_rows >= ROWS_TO_SHARE_READING:
                return self.model.encode(X, count_threads(n_jobs))
        return self.model.encode(X)

    def _average(self, part: Part, zeros: Floats) -> Floats:
        """Fill in and return a part's rows of `mean`."""
        self.core.add_values(*part, zeros, None)
        means = zeros[part[2]]
        means /= len(self.model.trees)
        if self.model.calibration:
            means[:] = self.model.calibration.predict(means)
        return means

    def _share(
        self, run: Callable[[Part], Result], matrix: Matrix, n_jobs: int | None, gain: float = 1
    ) -> list[Result]:
        """Run on parts of the rows. Each row has this share of the usual `gain` by sketches."""
        n_rows, view = matrix.shape[0], MatrixView(matrix)
        # Sparse cells are laid out in panels first, at the cost of some steps each.
        steps = n_rows * self.steps_per_row + 8 * getattr(matrix, "nnz", 0)
        n_threads = steps // STEPS_PER_THREAD
        n_threads = min(n_threads, count_threads(n_jobs)) if n_threads > 1 else 1
        sketches = self._sketch(view, n_rows, gain, n_threads) if n_rows >= LEAST_ROWS else None
        try:
            if n_threads == 1:
                return [run((view, sketches, slice(0, n_rows), Stop()))]
            parts = even_slices(n_rows, n_threads)
            return map_threads(
                lambda rows, stop: run((view, sketches, rows, stop)), parts, n_threads
            )
        except core.InfiniteCell:
            refuse_infinity(matrix, self.model.schema)
            raise

    def _sketch(
        self, view: MatrixView, n_rows: int, gain: float, n_threads: int
    ) -> Sketches | None:
        """The sketches, which are drawn once the rows so far would have paid for that.

        A batch that is small beside the trees does not count, so that none is delayed by much.
        """
        trees, n_categories = self.model.trees, self.model.schema.n_categories
        if self.sketches is not None or 8 * gain * n_rows < self.rows_to_pay:
            return self.sketches
        self.rows_so_far += gain * n_rows
        if (
            self.rows_so_far >= self.rows_to_pay
            and len(n_categories) <= min(CELLS_PER_STEP * self.steps_per_row, MOST_FEATURES)
            and max(self.width, *(len(tree.nodes) for tree in trees)) <= MOST_NODES
        ):
            sketches = Sketches(self.core.views, n_categories, chosen_build("model.sketch_walk"))
            sketches.choose_categories(view, n_rows)
            map_threads(sketches.draw, even_slices(len(trees), n_threads), n_threads)
            self.sketches = sketches
        return self.sketches
