"""Models at the edges of floating point, with values worked out by hand."""

import math
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pytest

import lbopt

CLASSES = ("rewards", "same-support", "all")
bandit = lbopt.instances.bandit


def assert_value(mdp, value, accuracy=0.0, **options):
    result = lbopt.solve_lower_bound(mdp, time_limit=None, **options)
    assert result.lower <= value * (1 + accuracy) and value * (1 - accuracy) <= result.upper
    assert result.status == "optimal" and lbopt.verify(mdp, result).ok
    return result


def two_paths(first, second, **options):
    """Action 0 stays in state 0, which pays `first`. Action 1 moves to state 1 for good."""
    moves = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], dtype=float)
    rewards = np.array([first, second], dtype=float).T[:, :, None].repeat(2, axis=2)
    rewards[0, 0, 1], available = second[0], np.zeros(rewards.shape, dtype=bool)
    available[:, :, 0] = available[0, 0, 1] = True
    return lbopt.MDP(moves, rewards, horizon=len(first), available=available, **options)


def lai_robbins(best, other):
    best, other = Decimal(best), Decimal(other)
    kl = other * (other / best).ln() + (1 - other) * ((1 - other) / (1 - best)).ln()
    return float((best - other) / kl)


def test_atoms_whose_mean_is_slightly_off_make_no_alternative():
    family = lbopt.Bounded(atoms=[0, 1], weights=[[[0, 1], [0.6666667, 0.3333333]]])
    assert_value(bandit([1, 1 / 3], reward_family=family), 0)


@pytest.mark.parametrize("alternatives", CLASSES)
def test_a_cost_of_zero_cannot_be_beaten(alternatives):
    atoms = lbopt.Bounded(low=-1, high=0, atoms=[[[0, 0], [-0.2, -0.4]]], weights=[0.5, 0.5])
    assert_value(bandit([0, -0.3], reward_family=atoms), 0, alternatives=alternatives)
    costs = two_paths([0, 0], [-0.1, -0.2], reward_family=lbopt.Bounded(low=-1, high=0))
    assert_value(costs, 0, alternatives=alternatives)


@pytest.mark.parametrize("shift", [0, 1])
def test_rewards_that_cancel_are_a_tie(shift):
    assert_value(two_paths(np.zeros(3) + shift, np.array([0.3, -0.1, -0.2]) + shift), 0)


def test_a_gap_between_large_cancelling_rewards_keeps_its_digits():
    second = [1e6, 0.1, -1e6 - 0.101]
    assert_value(two_paths([0, 0, 0], second), 6 / -math.fsum(second))


@pytest.mark.parametrize(
    "means", [(0.5, 1e-100), (0.3007, 0.3), (1 - 1e-5, 0.5), (1 - 1e-8, 0.5), (1 - 1e-9, 0.5)]
)
@pytest.mark.parametrize("tied", [None, "stages"])
def test_extreme_bernoulli_arms(means, tied):
    assert_value(bandit(means, reward_family=lbopt.Bernoulli()), lai_robbins(*means), tied=tied)


def test_a_vanishing_allocation_is_not_proved():
    mdp = lbopt.instances.garnet(states=4, horizon=3, seed=1)
    result = lbopt.solve_lower_bound(mdp, alternatives="same-support", dynamics_constraint=False)
    inner = np.argwhere((result.allocation > 0) & ~mdp.plan().visited[:, :, None])
    assert (inner[:, 0] == 1).any()
    for triple in inner:
        allocation = np.array(result.allocation)
        allocation[tuple(triple)] = 1e-200
        assert (
            lbopt.verify(mdp, replace(result, allocation=allocation), time_limit=None).upper
            != "proved"
        )


def test_a_witness_cannot_win_by_summing_to_more_than_one():
    honest = lbopt.solve_lower_bound(
        bandit([0.9, 0.5], reward_family=lbopt.Bernoulli()), tied="stages"
    )
    mdp = bandit([1, 0.5], reward_family=lbopt.Bernoulli())
    laws = np.tile([1e-13, 1 + 5e-13], (len(honest.certificate.rewards), 1))
    forged = replace(honest.certificate, rewards=laws)
    claim = replace(
        honest, mdp=mdp, certificate=forged, lower=0.01, upper=math.inf, status="stalled"
    )
    assert lbopt.verify(mdp, claim).lower == "refuted"


def test_an_offset_changes_nothing_with_unknown_transitions():
    mdp = lbopt.instances.garnet(states=4, horizon=3, seed=1)
    plain = lbopt.solve_lower_bound(mdp, alternatives="same-support", time_limit=None)
    assert_value(mdp.replace(R=mdp.rewards + 1e5), plain.value, 1e-4, alternatives="same-support")


def test_the_policy_form_keeps_constraints_at_rare_nodes():
    moves = np.array([[[1 - 1e-15, 1e-15]] * 2, [[0, 1]] * 2])
    rewards = [[[0.5, 0.5], [0.5, 0.5]], [[0.5, 0.5], [0.6, 0.3]]]
    mdp = lbopt.MDP(moves, rewards, horizon=2, reward_family=lbopt.Bernoulli())
    program = lbopt.compile_lower_bound(mdp, form="policies", dynamics_constraint=False)
    assert program.groups["information"]
    assert_value(mdp, lai_robbins(0.6, 0.3), method="policies")


def test_tied_information_counts_visits_that_no_policy_makes():
    mdp = lbopt.MDP(np.eye(2)[:, None].repeat(2, axis=1), [[1, 0], [1, 0]], horizon=1)
    found = lbopt.information(mdp, [[[5, 2], [0, 8]]], tied="states")
    assert found.lower <= (2 + 8) / 2 <= found.upper < 5.001
    assert found.alternative.rewards[0, 1, 1] == found.alternative.rewards[0, 0, 1] > 1
