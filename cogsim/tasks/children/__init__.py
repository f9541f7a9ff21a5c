"""Classic tasks of child development, after Shultz and colleagues.

Each module defines a task, its control and its scoring functions. These take responses derived
from `cogsim.probe`, (..., items, outputs), and preserve the leading axes, so one call scores every
age.
"""
