"""`MeasureInterval`: the front door, which checks arguments and delegates."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from priorbounds import _checks
from priorbounds._types import Bet, Function
from priorbounds.bounds import (
    asymptote,
    integral,
    member,
    probability,
    quantile,
    ratio,
    summary,
    tipping,
)
from priorbounds.bounds.credible import shortest_interval
from priorbounds.bounds.density import Densities
from priorbounds.bounds.variance import variance
from priorbounds.decisions import risk
from priorbounds.decisions.losses import LossFunction
from priorbounds.draws.ranking import ranking
from priorbounds.elicitation import pair_from_quantiles
from priorbounds.integrate.settings import Settings
from priorbounds.measures.measure import Measure
from priorbounds.measures.pair import Pair
from priorbounds.measures.pointwise import checked
from priorbounds.measures.supports import Real
from priorbounds.model import Model
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, Question
from priorbounds.points.source import Query, Source
from priorbounds.results import Bounds, Estimate

if TYPE_CHECKING:
    import pandas as pd


class _NotOfMeasuresError(AttributeError, TypeError):
    pass


class MeasureInterval:
    """Every measure Q with L <= Q <= U, and the range of any answer over them.

    A *bet* is a vectorised function of the parameter, a parameter's name or label, or None for
    the unnamed parameter itself. It may be vector-valued, and bounds then have its shape.

    Parameters
    ----------
    lower, upper
        Each a `Measure` or a SciPy distribution. Either may have infinite mass.

    Examples
    --------
    >>> import priorbounds as pb
    >>> prior = MeasureInterval.around(pb.lebesgue(), k=2)
    >>> low, high = prior.update(lambda t: -0.5 * (t - 1) ** 2).mean()
    >>> print(f"{low:.9f} {high:.9f}")
    0.723970195 1.276029805
    """

    _source: Source

    def __init__(self, lower: Any, upper: Any) -> None:
        self._source = Model(Pair.of(lower, upper), Settings())

    @classmethod
    def around(cls, base: Any, *, k: float) -> MeasureInterval:
        """From ``base`` to k times it: the odds between any two sets change by at most k."""
        return cls._of(Model(Pair.around(base, _checks.ratio_k(k)), Settings()))

    @classmethod
    def envelope(cls, priors: Iterable[Any]) -> MeasureInterval:
        """From the least to the greatest of several densities, point by point."""
        return cls._of(Model(Pair.envelope(priors), Settings()))

    @classmethod
    def stable_estimation(
        cls, low: float, high: float, *, beta: float, gamma: float
    ) -> MeasureInterval:
        """Densities from 1 to 1 + beta between ``low`` and ``high``, and up to gamma elsewhere.

        This is the principle of stable estimation (Edwards, Lindman and Savage 1963).
        """
        return cls._of(Model(Pair.stable(low, high, beta, gamma), Settings()))

    @classmethod
    def from_quantiles(
        cls, ranges: Mapping[float, Any], *, lower: Any = None, upper: Any = None
    ) -> MeasureInterval:
        """The narrowest class of given shapes in which each quantile spans an expert's range.

        Parameters
        ----------
        ranges
            For each of two or more levels, the ``(low, high)`` that the quantile might be.
        lower, upper
            SciPy distributions that give the shapes of L and U. Their locations and scales are
            fitted. By default L is normal, and U has the shape of L.
        """
        return cls._of(Model(pair_from_quantiles(ranges, lower, upper), Settings()))

    @classmethod
    def _of(cls, source: Source) -> MeasureInterval:
        interval = cls.__new__(cls)
        interval._source = source
        return interval

    def __repr__(self) -> str:
        return f"MeasureInterval({self._source.describe()})"

    def _term(self, bet: Bet, name: str = "bet", event: bool = False) -> Term:
        term = Term(bet, name, event)
        if callable(bet) and isinstance(self._source, Model):
            checked(term, self._source.pair.space)
        return term

    def _ask(self, question: Question, bet: Bet, needs: Any = "members") -> Answers:
        return self._source.answer(Query(question, self._term(bet), needs=needs))

    def _whole(self, question: str) -> Source:
        """The source, for a question that can only vary every prior."""
        if self._source.restricted:
            raise ValueError(
                f"{question} cannot keep to vary, and will not vary every prior in its place. Ask "
                "it of from_draws(draws, k=...) if that is what you mean."
            )
        return self._source

    def _model(self, wanted: str) -> Model:
        if not isinstance(self._source, Model):
            raise _NotOfMeasuresError(
                f"{wanted} needs an interval of measures, but this one has its points given: "
                f"{self._source.describe()}."
            )
        return self._source

    @property
    def lower(self) -> Measure:
        """The lower measure L."""
        return self._model("lower").pair.lower

    @property
    def upper(self) -> Measure:
        """The upper measure U."""
        return self._model("upper").pair.upper

    def using(
        self,
        *,
        method: str | None = None,
        size: int | None = None,
        rtol: float | None = None,
        rng: Any = None,
    ) -> MeasureInterval:
        """The same interval with other settings, which survive `update` and `given`.

        Settings that are not given stay as they were. Given points have none to change.

        Parameters
        ----------
        method
            ``"quadrature"``, ``"sampling"``, or ``"auto"`` for quadrature up to two parameters.
        size
            The number of points to sample.
        rtol
            The error to reach, in posterior standard deviations.
        rng
            A seed or a `numpy.random.Generator`, for sampling.
        """
        if not isinstance(self._source, Model):
            Settings().changed(method, size, rtol, rng)
            return self
        settings = self._source.settings.changed(method, size, rtol, rng)
        return self._of(Model(self._source.pair, settings))

    def with_k(self, k: float) -> MeasureInterval:
        """The interval from this one's L to k L."""
        return self._of(self._source.with_k(_checks.ratio_k(k)))

    def update(self, log_likelihood: Function, *, hints: Any = None) -> MeasureInterval:
        """Bayes' theorem: both measures times a likelihood. The result may be improper.

        ``hints`` are points that an integrator must look at: remote modes, poles and jumps.
        """
        return self._of(self._source.update(log_likelihood, hints))

    def given(self, event: Bet = None, /, **values: Any) -> MeasureInterval:
        """Both measures restricted to an event, or with named parameters fixed at ``values``."""
        _checks.condition(event, values)
        source = self._source if event is None else self._source.given(event)
        return self._of(source.fixing(values) if values else source)

    def mean(self, bet: Bet = None) -> Bounds:
        """The range of the expectation of a bet (Theorem 4.1)."""
        return self._ask(ratio.ratio, bet).bounds()

    def ratio(self, b: Bet, c: Bet) -> Bounds:
        """The range of Q(b) / Q(c), where Q(c) is positive for every member (Theorem 4.1)."""
        return self._source.answer(
            Query(ratio.ratio, self._term(b, "b"), self._term(c, "c"))
        ).bounds()

    def probability(self, event: Bet) -> Bounds:
        """The range of the probability of an event, which is true or false at each point."""
        term = self._term(event, "event", event=True)
        return self._source.answer(Query(probability.probability, term)).bounds()

    def integral(self, bet: Bet, *, log: bool = False) -> Bounds:
        """The range of Q(b) itself, or its logarithm. Draws give the fitted posterior mass 1."""
        return self._ask(partial(integral.integral, log=log), bet, "sums").bounds()

    def accepts(self, bet: Bet, *, strict: bool = False) -> Any:
        """Whether Q(b) >= 0 for every member or, if ``strict``, Q(b) > 0 (section 2)."""
        return integral.accepted(self._ask(integral.margin, bet, "sums"), strict)

    def variance(self, bet: Bet = None) -> Bounds:
        """The range of the variance of a bet."""
        return self._ask(variance, bet).bounds()

    def std(self, bet: Bet = None) -> Bounds:
        """The range of the standard deviation of a bet."""
        return self._ask(partial(variance, root=True), bet).bounds()

    def quantile(self, q: ArrayLike, bet: Bet = None) -> Bounds:
        """The range of inf{x : P(b <= x) >= q}, with the axes of ``q`` before the bet's.

        Nothing is interpolated between atoms, and a level within rounding of a jump counts as at
        the jump. Levels 0 and 1 give the ends of a member's support.
        """
        levels = _checks.levels(q, "q")
        return quantile.at_each(self._source, quantile.quantile, self._term(bet), levels)

    def cdf(self, x: ArrayLike, bet: Bet = None) -> Bounds:
        """The range of P(b <= x), with the axes of ``x`` before the bet's."""
        cuts = _checks.places(x, "x")
        return quantile.at_each(self._source, quantile.cdf, self._term(bet), cuts)

    def density(self, x: ArrayLike, bet: Bet = None) -> Bounds:
        """The range of the density of a continuous bet, with the axes of ``x`` before the bet's.

        On given points or a sample it is smoothed by a kernel, whose bias is in the error.
        """
        places = _checks.places(x, "x")
        _checks.finite(places, "x")
        query = Query(Densities(places.ravel()), self._term(bet))
        return self._whole("density").answer(query).bounds(places.shape)

    def credible_interval(self, level: float, bet: Bet = None, *, kind: str = "shortest") -> Bounds:
        """An interval that has probability at least ``level`` under every member.

        ``kind`` is ``"shortest"``, or ``"equal-tailed"`` for one that leaves at most
        (1 - level) / 2 on each side.
        """
        level = _checks.level(level)
        if _checks.one_of(kind, "kind", ["shortest", "equal-tailed"]) == "shortest":
            return shortest_interval(self._source, self._term(bet), level).bounds()
        return self._ask(partial(quantile.equal_tailed, level=level), bet).bounds()

    def bayes_risk(self, loss: LossFunction, decisions: Sequence[Any] | Real) -> Bounds:
        """The sharp range of the least expected ``loss(decision, points)``.

        The upper bound can be less than Theorem 4.3's, which `decide` gives.
        """
        return risk.bayes_risk(self._whole("bayes_risk"), loss, decisions)

    def decide(self, loss: LossFunction, decisions: Sequence[Any] | Real) -> risk.Decision:
        """The minimax decision, its risk (Theorem 4.3), and the decisions that none beats."""
        return risk.decide(self._whole("decide"), loss, decisions)

    def tipping_k(self, bet: Bet, threshold: float) -> Estimate:
        """The least k for which the class from L to kL lets the mean reach ``threshold``.

        It is ``inf`` if none does. For a probability, give the event as the bet.
        """
        cut = _checks.number(threshold, "threshold")
        _checks.finite(np.array(cut), "threshold")
        return tipping.found(self._ask(partial(tipping.tipping, threshold=cut), bet, "lower"))

    def extreme(self, bet: Bet, side: str) -> member.Member:
        """The member that attains the ``"lower"`` or the ``"upper"`` mean of a scalar bet."""
        _checks.one_of(side, "side", ["lower", "upper"])
        return member.extreme(
            self._whole("extreme").payoffs(Query(ratio.ratio, self._term(bet))), side
        )

    def approximate_mean(self, bet: Bet = None) -> asymptote.ApproximateBounds:
        """Theorem 5.4's b_N +- sigma_N gamma(k_N), with those three as ``mean``, ``std`` and ``k``.

        It is unreliable where the bet is far from normal (Definition 5.3).
        """
        return asymptote.approximation(
            self._whole("approximate_mean").answer(Query(asymptote.with_normality, self._term(bet)))
        )

    def rank_priors(
        self, bet: Bet = None, among: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """How far each parameter's prior alone can move the mean of a bet, the farthest first.

        For draws with a ``k``. For a probability, give the event as the bet.
        """
        return ranking(self._source, bet, _checks.names(among, "among"))

    def summary(
        self, variables: str | Sequence[str] | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """A table with a row for each scalar parameter, or for each scalar of ``variables``.

        It gives the ``mean`` under L, the bounds on the mean and the sd, the shortest credible
        interval at ``level``, and the ``tipping_k`` for the sign of the mean, each with its error.
        ``reliable`` speaks of the bounds on the mean. Any other answer that is unreliable has an
        infinite error, and its reason is in ``note``.
        """
        names = _checks.names(variables, "variables")
        return summary.summary(self._source, names, _checks.level(level))
