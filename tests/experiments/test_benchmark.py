import csv
import errno
import json
import os

import pytest

import lbopt
from lbopt.base.processes import Child
from lbopt.cli.main import main
from lbopt.experiments import runner, trials
from lbopt.experiments.trials import Trial


@pytest.fixture(autouse=True)
def no_warm_up(monkeypatch):
    monkeypatch.setattr(trials, "_warm_up", slice)  # Any cheap callable that pickles.


def trial(model, method, seconds, **changes):
    good = {
        "status": "optimal",
        "verified": True,
        "lower": 10.0,
        "upper": 10.001,
        "solve_seconds": seconds,
    }
    return Trial(program="regret", model=model, method=method, **good | changes)


def test_scores_count_failures_and_false_claims():
    report = lbopt.Benchmark(
        trials=(
            trial("a", "one", 1.0),
            trial("b", "one", 7.0, solver_status="optimal", solver_value=10.0005),
            trial("a", "two", 3.0, solver_status="optimal", solver_value=9.0),
            trial("b", "two", 0.1, verified=False),
        ),
        time_limit=15,
        machine="",
    )
    assert [row[1:6] for row in report.summary().rows] == [
        ("one", 2, 2, 3.0, 0),
        ("two", 1, 2, 7.0, 1),
    ]
    assert [row[1:] for row in report.profile().rows] == [
        ("one", 1, 1),
        ("two", 1, 0),
        ("two", 3, 0.5),
    ]


def test_the_command_runs_saves_and_resumes(tmp_path, capsys, monkeypatch):
    command = [
        "benchmark",
        "binary_tree",
        "--methods",
        "Clarabel",
        "--alone",
        "never",
        "--folder",
        str(tmp_path / "runs"),
    ]
    files = ["--output", str(tmp_path / "runs.csv"), "--plot", str(tmp_path / "profile.png")]
    assert main([*command, *files, "--json"]) == 0
    regret, entropy = first = json.loads(capsys.readouterr().out)["trials"]
    assert regret["lower"] <= 220 <= regret["upper"] and regret["verified"] and entropy["verified"]
    assert regret["peak_megabytes"] > 20 and regret["compile_seconds"] > 0
    with open(tmp_path / "runs.csv", encoding="utf-8-sig") as file:
        assert [row["method"] for row in csv.DictReader(file)] == ["CLARABEL"] * 2
    assert (tmp_path / "profile.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr(runner, "run_trial", None)
    assert main([*command, "--output", str(tmp_path / "runs.json")]) == 0
    assert json.loads((tmp_path / "runs.json").read_text())["trials"] == first


def test_runs_past_a_limit_stay_in_the_totals(monkeypatch):
    model, one = lbopt.instances.deep_sea(size=30), {"programs": ["regret"], "methods": ["auto"]}
    assert lbopt.benchmark(model, **one, memory_limit=10).trials[0].status == "memory_limit"
    refused = lbopt.benchmark(model, programs="regret", methods="policies", time_limit=30)
    assert refused.trials[0].status == "refused" and refused.summary().rows[0][2:5] == (0, 1, 30)
    monkeypatch.setattr(trials, "OVERSTAY_SECONDS", -1000)
    assert lbopt.benchmark(model, **one).trials[0].status == "killed"


@pytest.fixture
def inline(monkeypatch):
    """Run each trial in this process."""
    monkeypatch.setattr(Child, "call", lambda _, job, *arguments, **__: job(*arguments))


@pytest.mark.parametrize(
    "edit",
    [
        {"lower": 9.0, "upper": 9.0},
        {"solve_seconds": 1e-9},
        {"method": "SCS"},
        {"status": "killed"},
        {"peak_megabytes": "many"},
        "no proof",
        "another proof",
    ],
    ids=str,
)
def test_a_trial_that_its_proof_does_not_bear_out_is_run_again(tmp_path, inline, edit):
    arms = lbopt.instances.bandit([1.0, 0.5])
    options = {"programs": "regret", "methods": "auto", "folder": tmp_path, "time_limit": 1e10}
    lbopt.benchmark(arms, **options)
    file, proof = sorted(tmp_path.iterdir())
    if edit == "no proof":
        proof.unlink()
    elif edit == "another proof":
        lbopt.save(lbopt.solve_lower_bound(arms, alpha=0.5, time_limit=1e10), proof)
    else:
        file.write_text(json.dumps(json.loads(file.read_text()) | edit))
    report = lbopt.benchmark(arms, **options)
    assert report.trials[0].lower == pytest.approx(4) and str(file) in report.warnings[0]
    assert lbopt.benchmark(arms, **options).trials == report.trials


def test_a_full_disk_costs_no_trial(tmp_path, inline, monkeypatch, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", full)
    command = ["benchmark", "bandit:means=1,0.5", "--methods", "auto", "--json"]
    assert main([*command, "--folder", str(tmp_path)]) == 2
    out, err = capsys.readouterr()
    assert [trial["verified"] for trial in json.loads(out)["trials"]] == [True, True]
    assert err.count(f"could not write {tmp_path}") == 2


def test_an_unknown_method_is_refused():
    with pytest.raises(lbopt.OptionError, match="clarabel"):
        lbopt.benchmark(methods=["fastest"])
