"""Scores of learning and of imagining."""

from cogsim.measures import learning, imagining  # noqa: F401, I001  (the order of the columns)
from cogsim.measures.exam import Exam
from cogsim.measures.performance import Performance
from cogsim.measures.registry import MEASURES, Measure, register

__all__ = ["MEASURES", "Exam", "Measure", "Performance", "register"]
