"""Stored results from which any one subject can be retrained."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from cogsim.core.errors import CogsimError, build_unknown_name_error, validate_integer
from cogsim.experiment import versions
from cogsim.experiment.specs import sweeps
from cogsim.store.manifest import Manifest
from cogsim.store.parts import scan_run_inventory
from cogsim.store.reading import read_results_keywords
from cogsim.store.results import Results

if TYPE_CHECKING:
    from cogsim.experiment.specs.assembly import RunDesign


class Run(Results):
    """The return value of `cogsim.run` and `cogsim.read`: `Results` that can retrain a subject.

    Parameters
    ----------
    folder : Path
        The run directory.
    manifest : Manifest
        The run's metadata.
    design : RunDesign, optional
        The run's design. By default, it is rebuilt when `subject` is first called.
    partial : bool, default False
        Whether to accept an unfinished or damaged run.
    """

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        design: "RunDesign | None" = None,
        partial: bool = False,
    ) -> None:
        super().__init__(**read_results_keywords(folder, manifest, partial))
        self._manifest, self._design = manifest, design
        self._code_changes: list[str] = []

    def subject(self, task: str, n: int, /, **factors: Any) -> Any:
        """Retrain subject `n` of the cell that `task` and `factors` select, from its seed.

        Parameters
        ----------
        task : str
            The task's name.
        n : int
            The subject's number, from 1.
        **factors
            A level of each swept setting, and the `group` in a study of groups.

        Returns
        -------
        object
            The return value of the protocol's `subject`, usually the trained subject.

        Raises
        ------
        CogsimError
            If the code or a version has changed, and the subject's stored results now differ.

        Examples
        --------
        >>> import cogsim, tempfile
        >>> spec = {"tasks": ["xor"], "subjects": 1, "lesions": {}, "learner": {"pool": [4, 8]}}
        >>> with tempfile.TemporaryDirectory() as out:
        ...     results = cogsim.run(spec, out, jobs=1, report=False)
        >>> results.subject("xor", 1, pool=8).epochs == int(results.subjects["epochs"][1])
        True
        """
        cell_index = self._find_cell_index({"task": task, **factors})
        n = validate_integer("subject", n, 1, self._manifest.cell_sizes[cell_index])
        case_number = self._manifest.get_case_number(cell_index, n)
        if self._design is None:
            self._design, self._code_changes = self._rebuild_design()
        workload = self._design.workload
        if workload.protocol.subject is None:
            raise CogsimError(
                f"study {self.spec['study']!r} has no single subject to return; "
                f"see the tables of the run ({', '.join(self.tables)})"
            )
        if self._code_changes:
            self._verify_case(self._design, case_number)
        workload.prepare_process()
        with threadpool_limits(1):
            return workload.protocol.subject(workload.build_case(case_number))

    def _rebuild_design(self) -> tuple[RunDesign, list[str]]:
        """Return the design, and a sentence for each change of code since the run."""
        # These import the kernels, which reading a run does not need.
        from cogsim.experiment.runner.consistency import add_code_digests
        from cogsim.experiment.upgrade import rebuild_design

        design = add_code_digests(rebuild_design(self.folder, self._manifest))
        changes = versions.describe_version_changes(
            self._manifest.numerics, design.manifest.numerics
        )
        if changed_parts := self._manifest.list_changed_code(design.manifest):
            changes.append(f"The code of {', '.join(changed_parts)} may have changed.")
        return design, changes

    def _verify_case(self, design: RunDesign, case_number: int) -> None:
        from cogsim.experiment.runner.batch import open_engine
        from cogsim.experiment.runner.verification import find_recomputed_mismatches

        inventory = scan_run_inventory(self.folder, self._manifest)
        with open_engine(design, job_count=1) as engine:
            differences = find_recomputed_mismatches(
                self._manifest, inventory, engine, [case_number]
            )
        if differences:
            cause = " ".join([*self._code_changes, f"Here, {differences[0]}."])
            raise CogsimError(f"this subject cannot be reproduced. {cause}")

    def _find_cell_index(self, factor_levels: dict[str, Any]) -> int:
        cells = dict(enumerate(self._manifest.cells))
        for key, level in factor_levels.items():
            if key not in self.cells:
                raise build_unknown_name_error("swept setting", key, self.factors)
            levels = dict.fromkeys(cell[key] for cell in cells.values())
            accepted_levels = (level, sweeps.format_factor_level(level))
            cells = {index: cell for index, cell in cells.items() if cell[key] in accepted_levels}
            if not cells:
                raise build_unknown_name_error(key, level, levels)
        if len(cells) > 1:
            first_cell, second_cell, *_ = cells.values()
            key = next(key for key in first_cell if first_cell[key] != second_cell[key])
            raise CogsimError(
                f"several cells match; specify {key}, such as {key}={first_cell[key]!r}"
            )
        return next(iter(cells))
