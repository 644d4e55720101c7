from libc.stdint cimport int32_t, uint8_t, uint32_t

from sapwood._core._search cimport Entry, Search, Split


cdef struct Shared:
    # The entries that take every branch of a split. They wait here once, not in each branch.
    Entry* entries
    Py_ssize_t n
    Py_ssize_t n_users
    double known   # the weight of the split's other entries

cdef struct Branch:
    Entry* entries
    Py_ssize_t n
    double weight  # multiway or shared: of the entries that take only this branch
    bint owned     # whether `entries` is its own allocation, not part of the parent's
    Shared* shared  # if owned: what `gather` has still to add, or NULL

cdef struct Partition:
    Entry* spare
    uint8_t* listed   # by key; all zeros between calls
    int32_t* branch   # by entry
    Branch* branches
    # What `partition` finds, beside the branches.
    uint32_t below    # numeric: the keys on either side of the cut; LAST_KEY for none
    uint32_t above
    uint32_t heaviest

cdef Py_ssize_t count_split_branches(const Search* s, const Split* split) noexcept nogil
cdef int partition(Search* s, const Split* split, Partition* p, bint copy) except -1 nogil
cdef int gather(Branch* branch) except -1 nogil
cdef void release(Branch* branch) noexcept nogil
