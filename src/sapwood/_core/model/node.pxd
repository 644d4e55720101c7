# The 16-byte node that prediction walks, and the rule that picks its branch.
# sapwood._model.model mirrors this layout for numpy.

from libc.stdint cimport uint32_t, uint64_t


cdef enum:
    # Kinds of test.
    THRESHOLD = 0   # branch 1 if x > threshold
    CATEGORY_BITS = 1  # branch 0 if bit x of `bits` is set; for categories under 64
    CATEGORY_LIST = 2  # branch 0 if x is in the ascending categories[pair.first:][:pair.second]
    MULTIWAY = 3    # branch x of pair.first branches; missing values take branch pair.second
    # A MULTIWAY test with the flag LISTS has a branch for each category that it lists, and then
    # the *rest leaf*, which stands for the empty branches of all the others. From pair.second on,
    # `categories` holds the branch of missing values, the number of those others, and the list.
    LIST_START = 2

    # Fields of Node.test.
    FEATURE_MASK = 0x0FFFFFFF
    KIND_SHIFT = 28
    MISSING_SHIFT = 30  # the branch that missing values take at a two-way test
    LISTS = 0x40000000  # the same bit, at a multiway test

    # A leaf's rule reads as NaN and its child is itself, so that a row stays there without a test
    # for leaves. pair.first numbers the leaf. pair.second is LEAF_TAG, plus 1 + the class if the
    # leaf holds one class of a single output.
    LEAF_TAG = 0x7FF80000

cdef enum:
    EVERY_BRANCH = -2  # in place of a branch's number, for a missing value that takes them all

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


cdef inline bint has_rest_leaf(const Node* node) noexcept nogil:
    return kind_of(node) == MULTIWAY and node.test & LISTS != 0


cdef inline uint32_t place_in_list(
    const uint32_t* categories, uint32_t count, uint32_t category
) noexcept nogil:
    """Where a category stands among `count` ascending ones, at least one; or else `count`."""
    cdef uint32_t half, place = 0, n_left = count
    while n_left > 1:
        half = n_left >> 1
        place += half if categories[place + half] <= category else 0
        n_left -= half
    return place if categories[place] == category else count


cdef inline uint32_t branch_of(
    const Node* node, const uint32_t* categories, double x
) noexcept nogil:
    """The one branch of a number, a category's code, or NaN for a missing value. 0 at a leaf."""
    return choose_branch(node, categories, x, True, True)


cdef inline uint32_t choose_branch(
    const Node* node, const uint32_t* categories, double x, bint with_categories, bint with_missing
) noexcept nogil:
    """`branch_of`, in fewer steps where categorical tests or missing values are ruled out.

    Thresholds, bit sets and missing values come in no order that can be foreseen, so they take no
    jump.
    """
    cdef uint32_t kind = kind_of(node), branch = x > node.rule.threshold, listed
    cdef uint32_t is_missing = with_missing & (x != x)
    cdef Rule code
    if with_categories:
        if kind >= CATEGORY_LIST:
            return rare_branch(node, categories, x)
        code.threshold = x + 4503599627370496.0  # 2**52 puts a whole number in the low bits
        listed = <uint32_t>(node.rule.bits >> (code.bits & 63)) & (x < 64)
        branch ^= (branch ^ ~(listed | is_missing)) & kind
    return branch | is_missing & (node.test >> MISSING_SHIFT)


cdef inline uint32_t rare_branch(
    const Node* node, const uint32_t* categories, double x
) noexcept nogil:
    cdef uint32_t first = node.rule.pair.first, second = node.rule.pair.second
    if kind_of(node) == CATEGORY_LIST:
        if x != x:
            return (node.test >> MISSING_SHIFT) & 1
        return place_in_list(categories + first, second, <uint32_t>x) == second
    if not node.test & LISTS:
        return second if x != x else <uint32_t>x
    if x != x:
        return categories[second]
    return place_in_list(categories + second + LIST_START, first - 1, <uint32_t>x)
