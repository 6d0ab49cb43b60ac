"""Where float64 cuts a density off, by underflow or by NaN: whether any mass is lost there."""

import numpy as np

from priorbounds._types import Array
from priorbounds.integrate.grid import Grid
from priorbounds.integrate.integrand import Integrand
from priorbounds.points.named import show

_STAIRS = 8
_SECTIONS, _BACK = np.linspace(0, 1, 65)[:, None], np.geomspace(1e-10, 1e6, 6000)[:, None]
_NOTABLE = 25  # how far under the top a log density may still matter


@np.errstate(all="ignore")
def refuse_underflow(integrand: Integrand, nodes: Array, logs: Array, rtol: float) -> None:
    """Raise if a density ends amid its mass because it is the log of an underflowed number.

    ``logs`` are the log masses of the nodes under U. The nearest zero on each side is tried.
    """
    dead = nodes.compress(logs == -np.inf, axis=0)
    if not 0 < len(dead) < len(nodes) or integrand.pair.space.has_integers:
        return
    top = nodes[logs.argmax()]
    offsets = (dead - top) / (np.ptp(nodes[logs > logs.max() - _NOTABLE], axis=0) + 1e-300)
    distances = np.where(integrand.admitted(dead), np.linalg.norm(offsets, axis=1), np.inf)
    for _ in range(2):
        if not distances[nearest := np.nan_to_num(distances, nan=np.inf).argmin()] < 100:
            return
        if (cliff := _cliff(integrand, top, dead[nearest], rtol)) is not None:
            raise ValueError(
                "The log density, with its likelihoods, underflows to -inf at "
                f"{show(integrand.pair.space.points(cliff[None]), 0)}, where there is still mass. "
                "Some part is the log of a number that has rounded to 0. Work on the log scale, "
                "as with logpdf and a sum in place of pdf and a product, or logsf for 1 - cdf."
            )
        distances[offsets @ offsets[nearest] > 0] = np.inf


def _cliff(integrand: Integrand, top: Array, dead: Array, rtol: float) -> Array | None:
    """The last point with a density between two, if it has some mass and ends by underflow.

    The least floats are 1, 2, 3 and so on units, as is 1 - p near 0. So their logs rise in stairs
    that get lower and narrower.
    """
    live, peak, back = top, integrand(top[None])[-1, 0], top - dead
    for _ in range(7):
        points = live + (dead - live) * _SECTIONS
        heights = integrand(points)[-1]
        first = int(np.argmin(heights > -np.inf))
        if not (first and heights[first - 1] > peak + np.log(rtol / 10)):
            return None
        live, dead = points[first - 1], points[first]
    way = back / np.abs(back).max() * np.abs([live, live - top]).max()
    points, space = live + way * _BACK, integrand.pair.space
    inside = space.contains(space.points(points))
    rises = np.diff(integrand(points[inside])[-1])
    jumps = rises[1:-1] - (rises[:-2] + rises[2:]) / 2
    alone = np.maximum(np.roll(jumps, 1), np.roll(jumps, -1)) < -0.3 * jumps  # unlike a bend
    if len(stairs := np.flatnonzero((jumps > 0.03) & alone)[:_STAIRS]) < _STAIRS:
        return None
    heights, places = jumps[stairs], _BACK[inside, 0][stairs]
    narrowing = places[0] > 2 * (places[-1] - places[-4]) / 3
    return live if narrowing and heights[0] > 2.5 * heights[-1] else None


@np.errstate(all="ignore")
def borders_mass(integrand: Integrand, grid: Grid, nodes: Array) -> bool:
    """Whether a node where the density is not a number lies next to one that may matter.

    A tail must have fallen by so much that the fourth power of the distance would not revive it.
    """
    inner, line = grid.inner, grid.inner.mesh.line
    logs, f = grid.logs[-1], inner.f[-1]
    undefined = f == -np.inf
    undefined[undefined] = ~(integrand(nodes[undefined]) < np.inf).all(axis=0)
    beside = np.zeros(len(f), bool)
    beside[1:] = undefined[:-1] & (line[1:] == line[:-1])
    beside[:-1] |= undefined[1:] & (line[1:] == line[:-1])
    depth = f[inner.heaviest(logs)][line] - f
    if grid.outer is not None:
        across = grid.outer.f[-1]
        lost = (across == -np.inf) & (inner.by_line(undefined * 1.0) > 0)
        beside |= (np.convolve(lost, np.ones(3), "same") > 0)[line]
        depth += (across[line[logs.argmax()]] - across)[line]
    distances = np.abs(nodes - nodes[logs.argmax()]) / np.ptp(nodes[logs > logs.max() - 5], axis=0)
    return bool(np.any(beside & (depth < _NOTABLE + 4 * np.log1p(distances.max(axis=1)))))
