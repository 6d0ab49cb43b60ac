from priorbounds._core.runtime cimport pb_near, pb_points, pb_tally


cdef struct Sums:
    # Tallies of the lower side and the upper, and what rounding has taken from them.
    pb_tally side[2]
    pb_tally lost[2]

cdef struct Root:
    double cut  # where to tally next and, once `done`, the bound; NaN if the search failed
    double slope  # Q(c) of the extreme member
    double size  # Q|b - cut c|, by which a caller can tell underflow
    double best, slack
    bint done

# Tally some points at a cut for each side, adding to `sums`.
ctypedef void (*Tallier)(void* context, const double* cut, Sums* sums) noexcept nogil

cdef void add(Sums* sums, int side, const pb_tally* tally) noexcept nogil
cdef void add_block(
    Sums* sums, const pb_points* points, const double* cut, pb_near* near
) noexcept nogil
cdef void tally_points(void* points, const double* cut, Sums* sums) noexcept nogil
cdef void solve(
    Tallier tallier, void* context, double k, Root* roots, double tolerance=*
) noexcept nogil
