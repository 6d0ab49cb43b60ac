from priorbounds._core.probes cimport Probes


cdef double weigh(Probes probes, Py_ssize_t line, int measure, double* masses) noexcept nogil
