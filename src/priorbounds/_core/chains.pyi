from priorbounds._types import Array, Indices

def chain_noise(
    gain: Array,
    l: Array | None,
    u: Array | None,
    k: float,
    base: Array | None,
    starts: Indices,
    out: Array,
) -> None: ...
def mixing(values: Array, starts: Indices, out: Array) -> None: ...
