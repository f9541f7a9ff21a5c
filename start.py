"""Set up a local environment in .venv, and then run cogsim or its tests in it.

python3 start.py run dissociation    # or any other cogsim command
python3 start.py test                # further arguments go to pytest
"""

import compileall
import hashlib
import os
import re
import subprocess
import sys
import venv
from pathlib import Path

MINIMUM_VERSION = (3, 14)
ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def find_pip_command():
    """Return the command of a pip that installs into ENVIRONMENT."""
    discard_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if not subprocess.call([PYTHON, "-m", "ensurepip"], **discard_output):
        return [PYTHON, "-m", "pip"]
    # Debian and Colab omit ensurepip, but their system pip can install into an environment.
    external_pip = [sys.executable, "-m", "pip", "--python", PYTHON]
    if not subprocess.call([*external_pip, "--version"], **discard_output):
        return external_pip
    sys.exit("This Python has no pip. On Debian or Ubuntu, run: sudo apt install python3-venv")


def check_environment_version():
    """Exit if .venv belongs to another Python version. It may hold the user's own packages."""
    config_path = ENVIRONMENT / "pyvenv.cfg"
    config = config_path.read_text(encoding="utf-8") if config_path.exists() else ""
    # venv writes the key `version`, and uv writes `version_info`.
    match = re.search(r"^version(?:_info)? *= *(\d+)\.(\d+)", config, re.MULTILINE)
    if not match:
        return
    environment_version = int(match[1]), int(match[2])
    if environment_version != sys.version_info[:2]:
        old_version, new_version = (
            f"{major}.{minor}" for major, minor in (environment_version, sys.version_info[:2])
        )
        message = (
            f"{ENVIRONMENT} was made by Python {old_version}, and this is Python {new_version}. "
            "Delete or rename that directory, and run this command again."
        )
        if environment_version >= MINIMUM_VERSION:
            message += f" To keep it, run start.py with Python {old_version}."
        sys.exit(message)


def install_project(extras):
    """Install the checkout with `extras`, unless that was done since pyproject.toml changed."""
    requirements_key = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT}[{extras}]".encode()
    marker_path = ENVIRONMENT / f"installed-{hashlib.sha256(requirements_key).hexdigest()[:16]}"
    if marker_path.exists():
        return
    print(f"Installing into {ENVIRONMENT}, which takes a minute or two once.", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, symlinks=os.name != "nt")
    project = f".[{extras}]" if extras else "."
    # Without the flag, pip would compile a new release that has no wheel for an older machine.
    command = [*find_pip_command(), "install", "--quiet", "--prefer-binary", "--editable", project]
    if subprocess.call(command, cwd=ROOT, stdout=subprocess.DEVNULL):
        sys.exit("The install failed, for the reason above.")
    compileall.compile_dir(ROOT / "cogsim", quiet=1)
    marker_path.touch()


def main(arguments):
    if sys.version_info < MINIMUM_VERSION:
        sys.exit("cogsim needs Python 3.14 or newer, and this is " + sys.version.split()[0])
    check_environment_version()
    if arguments[:1] == ["test"]:
        install_project("test")
        os.chdir(ROOT)
        os.environ.pop("MPLBACKEND", None)  # A notebook's backend is not in this environment.
        command = [
            PYTHON,
            "-m",
            "pytest",
            "--numprocesses=auto",
            "--maxprocesses=4",
            *arguments[1:],
        ]
    else:
        # For a spec that needs brian2 or dask, cogsim's error names the package to install.
        # brian2 has no wheel for Python 3.15, where that error recommends Python 3.14.
        install_brian2 = arguments[:2] == ["run", "spiking"] and sys.version_info < (3, 15)
        install_project("spiking" if install_brian2 else "")
        command = [PYTHON.with_stem("cogsim"), *arguments]
    if os.name == "nt":  # There exec returns to the prompt while the command is still running.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
