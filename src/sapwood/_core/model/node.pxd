# The 16-byte node that prediction walks, and the rule that picks its branch.
# sapwood._model.model mirrors this layout for numpy.

from libc.stdint cimport uint32_t, uint64_t


cdef enum:
    # Kinds of test.
    THRESHOLD = 0   # branch 1 if x > threshold
    LEVEL_BITS = 1  # branch 0 if bit x of `bits` is set; for levels under 64
    LEVEL_LIST = 2  # branch 0 if x is in the ascending levels[pair.first:][:pair.second]
    MULTIWAY = 3    # branch x of pair.first branches; gaps take branch pair.second

    # Fields of Node.test.
    FEATURE_MASK = 0x0FFFFFFF
    KIND_SHIFT = 28
    GAP_SHIFT = 30  # the branch that gaps take at a two-way test

    # A leaf's rule reads as NaN and its child is itself, so that a row stays there without a test
    # for leaves. pair.first numbers the leaf. pair.second is LEAF_TAG, plus 1 + the class if the
    # leaf holds one class of a single output.
    LEAF_TAG = 0x7FF80000

cdef struct Pair:
    uint32_t first
    uint32_t second

cdef union Rule:
    double threshold
    uint64_t bits
    Pair pair

cdef struct Node:
    Rule rule
    uint32_t test
    uint32_t child  # the first child; its siblings follow it, and all come after their parent


cdef inline uint32_t feature_of(const Node* node) noexcept nogil:
    return node.test & FEATURE_MASK


cdef inline uint32_t kind_of(const Node* node) noexcept nogil:
    return (node.test >> KIND_SHIFT) & 3


cdef inline uint32_t count_branches(const Node* node) noexcept nogil:
    """The number of children of an inner node."""
    return node.rule.pair.first if kind_of(node) == MULTIWAY else 2


cdef inline bint is_listed(const uint32_t* levels, uint32_t count, uint32_t level) noexcept nogil:
    cdef uint32_t half
    while count > 1:
        half = count >> 1
        levels += half if levels[half] <= level else 0
        count -= half
    return count == 1 and levels[0] == level


cdef inline uint32_t branch_of(const Node* node, const uint32_t* levels, double x) noexcept nogil:
    """The branch that x takes: a number, a level's code, or NaN for a gap. 0 at a leaf."""
    return choose_branch(node, levels, x, True, True)


cdef inline uint32_t choose_branch(
    const Node* node, const uint32_t* levels, double x, bint with_levels, bint with_gaps
) noexcept nogil:
    """`branch_of`, in fewer steps where categorical tests or gaps are ruled out.

    Thresholds, bit sets and gaps come in no order that can be foreseen, so they take no jump.
    """
    cdef uint32_t kind = kind_of(node), branch = x > node.rule.threshold, listed
    cdef uint32_t is_gap = with_gaps & (x != x)
    cdef Rule code
    if with_levels:
        if kind >= LEVEL_LIST:
            return rare_branch(node, levels, x)
        code.threshold = x + 4503599627370496.0  # 2**52 puts a whole number in the low bits
        listed = <uint32_t>(node.rule.bits >> (code.bits & 63)) & (x < 64)
        branch ^= (branch ^ ~(listed | is_gap)) & kind
    return branch | is_gap & (node.test >> GAP_SHIFT)


cdef inline uint32_t rare_branch(const Node* node, const uint32_t* levels, double x) noexcept nogil:
    if kind_of(node) == MULTIWAY:
        return node.rule.pair.second if x != x else <uint32_t>x
    if x != x:
        return (node.test >> GAP_SHIFT) & 1
    return not is_listed(levels + node.rule.pair.first, node.rule.pair.second, <uint32_t>x)
