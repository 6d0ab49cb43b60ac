cdef extern from "leaves.h" nogil:
    enum:
        PB_BLOCK, PB_SERIES, PB_POINTS, PB_OBSERVATIONS

    ctypedef struct pb_points:
        const double* b
        const double* c
        const double* l
        const double* u
        Py_ssize_t n

    ctypedef struct pb_tally:
        double gain, loss, up, down

    ctypedef struct pb_near:
        double width[2]
        double* to[4]
        Py_ssize_t count

    ctypedef struct pb_moments:
        double mass, first, second

    ctypedef struct pb_terms:
        double largest, total, count, heaviest

    ctypedef struct pb_product:
        double mantissa
        long long exponent

    ctypedef struct pb_regression:
        const double* design
        const double* y
        const double* log_y
        Py_ssize_t columns

    ctypedef struct pb_leaves:
        const char* name
        int (*tally)(const pb_points*, const double*, pb_tally*, pb_near*) noexcept nogil
        pb_moments (*moments)(const double*, const double*, Py_ssize_t, double) noexcept nogil
        pb_terms (*terms)(const double*, double, const double*, Py_ssize_t, double*) noexcept nogil
        void (*exp)(const double*, double, Py_ssize_t, double*) noexcept nogil
        void (*transpose)(
            const double*, Py_ssize_t, Py_ssize_t, Py_ssize_t, double*, Py_ssize_t
        ) noexcept nogil
        void (*product)(const double*, int, int, const double*, double*) noexcept nogil
        void (*barycentric)(const double*, const double*, int, double, double*) noexcept nogil
        void (*chebyshev)(const double*, int, double*) noexcept nogil
        void (*student_t)(
            const double*, Py_ssize_t, double, double, Py_ssize_t, pb_product*
        ) noexcept nogil
        void (*regression)(
            const pb_regression*, Py_ssize_t, Py_ssize_t, const double*, double*
        ) noexcept nogil

    const pb_leaves* pb_supported(int index)


# One of `count` independent jobs. `scratch` belongs to the thread that runs it.
ctypedef int (*Job)(void* context, Py_ssize_t index, double* scratch) noexcept nogil

cdef const pb_leaves* leaves() noexcept nogil
cdef int threads_for(double work) noexcept nogil
cdef int run_jobs(
    Job job, void* context, Py_ssize_t count, Py_ssize_t scratch, int threads
) noexcept nogil
cdef int run_rows(
    Job job, void* context, Py_ssize_t count, Py_ssize_t scratch, double work
) except -1


cdef inline const double* row_of(const double[:, ::1] rows, Py_ssize_t row) noexcept nogil:
    """A row of weights: null where there are none, and the only one where rows share it."""
    if rows is None:
        return NULL
    return &rows[row if rows.shape[0] > 1 else 0, 0]
