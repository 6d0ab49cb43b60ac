"""`simulate`: check a study's settings, resume it if it has begun, and run the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import replace
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np

from priorbounds import _checks
from priorbounds._progress import Progress
from priorbounds._types import Array, Bet, Indices
from priorbounds.errors import warn_unreliable
from priorbounds.integrate.settings import fresh_seed
from priorbounds.interval import MeasureInterval
from priorbounds.measures.pointwise import checked
from priorbounds.points.functions import Parameters, Term
from priorbounds.points.named import Named
from priorbounds.sampling.spikes import with_spikes
from priorbounds.study import storage, workers
from priorbounds.study.features import with_hints
from priorbounds.study.plan import Plan
from priorbounds.study.results import FIELDS, Status, Study, load_study

MAX_RESULTS = 10**8
MAX_SIZES = 10**4
MAX_OBSERVATIONS = 10**9  # of a stream whose data are held; statistics go to 1e15


def simulate(
    prior: MeasureInterval,
    family: Any,
    truth: Any,
    *,
    sizes: Any,
    replicates: int,
    bet: Bet = None,
    rng: Any = None,
    executor: Executor | None = None,
    checkpoint: storage.PathLike | None = None,
    in_flight: int | None = None,
) -> Study:
    """Watch the bounds on a mean close in on the truth as data accumulate (Theorems 5.2 and 5.4).

    Parameters
    ----------
    prior
        An interval of measures.
    family
        One of `priorbounds.families`, or any object with ``sample(theta, size, rng)`` and
        ``likelihood(data)``.
    truth
        The one point of the parameter from which data are drawn.
    sizes
        The rising numbers of observations at which each replicate's one stream is observed.
    replicates
        How many streams.
    bet
        What to bound the mean of. By default, the parameter.
    rng
        A seed or a Generator. Each replicate has its own stream from it, wherever it runs.
    executor
        A `concurrent.futures.Executor`, such as Dask's ``client.get_executor()``.
    checkpoint
        A file that receives results as they finish. If it exists, the study resumes from it.
    in_flight
        The most tasks that the executor holds at once. By default twice its workers, or 64.

    Examples
    --------
    >>> import priorbounds as pb
    >>> prior = pb.MeasureInterval.around(pb.lebesgue(), k=2)
    >>> study = simulate(prior, pb.families.Normal(1), 0.0, sizes=[1, 1e4], replicates=9, rng=0)
    >>> study.summary()["width"].round(5).tolist()
    [0.55206, 0.00552]
    """
    if not isinstance(prior, MeasureInterval):
        raise TypeError(
            f"prior must be a MeasureInterval, not {prior!r:.60}. Use MeasureInterval.around."
        )
    if isinstance(family, type) or not all(
        hasattr(family, name) for name in ("sample", "likelihood")
    ):
        raise TypeError(
            f"family must be an object with sample and likelihood methods, not {family!r:.60}."
        )
    stored = (
        load_study(checkpoint) if checkpoint is not None and Path(checkpoint).exists() else None
    )
    seed = stored.seed if stored and rng is None else fresh_seed(rng)
    plan, header = _planned(prior, family, truth, _sizes(sizes), replicates, bet, seed)
    if executor is not None:
        workers.check_sendable(executor, plan)
    limit = _checks.count(in_flight or 2 * getattr(executor, "_max_workers", 32), "in_flight")
    plan = _hinted(plan, np.array(header["truth"]))
    if stored is not None:
        _check_same(stored, header, plan, str(checkpoint))
    elif checkpoint is not None:
        storage.create(checkpoint, header)
    study = stored or Study.empty(header)
    _finish(study, plan, executor, limit, checkpoint)
    if unresolved := np.count_nonzero(study.table[-1] == Status.UNRESOLVED):
        warn_unreliable(
            f"{unresolved} of {study.table[-1].size} posteriors "
            "could not be integrated accurately, "
            "and are NaN. summary() counts them at each size."
        )
    return study


def _sizes(sizes: Any) -> Indices:
    if length_hint(sizes if np.iterable(sizes) else ()) > MAX_SIZES:
        raise ValueError(f"sizes has {len(sizes):,} entries, past the limit of {MAX_SIZES:,}.")
    n = np.atleast_1d(_checks.floats(list(sizes) if isinstance(sizes, range) else sizes, "sizes"))
    if (
        n.ndim != 1
        or not n.size
        or not np.all((n >= 1) & (n <= 1e15) & (n == np.round(n)))
        or np.any(np.diff(n) <= 0)
    ):
        raise ValueError(
            "sizes must be whole numbers from 1 to 1e15, each larger than the last, "
            f"not {sizes!r:.80}."
        )
    return n.astype(np.intp)


def _planned(
    prior: MeasureInterval,
    family: Any,
    truth: Any,
    sizes: Indices,
    replicates: Any,
    bet: Bet,
    seed: int,
) -> tuple[Plan, dict[str, Any]]:
    model = prior._model("simulate")
    space = model.pair.space
    coordinates = space.coordinates(truth, "truth")
    point = space.points(coordinates)
    if len(coordinates) != 1 or not (np.isfinite(coordinates).all() and space.contains(point)[0]):
        raise ValueError(f"truth must be one point of the support, {space}, but is {truth!r:.60}.")
    values, count = checked(Term(bet), space).on(point), _checks.count(replicates, "replicates")
    if count * len(sizes) * len(values.labels) > MAX_RESULTS:
        raise ValueError(
            f"replicates x sizes x the bet's scalars is past the limit of {MAX_RESULTS:,}."
        )
    theta = {name: x[0] for name, x in point.items()} if isinstance(point, Named) else point[0]
    plan = Plan(model, family, theta, sizes, bet, seed)
    if hasattr(family, "head"):
        family.head(sizes[-1])
    if plan.holds_data and sizes[-1] > MAX_OBSERVATIONS:
        raise ValueError(
            f"sizes reaches {sizes[-1]:,}, past this family's limit of {MAX_OBSERVATIONS:,}."
        )
    family.sample(theta, 1, np.random.default_rng(0))  # refuses a truth outside its own range
    logs = model.pair.log_densities(point)[:, 0]
    with np.errstate(all="ignore"):
        k_at_truth = model.pair.k or float(np.exp(logs[1] - logs[0]))
    return plan, {
        "sizes": sizes.tolist(),
        "replicates": count,
        "truth": coordinates[0].tolist(),
        "seed": str(seed),
        "shape": list(values.shape),
        "labels": list(values.labels),
        "bet_at_truth": values.rows[:, 0].tolist(),
        "k_at_truth": k_at_truth,
        "chunk": plan.chunk_size(),
    }


def _hinted(plan: Plan, truth: Array) -> Plan:
    """With hints at the prior's narrow features, at the scales that one replicate shows."""
    if not plan.prior.adaptive:
        return plan
    model = replace(plan.prior, pair=with_spikes(plan.prior.pair))
    pilot = replace(plan, prior=model, bet=Parameters(list(model.pair.space.parts)))
    spreads = pilot.run(range(1), len(truth))[FIELDS.index("std"), 0]
    if (pair := with_hints(model.pair, Term(plan.bet), truth, spreads)) is None:
        return replace(plan, prior=model, crowded=True)
    return replace(plan, prior=replace(model, pair=pair))


def _check_same(stored: Study, header: Mapping[str, Any], plan: Plan, path: str) -> None:
    remedy = "It has been left as it was: restore the study, or choose another path."
    for name in ("sizes", "replicates", "truth", "seed", "shape"):
        if stored.header[name] != header[name]:
            shown = "" if name == "seed" else f" ({stored.header[name]}, not {header[name]})"
            raise ValueError(
                f"The checkpoint {path} is of a study with a different {name}{shown}. {remedy}"
            )
    solved = np.count_nonzero(stored.table[-1] == Status.SOLVED, axis=(1, 2)) + stored.finished
    old = stored.table[:, (i := int(np.argmax(solved))) : i + 1]
    same = all(
        np.allclose(stored.header[x], header[x], 1e-9, 0, True)
        for x in ("bet_at_truth", "k_at_truth")
    )
    if same and solved[i]:  # another processor may round otherwise, so equal bits are not asked
        new = plan.run(range(i, i + 1), old.shape[-1])
        allowed = np.nan_to_num(
            1e-9 * np.abs(old[:4]) + np.minimum(old[5] + old[6], 1e-5 * old[3]), posinf=0
        )
        same = np.allclose(new[:4], old[:4], 0, allowed, True) and np.array_equal(new[-1], old[-1])
    if not same:
        raise ValueError(
            f"The checkpoint {path} is of a different model: the prior, the family or the bet has "
            f"changed, and its results are not reproduced. {remedy}"
        )


def _finish(
    study: Study,
    plan: Plan,
    executor: Executor | None,
    in_flight: int,
    checkpoint: storage.PathLike | None,
) -> None:
    total, step, finished = study.header["replicates"], study.header["chunk"], study.finished
    chunks = [range(i, min(i + step, total)) for i in range(0, total, step) if not finished[i]]
    with contextlib.ExitStack() as stack:
        store = None if checkpoint is None else stack.enter_context(storage.opened(checkpoint))
        progress = stack.enter_context(Progress("simulating", sum(map(len, chunks)), "replicate"))
        for chunk, found in workers.results(
            plan, chunks, study.table.shape[-1], executor, in_flight
        ):
            study.table[:, chunk.start : chunk.stop] = found
            if store is not None:
                store.add(chunk.start, found)
            progress.advance(len(chunk))
