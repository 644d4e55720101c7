"""Growing a tree: take a node, stop or split it, and queue its children.

_search.pxd has the glossary. A node's split depends only on its entries and its own seed, so the
tree is the same depth first, best first, or shared among threads.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

import numpy as np

from sapwood._core._search import ENTRY

from sapwood._core._criterion cimport MEDIANS
from sapwood._core._search cimport AMOUNTS, SIZE, Problem, Split
from sapwood._core._splitter cimport Splitter
from sapwood._core.grow.branches cimport Branch, Entry, gather, release
from sapwood._core.grow.draft cimport (
    Counts, Draft, Record, count_node, empty_record, finish_tree, write_record, write_test
)
from sapwood._core.grow.offers cimport Offer, pop_offer, push_offer
from sapwood._core.grow.partition cimport Partitioner, count_split_branches
from sapwood._core.split.sums cimport NodeSums
from sapwood._core.util.arena cimport Arena, out_of_memory
from sapwood._core.util.random cimport random_bits, skip_draws
from sapwood._core.util.sort cimport item_key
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


@cython.final
cdef class Subtree:
    """A task that any grower of the same tree can take up."""

    cdef Task task

    def __len__(self):
        return self.task.rows.n


@cython.final
cdef class Grower:
    """Grows the trees of a problem, one at a time, on one thread.

    Other growers of the same problem may take up subtrees of the tree that it has started.
    """

    cdef Problem problem
    cdef Splitter splitter
    cdef NodeSums node  # the splitter's
    cdef Partitioner partitioner
    cdef Entry[::1] entries  # the root's; a node has a part of them, unless it shares rows
    cdef bint with_node_stats
    cdef Arena drafts
    cdef Draft* root
    cdef Counts counts
    cdef Task current
    cdef Task* tasks  # a stack; no memoryview can hold its pointers
    cdef Py_ssize_t n_tasks, max_tasks
    # Python packs small objects side by side, and another thread's must not share a cache line.
    cdef char padding[128]

    def __cinit__(self, Problem problem, table_scan, Stop stop):
        self.problem, self.splitter = problem, Splitter(problem, table_scan, stop)
        self.node, self.partitioner = self.splitter.node, Partitioner(self.splitter)
        self.entries, self.drafts = np.empty(problem.n_rows, ENTRY), Arena()
        self.with_node_stats = problem.is_monotone or problem.settings.formula == MEDIANS

    def __dealloc__(self):
        cdef Py_ssize_t i
        release(&self.current.rows)
        for i in range(self.n_tasks):
            release(&self.tasks[i].rows)
        free(self.tasks)

    def start(
        self, const uint32_t[::1] order, const double[::1] weight, const uint32_t[::1] draws,
        uint64_t seed,
    ):
        """Begin a tree on the rows in `order`, each as often as it was drawn. Return its root."""
        cdef Subtree root = Subtree()
        with nogil:
            root.task.rows.n = self.problem.start_tree(order, weight, draws, self.entries)
            self.drafts.rewind()
            memset(&self.counts, 0, sizeof(Counts))
            self.root = <Draft*>memset(self.drafts.take(sizeof(Draft)), 0, sizeof(Draft))
        root.task.rows.entries, root.task.node, root.task.seed = &self.entries[0], self.root, seed
        root.task.n_varying = self.problem.n_features
        root.task.lower, root.task.upper = -INFINITY, INFINITY
        return root

    def grow(self, Subtree subtree):
        with nogil:
            self.push(subtree.task)
            if self.node.settings.max_leaves:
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
        """The tree that was started, as the fields of a Tree."""
        cdef Grower other
        for other in assistants:
            self.counts.nodes += other.counts.nodes
            self.counts.leaves += other.counts.leaves
            self.counts.values += other.counts.values
            self.counts.categories += other.counts.categories
            self.counts.impure += other.counts.impure
        return finish_tree(self.problem, self.root, self.counts, self.with_node_stats)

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
            if n_leaves + offer.n_branches - 1 <= self.node.settings.max_leaves:
                n_new = offer.node.n_children = offer.n_children
                n_leaves += offer.n_branches - 1
            count_node(offer.node, &self.counts)
        for i in range(self.n_tasks):
            release(&self.tasks[i].rows)
        self.n_tasks = 0
        return 0

    cdef int consider(self, Offer* offer) except -1 nogil:
        """Offer the current node's split and queue its children, or make it a leaf."""
        cdef Task* task = &self.current
        cdef Split split
        cdef bint splits
        offer.node, offer.n_children, offer.first_task = task.node, 0, self.n_tasks
        if task.rows.n == 0:
            return 0  # an empty branch has its record already
        if task.rows.owned:
            gather(&task.rows, True)
        self.node.entries, self.node.n, self.node.random = task.rows.entries, task.rows.n, task.seed
        self.node.lower, self.node.upper = task.lower, task.upper
        self.node.n_varying = task.n_varying
        splits = self.splitter.summarise() and may_split(self.node, task.depth)
        if splits:
            self.splitter.find_split(&split)
            splits = gains_enough(self.node, &split)
        if not splits or self.with_node_stats or self.node.settings.max_leaves:
            task.node.record = write_record(self.node, self.drafts)
        if splits:
            offer.gain = split.gain
            offer.n_branches = <uint32_t>count_split_branches(self.problem, &split)
            offer.n_children = <uint32_t>self.partitioner.count_children(&split)
            self.branch_out(&split, offer.n_children)
        if task.rows.owned:
            release(&task.rows)
        return 0

    cdef int branch_out(self, const Split* split, Py_ssize_t n_children) except -1 nogil:
        """Divide the current node's entries, and queue a task for each branch."""
        cdef Draft* draft = self.current.node
        cdef Record* empty = NULL
        cdef Task* child
        cdef Py_ssize_t b, place, code
        cdef uint64_t random
        draft.children = <Draft*>self.drafts.take(n_children * sizeof(Draft))
        self.reserve_tasks(n_children)
        self.partitioner.partition(split, self.current.rows.owned)
        for b in range(n_children):
            # The first child is taken first: from the top of the stack, or as the earliest offer.
            place = b if self.node.settings.max_leaves else n_children - 1 - b
            child = &self.tasks[self.n_tasks + place]
            child.node, child.rows = &draft.children[b], self.partitioner.branches[b]
            code = item_key(self.partitioner.listed[b]) if b < self.partitioner.n_listed else b
            random = skip_draws(self.node.random, code)  # so a rest leaf changes no seed
            child.depth, child.seed = self.current.depth + 1, random_bits(&random)
            child.n_varying = self.node.n_varying
            child.lower, child.upper = self.node.lower, self.node.upper
            if split.direction and (b == 0) == (split.direction > 0):  # the branch of lower values
                child.upper = split.middle
            elif split.direction:
                child.lower = split.middle
        self.n_tasks += n_children
        for b in range(n_children):
            if self.partitioner.branches[b].n == 0 and empty == NULL:
                empty = empty_record(self.node, self.drafts)
            draft.children[b].record, draft.children[b].n_children = empty, 0
        return write_test(self.partitioner, split, draft, self.drafts)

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


cdef inline bint may_split(NodeSums node, Py_ssize_t depth) noexcept nogil:
    """A part of a row counts as a row towards min_samples_split."""
    cdef double size = node.total[<int>SIZE], largest = 0
    cdef Py_ssize_t c
    if depth >= node.settings.max_depth or node.weight < 2 * node.problem.min_weight:
        return False
    if node.settings.c45:
        for c in range(AMOUNTS, node.n_sums):
            largest = max(largest, node.total[c])
        if node.settings.n_outputs == 1 and node.weight - largest < 1e-6:
            return False
    if node.settings.c45 or node.settings.min_leaf_size > 1:
        if size < node.settings.min_leaf_size + node.problem.min_size:
            return False
    return size > node.settings.min_split_size - 1 + 1e-9


cdef inline bint gains_enough(NodeSums node, const Split* split) noexcept nogil:
    cdef double gain = (max(split.gain, 0.0) + node.tolerance) / node.settings.cost_unit
    return (
        split.merit > -INFINITY
        and gain >= node.settings.min_decrease * node.problem.root_weight
        and gain >= node.settings.min_gain * node.weight
    )
