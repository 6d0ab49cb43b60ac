"""Gluing 40 windows of 5000 draws. The peers give only the windows' weights, with no band."""

import logging

import numpy as np
from models import plateau, windowed
from racing import race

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
