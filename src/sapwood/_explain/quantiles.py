"""Quantile regression forests (Meinshausen, 2006), over neighbourhoods and at calibrated levels.

In each tree, a row takes the training targets in the *neighbourhood* of its leaf: a node at or
above the leaf that holds enough of them. The store lists these, for one tree after another, and
may end before the last tree. An *entry* is a training row in a leaf.

    targets     (outputs, rows)  the targets of each output, in ascending order
    ranks       (outputs, rows)  where each row's target stands in `targets`
    members     (entries,)       row numbers
    masses      (entries,)       times drawn, times its weight, times the row's share in the leaf
    spans       (2, leaves)      the entries at which each leaf's neighbourhood starts and ends
    most        ()               how many entries of a neighbourhood are read, at even steps
    levels      (outputs, n)     the level to look up for each of n even steps of q from 0 to 1

Format version 1 has none of the last three, but `leaf_start`, of shape (leaves + 1,): a leaf is its
own neighbourhood, and is read whole and at q itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from sapwood._core.data.sampling import draw_fractions
from sapwood._core.explain.quantiles import Neighbours, Visits, find_spans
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

#: A row reads about this many entries of even mass over all trees, however large its leaves are.
#: That leaves the level 0.05 a standard error of at most 0.0034.
ENTRIES_PER_ROW = 4096
LEAST_ENTRIES_PER_TREE = 16
#: In a tree. With fewer, threads that find its spans would mostly wait for the GIL.
ENTRIES_WORTH_THREADS = 4000


def training_visits(
    model: Model, tree: Tree, matrix: MatrixView, drawn: Ints, stop: Stop
) -> tuple[Ints, Ints, Floats]:
    """Where training put the drawn rows: positions in `drawn`, leaves, and shares."""
    visits = Visits(len(drawn))
    missing = "fractional" if model.missing == "blend" else model.missing
    visits.add(Walker(matrix, stop), TreeView(tree, model.target.width, missing), drawn)
    return visits.arrays()


class Index(NamedTuple):
    """The training rows in the leaves of a model, from which to make stores."""

    model: Model
    #: A store without `spans` and `levels`.
    entries: Store
    #: For each tree, the number of entries in each leaf.
    leaf_sizes: tuple[Ints, ...]
    #: For each tree, its leaves and its entries among those of all.
    places: list[tuple[slice, slice]]
    n_threads: int

    def store(self, least: int) -> Store:
        """With neighbourhoods of at least `least` entries, and levels that are not calibrated."""
        target, spans = self.model.target, np.empty((2, self.places[-1][0].stop), np.int64)

        def find(i: int, stop: Stop) -> None:
            own = find_spans(TreeView(self.model.trees[i], target.width), self.leaf_sizes[i], least)
            leaves, entries = self.places[i]
            np.add(own, entries.start, out=spans[:, leaves])

        map_threads(find, range(len(self.places)), self.n_threads)
        levels = np.tile([0.0, 1.0], (target.n_outputs, 1))
        return self.entries | {"spans": spans, "levels": levels}

    def compact_store(self, least: int) -> Store:
        """`store`, with only the entries that are read, where that is less. Large neighbourhoods
        then take little room, and are read from the cache."""
        store = self.store(least)

        def sample(place: tuple[slice, slice], stop: Stop) -> tuple[NDArray[Any], ...]:
            spans, first, last = store["spans"][:, place[0]], place[1].start, place[1].stop
            read, spans[:] = _sample_spans(spans - first, last - first, int(store["most"]), first)
            kept = place[1] if read is None else read + first
            return store["members"][kept], store["masses"][kept]

        members, masses = zip(*map_threads(sample, self.places, self.n_threads), strict=True)
        for (leaves, _), kept in zip(self.places, _end_to_end(map(len, members)), strict=True):
            store["spans"][:, leaves] += kept.start
        if sum(map(len, members)) < len(store["members"]):
            store |= {"members": np.concatenate(members), "masses": np.concatenate(masses)}
        return store


def _end_to_end(lengths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def _sample_spans(spans: Ints, n_entries: int, most: int, seed: int) -> tuple[Ints | None, Ints]:
    """An even sample of each of a tree's neighbourhoods, one after another, and the spans in it.
    If that would be no shorter than the tree's entries: None, and the spans as they are."""
    distinct, which = np.unique(spans[0] * (n_entries + 1) + spans[1], return_inverse=True)
    start, end = np.divmod(distinct, n_entries + 1)
    count = np.minimum(end - start, most)
    if count.sum() >= n_entries:
        return None, spans
    owner, first = np.repeat(np.arange(len(count)), count), np.cumsum(count) - count
    place = np.arange(len(owner)) - first[owner] + 0.999 * draw_fractions(seed, len(count))[owner]
    entries = start[owner] + (place * ((end - start) / count)[owner]).astype(np.int64)
    return entries, np.array([first, first + count])[:, which]


def index_targets(
    model: Model, rows: Rows, draw: Callable[[int], NDArray[np.uint32]], n_threads: int
) -> Index:
    """Rows are numbered by their first target, so neither their order nor a row of weight 0 leaves
    a trace."""
    present, matrix = np.flatnonzero(rows.weight), MatrixView(rows.matrix)
    present = present[np.argsort(rows.y[present, 0], kind="stable")]
    number = np.zeros(len(rows.y), np.uint32)
    number[present] = np.arange(len(present))

    def index(i: int, stop: Stop) -> tuple[NDArray[Any], ...]:
        tree, mass = model.trees[i], draw(i) * rows.weight
        drawn, ones = np.flatnonzero(mass), np.ones(len(tree.leaf_weight), np.int64)
        row, leaf, share = training_visits(model, tree, matrix, drawn, stop)
        place, row = find_spans(TreeView(tree, model.target.width), ones, 0)[0], drawn[row]
        held = csr_array((share * mass[row], (place[leaf], number[row])), (len(ones), len(present)))
        held.eliminate_zeros()
        sizes = np.diff(held.indptr).astype(np.int64)[place]
        return sizes, held.indices.astype(np.uint32), held.data

    sizes, members, masses = zip(
        *map_threads(index, range(len(model.trees)), n_threads), strict=True
    )
    # Entries of uneven mass are worth this many times fewer of even mass.
    unevenness = np.mean(np.square(masses[0] / masses[0].mean()))
    most = max(ENTRIES_PER_ROW / len(model.trees), LEAST_ENTRIES_PER_TREE) * unevenness
    y = np.ascontiguousarray(rows.y[present].T)
    entries = {
        "targets": np.sort(y),
        "ranks": np.argsort(np.argsort(y, kind="stable")).astype(np.uint32),
        "members": np.concatenate(members),
        "masses": np.concatenate(masses),
        "most": np.array(round(most), np.int64),
    }
    places = list(zip(_end_to_end(map(len, sizes)), _end_to_end(map(len, members)), strict=True))
    is_small = len(entries["members"]) < ENTRIES_WORTH_THREADS * len(sizes)
    return Index(model, entries, sizes, places, 1 if is_small else n_threads)


def find_neighbours(store: Store, reach: csr_array) -> Neighbours:
    """`reach` holds the share of some rows in each leaf of the store."""
    most = int(store.get("most", len(store["members"])))
    return Neighbours(reach, *_spans(store), store["members"], store["masses"], most)


def look_up(store: Store, neighbours: Neighbours, q: Floats, stop: Stop) -> Floats:
    """The quantiles of some rows, of shape (rows, outputs, quantiles)."""
    found = []
    for output, (targets, rank) in enumerate(zip(store["targets"], store["ranks"], strict=True)):
        levels = q
        if "levels" in store:
            steps = np.linspace(0, 1, store["levels"].shape[1])
            levels = np.interp(q, steps, store["levels"][output])
        found.append(targets[neighbours.find_ranks(rank, levels, stop)])
    return np.stack(found, axis=1)


def predict_quantiles(
    model: Model, store: Store, matrix: Matrix, q: ArrayLike, n_threads: int
) -> Floats:
    """Of shape (rows, quantiles), or (rows, outputs, quantiles) with several outputs."""
    quantiles = _check_quantiles(q)
    n_rows, n_leaves = matrix.shape[0], len(_spans(store)[0])
    trees = model.trees[: _leaf_totals(model).index(n_leaves) + 1]
    out = np.empty((n_rows, model.target.n_outputs, len(quantiles)))
    # A block stays with one tree while that is in cache. Where a row can reach many leaves of a
    # tree, a smaller one bounds the memory.
    block = 64 if model.missing != "learn" else max(64, 2**20 // len(trees))
    cells = MatrixView(matrix)

    def predict(part: slice, stop: Stop) -> None:
        walker = Walker(cells, stop)
        views = [TreeView(tree, model.target.width, model.missing) for tree in trees]
        for start in range(part.start, part.stop, block):
            stop.raise_if_set()
            rows = np.arange(start, min(start + block, part.stop))
            visits = Visits(len(rows) * len(views))
            for view in views:
                visits.add(walker, view, rows)
            row, leaf, share = visits.arrays()
            reach = csr_array((share, (row, leaf)), (len(rows), n_leaves))
            out[rows] = look_up(store, find_neighbours(store, reach), quantiles, stop)

    map_threads(predict, even_slices(n_rows, n_threads), n_threads)
    return out[:, 0] if model.target.n_outputs == 1 else out


def _spans(store: Store) -> tuple[Ints, Ints]:
    if "spans" in store:
        return store["spans"][0], store["spans"][1]
    return store["leaf_start"][:-1], store["leaf_start"][1:]


def _leaf_totals(model: Model) -> list[int]:
    """The number of leaves up to and with each tree."""
    return list(accumulate(len(tree.leaf_weight) for tree in model.trees))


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
    if not isinstance(store, dict) or model.target.classes:
        return False
    layout = {
        "targets": (np.float64, 2),
        "ranks": (np.uint32, 2),
        "members": (np.uint32, 1),
        "masses": (np.float64, 1),
    }
    if "leaf_start" in store:
        layout |= {"leaf_start": (np.int64, 1)}
    else:
        layout |= {"spans": (np.int64, 2), "most": (np.int64, 0), "levels": (np.float64, 2)}
    if {name: (array.dtype, array.ndim) for name, array in store.items()} != layout:
        return False
    if "spans" in store and not (
        len(store["spans"]) == 2
        and store["most"] > 0
        and len(store["levels"]) == model.target.n_outputs
        and store["levels"].shape[1] > 1
        and np.isfinite(store["levels"]).all()
        and (np.diff(store["levels"], prepend=0, append=1) >= 0).all()
    ):
        return False
    targets, ranks, members, masses = (store[name] for name in list(layout)[:4])
    n_rows, (start, end) = targets.shape[1], _spans(store)
    return bool(
        targets.shape == ranks.shape == (model.target.n_outputs, n_rows)
        and len(start) in _leaf_totals(model)
        and len(members) == len(masses) > 0
        and ((start >= 0) & (start <= end) & (end <= len(members))).all()
        and members.max() < n_rows
        and ranks.max() < n_rows
        and masses.min() > 0
    )
