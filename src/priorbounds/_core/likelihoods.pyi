from priorbounds._types import Array, Indices

def extents(x: Array) -> Array: ...
def student_t(
    x: Array,
    blocks: Array,
    centre: Array,
    inverse: Array,
    first: Indices,
    end: Indices,
    exact: bool,
) -> Array: ...
def regression(design: Array, y: Array, log_y: Array | None, beta: Array) -> Array: ...
