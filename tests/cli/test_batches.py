"""The commands that run studies and manage run directories."""

import json
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import cogsim
from cogsim.experiment.protocol import Protocol, register
from cogsim.experiment.specs.builtin import get_builtin_spec_paths
from cogsim.experiment.specs.design import build_design
from cogsim.experiment.specs.spec import read_spec_request
from tests.experiment.helpers import build_toy_spec, run_spec, wait_until
from tests.marks import mark_brian2

TOY_SPEC = 'study = "toy"\nsubjects = 4\nprotocol.orders = "orders.json"\n'


def test_help_and_list_import_no_heavy_library():
    script = (
        "import sys, contextlib, cogsim.cli\n"
        "for each in ('--help', 'list'):\n"
        "    with contextlib.suppress(SystemExit): cogsim.cli.main([each])\n"
        "print({'numpy', 'numba', 'pandas', 'rich', 'joblib'} & set(sys.modules))"
    )
    stdout = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert re.search(r"^dissociation +\w", stdout, re.MULTILINE) and stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "disociation"], "did you mean 'dissociation'"),
        (["run", "absent.toml"], "absent.toml: cannot read"),
        (["run", "dissociation", "--subjects", "-1"], "subjects: "),
        (["run", "dissociation", "--shard", "0/4"], "I from 1 to N"),
        (["run", "dissociation", "--scheduler", "pigeon://127.0.0.1:1"], "cannot reach"),
        (["new", "x", "--like", "disociation"], "did you mean"),
        *(
            ([subcommand, "."], "not a cogsim run")
            for subcommand in ("status", "analyze", "export", "verify")
        ),
        (["merge", "absent", "--out", "all"], "no such folder"),
    ],
)
def test_invalid_input_prints_one_error_line(command, arguments, message):
    exit_code, stdout, stderr = command(*arguments)
    assert (exit_code, stdout, stderr.count("\n")) == (1, "", 1) and message in stderr
    assert not any(path.is_file() and path.name != ".lock" for path in Path().rglob("*"))


@pytest.mark.parametrize("like", mark_brian2(get_builtin_spec_paths()))
def test_new_spec_matches_builtin_study_and_its_defaults(command, like):
    assert command("new", "mine", "--like", like)[0] == 0
    builtin_spec = build_design(read_spec_request(like)).manifest.spec
    assert build_design(read_spec_request("mine")).manifest.spec == builtin_spec
    text = Path("mine.toml").read_text()
    uncommented_spec = tomllib.loads(re.sub(r"^# ([\w-]+ = .*)$", r"\1", text, flags=re.MULTILINE))
    assert (
        uncommented_spec["trials"] == builtin_spec["trials"]
        and uncommented_spec["analysis"] == builtin_spec["analysis"]
    )
    assert "exists already" in command("new", "mine")[2]


def test_dry_run_prints_design_and_writes_nothing(command, fake_clock):
    Path("s.toml").write_text(TOY_SPEC + "generator.beta = [5, 10]")
    exit_code, stdout, _ = command("run", "s.toml", "--dry-run", "--subjects", 50_000)
    assert exit_code == 0 and not Path("results").exists()
    for pattern in (r"xor +10\.0", "in all: 100,000", r"time: \d+ (s|min)", r"disk: \d+\.\d MB"):
        assert re.search(pattern, stdout)


def test_failures_appear_in_exit_code_report_and_export(command):
    Path("s.toml").write_text(TOY_SPEC)
    Path("orders.json").write_text(json.dumps({"raise": [3]}))
    exit_code, stdout, stderr = command("run", "s.toml", "--jobs", 1)
    assert exit_code == 1 and "1 of 4 subjects failed" in stderr
    assert stdout == f"{Path('results/s/report.html')}\n"
    assert "no such luck" in Path(stdout.strip()).read_text()
    exit_code, stdout, _ = command("status", "results/s")
    assert exit_code == 1 and "finished, 3 of 4 subjects, 1 failed" in stdout
    command("export", "results/s")
    seed = cogsim.read("results/s").failures.seed.item()
    assert f"#{seed}" in Path("results/s/export/failures.csv").read_text()


def test_shards_use_separate_directories_and_merge(command):
    Path("s.toml").write_text(TOY_SPEC)
    for index in (1, 2):
        assert command("run", "s", "--shard", f"{index}/2", "--jobs", 1)[0] == 0
    assert "shard 2/2: finished, 2 of 2" in command("status", "results/s-shard-2-of-2")[1]
    assert command("merge", *Path("results").iterdir(), "--out", "all", "--no-report")[0] == 0
    assert command("verify", "all")[:2] == (
        0,
        "Every file is whole. 4 of 4 recomputed subjects are identical.\n",
    )
    Path("orders.json").write_text(json.dumps({"bias": 1}))
    assert command("verify", "all")[0] == 1


def test_export_matches_tables_and_documents_every_column(command, reference):
    assert command("export", reference.folder, "--out", "csv")[0] == 0
    codebook = pd.read_csv("csv/codebook.csv")
    for name in reference.tables:
        table = pd.read_csv(f"csv/{name}.csv")
        pd.testing.assert_frame_equal(table, reference.table(name), check_dtype=False)
        entries = codebook.query("table == @name and type != 'level'")
        assert list(entries.column) == list(table) and entries.meaning.notna().all()


def test_export_escapes_formulas_and_preserves_unrelated_files(command):
    run_spec(build_toy_spec(), "out")
    Path("scores.csv").write_text("mine")
    assert "not from an export" in command("export", "out", "--out", ".")[2]
    assert Path("scores.csv").read_text() == "mine"
    assert [command("export", "out")[0] for _ in range(2)] == [0, 0]
    assert pd.read_csv("out/export/subjects.csv").note[0] == "'=odd"


def test_interrupt_in_finalizer_stops_run(command):
    class InterruptingFinalizer:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def simulate_case(case):
        InterruptingFinalizer()
        wait_until(lambda: False)

    register("unlucky", Protocol(simulate_case))
    Path("s.toml").write_text('study = "unlucky"\nsubjects = 1')
    assert command("run", "s.toml", "--jobs", 1)[0] == 130
    assert cogsim.read("results/s", partial=True).failures.empty
