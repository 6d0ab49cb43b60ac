import dataclasses

import numpy as np
import pytest

import priorbounds as pb


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ((3.50131, 5.326, 0.034, 0.0096), "[3.50 ± 0.03, 5.33 ± 0.01]"),
        ((-0.0004, 12345.6, 0.02, 270), "[0.00 ± 0.02, 12300 ± 300]"),
        ((6.59577e-32, np.inf, 2e-35, 0), "[6.596e-32 ± 2e-35, inf]"),
        ((0, 1, 1e-300, 0), "[0 ± 1e-300, 1]"),
        ((1 / 3, 2, 0, 0), "[0.333333333333333, 2]"),
    ],
)
def test_only_supported_digits_are_printed(fields, text):
    assert repr(pb.Bounds(*fields)) == f"Bounds({text})"


def test_bounds_are_frozen_and_long_ones_print_briefly():
    found = pb.mean_bounds(np.eye(500), k=2, axis=0)
    assert len(repr(found).splitlines()) == 12
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.lower = 0
