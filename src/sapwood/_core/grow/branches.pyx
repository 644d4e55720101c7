"""Dividing a node's entries among its branches, for growth and for pruning.

Entries that are in the order of their labels, and then of their rows, stay so in each branch.
"""

from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from sapwood._core.model.node cimport EVERY_BRANCH
from sapwood._core.util.arena cimport out_of_memory


cdef int distribute(
    Entry* entries, Py_ssize_t n, const int32_t* branch_of, Entry* spare, Branch* branches,
    Py_ssize_t n_branches, bint copy, const double* pulls,
) except -1 nogil:
    """Sort `entries` by branch. Each branch gets its part of them or, with `copy`, a copy of it.

    With `copy`, an entry may take EVERY_BRANCH. Those are set aside for `gather`, and shared in
    proportion to `pulls` or, if that is NULL, to the weight of each branch's other entries.
    """
    cdef Branch* branch
    cdef Shared* shared = NULL
    cdef Py_ssize_t b, n_shared = n
    cdef double known = 0, pulled = 0
    memset(branches, 0, n_branches * sizeof(Branch))
    if n_branches == 2 and not copy:
        sort_in_two(entries, n, branch_of, spare, branches, False)
    elif n_branches == 2:
        known = sort_in_two(entries, n, branch_of, spare, branches, True)
    else:
        known = sort_by_counting(entries, n, branch_of, spare, branches, n_branches)
    if not copy:
        return 0
    for b in range(n_branches):
        n_shared -= branches[b].n
        pulled += pulls[b] if pulls else 0
    if n_shared:
        shared = <Shared*>malloc(sizeof(Shared) + n_shared * sizeof(Entry))
        if shared == NULL:
            return out_of_memory()
        shared[0] = Shared(<Entry*>(shared + 1), n_shared, 1)
        memcpy(shared.entries, entries + n - n_shared, n_shared * sizeof(Entry))
    for b in range(n_branches):
        branch = branches + b
        if shared:
            branch.share = pulls[b] / pulled if pulls else branch.weight / known
        if (branch.n or branch.share > 0) and not take_copy(branch, shared):
            while b:
                b -= 1
                release(branches + b)
            leave(shared)
            return out_of_memory()
    leave(shared)
    return 0


cdef inline double sort_in_two(
    Entry* entries, Py_ssize_t n, const int32_t* branch_of, Entry* spare, Branch* branches,
    bint may_share,
) noexcept nogil:
    """`sort_by_counting` without a jump: an entry is written to every side, and counted on one."""
    cdef Py_ssize_t i, n_left = 0, n_right = 0, last = n - 1
    cdef double left = 0, right = 0, known = 0
    cdef int goes_left, goes_right
    cdef Entry entry
    for i in range(n):
        entry, goes_left = entries[i], branch_of[i] == 0
        goes_right = branch_of[i] == 1 if may_share else 1 - goes_left
        entries[n_left] = spare[n_right] = entry
        if may_share:
            spare[last - (i - n_left - n_right)] = entry
        n_left, n_right = n_left + goes_left, n_right + goes_right
        left, right = left + entry.weight * goes_left, right + entry.weight * goes_right
        known += entry.weight * (goes_left + goes_right)
    memcpy(entries + n_left, spare, n_right * sizeof(Entry))
    for i in range(n - n_left - n_right):
        entries[n_left + n_right + i] = spare[last - i]
    branches[0].entries, branches[0].n, branches[0].weight = entries, n_left, left
    branches[1].entries, branches[1].n, branches[1].weight = entries + n_left, n_right, right
    return known


cdef inline double sort_by_counting(
    Entry* entries, Py_ssize_t n, const int32_t* branch_of, Entry* spare, Branch* branches,
    Py_ssize_t n_branches,
) noexcept nogil:
    """Those that take every branch go last. Return the weight of the others."""
    cdef Py_ssize_t i
    cdef Branch* branch
    cdef double known = 0
    memcpy(spare, entries, n * sizeof(Entry))
    for i in range(n):
        if branch_of[i] != EVERY_BRANCH:
            branches[branch_of[i]].n += 1
            branches[branch_of[i]].weight += spare[i].weight
            known += spare[i].weight
    for i in range(n_branches):
        branches[i].entries, entries, branches[i].n = entries, entries + branches[i].n, 0
    for i in range(n):
        if branch_of[i] == EVERY_BRANCH:
            entries[0] = spare[i]
            entries += 1
        else:
            branch = branches + branch_of[i]
            branch.entries[branch.n] = spare[i]
            branch.n += 1
    return known


cdef inline bint take_copy(Branch* branch, Shared* shared) noexcept nogil:
    """False if there is no memory for it."""
    cdef Entry* own = <Entry*>malloc(branch.n * sizeof(Entry) + 1)
    if own == NULL:
        return False
    branch.entries = <Entry*>memcpy(own, branch.entries, branch.n * sizeof(Entry))
    branch.owned, branch.shared = True, shared
    if shared:
        shared.n_users += 1
    return True


cdef int gather(Branch* branch, bint in_order) except -1 nogil:
    """Join the branch's share of the shared entries to its own. It is quicker out of order."""
    if branch.shared == NULL:
        return 0
    cdef const Shared* shared = branch.shared
    cdef Entry* merged = <Entry*>malloc((branch.n + shared.n) * sizeof(Entry))
    cdef Entry entry
    cdef Py_ssize_t i, own = 0, n = 0
    if merged == NULL:
        return out_of_memory()
    for i in range(shared.n):
        entry = shared.entries[i]
        while in_order and own < branch.n and place_of(branch.entries + own) < place_of(&entry):
            merged[n] = branch.entries[own]
            n, own = n + 1, own + 1
        entry.weight *= branch.share
        merged[n] = entry
        n += entry.weight > 0  # a share of a share can underflow
    for i in range(own, branch.n):
        merged[n] = branch.entries[i]
        n += 1
    release(branch)
    branch.entries, branch.n, branch.owned, branch.shared = merged, n, True, NULL
    return 0


cdef inline uint64_t place_of(const Entry* entry) noexcept nogil:
    return <uint64_t>entry.label << 32 | entry.row


cdef void release(Branch* branch) noexcept nogil:
    if branch.owned:
        free(branch.entries)
        leave(branch.shared)
        branch.owned = False


cdef inline void leave(Shared* shared) noexcept nogil:
    if shared:
        shared.n_users -= 1
        if not shared.n_users:
            free(shared)
