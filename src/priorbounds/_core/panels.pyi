from priorbounds._core.probes import Probes
from priorbounds._types import Array, Indices, Mask

class Panels:
    lines: Indices
    x: Array
    jacobian: Array
    edges: Indices
    rough: Array
    def __init__(self, probes: Probes, lines: Indices, z: Array, share: float) -> None: ...
    def located(self, x: Array) -> Array: ...
    def agree(self, f: Array) -> Mask: ...
