"""Solve a row too long for the cache, usually in one read of it.

A pilot of scattered points brackets each bound, and a larger sample of whole blocks narrows the
brackets. One pass sums what lies outside them and keeps the few points inside, and Newton's
method finishes on those exactly. If a bracket misses, or would hold too many points, plain
passes over the row take over.
"""

from libc.math cimport INFINITY, NAN, fabs, fmod, isfinite, isnan, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from priorbounds._core.newton cimport add, add_block, solve, tally_points
from priorbounds._core.operands cimport fetch, fetch_sample
from priorbounds._core.runtime cimport (
    PB_BLOCK, Job, leaves, pb_near, pb_points, pb_tally, run_jobs, threads_for
)


cdef extern from * nogil:
    """
    #define pb_claim(counter, amount) __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED)
    """
    Py_ssize_t pb_claim(Py_ssize_t* counter, Py_ssize_t amount)


cdef enum:
    CHUNK = 32 * PB_BLOCK  # points in a job; fixed, so that sums ignore the thread count
    FEWEST_BLOCKS = 24  # from which to judge the error of a sample of blocks
    PAD = 136  # so that arrays do not share cache sets

cdef double BRACKET_ERRORS = 3.5  # a bracket's half-width, in standard errors of the pilot
cdef double MAX_KEPT = 3e5  # a pass has room for this many points, or for
cdef double MAX_KEPT_SHARE = 0.08  # this share of a longer row

cdef struct Chunk:
    Sums sums
    pb_points kept

cdef struct Pass:
    LongRow* source
    Py_ssize_t count
    Chunk* chunks
    bint sampling  # one block from anywhere in each chunk, and not all of it
    double cut[2]
    double width[2]  # of the brackets about `cut`
    double trial[2]  # where the kept points are being tallied
    Sums outside
    double* store  # for the kept points; null if none are to be kept
    Py_ssize_t room, claimed


cdef inline const double** columns(pb_points* points) noexcept nogil:
    """b, c, l and u, in the order of the operands."""
    return <const double**>points


cdef pb_near nearness(const Pass* run, double* memory, Py_ssize_t step) noexcept nogil:
    cdef pb_near near
    cdef int i
    near.width[0], near.width[1], near.count = run.width[0], run.width[1], 0
    for i in range(4):
        near.to[i] = memory + i * step
    return near


cdef void keep(Pass* run, const pb_near* near, pb_points* kept) noexcept nogil:
    """Move points to the store, if it has room."""
    cdef Py_ssize_t place = pb_claim(&run.claimed, near.count)
    cdef int i
    if place + near.count > run.room:
        return
    kept.n = near.count
    for i in range(4):
        if run.source.operands[i].data != NULL:
            memcpy(run.store + place, near.to[i], kept.n * sizeof(double))
            columns(kept)[i] = run.store + place
            place += run.room


cdef int read_chunk(void* context, Py_ssize_t index, double* scratch) noexcept nogil:
    cdef Pass* run = <Pass*>context
    cdef const Operand* operands = run.source.operands
    cdef Py_ssize_t start = index * CHUNK, end = min(start + CHUNK, operands.points.size)
    cdef Chunk chunk
    cdef pb_points block
    cdef pb_near near
    cdef int i
    memset(&chunk, 0, sizeof(chunk))
    if run.sampling:  # the golden ratio scatters the blocks, so that periodic data cannot alias
        start += <Py_ssize_t>(fmod(index * 0.6180339887, 1) * (CHUNK - PB_BLOCK)) // 8 * 8
        end = min(end, start + PB_BLOCK)
    if run.store != NULL:
        near = nearness(run, scratch + 4 * PB_BLOCK, CHUNK + PAD)
    while start < end:
        block.n = min(<Py_ssize_t>PB_BLOCK, end - start)
        for i in range(4):
            columns(&block)[i] = fetch(
                &operands[i], run.source.row, start, block.n, scratch + i * PB_BLOCK
            )
        add_block(&chunk.sums, &block, run.cut, &near if run.store != NULL else NULL)
        start += block.n
    if run.store != NULL:
        keep(run, &near, &chunk.kept)
    run.chunks[index] = chunk
    return 0


cdef int tally_kept(void* context, Py_ssize_t index, double* _scratch) noexcept nogil:
    cdef Pass* run = <Pass*>context
    memset(&run.chunks[index].sums, 0, sizeof(Sums))
    tally_points(&run.chunks[index].kept, run.trial, &run.chunks[index].sums)
    return 0


cdef void over_chunks(
    Pass* run, Job job, Py_ssize_t scratch, Sums* sums, double values=INFINITY
) noexcept nogil:
    """Run a job on every chunk, and add their tallies to `sums` in order.

    One that reads few `values` stays on this thread: on busy cores, each meeting is slow.
    """
    cdef Py_ssize_t index
    if run_jobs(job, run, run.count, scratch, min(run.source.threads, threads_for(values))):
        run.source.out_of_memory = True
        sums.side[0].loss = sums.side[1].loss = NAN
        return
    for index in range(run.count):
        add(sums, 0, &run.chunks[index].sums.side[0])
        add(sums, 1, &run.chunks[index].sums.side[1])


cdef bint start_pass(Pass* run, LongRow* row) noexcept nogil:
    memset(run, 0, sizeof(Pass))
    run.source, run.count = row, (row.operands.points.size + CHUNK - 1) // CHUNK
    run.chunks = <Chunk*>malloc(run.count * sizeof(Chunk))
    row.out_of_memory |= run.chunks == NULL
    return run.chunks != NULL


cdef void tally_long(void* row, const double* cut, Sums* sums) noexcept nogil:
    """The `Tallier` that reads a whole `LongRow`."""
    cdef Pass run
    if start_pass(&run, <LongRow*>row):
        run.cut[0], run.cut[1] = cut[0], cut[1]
        over_chunks(&run, read_chunk, 4 * PB_BLOCK, sums)
        free(run.chunks)


cdef void tally_sifted(void* context, const double* cut, Sums* sums) noexcept nogil:
    """The `Tallier` of a row that has been sifted. It is exact for cuts inside the brackets."""
    cdef Pass* run = <Pass*>context
    cdef pb_tally outside
    cdef double moved
    cdef int side
    run.trial[0], run.trial[1] = cut[0], cut[1]
    over_chunks(run, tally_kept, 0, sums, run.claimed)
    for side in range(2):
        moved = (2 * side - 1) * (cut[side] - run.cut[side])
        outside = run.outside.side[side]
        outside.gain -= moved * outside.up
        outside.loss += moved * outside.down
        add(sums, side, &outside)


cdef double bracket(
    const pb_points* pilot, double k, int side, const Root* root, double* terms
) noexcept nogil:
    """Half the width of a bracket, from the spread of the influences h g / Q(c)."""
    cdef const double* upper = pilot.u if pilot.u != NULL else pilot.l
    cdef double gain, cut = root.cut, scale = (2 * side - 1) / root.size, share = 1 / k
    cdef Py_ssize_t i
    for i in range(pilot.n):
        gain = scale * (pilot.b[i] - cut * (pilot.c[i] if pilot.c != NULL else 1))
        terms[i] = (gain + fabs(gain)) * (upper[i] if upper != NULL else 1) + (
            share * (gain - fabs(gain)) * (pilot.l[i] if upper != NULL else 1)
        )
    cdef double spread = sqrt(leaves().moments(terms, NULL, pilot.n, 0).second) / 2
    return BRACKET_ERRORS * spread * (root.size / root.slope)


cdef void narrow(Pass* run, double k, Root* roots) noexcept nogil:
    """Take a Newton step on a block from each chunk, wherever that gives a narrower bracket.

    Its error comes from the differences between neighbouring blocks. Those are small in sorted
    data, and large where a block's points are so alike that the pilot is the better sample.
    """
    cdef Py_ssize_t index, blocks = run.source.operands.points.size // CHUNK
    cdef const pb_tally* tally
    cdef double excess, last = 0, total, slope, squares, move, width
    cdef Sums ignored
    cdef int side
    if blocks < FEWEST_BLOCKS:
        return
    memset(&ignored, 0, sizeof(Sums))
    run.sampling = True
    over_chunks(run, read_chunk, 4 * PB_BLOCK, &ignored, blocks * PB_BLOCK)
    run.sampling = False
    for side in range(0 if run.source.out_of_memory else 2):
        total = slope = squares = 0
        for index in range(run.count):
            tally = &run.chunks[index].sums.side[side]
            excess = (tally.gain - tally.loss / k) / roots[side].size
            total, slope = total + excess, slope + (tally.up + tally.down / k) / roots[side].size
            squares += (excess - last) ** 2 / 2 if index else 0
            last = excess
        move, width = (2 * side - 1) * total / slope, 1.2 * BRACKET_ERRORS * sqrt(squares) / slope
        if fabs(move) < run.width[side] and 0 < width < run.width[side]:
            roots[side].cut = run.cut[side] = run.cut[side] + move
            run.width[side] = max(width, run.width[side] / 32)


cdef double share_inside(pb_points pilot, const Pass* run) noexcept nogil:
    """The share of the pilot that lies in the brackets."""
    cdef Py_ssize_t total = pilot.n, inside = 0, left = pilot.n
    cdef double[4 * (PB_BLOCK + PAD)] memory
    cdef pb_tally[2] ignored
    cdef pb_near near
    cdef int i
    while left > 0:
        pilot.n, near = min(<Py_ssize_t>PB_BLOCK, left), nearness(run, memory, PB_BLOCK + PAD)
        leaves().tally(&pilot, run.cut, ignored, &near)
        inside, left = inside + near.count, left - pilot.n
        for i in range(4):
            columns(&pilot)[i] += pilot.n if columns(&pilot)[i] != NULL else 0
    return <double>inside / total


cdef double plan(Pass* run, Py_ssize_t size, double k, Root* roots) noexcept nogil:
    """Solve a pilot into `roots`, and bracket them. Returns the share of the row to allow for."""
    cdef const Operand* operands = run.source.operands
    cdef pb_points pilot
    cdef int i, side
    cdef bint usable = True
    cdef double share = 1
    cdef double* memory = <double*>malloc(5 * size * sizeof(double))
    if memory == NULL:
        return share
    pilot.n = size
    for i in range(4):
        columns(&pilot)[i] = NULL
        if operands[i].data != NULL:
            fetch_sample(&operands[i], run.source.row, size, memory + i * size)
            columns(&pilot)[i] = memory + i * size
    solve(tally_points, &pilot, k, roots)
    for side in range(2):
        run.cut[side] = roots[side].cut
        run.width[side] = bracket(&pilot, k, side, &roots[side], memory + 4 * size)
        usable &= isfinite(run.width[side]) and run.width[side] > 0
        if isnan(roots[side].cut):
            roots[side].cut = 0
    if usable:
        narrow(run, k, roots)
        share = 1.3 * share_inside(pilot, run) + 20.0 / size
    free(memory)
    return share


cdef bint sift(Pass* run, double k, Root* roots) noexcept nogil:
    """Read the row once and solve on what was kept. Returns whether the brackets held."""
    cdef bint inside = True
    cdef int side
    over_chunks(run, read_chunk, 4 * (PB_BLOCK + CHUNK + PAD), &run.outside)
    if run.claimed > run.room or run.source.out_of_memory:
        return False
    solve(tally_sifted, run, k, roots)
    for side in range(2):
        inside &= fabs(roots[side].cut - run.cut[side]) < 0.99 * run.width[side]
        if isnan(roots[side].cut):
            roots[side].cut = run.cut[side]
    return inside


cdef void solve_long(LongRow* row, double k, Root* roots) noexcept nogil:
    """Find both bounds, from the cuts in `roots`."""
    cdef Pass run
    cdef Py_ssize_t n = row.operands.points.size
    cdef Py_ssize_t size = <Py_ssize_t>(0.25 * (<double>n) ** (2.0 / 3))  # as costly as what's kept
    cdef double share = 1
    cdef int i, present = 0
    if not start_pass(&run, row):
        return
    for i in range(4):
        present += row.operands[i].data != NULL
    if n // CHUNK >= FEWEST_BLOCKS:  # the blocks usually do the work, so a small pilot is enough
        share = plan(&run, size // 4, k, roots)
    if share > MAX_KEPT_SHARE / 2:
        share = plan(&run, size, k, roots)
    run.room = <Py_ssize_t>(share * n)
    if share < 1 and run.room <= max(MAX_KEPT_SHARE * n, MAX_KEPT):
        run.store = <double*>malloc(present * run.room * sizeof(double))
    if run.store == NULL or not sift(&run, k, roots):
        solve(tally_long, row, k, roots)
    free(run.store)
    free(run.chunks)
