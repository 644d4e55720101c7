# Marking a panel's cells, in blocks. It is part of sketch_walk.pxi.


cdef void mark_panel(const Walk* walk, Sketches forest, bint is_masked) noexcept nogil:
    cdef Py_ssize_t first
    cdef uint32_t* block = walk.blocks
    for first from 0 <= first < walk.panel.n_rows by BLOCK:
        if walk.panel.cells.is_single:
            mark_block(<float*>NULL, walk.panel, first, forest, is_masked, block)
        else:
            mark_block(<double*>NULL, walk.panel, first, forest, is_masked, block)
        block += walk.block_size


cdef inline void mark_block(
    floating* cell_type, const Panel* panel, Py_ssize_t first, Sketches forest, bint is_masked,
    uint32_t* block,
) noexcept nogil:
    """Places beyond the panel's last row repeat it."""
    cdef floating x[BLOCK]
    cdef Py_ssize_t i, feature, n = min(<Py_ssize_t>BLOCK, panel.n_rows - first)
    cdef Py_ssize_t stride = panel.cells.row_stride
    cdef uint32_t* mark = block + (ZERO_COLUMN * BLOCK << is_masked)
    cdef const char* cell
    for i in range(BLOCK):
        mark[i] = 0
    for i in range(BLOCK if is_masked else 0):
        mark[BLOCK + i] = <uint32_t>NUMBER_MASK
    for feature in range(forest.n_categories.shape[0]):
        cell = dense_cell(&panel.cells, first, feature)
        for i in range(n):
            x[i] = (<const floating*>(cell + i * stride))[0]
        for i in range(n, BLOCK):
            x[i] = x[n - 1]
        mark += BLOCK << is_masked
        if forest.n_categories[feature]:
            mark_categories(x, forest, feature, mark)
        elif is_masked:
            for i in range(BLOCK):
                mark[i] = mark_of(x[i])
            for i in range(BLOCK):
                mark[i] = mark[i] if x[i] == x[i] else 1
                mark[BLOCK + i] = <uint32_t>NUMBER_MASK if x[i] == x[i] else <uint32_t>MISSING_BIT
        else:
            for i in range(BLOCK):
                mark[i] = mark_of(x[i])


cdef inline void mark_categories(
    const floating* x, Sketches forest, Py_ssize_t feature, uint32_t* mark
) noexcept nogil:
    cdef const uint32_t* bit = &forest.category_bit[forest.first_category[feature]]
    cdef uint32_t n_categories = forest.n_categories[feature]
    cdef uint32_t* mask = mark + BLOCK
    cdef uint32_t code
    cdef Py_ssize_t i
    if n_categories <= N_COMMON:  # Their bits are in order, so this needs no look-up.
        for i in range(BLOCK):
            code = code_of(x[i])
            mask[i] = <uint32_t>(code < n_categories) << ((code + FLAG_BITS) & 31)
    else:
        for i in range(BLOCK):
            mask[i] = bit[<int32_t>x[i]] if 0 <= x[i] < n_categories else 0
    for i in range(BLOCK):
        mask[i] |= MISSING_BIT * (x[i] != x[i])
        mark[i] = mask[i] != 0


cdef inline uint32_t code_of(double x) noexcept nogil:
    """A small whole number as an integer, and NaN as a large one, in steps that vectors have."""
    cdef float shifted = <float>x + <float>8388608  # 2**23 puts a whole number in the low bits
    cdef uint32_t bits
    memcpy(&bits, &shifted, 4)
    return bits - 0x4B000000U
