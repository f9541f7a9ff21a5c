"""The package versions and the machine that a run's results depend on."""

import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version

import cogsim

RECORDED_PACKAGES = ("numpy", "numba", "llvmlite", "scipy", "scikit-learn", "pandas", "pyarrow")


@cache
def get_installed_versions(preload_modules: tuple[str, ...] = ()) -> dict[str, str]:
    """Return the versions of Python, cogsim, `RECORDED_PACKAGES` and `preload_modules`."""
    versions = {"cogsim": cogsim.__version__, "python": platform.python_version()}
    for name in (*RECORDED_PACKAGES, *_list_third_party_packages(preload_modules)):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def get_numerical_versions(is_portable: bool, preload_modules: tuple[str, ...]) -> dict[str, str]:
    """Return the versions that could change a result: cogsim's, and MAJOR.MINOR of other packages.

    numpy may change its random streams in a feature release. The compiled kernels use exact
    arithmetic, so they do not depend on the compiler's version. `is_portable` is whether the run's
    results are identical on every machine.
    """
    package_names = [
        "numpy",
        *([] if is_portable else ["scipy", "scikit-learn"]),
        *_list_third_party_packages(preload_modules),
    ]
    installed_versions = get_installed_versions(preload_modules)
    return {"cogsim": cogsim.__version__} | {
        name: ".".join(installed_versions[name].split(".")[:2])
        for name in package_names
        if name in installed_versions
    }


def describe_version_changes(
    stored_versions: dict[str, str], current_versions: dict[str, str]
) -> list[str]:
    """Return one sentence per package that has different stored and current versions."""
    return [
        f"The run was made with {name} {stored_version}, and this is {current_versions[name]}."
        for name, stored_version in stored_versions.items()
        if current_versions.get(name, stored_version) != stored_version
    ]


def describe_release_change(stored_versions: dict[str, str]) -> list[str]:
    """Return a list of one sentence if the stored cogsim release is not this one, or else []."""
    return describe_version_changes(stored_versions, {"cogsim": cogsim.__version__})


def _list_third_party_packages(preload_modules: Iterable[str]) -> list[str]:
    return sorted({module.partition(".")[0] for module in preload_modules} - {"cogsim"})


def get_machine_id() -> str:
    """Identify this machine. The host name is hashed, so that a shared run does not disclose it."""
    host_digest = sha256(f"{platform.node()} {os.cpu_count()}".encode()).hexdigest()[:8]
    return f"{platform.system()} {platform.machine()} {host_digest}"
