# Part of the table scan: the score of the cut after each slot, and a bound on those inside it.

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


cdef void score_slots(const Criterion* criterion, TableScan t) noexcept nogil:
    """Find each lane's best cut after a slot, and the bound on the cuts inside each slot."""
    cdef const double* totals = &t.node.total[<int>AMOUNTS]
    cdef double* table = span(t.table, t.stride, t.n_slots * t.stride)
    cdef double* bounds = span(t.bound, 0, t.n_slots * LANES)
    cdef double* weights = span(t.weight, 0, t.n_slots * LANES)
    cdef double* sizes = span(t.size, 0, t.n_slots * LANES)
    cdef double* amounts = span(t.amount, 0, t.n_slots * LANES)
    cdef double* cell
    cdef reals floor = all_reals(weight_floor(t.node)), never = all_reals(-INFINITY)
    cdef reals tolerance = all_reals(t.node.tolerance), whole_weight = all_reals(t.node.weight)
    cdef reals weight, size, amount, whole_amount, running, alone, left, right, before, score
    cdef reals slot_number, last, to_beat, best_score, best_slot, best_bound, bound, path
    cdef Edge edge
    cdef Py_ssize_t slot, c, n_channels = t.node.n_sums - AMOUNTS, stride = t.stride
    cdef bint limited = t.node.problem.limited, coarse = t.coarse
    cdef double* length = span(t.length, 0, n_channels)
    cdef int lane
    write_last_slots(t)
    if Criterion is Gini:
        for c in range(n_channels if coarse else 0):
            length[c] = sqrt(1 + (t.node.score - 2 * totals[c]) / t.node.weight + rounding())
    for lane from 0 <= lane < t.n_lanes by REALS:
        weight = size = amount = before = slot_number = best_slot = all_reals(0)
        to_beat = best_score = best_bound = never
        last = load_reals(t.each.last_slot + lane)
        if Criterion is Gini or Criterion is SquaredError:
            edge.distance = edge.spread = all_reals(0)
        for slot in range(t.n_slots):
            if Criterion is Gini or Criterion is Entropy:
                cell = table + slot * stride + lane
                amount = left = right = path = all_reals(0)
                for c in range(n_channels):
                    if Criterion is Gini:
                        path += load_reals(cell) * length[c]
                    running = load_reals(cell) + load_reals(cell - stride)
                    store_reals(cell, running)
                    amount += running
                    left += vector_term(criterion, running)
                    right += vector_term(criterion, all_reals(totals[c]) - running)
                    cell += LANES
                alone = amount - weight if Criterion is Gini else all_reals(0)
                weight, whole_amount = amount, whole_weight
                if limited:
                    size += load_reals(cell)
            else:
                cell = table + slot * stride + 4 * lane
                path = load_fourths(cell)
                weight += path
                amount += load_fourths(cell + 2)
                alone, whole_amount = load_fourths(cell + 3), all_reals(totals[0])
                store_reals(amounts + slot * LANES + lane, amount)
                left = vector_term(criterion, amount)
                right = vector_term(criterion, whole_amount - amount)
                if limited:
                    size += load_fourths(cell + 1)
            left = finish(criterion, left, amount, larger_reals(weight, floor))
            right = finish(
                criterion, right, whole_amount - amount, larger_reals(whole_weight - weight, floor)
            )
            store_reals(weights + slot * LANES + lane, weight)
            if coarse:
                bound, before = before + right + alone, left
                if Criterion is SquaredError:
                    path = sqrt_reals(path * alone)
                if Criterion is Gini or Criterion is SquaredError:
                    path = path_bound(t.node, &edge, left + right, weight, path)
                    bound = smaller_reals(bound, path)
                store_reals(bounds + slot * LANES + lane, bound)
                best_bound = larger_reals(bound, best_bound)

            score = pick_reals(last, slot_number, left + right, never)
            if limited:
                store_reals(sizes + slot * LANES + lane, size)
                score = require(score, size, t.node.total[<int>SIZE], t.node.problem.min_size)
                score = require(score, weight, t.node.weight, t.node.problem.min_weight)
                if Criterion is Poisson:
                    score = require(score, amount, totals[0], rounding() * totals[0])
            best_slot = pick_reals(score, to_beat, slot_number, best_slot)
            best_score = pick_reals(score, to_beat, score, best_score)
            to_beat = pick_reals(score, to_beat, score + tolerance, to_beat)
            slot_number += 1.0
        store_reals(t.each.best_score + lane, best_score)
        store_reals(t.each.best_slot + lane, best_slot)
        store_reals(t.each.best_bound + lane, best_bound)


cdef inline reals path_bound(
    NodeSums node, Edge* edge, reals score, reals weight, reals path
) noexcept nogil:
    """A bound on the SQUARES score inside a slot. `edge` moves from the slot's start to its end,
    where the cut has this score and weight.

    Let A be the sum, left of a cut, of weight times (target - the node's mean), and w its weight
    out of W. The cut gains |A|^2 / spread, with spread = w (W - w) / W. Entry by entry, A walks a
    path of at most the given length from one edge to the other, so |A| stays under half of the
    two edges' |A| and that length together. The spread is concave, so it is least at an edge.
    """
    cdef double whole = node.weight
    cdef reals spread = larger_reals(weight * (whole - weight) * (1 / whole), all_reals(0))
    cdef reals gain = larger_reals(score - (node.score - node.tolerance), all_reals(0))
    cdef reals distance = sqrt_reals(gain * spread), reach = edge.distance + path + distance
    cdef reals least = smaller_reals(edge.spread, spread)
    edge.distance, edge.spread = distance, spread
    # Where an edge has next to no weight on one side, rounding hides the spread.
    return pick_reals(
        least, all_reals(1e-6 * whole), node.score + 0.250001 * reach * reach / least,
        all_reals(INFINITY),
    )


cdef inline reals require(reals score, reals left, double whole, double least) noexcept nogil:
    """The score, or -inf where either branch has less than `least`."""
    cdef reals right = all_reals(whole) - left
    return pick_reals(
        all_reals(least), pick_reals(left, right, right, left), all_reals(-INFINITY), score
    )


cdef inline void write_last_slots(TableScan t) noexcept nogil:
    cdef int32_t last[LANES]
    cdef keys slot, high
    cdef Py_ssize_t i
    cdef int lane
    for lane from 0 <= lane < LANES by KEYS:
        slot, high = all_keys(1), load_keys(t.each.high + lane)
        if t.mapping == SHIFTED:
            slot = (high - load_keys(t.each.low + lane)) >> load_keys(t.each.shift + lane)
        elif t.mapping == COUNTED:
            slot = all_keys(0)
            for i in range(t.node.n):
                slot -= is_above(high, load_keys(&t.key[i * LANES + lane]))
        store_keys(last + lane, slot)
    for lane in range(LANES):
        t.each.last_slot[lane] = last[lane]
