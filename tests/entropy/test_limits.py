"""Limits hold up to the rounding of the terms that a policy sums, whatever the other weights."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import entr

import lbopt
from lbopt import instances
from lbopt.convex import backends
from lbopt.entropy import LinearConstraint, ReturnConstraint, StateConstraint, TimeDependentPolicy
from lbopt.entropy.expected.feasibility import Mixer

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
SETTINGS = {
    "finite": {},
    "discounted": {"setting": "discounted", "discount": 0.5},
    "long-run": {"setting": "long-run"},
}
every_setting = pytest.mark.parametrize("setting", SETTINGS)
every_method = pytest.mark.parametrize("method", ["auto", "newton", "smoothed", "conic"])


def with_penalty(penalty):
    """State 0 can stay and earn 1, leave for good and earn nothing, or stay and be fined."""
    moves = np.zeros((2, 3, 2))
    moves[0, [0, 2], 0] = moves[0, 1, 1] = moves[1, :, 1] = 1
    return lbopt.MDP(moves, [[1, 0, -penalty], [0, 0, 0]], horizon=2)


def with_risk(chance):
    """Leaving state 0 leads to state 1, or with this chance to state 2."""
    moves = np.zeros((3, 2, 3))
    moves[0, 0, 0] = moves[1, :, 1] = moves[2, :, 2] = 1
    moves[0, 1, 1:] = 1 - chance, chance
    return lbopt.MDP(moves, horizon=2)


def assert_closed_on(truth, mdp, **options):
    result = lbopt.solve_max_entropy(mdp, time_limit=None, **options)
    assert result.status == "optimal" and result.lower <= truth <= result.upper, result
    assert lbopt.verify(mdp, result).ok
    return result


@every_setting
@every_method
@pytest.mark.parametrize("penalty", [1e3, 1e9, 1e20])
def test_a_large_penalty_buys_no_slack(penalty, method, setting):
    # At most 5% of the time earns nothing. Before the long run, half of that goes on leaving.
    least, away = (0.95, 0.05) if setting == "long-run" else (1.9, 0.025)
    options = {**SETTINGS[setting], "constraints": [ReturnConstraint(at_least=least)]}
    truth = entr([1 - away, away]).sum()
    result = assert_closed_on(truth, with_penalty(penalty), method=method, **options)
    assert least - 1e-13 <= result.constraint_values[0] < least + 1e-5


@every_setting
@pytest.mark.parametrize("penalty", [1e9, 1e20])
def test_a_large_penalty_hides_no_infeasibility(penalty, setting):
    best = 1 if setting == "long-run" else 2
    with pytest.raises(lbopt.OptionError, match=f"infeasible.*gets is {best}, {3 - best} away"):
        limit = ReturnConstraint(at_least=3)
        lbopt.solve_max_entropy(with_penalty(penalty), constraints=limit, **SETTINGS[setting])


@every_setting
@every_method
@pytest.mark.parametrize("chance", [1e-6, 1e-15, 1e-200])
def test_a_cap_of_zero_allows_no_risk(chance, method, setting):
    for limit in (StateConstraint(2, at_most=0), LinearConstraint([1, 1, 0], at_least=1)):
        options = {**SETTINGS[setting], "constraints": limit, "method": method}
        assert assert_closed_on(0, with_risk(chance), **options).distribution[0] == 1


@pytest.mark.parametrize("chance", [1e-9, 1e-15])
def test_a_tiny_cap_is_kept(chance):
    limit = StateConstraint(2, at_most=chance / 20)
    truth = entr([0.95, 0.05 * (1 - chance), 0.05 * chance]).sum()
    assert_closed_on(truth, with_risk(chance), constraints=limit)


@every_method
def test_the_optimal_return_is_a_limit_that_can_be_met(method):
    mdp = instances.grid_world(size=3, horizon=6)
    limit = ReturnConstraint(at_least=mdp.optimal_return())
    result = lbopt.solve_max_entropy(mdp, constraints=limit, method=method, tol=1e-4)
    assert result.status == "optimal" and lbopt.verify(mdp, result).ok
    assert mdp.policy_value(result.policy) >= limit.at_least * (1 - 1e-13)


def test_a_risk_too_small_for_a_float_is_still_a_risk():
    mdp = with_risk(1e-200)
    result = lbopt.solve_max_entropy(mdp, constraints=StateConstraint(2, at_most=0))
    table = np.array(result.policy)
    table[0, 0, 1] = 1e-200
    check = lbopt.verify(mdp, replace(result, policy=TimeDependentPolicy(table)))
    assert check.lower == "refuted" and "less than a float" in check.lower_reason


def test_a_miss_is_given_in_the_users_units():
    mdp = with_penalty(1e12)
    result = lbopt.solve_max_entropy(mdp, constraints=ReturnConstraint(at_least=1.9))
    table = np.array(result.policy)
    table[0, 0], table[1, 0] = (0.75, 0.25, 0), (1, 0, 0)
    check = lbopt.verify(mdp, replace(result, policy=TimeDependentPolicy(table)))
    assert check.lower_reason.endswith("on the return by 0.4; solve again for one that meets it")


def test_a_far_limit_leaves_the_value_its_digits():
    limit = StateConstraint(0, at_most=1e30)
    result = assert_closed_on(math.log(2), with_penalty(1), constraints=limit)
    assert result.constraint_values[0] == pytest.approx(result.distribution[0], abs=1e-15)


def test_a_failed_search_for_a_first_policy_keeps_the_run_going(monkeypatch):
    def fail(self):
        raise lbopt.SolverError("Too ill-conditioned.")

    monkeypatch.setattr(Mixer, "safest", fail)
    limit = ReturnConstraint(at_least=1.9)
    result = assert_closed_on(entr([0.975, 0.025]).sum(), with_penalty(1), constraints=limit)
    assert "ill-conditioned" in result.warnings[0]


def test_an_upper_side_below_every_score_is_reported_as_infeasible(monkeypatch):
    monkeypatch.setattr(Mixer, "safest", lambda self: None)
    monkeypatch.setattr(Mixer, "repaired", lambda *arguments: None)
    limits = [StateConstraint(0, at_least=0.8), StateConstraint(1, at_least=0.3)]
    with pytest.raises(lbopt.OptionError, match="infeasible.*state 0.*and.*state 1"):
        lbopt.solve_max_entropy(with_penalty(1), constraints=limits)


def test_terms_that_overflow_are_refused():
    with pytest.raises(lbopt.OptionError, match="overflow"):
        limit = LinearConstraint([1e308, 0], at_least=-1e308)
        lbopt.solve_max_entropy(with_penalty(1), constraints=limit)


@every_setting
def test_a_compiled_program_keeps_to_a_cap_of_zero(setting):
    mdp, limit = with_risk(1e-12), StateConstraint(2, at_most=0)
    result = lbopt.compile_max_entropy(mdp, constraints=limit, **SETTINGS[setting]).answer()
    assert result.lower == 0 <= result.upper and lbopt.verify(mdp, result).ok


def with_loan(size, setting):
    """State 0 can stay and earn 1, or borrow in state 1 and pay it all back in state 2."""
    moves = np.zeros((3, 3, 2, 3))
    moves[:, 0, 0, 0] = moves[0, 0, 1, 1] = moves[1:, 0, 1, 0] = 1
    moves[:, 1, :, 2] = moves[:, 2, :, 0] = 1
    owed = 2 * size if setting == "discounted" else size
    rewards = [[1, 0], [size, size], [-owed, -owed]]
    return lbopt.MDP(moves if setting == "finite" else moves[0], rewards, horizon=3)


@every_setting
@pytest.mark.parametrize("size", [1e9, 1e15, 1e20])
@pytest.mark.parametrize("equality", [False, True])
def test_huge_terms_that_cancel_buy_no_slack(size, setting, equality):
    # The loan earns nothing, so 90% of the time must go on staying.
    least = {"finite": 2.7, "discounted": 1.8, "long-run": 0.9}[setting]
    away = np.array([4, 2]) / 70 if setting == "discounted" else np.array([1, 1]) / 30
    truth, mdp = entr([1 - away.sum(), *away]).sum(), with_loan(size, setting)
    limit = ReturnConstraint(at_least=least, at_most=least if equality else None)
    result = lbopt.solve_max_entropy(mdp, constraints=limit, method="newton", **SETTINGS[setting])
    assert result.lower <= truth <= result.upper and lbopt.verify(mdp, result).ok
    if size >= 1e15:
        assert any("Huge terms cancel in the return" in text for text in result.warnings)


def test_a_policy_that_hides_its_miss_in_cancelling_terms_is_not_proved():
    mdp = with_loan(1e15, "finite")
    result = lbopt.solve_max_entropy(mdp, constraints=ReturnConstraint(at_least=2.7))
    free = lbopt.solve_max_entropy(mdp)
    taken = {name: getattr(free, name) for name in ("policy", "lower", "distribution", "occupancy")}
    forged = replace(result, **taken, constraint_values=(0.0,), status="optimal")
    check = lbopt.verify(mdp, forged)
    assert (check.lower, check.upper) == ("unchecked", "proved")


@pytest.mark.parametrize("most", [0, None])
def test_a_speck_among_ordinary_weights_leaves_a_limit_of_zero_within_reach(most):
    limit = LinearConstraint([[1, 1, 1e-30], [-4, -4, -4]], at_least=0, at_most=most)
    mdp = lbopt.MDP(np.array([[[1, 0], [0, 1], [0, 1]], [[0, 1]] * 3]), horizon=2)
    assert_closed_on(entr([0.8, 0.2]).sum(), mdp, constraints=limit)


@every_setting
def test_infeasibility_names_what_ruled_the_actions_out(setting):
    mdp, floor = with_risk(0.5), StateConstraint(1, at_least=0.1)
    options = SETTINGS[setting]
    assert lbopt.solve_max_entropy(mdp, constraints=floor, **options).status == "optimal"
    with pytest.raises(
        lbopt.OptionError, match="state 2 at most 0 and .* 1 at least 0.1. Relax or"
    ):
        lbopt.solve_max_entropy(mdp, constraints=[StateConstraint(2, at_most=0), floor], **options)
    with pytest.raises(lbopt.OptionError, match="no policy with a finite KL divergence has"):
        target = [0.5, 0.5, 0]
        lbopt.solve_max_entropy(mdp, constraints=floor, objective="kl", target=target, **options)


def test_a_share_too_small_for_a_float_still_makes_the_divergence_infinite():
    mdp = with_risk(1e-200)
    result = lbopt.solve_max_entropy(mdp, objective="kl", target=[0.5, 0.5, 0])
    table = np.array(result.policy)
    table[0, 0, 1] = 1e-200
    check = lbopt.verify(mdp, replace(result, policy=TimeDependentPolicy(table)))
    assert check.lower == "refuted" and "gives -inf" in check.lower_reason


def test_an_open_result_names_the_failure_of_each_back_end(monkeypatch):
    def fail(problem, solver, **options):
        return f"solver_error: {solver} has no licence"

    monkeypatch.setattr(backends, "solve", fail)
    mdp = instances.river_swim()
    result = lbopt.solve_max_entropy(mdp, method="conic")
    assert result.status == "stalled" and lbopt.verify(mdp, result).ok
    own = " The bracket is lbopt's own, from its first policy and repair alone."
    assert [note.removesuffix(own) for note in result.warnings] == [
        f"{name} gave no answer (solver_error: {name} has no licence)." for name in result.methods
    ]
    assert result.solver_status in result.warnings[-1]
    closed = lbopt.solve_max_entropy(mdp, method="conic", tol=10)
    assert (closed.status, closed.solver) == ("optimal", None) and closed.warnings[0].endswith(own)
