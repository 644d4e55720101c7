"""A matrix from the columns of a frame, which are read in blocks or one by one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import repeat
from operator import is_
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood._core.util.stop import Stop
from sapwood._util.threads import even_slices, map_threads
from sapwood._util.warn import warn, warnings_to

from .frames import Frame, float_type

#: An aligned, native 2-D array of float32 or float64 with any strides, or a canonical csr_array of
#: those. NaN is a missing value or an unseen category, a category is its code, and an ignored
#: column is 0.
Matrix: TypeAlias = Any

#: Encoded columns: where they go in the matrix, and their values.
Part = tuple[list[int], NDArray[Any]]
#: Columns that are read one by one go to threads if they have this many cells together.
CELLS_WORTH_THREADS = 50_000
#: Likewise the copying of cells into a matrix.
CELLS_PER_COPY = 1_000_000


def group_blocks(
    frame: Frame, sources: Sequence[int], skipped: Collection[int]
) -> Iterable[tuple[np.dtype[Any], list[int]]]:
    """The columns that can be read together, given the place of each in `frame`."""
    types = frame.block_types()
    if not skipped and types[0] is not None and all(map(is_, types, repeat(types[0]))):
        return [(types[0], list(range(len(sources))))]
    groups = defaultdict(list)
    for j, source in enumerate(sources):
        if j not in skipped and (dtype := types[source]) is not None:
            groups[dtype].append(j)
    return groups.items()


def left_out(parts: list[Part], n_columns: int) -> list[int]:
    if sum(len(group) for group, _ in parts) == n_columns:
        return []
    return sorted(set(range(n_columns)).difference(*(group for group, _ in parts)))


def visit_columns(
    visit: Callable[[int, Any], None], frame: Frame, sources: dict[int, int], n_threads: int
) -> None:
    """Call `visit` with each position and its column of `frame`. Warnings keep their order."""
    if n_threads == 1 or frame.shape[0] * len(sources) < CELLS_WORTH_THREADS:
        for j, source in sources.items():
            visit(j, frame.column(source))
        return

    def run(pair: tuple[int, Any], stop: Stop) -> list[tuple[str, type[Warning]]]:
        warned: list[tuple[str, type[Warning]]] = []
        with warnings_to(lambda *warning: warned.append(warning)):
            visit(*pair)
        return warned

    # Not every library lets threads take columns from one frame.
    pairs = [(j, frame.column(source)) for j, source in sources.items()]
    for warned in map_threads(run, pairs, n_threads):
        for warning in warned:
            warn(*warning)


def assemble(parts: list[Part], n_rows: int, n_columns: int, n_threads: int) -> Matrix:
    dtype = np.result_type(np.float32, *{float_type(values.dtype) for _, values in parts})
    is_whole = len(parts) == 1 and len(parts[0][0]) == n_columns
    if is_whole and parts[0][1].dtype == dtype:
        return np.require(parts[0][1], dtype, "A")
    by_row = is_whole and parts[0][1].flags.c_contiguous
    matrix = np.zeros((n_rows, n_columns), dtype, order="C" if by_row else "F")

    def copy(rows: slice, stop: Stop) -> None:
        for positions, values in parts:
            first, last = positions[0], positions[-1]
            adjacent = last - first + 1 == len(positions)
            matrix[rows, slice(first, last + 1) if adjacent else positions] = values[rows]

    map_threads(copy, even_slices(n_rows, min(n_threads, matrix.size // CELLS_PER_COPY)), n_threads)
    return matrix
