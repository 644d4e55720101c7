# Part of the table scan: the score of the cut after each slot, and a bound on those inside it.

cdef struct Whole:
    # Of the node. As a copy, it stays in registers.
    double weight
    double amount  # over all classes, or of the first output
    double floor
    double score
    double tolerance

cdef struct Cells:
    # Likewise, of the table.
    double* table
    const int32_t* counts  # or NULL
    Py_ssize_t stride
    const double* totals
    const double* length

cdef struct Cut:
    # Sums over the channels.
    reals amount
    reals left
    reals right
    reals path

cdef struct Edge:
    # Of a slot; see `path_bound`.
    reals distance
    reals spread

# Tags that make Cython compile one copy of a function for each case.
cdef struct Gini:
    char unused
cdef struct Entropy:
    char unused
cdef struct SquaredError:
    char unused
cdef struct Poisson:
    char unused

ctypedef fused Criterion:
    Gini
    Entropy
    SquaredError
    Poisson

cdef struct ExactTable:
    char unused
cdef struct CoarseTable:
    char unused
cdef struct AnyTable:  # with limits on a branch, or several outputs
    char unused

ctypedef fused Kind:
    ExactTable
    CoarseTable
    AnyTable


cdef inline reals vector_term(const Criterion* criterion, reals amount) noexcept nogil:
    """With `finish`, the formulas of _criterion.pxd."""
    if Criterion is Gini or Criterion is SquaredError:
        return amount * amount
    else:
        return amount * log_reals(amount)


cdef inline reals finish(
    const Criterion* criterion, reals terms, reals amount, reals weight
) noexcept nogil:
    if Criterion is Gini or Criterion is SquaredError:
        return terms / weight
    else:
        return terms - amount * log_reals(weight)


cdef inline Whole describe_whole(NodeSums node) noexcept nogil:
    cdef double amount = node.total[<int>AMOUNTS]
    if node.settings.n_classes:
        amount = node.settings.n_outputs * node.weight
    return Whole(node.weight, amount, weight_floor(node), node.score, node.tolerance)


cdef inline void finish_cut(
    const Criterion* criterion, Whole whole, Cut* cut, reals weight
) noexcept nogil:
    """From each side's terms to its score, given the left one's weight."""
    cdef reals floor = all_reals(whole.floor), rest = all_reals(whole.weight) - weight
    cut.left = finish(criterion, cut.left, cut.amount, larger_reals(weight, floor))
    cut.right = finish(criterion, cut.right, whole.amount - cut.amount, larger_reals(rest, floor))


cdef inline reals keep_allowed(
    const Criterion* criterion, NodeSums node, reals score, reals weight, reals size, reals amount
) noexcept nogil:
    """The score, or -inf where the limits bar a branch."""
    # A function that returns a vector cannot index a memoryview: with bounds checks, it returns 0.
    cdef double whole = span(node.total, AMOUNTS, 1)[0]
    score = require(score, size, span(node.total, SIZE, 1)[0], node.problem.min_size)
    score = require(score, weight, node.weight, node.problem.min_weight)
    if Criterion is Poisson:
        score = require(score, amount, whole, rounding() * whole)
    return score


cdef inline void add_channel(
    const Criterion* criterion, Cut* cut, reals running, double total
) noexcept nogil:
    cut.amount += running
    cut.left += vector_term(criterion, running)
    cut.right += vector_term(criterion, total - running)


cdef inline void add_class(
    const Criterion* criterion, Cut* cut, Cells cells, Py_ssize_t at, Py_ssize_t c
) noexcept nogil:
    """`at` is the slot's first cell. Each cell of the table is left with the running amount."""
    cdef reals own = load_cell(cells, at + c * LANES)
    cdef reals running = own + load_reals(cells.table + at - cells.stride + c * LANES)
    store_reals(cells.table + at + c * LANES, running)
    if Criterion is Gini:
        cut.path += own * cells.length[c]
    add_channel(criterion, cut, running, cells.totals[c])


cdef inline reals load_cell(Cells cells, Py_ssize_t at) noexcept nogil:
    if cells.counts != NULL:
        return load_keys_as_reals(cells.counts + at)
    return load_reals(cells.table + at)


cdef void score_slots(const Criterion* criterion, const Kind* kind, TableScan t) noexcept nogil:
    """Find each lane's best cut after a slot, and the bound on the cuts inside each slot."""
    cdef bint limited = Kind is AnyTable and t.node.problem.limited
    cdef bint coarse = t.coarse if Kind is AnyTable else Kind is CoarseTable
    cdef Py_ssize_t n_outputs = t.node.settings.n_outputs if Kind is AnyTable else 1
    cdef Py_ssize_t width = t.stride // LANES if Kind is AnyTable else 4 if coarse else 2
    cdef Py_ssize_t slot, at, c, n_channels = t.node.n_sums - AMOUNTS, n_slots = t.n_slots
    cdef double* bounds = span(t.bound, 0, n_slots * LANES)
    cdef double* weights = span(t.weight, 0, n_slots * LANES)
    cdef double* amounts
    cdef const double* cell
    cdef Whole whole = describe_whole(t.node)
    cdef Cells cells = describe_cells(criterion, t)
    cdef reals zero = all_reals(0), never = all_reals(-INFINITY)
    cdef reals weight, size, amount, running, alone, before, score
    cdef reals slot_number, last, to_beat, best_score, best_slot, best_bound, bound
    cdef Edge edge
    cdef Cut cut
    cdef int lane
    write_last_slots(t)
    for lane from 0 <= lane < t.lanes.n by REALS:
        weight = size = amount = before = slot_number = best_slot = zero
        if Criterion is Gini or Criterion is SquaredError:
            edge.distance = edge.spread = zero
        to_beat = best_score = best_bound = never
        last = load_keys_as_reals(t.each.last_slot + lane)
        if Criterion is SquaredError or Criterion is Poisson:
            amounts = span(t.amount, 0, (n_slots + 1) * n_outputs * LANES) + lane
            for c in range(n_outputs):
                store_reals(amounts + c * LANES, zero)
        for slot in range(n_slots):
            cut.amount = cut.left = cut.right = cut.path = alone = zero
            if Criterion is Gini or Criterion is Entropy:
                at = slot * cells.stride + lane
                add_class(criterion, &cut, cells, at, 0)
                add_class(criterion, &cut, cells, at, 1)
                for c in range(2, n_channels):
                    add_class(criterion, &cut, cells, at, c)
                if Criterion is Gini:
                    alone = cut.amount - amount
                amount = cut.amount
                weight = amount / all_reals(n_outputs) if n_outputs > 1 else amount
                if limited:
                    size += load_cell(cells, at + n_channels * LANES)
            else:
                cell = cells.table + (slot * LANES + lane) * width
                running = load_apart(cell, width)
                weight += running
                if coarse:
                    alone = load_apart(cell + 3, width)
                    cut.path = sqrt_reals(running * alone) if Criterion is SquaredError else zero
                if limited:
                    size += load_apart(cell + 2, width)
                amount += load_apart(cell + 1, width)
                amounts += n_outputs * LANES
                if coarse:
                    store_reals(amounts, amount)
                add_channel(criterion, &cut, amount, whole.amount)
                for c in range(1, n_outputs):
                    running = load_reals(amounts + (c - n_outputs) * LANES)
                    running += load_apart(cell + 3 + c, width)
                    store_reals(amounts + c * LANES, running)
                    add_channel(criterion, &cut, running, cells.totals[c])
            finish_cut(criterion, whole, &cut, weight)
            store_reals(weights + slot * LANES + lane, weight)
            score = cut.left + cut.right
            if coarse:
                bound, before = before + cut.right + alone, cut.left
                if Criterion is Gini or Criterion is SquaredError:
                    bound = smaller_reals(bound, path_bound(whole, &edge, score, weight, cut.path))
                store_reals(bounds + slot * LANES + lane, bound)
                best_bound = larger_reals(bound, best_bound) if slot else never

            score = pick_reals(last, slot_number, score, never)
            if limited:
                store_reals(span(t.size, slot * LANES + lane, REALS), size)
                score = keep_allowed(criterion, t.node, score, weight, size, amount)
            best_slot = pick_reals(score, to_beat, slot_number, best_slot)
            best_score = pick_reals(score, to_beat, score, best_score)
            to_beat = pick_reals(score, to_beat, score + whole.tolerance, to_beat)
            slot_number += 1.0
        store_reals(t.each.best_score + lane, best_score)
        store_reals(t.each.best_slot + lane, best_slot)
        store_reals(t.each.best_bound + lane, best_bound)


cdef inline Cells describe_cells(const Criterion* criterion, TableScan t) noexcept nogil:
    cdef Py_ssize_t c, n_channels = t.node.n_sums - AMOUNTS, size = t.n_slots * t.stride
    cdef double* length = span(t.length, 0, n_channels)
    cdef double* totals = span(t.node.total, AMOUNTS, n_channels)
    cdef double score = min(t.node.score, t.node.weight)  # no less than that of any one output
    cdef Cells cells
    if Criterion is Gini:
        for c in range(n_channels if t.coarse else 0):
            length[c] = sqrt(1 + (score - 2 * totals[c]) / t.node.weight + rounding())
    cells.table, cells.stride, cells.counts = span(t.table, t.stride, size), t.stride, NULL
    if t.counting:
        cells.counts = span(t.counts, 0, size)
    cells.totals, cells.length = totals, length
    return cells


cdef inline reals path_bound(
    Whole whole, Edge* edge, reals score, reals weight, reals path
) noexcept nogil:
    """A bound on the SQUARES score inside a slot. `edge` moves from the slot's start to its end,
    where the cut has this score and weight.

    Let A be the sum, left of a cut, of weight times (target - the node's mean), and w its weight
    out of W. The cut gains |A|^2 / spread, with spread = w (W - w) / W. Entry by entry, A walks a
    path of at most the given length from one edge to the other, so |A| stays under half of the
    two edges' |A| and that length together. The spread is concave, so it is least at an edge.
    """
    cdef reals zero = all_reals(0), rest = whole.weight - weight
    cdef reals spread = larger_reals(weight * rest * (1 / whole.weight), zero)
    cdef reals gain = larger_reals(score - (whole.score - whole.tolerance), zero)
    cdef reals distance = sqrt_reals(gain * spread), reach = edge.distance + path + distance
    cdef reals least = smaller_reals(edge.spread, spread)
    edge.distance, edge.spread = distance, spread
    # Where an edge has next to no weight on one side, rounding hides the spread.
    return pick_reals(
        least, all_reals(1e-6 * whole.weight), whole.score + 0.250001 * reach * reach / least,
        all_reals(INFINITY),
    )


cdef inline reals require(reals score, reals left, double whole, double least) noexcept nogil:
    """The score, or -inf where either branch has less than `least`."""
    cdef reals right = all_reals(whole) - left
    return pick_reals(
        all_reals(least), pick_reals(left, right, right, left), all_reals(-INFINITY), score
    )


cdef inline void write_last_slots(TableScan t) noexcept nogil:
    cdef keys slot, high
    cdef Py_ssize_t i
    cdef int lane
    for lane from 0 <= lane < t.lanes.n by KEYS:
        slot, high = all_keys(0), load_keys(t.each.high + lane)
        if t.mapping == SHIFTED:
            slot = high - load_keys(t.each.low + lane) - 1
            slot = (slot >> load_keys(t.each.shift + lane)) + 1
        else:
            for i in range(t.node.n):
                slot -= is_above(high, load_keys(&t.key[i * LANES + lane]))
        store_keys(t.each.last_slot + lane, slot)
