"""A folder never gives a case the answer to another question."""

import errno
import functools
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import ModuleType

import pytest

import lbopt
from lbopt.entropy import StateConstraint
from lbopt.experiments.case_files import CaseFiles
from lbopt.experiments.fingerprint import fingerprint
from lbopt.experiments.recheck import check_question
from lbopt.experiments.store import Store

ARMS = lbopt.instances.bandit([1.0, 0.5])  # The bound is 4 (1 - alpha).
HUB = lbopt.instances.three_state()


@pytest.fixture
def run(tmp_path):
    with ThreadPoolExecutor(1) as executor:
        yield lambda mdp=ARMS, **more: lbopt.sweep(mdp, executor=executor, folder=tmp_path, **more)


def resumed(first, again):
    return first.results[0].timings == again.results[0].timings and not again.warnings


@dataclass
class Solver:
    alpha: float

    def __call__(self, mdp):
        return self.solve(mdp)

    def solve(self, mdp):
        return lbopt.solve_lower_bound(mdp, alpha=self.alpha)


def defined(source, **names):
    module = ModuleType("notebook")
    vars(module).update(names, lbopt=lbopt)
    exec(source, vars(module))
    return module


def edited(alpha):
    return defined(f"def solve(m): return lbopt.solve_lower_bound(m, alpha={alpha})")


def wrapper(alpha):
    @functools.wraps(lbopt.solve_lower_bound)
    def solve(mdp):
        return lbopt.solve_lower_bound(mdp, alpha=alpha)

    return solve


KINDS = {
    "closure": lambda alpha: lambda m: lbopt.solve_lower_bound(m, alpha=alpha),
    "default": lambda alpha: lambda m, a=alpha: lbopt.solve_lower_bound(m, alpha=a),
    "partial": lambda alpha: functools.partial(lbopt.solve_lower_bound, alpha=alpha),
    "partial of a lambda": lambda alpha: functools.partial(lambda a, m: Solver(a)(m), alpha),
    "object": Solver,
    "method": lambda alpha: Solver(alpha).solve,
    "wrapper": wrapper,
    "body": lambda alpha: edited(alpha).solve,
    "global": lambda alpha: defined("f = lambda m: lbopt.solve_lower_bound(m, alpha=A)", A=alpha).f,
    "helper": lambda alpha: defined("f = lambda m: g(m)", g=edited(alpha).solve).f,
    "module": lambda alpha: defined("f = lambda m: own.solve(m)", own=edited(alpha)).f,
    "class body": lambda alpha: defined(
        f"class C:\n def __call__(self, m): return lbopt.solve_lower_bound(m, alpha={alpha})"
    ).C(),
    "changed model": lambda alpha: (
        lambda m: lbopt.solve_lower_bound(m.replace(R=m.rewards / (1 - alpha)))
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_solves_share_results_only_if_they_are_the_same(run, kind):
    first, other, again = (run(solve=KINDS[kind](alpha)) for alpha in (0.5, 0.75, 0.5))
    assert [swept.results[0].value for swept in (first, other)] == pytest.approx([2, 1])
    assert resumed(first, again) and not other.warnings
    assert lbopt.load(first.cases[0].file).lower == first.results[0].lower


def test_a_fingerprint_is_the_same_in_every_process():
    script = (
        "from lbopt.experiments.fingerprint import fingerprint\n"
        "print(fingerprint(lambda name: name in {'a', 'b', 'c', 'd'}))"
    )
    one, other = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        ).strip()
        for seed in "12"
    )
    assert one == other and len(one) == 64


def test_a_solve_that_cannot_be_described_is_never_resumed(run):
    lock = threading.Lock()
    first, again = (run(solve=lambda m: lock and lbopt.solve_lower_bound(m)) for _ in range(2))
    assert "never resumed" in again.warnings[0]
    assert first.cases[0].file != again.cases[0].file and again.cases[0].file.exists()


@pytest.mark.parametrize(
    "arguments",
    [
        {"tied": [["a", "b"]], "solver": "scs", "time_limit": None},
        {"mdp": HUB, "solve": lbopt.solve_single_trial, "max_nodes": 1e6},
        {
            "mdp": HUB,
            "solve": lbopt.solve_max_entropy,
            "objective": "kl",
            "target": {0: 0.5, 1: 0.5},
        },
        {
            "mdp": HUB,
            "solve": lbopt.solve_max_entropy,
            "constraints": [StateConstraint(1, at_most=0.1)],
        },
    ],
)
def test_options_are_recognised_however_they_were_spelled(run, arguments):
    assert resumed(run(**arguments), run(**arguments))


def test_the_names_of_files_are_those_of_the_first_release(run):
    assert run().cases[0].file.name == "b77489e8fef4327e614d1c88.json"


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ({}, {"alpha": 0.5}, "alpha"),
        ({}, {"tol": 0.1}, "tol"),
        ({}, {"mdp": ARMS.replace(R=[[1, 0]])}, "another model"),
        ({}, {"solve": lbopt.solve_max_entropy}, "MaxEntropyResult"),
        (
            {"mdp": HUB, "solve": lbopt.solve_max_entropy},
            {"mdp": HUB, "solve": lbopt.solve_max_entropy, "objective": "state-actions"},
            "objective",
        ),
        ({"solve": Solver(0.0)}, {"solve": Solver(0.5)}, "another case"),
    ],
)
def test_a_true_answer_to_another_question_is_solved_again(run, ours, theirs, cause):
    first = run(**ours)
    run(**theirs).cases[0].file.replace(first.cases[0].file)
    again = run(**ours)
    assert again.results[0].lower == pytest.approx(first.results[0].lower)
    assert cause in again.warnings[0] and str(first.cases[0].file) in again.warnings[0]
    assert resumed(again, run(**ours))


def test_an_edited_bracket_is_solved_again(run):
    file = run().cases[0].file
    tree = json.loads(file.read_text())
    tree["result"] |= {"lower": 9.0, "upper": 9.0}
    file.write_text(json.dumps(tree))
    again = run()
    assert again.results[0].value == pytest.approx(4) and len(again.warnings) == 1


def test_a_full_folder_costs_no_result(run, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", full)
    swept = run()
    assert swept.results[0].value == pytest.approx(4)
    assert swept.warnings == (f"A result was not saved as {swept.cases[0].file}: No space left",)


def test_costs_limits_and_structures_do_not_share_files(tmp_path):
    variants = [{}]
    for x in (1.0, 2.0):
        variants += [
            {"cost": [[0, x]]},
            {"constraints": [lbopt.VisitLimit([[0, x]], at_most=9)]},
            {"constraints": [lbopt.VisitLimit([[0, 3]], at_most=x)]},
            {"structure": lbopt.Linear([[[x], [x / 2]]])},
            {"structure": lbopt.Lipschitz([[0, 1], [1, 0]], x)},
            {"structure": lbopt.Polyhedral([0, x], 9)},
        ]
    for solve in (lbopt.solve_lower_bound, Solver(0.0)):
        files = CaseFiles(Store(tmp_path), solve, [])
        paths = [files.path(ARMS.replace(bound_options=x), {}) for x in variants]
        paths += [files.path(ARMS, x) for x in variants[1:]]
        assert len(set(paths)) == len(paths)
    assert len({fingerprint(ARMS.replace(bound_options=x)) for x in variants}) == len(variants)


def test_a_stored_result_must_answer_the_models_own_options(run):
    costly = ARMS.replace(bound_options={"cost": [[0, 3]]})
    first = run(costly, cost="regret")
    assert resumed(first, run(costly, cost="regret"))
    with pytest.raises(lbopt.ModelError, match="another value of cost"):
        check_question(first.results[0], lbopt.solve_lower_bound, costly, {})
