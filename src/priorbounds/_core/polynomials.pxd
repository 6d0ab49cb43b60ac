cdef enum:
    MOST = 128  # nodes on a panel
    NULLS = 4  # the last coefficients, which estimate the error

cdef struct Integral:
    double total, error

cdef class Rule:
    cdef const double[::1] nodes, signs, shares
    cdef const double[:, ::1] matrix  # gives the integral up to each node, and then the NULLS
    cdef const double[:, ::1] series  # gives the coefficients
    cdef int n
    cdef readonly object weights

    cdef void interpolator(self, double z, double* out) noexcept nogil
    cdef void integrate(
        self, const double* terms, int rows, Py_ssize_t step, double spy, Integral* out
    ) noexcept nogil
