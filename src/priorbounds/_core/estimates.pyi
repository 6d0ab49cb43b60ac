from priorbounds._core.mesh import Mesh
from priorbounds._types import Array, Indices

def errors(mesh: Mesh, terms: Array, f: Array, problem: Indices, totals: Array) -> Array: ...
