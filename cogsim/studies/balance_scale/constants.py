"""Constants shared by the balance-scale protocol and report."""

YOUNG_EPOCH = 80
"""The epoch at which the torque-difference effect is measured."""
