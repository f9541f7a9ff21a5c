"""Constants shared by the paper study's protocol and report."""

JUDGED_STATE_COUNT = 1000
"""Validity and balance are computed from this many evenly spaced states of a chain."""
