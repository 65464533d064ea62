"""The search by meeting on gain curves, against full listing with a closed-form dual."""

import numpy as np
import pytest

import lbopt
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import all_excursions
from lbopt.bounding.general import decision, prover
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import build_space
from lbopt.bounding.meeting import roots
from lbopt.bounding.meeting.bound import bound_branch, scratch_for
from lbopt.bounding.meeting.parabolas import tangent
from lbopt.bounding.meeting.search import Task, search_heaviest
from lbopt.bounding.outcomes import HOLDS
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import pose
from lbopt.regret.general import long_proofs

GO = np.zeros(1, dtype=bool)


def spreading_case(seed):
    """Bernoulli means with some at 0 and 1, visits from none to many, and every excursion."""
    random = np.random.default_rng(seed)
    states, actions, horizon = [(4, 2, 4), (3, 3, 4), (3, 2, 6)][seed % 3]
    P = random.random((horizon, states, actions, states)) ** random.choice([1, 4])
    P[..., 0] *= random.random(P.shape[:3]) < 0.3
    P[:, 0, 0] = np.eye(states)[0]  # Optimal play stays at state 0.
    R = random.choice([0, 0.05, 0.3, 0.45, 0.5], P.shape[:3])
    R[:, 0, 0] = 0.55
    mdp = lbopt.MDP(P / P.sum(-1, keepdims=True), R, initial=0, reward_family=lbopt.Bernoulli())
    space = build_space(ExactRooms(pose(mdp, BoundOptions())))
    visits = random.lognormal(0, random.choice([0.3, 2]), len(space.graph.gap))
    visits[space.graph.n_roots :] *= random.random(len(visits) - space.graph.n_roots) < 0.93
    return space, visits, all_excursions(space.graph, 10**6)


def least_costs(space, visits, listed):
    """Each excursion's cheapest alternative, by bisection on its one multiplier."""
    p, seen = space.along_graph(space.question.mdp.rewards)[listed.triples], visits[listed.triples]
    low, high, losses = (
        np.full(listed.size, -30.0),
        np.full(listed.size, 30.0),
        listed.losses(space.graph),
    )
    for _ in range(45):
        level = (low + high) / 2
        pull = (
            np.repeat(np.exp(level), np.diff(listed.starts))
            * listed.occupancy
            / np.maximum(seen, 1e-100)
        )
        root = np.sqrt((pull - 1) ** 2 + 4 * pull * p)
        rest = 2 * (1 - p) / (pull + 1 + root)  # 1 less the tilted mean
        wins = listed.sums(listed.occupancy * (1 - rest - p)) > losses
        low, high = np.where(wins, low, level), np.where(wins, level, high)
    kl = p * np.log(np.where(p > 0, p / np.maximum(1 - rest, 1e-300), 1)) + (1 - p) * np.log(
        (1 - p) / rest
    )
    return np.where(high < 30, listed.sums(seen * kl), np.inf)


def roots_at(seed, cost):
    """Each root with an alternative, and visits under which its cheapest has this cost."""
    space, visits, listed = spreading_case(seed)
    costs = least_costs(space, visits, listed)
    for root in range(space.graph.n_roots):
        if 1e-6 < (least := costs[listed.roots == root].min()) < np.inf:
            own = np.flatnonzero(listed.roots == root)
            yield space, visits * cost / least, root, listed.select(own), costs[own] * cost / least


def spread_of(space, visits):
    return prover.Prover(space, Clock()).meeting(visits).spread


@pytest.mark.parametrize("seed", range(18))
def test_a_rising_search_finds_the_cheapest_alternative(seed):
    tried = 0
    for cost in (1 - 1e-6, 0.6, 1.05):
        for space, visits, root, _, _ in roots_at(seed, cost):
            found = search_heaviest(spread_of(space, visits), root, Task(10**10, rising=True), GO)
            assert 1 / cost <= found.factor < max(1, 1.1 / cost - 0.1) * 1.05
            tried += 1
    assert tried


@pytest.mark.parametrize("seed", range(18))
def test_no_branch_with_a_cheap_excursion_is_discarded(seed):
    random, tried = np.random.default_rng(seed), 0
    for space, visits, root, listed, costs in roots_at(seed, 0.5):
        spread = spread_of(space, visits)
        scratch = scratch_for(spread, root)
        for row in random.choice(np.flatnonzero(costs < 1), 5):
            policy = np.full(space.graph.n_nodes, -1)
            played = listed.triples[listed.starts[row] + 1 : listed.starts[row + 1]]
            policy[space.graph.node[played]] = played
            scratch.policy[:], relief = -1, 0.0
            while True:
                factor = max(1, (1 - 1e-6) / costs[row])
                bound = bound_branch(spread, root, factor, relief, scratch)
                assert bound.excess > 0
                if bound.node < 0:
                    break
                scratch.policy[bound.node], relief, tried = (
                    policy[bound.node],
                    bound.relief,
                    tried + 1,
                )
    assert tried


@pytest.mark.parametrize("seed", range(3))
def test_each_tangent_lies_above_its_curve_and_is_tight(seed):
    space, visits, _ = spreading_case(seed)
    parabolas, random = spread_of(space, visits).parabolas, np.random.default_rng(seed)
    for i in range(len(visits)):
        spent, gain = parabolas.corners[parabolas.starts[i] : parabolas.starts[i + 1]].T
        z = random.lognormal(0, 2)
        for most in (z, 1.3 * z, 50 * z):
            alpha, w = tangent(parabolas, i, z, most)
            grid = np.linspace(0, most, 200)
            assert (alpha * grid + w * grid**2 / 4 >= (np.outer(grid, gain) - spent).max(1)).all()
            common = parabolas.uncertainty[i] * z**2 / 4
            assert alpha * z + w * z**2 / 4 <= 1.05 * common + 2e-3 * z * np.ptp(gain) + 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_the_prover_agrees_when_only_long_searches_by_meeting_run(seed, monkeypatch):
    none = (False, np.zeros(1, int), np.empty(0, int))
    for search in ("_by_stage", "_by_mass"):
        monkeypatch.setattr(decision.Decision, search, lambda *_: none)
    monkeypatch.setattr(roots, "LONG_SEARCH", 0)
    for cost in (1 - 1e-5, 1 + 1e-5):
        for space, visits, root, _, _ in roots_at(seed, cost):
            outcomes, _ = prover.Prover(space, Clock()).decide_roots(
                visits, np.array([root]), 10**6
            )
            assert (outcomes[0] == HOLDS) == (cost > 1)


def test_a_long_proof_gives_an_upper_side_that_verifies(monkeypatch):
    attempt, proofs = long_proofs.LongProofs.attempt, []

    def only_once(*given):
        if proofs:
            raise KeyboardInterrupt
        proofs.append(attempt(*given))
        return proofs[0]

    monkeypatch.setattr(long_proofs, "BUDGETS", (2e6,))
    monkeypatch.setattr(long_proofs, "EASY_STEPS", 20)
    monkeypatch.setattr(long_proofs.LongProofs, "attempt", only_once)
    mdp = lbopt.instances.windy_cliff(columns=5, horizon=7).replace(reward_family=lbopt.Bernoulli())
    result = lbopt.solve_lower_bound(mdp, tol=0.002, time_limit=None)
    assert proofs[0].padding.cost > 0 and np.isfinite(proofs[0].factors).all()
    assert result.width < 0.15 and lbopt.verify(mdp, result).upper == "proved"
