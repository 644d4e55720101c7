"""Taking many rows through many trees.

A panel of rows stays in cache while it meets each tree in turn, so each row adds up its trees in
one order, whatever the threads. It follows the trees' sketches if it is given them. Otherwise a
tile of rows moves down the fitted nodes together without a branch, so that the processor waits for
many nodes at once.
"""

cimport cython
from cpython.object cimport PyObject
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint8_t, uint32_t, uintptr_t

import numpy as np

from sapwood._core.model.cells cimport Cells, MatrixView, dense_cell, read_cell
from sapwood._core.model.node cimport LEAF_TAG, Node, branch_of, choose_branch, feature_of
from sapwood._core.model.panel cimport Output, Panel, is_skipped
from sapwood._core.model.sketch cimport Follower, Sketches
from sapwood._core.model.view cimport LEARN, TreeView, add_value, leaf_number
from sapwood._core.model.walk cimport Walker
from sapwood._core.util.stop cimport Stop, Watch, spend, start_watch
from sapwood._core.util.vector cimport prefetch


cdef enum:
    TILE = 128
    FEW_ROWS = 4
    STEPS = 4            # between looks for rows that have arrived
    NODES_PER_ROW = 32   # a panel with a row for this many nodes reads much of a tree

cdef struct Tile:
    Py_ssize_t n
    uint32_t row[TILE]   # within the panel
    uint32_t node[TILE]  # where each arrives

# Tags that make Cython compile one copy of the descent for each case.
cdef struct Absent:
    char unused
cdef struct Present:
    char unused

ctypedef fused Categories:
    Absent
    Present

ctypedef fused Missing:
    Absent
    Present


class InfiniteCell(Exception):
    pass


@cython.final
cdef class Ensemble:
    """Many threads may use one at once."""

    cdef readonly list views
    cdef const uintptr_t[::1] addresses
    cdef Py_ssize_t width
    cdef Py_ssize_t panel_bytes
    cdef bint has_categories

    def __cinit__(self, trees, Py_ssize_t width, missing, bint has_categories):
        cdef TreeView view
        self.views = [TreeView(tree, width, missing) for tree in trees]
        self.addresses = np.array([<uintptr_t><PyObject*>view for view in self.views], np.uintp)
        self.width, self.has_categories = width, has_categories
        # Each panel brings every tree into cache again, so large trees call for large panels.
        self.panel_bytes = max(1 << 19, 4 * sum([t.nodes.nbytes for t in trees]) // len(trees))
        for view in self.views:
            if view.missing != LEARN:
                view.weigh()

    def add_values(
        self, matrix, sketches, rows, Stop stop, double[:, ::1] sums, const uint8_t[:, ::1] skip
    ):
        """Add every tree's value for a slice of rows, unless the row's bit in `skip` is set."""
        cdef Output out = Output(&sums[0, 0], NULL, NULL, 0)
        if skip is not None:
            out.skip, out.skip_stride = &skip[0, 0], skip.shape[1]
        self.run(matrix, sketches, rows.start, rows.stop, out, stop)

    def find_leaves(self, matrix, sketches, rows, Stop stop, Py_ssize_t[:, ::1] leaves):
        """A missing value that takes every branch is taken down the heaviest."""
        self.run(
            matrix, sketches, rows.start, rows.stop, Output(NULL, &leaves[0, 0], NULL, 0), stop
        )

    cdef int run(
        self, MatrixView matrix, Sketches sketches, Py_ssize_t start, Py_ssize_t end, Output out,
        Stop stop,
    ) except -1:
        cdef const Cells* stored = &matrix.cells
        cdef Py_ssize_t size, n_columns = matrix.n_columns, itemsize = 4 if stored.is_single else 8
        cdef bint may_fork = (<TreeView>self.views[0]).missing != LEARN and out.sums != NULL
        cdef Watch watch = start_watch(stop)
        cdef Panel panel = Panel(stored[0], 0, 0, False)
        if stored.row_start:
            # By column, so that rows which test the same feature read the same cache line.
            size = min((1 << 21) // n_columns + 1, <Py_ssize_t>TILE, end - start)
            room = MatrixView(np.zeros((size, n_columns), f"f{itemsize}", order="F"))
            panel.cells.data += stored.row_start[start] * itemsize  # the stored cells, as one row
            panel.has_missing = check_cells(
                panel.cells, 1, stored.row_start[end] - stored.row_start[start]
            )
            panel.cells = (<MatrixView>room).cells
        else:
            size = self.rows_per_panel(n_columns, itemsize, sketches is not None, end - start)
        cdef Py_ssize_t n_followed
        cdef Follower follower = None if sketches is None else sketches.follower_type(
            sketches, size
        )
        for first in range(start, end, size):
            stop.check()
            panel.first_row, panel.n_rows = first, min(size, end - first)
            if not stored.row_start:
                panel.cells.data = dense_cell(stored, first, 0)
                panel.has_missing = check_cells(panel.cells, panel.n_rows, n_columns)
            with nogil:
                n_followed = 0
                if stored.row_start:
                    move_panel(&panel, stored, start, size)
                if panel.has_missing and may_fork:
                    with gil:
                        self.walk_forks(Walker(matrix, stop), &panel, out)
                elif panel.n_rows <= FEW_ROWS and out.sums != NULL and out.skip == NULL:
                    self.walk_few(&panel, out.sums)
                else:
                    if follower is not None:
                        n_followed = follower.follow(&panel, &out, &watch)
                    self.walk(&panel, n_followed, out, &watch)
            if 0 < n_followed < self.addresses.shape[0]:
                follower = None
        return 0

    cdef Py_ssize_t rows_per_panel(
        self, Py_ssize_t n_columns, Py_ssize_t itemsize, bint is_sketched, Py_ssize_t n_rows
    ) noexcept:
        """For panels of about one size, in whole tiles."""
        cdef Py_ssize_t room = self.panel_bytes
        if is_sketched:  # Nodes are half as large, and cells are marks.
            room, itemsize = room // 2, 8 if self.has_categories else 4
        cdef Py_ssize_t most = max(room // (n_columns * itemsize + 8 * self.width), 2 * TILE)
        cdef Py_ssize_t n_panels = 1 + n_rows // most
        return (1 + n_rows // n_panels // TILE) * TILE

    cdef int walk(
        self, const Panel* panel, Py_ssize_t first_tree, Output out, Watch* watch
    ) except -1 nogil:
        cdef Py_ssize_t t, i, start, n_trees = self.addresses.shape[0]
        cdef PyObject* tree
        cdef bint categories = self.has_categories
        cdef Tile tile
        for t in range(first_tree, n_trees):
            tree, start = <PyObject*>self.addresses[t], 0
            if panel.n_rows * NODES_PER_ROW > (<TreeView>tree).n_nodes:
                bring_into_cache(<TreeView>tree)
            while start < panel.n_rows:
                start = fill_tile(&tile, panel, start, &out, t)
                if panel.cells.is_single:
                    spend(watch, send_down(<float*>NULL, <TreeView>tree, panel, &tile, categories))
                else:
                    spend(watch, send_down(<double*>NULL, <TreeView>tree, panel, &tile, categories))
                if out.sums != NULL:
                    add_tile(<TreeView>tree, &tile, out.sums + panel.first_row * self.width)
                else:
                    for i in range(tile.n):
                        out.leaves[(panel.first_row + tile.row[i]) * n_trees + t] = tile.node[i]
        return 0

    cdef void walk_few(self, const Panel* panel, double* sums) noexcept nogil:
        """Too few rows to fill a tile: each goes down a tile of trees at once instead."""
        cdef Py_ssize_t row, first, t, n, n_trees = self.addresses.shape[0]
        cdef PyObject** trees
        cdef uint32_t node[TILE]
        for row in range(panel.n_rows):
            for first from 0 <= first < n_trees by TILE:
                trees = <PyObject**>&self.addresses[first]
                n = min(<Py_ssize_t>TILE, n_trees - first)
                descend_trees(trees, n, panel, row, node)
                for t in range(n):
                    add_value(
                        <TreeView>trees[t], leaf_number(<TreeView>trees[t], node[t]), 1,
                        sums + (panel.first_row + row) * self.width,
                    )

    cdef int walk_forks(self, Walker walker, const Panel* panel, Output out) except -1:
        """Row by row, where a missing value takes every branch."""
        cdef Py_ssize_t t, row
        walker.cells = panel.cells
        for t, tree in enumerate(self.views):
            walker.enter(tree)
            with nogil:
                for row in range(panel.n_rows):
                    if not is_skipped(&out, t, panel.first_row + row):
                        walker.walk(0, row, -1, -1)
                        walker.add_prediction(out.sums + (panel.first_row + row) * self.width)
        return 0


cdef void move_panel(
    const Panel* panel, const Cells* stored, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Write a panel's sparse rows, each in place of the row `size` before it, if there was one."""
    cdef Py_ssize_t i, row
    for i in range(panel.n_rows):
        row = panel.first_row + i
        if row - size >= start:
            write_row(panel, i, stored, row - size, False)
        write_row(panel, i, stored, row, True)


cdef inline void write_row(
    const Panel* panel, Py_ssize_t place, const Cells* stored, Py_ssize_t row, bint values
) noexcept nogil:
    """Write a row's stored values, or zeros over them."""
    cdef const char* cell
    cdef Py_ssize_t j
    for j in range(stored.row_start[row], stored.row_start[row + 1]):
        cell = dense_cell(&panel.cells, place, stored.column[j])
        if stored.is_single:
            (<float*>cell)[0] = (<const float*>stored.data)[j] if values else 0
        else:
            (<double*>cell)[0] = (<const double*>stored.data)[j] if values else 0


cdef bint check_cells(Cells cells, Py_ssize_t n_rows, Py_ssize_t n_columns) except -1:
    """Refuse infinity among dense cells, and return whether a value is missing."""
    cdef Py_ssize_t row
    cdef const char* line
    cdef int found = 0
    if n_columns == 1 or n_rows > 1 and abs(cells.row_stride) < abs(cells.column_stride):
        n_rows, n_columns = n_columns, n_rows
        cells.row_stride, cells.column_stride = cells.column_stride, cells.row_stride
    with nogil:
        for row in range(n_rows):
            line = dense_cell(&cells, row, 0)
            if cells.is_single:
                found |= find_odd(<const float*>line, n_columns, cells.column_stride)
            else:
                found |= find_odd(<const double*>line, n_columns, cells.column_stride)
    if found & 2:
        raise InfiniteCell
    return found


cdef inline int find_odd(const floating* line, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    """1 for a missing value, plus 2 for infinity."""
    cdef Py_ssize_t j
    cdef int found = 0
    if stride == sizeof(floating):  # this loop is vectorised
        for j in range(n):
            found |= oddity(line[j])
    else:
        for j in range(n):
            found |= oddity((<const floating*>(<const char*>line + j * stride))[0])
    return found


cdef inline int oddity(floating x) noexcept nogil:
    return (x != x) | (fabs(x) == INFINITY) << 1


cdef inline void bring_into_cache(TreeView tree) noexcept nogil:
    """Reading a whole tree in order is much quicker than missing the cache at a part of it."""
    cdef Py_ssize_t node
    for node in range(0, tree.n_nodes, 4):
        prefetch(tree.nodes + node)


cdef inline Py_ssize_t fill_tile(
    Tile* tile, const Panel* panel, Py_ssize_t row, const Output* out, Py_ssize_t tree
) noexcept nogil:
    """Take rows from this one on, and return the first that is left."""
    cdef Py_ssize_t i, n = 0
    if out.skip == NULL:
        tile.n = min(<Py_ssize_t>TILE, panel.n_rows - row)
        for i in range(tile.n):
            tile.row[i] = <uint32_t>(row + i)
        return row + tile.n
    while n < TILE and row < panel.n_rows:
        tile.row[n] = <uint32_t>row
        n += not is_skipped(out, tree, panel.first_row + row)
        row += 1
    tile.n = n
    return row


cdef inline Py_ssize_t send_down(
    const floating* cell_type, TreeView tree, const Panel* panel, Tile* tile, bint has_categories
) noexcept nogil:
    cdef const floating* cells = <const floating*>panel.cells.data
    if has_categories and panel.has_missing:
        return descend(<Present*>NULL, <Present*>NULL, cells, tree, panel, tile)
    if has_categories:
        return descend(<Present*>NULL, <Absent*>NULL, cells, tree, panel, tile)
    if panel.has_missing:
        return descend(<Absent*>NULL, <Present*>NULL, cells, tree, panel, tile)
    return descend(<Absent*>NULL, <Absent*>NULL, cells, tree, panel, tile)


cdef inline uint32_t step(
    const Categories* with_categories, const Missing* with_missing, const Node* node,
    const uint32_t* categories, const floating* row, Py_ssize_t stride,
) noexcept nogil:
    cdef double x = row[feature_of(node) * stride]
    return node.child + choose_branch(
        node, categories, x, Categories is Present, Missing is Present
    )


cdef Py_ssize_t descend(
    const Categories* with_categories, const Missing* with_missing, const floating* cells,
    TreeView tree, const Panel* panel, Tile* tile,
) noexcept nogil:
    """Find the leaf of each row of the tile. Return the number of steps taken."""
    cdef const Node* nodes = tree.nodes
    cdef const uint32_t* categories = tree.categories
    cdef Py_ssize_t stride = panel.cells.column_stride // <Py_ssize_t>sizeof(floating)
    cdef Py_ssize_t i, n_left, n = tile.n, n_steps = 0
    # The rows still on their way.
    cdef const floating* row[TILE]
    cdef uint32_t place[TILE]
    cdef uint32_t node[TILE]
    cdef uint32_t before, after
    for i in range(n):
        row[i] = <const floating*>(<const char*>cells + tile.row[i] * panel.cells.row_stride)
        place[i], node[i] = <uint32_t>i, 0
    while n > 2:
        for _ in range(STEPS - 1):
            for i in range(n):
                node[i] = step(
                    with_categories, with_missing, nodes + node[i], categories, row[i], stride
                )
        n_steps += n * STEPS
        n_left = 0
        for i in range(n):
            before = node[i]
            after = step(with_categories, with_missing, nodes + before, categories, row[i], stride)
            prefetch(nodes + after)
            tile.node[place[i]] = node[n_left] = after
            row[n_left], place[n_left] = row[i], place[i]
            n_left += after != before
        n = n_left
    for i in range(n):
        after = node[i]
        while nodes[after].child != after:
            after = step(with_categories, with_missing, nodes + after, categories, row[i], stride)
            n_steps += 1
        tile.node[place[i]] = after
    return n_steps


cdef void descend_trees(
    PyObject** trees, Py_ssize_t n, const Panel* panel, Py_ssize_t row, uint32_t* node
) noexcept nogil:
    """Find one row's leaf in each of n trees."""
    cdef Cells cells = panel.cells
    cdef const Node* at
    cdef uint32_t walking[TILE]
    cdef uint32_t t, before
    cdef Py_ssize_t i, n_left
    cdef double x
    for i in range(n):
        walking[i], node[i] = <uint32_t>i, 0
    while n:
        n_left = 0
        for i in range(n):
            t = walking[n_left] = walking[i]
            before = node[t]
            at = (<TreeView>trees[t]).nodes + before
            x = read_cell(&cells, row, feature_of(at))
            node[t] = at.child + branch_of(at, (<TreeView>trees[t]).categories, x)
            prefetch((<TreeView>trees[t]).nodes + node[t])
            n_left += node[t] != before
        n = n_left


cdef inline void add_tile(TreeView tree, const Tile* tile, double* sums) noexcept nogil:
    cdef const Node* leaf
    cdef Py_ssize_t i, width = tree.width
    if tree.value_start == NULL and width == 1:
        for i in range(tile.n):
            sums[tile.row[i]] += tree.values[leaf_number(tree, tile.node[i])]
        return
    for i in range(tile.n):
        leaf = tree.nodes + tile.node[i]
        if leaf.rule.pair.second > LEAF_TAG:
            sums[tile.row[i] * width + leaf.rule.pair.second - LEAF_TAG - 1] += 1
        else:
            add_value(tree, leaf.rule.pair.first, 1, sums + tile.row[i] * width)
