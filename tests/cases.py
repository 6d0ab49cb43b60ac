"""The reference problems, as they stand or moved to x = shift + scale * t."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.special as sp
import scipy.stats as st

import priorbounds as pb

_LOADED = json.loads((Path(__file__).parent / "reference" / "cases.json").read_text())
CASES = {case["id"]: case for case in (_LOADED if isinstance(_LOADED, list) else _LOADED["cases"])}


@dataclass
class Problem:
    case: dict
    shift: tuple = (0.0, 0.0)
    scale: tuple = (1.0, 1.0)

    def function(self, key):
        code = compile(self.case[key], key, "eval")

        def evaluate(p):
            named = {"t": p} if len(self.case["support"]) == 1 else p
            moved = zip(named.items(), self.shift, self.scale, strict=False)
            return eval(
                code, {"np": np, "sp": sp, "st": st} | {k: (x - c) / s for (k, x), c, s in moved}
            )

        return evaluate

    def measure(self, key):
        kind = pb.Integer if self.case["discrete"] else pb.Real
        parts = [
            kind(-np.inf if low is None else c + s * low, np.inf if high is None else c + s * high)
            for (low, high), c, s in zip(self.case["support"], self.shift, self.scale, strict=False)
        ]
        hints = [self.shift[0] + self.scale[0] * x for x in self.case.get("hints", [])] or None
        support = dict(zip("ab", parts, strict=True)) if parts[1:] else parts[0]
        return pb.Measure(self.function(key), support, hints=hints)

    def posterior(self):
        post = pb.MeasureInterval(self.measure("log_lower"), self.measure("log_upper"))
        post = post.update(self.function("log_likelihood"))
        return post.given(self.function("given")) if "given" in self.case else post

    def answer(self, **settings):
        post, bet, query = (
            self.posterior().using(**settings),
            self.function("bet"),
            self.case["query"],
        )
        if query == "propriety":
            return pb.propriety(post.lower).verdict
        if query == "quantile":
            return post.quantile(self.case["q"], bet)
        if query == "ratio":
            return post.ratio(bet, self.function("denominator"))
        return getattr(post, "mean" if query == "expectation" else query)(bet)

    def check(self):
        case = self.case
        try:
            found = self.answer()
        except pb.AccuracyError:
            if case.get("may_refuse"):
                return
            raise
        if case["query"] == "propriety":
            assert found in [case["verdict"], *["undetermined"] * case.get("may_refuse", False)]
            return
        errors = found.lower_error, found.upper_error
        for value, error, side, allowed in zip(
            found, errors, ("lower", "upper"), case["tolerance"], strict=True
        ):
            truth = float(case[side])
            assert value == truth or abs(value - truth) <= min(allowed, error), (side, found, truth)
