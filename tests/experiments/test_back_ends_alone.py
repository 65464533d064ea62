"""The back ends alone, and the credit that the benchmark gives them."""

import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest

import lbopt
from lbopt.base.processes import Child
from lbopt.cli.main import main
from lbopt.convex import backends
from lbopt.experiments import alone, runner, trials, verdicts
from lbopt.experiments.alone import BackEndRun
from lbopt.experiments.trials import Trial
from lbopt.regret.compile import terms

pytestmark = pytest.mark.filterwarnings("ignore:.*dimension greater than 2")
TREE = lbopt.instances.binary_tree()
ARMS = lbopt.instances.bandit([1.0, 0.5])
CLARABEL = {"programs": "regret", "methods": "clarabel", "time_limit": 1e10}


@pytest.fixture
def inline(monkeypatch):
    """Run each job in this process, with no warm-up."""
    monkeypatch.setattr(Child, "call", lambda _, job, **__: job())
    for module in (trials, alone):
        monkeypatch.setattr(module, "_warm_up", slice)


@pytest.mark.parametrize(
    ("program", "status", "value", "bracket", "words", "miss"),
    [
        ("regret", "optimal", 100.005, (100, 100.001), "right", 4e-5),
        ("regret", "optimal", 50, (100, 100.001), "wrong: 50% low", -0.5),
        ("regret", "optimal_inaccurate", 220, (100, 200), "wrong: 10% high*", 0.1),
        ("regret", "optimal", 100, (100, 200), "unjudged: bracket too wide", 0),
        ("regret", "optimal", 150, (100, math.inf), "unjudged: bracket too wide", 0),
        ("regret", "optimal", 1e-9, (0, 0), "right", 1e-9),
        ("regret", "optimal", 0.5, (0, 0), "wrong: 0.5 high", 0.5),
        ("regret", "optimal", 100, None, "unjudged: no bracket", None),
        ("entropy", "optimal", 3.999, (4, 4), "wrong: 0.001 low", -1e-3),
        ("entropy", "optimal", 4, (-math.inf, 4), "unjudged: bracket too wide", 0),
        ("regret", "infeasible", None, (1, 1), "failed: infeasible", None),
        ("regret", "user_limit", None, (1, 1), "failed: iterations", None),
        ("regret", "crashed", None, (1, 1), "failed: error", None),
        ("regret", "time_limit", None, (1, 1), "out of time", None),
        ("regret", "memory_limit", None, (1, 1), "too large", None),
    ],
)
def test_verdicts(program, status, value, bracket, words, miss):
    named = {"program": program, "model": "m", "status": status}
    lower, upper = bracket or (value, value)
    reference = Trial(**named, method="auto", lower=lower, upper=upper, verified=bool(bracket))
    run = verdicts.judged(BackEndRun(**named, solver="SCS", form="scaled", value=value), reference)
    assert verdicts.grid_table([run]).rows == [(program, "scaled", "m", words)]
    assert run.miss == (miss and pytest.approx(miss, rel=1e-3))
    (counts,) = verdicts.summary_table([run]).records()
    assert counts[run.verdict] == sum(counts[name] for name in verdicts.VERDICTS) == 1


def test_both_forms_of_both_programs_have_the_certified_value(inline):
    models = [TREE, TREE.replace(reward_family=lbopt.Bernoulli())]
    report = lbopt.benchmark(models, methods="clarabel", alone="only")
    assert [run.verdict for run in report.back_end_runs] == ["right"] * 8
    assert not report.trials and report.table().columns[:4] == (
        "program",
        "model",
        "solver",
        "form",
    )


def test_only_the_scaled_program_survives_a_tiny_gap(inline):
    tiny = lbopt.instances.binary_tree(depth=4, actions=3, epsilon=1e-5)
    scaled, unscaled = lbopt.benchmark(tiny, **CLARABEL, alone="only").back_end_runs
    assert scaled.verdict == "right" and scaled.value == pytest.approx(6.8e6, rel=1e-5)
    assert unscaled.form == "unscaled" and unscaled.verdict in ("wrong", "failed")


def test_programs_that_cannot_be_compiled_need_no_reference(inline, monkeypatch):
    monkeypatch.setattr(runner, "run_trial", None)
    monkeypatch.setitem(terms.MAX_ENTRIES, backends.SECOND_ORDER, 5)
    models = [TREE, ARMS.replace(reward_family=lbopt.Bounded())]
    runs = lbopt.benchmark(models, **CLARABEL, alone="only").back_end_runs
    assert [run.verdict for run in runs] == ["too_large"] * 2 + ["no_program"] * 2


def test_a_run_in_its_own_process_keeps_to_the_limits(monkeypatch):
    monkeypatch.setattr(alone, "_warm_up", slice)
    case = ("regret", "tree", TREE, "CLARABEL", "scaled")
    assert alone.run_alone(*case, 1e10, 1).status == "memory_limit"
    monkeypatch.setattr(alone, "GRACE_SECONDS", -1)
    assert alone.run_alone(*case, 1, 1e6).status == "time_limit"


def test_the_command_prints_exports_and_resumes(inline, tmp_path, capsys, monkeypatch):
    folder, table = tmp_path / "runs", tmp_path / "verdicts.csv"
    command = ["benchmark", "binary_tree", "--programs", "regret", "--methods", "clarabel"]
    command += ["--folder", str(folder)]
    assert main([*command, "--table", "back_end_verdicts", "--output", str(table)]) == 0
    printed = capsys.readouterr().out
    assert "solved_by_lbopt" in printed and "unscaled  binary_tree  right" in printed
    with open(table, encoding="utf-8") as file:
        assert [row["CLARABEL"] for row in csv.DictReader(file)] == ["right", "right"]

    edited = next(file for file in folder.iterdir() if '"unscaled"' in file.read_text())
    edited.write_text(json.dumps(json.loads(edited.read_text()) | {"value": 1.0}))
    monkeypatch.setattr(runner, "run_trial", None)
    assert main([*command, "--json"]) == 0
    again = json.loads(capsys.readouterr().out)
    assert [run["verdict"] for run in again["back_end_runs"]] == ["right", "right"]
    assert len(again["warnings"]) == 1 and str(edited) in again["warnings"][0]

    monkeypatch.setattr(runner, "run_alone", None)
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["back_end_runs"] == again["back_end_runs"]
    assert main([*command, "--table", "summary"]) == 2


def test_a_back_end_is_not_credited_with_lbopts_work(inline, monkeypatch):
    options = {"programs": "regret", "methods": ["policies", "clarabel"], "alone": "never"}
    good = lbopt.benchmark([TREE, ARMS], **options)
    # The bandit has a closed form, so its cutting planes never call the back end.
    assert [trial.by_lbopt for trial in good.trials] == [False, False, False, True]
    monkeypatch.setattr(backends, "solve", lambda *_, **__: "solver_error")
    policies, _ = lbopt.benchmark([TREE, ARMS], **options).summary().records()
    assert (policies["solved"], policies["solved_by_lbopt"]) == (0, 2)


def test_a_trial_saved_without_its_credit_is_reused(inline, tmp_path, monkeypatch):
    options = {**CLARABEL, "alone": "never", "folder": tmp_path}
    (first,) = lbopt.benchmark(ARMS, **options).trials
    file = min(tmp_path.iterdir())
    written = json.loads(file.read_text())
    assert written.pop("by_lbopt")
    file.write_text(json.dumps(written))
    monkeypatch.setattr(runner, "run_trial", None)
    assert lbopt.benchmark(ARMS, **options).trials == (first,)


def test_ctrl_c_keeps_the_runs_that_are_done(inline, monkeypatch):
    def interrupted(*case, real=runner.run_trial):
        trial, result = real(*case)
        return replace(trial, status="interrupted") if case[1] == "1" else trial, result

    monkeypatch.setattr(runner, "run_trial", interrupted)
    report = lbopt.benchmark([ARMS, TREE], **CLARABEL, alone="only")
    assert len(report.back_end_runs) == 2 and "after 2 of 4" in report.warnings[0]


def test_what_not_every_run_could_honour_is_refused():
    costed = TREE.replace(bound_options={"cost": np.ones(TREE.shape)})
    with pytest.raises(lbopt.OptionError, match=r"bound_options \(cost\)"):
        lbopt.benchmark(costed)
    assert not costed.replace(bound_options=None).bound_options
    with pytest.raises(lbopt.OptionError, match="needs a back end"):
        lbopt.benchmark(TREE, methods="auto", alone="only")
