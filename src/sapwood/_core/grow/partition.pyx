"""Sending a node's entries down the branches of its split. Each branch keeps their order."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from sapwood._core._criterion cimport rounding
from sapwood._core._search cimport (
    EVERY_BRANCH, LAST_KEY, MISSING_KEY, MULTIWAY_SHAPE, Entry, Field, KeyColumn, Search, Split,
    key_at, value_at
)
from sapwood._core.split.kernels cimport LANES
from sapwood._core.split.sparse cimport column_of
from sapwood._core.split.sums cimport is_left_heavier
from sapwood._core.util.arena cimport out_of_memory


cdef inline bint is_multiway(const Search* s, const Split* split) noexcept nogil:
    return s.table.fields[split.feature].n_categories and s.settings.shape == MULTIWAY_SHAPE


cdef Py_ssize_t count_split_branches(const Search* s, const Split* split) noexcept nogil:
    return s.table.fields[split.feature].n_categories if is_multiway(s, split) else 2


cdef int partition(Search* s, const Split* split, Partition* p, bint copy) except -1 nogil:
    """Fill p.branches: in place, unless an entry takes several or `copy` is set."""
    cdef KeyColumn column = column_of(s, split.feature)
    cdef Py_ssize_t i
    for i in range(split.n_listed):
        p.listed[s.listed[i]] = True
    if copy or split.missing_branch == EVERY_BRANCH or is_multiway(s, split):
        choose_branches(s, split, column, p)
        distribute(
            s, count_split_branches(s, split), p, copy or split.missing_branch == EVERY_BRANCH
        )
    else:
        split_in_two(s, split, column, p)
    for i in range(split.n_listed):
        p.listed[s.listed[i]] = False
    return 0


cdef void split_in_two(
    Search* s, const Split* split, KeyColumn column, Partition* p
) noexcept nogil:
    """The sides of 64 entries are found as the bits of a word, and then they are moved. Each is
    written to both sides and counted on one, so that no jump is mispredicted."""
    cdef Entry* entries = s.entries
    cdef Entry* spare = p.spare
    cdef Py_ssize_t i, start, end, n_left = 0, n = s.n
    cdef const uint8_t* listed = p.listed
    # With 1 taken from every key, the missing value wraps around to the top.
    cdef uint32_t turn = split.missing_branch == 1, first_right = split.key - turn + 1
    # How far a key is past the cut. On the left that wraps around too, and sets the top bit.
    cdef uint32_t past, least = 0xFFFFFFFFU, most = 0
    cdef const int32_t* keys = split.keys
    cdef uint64_t sides = 0
    cdef Entry entry
    p.listed[<int>MISSING_KEY] |= split.missing_branch == 0
    for start from 0 <= start < n by 64:
        end = min(start + 64, n)
        if split.n_listed:
            for i in range(end - 1, start - 1, -1):
                sides = 2 * sides + listed[key_at(column, entries[i].row)]
        else:
            for i in range(end - 1, start - 1, -1):
                if keys != NULL:
                    past = keys[i * LANES] - first_right
                else:
                    past = ((key_at(column, entries[i].row) - turn) & LAST_KEY) - first_right
                least, most = min(least, past), max(most, past)
                sides = 2 * sides + (past >> 31)
        for i in range(start, end):
            entry = entries[i]
            entries[n_left] = spare[i - n_left] = entry
            n_left += sides & 1
            sides >>= 1
    p.listed[<int>MISSING_KEY] = False
    most, least = most + first_right, least + first_right
    p.below = LAST_KEY if split.missing_branch == 0 and most == MISSING_KEY else most + turn
    p.above = LAST_KEY if least == LAST_KEY else least + turn
    memcpy(entries + n_left, spare, (n - n_left) * sizeof(Entry))
    p.branches[0].entries, p.branches[0].n = entries, n_left
    p.branches[1].entries, p.branches[1].n = entries + n_left, n - n_left
    p.branches[0].owned = p.branches[1].owned = False
    p.heaviest = not is_left_heavier(split)


cdef void choose_branches(
    Search* s, const Split* split, KeyColumn column, Partition* p
) noexcept nogil:
    cdef const Field* field = &s.table.fields[split.feature]
    cdef Py_ssize_t i
    cdef uint32_t key
    p.below = p.above = LAST_KEY
    for i in range(s.n):
        key = key_at(column, s.entries[i].row)
        if key == MISSING_KEY and field.has_missing:
            p.branch[i] = split.missing_branch
        elif is_multiway(s, split):
            p.branch[i] = <int32_t>value_at(&s.table, split.feature, key)
        elif field.n_categories:
            p.branch[i] = not p.listed[key]
        elif key <= split.key:
            p.branch[i], p.below = 0, key if p.below == LAST_KEY else max(p.below, key)
        else:
            p.branch[i], p.above = 1, min(p.above, key)


cdef int distribute(Search* s, Py_ssize_t n_branches, Partition* p, bint copy) except -1 nogil:
    """Give each branch its own entries, and set aside those that take every branch."""
    cdef Branch* branches = p.branches
    cdef Branch* branch
    cdef Entry* place = s.entries
    cdef Py_ssize_t i, b, n_shared = 0
    cdef Shared* shared = NULL
    cdef double known = 0
    memset(branches, 0, n_branches * sizeof(Branch))
    memcpy(p.spare, s.entries, s.n * sizeof(Entry))
    for i in range(s.n):
        if p.branch[i] == EVERY_BRANCH:
            n_shared += 1
        else:
            branches[p.branch[i]].n += 1
            branches[p.branch[i]].weight += s.entries[i].weight
            known += s.entries[i].weight
    if n_shared:
        shared = <Shared*>malloc(sizeof(Shared) + n_shared * sizeof(Entry))
        if shared == NULL:
            return out_of_memory()
        shared[0] = Shared(<Entry*>(shared + 1), 0, 0, known)
    p.heaviest = 1 if n_branches == 2 else 0
    for b in range(n_branches):
        branch = &branches[b]
        if branch.weight > branches[p.heaviest].weight * (1 + 2 * rounding()):
            p.heaviest = <uint32_t>b
        if branch.n:
            branch.entries = place
            if copy:
                branch.entries = <Entry*>malloc(branch.n * sizeof(Entry))
            if branch.entries == NULL:
                for i in range(b):
                    free(branches[i].entries)
                free(shared)
                return out_of_memory()
            place += branch.n
            branch.n, branch.owned, branch.shared = 0, copy, shared
            if shared != NULL:
                shared.n_users += 1
    for i in range(s.n):
        if p.branch[i] == EVERY_BRANCH:
            shared.entries[shared.n] = p.spare[i]
            shared.n += 1
        else:
            branch = &branches[p.branch[i]]
            branch.entries[branch.n] = p.spare[i]
            branch.n += 1
    return 0


cdef int gather(Branch* branch) except -1 nogil:
    """Merge the shared entries into an owned branch, by its share of the known weight."""
    if branch.shared == NULL:
        return 0
    cdef const Shared* shared = branch.shared
    cdef const Entry* own = branch.entries
    cdef const Entry* end = own + branch.n
    cdef Entry* merged = <Entry*>malloc((branch.n + shared.n) * sizeof(Entry))
    cdef Entry entry
    cdef double share = branch.weight / shared.known
    cdef Py_ssize_t i, n = 0
    if merged == NULL:
        return out_of_memory()
    for i in range(shared.n):
        entry = shared.entries[i]
        while own < end and place_of(own) < place_of(&entry):
            merged[n] = own[0]
            n, own = n + 1, own + 1
        entry.weight *= share
        merged[n] = entry
        n += entry.weight > 0  # a share of a share can underflow
    memcpy(merged + n, own, (end - own) * sizeof(Entry))
    n += end - own
    release(branch)
    branch.entries, branch.n, branch.owned, branch.shared = merged, n, True, NULL
    return 0


cdef inline uint64_t place_of(const Entry* entry) noexcept nogil:
    return <uint64_t>entry.label << 32 | entry.row


cdef void release(Branch* branch) noexcept nogil:
    if not branch.owned:
        return
    free(branch.entries)
    branch.owned = False
    if branch.shared != NULL:
        branch.shared.n_users -= 1
        if not branch.shared.n_users:
            free(branch.shared)
