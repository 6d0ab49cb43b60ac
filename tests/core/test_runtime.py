import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import priorbounds as pb
from priorbounds._core import allocations, runtime

X = np.random.default_rng(0).normal(size=2_000_000)


def bits():
    results = [
        pb.mean_bounds(X, k=2),
        pb.mean_bounds(np.round(X), k=2),
        pb.mean_bounds(X, k=3, lower=X[::-1], log=True),
        pb.mean_bounds(X.reshape(20, -1), k=2, axis=1),
        pb.mean_bounds(X.reshape(4000, -1), k=2, axis=0),
    ]
    fit = pb.from_draws(X[:800_000].reshape(4, 1000, -1), k=2).summary()
    return b"".join(np.array(tuple(r)).tobytes() for r in results) + fit.to_csv().encode()


def test_the_bits_ignore_the_thread_count():
    found = set()
    for threads in (1, 2, 3, 7):
        with threadpool_limits(threads, "openmp"):
            found.add(bits())
    assert len(found) == 1


def test_threadpoolctl_is_obeyed():
    if not any(pool["user_api"] == "openmp" for pool in threadpool_info()):
        pytest.skip("built without OpenMP")
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            assert runtime.max_threads() == threads


def test_the_gil_is_released():
    """With switching off, the other thread can only run while a kernel has let go."""
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        released = any(pb.mean_bounds(X, k=2) and ran.is_set() for _ in range(500))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert released


def test_many_threads_at_once_get_the_same_bits():
    with ThreadPoolExecutor(6) as pool:
        assert len({job.result() for job in [pool.submit(bits) for _ in range(6)]}) == 1


def upper_mean():
    return pb.mean_bounds(X, k=2).upper


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_hang():
    with threadpool_limits(2, "openmp"):
        expected = upper_mean()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(upper_mean).get(timeout=60) == expected


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(ValueError, match="baseline"):
        runtime.use_instruction_set("neon9")


def test_a_limit_holds_from_the_very_first_call():
    script = """
import priorbounds as pb, threadpoolctl
with threadpoolctl.threadpool_limits(1):
    pb.mean_bounds([1, 2], k=2)
    print(pb._core.runtime.max_threads())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


def test_the_hook_on_allocations_sees_its_own_thread_alone():
    def largest(size):
        return allocations.watched(2**20, lambda: [np.ones(size) for _ in range(200)])

    sizes = [10, 1000, 50_000, 200_000] * 4
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(largest, sizes))
    assert [(made is None, most) for made, most in found] == [(n > 2**17, 8 * n) for n in sizes]
    assert np.ones(2**20).sum() == 2**20
