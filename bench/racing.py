"""Time priorbounds beside its peers on one piece of work, in one run."""

import functools
import gc
import itertools
import time

import numpy as np
import pytest

OURS = "priorbounds"
LAPS = 5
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
    peer that returns an answer must agree with ours. A shared machine changes speed from second
    to second, so the contenders take turns, over `LAPS` laps unless they are slow.
    """

    def decorate(setup):
        slow = set()

        @pytest.mark.parametrize(
            ("lap", "who"), [*itertools.product(range(LAPS), [OURS, *targets])]
        )
        def test(benchmark, lap, who):
            if who in slow:
                pytest.skip("one lap is long enough")
            contenders = _prepared(setup)
            benchmark.group = work
            benchmark.extra_info.update(who=who, lap=lap, target=targets.get(who))
            seconds = _seconds(contenders[who]) if lap == 0 else 0  # compile, import, fill caches
            if seconds < 5:
                time.sleep(0.15)  # let the last contender's threads stop spinning
                seconds = _seconds(contenders[who])
            if seconds > 1.5:
                slow.add(who)
            rounds = int(np.clip(0.25 / seconds, 1, 1000))
            answer = benchmark.pedantic(contenders[who], rounds=rounds)
            if atol is not None and answer is not None and lap == 0:
                ours = contenders[OURS]()
                np.testing.assert_allclose(tuple(answer), tuple(ours), rtol=0, atol=atol)

        return test

    return decorate
