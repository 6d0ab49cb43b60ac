import numpy as np
import pytest

import priorbounds as pb


def error(draws, bet=None):
    return pb.from_draws(draws, k=2).mean(bet).upper_error


def test_chains_from_one_seed_count_once():
    x = np.random.default_rng(0).normal(size=(2, 20_000))
    assert error(x[[0, 0, 0, 0]]) == pytest.approx(error(x[0]), rel=0.1)
    # Three copies of one chain and one of another have weights 3/4 and 1/4.
    assert error(x[[0, 1, 0, 0]]) == pytest.approx(error(x[0]) * (10 / 16) ** 0.5, rel=0.1)


@pytest.mark.parametrize(("proposed", "digits"), [(400, 17), (3000, 5)])
def test_errors_cover_after_resampling(proposed, digits):
    rng, covered = np.random.default_rng(1), []
    for _ in range(200):
        x = 1.3 * rng.normal(size=(proposed, 2))
        weights = np.exp(np.square(x).sum(axis=1) * (1.3**-2 - 1) / 2)
        drawn = rng.choice(x.round(digits), 4000, p=weights / weights.sum())
        found = pb.from_draws(drawn[None], k=2).mean()
        covered += list(np.abs(found.upper - pb.asymptotic.gamma(2)) < 1.96 * found.upper_error)
    assert 0.92 < np.mean(covered) < 0.98


def repeating():
    rng = np.random.default_rng(2)
    state, other = rng.integers(40, size=(2, 4000))
    grid, values = np.linspace(0.01, 1, 40), rng.normal(size=(2, 40))
    return {
        "a grid": {"x": grid[state], "y": np.sin(3 * grid[state])},
        "a lattice": {"x": grid[state], "y": grid[other]},
        "a count": {"x": values[0, state], "y": values[1, state], "n": state},
        "rounding": dict(zip("xy", rng.normal(size=(2, 4000)).round(2), strict=True)),
        "rejections": dict(zip("xy", rng.normal(size=(2, 1000)).repeat(4, axis=1), strict=True)),
    }


@pytest.mark.parametrize("kind", repeating())
def test_other_repeats_are_no_copies(kind):
    draws = repeating()[kind]
    assert error(draws, "x") == error(draws["x"])


def test_constant_entries_do_not_make_chains_twins():
    factor = np.random.default_rng(3).normal(size=(4, 1000, 2, 2))
    factor[..., 0, :] = 1, 0
    assert error({"L": factor}, "L[1,0]") == error(factor[..., 1, 0])
