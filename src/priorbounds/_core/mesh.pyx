"""A batch of lines, each covered from end to end by elements, and the weights of their nodes."""

import numpy as np
from numpy.polynomial import legendre

from libc.math cimport (
    INFINITY, NAN, fabs, floor, isfinite, isnan, log, nextafter, tanh
)
from libc.stdlib cimport free, realloc

from priorbounds._core.pieces cimport reach, span, ulp


# Mass this far under a line's top, in logs, is nothing even when times the square of any float.
cdef double DEAD = 1500
# Integers are summed one by one in runs shorter than this, which have no room for a rule.
cdef double SHORTEST_RULE = 512

cdef double[2][NODES] RULE


cdef void set_rule():
    top = legendre.Legendre.basis(NODES - 1)
    inner = top.deriv().roots()
    inner -= top.deriv()(inner) / top.deriv(2)(inner)
    nodes = np.concatenate([[-1], (inner - inner[::-1]) / 2, [1]])
    weights = 1 / top(nodes) ** 2
    for j in range(NODES):
        RULE[0][j], RULE[1][j] = (1 + nodes[j]) / 2, weights[j] / weights.sum()


set_rule()


cdef const double* lobatto(int row) noexcept nogil:
    """The nodes (row 0) and weights (row 1) of the rule on [0, 1]."""
    return RULE[row]


cdef class Mesh:
    """Nodes `x`, sorted by `line` and place. Line i has those from `starts[i]` to `starts[i + 1]`.

    `origin` gives each node's index in the probes or the mesh that this was made from, or -1.
    `share` is its share of its cell's width, and NaN where a cell of integers needs a rule.
    """

    def __dealloc__(self):
        free(self.elements)

    cdef const Piece* piece(self, const Element* element) noexcept:
        return <const Piece*>&self.piece_ends[element.piece, 0]

    cdef bint counts(self, const Element* element) noexcept:
        """Whether an element is a sum over integers that float64 can tell apart."""
        return self.integer and max(fabs(element.a), fabs(element.b)) < 2.0 ** 52

    cdef Mesh blank(self):
        cdef Mesh mesh = Mesh.__new__(Mesh)
        mesh.piece_ends, mesh.integer, mesh.lines = self.piece_ends, self.integer, self.lines
        return mesh

    cdef int copy(self, const Element* element) except -1:
        """Append an element whose nodes have been evaluated already."""
        cdef void* grown
        if self.size == self.capacity:
            grown = realloc(self.elements, (2 * self.size + 64) * sizeof(Element))
            if grown == NULL:
                raise MemoryError("There is not enough memory for the quadrature's cells.")
            self.elements, self.capacity = <Element*>grown, 2 * self.size + 64
        self.elements[self.size] = element[0]
        self.elements[self.size].origin = element.first
        self.size += 1
        return 0

    cdef int push(self, const Element* like, Kind kind, double a, double b) except -1:
        """Append a new element, on the same line and piece as another."""
        cdef Element new = Element(a, b, -1, -1, NODES, like.line, like.piece, kind)
        if kind == GAP:
            new.count = 2
        elif self.counts(&new) and b - a < SHORTEST_RULE:
            new.kind, new.count = EXACT, <int>(b - a)
        return self.copy(&new)

    cdef Mesh finish(self):
        cdef Py_ssize_t i, j, n = 0
        cdef Element* e
        for i in range(self.size):
            self.elements[i].first, n = n, n + self.elements[i].count
        self.x, self.share = np.empty((2, n))
        self.line, self.origin = np.empty((2, n), np.intp)
        self.firsts, self.element_line = np.empty((2, self.size), np.intp)
        self.starts = np.zeros(self.lines + 1, np.intp)
        cdef double[::1] x = self.x
        cdef Py_ssize_t[::1] line = self.line, origin = self.origin, starts = self.starts
        cdef Py_ssize_t[::1] firsts = self.firsts, element_line = self.element_line
        self.xs, self.shares = x, self.share
        for i in range(self.size):
            e = &self.elements[i]
            firsts[i], element_line[i], starts[e.line + 1] = e.first, e.line, e.first + e.count
            for j in range(e.count):
                line[e.first + j], origin[e.first + j] = e.line, e.origin + j if e.origin >= 0 else -1
            place(e, self.counts(e), &x[e.first], &self.shares[e.first])
        return self

    def gaps_within(self, double widest):
        """Which elements are gaps no wider than this in s, where floats are dense enough for cells."""
        flags = np.zeros(self.size, bool)
        cdef unsigned char[::1] out = flags.view(np.uint8)
        cdef Py_ssize_t i
        cdef const Element* e
        for i in range(self.size):
            e = &self.elements[i]
            out[i] = e.kind == GAP and span(self.piece(e), e.a, e.b) < widest and (
                reach(self.piece(e), e.a) > 2.0 ** 22 * ulp(e.a)
            )
        return flags

    def inside_ends(self):
        """Which elements are neither an end nor one of the two that show its power law."""
        flags = np.ones(self.size + 4, bool)
        cdef unsigned char[::1] out = flags.view(np.uint8)
        cdef Py_ssize_t i, j
        for i in range(self.size):
            for j in range(3 if self.elements[i].kind >= LOW_END else 0):
                out[i + 2 + (j if self.elements[i].kind == LOW_END else -j)] = False
        return flags[2 : self.size + 2]

    def log_weights(self, const double[::1] f):
        """The log weight of each node under the log density `f`, which sets the gaps' powers.

        An end has the weight of one unit of s, which the caller divides by its rate of decay.
        """
        weights = np.empty(self.xs.shape[0])
        cdef double[::1] out = weights
        cdef double[NODES] logs
        cdef double width, half, scale
        cdef Py_ssize_t i, j
        cdef const Element* e
        for j in range(NODES):
            logs[j] = log(RULE[1][j])
        for i in range(self.size):
            e = &self.elements[i]
            if e.kind == CELL:
                scale = log(e.b - e.a)
                for j in range(NODES):
                    out[e.first + j] = scale + (
                        log(self.shares[e.first + j]) if self.counts(e) else logs[j]
                    )
                continue
            for j in range(e.first, e.first + e.count):
                out[j] = 0 if e.kind == EXACT else log(reach(self.piece(e), self.xs[j]))
            if e.kind == GAP:
                # The integral of exp(height), with height straight in s, over the sum of its ends.
                width = span(self.piece(e), e.a, e.b)
                half = fabs(f[e.first + 1] + out[e.first + 1] - f[e.first] - out[e.first]) / 2
                scale = log(width / 2 * (tanh(half) / half if 1e-8 < half < 1e300 else 1))
                out[e.first], out[e.first + 1] = out[e.first] + scale, out[e.first + 1] + scale
        return weights

    def ends(self):
        """For each end of each piece: its node, and +1 if it is a high end or -1 if a low one."""
        found = np.empty((2, self.size), np.intp)
        cdef Py_ssize_t[:, ::1] out = found
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            if self.elements[i].kind >= LOW_END:
                out[0, count], out[1, count] = self.elements[i].first, 1 if self.elements[i].kind == HIGH_END else -1
                count += 1
        return found[:, :count]

    def last_three(self, const double[::1] values):
        """For each end, the last three element boundaries, well apart, where `values` is not NaN.

        Returns their nodes, outermost first, and an array of log(dx / ds) at each and the two
        distances in s between them. A piece with too few repeats its last, at distance NaN.
        """
        cdef Py_ssize_t i, j, node, here, step, count = 0, taken
        nodes, measures = np.empty((self.size, 3), np.intp), np.empty((self.size, 5))
        cdef Py_ssize_t[:, ::1] at = nodes
        cdef double[:, ::1] out = measures
        cdef const Element* end
        cdef const Element* e
        for i in range(self.size):
            end = &self.elements[i]
            if end.kind < LOW_END:
                continue
            step, taken, node = 1 if end.kind == LOW_END else -1, 0, end.first
            j = i + step
            while taken < 3 and 0 <= j < self.size and self.elements[j].kind < LOW_END:
                e = &self.elements[j]
                if e.piece != end.piece or e.line != end.line:
                    break
                here = e.first if step > 0 else e.first + e.count - 1
                if not isnan(values[here]) and (taken == 0 or apart(self, end, node, here) > 0.5):
                    node = at[count, taken] = here
                    taken += 1
                j += step
            for j in range(3):
                at[count, j] = at[count, j] if j < taken else node
                out[count, j] = log(reach(self.piece(end), self.xs[at[count, j]]))
            for j in range(2):
                out[count, 3 + j] = (
                    apart(self, end, at[count, j], at[count, j + 1]) if j + 1 < taken else NAN
                )
            count += 1
        return nodes[:count], measures[:count]

    def gathered(self, Mesh other, const Py_ssize_t[::1] lines):
        """The mesh of the given lines, with those of `other` numbered on from these, as are its
        nodes in `origin`."""
        cdef Mesh source, mesh = self.blank()
        cdef Py_ssize_t[::1] bounds = np.concatenate([
            np.searchsorted(self.element_line, np.arange(self.lines)),
            self.size + np.searchsorted(other.element_line, np.arange(other.lines + 1)),
        ])
        cdef Py_ssize_t i, j
        cdef Element element
        mesh.lines = lines.shape[0]
        for i in range(mesh.lines):
            source = self if lines[i] < self.lines else other
            for j in range(bounds[lines[i]], bounds[lines[i] + 1]):
                element = source.elements[j if lines[i] < self.lines else j - self.size]
                element.line = i
                element.first += 0 if lines[i] < self.lines else self.xs.shape[0]
                mesh.copy(&element)
        return mesh.finish()


cdef inline double apart(Mesh mesh, const Element* e, Py_ssize_t i, Py_ssize_t j) noexcept:
    return span(mesh.piece(e), min(mesh.xs[i], mesh.xs[j]), max(mesh.xs[i], mesh.xs[j]))


cdef void place(const Element* e, bint counts, double* x, double* share) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(e.count):
        if e.kind != CELL:
            x[j], share[j] = e.b if e.kind == GAP and j else e.a + j, 1
        elif counts:
            x[j], share[j] = e.a + floor((e.b - 1 - e.a) * RULE[0][j] + 0.5), NAN
        else:
            x[j], share[j] = e.a + (e.b - e.a) * RULE[0][j], RULE[1][j]
    if e.kind == CELL and not counts:  # a jump at the very end then belongs to neither cell
        x[0], x[NODES - 1] = nextafter(e.a, e.b), nextafter(e.b, e.a)


def from_probes(
    const double[:, ::1] pieces, bint integer, Py_ssize_t lines, const Py_ssize_t[::1] group,
    const double[::1] x, const double[:, ::1] f,
):
    """The mesh whose gaps join probes, as `next_probes` has them. A dead run is one gap."""
    cdef Mesh mesh = Mesh.__new__(Mesh)
    cdef Py_ssize_t i, j, m, start = 0, end, n = x.shape[0], count = pieces.shape[0], last
    cdef double[:, ::1] tops = np.full((f.shape[0], lines), -INFINITY)
    cdef unsigned char[::1] live = np.zeros(n + 1, np.uint8)
    cdef Element e
    mesh.piece_ends, mesh.integer, mesh.lines = pieces, integer, lines
    for m in range(f.shape[0]):
        for i in range(n):
            tops[m, group[i] // count] = max(tops[m, group[i] // count], f[m, i])
        for i in range(n):  # a density is within 700 of its mass per unit of s
            live[i] |= f[m, i] > tops[m, group[i] // count] - DEAD
    while start < n:
        end = start + 1
        while end < n and group[end] == group[start]:
            end += 1
        e = Element(x[start], x[start], start, -1, 1, group[start] // count, group[start] % count, EXACT)
        if end - start > 2 and not (integer and isfinite(mesh.piece(&e).low)):
            e.kind = LOW_END
            mesh.copy(&e)
        last = start
        for j in range(start + 1, end):
            if live[j - 1] or live[j] or live[j + 1] or j - start < 4 or end - j < 5:
                e.kind, e.a, e.b, e.count, e.first = GAP, x[last], x[j], 2, last
                if integer and x[j] - x[last] == 1:
                    e.kind, e.count = EXACT, 1
                mesh.copy(&e)
                last = j
        e.kind, e.a, e.b, e.count, e.first = HIGH_END, x[last], x[last], 1, last
        if end - start <= 2 or (integer and isfinite(mesh.piece(&e).high)):
            e.kind = EXACT
        mesh.copy(&e)
        start = end
    mesh.finish()
    cdef Py_ssize_t[::1] origin = mesh.origin
    for i in range(mesh.size):  # a gap's second probe is the next element's first
        if mesh.elements[i].kind == GAP:
            origin[mesh.elements[i].first + 1] = mesh.elements[i + 1].origin
    return mesh
