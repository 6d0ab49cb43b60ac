from priorbounds._core.pieces cimport Piece


cdef enum:
    NODES = 21  # of a cell

cdef enum Kind:
    GAP  # two probes, and a power law between them
    CELL  # a Gauss-Lobatto rule. Its nodes reach its ends, so that no jump can slip between cells
    EXACT  # an atom, or consecutive integers
    LOW_END  # one probe, and a power law from there to the end of the piece
    HIGH_END

cdef struct Element:
    double a, b  # on integers, b itself belongs to the next element
    Py_ssize_t first, origin  # its first node, here and in what it was made from; -1 if new
    int count, line, piece
    Kind kind
    double width  # of a gap, in s
    double log_reach[2]  # log(dx / ds) at a and b

cdef class Mesh:
    cdef Element* elements
    cdef Py_ssize_t capacity
    cdef const double[:, ::1] piece_ends
    cdef const double[::1] xs
    cdef double[::1] shares
    cdef readonly Py_ssize_t size, lines
    cdef readonly bint integer
    cdef readonly object x, share, line, origin, starts, firsts, element_line, ends

    cdef const Piece* piece(self, const Element* element) noexcept
    cdef bint counts(self, const Element* element) noexcept
    cdef Mesh blank(self)
    cdef int push(self, const Element* like, Kind kind, double a, double b) except -1
    cdef int copy(self, const Element* element) except -1
    cdef Mesh finish(self)
    cdef int last_nodes(
        self, Py_ssize_t end, const double* values, int most, Py_ssize_t* nodes
    ) noexcept

cdef const double* lobatto(int row) noexcept nogil
