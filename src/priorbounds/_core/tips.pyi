from priorbounds._core.mesh import Mesh
from priorbounds._types import Array, Indices

def beyond_tips(mesh: Mesh, switch: Array, problem: Indices) -> tuple[Indices, Array]: ...
