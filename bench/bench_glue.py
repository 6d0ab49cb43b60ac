"""Gluing 40 windows of 5000 draws. The peers give only the windows' weights, with no band."""

import logging

import numpy as np
import pytest
from models import plateau, stretched, windowed
from racing import NOTES, race

import priorbounds as pb


@race("gluing 40 windows of 5000 draws", emus=2, pymbar=50)
def test_glue():
    logging.disable(logging.WARNING)
    import pymbar
    from emus import emus

    draws, windows = windowed(plateau, np.random.default_rng(0))
    near = [np.arange(max(i - 1, 0), min(i + 2, 40)) for i in range(40)]

    def inside(x, ends):
        return (x[:, None] >= ends[:, 0]) & (x[:, None] <= ends[:, 1])

    def with_emus():
        psis = [inside(x, windows[own]) * 1.0 for x, own in zip(draws, near, strict=True)]
        return emus.calculate_zs(psis, near, n_iter=20)

    def with_pymbar():
        energies = np.where(inside(np.concatenate(draws), windows), 0.0, 700.0).T
        return pymbar.MBAR(energies, np.full(40, 5000)).f_k

    return {
        "priorbounds": lambda: pb.glue(draws, windows),
        "emus": with_emus,
        "pymbar": with_pymbar,
    }


def cornered(t):
    return np.maximum(-((t - 3) ** 2) / 2, np.log(1e-13))


def wavy(t):
    return np.logaddexp(0.3 * np.sin(2 * t) - (t - 3) ** 2 / 3, np.log(1e-13))


@pytest.mark.parametrize("truth", [plateau, wavy, stretched, cornered])
def test_accuracy(truth):
    x, scores = np.linspace(-2, 18, 801), []

    def misses(seed, overlap, method):
        drawn = windowed(truth, np.random.default_rng(seed), overlap=overlap)
        error = (pb.glue(*drawn, method=method).log_density(x) - truth(x)) / np.log(10)
        return error - error.mean()

    for seed in range(400):
        error, paper = misses(seed, True, "spline"), misses(seed, False, "kde")
        depth = abs(error[-80:].mean() - error[np.argmax(truth(x))])
        scores.append([error.std(), np.abs(error).max(), depth, paper.std()])
    rms, worst, depth, paper = np.median(scores, axis=0)
    NOTES.append(
        f"gluing {truth.__name__}: RMS {rms:.3f} (0.03), maximum {worst:.3f} (0.08), "
        f"depth {depth:.3f} (0.1), {paper / rms:.1f} times the paper's accuracy (10)"
    )
