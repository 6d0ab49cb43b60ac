import numpy as np
import pandas as pd
import pytest
import xarray as xr

import priorbounds as pb

RNG = np.random.default_rng(0)
MU, THETA = RNG.normal(size=(4, 500)), RNG.normal(size=(4, 500, 2))
EXPECTED = pb.from_draws({"mu": MU, "theta": THETA}, k=2).summary()


def frame():
    chain, draw = np.indices(MU.shape).reshape(2, -1)
    columns = {
        "mu": MU.ravel(),
        "theta[0]": THETA[..., 0].ravel(),
        "theta[1]": THETA[..., 1].ravel(),
    }
    return pd.DataFrame({"chain": chain, "draw": draw} | columns)


def dataset():
    theta = (("school", "draw", "chain"), THETA.T)
    return xr.Dataset({"mu": (("chain", "draw"), MU), "theta": theta})


@pytest.mark.parametrize(
    "draws",
    [
        frame(),
        frame().set_index(["chain", "draw"]),
        frame().sort_values(["draw", "chain"]),
        frame().drop(columns="chain"),
        frame().rename(columns={"chain": ".chain", "draw": ".iteration"}),
        {"mu": MU, "theta[1]": THETA[..., 1], "theta[0]": THETA[..., 0]},
        dataset(),
        xr.DataTree.from_dict({"posterior": dataset()}),
    ],
)
def test_containers_give_one_result(draws):
    pd.testing.assert_frame_equal(pb.from_draws(draws, k=2).summary(), EXPECTED)


def test_weights_follow_their_rows():
    mixed = frame().sort_values(["draw", "chain"])
    found = pb.from_draws(mixed, k=2, log_weights=mixed["mu"] / 4).mean("mu")
    assert found == pb.from_draws(MU, k=2, log_weights=MU / 4).mean()


def test_a_table_from_r_brings_its_weights():
    weighted = frame().assign(**{".log_weight": MU.ravel() / 4}).sort_values(["draw", "chain"])
    expected = pb.from_draws({"mu": MU, "theta": THETA}, k=2, log_weights=MU / 4).summary()
    for given in (None, weighted[".log_weight"]):
        found = pb.from_draws(weighted, k=2, log_weights=given).summary()
        pd.testing.assert_frame_equal(found, expected)


def test_a_parameter_may_be_named_draw():
    table = frame().drop(columns="draw").rename(columns={"mu": "draw"})
    assert pb.from_draws(table, k=2).mean("draw") == pb.from_draws(MU, k=2).mean()


def test_a_series_keeps_its_chains():
    series = dataset()["mu"].T.to_series()
    assert pb.from_draws(series, k=2).mean(lambda t: t) == pb.from_draws(MU, k=2).mean()


def test_coordinates_are_labels():
    post = pb.from_draws(dataset().assign_coords(school=["Choate", "St. Paul's"]), k=2)
    assert list(post.summary().index) == ["mu", "theta[Choate]", "theta[St. Paul's]"]
    assert post.mean("theta[St. Paul's]").upper == EXPECTED.loc["theta[1]", "mean_upper"]


def test_divergences_count_against_reliable():
    stats = xr.Dataset({"diverging": (("chain", "draw"), MU > 3)})
    fit = xr.DataTree.from_dict({"posterior": dataset(), "sample_stats": stats})
    with pytest.warns(pb.ReliabilityWarning, match="diverged"):
        assert not pb.from_draws(fit, k=2).mean("mu").reliable
    with pytest.warns(pb.ReliabilityWarning, match="diverged"):
        table = pb.from_draws(frame().assign(diverging=MU.ravel() > 3), k=2).summary()
    assert list(table.index) == list(EXPECTED.index)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
def test_any_real_dtype_is_numbers(dtype):
    found = pb.from_draws((MU > 0).astype(dtype), k=3).mean(lambda t: 100 * t + 100 * t - t)
    p = np.mean(MU > 0)
    assert found.upper == pytest.approx(199 * 3 * p / (3 * p + 1 - p))


def test_chains_of_different_lengths():
    short = frame().iloc[:-200]
    assert pb.from_draws(short, k=2).mean("mu").upper == pb.mean_bounds(short["mu"], k=2).upper


@pytest.mark.parametrize(
    ("draws", "arguments", "message"),
    [
        (MU.T, {}, "500 chains of 4 draws"),
        ({"theta": THETA[0]}, {}, "axes must be"),
        ({"a": MU, "b": MU[:2]}, {}, "differ"),
        ({}, {}, "empty"),
        ([], {}, "empty"),
        (frame().iloc[:0], {}, "empty"),
        (frame().assign(chain=np.arange(2000)), {}, "more chains"),
        (frame()[["mu", "mu"]], {}, "twice"),
        (dataset().to_dataframe(), {}, "Several rows of one chain have draw = 0"),
        (dataset()["theta"].to_series(), {}, "Several rows"),
        (frame().drop(columns="chain").sort_values("draw"), {}, "Several rows"),
        (np.ma.masked_less(MU, 0), {}, "masked"),
        (dataset().stack(sample=("chain", "draw")), {}, "needs 'draw'"),
        (MU, {"k": None}, "Give k"),
        (MU, {"k": 0.9}, "at least 1"),
        (MU, {"log_weights": MU.T}, "each draw"),
        (MU, {"log_weights": MU * np.nan}, "NaN"),
        (MU, {"log_weights": MU - np.inf}, "no mass"),
    ],
)
def test_bad_draws(draws, arguments, message):
    with pytest.raises(ValueError, match=message):
        pb.from_draws(draws, **{"k": 2} | arguments)


def test_a_column_of_text_is_named():
    with pytest.raises(TypeError, match="'model'"):
        pb.from_draws(frame().assign(model="full"), k=2)
