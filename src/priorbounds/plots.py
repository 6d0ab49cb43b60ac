"""Pictures of bounds. Each takes matplotlib Axes, or makes them, and returns them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from priorbounds._extras import extra
from priorbounds._types import Array, Bet
from priorbounds.errors import ReliabilityWarning
from priorbounds.points.functions import Term
from priorbounds.results import Bounds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from priorbounds.interval import MeasureInterval
    from priorbounds.study.results import Study
    from priorbounds.windows.curve import Marginal

_INK, _DOUBT, _MARK = "#1f5f8b", "0.65", "#c1512c"


def _axes(ax: Any, columns: int = 1, height: float = 3.6) -> Any:
    if ax is not None:
        return ax
    pyplot = extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(1, columns, figsize=(1.4 + 4.4 * columns, height), layout="constrained")[
        1
    ]


def _text(label: object) -> str:
    """A label that matplotlib will not take for mathematics."""
    return str(label).replace("$", r"\$")


def _name(bet: Bet) -> str:
    return _text(bet) if isinstance(bet, str) else "parameter" if bet is None else "bet"


@contextmanager
def _shown_in_grey() -> Iterator[None]:
    """What is unreliable is drawn so, and needs no warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReliabilityWarning)
        yield


def _band(ax: Axes, x: Array, found: Bounds, label: str) -> None:
    if np.ndim(found.lower) != 1:
        raise ValueError('The bet has several entries. Choose one, as in "theta[0]".')
    ax.fill_between(
        x, found.lower, found.upper, found.reliable, color=_INK, alpha=0.35, lw=0, label=label
    )
    if not found.reliable.all():
        doubtful = np.convolve(~found.reliable, np.ones(3), "same") > 0
        ax.fill_between(
            x,
            found.lower,
            found.upper,
            doubtful.tolist(),
            color=_DOUBT,
            alpha=0.5,
            lw=0,
            label="unreliable",
        )
    ax.plot(x, found.lower, x, found.upper, color=_INK, lw=1)
    ax.legend(frameon=False)


def forest(interval: Any, variables: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each parameter's range of means and credible interval, from an interval or its summary."""
    with _shown_in_grey():
        table = interval.summary(variables) if hasattr(interval, "summary") else interval
    if len(table) > 200:
        raise ValueError(
            f"There are {len(table)} parameters, too many to draw. Choose some variables."
        )
    axes: Axes = _axes(ax, height=1.2 + 0.27 * len(table))
    y = np.arange(len(table))
    for name, width, label in [
        ("interval", 1, "credible interval"),
        ("mean", 6, "range of the mean"),
    ]:
        sound = np.isfinite(table[f"{name}_upper_error"].to_numpy())
        for rows, colour, text in [(sound, _INK, label), (~sound, _DOUBT, "unreliable")]:
            if rows.any():
                axes.hlines(
                    y[rows],
                    table[f"{name}_lower"][rows],
                    table[f"{name}_upper"][rows],
                    colour,
                    lw=width,
                    label=text,
                )
    axes.plot(table["mean"], y, "|", color="white", markersize=6)
    axes.set_yticks(y, list(map(_text, table.index)))
    axes.set_ylim(len(table) - 0.5, -0.5)
    handles = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    axes.legend(
        handles.values(),
        handles,
        frameon=False,
        ncols=3,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
    )
    return axes


def against_k(
    interval: MeasureInterval,
    bet: Bet = None,
    *,
    threshold: float | None = None,
    k: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The range of a mean as the class from L to kL widens, and the k that reaches a threshold."""
    with _shown_in_grey():
        tipping = None if threshold is None else interval.tipping_k(bet, threshold)
        reached = tipping is not None and np.ndim(tipping.value) == 0 and np.isfinite(tipping.value)
        most = max(3 * tipping.value, 10) if tipping and reached else 100
        ks = np.geomspace(1, most, 40) if k is None else np.asarray(k, float)
        found = [interval.with_k(one).mean(bet) for one in ks]
    axes: Axes = _axes(ax)
    if threshold is not None:
        axes.axhline(threshold, color="0.3", lw=1, ls=":")
    if tipping and reached and threshold is not None:
        axes.plot(
            tipping.value,
            threshold,
            "o",
            color=_MARK,
            label=f"tipping k = {tipping.value:.3g}" + "?" * (not tipping.reliable),
        )
    fields = (
        np.array([getattr(x, name) for x in found])
        for name in ("lower", "upper", "lower_error", "upper_error", "reliable")
    )
    _band(axes, ks, Bounds(*fields), "range of the mean")
    axes.set(
        xscale="log",
        xlabel="k: the most by which prior odds may change",
        ylabel=f"mean of {_name(bet)}",
    )
    return axes


def _curves(
    interval: MeasureInterval,
    ask: Callable[[Array, Bet], Bounds],
    bet: Bet,
    x: ArrayLike | None,
    ax: Axes | None,
    **settings: Any,
) -> Axes:
    """The band of a question that is asked at each x: by default, across the bulk of the bet."""
    with _shown_in_grey():
        if x is None:
            ends = interval.with_k(1).quantile([0.002, 0.998], bet)
            x = np.linspace(np.min(ends.lower), np.max(ends.upper), 60)
        places = np.asarray(x, float)
        found = ask(places, bet)
    axes: Axes = _axes(ax)
    _band(axes, places, found, "every prior")
    axes.set(xlabel=_name(bet), **settings)
    return axes


def cdf(
    interval: MeasureInterval,
    bet: Bet = None,
    *,
    x: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The band that holds the distribution function under every prior."""
    ask = interval.using(rtol=1e-2).cdf
    return _curves(interval, ask, bet, x, ax, ylabel="distribution function")


def density(
    interval: MeasureInterval,
    bet: Bet = None,
    *,
    x: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The band that holds the density under every prior."""
    return _curves(interval, interval.density, bet, x, ax, ylabel="density", ylim=(0, None))


def extreme_prior(
    prior: MeasureInterval,
    posterior: MeasureInterval,
    bet: Bet = None,
    *,
    side: str = "upper",
    ax: Axes | None = None,
) -> Axes:
    """L and U of a one-parameter ``prior``, and the member at a bound in ``posterior``."""
    if prior.lower.space.size != 1:
        raise ValueError("Only a prior of one parameter can be drawn.")
    member = posterior.extreme(bet, side)
    space = prior.lower.space
    at = (
        Term(space.labels[0] if space.named else bet if isinstance(bet, str) else None)
        .on(member.points)
        .rows[0]
    )
    order = np.argsort(at)
    mass = np.cumsum(np.exp(member.log_weights[order]))
    low, high = at[order][np.searchsorted(mass, [1e-4, 1 - 1e-4])]
    x = np.linspace(low, high, 800)
    lower, upper = (
        np.asarray(m.log_density(space.points(x[:, None]))) for m in (prior.lower, prior.upper)
    )
    top = np.quantile(upper[np.isfinite(upper)], 0.99)
    lower, upper = np.exp(lower - top), np.exp(upper - top)
    axes: Axes = _axes(ax)
    axes.fill_between(x, lower, upper, color=_INK, alpha=0.2, lw=0)
    axes.plot(x, upper, color=_INK, lw=1, ls="--", label="U")
    axes.plot(x, lower, color=_INK, lw=1, label="L")
    chosen = np.interp(x, at[order], member.at_upper[order]) > 0.5
    axes.plot(
        x, np.where(chosen, upper, lower), color=_MARK, lw=2, label=f"the prior of the {side} bound"
    )
    axes.set(xlabel=_text(space.labels[0]), ylabel="prior density, up to a factor", ylim=(0, 1.3))
    axes.legend(frameon=False, ncols=3, loc="upper center")
    return axes


def marginal(found: Marginal, ax: Axes | None = None) -> Axes:
    """See `Marginal.plot`."""
    axes: Axes = _axes(ax)
    low, high = np.divide(found.band(found.x), np.log(10))
    low, high = np.clip([low, high], low[low > -np.inf].min(), high[high < np.inf].max())
    axes.fill_between(found.x, low, high, color=_INK, alpha=0.3, lw=0, label="95% band")
    axes.plot(found.x, found.values / np.log(10), color=_INK, lw=1.2)
    axes.set(xlabel=_text(found.label), ylabel="log10 density, relative to the mode")
    axes.legend(frameon=False)
    return axes


def convergence(study: Study, axes: Any = None) -> Any:
    """See `Study.plot`. Of a vector bet, the first scalar is drawn."""
    left, right = axes = _axes(axes, 2)
    sizes, (lower, upper, _, std) = study.sizes, study.table[:4, :, :, 0]
    for i in range(min(len(lower), 8)):
        left.fill_between(
            sizes,
            lower[i],
            upper[i],
            color=_INK,
            alpha=0.25,
            lw=0,
            label="bounds in one replicate" * (i == 0),
        )
    left.axhline(np.ravel(study.truth)[0], color=_MARK, lw=1, label="truth")
    left.set(
        xscale="log", xlabel="N", ylabel="posterior mean", title="Theorem 5.2: the bounds close in"
    )
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a size may have no proper replicate
        low, middle, high = np.nanquantile((upper - lower) / (2 * std), [0.05, 0.5, 0.95], axis=0)
    right.fill_between(sizes, low, high, color=_INK, alpha=0.25, lw=0, label="90% of replicates")
    right.plot(sizes, middle, color=_INK, label="median")
    right.axhline(
        study.summary()["gamma"].iloc[0], color=_MARK, lw=1, label="gamma(u / l at the truth)"
    )
    right.set(
        xscale="log",
        xlabel="N",
        ylabel="half-width / sd",
        title="Theorem 5.4: at the predicted width",
    )
    for ax in axes:
        ax.legend(frameon=False)
    return axes
