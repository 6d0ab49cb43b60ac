"""The error of each element of a mesh in a sum over its nodes."""

import numpy as np

from libc.math cimport INFINITY, exp, fabs, isfinite, log

from priorbounds._core.mesh cimport CELL, EXACT, GAP, LOW_END, NODES, Element, Mesh, lobatto
from priorbounds._core.pieces cimport reach


cdef double[4][NODES] NULL_RULES


cdef void null_rules(const double* x, const double* share, double (*out)[NODES]) noexcept nogil:
    """Rules that take weighted terms to about their polynomial's last four coefficients."""
    cdef double[NODES] t
    cdef double total = 0
    cdef int i, j
    for j in range(NODES):
        t[j] = 2 * (x[j] - x[0]) / (x[NODES - 1] - x[0]) - 1
    for j in range(NODES):
        out[0][j] = 1
        for i in range(NODES):
            out[0][j] /= t[j] - t[i] if i != j else 1
        total += fabs(out[0][j])
    for j in range(NODES):
        out[0][j] /= total * share[j]
        out[1][j] = out[0][j] * t[j]
        for i in range(2, 4):
            out[i][j] = 2 * t[j] * out[i - 1][j] - out[i - 2][j]


null_rules(lobatto(0), lobatto(1), NULL_RULES)


cdef double cell_error(const double* terms, double (*rules)[NODES]) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]
    cdef int j, m
    for j in range(NODES):
        for m in range(4):
            sums[m] += rules[m][j] * terms[j]
    cdef double last = fabs(sums[0]) + fabs(sums[1]), before = fabs(sums[2]) + fabs(sums[3])
    return 4 * (last if last < 0.1 * before else last + before)


cdef double slope(Mesh mesh, Py_ssize_t i, const double* masses) noexcept:
    """The slope in s of the log of what a gap's weights were applied to; inf if it has none."""
    cdef const Element* e = &mesh.elements[i]
    if e.kind != GAP or not masses[e.first + 1] / masses[e.first] > 0:
        return INFINITY
    return log(masses[e.first + 1] / masses[e.first]) / e.width


cdef inline double rise(const Element* gap, const double* f) noexcept:
    return f[gap.first + 1] + gap.log_reach[1] - f[gap.first] - gap.log_reach[0]


cdef double gap_error(Mesh mesh, Py_ssize_t i, const double* terms, const double* f) noexcept:
    """A gap is exact if its terms follow the same power as `f` does there and next door."""
    cdef const Element* e = &mesh.elements[i]
    cdef double size = max(fabs(terms[e.first]), fabs(terms[e.first + 1]))
    if size == 0:
        return 0
    cdef double drop = rise(e, f), own = slope(mesh, i, terms), bend = 0
    cdef double doubt = fabs(own * e.width - drop)
    cdef Py_ssize_t j, neighbours = 0
    for j in range(max(i - 1, 0), min(i + 2, mesh.size) if doubt < 4 else 0):
        if j != i and mesh.elements[j].kind == GAP and mesh.elements[j].piece == e.piece:
            bend = max(bend, fabs(rise(&mesh.elements[j], f) / mesh.elements[j].width - own))
            neighbours += 1
    doubt += bend * e.width
    if mesh.counts(e):
        doubt += 4 / reach(mesh.piece(e), e.a) + 4 / reach(mesh.piece(e), e.b)
    if not (neighbours and doubt < 4):
        doubt = 4
    # The weights shrink as 1 / drop, but a tail that falls ever faster holds its height at first.
    return size * doubt * (2 + fabs(drop) if fabs(drop) < 2e300 else 2)


cdef double slower(Mesh mesh, const Element* cell, const double* terms, const double* f) noexcept:
    """How many times more slowly than the mass the terms change across a cell, at least 1."""
    cdef Py_ssize_t last = cell.first + NODES - 1
    cdef double stretch = log(reach(mesh.piece(cell), cell.b) / reach(mesh.piece(cell), cell.a))
    cdef double times = (f[last] - f[cell.first] + stretch) / (
        log(terms[last] / terms[cell.first]) + stretch
    )
    return min(times, 1e6) if times > 1 and fabs(stretch) > 0.1 else 1


cdef double end_error(Mesh mesh, Py_ssize_t i, const double* terms, const double* f) noexcept:
    """An end is exact if its terms decay as `f` does, at a rate that has stopped changing."""
    cdef const Element* e = &mesh.elements[i]
    cdef Py_ssize_t step = 1 if e.kind == LOW_END else -1
    cdef const Element* gap = &mesh.elements[i + step]
    cdef double size = fabs(terms[e.first]), rate = step * slope(mesh, i + step, terms)
    if gap.kind == CELL and gap.piece == e.piece:
        return size * (2 * slower(mesh, gap, terms, f) - 0.5)
    if size == 0 or not (isfinite(rate) and gap.piece == e.piece):
        return size
    cdef double assumed = step * rise(gap, f) / gap.width
    if not isfinite(assumed):
        return size
    # The rate goes on drifting over the 1 / rate in s that holds the mass, however short a gap is.
    cdef double drift = fabs(step * slope(mesh, i + 2 * step, terms) - rate)
    drift = min(drift * max(1.0, 1 / fabs(rate * gap.width)), fabs(rate))
    return size * (2 * (fabs(assumed - rate) + drift) / rate if rate > 1e-6 else 1e6)


def errors(
    Mesh mesh, const double[::1] terms, const double[:, ::1] f, const Py_ssize_t[::1] problem,
    double[:, ::1] totals,
):
    """A bound on each element's error in the sum of `terms`.

    Negative terms were weighted for the first row of log densities `f`, and others for the last.
    The errors and the terms' sizes are added to the two rows of `totals` at each line's `problem`.
    """
    found = np.zeros(mesh.size)
    cdef double[::1] out = found
    cdef double[4][NODES] rules
    cdef Py_ssize_t i, j
    cdef double size
    cdef const Element* e
    for i in range(mesh.size):
        e = &mesh.elements[i]
        if e.kind == CELL and mesh.counts(e):
            null_rules(&mesh.xs[e.first], &mesh.shares[e.first], rules)
            out[i] = cell_error(&terms[e.first], rules)
        elif e.kind == CELL:
            out[i] = cell_error(&terms[e.first], NULL_RULES)
        elif e.kind == GAP:
            out[i] = gap_error(mesh, i, &terms[0], &f[f.shape[0] - 1, 0])
        elif e.kind != EXACT:
            out[i] = end_error(mesh, i, &terms[0], &f[(f.shape[0] - 1) * (terms[e.first] > 0), 0])
        size = 0
        for j in range(e.first, e.first + e.count):
            size += fabs(terms[j])
        totals[0, problem[e.line]] += out[i]
        totals[1, problem[e.line]] += size
    return found


def misfits(Mesh mesh, const double[::1] f, const double[::1] x, const double[::1] seen):
    """By how much the cells of a single line miss a density whose logs were seen at rising x."""
    found = np.zeros(x.shape[0])
    cdef double[::1] out = found
    cdef double[NODES] densities
    cdef double weight, total, value
    cdef Py_ssize_t i, j, place = 0
    cdef const Element* e
    for i in range(mesh.size):
        e = &mesh.elements[i]
        if e.kind != CELL or mesh.counts(e):
            continue
        for j in range(NODES):
            densities[j] = exp(f[e.first + j])
        while place < x.shape[0] and x[place] < e.b:
            total = value = 0
            for j in range(NODES if x[place] > e.a else 0):  # the barycentric formula
                weight = NULL_RULES[0][j] * mesh.shares[e.first + j] / (
                    (x[place] - e.a) / (e.b - e.a) - lobatto(0)[j] + 1e-100
                )
                total, value = total + weight, value + weight * densities[j]
            out[place] = fabs(value / total - exp(seen[place])) if total else 0
            place += 1
    return found
