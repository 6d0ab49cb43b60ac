from priorbounds._types import Array

def ratio_roots(
    b: Array,
    c: Array | None,
    l: Array | None,
    u: Array | None,
    row_axes: int,
    k: float,
    shift: float | None,
    least_size: float,
    out: Array,
) -> bool: ...
def signed_sums(
    b: Array, l: Array | None, u: Array | None, row_axes: int, shift: float | None, out: Array
) -> None: ...
