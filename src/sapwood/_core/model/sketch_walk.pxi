# Taking a panel of rows down the sketches of the trees, which sketch.pxd describes.
#
# The panel's cells are marked once, in blocks of rows. A block holds its rows' marks column by
# column. If there are categories or missing values, each column's masks follow its marks.
#
# In each tree, a block first passes the top, in vectors. In an even tree all its rows then take
# the same number of steps. In any other they join a list of rows on their way, which sheds those
# that have arrived every few steps, and takes in the next block before it runs short.

cimport cython
from cython cimport floating
from libc.stdint cimport int32_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

import numpy as np

from sapwood._core.model.cells cimport dense_cell, read_cell
from sapwood._core.model.marks cimport (
    ALL_FLAGS, MARKS, all_marks, clear_ties, cleared_bits, close_exits, first_bit, first_exit,
    flags, is_rare, load_marks, marks, store_marks
)
from sapwood._core.model.node cimport Node, branch_of, feature_of
from sapwood._core.model.panel cimport Output, Panel, wanted_rows
from sapwood._core.model.sketch cimport (
    FIRST_FEATURE, FLAG_BITS, MISSING_BIT, N_COMMON, NODE_COLUMN, NUMBER_MASK, ZERO_COLUMN,
    Follower, Sketch, Sketches, SketchNode, Top, mark_of
)
from sapwood._core.model.view cimport TreeView, add_value
from sapwood._core.util.stop cimport Watch, spend
from sapwood._core.util.vector cimport prefetch


cdef enum:
    BLOCK = 64          # rows; `wanted_rows` has a bit for each
    VECTORS = 4         # that pass a top together
    GROUP = 8           # rows whose nodes stay in registers for some steps
    STEPS = 4           # between looks for rows that have arrived
    LISTED = 256        # the most rows on their way
    LARGE = 24000       # nodes of a tree that will mostly be found outside the nearest caches
    LINE = 64           # bytes of a cache line
    TIES_PER_ROW = 2    # in each tree, cost what its sketch saves

# Tags that make Cython compile one copy of the walk for blocks with masks, and one without.
cdef struct Bare:
    char unused
cdef struct Masked:
    char unused

ctypedef fused Layout:
    Bare
    Masked

cdef struct Walk:
    # One panel in one tree.
    const Panel* panel
    uint32_t* blocks
    Py_ssize_t block_size  # in words
    const Output* out
    const Sketch* sketch
    Py_ssize_t tree
    Py_ssize_t n_ties

#: A test of a top costs as much as one step of one row for each 2 * MARKS rows.
TOP_TESTS = 2 * MARKS - 1

include "sketch_cells.pxi"
include "sketch_leaves.pxi"


@cython.final
cdef class SketchFollower(Follower):
    """It is for one thread, and for panels of up to `n_rows` rows."""

    cdef Sketches forest
    cdef bint has_categories
    cdef uint32_t[::1] room

    def __cinit__(self, Sketches forest, Py_ssize_t n_rows):
        self.forest, self.has_categories = forest, forest.category_bit.shape[0] > 1
        n_columns = FIRST_FEATURE + forest.n_categories.shape[0]
        self.room = np.empty(2 * n_columns * (n_rows + BLOCK) + LINE, np.uint32)

    cdef Py_ssize_t follow(
        self, const Panel* panel, const Output* out, Watch* watch
    ) except -1 nogil:
        cdef bint is_masked = self.has_categories or panel.has_missing
        cdef Py_ssize_t t
        cdef Walk walk
        walk.panel, walk.out, walk.n_ties = panel, out, 0
        walk.blocks = <uint32_t*>(<uintptr_t>&self.room[LINE // 4] // LINE * LINE)
        walk.block_size = (FIRST_FEATURE + self.forest.n_categories.shape[0]) * BLOCK << is_masked
        mark_panel(&walk, self.forest, is_masked)
        for t in range(self.forest.n_trees):
            walk.tree, walk.sketch = t, self.forest.trees + t
            if is_masked:
                descend(<Masked*>NULL, &walk, watch)
            else:
                descend(<Bare*>NULL, &walk, watch)
            report_leaves(&walk, self.forest.n_trees)
            if walk.n_ties > TIES_PER_ROW * (panel.n_rows + BLOCK) * (t + 2):
                return t + 1
        return self.forest.n_trees


cdef int descend(Layout* layout, Walk* walk, Watch* watch) except -1 nogil:
    """Write the leaf of each wanted row in its block's first column."""
    cdef const Sketch* sketch = walk.sketch
    cdef const SketchNode* nodes = sketch.nodes
    cdef Py_ssize_t n_nodes = (<TreeView>sketch.tree).n_nodes
    cdef Py_ssize_t i, n = 0, first = 0, n_rows = walk.panel.n_rows
    cdef uint32_t* block = walk.blocks
    cdef uint64_t tied, not_there, joining
    cdef bint is_large = n_nodes > LARGE
    # The rows on their way, by their places in the first column, and the nodes where they are.
    cdef uint32_t* row[LISTED + GROUP]
    cdef uint32_t node[LISTED + GROUP]
    if n_rows * 32 > n_nodes:
        bring_into_cache(nodes, n_nodes * sizeof(SketchNode))
    while n or first < n_rows:
        while n <= (LISTED - BLOCK if is_large else BLOCK) and first < n_rows:
            tied = pass_top(layout, &sketch.top, block, &not_there)
            if sketch.even_steps > 0:
                for i from 0 <= i < BLOCK by GROUP:
                    step_group(layout, walk, nodes, block + i, NULL, sketch.even_steps)
            joining = wanted_rows(walk.panel, walk.out, walk.tree, first)
            joining &= tied if sketch.even_steps >= 0 else tied | not_there
            while joining:
                row[n] = block + first_bit(joining)
                node[n] = row[n][NODE_COLUMN]
                joining &= joining - 1
                n += 1
            first += BLOCK
            block += walk.block_size
            if is_large and first < n_rows:
                bring_into_cache(block, walk.block_size * sizeof(uint32_t))
        if is_large:
            step_in_turn(layout, walk, nodes, node, row, n)
        elif n:
            for i in range(n, n + GROUP):  # Spare places repeat a row.
                row[i], node[i] = row[0], node[0]
            for i from 0 <= i < n by GROUP:
                step_group(layout, walk, nodes, node + i, row + i, STEPS)
        spend(watch, n * STEPS)
        n = shed_arrivals(nodes, node, row, n)
    return spend(watch, n_rows * (1 + max(sketch.even_steps, <Py_ssize_t>0)))


cdef inline void bring_into_cache(const void* start, Py_ssize_t n_bytes) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < n_bytes by LINE:
        prefetch(<const char*>start + i)


cdef inline const uint32_t* find_cell(
    Layout* layout, const uint32_t* row, size_t column
) noexcept nogil:
    return row + column * (2 * BLOCK if Layout is Masked else BLOCK)


cdef inline uint64_t pass_top(
    Layout* layout, const Top* top, uint32_t* block, uint64_t* not_there
) noexcept nogil:
    """Put each row at its exit, and give it a bit in `not_there` unless that is a leaf. Return a
    bit for each that ties, and put those at the root."""
    cdef marks exits[VECTORS]
    cdef flags told[VECTORS]
    cdef marks mark, kept, masked, cell
    cdef const uint32_t* cells
    cdef Py_ssize_t first, k, i
    cdef uint64_t rest, tied = 0
    cdef marks none = all_marks(0), leaf
    not_there[0] = 0 if top.leaf_exits else ~0ULL
    for first from 0 <= first < BLOCK by VECTORS * MARKS:
        for i in range(VECTORS):
            exits[i], told[i] = all_marks(~0U), ALL_FLAGS
        for k in range(top.n_tests):
            cells = find_cell(layout, block + first, top.tests[k].column)
            mark, kept = all_marks(top.tests[k].mark), all_marks(top.tests[k].kept)
            for i in range(VECTORS):
                cell = load_marks(cells + i * MARKS)
                if Layout is Masked:
                    masked = mark & load_marks(cells + BLOCK + i * MARKS)
                else:
                    masked = mark & all_marks(<uint32_t>NUMBER_MASK)
                exits[i] = close_exits(exits[i], kept, masked, cell)
                told[i] = clear_ties(told[i], masked, cell)
        for i in range(VECTORS):
            store_marks(block + first + i * MARKS, first_exit(exits[i], top.exits))
            tied |= <uint64_t>cleared_bits(told[i]) << (first + i * MARKS)
        for i in range(VECTORS if top.leaf_exits else 0):
            leaf = exits[i] & (none - exits[i]) & all_marks(top.leaf_exits)
            rest = cleared_bits(clear_ties(ALL_FLAGS, leaf, none))
            not_there[0] |= rest << (first + i * MARKS)
    rest = tied
    while rest:
        block[first_bit(rest)] = 0
        rest &= rest - 1
    return tied


cdef inline size_t step(
    Layout* layout, Walk* walk, const SketchNode* nodes, size_t node, const uint32_t* row
) noexcept nogil:
    cdef const uint32_t* cell = find_cell(layout, row, nodes[node].column)
    cdef uint32_t mask = cell[BLOCK] if Layout is Masked else <uint32_t>NUMBER_MASK
    cdef uint32_t masked = nodes[node].mark & mask
    if is_rare(masked == cell[0]):
        return break_tie(walk, node, row)
    return node + nodes[node].hop + (masked < cell[0])


cdef size_t break_tie(Walk* walk, size_t node, const uint32_t* row) noexcept nogil:
    cdef const Node* fitted = (<TreeView>walk.sketch.tree).nodes + node
    cdef Py_ssize_t place = row - walk.blocks
    place = min(place // walk.block_size * BLOCK + place % BLOCK, walk.panel.n_rows - 1)
    cdef double x = read_cell(&walk.panel.cells, place, feature_of(fitted))
    walk.n_ties += 1
    return fitted.child + branch_of(fitted, (<TreeView>walk.sketch.tree).categories, x)


cdef inline void step_group(
    Layout* layout, Walk* walk, const SketchNode* nodes, uint32_t* node, uint32_t** row,
    Py_ssize_t n_steps,
) noexcept nogil:
    """Move GROUP rows down. Without a list of them, `node` is itself in a block's first column."""
    cdef size_t at[GROUP]
    cdef Py_ssize_t i
    for i in range(GROUP):
        at[i] = node[i]
    for _ in range(n_steps):
        for i in range(GROUP):
            at[i] = step(layout, walk, nodes, at[i], row[i] if row else node + i)
    for i in range(GROUP):
        node[i] = <uint32_t>at[i]


cdef inline void step_in_turn(
    Layout* layout, Walk* walk, const SketchNode* nodes, uint32_t* node, uint32_t** row,
    Py_ssize_t n,
) noexcept nogil:
    """Move n rows down a large tree. Each one's next node is fetched while the others step."""
    cdef Py_ssize_t i
    for _ in range(STEPS):
        for i in range(n):
            node[i] = <uint32_t>step(layout, walk, nodes, node[i], row[i])
            prefetch(nodes + node[i])


cdef inline Py_ssize_t shed_arrivals(
    const SketchNode* nodes, uint32_t* node, uint32_t** row, Py_ssize_t n
) noexcept nogil:
    """Note where each row is, and return how many stay on the list."""
    cdef Py_ssize_t i, n_left = 0
    cdef uint32_t* place
    cdef uint32_t at
    for i in range(n):
        place, at = row[i], node[i]
        place[NODE_COLUMN] = node[n_left] = at
        row[n_left] = place
        n_left += nodes[at].hop != 0
    return n_left
