from priorbounds._core.probes import Probes
from priorbounds._types import Array, Indices

def screen(probes: Probes) -> Array: ...
def log_masses(probes: Probes) -> Array: ...
def beyond(
    probes: Probes,
    lines: Indices,
    edges: Indices,
    values: Array,
    centre: Array,
    floor: Array,
    power: int,
) -> Array: ...
