"""What an interval asks of its source of points."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from priorbounds._types import Bet, Function
from priorbounds.points.functions import Term
from priorbounds.points.payoffs import Answers, Payoffs, Question


@dataclass(frozen=True)
class Query:
    """A question, and the bet and denominator that it is about.

    A ``lenient`` query marks the rows that have no answer, where any other would raise. One that
    does not want ``errors`` lets a source that samples skip them.
    """

    question: Question
    b: Term
    c: Term | None = None
    lenient: bool = False
    errors: bool = True


class Source(Protocol):
    """An interval of measures that can produce weighted points, and judge their errors."""

    def answer(self, query: Query) -> Answers: ...

    def payoffs(self, query: Query) -> Payoffs:
        """The weighted points on which the query is answered."""

    def update(self, log_likelihood: Function, hints: Any) -> Source: ...

    def given(self, event: Bet) -> Source: ...

    def fixing(self, values: Mapping[str, Any]) -> Source: ...

    def describe(self) -> str: ...
