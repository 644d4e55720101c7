"""A tree's nodes to and from the columns of a model file. See docs/model-format.md.

Whatever `join_nodes` and `check_shares` accept, the rest of the core reads without a check.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t

import numpy as np

from sapwood._core.model.node cimport (
    CATEGORY_BITS, FEATURE_MASK, KIND_SHIFT, LEAF_TAG, LIST_START, MULTIWAY, THRESHOLD, Node,
    count_branches, feature_of, has_rest_leaf, kind_of
)
from sapwood._core.util.arrays cimport address


cdef enum:
    FLAG_BITS = 3  # of Node.test, from KIND_SHIFT up: the kind, and the missing branch or LISTS
    FLAG_MASK = 7


def split_nodes(array):
    """The columns tests, thresholds, rules and links."""
    cdef Node* nodes = <Node*>address(array)
    cdef Py_ssize_t i, n = len(array), n_thresholds = 0, n_rules = 0
    columns = np.empty(n, np.uint32), np.empty(n), np.empty(n, np.uint64)
    cdef uint32_t[::1] tests = columns[0]
    cdef double[::1] thresholds = columns[1]
    cdef uint64_t[::1] rules = columns[2]
    cdef uint32_t inner, flags
    with nogil:
        for i in range(n):
            # Leaves come at random, so write every node, and count only the inner ones.
            inner, flags = nodes[i].child != i, nodes[i].test >> KIND_SHIFT & FLAG_MASK
            tests[i] = inner * (1 + (feature_of(nodes + i) << FLAG_BITS | flags))
            thresholds[n_thresholds], rules[n_rules] = nodes[i].rule.threshold, nodes[i].rule.bits
            n_thresholds += inner & (kind_of(nodes + i) == THRESHOLD)
            n_rules += inner & (kind_of(nodes + i) != THRESHOLD)
    if depth_first(nodes, n, np.empty(n, np.uint32), False):
        links = np.empty(0, np.uint32)
    else:
        links = array["child"][columns[0] > 0]
    return columns[0], columns[1][:n_thresholds].copy(), columns[2][:n_rules].copy(), links


cdef bint depth_first(Node* nodes, Py_ssize_t n, uint32_t[::1] waiting, bint link) noexcept nogil:
    """Whether a depth-first walk that numbers children as it goes gives just these n nodes.

    With `link`, the walk sets the inner nodes' links instead of comparing them.
    """
    cdef Py_ssize_t n_waiting = nodes[0].child != 0, free = 1, count, child
    cdef Node* node
    waiting[0] = 0
    while n_waiting:
        n_waiting -= 1
        node = nodes + waiting[n_waiting]
        count = count_branches(node)
        if count > n - free or not link and node.child != free:
            return False
        if link:
            node.child = <uint32_t>free
        for child in range(free + count - 1, free - 1, -1):
            waiting[n_waiting] = <uint32_t>child
            n_waiting += nodes[child].child != child
        free += count
    return free == n


def join_nodes(
    array,
    const uint32_t[::1] tests,
    const double[::1] thresholds,
    const uint64_t[::1] rules,
    const uint32_t[::1] links,
    const uint32_t[::1] categories,
    const double[::1] leaf_weight,
    const uint32_t[::1] leaf_class,
    const int32_t[::1] n_categories,
):
    """Fill `array`, which is as long as `tests`. `leaf_class` is from `check_shares`, or empty."""
    cdef Node* nodes = <Node*>address(array)
    cdef Node* node
    cdef Py_ssize_t i, n = tests.shape[0], n_leaves = 0, n_inner = 0, n_thresholds = 0, n_rules = 0
    cdef Py_ssize_t unlisted = categories.shape[0]
    cdef uint32_t test
    cdef bint any_empty = False
    require(0 < n < 0xFFFFFFFFLL, "a tree has no nodes, or too many")
    cdef uint32_t[::1] leaves = np.empty(n, np.uint32), inner = np.empty(n, np.uint32)
    with nogil:
        for i in range(n):
            leaves[n_leaves] = inner[n_inner] = <uint32_t>i
            n_leaves += tests[i] == 0
            n_inner += tests[i] != 0
        require(n_leaves == leaf_weight.shape[0], "a tree's leaves and weights differ in number")
        for i in range(n_leaves):
            node = nodes + leaves[i]
            node.test, node.child = 0, leaves[i]
            node.rule.pair.first = <uint32_t>i
            node.rule.pair.second = LEAF_TAG + (leaf_class[i] if leaf_class.shape[0] else 0)
            any_empty |= leaf_weight[i] == 0
        for i in range(n_inner):
            node, test = nodes + inner[i], tests[inner[i]] - 1
            require(
                test >> FLAG_BITS < min(n_categories.shape[0], FEATURE_MASK + 1),
                "a node tests a column that the model does not have",
            )
            node.test = test >> FLAG_BITS | (test & FLAG_MASK) << KIND_SHIFT
            node.child = <uint32_t>n
            if kind_of(node) == THRESHOLD:
                require(n_thresholds < thresholds.shape[0], "a node has no threshold")
                node.rule.threshold = thresholds[n_thresholds]
                n_thresholds += 1
            else:
                require(n_rules < rules.shape[0], "a node has no categories")
                node.rule.bits = rules[n_rules]
                n_rules += 1
            require(
                fits(node, n_categories[feature_of(node)], categories, &unlisted),
                "a node's test does not fit its column",
            )
    require(
        n_thresholds == thresholds.shape[0] and n_rules == rules.shape[0],
        "a tree has tests for nodes that it does not have",
    )
    if links.shape[0]:
        claimed = np.zeros(n, np.uint32)
        require(links.shape[0] == n_inner and follow(nodes, links, claimed), "a link is wrong")
    else:
        require(depth_first(nodes, n, inner, True), "the nodes do not form a tree")
    require(not any_empty or has_rows(nodes, n, leaf_weight), "a split or a tree has no rows")
    for i in range(n if categories.shape[0] else 0):
        if has_rest_leaf(nodes + i):
            test = nodes[i].child + count_branches(nodes + i) - 1
            require(
                nodes[test].child == test and leaf_weight[nodes[test].rule.pair.first] == 0,
                "a branch for the categories without rows has some",
            )


cdef inline int require(bint condition, const char* fault) except -1 nogil:
    if not condition:
        with gil:
            raise ValueError(fault.decode())
    return 0


cdef inline bint fits(
    const Node* node, int32_t n_categories, const uint32_t[::1] categories, Py_ssize_t* unlisted
) noexcept nogil:
    """Whether a test suits its column. Lists may not add up to more than the pool they are in."""
    cdef Py_ssize_t i, first = node.rule.pair.first, second = node.rule.pair.second
    if kind_of(node) == THRESHOLD:
        return not n_categories and node.rule.threshold >= -INFINITY  # not NaN
    if kind_of(node) == MULTIWAY and not has_rest_leaf(node):
        return first == n_categories and first > 1 and second < first
    if kind_of(node) == CATEGORY_BITS:
        return n_categories > 0 and (n_categories >= 64 or not node.rule.bits >> n_categories)
    if has_rest_leaf(node):
        first, second = second + LIST_START, first - 1
        if second < 2 or first > categories.shape[0] or categories[first - LIST_START] >= second:
            return False
        if categories[first - 1] + second != n_categories:
            return False
    unlisted[0] -= second
    if not second or unlisted[0] < 0 or first + second > categories.shape[0]:
        return False
    for i in range(first + 1, first + second):
        if categories[i] <= categories[i - 1]:
            return False
    return categories[first + second - 1] < <uint32_t>n_categories


cdef bint follow(Node* nodes, const uint32_t[::1] links, uint32_t[::1] claimed) noexcept nogil:
    """Set the links, if they give each node but the root one parent, which comes before it."""
    cdef Py_ssize_t node, child, first, used = 0, n = claimed.shape[0]
    for node in range(n):
        if node and not claimed[node]:
            return False
        if nodes[node].child == node:
            continue
        first = nodes[node].child = links[used]
        used += 1
        if first <= node or first + <Py_ssize_t>count_branches(nodes + node) > n:
            return False
        for child in range(first, first + <Py_ssize_t>count_branches(nodes + node)):
            if claimed[child]:
                return False
            claimed[child] = True
    return True


cdef bint has_rows(const Node* nodes, Py_ssize_t n, const double[::1] leaf_weight) noexcept nogil:
    """Whether the root and each inner node have weight: some child is inner or a leaf with some."""
    cdef Py_ssize_t node
    cdef uint32_t child
    for node in range(n):
        if nodes[node].child == node:
            continue
        for child in range(nodes[node].child, nodes[node].child + count_branches(nodes + node)):
            if nodes[child].child != child or leaf_weight[nodes[child].rule.pair.first]:
                break
        else:
            return False
    return n > 1


def to_counts(const double[::1] shares, const uint32_t[::1] start, const double[::1] leaf_weight):
    """Whole numbers that give the class shares when divided by their leaf's weight, or None."""
    result = np.empty(shares.shape[0], np.uint32)
    cdef uint32_t[::1] counts = result
    cdef Py_ssize_t leaf, i
    cdef double count
    for leaf in range(leaf_weight.shape[0]):
        for i in range(start[leaf], start[leaf + 1]):
            count = shares[i] * leaf_weight[leaf] + 0.5
            if not 1 <= count < 4294967296.0:
                return None
            counts[i] = <uint32_t>count
            if counts[i] / leaf_weight[leaf] != shares[i]:
                return None
    return result


def check_shares(
    double[::1] shares,
    bint are_counts,
    const uint32_t[::1] sizes,
    const uint32_t[::1] columns,
    const double[::1] leaf_weight,
    Py_ssize_t width,
    Py_ssize_t n_outputs,
):
    """Check the class shares, dividing them first if they are counts.

    Returns where each leaf's shares start, and per leaf 1 + its class if it has only one, else 0.
    """
    cdef Py_ssize_t leaf, i, first, end = 0, n = leaf_weight.shape[0]
    require(
        sizes.shape[0] == n and shares.shape[0] == columns.shape[0] < 0xFFFFFFFFLL,
        "the leaves and their classes differ in number",
    )
    result = np.zeros(n + 1, np.uint32), np.empty(n, np.uint32)
    cdef uint32_t[::1] start = result[0], leaf_class = result[1]
    cdef double total
    with nogil:
        for leaf in range(n):
            first, end, total = end, end + sizes[leaf], 0
            require(end <= shares.shape[0], "a leaf's classes are missing")
            for i in range(first, end):
                if are_counts:
                    shares[i] /= leaf_weight[leaf]
                require(
                    columns[i] < width and (i == first or columns[i] > columns[i - 1]),
                    "a leaf has a class that the model does not have",
                )
                require(shares[i] > 0, "a class share is not above 0")
                total += shares[i]
            require(fabs(total - n_outputs) < 1e-6, "a leaf's class shares do not add up to 1")
            start[leaf + 1] = <uint32_t>end
            leaf_class[leaf] = 1 + columns[first] if end == first + 1 else 0
    require(end == shares.shape[0], "there are classes beyond the last leaf")
    return result
