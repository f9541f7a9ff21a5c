"""Marks for single parameters of a test."""

import pytest


def mark_brian2(values, brian2_values=("spiking",)):
    """Return `values` as pytest parameters, with the `brian2` mark on those in `brian2_values`."""
    return [
        pytest.param(value, marks=pytest.mark.brian2 if value in brian2_values else ())
        for value in values
    ]
