from priorbounds._core.pieces cimport Piece


cdef enum:
    MAX_NEW = 1024  # probes added to one piece in one round

cdef struct Run:
    # The probes of one piece of one line, under one measure.
    const Piece* piece
    const double* x
    const double* log_reach
    const double* width  # in s, from each probe to the next
    const double* f
    double* height  # the log mass per unit of s
    Py_ssize_t n
    double* new
    Py_ssize_t count
    bint integer

cdef void search(Run* p) noexcept nogil
