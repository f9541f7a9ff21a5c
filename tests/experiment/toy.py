"""A trivial study with fault injection: a subject can block, raise an error or kill its process.

The faults are read from a JSON file named in the spec, so a test can change them between runs
without changing the run's identity. As a script, this is the `cogsim` command with the toy study.
"""

import json
import os
import signal
import threading
from pathlib import Path

import numpy as np

from cogsim.core.settings import Settings
from cogsim.experiment.protocol import Protocol, register


class ToySettings(Settings):
    orders: str = ""
    gain: float = 1.0
    layers: tuple[int, ...] = (1,)


def inject_faults(case):
    path = Path(case.settings.orders)
    faults = json.loads(path.read_text()) if path.is_file() else {}
    if "log" in faults:
        with Path(faults["log"]).open("a") as log:
            print(case.subject, file=log)
    if case.subject > faults.get("block_after", case.subject):
        threading.Event().wait()  # The test kills this process.
    if case.subject in faults.get("raise", ()):
        raise ZeroDivisionError("no such luck")
    if case.subject in faults.get("interrupt", ()):
        raise SystemError("as compiled code reports it") from KeyboardInterrupt()
    if case.subject in faults.get("die", ()):
        assert (
            threading.current_thread() is threading.main_thread()
            and os.getpid() != faults["parent_pid"]
        )
        os.kill(os.getpid(), signal.SIGKILL)
    return faults.get("bias", 0)


def simulate_toy_subject(case):
    bias, rng = inject_faults(case), np.random.default_rng(case.seed("growth"))
    subject = {"solved": rng.random() < 0.8, "n_hidden": rng.integers(1, 9)}
    # Columns that vary in presence and type are those that could depend on part boundaries.
    subject["note"] = "=odd" if case.subject % 2 else None
    subject["reach"] = case.subject if case.subject % 3 else 0.5
    subject[f"only_{case.subject % 4}"] = case.subject
    row_count = 1 + case.subject % 3
    scores = {
        "trial": np.arange(row_count),
        "score": rng.random(row_count) * case.settings.gain + bias,
    }
    return {"subjects": subject | {"patterns": len(case.task.inputs)}, "scores": scores}


register(
    "toy",
    Protocol(
        simulate_toy_subject,
        ToySettings,
        picture=lambda case: {"header": np.array([case.subject, case.settings.gain])},
        subject=lambda case: case,
        columns={"score": "A draw."},
    ),
)

if __name__ == "__main__":
    from cogsim.cli import main

    main()
