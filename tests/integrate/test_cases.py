import numpy as np
import pytest
from cases import CASES, Problem


@pytest.mark.parametrize("name", CASES)
def test_reference_case(name):
    Problem(CASES[name]).check()


@pytest.mark.parametrize("name", CASES)
def test_reference_case_shifted_and_rescaled(name):
    """Shifts stay within 30 scales: beyond, float64 cannot hold some cases to their tolerance."""
    case, rng = CASES[name], np.random.default_rng(list(name.encode()))
    for _ in range(1 if case["support"][1:] else 3):
        scale = np.ones(2) if case["discrete"] else 10 ** rng.uniform(-8, 8, 2)
        shift = scale * rng.uniform(-30, 30, 2)
        Problem(case, np.round(shift) if case["discrete"] else shift, scale).check()
