import numpy as np
import pytest
from scipy import stats

import priorbounds as pb


@pytest.mark.parametrize("shapes", [{}, {"upper": stats.t(3)}, {"lower": stats.lognorm(0.6)}])
def test_an_elicited_class_just_holds_the_ranges(shapes):
    ranges = {0.1: (1, 2), 0.5: (3, 4), 0.9: (5, 8)}
    low, high = pb.MeasureInterval.from_quantiles(ranges, **shapes).quantile(list(ranges))
    slack = np.concatenate([np.array([1, 3, 5]) - low, high - np.array([2, 4, 8])])
    assert -1e-8 < slack.min() < 0.01


def test_the_class_is_no_wider_than_one_known_to_hold_the_ranges():
    low, high = pb.MeasureInterval.around(stats.norm(7, 2), k=3).quantile([0.1, 0.5, 0.9])
    found = pb.MeasureInterval.from_quantiles(
        dict(zip([0.1, 0.5, 0.9], zip(low, high, strict=True), strict=True))
    )
    assert 1 < np.exp(pb.log_mass(found.upper).value) <= 3


@pytest.mark.parametrize(
    ("ranges", "shapes", "message"),
    [
        ({0.5: (1, 2)}, {}, "two or more"),
        ({0.1: (5, 6), 0.9: (1, 2)}, {}, "rise with them"),
        ({0.1: (-1, 0), 0.9: (1, 2)}, {"lower": stats.expon()}, "holds the ranges"),
        (
            {0.1: (0, 1), 0.9: (2, 3)},
            {"lower": stats.cauchy(), "upper": stats.norm()},
            "heavier tails",
        ),
    ],
)
def test_bad_ranges(ranges, shapes, message):
    with pytest.raises(ValueError, match=message):
        pb.MeasureInterval.from_quantiles(ranges, **shapes)


@pytest.mark.parametrize("scale", [1e-3, 0.04, 3e4])
@pytest.mark.parametrize(
    ("lower", "upper"),
    [(stats.laplace(), stats.logistic()), (stats.t(5), stats.t(3)), (stats.lognorm(0.6), None)],
)
def test_shapes_whose_tails_are_close(lower, upper, scale):
    ends = scale * np.array([[1, 2], [3, 4], [5, 8]])
    ranges = dict(zip([0.1, 0.5, 0.9], ends, strict=True))
    found = pb.MeasureInterval.from_quantiles(ranges, lower=lower, upper=upper)
    low, high = found.quantile(list(ranges))
    assert -1e-8 < np.min([ends[:, 0] - low, high - ends[:, 1]]) / scale < 0.01
