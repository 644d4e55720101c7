# The rows that meet the trees together, and where their results go.

from libc.stdint cimport uint8_t, uint64_t

from sapwood._core.model.cells cimport Cells


cdef struct Panel:
    # Some rows of the matrix.
    Cells cells  # dense, and numbered from the first
    Py_ssize_t first_row
    Py_ssize_t n_rows
    bint has_missing

cdef struct Output:
    # Either `sums` or `leaves` is NULL.
    double* sums           # by row, then by column of a value
    Py_ssize_t* leaves     # by row, then by tree
    const uint8_t* skip    # a bit by tree, then by row; or NULL
    Py_ssize_t skip_stride


cdef inline bint is_skipped(const Output* out, Py_ssize_t tree, Py_ssize_t row) noexcept nogil:
    return out.skip != NULL and out.skip[tree * out.skip_stride + (row >> 3)] >> (row & 7) & 1


cdef inline uint64_t wanted_rows(
    const Panel* panel, const Output* out, Py_ssize_t tree, Py_ssize_t first
) noexcept nogil:
    """A bit for each of the panel's 64 rows from `first` on, if it exists and is not skipped."""
    cdef Py_ssize_t i, n = min(<Py_ssize_t>64, panel.n_rows - first), row = panel.first_row + first
    cdef const uint8_t* skip
    cdef uint64_t skipped = 0
    if out.skip != NULL:
        skip = out.skip + tree * out.skip_stride + (row >> 3)
        skipped = skip[0] >> (row & 7)
        for i in range(1, ((row & 7) + n + 7) >> 3):
            skipped |= <uint64_t>skip[i] << (8 * i - (row & 7))
    return ~skipped & ~0ULL >> (64 - n)
