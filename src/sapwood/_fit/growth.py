"""Growing pruned trees on one ranked table."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._core._search import Problem
from sapwood._core._tree import Grower, Subtree
from sapwood._core.builds import chosen_build
from sapwood._core.data.factorise import order_by_code
from sapwood._core.util.stop import Stop
from sapwood._data.criteria import CRITERIA
from sapwood._data.ranks import rank_table, refuse_infinity
from sapwood._data.rows import Rows
from sapwood._data.schema import Schema
from sapwood._data.targets import Target, balancing_factors, bound_weights
from sapwood._model.model import Tree
from sapwood._util.arrays import Floats, realign
from sapwood._util.threads import thread_pool, wait_for

from .bagging import Bagging
from .pruning import Pruning

#: One tree is shared among threads only if it has this many cells to read.
CELLS_WORTH_SHARING = 50_000


def _new_grower(problem: Problem, stop: Stop) -> Grower:
    return Grower(problem, chosen_build("split.scan").TableScan, stop)


class TreeBuilder:
    """All that it takes to grow a tree from its seed. Threads share it; processes get a copy."""

    def __init__(
        self,
        schema: Schema,
        target: Target,
        rows: Rows,
        settings: dict[str, Any],
        monotone: NDArray[np.int8] | None,
        pruning: Pruning,
        n_threads: int,
    ) -> None:
        # Rows without weight are left out before ranking, so that they leave no trace.
        self.kept: NDArray[Any] | slice = slice(None)
        if not rows.weight.all():
            refuse_infinity(rows.matrix, schema)
            self.kept = np.flatnonzero(rows.weight)
            rows = rows.take(self.kept)
        self.table = rank_table(rows.matrix, schema, n_threads)
        self.rows = rows if pruning.raising else replace(rows, matrix=None)
        self.settings, self.monotone, self.pruning = settings, monotone, pruning
        if target.classes:
            sizes = np.array([len(labels) for labels in target.classes], np.int32)
            self.y = rows.y + (np.cumsum(sizes, dtype=np.int32) - sizes)
            self.order = order_by_code(self.y[:, 0], sizes[0])
        else:
            self.y, self.order = rows.y, np.arange(len(rows.y), dtype=np.uint32)
        self._growers: dict[int, tuple[Stop, Grower]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_growers": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(realign(state))

    def varied(self, **settings: Any) -> TreeBuilder:
        """A builder with other settings, on the same ranked table."""
        other = object.__new__(TreeBuilder)  # `copy` would look for misaligned arrays.
        vars(other).update(self.__getstate__(), settings=self.settings | settings)
        return other

    def regressing(self, y: Floats, weight: Floats) -> TreeBuilder:
        """A builder for squared error on one output, which reads both arrays anew for each tree."""
        formula = CRITERIA["squared_error"].formula
        other = self.varied(formula=formula, n_outputs=1, n_classes=0, cost_unit=1.0)
        other.y, other.rows = y, replace(self.rows, weight=weight)
        other.order = np.arange(len(y), dtype=np.uint32)
        return other

    def _problem(self) -> Problem:
        return Problem(self.table, self.settings, self.y, self.monotone)

    def grow_drawn(self, bagging: Bagging, seeds: Iterable[int], stop: Stop) -> list[Tree]:
        """Trees of a forest. The builder's rows must have the weights of `bagging`."""
        return [self.grow(seed, stop, bagging.draw(seed), bagging.balanced) for seed in seeds]

    def grow(
        self, seed: int, stop: Stop, draws: NDArray[np.uint32] | None = None, balanced: bool = False
    ) -> Tree:
        """One tree on this thread. `draws` counts how often it takes each row.

        If `balanced`, the classes weigh the same in those rows.
        """
        weight = self.rows.weight
        if draws is not None:
            draws = draws[self.kept]
            if balanced:
                weight = bound_weights(weight * balancing_factors(self.rows.y, weight * draws))
        # A thread keeps its grower, and so its memory, for as long as it serves one call.
        thread = threading.get_ident()
        owner, grower = self._growers.pop(thread, (None, None))
        if grower is None or owner is not stop:
            grower = _new_grower(self._problem(), stop)
        grower.grow(grower.start(self.order, weight, draws, seed))
        fields = grower.finish()
        self._growers[thread] = stop, grower
        if self.pruning.raising and draws is not None:
            weight = weight * draws
        return self._finish(fields, weight, stop)

    def grow_together(self, seed: int, n_threads: int) -> Tree:
        """The tree that `grow` gives, with its subtrees shared among threads."""
        n_rows = self.table.n_rows
        is_small = n_rows * len(self.table.fields) < CELLS_WORTH_SHARING
        alone = n_threads == 1 or is_small or self.settings["max_leaves"]
        if alone or (problem := self._problem()).shares_rows:
            return self.grow(seed, Stop())
        assistants: dict[int, Grower] = {}

        def work(subtree: Subtree) -> list[Future[Any]]:
            if (grower := assistants.get(threading.get_ident())) is None:
                grower = assistants[threading.get_ident()] = _new_grower(problem, stop)
            if len(subtree) > n_rows // (8 * n_threads):
                return [pool.submit(work, child) for child in grower.grow_one_node(subtree)]
            grower.grow(subtree)
            return []

        with thread_pool(n_threads) as (pool, stop):
            first = _new_grower(problem, stop)
            waiting = [pool.submit(work, first.start(self.order, self.rows.weight, None, seed))]
            while waiting:
                waiting += wait_for(waiting.pop())
        return self._finish(first.finish(assistants.values()), self.rows.weight, Stop())

    def _finish(self, fields: tuple[Any, ...], weight: NDArray[np.float64], stop: Stop) -> Tree:
        tree = Tree(*fields)
        training = replace(self.rows, weight=weight) if self.pruning.raising else None
        return self.pruning.apply(tree, training, stop)
