"""Closely spaced places on a line, and what their log densities show."""

import numpy as np

from libc.math cimport INFINITY, fabs, log


cdef Py_ssize_t count_under(
    const double[::1] offsets, double centre, double scale, double end, bint or_at
) noexcept:
    cdef Py_ssize_t middle, low = 0, high = offsets.shape[0]
    cdef double x
    while low < high:
        middle = (low + high) // 2
        x = centre + scale * offsets[middle]
        low, high = (middle + 1, high) if x < end or (or_at and x == end) else (low, middle)
    return low


def places(const double[::1] offsets, double centre, double scale, double low, double high):
    """Those of centre + scale * offsets, which rise, that lie strictly between two ends."""
    cdef Py_ssize_t j, start = count_under(offsets, centre, scale, low, True)
    found = np.empty(max(count_under(offsets, centre, scale, high, False) - start, 0))
    cdef double[::1] out = found
    cdef const double* chosen = &offsets[0] + start
    for j in range(out.shape[0]):
        out[j] = centre + scale * chosen[j]
    return found


def one_peak(const double[::1] x, const double[:, ::1] rows, double negligible, double sharp):
    """Whether each row rises to one peak and falls from it, wherever a step has some log mass.

    The peak may stand no more than `sharp` above its neighbours.
    """
    cdef Py_ssize_t row, j, top, n = x.shape[0]
    cdef const double* f
    for row in range(rows.shape[0]):
        f, top = &rows[row, 0], 0
        while top < n - 1 and not (
            f[top + 1] < f[top] and f[top] + log(x[top + 1] - x[top]) > negligible
        ):
            top += 1
        for j in range(top, n - 1):
            if f[j + 1] > f[j] and f[j + 1] + log(x[j + 1] - x[j]) > negligible:
                return False
        if 0 < top < n - 1 and f[top] - min(f[top - 1], f[top + 1]) > sharp:
            return False
    return rows.shape[0] > 0 and fabs(negligible) < INFINITY
