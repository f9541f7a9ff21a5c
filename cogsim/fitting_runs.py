"""`cogsim.fit` and `cogsim.recover`: from a table of trials to a stored run and its report."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.seeds import MAX_SEED
from cogsim.experiment.run import Run
from cogsim.fitting.candidates import ModelSelection, build_candidates
from cogsim.fitting.design import build_fit_design, build_recovery_design
from cogsim.fitting.reading import read_trial_dataset
from cogsim.fitting.simulation_values import resolve_simulation_values
from cogsim.store.results import Results
from cogsim.study import DirectoryPath, Shard, run_design
from cogsim.tables.declarations import Names

DEFAULT_MODELS = ("cascade", "exemplar")
MAX_LENGTH_FACTOR = 100


def fit(
    table: Any,
    features: Names,
    models: ModelSelection = DEFAULT_MODELS,
    out: DirectoryPath | None = None,
    *,
    free: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    pooled: bool = False,
    folds: int = 5,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: Shard | None = None,
    report: bool = True,
    **reading: Any,
) -> Run:
    """Fit models to participants' choices and examples by maximum likelihood, and write a report.

    Calling again continues a fit that was stopped.

    Parameters
    ----------
    table : path, list of paths, or DataFrame
        A row for each trial, in a file, in a directory of files, or in a DataFrame.
    features : list of str
        The columns that describe the stimulus.
    models : list of str, or dict
        Names such as "cascade", "exemplar" and "packer". To compare versions of one model, give a
        dict from a label to its name and settings: {"lax": {"name": "exemplar", "lapse": 0.1}}.
    out : path-like, optional
        The run's directory. By default, results/fit-NAME, after the table's name.
    free : dict of str to (low, high), optional
        The settings and lesion severities to fit. A model fits just those of them that it has, or
        its default ones if it has none. Lesions alone are added to the defaults. None in place of
        bounds gives the default bounds, and a model's label may hold a dict for that model alone.
        With {}, nothing is fitted.
    fixed : dict, optional
        Values for settings that are not to be fitted, laid out as `free` is.
    pooled : bool, default False
        Whether one set of values is fitted to all participants.
    folds : int, default 5
        For the held-out likelihood: folds of participants if the fit is pooled, and otherwise
        interleaved folds of each participant's responses and examples.
    seed : int, default 0
        For the examples that the report draws from each fitted model. No fit depends on it.
    jobs : int, optional
        The number of worker processes, as for `cogsim.run`.
    scheduler : str, optional
        The address of a Dask scheduler, as for `cogsim.run`.
    shard : str or tuple of int, optional
        The subset of the cases to compute, such as "2/8", as for `cogsim.run`.
    report : bool, default True
        Whether to write the report.
    **reading
        The keywords of `cogsim.fitting.read_trials`, such as `participant`, `feedback`,
        `response_map` and `include`, which say how the table is to be read.

    Returns
    -------
    Run
        With the tables "fits", "parameters" and "predictions".

    Examples
    --------
    >>> import cogsim, pandas as pd, tempfile
    >>> trials = pd.DataFrame({"participant": 1, "size": [1, 9, 2, 8, 1, 9]})
    >>> trials["feedback"], trials["response"] = list("ababab"), list("bbabab")
    >>> with tempfile.TemporaryDirectory() as out:
    ...     results = cogsim.fit(trials, ["size"], ["exemplar"], out, jobs=1, report=False)
    ...     results.table("fits")[["participant", "model", "n_trials"]].values.tolist()
    [[1, 'exemplar', 6]]
    """
    folds = validate_integer("folds", folds, 2, 1000)
    seed = validate_integer("seed", seed, 0, MAX_SEED)
    dataset = read_trial_dataset(table, features, reading)
    candidate_models = build_candidates(models, dataset.participants, free, fixed)
    design = build_fit_design(dataset, candidate_models, bool(pooled), folds, seed)
    return run_design(design, out, jobs, scheduler, shard, report)


def recover(
    table: Any,
    features: Names,
    models: ModelSelection = DEFAULT_MODELS,
    out: DirectoryPath | None = None,
    *,
    free: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    values: Mapping[str, Any] | Results | None = None,
    participants: int = 30,
    lengths: Sequence[float] = (0.25, 0.5, 1, 2),
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: Shard | None = None,
    report: bool = True,
    **reading: Any,
) -> Run:
    """Simulate a design from each model, fit every model, and report what is identifiable.

    Parameters
    ----------
    table : path, list of paths, or DataFrame
        Trials as `fit` takes them. Only the design counts: each response and example is replaced
        by a simulated one. Simulated participants take the table's participants' designs in turn.
    features : list of str
        The columns that describe the stimulus.
    models : list of str, or dict
        The models to simulate and to fit, as for `fit`.
    out : path-like, optional
        The run's directory. By default, results/recover-NAME, after the table's name.
    free : dict of str to (low, high), optional
        The settings and lesion severities to fit, as for `fit`.
    fixed : dict, optional
        Values for settings that are not to be fitted, as for `fit`.
    values : dict, or the results of `fit`, optional
        What participants are simulated from. A dict is laid out as `free` is, and holds values or
        (low, high) ranges. With the results of a fit, each takes a participant's fitted values.
        By default, each free setting is drawn between its bounds, but participants are attentive:
        see docs/fitting.md.
    participants : int, default 30
        How many are simulated from each model. Calling again with more extends the run.
    lengths : list of float, default (0.25, 0.5, 1, 2)
        The numbers of responses and examples to try, as multiples of the design's. A shorter
        design stops early, and a longer one begins again. The design as it stands is always tried.
    seed : int, default 0
        The seed of the simulated values and responses.
    jobs : int, optional
        The number of worker processes, as for `cogsim.run`.
    scheduler : str, optional
        The address of a Dask scheduler, as for `cogsim.run`.
    shard : str or tuple of int, optional
        The subset of the cases to compute, such as "2/8", as for `cogsim.run`.
    report : bool, default True
        Whether to write the report.
    **reading
        The keywords of `cogsim.fitting.read_trials`.

    Returns
    -------
    Run
        With the tables "fits" and "parameters", whose column `simulated` names the true model.

    Examples
    --------
    >>> import cogsim, pandas as pd, tempfile
    >>> design = pd.DataFrame({"participant": 1, "size": [1, 9], "feedback": ["a", "b"]})
    >>> design["response"] = "a"
    >>> with tempfile.TemporaryDirectory() as out:
    ...     results = cogsim.recover(
    ...         design, ["size"], ["exemplar"], out, participants=1, lengths=[5], report=False
    ...     )
    ...     results.table("fits")["n_trials"].tolist()
    [2, 10]
    """
    participants = validate_integer("participants", participants, 1, 100_000)
    seed, lengths = validate_integer("seed", seed, 0, MAX_SEED), _parse_length_factors(lengths)
    dataset = read_trial_dataset(table, features, reading, is_design=True)
    candidate_models = build_candidates(models, dataset.participants, free, fixed)
    simulation_values = resolve_simulation_values(candidate_models, values)
    design = build_recovery_design(
        dataset, candidate_models, simulation_values, lengths, participants, seed
    )
    return run_design(design, out, jobs, scheduler, shard, report)


def _parse_length_factors(lengths: Any) -> list[float]:
    factors = list(lengths) if hasattr(lengths, "__iter__") else [lengths]
    if not all(
        isinstance(factor, Real) and 0 < float(factor) <= MAX_LENGTH_FACTOR for factor in factors
    ):
        raise CogsimError(
            "lengths: each is a multiple of the design's trials, above 0 and up to "
            f"{MAX_LENGTH_FACTOR}, not {lengths!r:.60}"
        )
    return sorted({1.0, *map(float, factors)})
