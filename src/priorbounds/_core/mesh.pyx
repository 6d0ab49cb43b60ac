"""A batch of lines, each covered from end to end by elements, and the weights of their nodes."""

import numpy as np
from numpy.polynomial import legendre

from libc.math cimport INFINITY, NAN, fabs, floor, isfinite, isnan, log
from libc.stdlib cimport free, realloc

from priorbounds._core.pieces cimport apart, reach, ulp, width_of


# Mass this far under a line's top, in logs, is nothing even when times the square of any float.
cdef double DEAD = 1500
# Integers are summed one by one in runs shorter than this, which have no room for a rule.
cdef double SHORTEST_RULE = 512

cdef double[2][NODES] RULE


cdef void set_rule():
    top = legendre.Legendre.basis(NODES - 1)
    inner = top.deriv().roots().real
    inner -= top.deriv()(inner) / top.deriv(2)(inner)
    nodes = np.concatenate([[-1], (inner - inner[::-1]) / 2, [1]])
    weights = 1 / top(nodes) ** 2
    for j in range(NODES):
        RULE[0][j], RULE[1][j] = (1 + nodes[j]) / 2, weights[j] / weights.sum()


set_rule()


cdef const double* lobatto(int row) noexcept nogil:
    """The nodes (row 0) and weights (row 1) of the rule on [0, 1]."""
    return RULE[row]


cdef Element element_of(
    Kind kind, int line, int piece, double a, double b, Py_ssize_t first, int count
) noexcept:
    cdef Element e
    e.a, e.b, e.first, e.origin, e.count = a, b, first, -1, count
    e.line, e.piece, e.kind = line, piece, kind
    e.width = e.log_reach[0] = e.log_reach[1] = NAN
    return e


cdef void measure(Element* e, const Piece* piece) noexcept:
    e.log_reach[0], e.log_reach[1] = log(reach(piece, e.a)), log(reach(piece, e.b))
    e.width = width_of(piece, e.a, e.b, e.log_reach[1] - e.log_reach[0]) if e.kind == GAP else 0


cdef class Mesh:
    """Nodes `x`, sorted by `line` and place. Line i has those from `starts[i]` to `starts[i + 1]`.

    `origin` gives each node's index in the probes or the mesh that this was made from, or -1.
    `share` is its share of its cell's width, and NaN where a cell of integers needs a rule.
    `ends` has the node of each end of each piece, and +1 if that is a high end or -1 if a low one.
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
        if element.kind != CELL and element.kind != EXACT and isnan(element.width):
            measure(&self.elements[self.size], self.piece(element))
        self.size += 1
        return 0

    cdef int push(self, const Element* like, Kind kind, double a, double b) except -1:
        """Append a new element, on the same line and piece as another."""
        cdef Element new = element_of(kind, like.line, like.piece, a, b, -1, NODES)
        if kind == GAP:
            new.count = 2
        elif self.counts(&new) and b - a < SHORTEST_RULE:
            new.kind, new.count = EXACT, <int>(b - a)
        return self.copy(&new)

    cdef Mesh finish(self):
        cdef Py_ssize_t i, j, n = 0, ends = 0, size = self.size
        cdef Element* e
        for i in range(size):
            self.elements[i].first, n = n, n + self.elements[i].count
            ends += self.elements[i].kind >= LOW_END
        # Two allocations hold all the arrays, since small meshes are made often.
        reals, indices = np.empty(2 * n), np.empty(2 * (n + size + ends) + self.lines + 1, np.intp)
        cdef double[::1] x = reals
        cdef Py_ssize_t[::1] view = indices
        cdef Py_ssize_t* at = &view[0]
        cdef Py_ssize_t ends_at = 2 * (n + size), starts_at = ends_at + 2 * ends, end = ends_at
        self.x, self.share, self.xs, self.shares = reals[:n], reals[n:], x[:n], x[n:]
        self.line, self.origin = indices[:n], indices[n : 2 * n]
        self.firsts = indices[2 * n : 2 * n + size]
        self.element_line = indices[2 * n + size : ends_at]
        self.ends, self.starts = indices[ends_at:starts_at].reshape(2, ends), indices[starts_at:]
        at[starts_at] = 0
        for i in range(size):
            e = &self.elements[i]
            at[2 * n + i], at[2 * n + size + i] = e.first, e.line
            at[starts_at + e.line + 1] = e.first + e.count
            for j in range(e.count):
                at[e.first + j], at[n + e.first + j] = e.line, e.origin + j if e.origin >= 0 else -1
            if e.kind >= LOW_END:
                at[end], at[end + ends], end = e.first, 1 if e.kind == HIGH_END else -1, end + 1
            place(e, self.counts(e), &x[e.first], &x[n + e.first])
        return self

    cdef int last_nodes(
        self, Py_ssize_t end, const double* values, int most, Py_ssize_t* nodes
    ) noexcept:
        """From an end inwards, some boundaries well apart at which `values` is not NaN.

        After the third, they are apart by a tenth of their log reach.
        """
        cdef const Element* first = &self.elements[end]
        cdef Py_ssize_t step = 1 if first.kind == LOW_END else -1, i = end + step, here
        cdef const Element* e
        cdef int taken = 0
        cdef double least = 0.5
        nodes[0] = first.first
        while taken < most and 0 <= i < self.size and self.elements[i].kind < LOW_END:
            e = &self.elements[i]
            if e.piece != first.piece or e.line != first.line:
                break
            here = e.first if step > 0 else e.first + e.count - 1
            if not isnan(values[here]) and (
                taken == 0 or apart(self.piece(e), self.xs[nodes[taken - 1]], self.xs[here]) > least
            ):
                nodes[taken], taken = here, taken + 1
                if taken >= 3:
                    least = max(0.5, fabs(log(reach(self.piece(e), self.xs[here]))) / 10)
            i += step
        return taken

    def gaps_within(self, double widest):
        """The gaps no wider than this in s, where floats are dense enough for cells."""
        flags = np.zeros(self.size, bool)
        cdef unsigned char[::1] out = flags.view(np.uint8)
        cdef Py_ssize_t i
        cdef const Element* e
        for i in range(self.size):
            e = &self.elements[i]
            out[i] = e.kind == GAP and e.width < widest and (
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
        x[0], x[NODES - 1] = e.a + ulp(e.a), e.b - ulp(e.b)


def from_probes(
    const double[:, ::1] pieces, bint integer, Py_ssize_t lines, const Py_ssize_t[::1] group,
    const double[::1] x, const double[:, ::1] f,
):
    """The mesh whose gaps join probes, as `Probes` has them. A dead run is one gap."""
    cdef Mesh mesh = Mesh.__new__(Mesh)
    cdef Py_ssize_t i, j, m, start = 0, end, n = x.shape[0], count = pieces.shape[0], last
    cdef double[:, ::1] tops = np.full((f.shape[0], lines), -INFINITY)
    cdef unsigned char[::1] live = np.zeros(n + 1, np.uint8)
    cdef Element e
    mesh.piece_ends, mesh.integer, mesh.lines = pieces, integer, lines
    for m in range(f.shape[0]):
        for i in range(n):
            tops[m, group[i] // count] = max(tops[m, group[i] // count], f[m, i])
    for i in range(n):  # U matters wherever it is not far under the top of L, if L has one
        m = 0 if tops[0, group[i] // count] > -INFINITY else f.shape[0] - 1
        live[i] = f[f.shape[0] - 1, i] > tops[m, group[i] // count] - DEAD
    while start < n:
        end = start + 1
        while end < n and group[end] == group[start]:
            end += 1
        e = element_of(
            EXACT, group[start] // count, group[start] % count, x[start], x[start], start, 1
        )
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
