# From the leaves that a panel has reached to the output. It is part of sketch_walk.pxi.


cdef void report_leaves(const Walk* walk, Py_ssize_t n_trees) noexcept nogil:
    cdef const Sketch* sketch = walk.sketch
    cdef const uint32_t* node = walk.blocks
    cdef Py_ssize_t first, row, i, width = (<TreeView>sketch.tree).width
    cdef uint64_t wanted
    for first from 0 <= first < walk.panel.n_rows by BLOCK:
        row = walk.panel.first_row + first
        wanted = wanted_rows(walk.panel, walk.out, walk.tree, first)
        if walk.out.leaves:
            for i in range(min(<Py_ssize_t>BLOCK, walk.panel.n_rows - first)):
                walk.out.leaves[(row + i) * n_trees + walk.tree] = node[i]
        elif not sketch.table:
            add_shares(sketch, node, wanted, width, walk.out.sums + row * width)
        elif width == 1:  # The compiler makes a copy for each of these widths.
            add_values(sketch, node, wanted, 1, walk.out.sums + row)
        elif width == 2:
            add_values(sketch, node, wanted, 2, walk.out.sums + row * 2)
        else:
            add_values(sketch, node, wanted, width, walk.out.sums + row * width)
        node += walk.block_size


cdef inline void add_values(
    const Sketch* sketch, const uint32_t* node, uint64_t wanted, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef const SketchNode* nodes = sketch.nodes
    cdef const double* table = sketch.table
    cdef Py_ssize_t i
    if not ~wanted:
        for i in range(BLOCK):
            add_row(sums + i * width, table + (nodes[node[i]].mark >> FLAG_BITS) * width, width)
        return
    while wanted:
        i = first_bit(wanted)
        wanted &= wanted - 1
        add_row(sums + i * width, table + (nodes[node[i]].mark >> FLAG_BITS) * width, width)


cdef inline void add_row(double* total, const double* value, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    if width == 2:  # Both are read before either is written, which lets them share a vector.
        total[0], total[1] = total[0] + value[0], total[1] + value[1]
    else:
        for j in range(width):
            total[j] += value[j]


cdef inline void add_shares(
    const Sketch* sketch, const uint32_t* node, uint64_t wanted, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef const SketchNode* nodes = sketch.nodes
    cdef Py_ssize_t i, leaf
    while wanted:
        i = first_bit(wanted)
        wanted &= wanted - 1
        leaf = nodes[node[i]].mark >> FLAG_BITS
        if leaf < width:
            sums[i * width + leaf] += 1
        else:
            add_value(<TreeView>sketch.tree, leaf - width, 1, sums + i * width)
