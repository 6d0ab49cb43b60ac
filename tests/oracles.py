"""Answers found without the library: exact fractions, corners of the class, and LPs."""

import itertools
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import optimize, signal


def exact(values):
    return [Fraction(float(x)) for x in values]


def exact_upper_mean(b, l, u):
    """The best of the members that switch from l to u at some rank."""
    points = sorted(zip(b, l, u, strict=True), reverse=True)
    total, mass = sum(x * w for x, w, _ in points), sum(l)
    means = [total / mass] if mass else []
    for x, low, high in points:
        total, mass = total + x * (high - low), mass + high - low
        means += [total / mass] if mass else []
    return max(means)


def exact_means(b, l=None, u=None, k=None):
    b = exact(b)
    l = [Fraction(1)] * len(b) if l is None else exact(l)
    u = [Fraction(k) * w for w in l] if u is None else exact(u)
    return -exact_upper_mean([-x for x in b], l, u), exact_upper_mean(b, l, u)


def assert_exact(bounds, truth, values):
    """To 1e-12 of the range of the data, plus 2 ulp."""
    span = Fraction(float(max(values))) - Fraction(float(min(values)))
    for found, true in zip(bounds, truth, strict=True):
        allowed = span / 10**12 + 2 * Fraction(np.spacing(abs(float(true))))
        assert abs(Fraction(float(found)) - true) <= allowed, (found, float(true))


def sorted_means(b, l, u):
    """The same by sorting in extended precision, for arrays too long for fractions."""
    order = np.argsort(b)
    b, l, u = (np.broadcast_to(x, order.shape)[order].astype(np.longdouble) for x in (b, l, u))
    centre = b[len(b) // 2]

    def means(left, right):
        before, after = (lambda w: np.cumsum(w)[:-1]), (lambda w: np.cumsum(w[::-1])[::-1][1:])
        total = before(left * (b - centre)) + after(right * (b - centre))
        return centre + total / (before(left) + after(right))

    return Fraction(float(means(u, l).min())), Fraction(float(means(l, u).max()))


def corners(l, u):
    """Every member that is l or u at each point, as exact probabilities."""
    for weights in set(itertools.product(*zip(exact(l), exact(u), strict=True))):
        if sum(weights):
            yield [w / sum(weights) for w in weights]


def dot(weights, values):
    return sum(w * x for w, x in zip(weights, values, strict=True))


def cone(l, u):
    """Rows of A in A @ (q, s) <= 0, which say s l <= q <= s u."""
    eye = np.eye(len(l))
    return np.block([[-eye, np.reshape(l, (-1, 1))], [eye, -np.reshape(u, (-1, 1))]])


def lp_upper_ratio(b, c, l, u):
    """The Charnes-Cooper linear programme."""
    rows = cone(l, u)
    result = optimize.linprog(-np.append(b, 0), rows, np.zeros(len(rows)), [np.append(c, 0)], [1])
    return -result.fun


def lp_upper_risk(losses, l, u):
    """The greatest v with v <= the expected loss of every decision."""
    rows, (m, n) = cone(l, u), np.shape(losses)
    rows = np.block(
        [[rows, np.zeros((2 * n, 1))], [-np.array(losses), np.zeros((m, 1)), np.ones((m, 1))]]
    )
    result = optimize.linprog(
        np.append(np.zeros(n + 1), -1),
        rows,
        np.zeros(len(rows)),
        [np.append(np.ones(n), [0, 0])],
        [1],
        bounds=[(0, None)] * (n + 1) + [(None, None)],
    )
    return -result.fun


@st.composite
def small_spaces(draw, most=7):
    """A few points with ties, zero weights and equal weights, and some lower mass."""
    n = draw(st.integers(1, most))

    def each(elements):
        return np.array(draw(st.lists(elements, min_size=n, max_size=n)), float)

    b = each(st.integers(-4, 4) | st.integers(-6400, 6400).map(lambda x: x / 64))
    l = each(st.integers(0, 4))
    l[draw(st.integers(0, n - 1))] += 1
    return b, l, l + each(st.sampled_from([0, 0, 1, 2, 7, 50]))


def ar1(rng, rho, shape):
    """Stationary standard normal chains, shaped (chain, draw, ...)."""
    noise = rng.normal(size=shape)
    noise[:, 0] /= np.sqrt(1 - rho**2)
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise, axis=1)
