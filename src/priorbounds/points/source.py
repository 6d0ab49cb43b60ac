"""What an interval asks of its source of points."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from priorbounds._types import Bet, Function
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, Payoffs, Question


@dataclass(frozen=True)
class Query:
    """A question, and the bet and denominator that it is about.

    It ``needs`` the normalised members, only the lower measure normalised, or only sums. A
    ``lenient`` query marks the rows that have no answer, where any other would raise. A ``rough``
    one is a step in a search, which can do with a few digits and no errors.
    """

    question: Question
    b: Term
    c: Term | None = None
    needs: Literal["members", "lower", "sums"] = "members"
    lenient: bool = False
    rough: bool = False
    noise: float = 0.0  # the relative rounding in the bet, which no more points would lower


class Source(Protocol):
    """An interval of measures that can produce weighted points, and judge their errors."""

    @property
    def adaptive(self) -> bool:
        """Whether it chooses new points for each query, and stands for a continuum between them."""

    @property
    def restricted(self) -> bool:
        """Whether members may switch only as functions of some of the parameters."""

    def answer(self, query: Query) -> Answers: ...

    def payoffs(self, query: Query) -> Payoffs:
        """The weighted points on which the query is answered."""

    def update(self, log_likelihood: Function, hints: Any) -> Source: ...

    def given(self, event: Bet) -> Source: ...

    def fixing(self, values: Mapping[str, Any]) -> Source: ...

    def with_k(self, k: float) -> Source:
        """The class from L to k L."""

    def describe(self) -> str: ...
