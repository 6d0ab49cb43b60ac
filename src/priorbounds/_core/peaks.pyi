from priorbounds._types import Array, Indices, Mask

def next_probes(
    pieces: Array, integer: bool, group: Indices, x: Array, f: Array, active: Mask
) -> tuple[Indices, Indices, Array]: ...
