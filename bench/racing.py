"""Time priorbounds beside its peers on one piece of work, in one run."""

import functools
import gc
import time

import numpy as np
import pytest

OURS = "priorbounds"
NOTES = []  # figures that are not times, printed after the ratios


@functools.lru_cache(maxsize=1)
def _prepared(setup):
    gc.collect()
    return setup()


def _seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def race(work, *, atol=None, **targets):
    """Turn a function that returns ``{contender: callable}`` into a benchmark of each.

    ``targets`` gives, for each peer, the least ratio of its time to ours. With ``atol``, every
    peer that returns an answer must agree with ours.
    """

    def decorate(setup):
        @pytest.mark.parametrize("who", [OURS, *targets])
        def test(benchmark, who):
            contenders = _prepared(setup)
            benchmark.group = work
            benchmark.extra_info.update(who=who, target=targets.get(who))
            seconds = _seconds(contenders[who])  # compile, import and fill caches
            if seconds < 5:
                time.sleep(0.3)  # let the last contender's threads stop spinning
                seconds = _seconds(contenders[who])
            rounds = 1 if seconds > 2 else int(np.clip(1.5 / seconds, 3, 2000))
            answer = benchmark.pedantic(contenders[who], rounds=rounds)
            if atol is not None and answer is not None:
                ours = contenders[OURS]()
                np.testing.assert_allclose(tuple(answer), tuple(ours), rtol=0, atol=atol)

        return test

    return decorate
