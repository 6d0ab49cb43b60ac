"""Run a study's chunks here, or on any `concurrent.futures.Executor`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait

from priorbounds._types import Array
from priorbounds.study.plan import Plan


def _on_worker(plan: Plan, replicates: range, quantities: int, driver: int) -> Array | None:
    """A worker is one of many, so it takes one thread. BLAS's limit is for a whole process, and
    so is left alone in the driver's."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "openmp" if os.getpid() == driver else None):
        return plan.run(replicates, quantities) if replicates else None


def check_sendable(executor: Executor, plan: Plan) -> None:
    if not hasattr(executor, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    try:
        executor.submit(_on_worker, plan, range(0), 0, os.getpid()).result()
    except Exception as error:
        raise TypeError(
            f"The prior, family and bet could not be sent to the workers ({error}). Define their "
            "functions at the top level of a module, and not as lambdas, or use Dask or loky."
        ) from error


def results(
    plan: Plan, chunks: Sequence[range], quantities: int, executor: Executor | None, in_flight: int
) -> Iterator[tuple[range, Array]]:
    """Each chunk with its results, as they finish."""
    waiting = list(reversed(chunks))
    running: dict[Future[Array | None], range] = {}
    try:
        while executor is not None and (waiting or running):
            while waiting and len(running) < in_flight:
                running[executor.submit(_on_worker, plan, waiting[-1], quantities, os.getpid())] = (
                    waiting[-1]
                )
                waiting.pop()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                found = future.result()
                assert found is not None
                yield running.pop(future), found
    except BrokenExecutor as error:
        warnings.warn(
            f"The executor broke ({error}), so the study goes on in this process.", stacklevel=3
        )
        waiting += running.values()
    finally:
        for future in running:
            future.cancel()
    for chunk in reversed(waiting):
        yield chunk, plan.run(chunk, quantities)
