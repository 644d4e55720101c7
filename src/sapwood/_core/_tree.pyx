"""Growing a tree: take a node, stop or split it, and queue its children.

_search.pxd has the glossary. A node's split depends only on its entries and its own seed, so the
tree is the same depth first, best first, or shared among threads.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

from sapwood._core._criterion cimport MEDIANS, rounding
from sapwood._core._search cimport AMOUNTS, SIZE, WEIGHT, Entry, Field, Lists, Search, Split, Table
from sapwood._core._splitter cimport Splitter, has_many_categories
from sapwood._core.grow.draft cimport (
    Counts, Draft, Record, count_node, empty_record, finish_tree, write_record, write_test
)
from sapwood._core.grow.partition cimport (
    Branch, Partition, count_split_branches, gather, partition, release
)
from sapwood._core.split.summary cimport summarise
from sapwood._core.split.sums cimport is_poisson
from sapwood._core.util.arena cimport Arena, out_of_memory
from sapwood._core.util.arrays cimport address
from sapwood._core.util.random cimport random_bits
from sapwood._core.util.stop cimport Stop


cdef struct Task:
    # A node that waits to be grown.
    Draft* node
    Branch rows
    Py_ssize_t depth
    Py_ssize_t n_varying
    uint64_t seed
    double lower
    double upper

cdef struct Offer:
    # Best first: a split that is ready, with its children's tasks, but not yet part of the tree.
    double gain
    Draft* node
    Py_ssize_t first_task
    uint32_t n_children


@cython.final
cdef class Subtree:
    """A task that any grower of the same tree can take up."""

    cdef Task task

    def __len__(self):
        return self.task.rows.n


@cython.final
cdef class Grower:
    """Grows trees on one ranked table, one at a time, on one thread."""

    cdef Splitter splitter
    cdef Search* s
    cdef object arrays  # that `s` points into
    cdef Arena room
    cdef Arena drafts
    cdef Counts counts
    cdef Draft* root
    cdef Entry* root_entries
    cdef double* row_share
    cdef Partition partition
    cdef bint with_node_stats
    cdef Task current
    cdef Task* tasks
    cdef Py_ssize_t n_tasks
    cdef Py_ssize_t max_tasks

    def __cinit__(
        self, table, dict settings, const int32_t[:, ::1] labels, const double[:, ::1] targets,
        Py_ssize_t n_classes, const int8_t[::1] monotone, Stop stop,
    ):
        self.splitter, self.room, self.drafts = Splitter(), Arena(), Arena()
        self.arrays = table, labels, targets, monotone
        cdef Search* s = &self.splitter.search
        cdef Py_ssize_t feature, n_keys = 2
        cdef bint shares_rows = False
        self.s = s
        read_table(table, &s.table)
        s.settings, s.n_classes = settings, n_classes
        if n_classes:
            s.labels, s.n_outputs = &labels[0, 0], labels.shape[1]
        else:
            s.targets, s.n_outputs = &targets[0, 0], targets.shape[1]
        s.monotone = &monotone[0] if monotone is not None else NULL
        self.splitter.prepare(stop)
        self.with_node_stats = s.monotone != NULL or s.settings.formula == MEDIANS

        for feature in range(s.table.n_features):
            shares_rows |= s.settings.fractional and s.table.fields[feature].has_missing
            if s.table.fields[feature].n_categories:
                n_keys = max(n_keys, <Py_ssize_t>s.table.fields[feature].n_categories + 1)
        self.root_entries = <Entry*>self.room.take((s.table.n_rows + 1) * sizeof(Entry))
        self.partition.spare = <Entry*>self.room.take(s.table.n_rows * sizeof(Entry))
        self.partition.branch = <int32_t*>self.room.take(s.table.n_rows * sizeof(int32_t))
        self.partition.listed = <uint8_t*>self.room.take_zeros(n_keys)
        self.partition.branches = <Branch*>self.room.take(n_keys * sizeof(Branch))
        if shares_rows or s.settings.c45:
            self.row_share = <double*>self.room.take(s.table.n_rows * sizeof(double))
        s.row_share = self.row_share

    def __dealloc__(self):
        cdef Py_ssize_t i
        release(&self.current.rows)
        for i in range(self.n_tasks):
            release(&self.tasks[i].rows)
        free(self.tasks)

    def plant(
        self, const uint32_t[::1] order, const double[::1] weight, const uint32_t[::1] draws,
        uint64_t seed,
    ):
        """Begin a tree on the rows in `order`, each as often as it was drawn. Return its root."""
        cdef Subtree root = Subtree()
        cdef Search* s = self.s
        cdef Entry* entry = self.root_entries
        cdef Py_ssize_t i
        cdef uint32_t row
        cdef double total = 0
        cdef bint drawn = draws is not None
        with nogil:
            for i in range(order.shape[0]):
                entry.row = row = order[i]
                entry.label = s.labels[row * s.n_outputs] if s.n_classes else 0
                entry.weight = weight[row] * (draws[row] if drawn else 1)
                if self.row_share != NULL and entry.weight > 0:
                    self.row_share[row] = 1 if s.settings.c45 else 1 / entry.weight
                total += entry.weight
                entry += entry.weight > 0
            self.set_root_weight(total)
            self.drafts.rewind()
            memset(&self.counts, 0, sizeof(Counts))
            self.root = <Draft*>self.drafts.take_zeros(sizeof(Draft))
        root.task.node, root.task.seed, root.task.n_varying = self.root, seed, s.table.n_features
        root.task.rows.entries, root.task.rows.n = self.root_entries, entry - self.root_entries
        root.task.lower, root.task.upper = -INFINITY, INFINITY
        return root

    def assist(self, Grower planter):
        """Get ready to grow subtrees of another grower's tree."""
        self.s.row_share = planter.s.row_share
        self.set_root_weight(planter.s.root_weight)

    def grow(self, Subtree subtree):
        with nogil:
            self.push(subtree.task)
            if self.s.settings.max_leaves:
                self.grow_best_first()
            else:
                self.grow_depth_first()

    def grow_one_node(self, Subtree subtree):
        """Split the subtree's root alone, and return its children. Not if rows are shared."""
        cdef Subtree child
        with nogil:
            self.current = subtree.task
            self.grow_node()
        children = []
        while self.n_tasks:
            self.n_tasks -= 1
            child = Subtree()
            child.task = self.tasks[self.n_tasks]
            children.append(child)
        return children

    def finish(self, assistants=()):
        """The planted tree, as the fields of a Tree."""
        cdef Grower other
        for other in assistants:
            self.counts.nodes += other.counts.nodes
            self.counts.leaves += other.counts.leaves
            self.counts.values += other.counts.values
            self.counts.categories += other.counts.categories
            self.counts.impure += other.counts.impure
        return finish_tree(self.s, self.root, self.counts, self.with_node_stats)

    cdef void set_root_weight(self, double weight) noexcept nogil:
        cdef Search* s = self.s
        cdef double slack = 1e-6 if s.settings.c45 else 1e-9
        cdef uint32_t feature
        s.root_weight = weight
        s.min_size = s.settings.min_leaf_size - slack
        s.min_weight = (s.settings.min_weight_fraction - rounding()) * weight
        s.limited = s.min_size > 1 or s.min_weight > 0 or s.row_share != NULL or is_poisson(s)
        self.splitter.all_have_many_categories = True
        for feature in range(s.table.n_features if s.settings.c45 else 0):
            self.splitter.all_have_many_categories &= has_many_categories(s, feature)

    cdef int grow_depth_first(self) except -1 nogil:
        while self.n_tasks:
            self.n_tasks -= 1
            self.current = self.tasks[self.n_tasks]
            self.grow_node()
        return 0

    cdef int grow_node(self) except -1 nogil:
        cdef Offer offer
        self.consider(&offer)
        offer.node.n_children = offer.n_children
        count_node(offer.node, &self.counts)
        return 0

    cdef int grow_best_first(self) except -1 nogil:
        """Keep a heap of offers, and take the largest gain while its children fit."""
        cdef Py_ssize_t i, n_offers = 0, n_leaves = 1, first = 0, n_new = 1
        cdef Py_ssize_t room = 0
        cdef Offer* heap = NULL
        cdef Offer* moved
        cdef Offer offer
        while True:
            for i in range(first, first + n_new):
                self.current = self.tasks[i]
                self.tasks[i].rows.owned = False
                self.consider(&offer)
                if offer.n_children:
                    if n_offers == room:
                        room = 2 * room + 64
                        moved = <Offer*>self.drafts.take(room * sizeof(Offer))
                        if n_offers:
                            memcpy(moved, heap, n_offers * sizeof(Offer))
                        heap = moved
                    push_offer(heap, n_offers, offer)
                    n_offers += 1
                else:
                    count_node(offer.node, &self.counts)
            if not n_offers:
                break
            offer, n_offers = pop_offer(heap, n_offers), n_offers - 1
            first, n_new = offer.first_task, 0
            if n_leaves + offer.n_children - 1 <= self.s.settings.max_leaves:
                n_new = offer.node.n_children = offer.n_children
                n_leaves += n_new - 1
            count_node(offer.node, &self.counts)
        for i in range(self.n_tasks):
            release(&self.tasks[i].rows)
        self.n_tasks = 0
        return 0

    cdef int consider(self, Offer* offer) except -1 nogil:
        """Offer the current node's split and queue its children, or make it a leaf."""
        cdef Search* s = self.s
        cdef Task* task = &self.current
        cdef Split split
        cdef bint splits
        offer.node, offer.n_children, offer.first_task = task.node, 0, self.n_tasks
        if task.rows.n == 0:
            return 0  # an empty branch has its record already
        if task.rows.owned:
            gather(&task.rows)
        s.entries, s.n, s.random = task.rows.entries, task.rows.n, task.seed
        s.lower, s.upper, s.n_varying = task.lower, task.upper, task.n_varying
        splits = summarise(s) and may_split(s, task.depth)
        if splits:
            if s.settings.c45:
                s.tolerance = 1e-6 * s.total[<int>WEIGHT] * log(2)
            self.splitter.find_split(&split)
            splits = gains_enough(s, &split)
        if not splits or self.with_node_stats or s.settings.max_leaves:
            task.node.record = write_record(s, self.drafts)
        if splits:
            offer.gain, offer.n_children = split.gain, <uint32_t>count_split_branches(s, &split)
            self.branch_out(&split, offer.n_children)
        if task.rows.owned:
            release(&task.rows)
        return 0

    cdef int branch_out(self, const Split* split, Py_ssize_t n_children) except -1 nogil:
        cdef Search* s = self.s
        cdef Partition* p = &self.partition
        cdef Draft* node = self.current.node
        cdef Record* empty = NULL
        cdef Task* child
        cdef Py_ssize_t b
        node.children = <Draft*>self.drafts.take(n_children * sizeof(Draft))
        self.reserve_tasks(n_children)
        partition(s, split, p, self.current.rows.owned)
        for b in range(n_children):
            # The first child is taken first: from the top of the stack, or as the earliest offer.
            child = &self.tasks[self.n_tasks + (b if s.settings.max_leaves else n_children - 1 - b)]
            child.node, child.rows = &node.children[b], p.branches[b]
            child.depth, child.seed = self.current.depth + 1, random_bits(&s.random)
            child.lower, child.upper, child.n_varying = s.lower, s.upper, s.n_varying
            if split.middle == split.middle and (b == 0) == (s.monotone[split.feature] > 0):
                child.upper = split.middle
            elif split.middle == split.middle:
                child.lower = split.middle
        self.n_tasks += n_children
        for b in range(n_children):
            if p.branches[b].n == 0 and empty == NULL:
                empty = empty_record(s, self.drafts)
            node.children[b].record, node.children[b].n_children = empty, 0
        b = split.missing_branch if split.missing_branch >= 0 else p.heaviest
        return write_test(s, split, p.below, p.above, <uint32_t>b, node, self.drafts)

    cdef int push(self, Task task) except -1 nogil:
        self.reserve_tasks(1)
        self.tasks[self.n_tasks] = task
        self.n_tasks += 1
        return 0

    cdef inline int reserve_tasks(self, Py_ssize_t n_more) except -1 nogil:
        cdef void* moved
        if self.n_tasks + n_more > self.max_tasks:
            moved = realloc(self.tasks, 2 * (self.n_tasks + n_more) * sizeof(Task))
            if moved == NULL:
                return out_of_memory()
            self.tasks, self.max_tasks = <Task*>moved, 2 * (self.n_tasks + n_more)
        return 0


cdef inline bint may_split(const Search* s, Py_ssize_t depth) noexcept nogil:
    """A part of a row counts as a row towards min_samples_split."""
    cdef double size = s.total[<int>SIZE], largest = 0
    cdef Py_ssize_t c
    if depth >= s.settings.max_depth or s.total[<int>WEIGHT] < 2 * s.min_weight:
        return False
    if s.settings.c45:
        for c in range(AMOUNTS, s.n_sums):
            largest = max(largest, s.total[c])
        if s.n_outputs == 1 and s.total[<int>WEIGHT] - largest < 1e-6:
            return False
    if s.settings.c45 or s.settings.min_leaf_size > 1:
        if size < s.settings.min_leaf_size + s.min_size:
            return False
    return size > s.settings.min_split_size - 1 + 1e-9


cdef inline bint gains_enough(const Search* s, const Split* split) noexcept nogil:
    cdef double gain = (max(split.gain, 0.0) + s.tolerance) / s.settings.cost_unit
    return (
        split.merit > -INFINITY
        and gain >= s.settings.min_decrease * s.root_weight
        and gain >= s.settings.min_gain * s.total[<int>WEIGHT]
    )


cdef inline bint comes_first(const Offer* a, const Offer* b) noexcept nogil:
    if abs(a.gain - b.gain) > 1000 * rounding() * abs(a.gain):
        return a.gain > b.gain
    return a.first_task < b.first_task


cdef void push_offer(Offer* heap, Py_ssize_t place, Offer offer) noexcept nogil:
    while place and comes_first(&offer, &heap[(place - 1) // 2]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = offer


cdef Offer pop_offer(Offer* heap, Py_ssize_t n) noexcept nogil:
    """Move the hole at the top down to the bottom, and push the last offer from there."""
    cdef Offer top = heap[0]
    cdef Py_ssize_t hole = 0, child = 1
    while child < n - 1:
        child += child + 1 < n - 1 and comes_first(&heap[child + 1], &heap[child])
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    push_offer(heap, hole, heap[n - 1])
    return top


cdef int read_table(table, Table* out) except -1:
    """Point `out` into the arrays of a sapwood._data.ranks.RankedTable."""
    out.n_rows, out.n_features, out.row_bytes = table.n_rows, len(table.fields), table.row_bytes
    out.fields, out.values = <const Field*>address(table.fields), address(table.values)
    out.single_precision = table.values.itemsize == 4
    out.packed = <const uint8_t*>address(table.packed)
    if out.packed == NULL:
        out.by_row = read_lists(table.by_row)
        out.by_column = read_lists(table.by_column)
    return 0


cdef Lists read_lists(tuple arrays) except *:
    cdef Lists lists
    lists.start = <const int64_t*>address(arrays[0])
    lists.index = <const uint32_t*>address(arrays[1])
    lists.key = <const uint32_t*>address(arrays[2])
    return lists
