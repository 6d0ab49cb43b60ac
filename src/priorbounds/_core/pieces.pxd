# A line is cut into pieces at its support's ends, at 0 and at hints. Far from the mass, and near
# the ends of a piece, densities are close to powers, so a piece has a coordinate s in which
# powers are straight lines: the log of the distance from its end, or the logit between its ends.

from libc.math cimport INFINITY, exp, fabs, log, log1p
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef struct Piece:
    double low, high  # at least one is finite; on integers they lie just outside the piece


cdef inline double ulp(double x) noexcept nogil:
    cdef uint64_t bits
    cdef double size = fabs(x), following
    memcpy(&bits, &size, 8)
    bits += 1
    memcpy(&following, &bits, 8)
    return following - size


cdef inline double reach(const Piece* piece, double x) noexcept nogil:
    """dx / ds, which is about the distance to the nearer end."""
    cdef double near = min(x - piece.low, piece.high - x), far = max(x - piece.low, piece.high - x)
    return near / (1 + near / far)


cdef inline double log_ratio(double width, double near) noexcept nogil:
    if near == INFINITY:
        return 0
    return log1p(width / near) if width < 1e100 * near else log(width) - log(near)


cdef inline double span(const Piece* piece, double a, double b) noexcept nogil:
    """s(b) - s(a), for a < b, to full precision however close they are."""
    return log_ratio(b - a, a - piece.low) + log_ratio(b - a, piece.high - b)


cdef inline double apart(const Piece* piece, double x, double y) noexcept nogil:
    return span(piece, min(x, y), max(x, y))


cdef inline double between(const Piece* piece, double a, double b, double share) noexcept nogil:
    """The point about `share` of the way from a to b in s."""
    if span(piece, a, b) < 0.5:
        return a + share * (b - a)
    if a - piece.low < piece.high - b:
        return piece.low + exp((1 - share) * log(a - piece.low) + share * log(b - piece.low))
    return piece.high - exp((1 - share) * log(piece.high - a) + share * log(piece.high - b))


cdef inline double width_of(const Piece* piece, double a, double b, double rise) noexcept nogil:
    """`span`, given the `rise` in log reach, which is as good on a piece that has one end."""
    if fabs(rise) < 1e-3 or piece.high - piece.low < INFINITY:
        return span(piece, a, b)
    return fabs(rise)
