import numpy as np
import pytest

from priorbounds.butterflies import Survey

TRAPS = [(0, 0), (40, 0), (0, 90)]
REGULAR = Survey(TRAPS, (np.arange(3) + 10 * np.arange(3)[:, None]).ravel())
TRUTH = {"lifetime": 12.0, "sigma": 50.0, "radius": 12.0}
RANGES = {"sigma": (30, 80), "radius": (8, 18)}


@pytest.mark.parametrize("survey", [REGULAR, Survey(TRAPS, [0, 1, 3, 4.5, 9, 20])])
def test_the_likelihood_matches_brute_force(survey):
    """Chances of whole histories from one first capture, against simulated Brownian paths."""
    rng, n = np.random.default_rng(0), 1_500_000
    place = 12 * np.sqrt(rng.random(n)) * np.exp(2j * np.pi * rng.random(n))
    death, code = rng.exponential(12, n), np.zeros(n, int)
    for day in range(2, len(survey.days)):
        place += (
            50
            * np.sqrt(survey.days[day] - survey.days[day - 1])
            * rng.standard_normal(2 * n).view(complex)
        )
        for trap, (x, y) in enumerate(TRAPS):
            code += (
                4**day
                * (trap + 1)
                * ((abs(place - x - 1j * y) < 12) & (survey.days[day] - survey.days[1] < death))
            )
    for later in ([], [(2, 0)], [(2, 1)], [(3, 2)], [(5, 0)], [(2, 1), (3, 1)]):
        seen = np.count_nonzero(code == sum(4**day * (trap + 1) for day, trap in later))
        expected = n * np.exp(survey.likelihood([[(1, 0), *later]], **RANGES)(TRUTH)[0])
        assert abs(seen - expected) < 3.5 * np.sqrt(expected * (1 - expected / n))


def test_simulated_histories_favour_the_truth():
    likelihood = REGULAR.likelihood(REGULAR.simulate(20_000, **TRUTH, rng=1), **RANGES)
    for name, value in TRUTH.items():
        assert np.argmax(likelihood(TRUTH | {name: value * np.array([0.7, 1, 1.4])})) == 1
    assert likelihood(TRUTH | {"sigma": 10}) == -np.inf


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Survey(TRAPS, [2, 1]), "later than the last"),
        (lambda: Survey([1, 2], [1, 2]), r"\(x, y\)"),
        (lambda: REGULAR.likelihood([[(0, 0)]], sigma=(40, 80), radius=(8, 25)), "overlap"),
        (lambda: REGULAR.likelihood([[(0, 0)]], sigma=(15, 80), radius=(8, 18)), "past the limit"),
        (lambda: REGULAR.likelihood([[(3, 0), (2, 0)]], **RANGES), "rising days"),
        (lambda: REGULAR.likelihood([[(0, 3)]], **RANGES), "index of the trap"),
        (
            lambda: Survey(TRAPS, np.arange(1, 900) ** 1.5).likelihood([[(0, 0)]], **RANGES),
            "regular schedule",
        ),
    ],
)
def test_input_outside_the_limits(make, message):
    with pytest.raises(ValueError, match=message):
        make()
