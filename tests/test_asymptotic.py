import json
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest

from priorbounds.asymptotic import deltas, gamma

ROWS = json.loads((Path(__file__).parent / "reference" / "tables.json").read_text())["rows"]


def test_the_tables():
    rows = [row for row in ROWS if row["k"] != 1.000000001]  # that decimal is no float
    k = [row["k"] for row in rows]
    for name, found in zip(("gamma", "delta1", "delta2"), (gamma(k), *deltas(k)), strict=True):
        assert found == pytest.approx([row[name] for row in rows], rel=1e-12, abs=0)


@pytest.mark.parametrize("k", [1 + 2**-40, 1 + 1e-9, 1.001, 37, 1e5, 3e11, 1e16])
def test_the_papers_equations_in_high_precision(k):
    with mp.workdps(60):
        big = mp.mpf(k)

        def spread(c):
            return lambda d: d * mp.npdf(d) + (d * d - 1) * (mp.ncdf(d) - c)

        equations = (
            lambda g: big * g - (big - 1) * (mp.npdf(g) + g * mp.ncdf(g)),
            spread((big - 2) / (2 * big - 2)),
            spread((2 * big - 1) / (2 * big - 2)),
        )
        for equation, found in zip(equations, (gamma(k), *deltas(k)), strict=True):
            below, above = (equation(mp.mpf(found) * (1 + s * mp.mpf("1e-12"))) for s in (-1, 1))
            assert below * above < 0


def test_shapes_limits_and_bad_k():
    assert gamma(np.full((2, 3), 2)).shape == (2, 3)
    assert (gamma(np.inf), deltas(np.inf)) == (np.inf, (0, np.inf))
    with pytest.raises(ValueError, match="at least 1"):
        gamma([2, 0.5])
