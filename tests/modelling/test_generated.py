"""The program whose constraints are generated, and extensions of the complete ones."""

import warnings

import cvxpy as cp
import numpy as np
import pytest

import lbopt
from tests.modelling.plain import (
    assert_agrees,
    assert_proved,
    enumerated,
    featured,
    off_support,
    small,
    smooth,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*dimension greater than 2")


def generated(mdp, **options):
    program = lbopt.compile_lower_bound(mdp, form="generated", **options)
    return program, cp.vec(program.allocation, order="C")


def explored(mdp):
    """The flat triples outside optimal play that a policy can reach."""
    return np.flatnonzero(off_support(mdp, mdp.available & mdp.reachable[:, :, None]))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        (lbopt.Gaussian(), {}),
        (lbopt.Gaussian(), {"alpha": 0.5, "dynamics_constraint": False}),
        (lbopt.Bernoulli(), {"alternatives": "all"}),
        (lbopt.Bounded(), {"tied": "stages"}),
        (lbopt.Bernoulli(), {"tied": "stages", "alternatives": "same-support"}),
    ],
)
def test_answering_adds_the_constraints_that_matter(family, options):
    mdp = lbopt.instances.garnet(states=6, actions=2, horizon=4, seed=2, stationary=True)
    mdp = mdp.replace(R=0.2 + 0.6 * mdp.rewards, reward_family=family)
    program, _ = generated(mdp, **options)
    assert isinstance(program, cp.Problem)
    before, result = program.solve(solver="CLARABEL"), program.answer(tol=1e-3)
    assert result.status == "optimal" and result.solver in ("newton", "interior")
    assert before <= result.upper * (1 + 1e-4)  # a claim, at the accuracy of the back end
    assert program.regret.value == pytest.approx(result.upper)
    assert result.solver_value == pytest.approx(result.value, rel=3e-3)
    assert program.solve(solver="CLARABEL") == pytest.approx(result.value, rel=3e-3)
    assert_proved(mdp, result, upper_exact=False)


@pytest.mark.parametrize("seed", range(6))
def test_affine_constraints_of_any_sign_stay_certified(seed):
    mdp = small(seed)
    plain = lbopt.solve_lower_bound(mdp).allocation.ravel()
    one, other, third = np.random.default_rng(seed).choice(explored(mdp), 3, replace=False)

    def extend(visits):
        more = [visits[one] >= 2 * plain[one] + 1, 3 * visits[other] + 5 >= visits[one]]
        return more + [visits[third] == 9 * plain.max()] * (seed % 2), None

    program, visits = generated(mdp)
    result, expected = program.extend(extend(visits)[0]).answer(), enumerated(mdp, extend=extend)
    if expected == np.inf:
        assert result.status == "infinite"
        assert_proved(mdp, result)
    else:
        assert_agrees(mdp, result, expected)


@pytest.mark.parametrize("seed", range(4))
def test_a_linear_objective_of_any_sign_stays_certified(seed):
    mdp = small(seed)
    weights = off_support(mdp, np.random.default_rng(seed).normal(size=mdp.shape)).ravel()
    counts = off_support(mdp, np.ones(mdp.shape)).ravel()
    budget = 2 * counts @ lbopt.solve_lower_bound(mdp).allocation.ravel()

    def extend(visits):
        return [counts @ visits <= budget], weights @ visits

    program, visits = generated(mdp)
    limits, objective = extend(visits)
    result = program.extend(limits, objective=cp.Minimize(objective)).answer()
    assert_agrees(mdp, result, enumerated(mdp, extend=extend))
    with pytest.raises(lbopt.OptionError, match="no lower limit"):
        program.extend(objective=cp.Minimize(-program.regret)).answer()


def test_a_cap_on_every_triple():
    mdp = lbopt.instances.garnet(states=8, actions=2, horizon=5, seed=3)
    other = lbopt.solve_lower_bound(
        mdp, cost=off_support(mdp, np.random.default_rng(0).lognormal(0, 2, mdp.shape))
    ).allocation.ravel()
    program, visits = generated(mdp)
    result = program.extend(visits[explored(mdp)] <= 1.1 * other[explored(mdp)] + 1).answer(
        tol=1e-3
    )
    assert result.status == "optimal" and result.lower > lbopt.solve_lower_bound(mdp).upper
    assert_proved(mdp, result)


@pytest.mark.parametrize("kind", ["gaussian", "bernoulli", "linear", "lipschitz"])
def test_other_convex_extensions_give_a_proved_allocation(kind):
    mdp, options = small(1, family=lbopt.Bernoulli() if kind == "bernoulli" else None), {}
    if kind in ("linear", "lipschitz"):
        mdp, data = featured(1, 9) if kind == "linear" else smooth(1)
        options = {"structure": lbopt.Linear(data) if kind == "linear" else lbopt.Lipschitz(data)}
    program, visits = generated(mdp, **options)
    answer = program.extend(objective=cp.Minimize(cp.norm(visits[explored(mdp)]))).answer(tol=1e-3)
    assert answer.status == "uncertified" and "solver's claim" in answer.warnings[0]
    assert np.linalg.norm(answer.values["allocation"].ravel()[explored(mdp)]) == pytest.approx(
        answer.value, rel=1e-4
    )
    assert lbopt.verify(mdp, answer.feasible).ok
    if kind == "gaussian":
        expected = enumerated(mdp, extend=lambda visits: ([], cp.norm(visits)))
        assert answer.value == pytest.approx(expected, rel=3e-3)


def test_what_is_not_a_plain_linear_minimum_is_only_claimed():
    mdp = lbopt.instances.bandit([1, 0.5])
    program, visits = generated(mdp)
    for objective, expected in (
        (cp.Maximize(-program.regret), -4),
        (cp.Minimize(program.regret + 1), 5),
    ):
        answer = program.extend(objective=objective).answer()
        assert answer.status == "uncertified" and answer.value == pytest.approx(expected, rel=1e-3)
    answer = program.extend(cp.square(visits[1]) <= 49).answer()
    assert answer.solver_status == "infeasible" and answer.feasible is None


def test_counting_optimal_play_is_refused_or_warned_of():
    mdp = lbopt.instances.deep_sea(size=3)
    goal = tuple(np.argwhere(mdp.optimal_support())[-1])
    program, _ = generated(mdp)
    for item in (program.allocation[goal] <= 1, cp.sum_squares(program.allocation) <= 1e9):
        with pytest.raises(lbopt.OptionError, match="counts optimal play"):
            program.extend(item)
    complete = lbopt.compile_lower_bound(mdp)
    with pytest.warns(UserWarning, match=f"counts optimal play, at stage {goal[0]}"):
        capped = complete.extend(complete.allocation[goal] <= 1)
    assert "counts optimal play" in capped.answer().warnings[0]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "This counts")
        assert complete.extend(complete.regret <= 1e9).answer().warnings == ()


def test_only_the_generated_form_takes_the_options():
    mdp, cost = lbopt.instances.bandit([1, 0.5]), [[0, 3]]
    with pytest.raises(lbopt.OptionError, match="generated"):
        lbopt.compile_lower_bound(mdp.replace(bound_options={"cost": cost}))
    program, _ = generated(mdp, cost=cost, constraints=[lbopt.VisitLimit(cost, at_most=30)])
    assert_agrees(mdp, program.answer(), 24)
    assert program.solve(solver="CLARABEL") == pytest.approx(24)


def test_a_back_end_that_fails_is_not_credited(monkeypatch):
    program, _ = generated(small(0))
    monkeypatch.setattr(type(program), "solve_scaled", lambda *_: "solver_error")
    result = program.answer(solver="clarabel")
    assert result.status == "optimal" and result.solver == "newton"
    assert "CLARABEL gave no answer" in result.warnings[0] and "Newton" in result.warnings[0]
