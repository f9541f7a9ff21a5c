import numpy as np
import pytest

import cogsim
from cogsim.analysis import build_report
from tests.analysis.checks import check_report

TASK = {"name": "bars-and-stripes", "side": 3, "images": 300}
PROTOCOL = {"hidden": [24, 24], "epsilon": 1e-4, "max_epochs": 40, "image_width": 3}


def run_study(parent_directory, task=TASK, **protocol):
    spec = {"study": "made", "tasks": [task], "subjects": 3, "protocol": PROTOCOL | protocol}
    return cogsim.run(spec, out=parent_directory / "run", jobs=1)


def test_report_matches_model_likelihoods(tmp_path):
    results = run_study(tmp_path, masks=[1, 2])
    subjects, curves = results.subjects, results.table("curves")
    # Every pixel is on in half of the images.
    np.testing.assert_allclose(subjects.independent_nll, 9 * np.log(2), atol=0.15)
    best = curves.loc[curves.groupby(["masks", "subject"]).valid_nll.idxmin()]
    assert best.epoch.tolist() == subjects.best_epoch.tolist()
    text = check_report(results)
    assert text.count("MADE beat independent bits") == 2
    assert f"NLL was {subjects.query('masks == 1').test_nll.mean():.2f} against" in text
    figures = [figure.name for figure in build_report(results).figures]
    assert figures == ["likelihood", "learning", "samples", "masks", "wiring"]

    subjects["test_nll"] += 10
    assert "did worse than" in build_report(results).findings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": "xor"}, "column 'x1' is not two-valued"),
        ({"image_width": 4}, "4 does not divide the 9 columns"),
        ({"masks": 0}, "no likelihood"),
        ({"ordering": [1, 0]}, "no permutation of the 9 columns"),
    ],
)
def test_invalid_cell_is_rejected_before_run_starts(tmp_path, changes, message):
    with pytest.raises(cogsim.CogsimError, match=message):
        run_study(tmp_path, **changes)
