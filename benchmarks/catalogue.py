"""The list of features that `benchmarks.features` times."""

from functools import partial
from importlib.util import find_spec
from operator import attrgetter

import numpy as np
import pandas as pd

import cogsim
from benchmarks import workloads as w
from benchmarks.model_features import MODEL_FEATURES
from benchmarks.picture_features import IMAGE_FEATURES
from benchmarks.workloads import BenchmarkFeature
from cogsim import analysis, study
from cogsim.lesions.registry import LESIONS
from cogsim.made.subject import OneModule
from cogsim.measures import MEASURES
from oracles import cascade as oracle

SPIRALS = "two-spirals"
ABILITY_MEASURES = ["accuracy", "validity"]
LEARNER_VARIANTS = {
    "SDCC": {"variant": "sdcc"},
    "KBCC": {"sources": lambda: [w.get_trained_network(SPIRALS)]},
    "Gaussian units": {"units": "gaussian"},
    "asymmetric units": {"units": "asymmetric-sigmoid"},
    "linear units": {"units": "linear"},
    "mixed pool": {"units": ["sigmoid", "gaussian", "asymmetric-sigmoid", "linear"]},
    "pool of 32": {"pool": 32},
    "encoder": {"encoder": True},
    "Shultz's preset": {"preset": "shultz"},
    "cessation": {"stop": "cessation"},
    "environment": {"environment": np.arange(194)[None] % 3 + 1},
    "from a stage": {"start": lambda: w.get_grown_subject(SPIRALS).stages[5]},
}
GENERATOR_VARIANTS = {
    "Algorithm 1": {"algorithm": "paper"},
    "perturbation": {"gradient": "perturbation"},
    "clamp": {"clamp": {"x1": 1.0}},
    "within": {"within": {"x1": (0, 3)}},
    "where": {"where": "x1 < x2"},
    "dependent": {"dependent": {"x2": "3 * sin(x1)"}},
    "familiar table": {"task_name": "table"},
    "flat table": {"task_name": "table", "prior": "flat"},
    "clamped table": {"task_name": "table", "clamp": {"colour": "red", "x2": 0.5}},
}
CLASSIFIER_KINDS = ["MLP", "logistic", "function", *["PyTorch"] * bool(find_spec("torch"))]
MASK_VARIANTS = {"8 masks": {"masks": 8}, "fresh masks": {"masks": "fresh", "ensemble": 30}}

LEARNER_BASELINE = ("standard", w.build_cohort_workload())
GENERATOR_BASELINE = ("plain", w.build_generation_workload())
SAMPLER_BASELINE = ("16 plain chains", w.build_chain_sampling_workload())
MADE_BASELINE = ("one mask", lambda size: w.prepare_made_fit_job(w.get_binary_rows(size)))

LEARNING_FEATURES = [
    BenchmarkFeature(
        "grow",
        10,
        "subjects",
        w.build_cohort_workload(),
        (
            "numpy",
            lambda size: (
                lambda: [oracle.grow_cascade(w.get_task(SPIRALS), seed) for seed in range(size)]
            ),
        ),
    ),
    *(
        BenchmarkFeature(
            f"grow, {name}", 10, "subjects", w.build_cohort_workload(**settings), LEARNER_BASELINE
        )
        for name, settings in LEARNER_VARIANTS.items()
    ),
    BenchmarkFeature(
        "grow, a new table", 400, "rows", w.build_uncached_task_workload("row_count", cogsim.grow)
    ),
    BenchmarkFeature(
        "grow 5 units, rows", 2000, "rows", w.build_five_unit_growth_workload("row_count")
    ),
    BenchmarkFeature(
        "grow 5 units, wide", 30, "inputs", w.build_five_unit_growth_workload("input_count")
    ),
    BenchmarkFeature(
        "grow 5 units, many outputs",
        20,
        "categories",
        w.build_five_unit_growth_workload("category_count"),
    ),
    BenchmarkFeature(
        "fit a prior, rows",
        1000,
        "rows",
        w.build_uncached_task_workload("row_count", attrgetter("prior")),
    ),
    BenchmarkFeature(
        "fit a prior, wide",
        30,
        "inputs",
        w.build_uncached_task_workload("input_count", attrgetter("prior")),
    ),
    BenchmarkFeature(
        "network(X)",
        10_000,
        "rows",
        lambda size: partial(w.get_trained_network(SPIRALS), w.sample_uniform_points(size)),
    ),
    BenchmarkFeature(
        "network(X), a row a call",
        100,
        "calls",
        lambda size: (
            lambda: [
                w.get_trained_network(SPIRALS)(row)
                for row in w.sample_uniform_points(size)[:, None]
            ]
        ),
    ),
    BenchmarkFeature(
        "network.classify, a frame",
        10_000,
        "rows",
        lambda size: partial(
            w.get_trained_network(mixed=True).classify,
            w.get_synthetic_table(size, mixed=True).iloc[:, :-1],
        ),
    ),
    BenchmarkFeature(
        "probe",
        50,
        "epochs",
        lambda size: partial(
            cogsim.probe,
            w.get_grown_subject(SPIRALS),
            w.sample_uniform_points(200),
            range(1, size + 1),
        ),
    ),
    BenchmarkFeature("save and load a network", 20, "inputs", w.prepare_save_and_load_job),
]
GENERATION_FEATURES = [
    BenchmarkFeature("generate", 1000, "examples", w.build_generation_workload()),
    *(
        BenchmarkFeature(
            f"generate, {name}",
            1000,
            "examples",
            w.build_generation_workload(**settings),
            GENERATOR_BASELINE,
        )
        for name, settings in GENERATOR_VARIANTS.items()
    ),
    *(
        BenchmarkFeature(
            f"generate, {name}",
            1000,
            "examples",
            w.build_generation_workload(lesion_name=name),
            GENERATOR_BASELINE,
        )
        for name, lesion in LESIONS.select_for_types(cogsim.Mala, cogsim.Network).items()
        if lesion.site != "memory"
    ),
    BenchmarkFeature(
        "generate 200, wide",
        30,
        "inputs",
        lambda size: partial(cogsim.generate, w.get_trained_network(input_count=size), "c0", 200),
    ),
    BenchmarkFeature(
        "generate 200, many outputs",
        20,
        "categories",
        lambda size: partial(
            cogsim.generate, w.get_trained_network(category_count=size), "c0", 200
        ),
    ),
    *(
        BenchmarkFeature(
            f"generate, {kind} model",
            100,
            "examples",
            lambda size, kind=kind: partial(
                cogsim.generate, w.get_fitted_classifier(kind), "c0", size
            ),
            (
                "a network",
                lambda size: partial(cogsim.generate, w.get_trained_network(), "c0", size),
            ),
        )
        for kind in CLASSIFIER_KINDS
    ),
    BenchmarkFeature("sample 16 chains", 2000, "steps", w.build_chain_sampling_workload()),
    BenchmarkFeature(
        "sample one chain",
        2000,
        "steps",
        w.build_chain_sampling_workload(chain_count=1),
        SAMPLER_BASELINE,
    ),
    *(
        BenchmarkFeature(
            f"sample, {name}",
            500,
            "steps",
            w.build_chain_sampling_workload(**settings),
            SAMPLER_BASELINE,
        )
        for name, settings in GENERATOR_VARIANTS.items()
    ),
    BenchmarkFeature("sample, a grid", 500, "steps", w.prepare_grid_sampling_job, SAMPLER_BASELINE),
    BenchmarkFeature("chains.ess and rhat", 2000, "steps", w.prepare_chain_diagnostics_job),
    *(
        BenchmarkFeature(f"measure {name}", 100, "trials", w.build_measure_workload(name))
        for name in MEASURES
    ),
    *(
        BenchmarkFeature(
            f"measure {name}, table", 100, "trials", w.build_measure_workload(name, "table")
        )
        for name in ("validity", "coverage", "steps_to_valid")
    ),
]
MADE_FEATURES = [
    BenchmarkFeature("MADE, 3 epochs", 1000, "rows", MADE_BASELINE[1]),
    *(
        BenchmarkFeature(
            f"MADE, {name}",
            1000,
            "rows",
            lambda size, settings=settings: w.prepare_made_fit_job(
                w.get_binary_rows(size), **settings
            ),
            MADE_BASELINE,
        )
        for name, settings in (MASK_VARIANTS | {"two layers": {"hidden": (100, 100)}}).items()
    ),
    BenchmarkFeature(
        "MADE, wide", 64, "bits", lambda size: w.prepare_made_fit_job(w.get_binary_rows(500, size))
    ),
    BenchmarkFeature(
        "MADE log_prob",
        1000,
        "rows",
        lambda size: partial(w.get_fitted_made().log_prob, w.get_binary_rows(size)),
    ),
    BenchmarkFeature(
        "MADE sample", 1000, "rows", lambda size: partial(w.get_fitted_made().sample, size)
    ),
    BenchmarkFeature(
        "MADE sample, 8 masks",
        1000,
        "rows",
        lambda size: partial(w.get_fitted_made(masks=8).sample, size),
    ),
    BenchmarkFeature(
        "MADE complete",
        1000,
        "rows",
        lambda size: partial(
            w.get_fitted_made(ordering=range(64)).complete,
            np.where(np.arange(64) < 32, w.get_binary_rows(size), np.nan),
        ),
    ),
    BenchmarkFeature(
        "MADE, one-module subject",
        1,
        "subjects",
        lambda size: lambda: [OneModule().subject(w.get_task("xor"), seed) for seed in range(size)],
    ),
]
FILE_FEATURES = [
    BenchmarkFeature(
        "read a CSV",
        5000,
        "rows",
        lambda size: partial(cogsim.Task.from_table, w.get_table_path(size), "label"),
        ("pandas", lambda size: partial(pd.read_csv, w.get_table_path(size))),
    ),
    BenchmarkFeature(
        "read a wide CSV",
        100,
        "inputs",
        lambda size: partial(
            cogsim.Task.from_table, w.get_table_path(400, input_count=size), "label"
        ),
        ("pandas", lambda size: partial(pd.read_csv, w.get_table_path(400, input_count=size))),
    ),
    BenchmarkFeature(
        "read a workbook",
        500,
        "rows",
        lambda size: partial(cogsim.Task.from_table, w.get_table_path(size, ".xlsx"), "label"),
        (
            "pandas",
            lambda size: partial(pd.read_excel, w.get_table_path(size, ".xlsx"), engine="calamine"),
        ),
    ),
    BenchmarkFeature(
        "read a frame",
        5000,
        "rows",
        lambda size: partial(
            cogsim.Task.from_table, w.get_synthetic_table(size, mixed=True), "label"
        ),
    ),
    BenchmarkFeature(
        "read arrays",
        5000,
        "rows",
        lambda size: partial(
            cogsim.Task.from_arrays, w.sample_uniform_points(size), np.arange(size) % 3
        ),
    ),
    BenchmarkFeature(
        "run and store a batch", 20, "subjects", lambda size: partial(w.run_small_batch, size)
    ),
    BenchmarkFeature("read a run", 50, "subjects", w.prepare_results_read_job),
    BenchmarkFeature(
        "export a run",
        50,
        "subjects",
        lambda size: partial(study.export, w.get_stored_batch(size).folder),
        (
            "pandas",
            lambda size: partial(
                w.get_stored_batch(size).scores.to_csv, w.allocate_scratch_path(".csv")
            ),
        ),
    ),
    BenchmarkFeature(
        "a run's statistics",
        50,
        "subjects",
        lambda size: partial(analysis.build_report, w.get_stored_batch(size)),
    ),
]
STATISTICS_FEATURES = [
    BenchmarkFeature(
        "summarise",
        100,
        "subjects",
        lambda size: partial(
            analysis.summarise, w.get_synthetic_scores(size), ABILITY_MEASURES, by="stage"
        ),
    ),
    BenchmarkFeature(
        "paired_effects",
        100,
        "subjects",
        lambda size: partial(
            analysis.paired_effects, w.get_synthetic_scores(size), ABILITY_MEASURES
        ),
    ),
    BenchmarkFeature(
        "mixed_model",
        30,
        "subjects",
        lambda size: partial(analysis.mixed_model, w.get_synthetic_scores(size), "validity"),
    ),
    BenchmarkFeature(
        "repeated_anova",
        100,
        "subjects",
        lambda size: partial(
            analysis.repeated_anova,
            w.get_synthetic_scores(size).validity.to_numpy().reshape(size, -1),
        ),
    ),
    BenchmarkFeature(
        "dissociation_test",
        30,
        "controls",
        lambda size: partial(
            analysis.dissociation_test, (-3, 0), mean=(0, 0), sd=(1, 1), r=0.5, n=size
        ),
    ),
    BenchmarkFeature(
        "subjects_needed",
        100,
        "subjects",
        lambda size: partial(analysis.subjects_needed, dz=2.8 / size**0.5),
    ),
    BenchmarkFeature(
        "patients_needed",
        30,
        "controls",
        lambda size: partial(analysis.patients_needed, deficit=2, controls=size, patient_sd=2),
    ),
]
FIGURE_FEATURES = [
    BenchmarkFeature(
        "plot_dose_response",
        100,
        "subjects",
        w.build_plot_workload(
            "plot_dose_response", lambda size: (w.get_synthetic_scores(size), "unit-loss")
        ),
    ),
    BenchmarkFeature(
        "plot_development",
        100,
        "subjects",
        w.build_plot_workload("plot_development", lambda size: (w.get_synthetic_scores(size),)),
    ),
    *(
        BenchmarkFeature(
            f"plot_imagined, {file_format}",
            2000,
            "examples",
            w.build_plot_workload(
                "plot_imagined", lambda size: (w.build_generation_workload()(size)(),), file_format
            ),
        )
        for file_format in ("png", "pdf", "svg")
    ),
    BenchmarkFeature(
        "plot_chains",
        2000,
        "steps",
        w.build_plot_workload("plot_chains", lambda size: (w.get_sampled_chains(size),)),
    ),
    BenchmarkFeature(
        "plot_learned",
        20,
        "inputs",
        w.build_plot_workload(
            "plot_learned", lambda size: (w.get_trained_network(input_count=size), ["x1", "x2"])
        ),
    ),
    BenchmarkFeature(
        "plot_wiring",
        20,
        "inputs",
        w.build_plot_workload(
            "plot_wiring", lambda size: (w.get_trained_network(input_count=size),)
        ),
    ),
    BenchmarkFeature(
        "plot_error",
        10,
        "recruits",
        w.build_plot_workload(
            "plot_error",
            lambda size: (cogsim.grow(w.get_task(SPIRALS), stop="never", max_recruits=size),),
        ),
    ),
]

FEATURES = [
    *LEARNING_FEATURES,
    *GENERATION_FEATURES,
    *MADE_FEATURES,
    *FILE_FEATURES,
    *STATISTICS_FEATURES,
    *FIGURE_FEATURES,
    *MODEL_FEATURES,
    *IMAGE_FEATURES,
]
