from priorbounds._types import Array

class Rule:
    weights: Array
    def __init__(self, n: int) -> None: ...
