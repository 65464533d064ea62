"""Planning against an enumeration of all deterministic policies."""

import math
from functools import cache

import numpy as np
import pytest

import lbopt
from lbopt.mdp import policy_gap
from tests.mdp.builders import all_occupancies, play, tied_arrays

SEEDS = range(60)


@cache
def case(seed):
    arrays = tied_arrays(seed, **([{}, {"horizon": 4, "states": 2}][seed % 4 == 1]))
    occupancies = all_occupancies(arrays)
    returns = (occupancies * arrays["R"]).sum(axis=(1, 2, 3))
    return lbopt.MDP(**arrays), arrays, occupancies[returns == returns.max()], returns


def least_loss(returns):
    losses = returns.max() - returns
    return losses[losses > 0].min(initial=math.inf)


def q_value(arrays, stage, state, action):
    later = [value(arrays, stage + 1, successor) for successor in range(len(arrays["initial"]))]
    return arrays["R"][stage, state, action] + arrays["P"][stage, state, action] @ later


def value(arrays, stage, state):
    if stage == arrays["horizon"] or arrays["terminal"][state]:
        return 0.0
    actions = np.flatnonzero(arrays["available"][stage, state])
    return max(q_value(arrays, stage, state, action) for action in actions)


@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_gaps(seed):
    mdp, arrays, _, returns = case(seed)
    assert mdp.optimal_return() == returns.max() == mdp.policy_value(mdp.optimal_policy())
    values, q_values, gaps = mdp.optimal_values(), mdp.optimal_q_values(), mdp.gaps()
    for triple in np.ndindex(mdp.shape):
        best = value(arrays, *triple[:2])
        assert values[triple[:2]] == best
        if arrays["available"][triple] and not arrays["terminal"][triple[1]]:
            assert q_values[triple] == q_value(arrays, *triple) == best - gaps[triple]
        else:
            assert np.isnan(q_values[triple]) and gaps[triple] == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_support_assumption_1_and_least_policy_gap(seed):
    mdp, _, optimal, returns = case(seed)
    np.testing.assert_array_equal(mdp.optimal_support(), optimal.any(axis=0))
    nodes = optimal.sum(axis=3)
    assert mdp.assumption_1_holds() == (nodes == nodes[0]).all()
    assert mdp.min_policy_gap() == (least_loss(returns),) * 2


def test_the_cases_have_both_kinds_of_tie():
    assert 10 < sum(case(seed)[0].assumption_1_holds() for seed in SEEDS) < len(SEEDS) - 10


@pytest.mark.parametrize("passes", [1, 14, 40])
def test_the_least_policy_gap_is_bracketed_when_ties_are_too_many_to_list(passes, monkeypatch):
    monkeypatch.setattr(policy_gap, "STAGE_PASSES", passes)
    brackets = [(case(seed)[0].min_policy_gap(), least_loss(case(seed)[3])) for seed in SEEDS]
    assert all(0 < bracket.lower <= truth <= bracket.upper for bracket, truth in brackets)
    assert passes > 1 or any(bracket.lower < bracket.upper for bracket, _ in brackets)


@pytest.mark.parametrize("seed", range(15))
def test_occupancy_value_and_gap_of_a_policy(seed):
    mdp, arrays, _, returns = case(seed)
    actions = (np.random.default_rng(seed).random(mdp.shape) + arrays["available"]).argmax(axis=2)
    expected = play(arrays, actions)
    np.testing.assert_array_equal(mdp.occupancy(actions), expected)
    assert mdp.policy_gap(actions) == returns.max() - (expected * arrays["R"]).sum()
    # Choosing uniformly at each node is choosing a deterministic policy uniformly.
    uniform = arrays["available"] / arrays["available"].sum(axis=2, keepdims=True)
    np.testing.assert_allclose(mdp.occupancy(uniform), all_occupancies(arrays).mean(axis=0))


@pytest.mark.parametrize("policy", [[2] * 7, np.full((7, 3), 0.3), np.zeros((2, 2)), [-1] * 7])
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(lbopt.ModelError, match="policy"):
        lbopt.instances.binary_tree(actions=3).occupancy(policy)


def test_the_default_tolerance_keeps_a_small_gap_and_drops_rounding():
    assert lbopt.instances.bandit([100, 100 - 4e-7]).gaps().max() == pytest.approx(4e-7)
    assert not lbopt.instances.bandit([0.1 + 0.2, 0.3]).gaps().any()
    assert not lbopt.instances.bandit([1, 0.999]).gaps(tie_tol=0.01).any()
