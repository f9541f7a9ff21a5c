"""Write the stored run and network of any format that is not yet released.

    python -m tests.store.remake_stored

Those of a released format are never remade, since later releases must open them as they are.
"""

from pathlib import Path
from shutil import rmtree

import cogsim
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from cogsim.runtime import archive
from cogsim.store import manifest, run_directory

STORED_DIRECTORY = Path(__file__).parent / "stored"
# The newest formats that any release has written. Raise them when you make a release.
RELEASED_RUN_FORMAT = 2
RELEASED_MODEL_FORMAT = 2


def rebuild_unreleased_fixtures(fixture_directory: Path) -> None:
    if manifest.MANIFEST_FORMAT > RELEASED_RUN_FORMAT:
        output_directory = fixture_directory / f"format-{manifest.MANIFEST_FORMAT}"
        rmtree(output_directory, ignore_errors=True)
        cogsim.run(fixture_directory / "tiny.toml", output_directory, jobs=1, report=False)
        (output_directory / run_directory.LOCK_FILE_NAME).unlink(missing_ok=True)
    if archive.ARCHIVE_FORMAT > RELEASED_MODEL_FORMAT:
        workload = build_design(read_spec_request(fixture_directory / "tiny.toml")).workload
        subject = workload.protocol.subject(workload.build_case(0))
        subject.network.save(fixture_directory / f"network-format-{archive.ARCHIVE_FORMAT}.npz")


if __name__ == "__main__":
    rebuild_unreleased_fixtures(STORED_DIRECTORY)
