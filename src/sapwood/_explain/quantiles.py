"""Quantile regression forests (Meinshausen, 2006).

A forest's prediction is a weighted mean of the training targets; its quantiles are those of the
same weights. The store lists which training rows each leaf holds:

    targets     (outputs, rows)  the targets of each output, in ascending order
    ranks       (outputs, rows)  where each row's target stands in `targets`
    leaf_start  (leaves + 1,)    where each leaf's members begin, for one tree after another
    members     (entries,)       row numbers
    masses      (entries,)       times drawn, times sample weight, times the row's share in the leaf
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from sapwood._core.explain.quantiles import Visits, find_ranks
from sapwood._core.model.cells import MatrixView
from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._util.threads import even_slices, map_threads

if TYPE_CHECKING:
    from sapwood._core.util.stop import Stop
    from sapwood._data.rows import Rows
    from sapwood._data.schema import Matrix
    from sapwood._model.model import Model, Tree
    from sapwood._util.arrays import Floats, Ints

Store = dict[str, NDArray[Any]]


def training_visits(
    model: Model, tree: Tree, matrix: MatrixView, drawn: Ints, stop: Stop
) -> tuple[Ints, Ints, Floats]:
    """Where training put the drawn rows: positions in `drawn`, leaves, and shares."""
    visits = Visits(len(drawn))
    missing = "fractional" if model.missing == "blend" else model.missing
    visits.add(Walker(matrix, stop), TreeView(tree, model.target.width, missing), drawn)
    return visits.arrays()


def index_targets(
    model: Model, rows: Rows, draw: Callable[[int], NDArray[np.uint32]], n_threads: int
) -> Store:
    """List the training rows in each leaf. Rows of weight 0 leave no trace."""
    present, matrix = rows.weight > 0, MatrixView(rows.matrix)
    number = (np.cumsum(present) - 1).astype(np.uint32)

    def index(i: int, stop: Stop) -> tuple[NDArray[Any], ...]:
        tree, mass = model.trees[i], draw(i) * rows.weight
        drawn = np.flatnonzero(mass)
        row, leaf, share = training_visits(model, tree, matrix, drawn, stop)
        held = csr_array(
            (share * mass[drawn[row]], (leaf, row)), (len(tree.leaf_weight), len(drawn))
        )
        held.eliminate_zeros()
        return np.diff(held.indptr), number[drawn[held.indices]], held.data

    per_tree = map_threads(index, range(len(model.trees)), n_threads)
    sizes, members, masses = map(np.concatenate, zip(*per_tree, strict=True))
    y = np.ascontiguousarray(rows.y[present].T)
    return {
        "targets": np.sort(y),
        "ranks": np.argsort(np.argsort(y, kind="stable")).astype(np.uint32),
        "leaf_start": np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]),
        "members": members,
        "masses": masses,
    }


def predict_quantiles(
    model: Model, store: Store, matrix: Matrix, q: ArrayLike, n_threads: int
) -> Floats:
    """Of shape (rows, quantiles), or (rows, outputs, quantiles) with several outputs."""
    quantiles = _check_quantiles(q)
    n_rows, n_leaves = matrix.shape[0], len(store["leaf_start"]) - 1
    out = np.empty((n_rows, model.target.n_outputs, len(quantiles)))
    leaves = store["leaf_start"], store["members"], store["masses"]
    # A block stays with one tree while that is in cache. Where a row can reach many leaves of a
    # tree, a smaller one bounds the memory.
    block = 64 if model.missing != "learn" else max(64, 2**20 // len(model.trees))
    cells = MatrixView(matrix)

    def predict(part: slice, stop: Stop) -> None:
        walker = Walker(cells, stop)
        views = [TreeView(tree, model.target.width, model.missing) for tree in model.trees]
        for start in range(part.start, part.stop, block):
            stop.raise_if_set()
            rows = np.arange(start, min(start + block, part.stop))
            visits = Visits(len(rows) * len(views))
            for view in views:
                visits.add(walker, view, rows)
            row, leaf, share = visits.arrays()
            reach = csr_array((share, (row, leaf)), (len(rows), n_leaves))
            by_row = reach.indptr.astype(np.int64), reach.indices.astype(np.int64), reach.data
            for output, rank in enumerate(store["ranks"]):
                found = find_ranks(*by_row, *leaves, rank, quantiles, stop)
                out[rows, output] = store["targets"][output, found]

    map_threads(predict, even_slices(n_rows, n_threads), n_threads)
    return out[:, 0] if model.target.n_outputs == 1 else out


def _check_quantiles(q: ArrayLike) -> Floats:
    quantiles = np.atleast_1d(q)
    is_list = quantiles.dtype.kind in "iuf" and quantiles.ndim == 1 and quantiles.size
    if not (is_list and ((quantiles >= 0) & (quantiles <= 1)).all()):
        raise ValueError(
            f"q must be a number or a list of numbers from 0 to 1, such as [0.05, 0.95]; got {q!r}."
        )
    return quantiles.astype(np.float64)


def is_sound(model: Model, store: object) -> bool:
    """Whether a store from a file fits the model, so that the core can trust it."""
    layout = {
        "targets": (np.float64, 2),
        "ranks": (np.uint32, 2),
        "leaf_start": (np.int64, 1),
        "members": (np.uint32, 1),
        "masses": (np.float64, 1),
    }
    if not isinstance(store, dict) or model.target.classes:
        return False
    if {k: (a.dtype, a.ndim) for k, a in store.items() if isinstance(a, np.ndarray)} != layout:
        return False
    targets, ranks, start, members, masses = (store[name] for name in layout)
    n_rows = targets.shape[1]
    return bool(
        targets.shape == ranks.shape == (model.target.n_outputs, n_rows)
        and len(start) == 1 + sum(len(tree.leaf_weight) for tree in model.trees)
        and start[0] == 0
        and start[-1] == len(members) == len(masses) > 0
        and (start[1:] >= start[:-1]).all()
        and members.max() < n_rows
        and ranks.max() < n_rows
        and masses.min() > 0
    )
