"""Risks and decisions where the decisions are a list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from priorbounds._lazy import lazy
from priorbounds._types import Array
from priorbounds.decisions.game import solve_game
from priorbounds.decisions.losses import (
    Combination,
    Losses,
    LossFunction,
    Randomised,
    mean_query,
    settled,
)
from priorbounds.points.source import Query, Source


@dataclass(frozen=True)
class Listed:
    source: Source
    loss: LossFunction
    decisions: Sequence[Any]

    @lazy
    def _query(self) -> Query:
        return mean_query(self.loss, [[(1.0, d)] for d in self.decisions])

    @lazy
    def _means(self) -> Array:
        return self.source.answer(self._query).values

    @lazy
    def _medley(self) -> list[Combination]:
        """One sum with the steps and kinks of every loss, so that its points serve them all."""
        finite = np.flatnonzero(np.isfinite(self._means).all(axis=0)).tolist()
        terms = [(1 + i * 0.618034 % 1, self.decisions[i]) for i in finite]
        return [terms] if terms and self.source.adaptive else []

    def optimist(self) -> Any:
        """The decision with the least lower mean loss."""
        return self.decisions[int(np.argmin(self._means[0]))]

    def minimax(self) -> Any:
        return self.decisions[int(np.argmin(self._means[1]))]

    def randomised(self) -> Randomised:
        """The mixture of decisions with the least upper mean loss."""
        finite = np.flatnonzero(np.isfinite(self._means[1]))
        if len(finite) < 2 or self._means[1].min() == -np.inf:
            return Randomised([(1.0, self.minimax())])
        start, usable = (
            int(np.argmin(self._means[1, finite])),
            [self.decisions[i] for i in finite.tolist()],
        )

        def search(losses: Losses) -> tuple[Randomised, list[Combination]]:
            rows = np.array([losses.of(d) for d in usable])
            shares, _ = solve_game(rows, losses.payoffs.scaled, start)
            mixture = [(p, d) for p, d in zip(shares, usable, strict=True) if p > 0]
            return Randomised(mixture), [mixture, *self._medley]

        first = mean_query(self.loss, [[(1.0, self.minimax())]])
        return settled(self.source, Losses(self.loss, self.source.payoffs(first)), search)

    def undominated(self) -> list[Any]:
        """The decisions that no other beats under every member."""

        def search(losses: Losses) -> tuple[list[Any], list[Combination]]:
            rows = np.array([losses.of(d) for d in self.decisions])
            kept: list[int] = []
            close: list[Combination] = [[(1.0, self.minimax())], *self._medley]
            # Beating is transitive and lowers both means, so only those already kept can beat.
            for i in np.lexsort(self._means):
                advantage = losses.advantage(rows[kept], rows[i]) if kept else np.array([-1.0])
                if abs(advantage.max()) < 0.1:
                    rival = self.decisions[kept[int(np.argmax(advantage))]]
                    close.append([(1.0, self.decisions[i]), (-1.0, rival)])
                if advantage.max() <= 0:
                    kept.append(i)
            return [self.decisions[i] for i in sorted(kept)], close

        return settled(self.source, Losses(self.loss, self.source.payoffs(self._query)), search)
