"""Drawing the sketches of a model's trees, which sketch.pxd describes."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

import numpy as np

from sapwood._core.model.cells cimport MatrixView, read_cell
from sapwood._core.model.marks cimport first_bit, is_rare
from sapwood._core.model.node cimport (
    CATEGORY_BITS, LEAF_TAG, MISSING_SHIFT, MULTIWAY, THRESHOLD, Node, count_branches, feature_of,
    kind_of
)
from sapwood._core.model.panel cimport Output, Panel
from sapwood._core.model.view cimport TreeView, add_value
from sapwood._core.util.arrays cimport address
from sapwood._core.util.stop cimport Stop, Watch, spend, start_watch


cdef enum:
    SAMPLE = 2048        # rows that say which categories are common
    WHOLE = 1 << 30      # a tree's weight, as a whole number
    SPARE_STEPS = 2      # a tree is even if its mean depth is within this of its height
    SMALL_TABLE = 8192   # in values

cdef struct Subtree:
    uint32_t weight
    uint32_t height

#: What the fields of a sketch's node have room for.
MOST_FEATURES = 0x10000 - FIRST_FEATURE
MOST_NODES = 1 << (31 - FLAG_BITS)


@cython.final
cdef class Sketches:
    """Each tree must be drawn. After that, many threads may follow the sketches at once."""

    def __cinit__(self, list views, n_categories, build):
        cdef TreeView view
        cdef Py_ssize_t t
        self.views, self.n_trees = views, len(views)
        self.follower_type, self.most_tests = build.SketchFollower, build.TOP_TESTS
        self.n_categories = n_categories
        self.first_category = np.cumsum(n_categories, dtype=np.intp) - n_categories
        self.category_bit = np.zeros(n_categories.sum() + 1, np.uint32)
        self.room = np.empty(sum([view.n_nodes for view in views]), np.uint64)
        self.trees = <Sketch*>calloc(self.n_trees, sizeof(Sketch))
        if not self.trees:
            raise MemoryError
        cdef SketchNode* nodes = <SketchNode*>address(self.room)
        for t, view in enumerate(views):
            self.trees[t].tree, self.trees[t].nodes = <PyObject*>view, nodes
            nodes += view.n_nodes

    def __dealloc__(self):
        cdef Py_ssize_t t
        for t in range(self.n_trees if self.trees else 0):
            free(self.trees[t].own_table)
        free(self.trees)

    def choose_categories(self, MatrixView matrix, Py_ssize_t n_rows):
        """Give the bits to those that are commonest in these rows, which bears only on speed."""
        cdef Py_ssize_t feature, i, n
        cdef Py_ssize_t[::1] common
        cdef uint32_t* bit
        for feature in range(self.n_categories.shape[0]):
            n, bit = self.n_categories[feature], &self.category_bit[self.first_category[feature]]
            if n <= N_COMMON:
                for i in range(n):
                    bit[i] = 1U << (FLAG_BITS + i)
            else:
                common = count_categories(matrix, n_rows, feature, n).argsort()[n - N_COMMON:]
                for i in range(N_COMMON):
                    bit[common[i]] = 1U << (FLAG_BITS + i)

    def draw(self, trees, Stop stop):
        """Draw a slice of the trees."""
        cdef TreeView view
        cdef Py_ssize_t t, start = trees.start, end = trees.stop
        room = np.zeros(max([view.n_nodes for view in self.views[trees]]) + 1, np.uint64)
        cdef Subtree* subtrees = <Subtree*>address(room)
        cdef Watch watch = start_watch(stop)
        with nogil:
            for t in range(start, end):
                draw_tree(self, self.trees + t, <TreeView>self.trees[t].tree, subtrees)
                spend(&watch, (<TreeView>self.trees[t].tree).n_nodes)


cdef count_categories(MatrixView matrix, Py_ssize_t n_rows, uint32_t feature, Py_ssize_t n):
    """How often each of a feature's n categories comes in a sample of the rows."""
    result = np.zeros(n, np.intp)
    cdef Py_ssize_t[::1] counts = result
    cdef Py_ssize_t row, step = 1 + n_rows // SAMPLE
    cdef double x
    for row from 0 <= row < n_rows by step:
        x = read_cell(&matrix.cells, row, feature)
        if 0 <= x < n:
            counts[<Py_ssize_t>x] += 1
    return result


cdef int draw_tree(
    Sketches forest, Sketch* sketch, TreeView tree, Subtree* subtrees
) except -1 nogil:
    cdef Py_ssize_t i
    cdef double mean_depth = measure(tree, subtrees)
    cdef bint is_even = subtrees[0].height <= mean_depth + SPARE_STEPS
    fill_table(sketch, tree)
    draw_nodes(forest, sketch, tree)
    draw_top(forest, sketch, subtrees, is_even)
    for i in range(0 if is_even else sketch.top.n_tests + 1):
        sketch.top.leaf_exits |= <uint32_t>(subtrees[sketch.top.exits[i]].height == 0) << i
    sketch.even_steps = -1
    for i in range(sketch.top.n_tests + 1 if is_even else 0):
        sketch.even_steps = max(sketch.even_steps, <Py_ssize_t>subtrees[sketch.top.exits[i]].height)
    return 0


cdef inline uint32_t pick(uint32_t condition, uint32_t a, uint32_t b) noexcept nogil:
    """`a if condition else b` without a jump, as leaves come in no order that can be foreseen."""
    return b ^ (a ^ b) & (0 - condition)


cdef double measure(TreeView tree, Subtree* subtrees) noexcept nogil:
    """Fill in each node's subtree. Return the mean depth of the training rows."""
    cdef const Node* node
    cdef Py_ssize_t i
    cdef uint32_t is_leaf, own, weight, height, child
    cdef uint64_t n_steps = 0
    cdef double total = 0
    for i in range(tree.n_leaves):
        total += tree.leaf_weight[i]
    cdef double scale = WHOLE / total if 1e-200 < total < 1e200 else 0
    for i in range(tree.n_nodes - 1, -1, -1):
        node = tree.nodes + i
        is_leaf, child = node.child == i, node.child
        own = <uint32_t>(tree.leaf_weight[pick(is_leaf, node.rule.pair.first, 0)] * scale)
        weight = subtrees[child].weight + subtrees[child + 1].weight
        height = max(subtrees[child].height, subtrees[child + 1].height)
        if is_rare(kind_of(node) == MULTIWAY):
            for child in range(node.child + 2, node.child + count_branches(node)):
                weight += subtrees[child].weight
                height = max(height, subtrees[child].height)
        subtrees[i].weight = pick(is_leaf, own, weight)
        subtrees[i].height = pick(is_leaf, 0, height + 1)
        n_steps += pick(is_leaf, 0, weight)
    return n_steps / <double>WHOLE


cdef int fill_table(Sketch* sketch, TreeView tree) except -1 nogil:
    """Class shares get a table if many leaves are mixed, unless it would be large and most 0."""
    cdef Py_ssize_t leaf, n_shares, size = tree.n_leaves * tree.width
    if not tree.value_start:
        sketch.table = tree.values
        return 0
    n_shares = tree.value_start[tree.n_leaves]
    if 8 * (n_shares - tree.n_leaves) > tree.n_leaves and size <= 4 * n_shares + SMALL_TABLE:
        sketch.table = sketch.own_table = <double*>calloc(size, sizeof(double))
        if not sketch.table:
            raise MemoryError
        for leaf in range(tree.n_leaves):
            add_value(tree, leaf, 1, sketch.own_table + leaf * tree.width)
    return 0


cdef void draw_nodes(Sketches forest, Sketch* sketch, TreeView tree) noexcept nogil:
    cdef const Node* node
    cdef Py_ssize_t i
    cdef uint32_t mark, leaf, hop, column
    cdef bint has_table = sketch.table != NULL
    for i in range(tree.n_nodes):
        node = tree.nodes + i
        hop, leaf = node.child - <uint32_t>i, node.rule.pair.first
        if not has_table:
            leaf = pick(
                node.rule.pair.second > LEAF_TAG, node.rule.pair.second - LEAF_TAG - 1,
                leaf + <uint32_t>tree.width,
            )
        if kind_of(node) == THRESHOLD:
            mark = mark_of(node.rule.threshold) | 1
        else:
            mark = mark_categories(forest, node, tree.categories)
        mark |= MISSING_BIT * (~node.test >> MISSING_SHIFT & 1)
        mark = pick(hop == 0, leaf << FLAG_BITS | 1, mark)
        column = pick(hop == 0, ZERO_COLUMN, FIRST_FEATURE + feature_of(node))
        if is_rare((hop > 0xFFFF) | (kind_of(node) == MULTIWAY)):
            mark, column, hop = 0, ZERO_COLUMN, 1
        sketch.nodes[i] = SketchNode(mark, <uint16_t>column, <uint16_t>hop)


cdef inline uint32_t mark_categories(
    Sketches forest, const Node* node, const uint32_t* categories
) noexcept nogil:
    """The bits of the common categories that take branch 0."""
    cdef const uint32_t* bit = &forest.category_bit[forest.first_category[feature_of(node)]]
    cdef uint64_t listed = node.rule.bits
    cdef uint32_t i, mark = 0
    if kind_of(node) == CATEGORY_BITS:
        if forest.n_categories[feature_of(node)] <= N_COMMON:  # Their bits are in order.
            return <uint32_t>listed << FLAG_BITS
        while listed:
            mark |= bit[first_bit(listed)]
            listed &= listed - 1
    elif kind_of(node) != MULTIWAY:
        for i in range(node.rule.pair.second):
            mark |= bit[categories[node.rule.pair.first + i]]
    return mark


cdef void draw_top(
    Sketches forest, Sketch* sketch, const Subtree* subtrees, bint is_even
) noexcept nogil:
    """Grow the top from the root, each time by making a test of its best exit."""
    cdef Top* top = &sketch.top
    cdef const SketchNode* node
    cdef Py_ssize_t i, best
    cdef uint32_t left_of, child
    while top.n_tests < forest.most_tests:
        best = best_exit(forest, sketch, subtrees, is_even)
        if best < 0:
            return
        node, left_of = sketch.nodes + top.exits[best], (1U << best) - 1
        child = top.exits[best] + node.hop
        for i in range(top.n_tests, best, -1):
            top.exits[i + 1] = top.exits[i]
        top.exits[best], top.exits[best + 1] = child, child + 1
        for i in range(top.n_tests):  # The exit's bit is doubled, and those above it move up.
            top.tests[i].kept = (
                top.tests[i].kept & (left_of << 1 | 1) | (top.tests[i].kept & ~left_of) << 1
            )
        top.tests[top.n_tests] = TopTest(node.mark, node.column, ~(1U << best))
        top.n_tests += 1


cdef Py_ssize_t best_exit(
    Sketches forest, const Sketch* sketch, const Subtree* subtrees, bint is_even
) noexcept nogil:
    """The tallest in an even tree, where all rows wait for the last; else the heaviest; or -1.

    A test that may tie for a whole category is left out, as it would for rows that never meet it.
    So is one that few rows meet: all would pay for it.
    """
    cdef Py_ssize_t i, column, best = -1
    cdef uint32_t node, worth, most = 0 if is_even else WHOLE // (8 * forest.most_tests)
    for i in range(sketch.top.n_tests + 1):
        node = sketch.top.exits[i]
        column = sketch.nodes[node].column
        worth = subtrees[node].height if is_even else subtrees[node].weight
        if worth > most and column != ZERO_COLUMN:
            if forest.n_categories[column - FIRST_FEATURE] <= N_COMMON:
                best, most = i, worth
    return best


cdef class Follower:
    """What each build of sketch_walk.pxi offers."""

    cdef Py_ssize_t follow(
        self, const Panel* panel, const Output* out, Watch* watch
    ) except -1 nogil:
        """Take a panel through the trees in order, and return through how many.

        It stops short if there are so many ties that the fitted trees are quicker.
        """
