"""Find the mass: where to probe a log density next, until no peak can hide between probes."""

from libc.math cimport INFINITY, floor, isfinite, sqrt

from priorbounds._core.pieces cimport between, reach, ulp


cdef enum:
    MAX_PEAKS = 12  # gaps searched in one piece in one round

cdef double RISE = 1.5  # a gap is searched if the log density could rise this much inside it
cdef double RING = 0.65  # around a peak, a gap is at most this share of its distance from it


cdef inline void propose(Run* p, double x) noexcept nogil:
    """Insert a new probe among the others, in order."""
    cdef Py_ssize_t place = p.count
    if p.count < MAX_NEW and p.x[0] < x < p.x[p.n - 1]:
        x = floor(x + 0.5) if p.integer else x
        while place > 0 and p.new[place - 1] > x:
            p.new[place], place = p.new[place - 1], place - 1
        p.new[place], p.count = x, p.count + 1


cdef inline double least_gap(const Run* p, double x) noexcept nogil:
    return max(64 * ulp(x), 1.0 if p.integer else 0.0)


cdef inline double carried(
    const Run* p, Py_ssize_t inner, Py_ssize_t side, double unseen
) noexcept nogil:
    """The height reached across the gap on one `side` of a probe, at the slope on its other side.

    Peaks are concave in s or in x, so both are tried. An `unseen` rise is added to the slope.
    """
    cdef Py_ssize_t outer = inner - side, far = inner + side
    if outer < 0 or outer >= p.n or p.height[inner] == -INFINITY:
        return INFINITY
    cdef double in_s = (p.height[inner] - p.height[outer]) * (
        p.width[min(inner, far)] / p.width[min(inner, outer)]
    )
    cdef double in_x = (p.f[inner] - p.f[outer] + unseen) * (
        (p.x[far] - p.x[inner]) / (p.x[inner] - p.x[outer])
    )
    return p.height[inner] + max(in_s, in_x)


cdef inline bint falling(
    const Run* p, Py_ssize_t inner, Py_ssize_t side, double rounding
) noexcept nogil:
    """Whether the probe on one side is the higher, so that no slope is `carried` up from it."""
    cdef Py_ssize_t outer = inner + side
    return 0 <= outer < p.n and p.height[outer] >= p.height[inner] > -INFINITY and (
        p.f[outer] - p.f[inner] >= rounding * (rounding > 1e-9)
    )


cdef bint may_hide_peak(const Run* p, Py_ssize_t j) noexcept nogil:
    """A log-concave peak in gap j lies under the lines through the probes on either side."""
    cdef double top = max(p.height[j], p.height[j + 1]), rounding = 1e-15 * abs(top)
    if falling(p, j, -1, rounding) or falling(p, j + 1, 1, rounding):
        return False
    if top == -INFINITY or p.x[j + 1] - p.x[j] <= least_gap(p, p.x[j]):
        return False
    if (j == 0 and top == p.height[0]) or (j == p.n - 2 and top == p.height[j + 1]):
        return False  # still rising at the end of the piece
    top += RISE + 100 * rounding
    # Far under a peak, its slope is lost in rounding. So one side may have the benefit of that.
    if carried(p, j, 1, 0) > top:
        return carried(p, j + 1, -1, rounding * (rounding > 1e-9)) > top
    return rounding > 1e-9 and carried(p, j + 1, -1, 0) > top and carried(p, j, 1, rounding) > top


cdef double parabola(const Run* p, Py_ssize_t j, double* vertex) noexcept nogil:
    """The sd of the normal through probe j and its neighbours, and its mode; 0 if there is none."""
    if j < 1 or j > p.n - 2:
        return 0
    cdef double left = p.x[j] - p.x[j - 1], right = p.x[j + 1] - p.x[j]
    cdef double rise = (p.f[j] - p.f[j - 1]), fall = (p.f[j] - p.f[j + 1]) * (left / right)
    if not (isfinite(rise + fall) and rise + fall > 0):
        return 0
    vertex[0] = p.x[j] + (rise * right - fall * left) / (2 * (rise + fall))
    return left * sqrt((1 + right / left) / (2 * (rise + fall)))


cdef void zoom(Run* p, Py_ssize_t j) noexcept nogil:
    """Cut a gap evenly, and try the peak that a parabola foresees."""
    cdef double vertex = 0, sd = parabola(p, j + (p.height[j + 1] > p.height[j]), &vertex)
    cdef int i
    for i in range(1, 7):
        propose(p, between(p.piece, p.x[j], p.x[j + 1], i / 7.0))
    if 0 < 8 * sd < p.x[j + 1] - p.x[j] and p.x[j] < vertex < p.x[j + 1]:
        for i in range(-2, 3):
            propose(p, vertex + i * max(sd, least_gap(p, vertex)))


cdef void ring(Run* p, Py_ssize_t peak) noexcept nogil:
    """Grade the gaps around a peak, so that one of like width nearby cannot hide in its tail."""
    cdef double vertex, sd = parabola(p, peak, &vertex), near, far
    cdef Py_ssize_t j, side
    if sd == 0:  # at a cliff
        sd = max(p.x[peak] - p.x[peak - 1], p.x[peak + 1] - p.x[peak])
    sd = max(sd, least_gap(p, p.x[peak]))
    for side in range(-1, 2, 2):
        j = peak
        while 0 <= j + side < p.n:
            near, far = side * (p.x[j] - p.x[peak]), side * (p.x[j + side] - p.x[peak])
            if near > reach(p.piece, p.x[peak]):
                break  # the first probes are as dense as this
            while far - near > 1.6 * max(sd, RING * near) and near < reach(p.piece, p.x[peak]):
                near += max(sd, RING * near)
                propose(p, p.x[peak] + side * near)
            j += side


cdef void search(Run* p) noexcept nogil:
    cdef Py_ssize_t j, i, lowest, found = 0
    cdef Py_ssize_t[MAX_PEAKS] gaps
    cdef double[MAX_PEAKS] tops
    cdef double top = -INFINITY
    for j in range(p.n):
        p.height[j] = p.f[j] + p.log_reach[j]
        top = max(top, p.height[j])
    for j in range(p.n - 1):
        if not may_hide_peak(p, j):
            continue
        lowest = found
        if found == MAX_PEAKS:
            lowest = 0
            for i in range(found):
                lowest = i if tops[i] < tops[lowest] else lowest
        if lowest == found or max(p.height[j], p.height[j + 1]) > tops[lowest]:
            gaps[lowest], tops[lowest] = j, max(p.height[j], p.height[j + 1])
            found += lowest == found
    for i in range(found):
        zoom(p, gaps[i])
    # Where heights have no digits left, every ring would find new peaks in their rounding.
    for j in range(1, p.n - 1 if found == 0 and abs(top) < 1e13 else 0):
        if p.height[j - 1] < p.height[j] >= p.height[j + 1] and p.height[j] > top - 40:
            ring(p, j)
