from priorbounds._types import Array, Indices, Mask

class Mesh:
    size: int
    lines: int
    integer: bool
    x: Array
    share: Array
    line: Indices
    origin: Indices
    starts: Indices
    firsts: Indices
    element_line: Indices
    ends: Indices
    def gaps_within(self, widest: float) -> Mask: ...
    def inside_ends(self) -> Mask: ...
    def gathered(self, other: Mesh, lines: Indices) -> Mesh: ...

def from_probes(
    pieces: Array, integer: bool, lines: int, group: Indices, x: Array, f: Array
) -> Mesh: ...
