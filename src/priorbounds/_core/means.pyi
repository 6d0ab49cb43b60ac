from priorbounds._core.panels import Panels
from priorbounds._types import Array, Mask

class Solution:
    about: Array
    def __init__(
        self, top: Panels, inner: Panels, bets: Array, power: int, k: float, rtol: float
    ) -> None: ...
    def judge(self, outside: Array, misfit: float, table: Array, good: Mask) -> bool: ...
