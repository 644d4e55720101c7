from libc.stdint cimport int32_t, uint32_t


cdef struct Entry:
    # A row in a node, with the weight that it has there.
    uint32_t row
    uint32_t label  # in growth, its class in the first output
    double weight

cdef struct Shared:
    # The entries that take every branch of a split. They wait here once, not in each branch.
    Entry* entries
    Py_ssize_t n
    Py_ssize_t n_users

cdef struct Branch:
    Entry* entries
    Py_ssize_t n
    double weight   # of the entries that take only this branch
    bint owned      # whether `entries` is its own allocation, not part of the parent's
    Shared* shared  # if owned: what `gather` has still to add, or NULL
    double share    # and how much of each

cdef int distribute(
    Entry* entries, Py_ssize_t n, const int32_t* branch_of, Entry* spare, Branch* branches,
    Py_ssize_t n_branches, bint copy, const double* pulls,
) except -1 nogil
cdef int gather(Branch* branch, bint in_order) except -1 nogil
cdef void release(Branch* branch) noexcept nogil
