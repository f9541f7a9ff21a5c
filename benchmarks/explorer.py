"""Measure the run time of `cogsim explore`, and its page's size and response time.

python -m benchmarks.explorer [TASK ...]

The command is timed after compilation. Response time runs from a control's input event until the
browser has painted. The exit code is 1 if a measurement misses its target.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

TARGET_TASK = "two-spirals"
MAX_COMMAND_SECONDS, MAX_PAGE_MEGABYTES, MAX_RESPONSE_MILLISECONDS = 10, 8, 100
ROUND_COUNT = 12

RESPONSE_TIMER_SCRIPT = """async (control) => {
    const start = performance.now();
    if (control.options) control.selectedIndex = (control.selectedIndex + 1) % control.length;
    else control.value = (control.valueAsNumber + 1) % (Number(control.max) + 1);
    control.dispatchEvent(new Event("input", { bubbles: true }));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - start;
}"""


def time_explore_command(task_name: str, page_path: Path, *options: str) -> float:
    start_time = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "cogsim.cli",
        "explore",
        task_name,
        "--out",
        str(page_path),
        *options,
    ]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_time


def measure_response_milliseconds(page_path: Path) -> np.ndarray:
    """Return (2, events): each input event's wall time, and its CPU time on the page's thread."""
    chromium_path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        tab = browser.new_page(offline=True)
        tab.goto(page_path.as_uri())
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable")

        def read_thread_milliseconds() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(
                1000 * metric["value"] for metric in metrics if metric["name"] == "ThreadTime"
            )

        times = []
        for control in tab.query_selector_all("select, input") * ROUND_COUNT:
            start_thread_time = read_thread_milliseconds()
            times.append(
                (
                    control.evaluate(RESPONSE_TIMER_SCRIPT),
                    read_thread_milliseconds() - start_thread_time,
                )
            )
    return np.transpose(times)


def check_page_targets(task_name: str) -> bool:
    """Print the measurements for `task_name`, and return whether they meet the targets.

    The targets for run time and page size apply only to TARGET_TASK.
    """
    with TemporaryDirectory() as scratch_directory:
        page_path = Path(scratch_directory, "page.html")
        time_explore_command(task_name, page_path, "--ages", "1")
        seconds = time_explore_command(task_name, page_path, "--force")
        megabytes = page_path.stat().st_size / 1e6
        wall_times, cpu_times = measure_response_milliseconds(page_path)
    print(
        f"{task_name:12} {seconds:5.1f} s {megabytes:5.1f} MB; {len(wall_times)} responses: "
        f"median {np.median(wall_times):.0f} ms, slowest {wall_times.max():.0f} ms "
        f"(CPU {np.median(cpu_times):.0f} and {cpu_times.max():.0f} ms)"
    )
    meets_build_targets = task_name != TARGET_TASK or (
        seconds < MAX_COMMAND_SECONDS and megabytes < MAX_PAGE_MEGABYTES
    )
    return meets_build_targets and wall_times.max() < MAX_RESPONSE_MILLISECONDS


if __name__ == "__main__":
    failed_tasks = [
        task_name
        for task_name in sys.argv[1:] or [TARGET_TASK, "digits"]
        if not check_page_targets(task_name)
    ]
    if failed_tasks:
        sys.exit(f"Missed a target: {', '.join(failed_tasks)}")
