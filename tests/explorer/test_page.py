"""Pages in chromium, compared with a subject that the test trains, lesions and samples."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cogsim
from cogsim.analysis.words import percent
from cogsim.core.seeds import derive_seed
from cogsim.experiment.case import Case
from cogsim.images.pixels import convert_to_images
from cogsim.measures.judge import judge

SEED, TRIALS = 3, {"count": 16, "steps": 10}

# This listener runs after the page's listener, within the same event, so it records only
# synchronous updates: no timer or animation frame runs in between.
PAGE_STATE_RECORDER_SCRIPT = """() => {
    const text = (id) => document.getElementById(id).textContent;
    const side = (id) => {
        const panel = document.getElementById(id);
        const cells = [...document.querySelectorAll(`td[id^=${id}-]`)];
        return {
            scores: Object.fromEntries(cells.map((td) => [td.id.split("-")[1], td.textContent])),
            count: text(`${id}-count`),
            traces: Object.fromEntries((panel.data ?? []).map((t) => [t.name, [t.x, t.y]])),
            drawn: [...panel.querySelectorAll(".trace")].flatMap((trace) =>
                [...trace.querySelectorAll(".point")].map((p) => p.__data__.x)),
            members: panel.layout?.shapes[1].path,
            map: panel.querySelector("image")?.getAttribute("href"),
            strips: [...panel.querySelectorAll("img")].map((each) => each.src),
            wrong: [...panel.children].map((tile) => tile.classList.contains("wrong")),
        };
    };
    const look = () => {
        const curves = document.getElementById("curves").data.map((each) => each.y);
        window.seen = { sham: side("sham"), lesioned: side("lesioned"), curves };
    };
    window.addEventListener("input", look);
    look();
}"""


def decode_image_url(data_url):
    return Image.open(BytesIO(b64decode(data_url.partition(",")[2])))


class ReferenceSubject:
    """The first subject of a spec with `task`, computed without the explorer."""

    def __init__(self, task):
        self.task = task
        self.case = Case(task=task, task_name=task.name, subject=1, spec_seed=SEED)
        self.subject = cogsim.grow(task, self.case.growth_seed())

    def generate_examples(self, at_first_epoch, lesion=None, severity=0):
        """Return the network, and the examples of each category."""
        network = self.subject.after(1) if at_first_epoch else self.subject.network
        generator, seed = cogsim.Mala(beta=network.beta), self.case.seed("lesion")
        if lesion == "gate-lapses":
            generator = cogsim.lesion(generator, lesion, severity, seed=seed)
        elif lesion:
            network = cogsim.lesion(network, lesion, severity, seed=seed)
        seed = derive_seed(self.case.seed("exam"), "trials")
        return network, generator.trials(network, *TRIALS.values(), seed)[:, :, -1]

    def compute_valid_mask(self, examples):
        return judge(self.task)(examples) == np.arange(len(examples))[:, None]


def assert_points_match(panel_state, examples, valid_mask, tolerance):
    for name, mask in {"valid": valid_mask, "invalid": ~valid_mask}.items():
        np.testing.assert_allclose(panel_state["traces"][name], examples[mask].T, atol=tolerance)
    assert panel_state["drawn"] == [x for xs, _ in panel_state["traces"].values() for x in xs]
    assert panel_state["count"] == f"{valid_mask.sum()} of {len(valid_mask)} in the category"


def assert_map_matches(panel_state, network, category):
    """Check that the red channel decreases from 255 in proportion to the evidence."""
    red = np.asarray(decode_image_url(panel_state["map"]).convert("RGB"), float)[..., 0]
    x_grid, y_grid = np.meshgrid(np.linspace(0, 1, len(red)), np.linspace(1, 0, len(red)))
    evidence = network.evidence(np.column_stack([x_grid.ravel(), y_grid.ravel()]))[:, category]
    np.testing.assert_allclose((255 - red.ravel()) / 130, evidence, atol=0.025)


def test_keyboard_controls_display_values_computed_in_python(page_opener, tmp_path):
    lesions = {"gate-lapses": [0.5, 1.0], "weight-noise": [0.3, 0.9]}
    task, settings = cogsim.tasks.xor(), {"lesions": lesions, "trials": TRIALS, "seed": SEED}
    tab = page_opener(cogsim.explore("xor", tmp_path / "xor.html", ages=2, **settings))
    tab.evaluate(PAGE_STATE_RECORDER_SCRIPT)
    expected = ReferenceSubject(task)
    spec = {"study": "dissociation", "tasks": ["xor"], "subjects": 1, **settings}
    run_scores = cogsim.run(spec, out=tmp_path / "run", jobs=1).scores.set_index(
        ["lesion", "severity"]
    )

    interactions = [
        ([], 0, False, "gate-lapses", 1.0),
        (["Tab", "ArrowDown"], 1, False, "gate-lapses", 1.0),
        (["Tab", "ArrowDown"], 1, False, "weight-noise", 0.9),
        (["Tab", "ArrowLeft"], 1, True, "weight-noise", 0.9),
        (["Tab", "ArrowLeft"], 1, True, "weight-noise", 0.3),
        (["Shift+Tab", "End"], 1, False, "weight-noise", 0.3),
        (["Tab", "Home"], 1, False, None, 0),
    ]
    previous_state = None
    for keys, category, at_first_epoch, *condition in interactions:
        for key in keys:
            tab.keyboard.press(key)
        page_state = tab.evaluate("window.seen")
        assert page_state["lesioned"] != previous_state
        previous_state = page_state["lesioned"]
        for name, (lesion, severity) in {"sham": (None, 0), "lesioned": condition}.items():
            network, examples = expected.generate_examples(at_first_epoch, lesion, severity)
            valid_mask, scores = expected.compute_valid_mask(examples), page_state[name]["scores"]
            assert_points_match(
                page_state[name], examples[category], valid_mask[category], tolerance=1e-4
            )
            assert_map_matches(page_state[name], network, category)
            members = np.array(
                re.findall(r"M(.+?),(.+?)L", page_state[name]["members"]), float
            ).round(3)
            assert sorted(members.tolist()) == task.inputs[task.answers == category].tolist()
            assert scores["validity"] == percent(valid_mask.mean())
            correct_mask = network.classify(task.inputs) == task.labels
            assert scores["accuracy"] == percent(correct_mask.mean())
            if not at_first_epoch:
                row = run_scores.loc[lesion or "none", severity]
                assert scores == {measure: percent(row[measure]) for measure in scores}
    rows = run_scores.loc[[("none", 0), ("weight-noise", 0.3), ("weight-noise", 0.9)]]
    np.testing.assert_allclose(page_state["curves"], rows[["accuracy", "validity"]].T, atol=1e-4)


def test_table_page_plots_selected_features_and_escapes_names(page_opener, tmp_path):
    names = ["</script><script>throw 1</script>", "<b>bold</b> &amp; <!--"]
    rng, answers = np.random.default_rng(0), np.arange(24) % 2
    table = pd.DataFrame(
        {
            "noise": rng.normal(size=24),
            "<b>size</b>": rng.normal(size=24) + 9 * answers,
            "</script>": np.array(["<i>", "<br>"])[answers],
            "kind": np.array(names)[answers],
        }
    )
    with pytest.warns(UserWarning, match="alone tells the two categories apart"):
        task = cogsim.Task.from_table(table, "kind", name="</title><b>x")
    settings = {"lesions": {"memory-blur": [1]}, "trials": TRIALS, "seed": SEED}
    tab = page_opener(cogsim.explore(task, tmp_path / "table.html", ages=1, **settings))
    tab.evaluate(PAGE_STATE_RECORDER_SCRIPT)

    assert tab.locator("#category option").all_text_contents() == names
    assert tab.title() == tab.inner_text("h1") == "Learning and imagining: </title><b>x"
    assert {"<b>size</b>", "</script>", "<i>", "<br>"} <= {
        *tab.locator("#sham text").all_text_contents()
    }
    assert tab.locator("b, tspan").count() == 0

    tab.select_option("#up", "noise")
    page_state, expected = tab.evaluate("window.seen"), ReferenceSubject(task)
    examples = expected.generate_examples(False, "memory-blur", 1)[1]
    assert_points_match(
        page_state["lesioned"],
        examples[0][:, [1, 0]],
        expected.compute_valid_mask(examples)[0],
        1e-3,
    )
    assert "coherence" in page_state["lesioned"]["scores"]


def test_gallery_matches_images_generated_in_python(page_opener, tmp_path):
    rng, answers = np.random.default_rng(0), np.arange(16) % 2
    images = rng.integers(0, 90, (16, 2, 3, 3), np.uint8)
    images[np.arange(16), answers] += 150
    task = cogsim.Task.from_images(images, np.array(["high", "low"])[answers])
    settings = {"lesions": {"gate-lapses": [1]}, "trials": TRIALS, "seed": SEED}
    tab = page_opener(cogsim.explore(task, tmp_path / "pictures.html", ages=1, **settings))
    tab.evaluate(PAGE_STATE_RECORDER_SCRIPT)

    tab.select_option("#category", "low")
    page_state, expected = tab.evaluate("window.seen"), ReferenceSubject(task)
    for side, lesion in {"sham": None, "lesioned": "gate-lapses"}.items():
        examples = expected.generate_examples(False, lesion, 1)[1][:, :12]
        (strip,) = set(page_state[side]["strips"])
        displayed_images = np.asarray(decode_image_url(strip)).reshape(12, 2, 3, 3)
        np.testing.assert_array_equal(displayed_images, convert_to_images(task.space, examples[1]))
        assert page_state[side]["wrong"] == (~expected.compute_valid_mask(examples)[1]).tolist()

    # The last tile must show the strip's last image. A cross marker may cover its top row.
    screen = Image.open(BytesIO(tab.locator("#sham img").last.screenshot())).convert("RGB")
    last_image = convert_to_images(task.space, expected.generate_examples(False)[1][1])[11]
    np.testing.assert_array_equal(
        np.asarray(screen.resize((3, 2), Image.Resampling.NEAREST))[1], last_image[1]
    )
