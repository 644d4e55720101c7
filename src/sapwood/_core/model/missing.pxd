# Where a missing value goes. An unseen category counts as one.
#
# LEARN       It takes the one branch that the node names.
# FRACTIONAL  It takes every branch: the node is a *fork* for its row. Each branch has a share in
#             the prediction in proportion to its training weight.
# BLEND       As FRACTIONAL in growth. In prediction a leaf *returns* its weight, and a branch has a
#             share in proportion to the square of what it returns: once as counts, and once as
#             their part of all that is returned. The fork returns the sum of those squares over the
#             sum of the returns. Training weights decide only if no branch returns anything.

from libc.float cimport DBL_MIN
from libc.stdint cimport int32_t, uint32_t

from sapwood._core.model.node cimport EVERY_BRANCH, branch_of
from sapwood._core.model.view cimport LEARN, TreeView


cdef inline bint takes_every_branch(TreeView tree, double x) noexcept nogil:
    return (tree.missing != LEARN) & (x != x)


cdef inline int32_t branch_taken(TreeView tree, uint32_t node, double x) noexcept nogil:
    """The branch of an inner node that x takes, or EVERY_BRANCH."""
    if takes_every_branch(tree, x):
        return EVERY_BRANCH
    return branch_of(tree.nodes + node, tree.categories, x)


cdef inline double share_of(TreeView tree, uint32_t child) noexcept nogil:
    """A branch's share of the training weight at its parent, in a tree that is weighed."""
    return tree.weight[child] / max(tree.weight[tree.parent[child]], DBL_MIN)
