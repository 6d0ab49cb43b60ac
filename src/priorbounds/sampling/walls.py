"""Where a density is flat between walls, as a uniform is, their distance stands for its width."""

import numpy as np

from priorbounds._types import Array
from priorbounds.sampling.modes import LogDensity, Mode, climb

_STEPS = np.geomspace(1e-14, 100, 200)


@np.errstate(invalid="ignore")
def chords(f: LogDensity, place: Array) -> tuple[Array, Array]:
    """The middle of the support along each axis through a place, and half its length there."""
    rays = np.multiply.outer(np.outer([-1, 1], _STEPS), np.eye(d := len(place)))
    dead = f((place + rays).reshape(-1, d)).reshape(2, -1, d) == -np.inf
    behind, ahead = np.where(walled := dead.any(axis=1), _STEPS[dead.argmax(axis=1)], np.inf)
    return place + np.where(walled.all(axis=0), ahead - behind, 0) / 2, (ahead + behind) / 2


def rounded(f: LogDensity, mode: Mode) -> Mode:
    """For a climb that has failed: the mode once each pair of walls is replaced by a bell."""
    if mode.converged:
        return mode
    centre, room = chords(f, mode.place)

    def bell(z: Array) -> Array:
        within = np.clip(z, centre - 0.7 * room, centre + 0.7 * room)
        return np.asarray(f(within) - np.square((z - centre) / room).sum(axis=1))

    if np.isinf(room).all() or (height := bell(centre[None])[0]) == -np.inf:
        return mode
    found = climb(bell, Mode(centre, np.diag(np.minimum(room, 1)), height), [])
    return found if found and found.converged else mode
