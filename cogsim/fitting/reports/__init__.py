"""The report functions of a fit and of a recovery, which `build_report` finds in the registry."""

from cogsim.analysis.reporting import build_report

__all__ = ["build_report"]
