from priorbounds._core.newton cimport Root, Sums
from priorbounds._core.operands cimport Operand


cdef struct LongRow:
    const Operand* operands  # b, c, l and u
    Py_ssize_t row
    int threads
    bint out_of_memory

cdef void tally_long(void* row, const double* cut, Sums* sums) noexcept nogil
cdef void solve_long(LongRow* row, double k, Root* roots) noexcept nogil
