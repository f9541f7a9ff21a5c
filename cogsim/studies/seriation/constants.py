"""Constants shared by the seriation protocol and report."""

YOUNG_EPOCH = 30
"""The epoch at which the two size steps are compared."""
