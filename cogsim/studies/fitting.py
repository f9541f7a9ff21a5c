"""The fit and the recovery, which `cogsim.fit` and `cogsim.recover` run without a spec file."""

from cogsim.experiment.registry import register

register(
    "cogsim.fit",
    "cogsim.fitting.protocols:FIT",
    report="cogsim.fitting.reports.fits:build_fit_report",
    rebuild_design="cogsim.fitting.design:rebuild_fit_design",
)
register(
    "cogsim.recover",
    "cogsim.fitting.protocols:RECOVERY",
    report="cogsim.fitting.reports.recovery:build_recovery_report",
    rebuild_design="cogsim.fitting.design:rebuild_recovery_design",
)
