"""How a density falls towards the ends of a mesh, and the weights of the nodes, which follow."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, log, tanh

from priorbounds._core.mesh cimport CELL, EXACT, GAP, LOW_END, NODES, Element, Mesh, lobatto
from priorbounds._core.pieces cimport apart, reach, ulp


cdef enum:  # as in integrate.lines.Verdict
    FINITE, UNDETERMINED, INFINITE

cdef enum:
    RUNGS = 9

cdef struct Decay:
    Py_ssize_t node, verdict
    double rate

cdef double[NODES] LOG_SHARES
for _node in range(NODES):
    LOG_SHARES[_node] = log(lobatto(1)[_node])


cdef Decay decay_at(Mesh mesh, Py_ssize_t end, const double* f, double noise) noexcept:
    """The rate is that of the mass per unit of log distance: zero for 1 / t, at 0 or infinity."""
    cdef const Element* e = &mesh.elements[end]
    cdef Py_ssize_t[3] nodes
    cdef double[3] heights
    cdef int i, taken = mesh.last_nodes(end, f, 3, nodes)
    cdef double x = mesh.xs[nodes[0]]
    if taken < 2 or f[nodes[0]] == -INFINITY:
        return Decay(nodes[0], FINITE, NAN)
    for i in range(taken):
        heights[i] = f[nodes[i]] + log(reach(mesh.piece(e), mesh.xs[nodes[i]]))
    cdef double width = apart(mesh.piece(e), x, mesh.xs[nodes[1]])
    cdef double rate = (heights[1] - heights[0]) / width, before = rate
    cdef double earlier = width
    if taken == 3 and heights[2] > -INFINITY:
        earlier = apart(mesh.piece(e), mesh.xs[nodes[1]], mesh.xs[nodes[2]])
        before = (heights[2] - heights[1]) / earlier
    cdef double rounding = 2e-15 * fabs(heights[0])
    if (rounding > 1e-2 and heights[0] < 0) or rate == -INFINITY or before > 1e6:
        return Decay(nodes[0], FINITE, rate)  # it has fallen past where it has any digits
    cdef double slack = 1e-9 + (4 * noise + rounding + 2 * ulp(x) / reach(mesh.piece(e), x)) / width
    cdef bint level = rate <= slack or rate < min(1e-4, 0.3 * (before - rate))
    # A rate that is still changing may yet change sign, as that of 1 / (t log t) tends to 0.
    # But past 1e154 squares overflow, and a sum may lose its heaviest term in one step.
    cdef bint lost = rate > 0.5 and reach(mesh.piece(e), x) > 1e154
    cdef bint turning = (rate + 3 * (rate - before) > 0) != (rate > 0) and not lost
    if level and not (turning and rate < -0.05):
        return Decay(nodes[0], INFINITE, rate)
    # Under 1 / (t log^a t), 1 / rate grows by 1 / a for each unit of s, and the mass needs a > 1.
    cdef bint fading = before - rate > 0.3 * (width + earlier) * rate * fabs(before) + 1e-3 * slack
    return Decay(nodes[0], UNDETERMINED if level or turning or fading else FINITE, rate)


def verdicts(Mesh mesh, const double[::1] f, const double[::1] noise):
    """For each end: the outermost node at which a log density is not NaN, and the verdict there."""
    found = np.empty_like(mesh.ends)
    cdef Py_ssize_t[:, ::1] out = found
    cdef Py_ssize_t i, end = 0
    cdef Decay decay
    for i in range(mesh.size):
        if mesh.elements[i].kind >= LOW_END:
            decay = decay_at(mesh, i, &f[0], noise[mesh.elements[i].line])
            out[0, end], out[1, end], end = decay.node, decay.verdict, end + 1
    return found


def last_values(Mesh mesh, const double[::1] values):
    """From each end inwards: the last values that are not NaN, and how far back in s each lies.

    Those two are shaped (rung, end), and padded with NaN. Last is how far out in s the first is.
    """
    found, depths = np.full((2, RUNGS, mesh.ends.shape[1]), np.nan), np.empty(mesh.ends.shape[1])
    cdef double[:, :, ::1] out = found
    cdef double[::1] depth = depths
    cdef Py_ssize_t[RUNGS] nodes
    cdef Py_ssize_t i, j, end = 0
    cdef const Element* e
    for i in range(mesh.size):
        e = &mesh.elements[i]
        if e.kind >= LOW_END:
            for j in range(max(mesh.last_nodes(i, &values[0], RUNGS, nodes), 1)):
                out[0, j, end] = values[nodes[j]]
                out[1, j, end] = apart(mesh.piece(e), mesh.xs[nodes[0]], mesh.xs[nodes[j]])
            depth[end], end = fabs(log(reach(mesh.piece(e), mesh.xs[nodes[0]]))), end + 1
    return found[0], found[1], depths


cdef void weigh(Mesh mesh, const Element* e, const double* f, double* out) noexcept:
    """The log weights of an element. A gap's follow the power law of `f`, from its first node."""
    cdef double half, scale = log(e.b - e.a) if e.kind == CELL else 0
    cdef int j
    if e.kind == GAP:  # the integral of exp(height), with height straight in s, over its two ends
        half = fabs(f[1] + e.log_reach[1] - f[0] - e.log_reach[0]) / 2
        scale = log(e.width / 2 * (
            1 if not 1e-8 < half < 1e300 else 1 / half if half > 19 else tanh(half) / half
        ))
    for j in range(e.count):
        if e.kind == CELL:
            out[j] = scale + (log(mesh.shares[e.first + j]) if mesh.counts(e) else LOG_SHARES[j])
        else:
            out[j] = 0 if e.kind == EXACT else scale + e.log_reach[j]


def weights(Mesh mesh, const double[:, ::1] f, const double[::1] noise):
    """For each row of log densities: the nodes' log weights, and the verdict on each line.

    An end stands for all the mass beyond it, or for one unit of s if that is infinite.
    """
    found, by_line = np.empty((f.shape[0], f.shape[1])), np.zeros((f.shape[0], mesh.lines), np.intp)
    cdef double[:, ::1] out = found
    cdef Py_ssize_t[:, ::1] worst = by_line
    cdef Py_ssize_t i, j, m, top = f.shape[0] - 1
    cdef const Element* e
    cdef Decay decay
    for i in range(mesh.size):
        e = &mesh.elements[i]
        weigh(mesh, e, &f[top, e.first], &out[top, e.first])
        for j in range(e.first, e.first + e.count if top else 0):
            out[0, j] = out[top, j]
        for m in range(f.shape[0] if e.kind >= LOW_END else 0):
            decay = decay_at(mesh, i, &f[m, 0], noise[e.line])
            worst[m, e.line] = max(worst[m, e.line], decay.verdict)
            if decay.verdict != INFINITE and 0 < decay.rate < INFINITY:
                out[m, e.first] -= log(decay.rate)
    return found, by_line
