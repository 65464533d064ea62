"""The search by heaviest node, and the race of the two searches, against full listing."""

import numpy as np
import pytest

import lbopt
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import all_excursions, followed
from lbopt.bounding.gaussian import branching, proof
from lbopt.bounding.graph import split_roots
from lbopt.bounding.meeting import roots
from lbopt.bounding.meeting.pairs import table_shape
from lbopt.bounding.meeting.search import Task, estimate_operations, search_heaviest
from lbopt.bounding.outcomes import HOLDS, VIOLATED
from lbopt.regret.gaussian.run import GaussianRun

GO = np.zeros(1, dtype=bool)


def listed_case(seed):
    """A graph with ties, twin actions and mass that leaves; uncertainties; and every excursion."""
    random = np.random.default_rng(seed)
    states, actions, horizon = [(4, 2, 6), (5, 2, 5), (4, 3, 4), (3, 3, 6)][seed % 4]
    P = random.random((horizon, states, actions, states)) ** random.choice([1, 6])
    P *= random.random(P.shape) < 0.6
    P[..., 0] *= random.random(P.shape[:3]) < random.choice([0, 0.5])
    P[..., 1] += P.sum(axis=-1) == 0
    P[:, 0, 0] = np.eye(states)[0]  # Optimal play stays at state 0.
    twins = random.random((horizon, states)) < 0.2
    twins[:, 0] = False
    P[twins, 1] = P[twins, 0]
    R = 0.5 + random.choice([0, 0.02, 0.4]) * random.integers(-1, 2, P.shape[:3])
    R[:, 0, 0] = 0.91 if R.max() > 0.6 else 0.53
    mdp = lbopt.MDP(P / P.sum(axis=-1, keepdims=True), R, initial=0)
    graph, _ = split_roots(mdp, mdp.plan(), mdp.available)
    listed = all_excursions(graph, 4 * 10**6)
    weights = random.lognormal(0, random.choice([0.1, 2]), len(graph.gap))
    if seed % 3 == 0:  # Each triple is then worth about what it loses.
        weights = 2 / lbopt.solve_lower_bound(mdp, tol=0.01).allocation.flat[graph.flat]
    return graph, weights, listed


def ratios(graph, weights, cuts):
    return cuts.sums(weights[cuts.triples] * cuts.occupancy**2) / cuts.losses(graph) ** 2


def near_misses(seed):
    """Each root, with uncertainties under which it barely holds or barely fails."""
    graph, weights, listed = listed_case(seed)
    found = ratios(graph, weights, listed)
    assert graph.n_roots
    for root in range(graph.n_roots):
        for nudge, outcome in ((1 + 1e-9, HOLDS), (1 - 1e-9, VIOLATED)):
            yield graph, weights / (found[listed.roots == root].max() * nudge), root, outcome


def tabulated(graph, weights):
    useful = branching.tabulate(graph, weights, GO).useful
    shape = table_shape(graph, weights, graph.gap[: graph.n_roots].min())
    return (roots.gaussian_spread(graph, shape, weights, useful, Clock()),)


def searched(*given, **task):
    return search_heaviest(*given, Task(10**12, **task), GO)


@pytest.mark.parametrize("seed", range(60))
def test_each_search_finds_the_exact_worst_excursion(seed):
    for graph, weights, root, outcome in near_misses(seed):
        tables, given = branching.tabulate(graph, weights, GO), tabulated(graph, weights)
        assert branching.search(graph, tables, np.array([root]), 10**8, GO)[0] == outcome
        factor, _, _, _, worst = searched(*given, root)
        assert (factor == 1, len(worst) == 0) == (outcome == HOLDS,) * 2
        if outcome == VIOLATED:
            assert ratios(graph, weights, followed(graph, [0, len(worst)], worst)) > 1
            # The worst ratio is now just over 1.5, and a rising search must cover it.
            assert 1.5 < searched(*tabulated(graph, 1.5 * weights), root, rising=True).factor < 1.56


@pytest.mark.parametrize("seed", range(0, 24, 3))
def test_the_race_agrees_when_every_search_is_long(seed, monkeypatch):
    monkeypatch.setattr(proof, "QUICK_STEPS", 1)
    monkeypatch.setattr(proof, "FIRST_STEPS", 2)
    monkeypatch.setattr(roots, "LONG_SEARCH", 0)
    for graph, weights, root, outcome in near_misses(seed):
        assert proof.decide(graph, weights, np.array([root]), 10**8, Clock()).outcomes == outcome


def test_the_hands_and_the_estimate_cover_the_tree():
    P = np.zeros((3, 4, 4))
    P[:, :, 1:] = np.random.default_rng(0).dirichlet(np.ones(3), (3, 4))
    P[0, 0] = np.eye(4)[0]
    R = np.zeros((4, 3))
    R[0, 0] = 1
    mdp = lbopt.MDP(P.transpose(1, 0, 2), R, horizon=4, initial=0)
    graph, _ = split_roots(mdp, mdp.plan(), mdp.available)
    # With no help from the table, the whole tree is searched.
    (spread,) = tabulated(graph, np.full(len(graph.gap), 1e-12))
    pairs = spread.pairs._replace(table=np.full_like(spread.pairs.table, 1e30))
    given = spread._replace(pairs=pairs, useful=np.ones_like(spread.useful)), 0
    whole = searched(*given, hand=0, hands=1)[1]
    hands = [searched(*given, hand=k, hands=3)[1] for k in range(3)]
    top = searched(*given, hand=3, hands=3)[1]  # It is dealt nothing.
    assert sum(hands) - 2 * top == whole > max(hands)
    assert estimate_operations(*given, 10**7, GO)[1] == whole
    assert estimate_operations(*given, 200, GO)[0] == pytest.approx(whole, rel=0.3)


@pytest.mark.parametrize("seed", [49, 346])
def test_hands_whose_factors_rise_apart_still_cover_every_branch(seed):
    random = np.random.default_rng(seed)
    P, R = random.random((6, 8, 4, 8)) ** 3, np.zeros((6, 8, 4))
    P[..., 0], R[:, 0, 0] = 0, 1
    P[:, 0, 0] = np.eye(8)[0]
    mdp = lbopt.MDP(P / P.sum(axis=-1, keepdims=True), R, initial=0)
    graph, _ = split_roots(mdp, mdp.plan(), mdp.available)
    weights = random.lognormal(0, 0.1, len(graph.gap)) * 10 * graph.gap[0] ** 2
    weights[: graph.n_roots] = 1e-2 * graph.gap[0] ** 2
    met = followed(graph, *searched(*tabulated(graph, weights), 0, rising=True)[3:])
    weights *= 1.05 / ratios(graph, weights, met).max()
    given = (*tabulated(graph, weights), 0)
    assert max(searched(*given, hand=k, hands=4, rising=True).factor for k in range(4)) >= 1.05


def test_margins_never_raise_the_estimate(monkeypatch):
    prove, estimates = GaussianRun._prove, []

    def watched(run, *given, **options):
        if run._shaping.budget:
            estimates.append(run._tracker.estimate)
        if len(estimates) > 2:
            raise KeyboardInterrupt
        return prove(run, *given, **options)

    monkeypatch.setattr(GaussianRun, "_prove", watched)
    result = lbopt.solve_lower_bound(lbopt.instances.machine(), time_limit=None)
    assert result.status == "interrupted" and estimates == sorted(estimates, reverse=True)
    assert result.lower <= result.estimate < result.upper
