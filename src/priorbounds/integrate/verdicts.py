"""Say in words where a grid's mass is infinite."""

import numpy as np

from priorbounds.integrate.grid import Grid
from priorbounds.integrate.layout import Layout


def where_infinite(layout: Layout, grid: Grid, measure: int) -> str:
    """The limits in which a measure's verdict is at its worst, as in "rate -> 0"."""
    worst, places = grid.verdicts[measure].max(), []
    for lines, axis in [(grid.inner, layout.inner_axis), (grid.outer, 1 - layout.inner_axis)]:
        if lines is not None:
            nodes, sides = lines.mesh.ends[:, lines.end_verdicts(lines.f[measure])[1] == worst]
            pieces = layout.axes[axis].pieces
            piece = np.searchsorted(pieces[:, 0], lines.mesh.x[nodes]) - 1
            label = layout.integrand.pair.space.labels[axis]
            places += [f"{label} -> {end:g}" for end in np.unique(pieces[piece, (sides > 0) * 1])]
    return " and as ".join(places)
