cdef enum:
    X, LOG_REACH, WIDTH, F  # of a table. There is a row of log densities for each measure

cdef class Probes:
    cdef const double[:, ::1] pieces
    cdef Py_ssize_t[::1] firsts
    cdef double[:, ::1] rows
    cdef unsigned char[::1] settled
    cdef readonly object starts, table
    cdef readonly Py_ssize_t lines, measures, longest
    cdef readonly bint integer

    cdef int hold(self, object starts, object table) except -1
    cdef Py_ssize_t first_of(self, Py_ssize_t line) noexcept nogil
    cdef Py_ssize_t propose(self, Py_ssize_t group, double* new) noexcept nogil
