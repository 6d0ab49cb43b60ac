"""Follow regions of a plane from one inner line to the next, as far as their tips.

Towards its tip a region gets narrower than a line's nodes, and no error shows what is lost. But
it lies within the last chord that a line has seen, so the next lines are given nodes there.
"""

import numpy as np

from libc.math cimport isnan

from priorbounds._core.mesh cimport NODES, Mesh


cdef Py_ssize_t after(const double* x, Py_ssize_t low, Py_ssize_t high, double place) noexcept:
    """The first node from low to high that lies past a place."""
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if x[middle] > place:
            high = middle
        else:
            low = middle + 1
    return low


cdef inline bint changes(const double* switch, Py_ssize_t j) noexcept:
    return (switch[j] > 0) != (switch[j - 1] > 0) and not isnan(switch[j] + switch[j - 1])


cdef bint shows(const double* switch, Py_ssize_t low, Py_ssize_t high, bint positive) noexcept:
    while low < high and not (switch[low] > 0 if positive else switch[low] <= 0):
        low += 1
    return low < high


def beyond_tips(Mesh mesh, const double[::1] switch, const Py_ssize_t[::1] problem):
    """Places, and the rising nodes before them, that bracket each chord on the lines that lack it.

    A chord is a run of nodes where `switch` has one sign, between nodes where it has the other.
    """
    cdef const Py_ssize_t[::1] starts = mesh.starts
    cdef Py_ssize_t[::1] counts = np.zeros(mesh.lines, np.intp)
    cdef const double* x = &mesh.xs[0]
    cdef const double* s = &switch[0]
    cdef Py_ssize_t line, other, j, first, low, high, step
    cdef double place
    for line in range(mesh.lines):
        for j in range(starts[line] + 1, starts[line + 1]):
            counts[line] += changes(s, j)
    found = []
    for line in range(mesh.lines):
        first = -1  # the node before the run
        for j in range(starts[line] + 1, starts[line + 1] if counts[line] > 1 else 0):
            if not changes(s, j):
                first = -1 if isnan(s[j]) else first
                continue
            for step in range(-1, 2 if first >= 0 else -1, 2):
                other = line + step
                while 0 <= other < mesh.lines and abs(other - line) <= NODES:
                    if problem[other] != problem[line] or counts[other] > counts[line] - 2:
                        break
                    low = after(x, starts[other], starts[other + 1], x[first])
                    high = after(x, low, starts[other + 1], x[j])
                    if shows(s, low, high, s[j - 1] > 0):
                        break
                    if high - low < NODES // 2 and starts[other] < low < starts[other + 1]:
                        for place in (x[first], x[first + 1] / 2 + x[j - 1] / 2, x[j]):
                            found.append((after(x, low, high, place) - 1, place))
                    other += step
            first = j - 1
    nodes, places = np.array(sorted(found)).reshape(-1, 2).T
    return nodes.astype(np.intp), places.copy()
