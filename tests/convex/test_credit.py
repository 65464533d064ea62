"""A result names a back end only if that back end's own answer carries it."""

import numpy as np
import pytest

import lbopt
from lbopt import instances
from lbopt.convex import backends, session
from lbopt.entropy.expected.methods import newton, smoothed
from lbopt.regret.gaussian.dense import DenseMaster
from lbopt.regret.gaussian.newton import NewtonMaster

pytestmark = pytest.mark.filterwarnings("ignore:.*dimension greater than 2")
TREE = instances.binary_tree()
ARMS = instances.bandit([1.0, 0.5, 0.0])
GARNET = instances.garnet(states=3, horizon=3, seed=1)
COINS = GARNET.replace(reward_family=lbopt.Bernoulli())
RIVER = instances.river_swim(states=3, horizon=4)
# Its uniform policy is optimal, so the bracket closes whatever a back end says.
FORK = instances.fork(horizon=3)
COMPILED = {
    "answer": lambda mdp: lbopt.compile_lower_bound(mdp).answer(solver="clarabel"),
    "policies": lambda mdp: lbopt.solve_lower_bound(mdp, method="policies", solver="clarabel"),
}


def spoil(monkeypatch, change=np.ones_like):
    """Change the variables of every answer, and leave its status."""
    real = backends.solve

    def spoiled(problem, *arguments, **options):
        status = real(problem, *arguments, **options)
        for variable in problem.variables():
            variable.save_value(change(variable.value))
        return status

    monkeypatch.setattr(backends, "solve", spoiled)


def about_the_back_end(result):
    return [note for note in result.warnings if note.startswith(backends.PREFERRED)]


@pytest.mark.parametrize("solve", COMPILED)
@pytest.mark.parametrize(("mdp", "author"), [(TREE, "newton"), (ARMS, None), (COINS, "interior")])
def test_an_answer_of_ones_is_not_credited(monkeypatch, solve, mdp, author):
    good = COMPILED[solve](mdp)
    assert good.solver == "CLARABEL" and not about_the_back_end(good)
    spoil(monkeypatch, lambda x: np.full_like(x, 3.0) if mdp is ARMS else np.ones_like(x))
    result = COMPILED[solve](mdp)
    assert (result.status, result.solver, result.solver_status) == ("optimal", author, "optimal")
    assert result.value == pytest.approx(good.value, rel=2e-4) and lbopt.verify(mdp, result).ok
    (note,) = about_the_back_end(result)
    assert f"reported {result.solver_value:.7g}" in note and "lbopt's" in note


def moved(allocation):
    """The same cost, with the visits of one arm spent on another."""
    return allocation + np.array([0.0, -4.0, 2.0])


def without_optimal_play(allocation):
    return np.where(TREE.plan().support, 0.0, allocation)


def dwarfed(allocation):
    """No visits to a root, beside so many episodes that the break is a tiny part of them."""
    broken = allocation + 1e12 * TREE.plan().support
    broken[0, 0, 1] = 0
    return broken


@pytest.mark.parametrize(
    ("mdp", "change", "fault"),
    [
        (ARMS, moved, "its point holds 0.5 of the information needed."),
        (TREE, without_optimal_play, "its point is not a flow"),
        (TREE, dwarfed, "holds 0 of the information"),
        (TREE, lambda allocation: 1.001 * allocation, "its point costs 220.22, above the bracket."),
    ],
)
def test_the_right_value_does_not_excuse_a_wrong_point(monkeypatch, mdp, change, fault):
    def read(wanted, real=session.read):
        readings = real(wanted)
        return readings | {"allocation": change(readings["allocation"])}

    monkeypatch.setattr(session, "read", read)
    result = COMPILED["answer"](mdp)
    assert result.solver_value == pytest.approx(result.value, rel=1e-4)
    assert result.solver != "CLARABEL" and fault in result.warnings[0]


@pytest.mark.parametrize(
    ("mdp", "options"),
    [
        (TREE, {"alpha": 0.5}),
        (TREE, {"dynamics_constraint": False}),
        (TREE, {"form": "decoupled"}),
        (COINS, {"form": "decoupled", "alternatives": "same-support"}),
        (COINS, {"dynamics_constraint": False}),
        (RIVER, {"tied": "stages"}),
        (instances.bandit([1.0, 0.5], reward_family=lbopt.Bernoulli()), {}),
    ],
)
def test_each_form_is_judged_by_its_own_program(monkeypatch, mdp, options):
    program = lbopt.compile_lower_bound(mdp, **options)
    good = program.answer()
    assert good.solver == "CLARABEL" and not about_the_back_end(good)
    spoil(monkeypatch, lambda x: 2 * x + 1)
    assert program.answer().solver != "CLARABEL"


def test_a_back_end_with_no_answer_is_not_credited(monkeypatch):
    monkeypatch.setattr(backends, "solve", lambda *_, **__: "solver_error")
    result = COMPILED["policies"](TREE)
    assert (result.status, result.solver, result.options.solver) == (
        "optimal",
        "newton",
        "CLARABEL",
    )
    assert result.warnings[0].startswith("CLARABEL gave no answer (solver_error). The bracket")


@pytest.mark.parametrize("mdp", [TREE, COINS])
def test_a_back_end_on_the_cutting_planes_is_judged_too(monkeypatch, mdp):
    good = lbopt.solve_lower_bound(mdp, solver="clarabel")
    assert good.solver == "CLARABEL" and not about_the_back_end(good)
    spoil(monkeypatch, lambda x: x / 2)
    result = lbopt.solve_lower_bound(mdp, solver="clarabel", tol=0.01, time_limit=None)
    assert (result.solver, result.solver_status) == (None, "optimal")
    assert "misses its program" in result.warnings[0] and lbopt.verify(mdp, result).ok


def test_a_fallback_that_fails_leaves_the_credit_with_newton(monkeypatch):
    def once(master, *arguments, real=DenseMaster.step):
        monkeypatch.setattr(DenseMaster, "step", lambda *_: None)
        return real(master, *arguments)

    monkeypatch.setattr(DenseMaster, "step", once)
    monkeypatch.setattr(NewtonMaster, "step", lambda *_: None)
    monkeypatch.setattr(backends, "solve", lambda *_, **__: "solver_error")
    result = lbopt.solve_lower_bound(TREE, tol=1e-14)
    assert (result.status, result.solver) == ("solver_failed", "newton")
    assert "CLARABEL gave no answer" in result.warnings[0] and "Newton" in result.warnings[0]


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(("mdp", "status"), [(FORK, "optimal"), (RIVER, "stalled")])
def test_an_entropy_answer_of_ones_is_not_credited(monkeypatch, tmp_path, compiled, mdp, status):
    def solve():
        if compiled:
            return lbopt.compile_max_entropy(mdp).answer()
        return lbopt.solve_max_entropy(mdp, solver="clarabel")

    good = solve()
    assert (good.status, good.solver, good.warnings) == ("optimal", "CLARABEL", ())
    spoil(monkeypatch)
    result = solve()
    assert (result.status, result.solver, result.solver_status) == (status, None, "optimal")
    assert "is not a flow" in result.warnings[0] and "lbopt's own" in result.warnings[0]
    lbopt.save(result, tmp_path / "result.json")
    assert lbopt.verify(mdp, lbopt.load(tmp_path / "result.json")).ok


def test_an_entropy_fallback_is_named_only_for_its_own_work(monkeypatch):
    monkeypatch.setattr(newton, "step", lambda *_: None)
    monkeypatch.setattr(smoothed, "MAX_ROUNDS", 1)
    options = {"setting": "discounted", "discount": 0.95}
    assert lbopt.solve_max_entropy(RIVER, **options).solver == "CLARABEL"
    spoil(monkeypatch)
    result = lbopt.solve_max_entropy(RIVER, **options)
    assert result.solver == "smoothed" and result.solver_status == "optimal"
    assert 'method "smoothed"' in result.warnings[-1] and lbopt.verify(RIVER, result).ok
