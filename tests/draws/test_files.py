import numpy as np
import pytest
import xarray as xr

import priorbounds as pb

CLEAN = "mu,tau\n1.5,2\n-0.25,3e-1\n4,5\n"
STAN = """# model = m
# method = {method}
#     num_samples = 4
#     num_warmup = 3
#     save_warmup = {saved}
#     thin = 2
lp__,divergent__,M.1.1,M.2.1,M.1.2,M.2.2,z.real
{early}{marker}-1,0,11,21,12,22,nan
-2,0,11,21,12,22.5,inf
#
#  Elapsed Time: 0.1 seconds
"""
EARLY, MARKER = "0,1,9,9,9,9,9\n", "# Adaptation terminated\n# Step size = 1\n"


def read(folder, *texts):
    paths = [folder / f"chain{i}.csv" for i in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return pb.read_draws(paths)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", ",\n"),
        "My fit, second try\n\n" + CLEAN,
        "Draws\n2026\n" + CLEAN,
        "# " + CLEAN,
        'mu,tau,remark\n1.5,2,"a;b"\n-0.25,3e-1,"a;b"\n4,5,"a;b"\n',
        "mu,tau,remark\n1.5,2,a\tb\n-0.25,3e-1,a\n4,5,a\n",
        "CHAIN,Draw,mu,tau\n1,1,1.5,2\n1,2,-0.25,3e-1\n1,3,4,5\n",
        "mu,tau,model\n1.5,2,full\n-0.25,3e-1,full\n4,5,full\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"","mu","tau",".chain",".iteration",".draw"\n"1",1.5,2,1,1,1\n"2",-0.25,0.3,1,2,2\n"3",4,5,1,3,3\n',
        '"";"mu";"tau";".chain"\n"1";1,5;2;1\n"2";-0,25;0,3;1\n"3";4;5;1\n',
        '"mu","tau"\n"1,5",2\n"-0,25","0,3"\n4,5\n',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    points = read(tmp_path, text).points
    assert {name: list(x) for name, x in points.items()} == {
        "mu": [1.5, -0.25, 4],
        "tau": [2, 0.3, 5],
    }


@pytest.mark.parametrize(
    "parts",
    [
        {"method": "sample", "saved": "0", "early": "", "marker": MARKER},
        {"method": "sample", "saved": "true", "early": 2 * EARLY, "marker": MARKER},
        {"method": "sample", "saved": "1", "early": 2 * EARLY, "marker": ""},
        {"method": "variational", "saved": "0", "early": EARLY, "marker": ""},
    ],
)
def test_only_the_draws_of_a_cmdstan_file_are_kept(tmp_path, parts):
    draws = read(tmp_path, *[STAN.format(**parts)] * 2)
    assert (draws.starts.tolist(), draws.divergences) == ([0, 2, 4], 0)
    assert draws.points["M"][0].tolist() == [[11, 12], [21, 22]]
    assert draws.points["M[2,2]"].tolist() == [22, 22.5] * 2


def test_chain_columns_and_column_order(tmp_path):
    draws = read(
        tmp_path,
        "chain,a,b\n1,1,5\n2,3,5\n1,2,5\n2,4,5\n",
        "b,a,chain\n5,5,1\n5,6,1\n5,7,1\n5,8,1\n5,9,1\n",
    )
    assert (draws.starts.tolist(), draws.points["a"].tolist()) == ([0, 2, 4, 9], list(range(1, 10)))


def test_missing_cells_stay_as_draws(tmp_path):
    assert np.isnan(read(tmp_path, "a,b\n1,NA\n2,\n").points["b"]).all()


def test_netcdf(tmp_path):
    x = np.arange(12.0).reshape(2, 6)
    xr.DataTree.from_dict({"posterior": xr.Dataset({"mu": (("chain", "draw"), x)})}).to_netcdf(
        tmp_path / "fit.nc", engine="h5netcdf"
    )
    draws = pb.read_draws(tmp_path / "fit.nc")
    assert (draws.starts.tolist(), draws.points["mu"].tolist()) == ([0, 6, 12], list(range(12)))


WHOLE = STAN.format(method="sample", saved="0", early="", marker=MARKER)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([""], "no draws"),
        (["mu,tau\n"], "no draws"),
        (["1.5,2\n3,4\n5,6\n"], "no header"),
        ([CLEAN + "#N/A,1\n"], "line 5 has '#N/A' under 'mu'"),
        ([CLEAN.replace(",2", ",two")], "line 2 has 'two' under 'tau'"),
        ([CLEAN + "7"], "line 5 has 1 cells .* cut off"),
        ([CLEAN + "7,high\n"], "line 5 has 'high' under 'tau'"),
        ([CLEAN + '7,"1,234"\n'], "line 5 .* decimal"),
        (["mu;tau\n1,5;1.234\n2;3\n"], "decimal"),
        (["mu,tau\n1,5,2,5\n1,5,2,5\n"], "line 2 has 4 cells"),
        (["mu,mu\n1,2\n"], "twice"),
        (["name,value\nmu,1\nmu,2\ntau,3\ntau,4\n"], "'name' splits the rows evenly among mu, tau"),
        ([".draw,i,theta\n1,1,.5\n1,2,.6\n2,1,.7\n2,2,.8\n"], "Several rows of one chain"),
        (["chain,x\n1,2\nNA,3\n1,4\n", "chain,x\n1,2\n"], "chain is missing"),
        (["a,b,c\nm,s,kg\n1,2,3\n4,5,6\n"], "lines 1 and 2 both look like headers"),
        ([CLEAN.encode("utf-16")], "UTF-8"),
        ([WHOLE[: WHOLE.index("-2,0")]], "cut off: it has 1 of the 2"),
        ([WHOLE[: WHOLE.index("nf\n")]], "cut off"),
        ([WHOLE.replace("= sample", "= optimize")], "no draws"),
        ([CLEAN, CLEAN.replace("tau", "nu")], "different columns: nu, tau"),
    ],
)
def test_bad_files_are_named(tmp_path, texts, message):
    with pytest.raises(ValueError, match=f"chain0.csv.*{message}"):
        read(tmp_path, *texts)


@pytest.mark.parametrize(
    "text", ["a,b\n1," + "x" * 200_000, "a,b\nx,y\nz,w\n"], ids=["long", "words"]
)
def test_a_file_of_something_else_is_named(tmp_path, text):
    with pytest.raises(ValueError, match=r"chain0\.csv"):
        read(tmp_path, text)


def test_a_first_draw_with_gaps_is_not_taken_for_the_header(tmp_path):
    points = read(tmp_path, "Title\nmu,tau\n,2\n3,\n4,5\n6,7\n").points
    np.testing.assert_array_equal(points["mu"], [np.nan, 3, 4, 6])
    np.testing.assert_array_equal(points["tau"], [2, np.nan, 5, 7])
    with pytest.raises(ValueError, match="line 2 has 'n/a' under 'a'"):
        read(tmp_path, "a,b,c\nn/a,none,3\n1,2,3\n4,5,6\n")


def test_a_file_of_many_pieces_keeps_every_digit_and_every_row_in_order(tmp_path):
    x = np.random.default_rng(0).normal(size=(60_000, 4)) * [1, 1e-22, 1e9, 1]
    rows = [f"{a!r},{b:.45f},{c!r},{d!r}" for a, b, c, d in x.tolist()]
    rows.insert(31_000, "# a remark\n")
    points = read(tmp_path, "\n".join(["a,b,c,d", *rows])).points
    np.testing.assert_array_equal(np.column_stack(list(points.values())), x)


def test_a_short_row_and_a_long_one_do_not_cancel(tmp_path):
    with pytest.raises(ValueError, match="line 3 has 2 cells"):
        read(tmp_path, "a,b,c\n1,2,3\n4,5\n6,7,8,9\n1,2,3\n")
