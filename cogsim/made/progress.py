"""Periodic progress messages on stderr during MADE training."""

import sys
from time import monotonic

from cogsim.made.training import ValidationCheck

PRINT_INTERVAL_SECONDS = 3.0


class ValidationReporter:
    """A callback that records every check, and prints at most one per `PRINT_INTERVAL_SECONDS`."""

    def __init__(self, is_enabled: bool) -> None:
        self.checks: list[ValidationCheck] = []
        self.is_enabled, self.next_print_time = is_enabled, monotonic() + PRINT_INTERVAL_SECONDS

    def __call__(self, check: ValidationCheck) -> None:
        self.checks.append(check)
        if self.is_enabled and monotonic() >= self.next_print_time:
            self.next_print_time = monotonic() + PRINT_INTERVAL_SECONDS
            best_nll = min(recorded.valid_nll for recorded in self.checks)
            print(
                f"MADE, epsilon {check.epsilon:g}, epoch {check.epoch}: "
                f"validation NLL {check.valid_nll:.3f} (best {best_nll:.3f})",
                file=sys.stderr,
            )
