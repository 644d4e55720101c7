"""A node's stored cells in a sparse table, found in time that follows their number.

A large node reads the few columns that it draws, and keeps the cells in its own rows. A small node
reads its rows, and turns their cells into columns of its own.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sapwood._core._search cimport KeyColumn, Lists, Search
from sapwood._core.util.arena cimport Arena
from sapwood._core.util.sort cimport item_key, make_item


cdef struct Sparse:
    bint transposed
    uint32_t* position  # by row; stale unless the entry there is of that row
    uint32_t* key       # by row
    uint32_t* count     # by feature: its cells in the transposed node
    int64_t* end        # and where they end in `cells`
    uint64_t* cells
    uint32_t* present   # the features with a count
    Py_ssize_t n_present


cdef int prepare_sparse(Search* s, Arena arena) except -1:
    cdef Py_ssize_t n = s.table.n_rows, p = s.table.n_features
    cdef Sparse* room = <Sparse*>arena.take_zeros(sizeof(Sparse))
    room.position = <uint32_t*>arena.take_zeros(n * sizeof(uint32_t))
    room.key = <uint32_t*>arena.take(n * sizeof(uint32_t))
    room.count = <uint32_t*>arena.take_zeros(p * sizeof(uint32_t))
    room.end = <int64_t*>arena.take_zeros(p * sizeof(int64_t))
    room.present = <uint32_t*>arena.take((p + 1) * sizeof(uint32_t))
    room.cells = <uint64_t*>arena.take(s.table.by_row.start[n] * sizeof(uint64_t))
    s.sparse = room
    return 0


cdef Py_ssize_t list_sparse_features(Search* s, uint32_t* features) noexcept nogil:
    """Open the node, and list features among which are all that vary in it."""
    cdef Sparse* room = <Sparse*>s.sparse
    cdef Py_ssize_t i, p = s.table.n_features
    cdef double per_row = <double>s.table.by_row.start[s.table.n_rows] / s.table.n_rows
    cdef double in_rows = per_row * s.n + 1
    cdef double n_drawn = min(<double>p, s.settings.max_features * max(1.0, 2 * p / in_rows))
    room.transposed = 4 * in_rows < n_drawn * (8 + per_row * s.table.n_rows / p)
    if room.transposed:
        transpose(s, room)
        memcpy(features, room.present, room.n_present * sizeof(uint32_t))
        return room.n_present
    for i in range(s.n):
        room.position[s.entries[i].row] = <uint32_t>i
    for i in range(p):
        features[i] = <uint32_t>i
    return p


cdef void transpose(Search* s, Sparse* room) noexcept nogil:
    cdef Lists rows = s.table.by_row
    cdef Py_ssize_t i, n_present = 0
    cdef int64_t cell, n_cells = 0
    cdef uint32_t feature, row
    for i in range(room.n_present):
        room.count[room.present[i]] = 0
    for i in range(s.n):
        row = s.entries[i].row
        for cell in range(rows.start[row], rows.start[row + 1]):
            feature = room.present[n_present] = rows.index[cell]
            n_present += room.count[feature] == 0
            room.count[feature] += 1
    room.n_present = n_present
    for i in range(n_present):
        room.end[room.present[i]] = n_cells
        n_cells += room.count[room.present[i]]
    for i in range(s.n):
        row = s.entries[i].row
        for cell in range(rows.start[row], rows.start[row + 1]):
            room.cells[room.end[rows.index[cell]]] = make_item(rows.key[cell], i)
            room.end[rows.index[cell]] += 1


cdef Py_ssize_t stored_items(Search* s, uint32_t feature, uint64_t* items) noexcept nogil:
    """Write an item for each stored cell of a feature in the open node, and return their number."""
    cdef Sparse* room = <Sparse*>s.sparse
    cdef Lists columns = s.table.by_column
    cdef Py_ssize_t i, n = 0
    cdef int64_t cell
    if room.transposed:
        n = room.count[feature]
        memcpy(items, room.cells + room.end[feature] - n, n * sizeof(uint64_t))
        return n
    for cell in range(columns.start[feature], columns.start[feature + 1]):
        i = min(<Py_ssize_t>room.position[columns.index[cell]], s.n - 1)
        items[n] = make_item(columns.key[cell], i)
        n += s.entries[i].row == columns.index[cell]
    return n


cdef KeyColumn spread_column(Search* s, uint32_t feature) noexcept nogil:
    cdef Sparse* room = <Sparse*>s.sparse
    cdef uint32_t zero_key = s.table.fields[feature].zero_key
    cdef Py_ssize_t i
    cdef KeyColumn column
    for i in range(s.n):
        room.key[s.entries[i].row] = zero_key
    for i in range(stored_items(s, feature, s.items)):
        room.key[s.entries[<uint32_t>s.items[i]].row] = item_key(s.items[i])
    column.first, column.step = <uint8_t*>room.key, sizeof(uint32_t)
    column.shift, column.mask = 0, 0xFFFFFFFFU
    return column
