from priorbounds._core.polynomials cimport Rule
from priorbounds._core.probes cimport Probes


cdef struct Panel:
    double pole, rate
    double shrink, stretch  # 1 over the first node's distance from the pole, and 1 / rate

cdef struct Line:
    Py_ssize_t number, edges[2]
    double log_mass, quartiles[3], spy
    Panel panels[2]

cdef class Panels:
    cdef Probes probes
    cdef Rule rule
    cdef double share
    cdef Line* notes
    cdef double[:, :, ::1] nodes  # x and dx / dz
    cdef double[:, :, ::1] weighed
    cdef readonly object lines, x, jacobian, densities

    cdef int cover(self, Py_ssize_t i, double* masses) noexcept nogil
    cdef void panel(self, Py_ssize_t i, int side, double edge) noexcept nogil
    cdef bint agrees(self, Py_ssize_t i, int measure, const double* f) noexcept nogil
    cdef double missed(
        self, int measure, int side, const double* x, const double* f, Py_ssize_t count
    ) noexcept nogil
