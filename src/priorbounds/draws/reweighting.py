"""Carry draws from the prior that they were made under to any interval of priors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from priorbounds._types import Array
from priorbounds.draws.chains import Chains
from priorbounds.draws.unseen import unseen
from priorbounds.draws.varied import varying
from priorbounds.measures.measure import as_measure
from priorbounds.measures.pair import Pair
from priorbounds.measures.space import Space
from priorbounds.points.functions import refuse_at
from priorbounds.points.named import as_named
from priorbounds.points.weights import Weights


def reweighted(chains: Chains, pair: Pair, fitted: Any, vary: Sequence[str] | None) -> Chains:
    old, space = as_measure(fitted, "fitted"), pair.space
    named = as_named(chains.points)
    if vary is None and not space.named and chains.points is named:
        raise ValueError(
            'The prior\'s parameter has no name, so say which it is, as in vary="tau".'
        )
    names = list(space.parts) if space.named or vary is None else list(vary)
    coordinates = np.column_stack(
        [named[name].reshape(len(named[name]), -1) for name in names]
    ).astype(float)
    if not coordinates.shape[1] == space.size == old.space.size or (
        old.space.named and space.named and old.space.parts.keys() != space.parts.keys()
    ):
        raise ValueError(
            f"prior is on {space} and fitted on {old.space}, but both must be on the "
            f"{coordinates.shape[1]} scalars of {', '.join(names)}."
        )
    if pair.atoms or old.atoms:
        raise ValueError("Draws cannot be reweighted to or from a prior with point masses.")
    points = space.points(coordinates)
    same_names = old.space.named and space.named

    def log_fitted(at: Array) -> Array:
        return np.asarray(old.log_density((space if same_names else old.space).points(at)))

    def log_new(at: Array) -> Array:
        own = space.points(at)
        return np.where(space.contains(own), pair.log_densities(own), -np.inf)

    before = log_fitted(coordinates)
    remedy = "It must be positive at every draw: is it the prior that the draws were made under?"
    refuse_at(~np.isfinite(before), before, points, "The log density of fitted", remedy)
    _check_overlap(
        space,
        Space({name: old.space.parts[name] for name in space.parts}, True)
        if same_names
        else old.space,
    )
    logs = log_new(coordinates)
    refuse_at(
        ~(logs[-1] < np.inf),
        logs[-1],
        points,
        "The log density of prior",
        "It must be a number or -inf.",
    )
    tilt: Array = logs - before
    own, _ = chains.weights.logs(len(before))
    scale = chains.weights.log_scale + pair.log_scale
    weights = Weights(own + tilt[0], None if pair.k else own + tilt[1], pair.k or 1.0, True, scale)
    beside = unseen(pair, coordinates, tilt[-1], lambda at: log_new(at)[-1] - log_fitted(at))
    return varying(
        replace(chains, weights=weights, unseen=beside), [*names, *(vary or [])], tilt[-1]
    )


def _check_overlap(new: Space, old: Space) -> None:
    for label, wide, narrow in zip(new.labels, new.axes, old.axes, strict=True):
        if wide.low < narrow.low or wide.high > narrow.high or type(wide) is not type(narrow):
            raise ValueError(
                f"prior lets {label} range over {wide}, but fitted only over {narrow}, so no draw "
                "shows the rest. Give prior that support, or refit under a wider one."
            )
