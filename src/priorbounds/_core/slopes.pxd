from priorbounds._core.probes cimport Probes


cdef double weigh(Probes probes, Py_ssize_t line, int measure, double* masses) noexcept nogil
cdef double log_beyond(
    Probes probes, Py_ssize_t line, const Py_ssize_t* edges, const double* values, double centre,
    double floor, int power, double* scratch,
) noexcept nogil
