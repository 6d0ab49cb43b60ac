"""Workers and checkpoints change no bit of a study."""

import multiprocessing
import os
import sqlite3
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from studies import Fatal, run, threads

import priorbounds as pb
from priorbounds.study.plan import Plan

SPAWN = multiprocessing.get_context("spawn")


@pytest.fixture(scope="module")
def expected():
    return run().table.tobytes()


def test_a_replicate_does_not_depend_on_the_others():
    assert run(replicates=101).table.tobytes() == run().table[:, :101].tobytes()


def test_a_replicate_does_not_depend_on_its_chunk(monkeypatch, expected):
    monkeypatch.setattr(Plan, "chunk_size", lambda _: 37)
    assert run().table.tobytes() == expected


def test_tasks_in_flight_are_bounded_and_take_one_thread_each(expected):
    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            waiting.append(sum(not future.done() for future in futures))
            futures.append(super().submit(*arguments))
            return futures[-1]

    futures, waiting = [], []
    with Counting(3) as pool:
        assert run(executor=pool, in_flight=2).table.tobytes() == expected
        assert max(waiting) <= 1
        assert np.nanmax(run(executor=pool, bet=threads, replicates=2).upper) == pytest.approx(1)


def test_a_process_pool_and_its_death(expected, tmp_path):
    with ProcessPoolExecutor(2, SPAWN) as pool:
        with pytest.raises(TypeError, match="could not be sent"):
            run(executor=pool, bet=lambda t: t, checkpoint=tmp_path / "study")
        assert not (tmp_path / "study").exists()
        assert run(executor=pool).table.tobytes() == expected
        with pytest.warns(UserWarning, match="executor broke"):
            assert (
                run(executor=pool, bet=Fatal(tmp_path / "died", os.getpid())).table.tobytes()
                == expected
            )


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_survives_a_killed_worker(expected, tmp_path):
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        study = run(executor=client.get_executor(), bet=Fatal(tmp_path / "died", os.getpid()))
    assert (tmp_path / "died").exists()
    assert study.table.tobytes() == expected


def test_a_killed_driver_resumes_to_the_same_bits(expected, tmp_path):
    path = tmp_path / "study"
    bet = Fatal(tmp_path / "died", os.getpid(), since=path)
    driver = SPAWN.Process(target=run, kwargs={"checkpoint": path, "bet": bet})
    driver.start()
    driver.join()
    partial = pb.load_study(path)
    assert 0 < partial.summary()["pending"].iloc[0] == np.count_nonzero(~partial.finished) < 600
    partial.save(tmp_path / "copy")
    for file in (path, tmp_path / "copy"):
        assert run(checkpoint=file, rng=None).table.tobytes() == expected
        assert pb.load_study(file).table.tobytes() == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rng": 8}, "different seed"),
        ({"sizes": [3, 30]}, "different sizes"),
        ({"replicates": 6}, "different replicates"),
        ({"truth": 0.3}, "different truth"),
        ({"k": 2.01}, "different model"),
        ({"bet": lambda t: t + (t - 0.2) ** 2}, "different model"),
    ],
)
def test_another_studys_checkpoint_is_refused_and_untouched(tmp_path, changes, message):
    run(replicates=5, checkpoint=tmp_path / "study")
    before = (tmp_path / "study").read_bytes()
    with pytest.raises(ValueError, match=message):
        run(**{"replicates": 5, "checkpoint": tmp_path / "study"} | changes)
    assert (tmp_path / "study").read_bytes() == before


def test_other_files_are_refused_and_untouched(tmp_path):
    (tmp_path / "thesis.txt").write_text("Chapter one. " * 50)
    with pytest.raises(ValueError, match="not a priorbounds study"):
        run(checkpoint=tmp_path / "thesis.txt")
    assert (tmp_path / "thesis.txt").read_text() == "Chapter one. " * 50
    run(replicates=1).save(tmp_path / "later")
    with closing(sqlite3.connect(tmp_path / "later")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="format 2"):
        pb.load_study(tmp_path / "later")


def test_a_stored_file_of_format_1_opens_whole_and_resumes(tmp_path):
    stored = Path(__file__).parents[1] / "reference" / "format_1.study"
    study, fresh = pb.load_study(stored), run(replicates=4)
    assert (study.sizes.tolist(), study.truth, study.seed) == ([3, 30, 300, 3000], 0.2, fresh.seed)
    assert study.table[:5] == pytest.approx(fresh.table[:5], rel=1e-6, nan_ok=True)
    (tmp_path / "study").write_bytes(stored.read_bytes())
    assert run(replicates=4, checkpoint=tmp_path / "study").finished.all()
