"""Theorem 4.1: the least t with U((b - tc)+) <= L((tc - b)+), and its mirror image.

The difference of the two sides is convex and falling in t, so Newton's step from any t lands
on Q(b) / Q(c) of a member, at or under the bound, and the steps rise to it in a few passes.
"""

from libc.math cimport INFINITY, NAN, isfinite, nextafter
from libc.string cimport memset

from priorbounds._core.runtime cimport PB_BLOCK, leaves

# The rounding allowed for in a step, as a share of the mean absolute gain.
cdef double SLACK = 2.0 ** -46
# Each step quarters the product of gap and slope, so float64 has room for no more than this.
cdef int MAX_PASSES = 4000


cdef inline void compensated(double* total, double* lost, double term) noexcept nogil:
    cdef double before = total[0]
    term += lost[0]
    total[0] = before + term
    lost[0] = term - (total[0] - before)


cdef void add(Sums* sums, int side, const pb_tally* tally) noexcept nogil:
    compensated(&sums.side[side].gain, &sums.lost[side].gain, tally.gain)
    compensated(&sums.side[side].loss, &sums.lost[side].loss, tally.loss)
    compensated(&sums.side[side].up, &sums.lost[side].up, tally.up)
    compensated(&sums.side[side].down, &sums.lost[side].down, tally.down)


cdef void add_block(
    Sums* sums, const pb_points* points, const double* cut, pb_near* near
) noexcept nogil:
    """Tally at most PB_BLOCK points. Weights out of order make the sums NaN."""
    cdef pb_tally[2] block
    if not leaves().tally(points, cut, block, near):
        block[0].loss = block[1].loss = NAN
    add(sums, 0, &block[0])
    add(sums, 1, &block[1])


cdef inline const double* after(const double* values, Py_ssize_t count) noexcept nogil:
    return values + count if values != NULL else NULL


cdef void tally_points(void* context, const double* cut, Sums* sums) noexcept nogil:
    """The `Tallier` of a `pb_points` of any length."""
    cdef const pb_points* points = <const pb_points*>context
    cdef pb_points block
    cdef Py_ssize_t start = 0
    while start < points.n:
        block.b, block.c = points.b + start, after(points.c, start)
        block.l, block.u = after(points.l, start), after(points.u, start)
        block.n = min(<Py_ssize_t>PB_BLOCK, points.n - start)
        add_block(sums, &block, cut, NULL)
        start += block.n


cdef void step(
    Root* root, double sign, const pb_tally* tally, double k, double tolerance
) noexcept nogil:
    """Advance one side, written for the upper bound of sign * b.

    A step can stall an ulp under a heavy atom and look converged. So the next cut is put just
    past the step, and the search ends only when a cut is seen to lie at or beyond the bound.
    """
    cdef double t = sign * root.cut, excess = tally.gain - tally.loss / k
    cdef double slope = tally.up + tally.down / k, size = tally.gain + tally.loss / k
    cdef double newton = t + excess / slope, slack = max(SLACK, tolerance) * (size / slope)
    root.size = size
    if not (slope > 0 and isfinite(slope) and isfinite(newton + slack)):
        root.cut, root.done = NAN, True
    elif excess <= 0 and newton >= t - 2 * slack:
        root.cut, root.slope, root.done = sign * newton, slope, True
    elif excess <= 0 and (root.slack <= 16 * slack or t == nextafter(root.best, INFINITY)):
        root.cut, root.done = sign * max(root.best, newton), True
    else:
        root.best, root.slack, root.slope = newton, slack, slope
        t = newton + slack
        root.cut = sign * (t if t > newton else nextafter(newton, INFINITY))


cdef void solve(
    Tallier tallier, void* context, double k, Root* roots, double tolerance=0
) noexcept nogil:
    """Find both bounds, from the cuts in `roots`. The tallies' l is divided by k.

    They are exact but for rounding, or within a `tolerance` of the mean absolute gain.
    """
    cdef Sums sums
    cdef double[2] cut
    cdef int side, _
    for side in range(2):
        roots[side].best, roots[side].slack, roots[side].done = NAN, INFINITY, False
    for _ in range(MAX_PASSES):
        cut[0], cut[1] = roots[0].cut, roots[1].cut
        memset(&sums, 0, sizeof(sums))
        tallier(context, cut, &sums)
        for side in range(2):
            if not roots[side].done:
                step(&roots[side], 2 * side - 1, &sums.side[side], k, tolerance)
        if roots[0].done and roots[1].done:
            return
    roots[0].cut = roots[1].cut = NAN
