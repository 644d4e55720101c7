# What a fork makes of its branches, by the rules of model/missing.pxd, as sums that can be kept up
# to date while a tree changes.
#
# An *answer* is what a subtree gives one row: `width` numbers of value, then what it returns.
# A *mix* sums the answers of branches. It holds their values by their shares of weight and, in a
# blend, their values by their squared returns, then the sum of those squares and of the returns.

from libc.stdint cimport uint32_t
from libc.string cimport memset

from sapwood._core.model.missing cimport share_of
from sapwood._core.model.view cimport BLEND, TreeView, add_value


cdef inline Py_ssize_t mix_size(TreeView tree) noexcept nogil:
    return 2 * tree.width + 2 if tree.missing == BLEND else tree.width


cdef inline void answer_as_leaf(TreeView tree, uint32_t node, double* answer) noexcept nogil:
    """In a blend, the tree must be weighed."""
    memset(answer, 0, tree.width * sizeof(double))
    add_value(tree, node, 1, answer)
    answer[tree.width] = tree.weight[node] if tree.missing == BLEND else 0


cdef inline void add_answer(
    TreeView tree, uint32_t child, const double* answer, double sign, double* mix
) noexcept nogil:
    """Put a branch's answer into a mix or, with a sign of -1, take it out."""
    cdef Py_ssize_t j, width = tree.width
    cdef double share = sign * share_of(tree, child), square = sign * answer[width] * answer[width]
    for j in range(width):
        mix[j] += share * answer[j]
    if tree.missing == BLEND:
        for j in range(width):
            mix[width + j] += square * answer[j]
        mix[2 * width] += square
        mix[2 * width + 1] += sign * answer[width]


cdef inline double sum_of_squares(TreeView tree, const double* mix) noexcept nogil:
    return mix[2 * tree.width] if tree.missing == BLEND else 0


cdef inline void read_mix(TreeView tree, const double* mix, double* answer) noexcept nogil:
    cdef Py_ssize_t j, width = tree.width
    cdef double squares = sum_of_squares(tree, mix)
    for j in range(width):
        answer[j] = mix[width + j] / squares if squares > 0 else mix[j]
    answer[width] = squares / mix[2 * width + 1] if squares > 0 else 0
