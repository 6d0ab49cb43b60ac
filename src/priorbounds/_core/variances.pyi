from priorbounds._types import Array

def variances(
    x: Array, l: Array | None, u: Array | None, k: float, means: Array, out: Array
) -> None: ...
