"""The box and budget provers, called directly, against the dense search for alternatives."""

import dataclasses
from fractions import Fraction

import numpy as np
import pytest

import lbopt
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import all_excursions, joined
from lbopt.bounding.general.branching import search
from lbopt.bounding.general.heaviest import search_heaviest
from lbopt.bounding.general.listing import Odometer, decide_listed
from lbopt.bounding.general.meeting import TrueFlow
from lbopt.bounding.general.rise_limits import rise_limits
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import build_space
from lbopt.bounding.general.tables import tabulate
from lbopt.bounding.meeting.roots import search_root
from lbopt.bounding.meeting.search import Task
from lbopt.bounding.outcomes import HOLDS
from lbopt.bounding.reaches import reaches
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import pose
from lbopt.regret.general.search import cheapest_along
from tests.regret.cheapest import excursions
from tests.regret.exact_model import ExactModel
from tests.regret.hostile import SETTINGS, hostile_case
from tests.regret.reference_models import FAMILIES, reference_model

# A cost this small is the rounding of 0.
NOTHING = 1e-20
GO = np.zeros(1, bool)
UNTIED = [setting for setting in SETTINGS if not setting.endswith("tied")]


def budget_prover(space, visits):
    """Each node's rise and each root's excess over V*, within a budget of 1."""
    roots = np.arange(space.graph.n_roots)
    rises, _, excess = rise_limits(space.lowered, space.laws, visits, roots, GO)
    return rises[-1], excess


def box_prover(space, visits, root):
    """Boxes on each of the root's excursions, or the dual where transitions are known."""
    given = (space.observed(space.lowered, visits), space.unpaid, budget_prover(space, visits)[0])
    policy, locked = space.graph.first[:-1].copy(), np.zeros(space.graph.n_nodes, bool)
    return decide_listed(*given, root, 20_000, Odometer(policy, locked), False, GO)[0]


def curves_hold(space, visits, root):
    """Whether each search rules out every excursion, with no help from the boxes."""
    graph, laws = space.lowered, space.laws
    rises = rise_limits(graph, laws, visits, np.array([root]), GO)[0]
    tables = tabulate(graph, laws, visits, rises, GO)
    answers = (
        search(graph, tables, root, laws.pinned.all(), 1, 10**7, GO),
        search_heaviest(graph, tables, reaches(graph), root, 1, 10**7, GO),
    )
    held = [ended and not len(listed) for ended, _, listed in answers]
    finite = np.isfinite(tables.corners).all() and graph.n_nodes
    meeting = finite and TrueFlow.of(graph).meeting(tables, Clock())
    return [*held, bool(meeting) and search_root(meeting.spread, root, Task(10**7), GO).factor == 1]


class Bench:
    """A model as the provers and the oracle see it, under a random allocation."""

    def __init__(self, mdp, alternatives, seed, tie_tol=None):
        plan, random = mdp.plan(tie_tol=tie_tol), np.random.default_rng(seed)
        question = pose(mdp, BoundOptions(alternatives=alternatives, tie_tol=tie_tol))
        self.space = build_space(ExactRooms(question))
        self.model, self.alternatives = ExactModel(mdp, plan.tie_tol), alternatives
        self.allocation = random.lognormal(2, 2, mdp.shape)
        if not isinstance(mdp.reward_family, lbopt.Gaussian):
            self.allocation *= plan.roots | (random.random(mdp.shape) < 0.85)
        self.visits = self.space.along_graph(self.allocation)

    def triple(self, index):
        return tuple(map(int, np.unravel_index(self.space.graph.flat[index], self.model.shape)))

    def least_cost(self, indices, margin=0):
        """Of lifting one of the graph's triples more than `margin` above V*."""
        firsts = [self.triple(index) for index in indices]
        listed = excursions(self.model, self.alternatives, firsts=firsts, margin=Fraction(margin))
        return min((e.cheapest(self.allocation.flat[e.flat]).cost for e in listed), default=np.inf)

    def roots(self, free=False):
        """Each root that has an alternative, and the visits under which its cheapest costs 1.

        Where unobserved triples can win by themselves, any visits leave the cost at 0.
        """
        for root in range(self.space.graph.n_roots):
            cost = self.least_cost([root])
            if NOTHING < cost < np.inf:
                yield root, self.visits / cost
            elif free and cost <= NOTHING:
                yield root, self.visits


def hostile_benches(setting):
    for seed in range(20):
        case = hostile_case(setting, seed)
        options = case.options
        yield seed, Bench(case.mdp, options["alternatives"], seed, options.get("tie_tol"))


@pytest.mark.parametrize("setting", UNTIED)
def test_no_prover_holds_when_an_alternative_costs_less_than_one(setting):
    tried, false = 0, []
    for seed, bench in hostile_benches(setting):
        for root, visits in bench.roots(free=True):
            tried += 1
            for cost in (1 - 1e-6, 0.99, 0.5):
                if box_prover(bench.space, cost * visits, root) == HOLDS:
                    false.append(("boxes", seed, root, cost))
                if budget_prover(bench.space, cost * visits)[1][root] <= 0:
                    false.append(("budgets", seed, root, cost))
                if bench.space.lowered.gap[root] > 0 and any(
                    curves_hold(bench.space, cost * visits, root)
                ):
                    false.append(("curves", seed, root, cost))
    assert tried >= 5 and false == []


@pytest.mark.parametrize("setting", UNTIED)
def test_no_value_rises_past_its_limit(setting):
    tried, false = 0, []
    for seed, bench in hostile_benches(setting):
        graph = bench.space.graph
        limits, excess = budget_prover(bench.space, bench.visits)
        claims = [([root], excess[root]) for root in range(graph.n_roots)]
        claims += [(range(*graph.first[n : n + 2]), limits[n]) for n in range(graph.n_nodes)]
        # The limits are float64 sums of values of this size.
        rounding = 1e-14 * abs(bench.model.means).max()
        for indices, limit in claims:
            if graph.flat[indices[0]] >= 0:
                cost = bench.least_cost(indices, limit + rounding)
                tried += cost < np.inf
                if cost < 1 - 1e-9:
                    false.append((seed, bench.triple(indices[0]), cost))
    assert tried >= 5 and false == []


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("alternatives", ["same-support", "all"])
@pytest.mark.parametrize("name", ["fork2", "leak2", "leak3", "ghost2", "narrow4"])
def test_boxes_decide_within_one_per_cent(name, alternatives, family):
    for seed in range(3):
        bench = Bench(reference_model(name, FAMILIES[family]), alternatives, seed)
        outcomes = [
            [box_prover(bench.space, cost * visits, root) == HOLDS for cost in (1 - 1e-6, 1.01)]
            for root, visits in bench.roots()
        ]
        assert outcomes and outcomes == [[False, True]] * len(outcomes)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("name", "alternatives", "slack"),
    [
        ("tree", "rewards", 1.05),
        ("narrow4", "same-support", 1.2),
        ("leak3", "all", 1.2),
        ("fork2", "rewards", 2.05),  # Each of two successors is given the whole budget.
    ],
)
def test_budgets_decide_given_slack(name, alternatives, slack, family):
    for seed in range(3):
        bench = Bench(reference_model(name, FAMILIES[family]), alternatives, seed)
        outcomes = [
            [budget_prover(bench.space, cost * visits)[1][root] <= 0 for cost in (1 - 1e-6, slack)]
            for root, visits in bench.roots()
        ]
        assert outcomes and outcomes == [[False, True]] * len(outcomes)


@pytest.mark.parametrize("seed", range(24))
def test_branch_and_bound_against_full_listing(seed):
    """Visits span the saturated, the straight and the Gaussian part of each curve."""
    random = np.random.default_rng(seed)
    mdp = lbopt.instances.garnet(states=7, actions=2, horizon=5, branching=2, seed=seed)
    means = np.where(random.random(mdp.shape) < seed % 3 / 3, 0, mdp.rewards)
    mdp = mdp.replace(R=means, reward_family=[lbopt.Bernoulli(), lbopt.Bounded()][seed % 2])
    space = build_space(ExactRooms(pose(mdp, BoundOptions())))
    visits, listed = (
        random.lognormal(1, 1.5, len(space.classes)),
        all_excursions(space.graph, 10**6),
    )
    if seed % 4 == 1:  # Near the optimum, very many excursions are almost the worst.
        visits = space.along_graph(lbopt.solve_lower_bound(mdp, tol=0.01).allocation)
    found, costs = cheapest_along(space, visits, listed, Clock())
    roots = np.unique(found.excursions.roots[costs > NOTHING])
    for root in roots:
        if (least := costs[found.excursions.roots == root].min()) > NOTHING:
            assert not any(curves_hold(space, visits / least * (1 - 1e-6), root))
            assert all(curves_hold(space, visits / least * 1.01, root))
    assert len(roots) or not space.graph.n_roots


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("alternatives", ["same-support", "all"])
@pytest.mark.parametrize("seed", range(6))
def test_no_witness_with_unknown_transitions_is_pruned(seed, alternatives, family):
    mdp = lbopt.instances.garnet(states=5, actions=2, horizon=4, branching=2, seed=seed)
    mdp = mdp.replace(reward_family=FAMILIES[family])
    space = build_space(ExactRooms(pose(mdp, BoundOptions(alternatives=alternatives))))
    visits = np.random.default_rng(seed).lognormal(1 + seed % 3, 1, len(space.classes))
    visits, listed = visits * (space.graph.flat >= 0), all_excursions(space.graph, 10**6)
    both = joined(listed, listed._replace(occupancy=np.ones(len(listed.triples))))
    found, costs = cheapest_along(space, visits, both, Clock())
    for root in np.unique(found.excursions.roots):
        short = visits / costs[found.excursions.roots == root].min() * (1 - 1e-6)
        assert not any(curves_hold(space, short, root)) and budget_prover(space, short)[1][root] > 0
    assert len(costs) or not space.graph.n_roots


@pytest.mark.parametrize("chance", [1e-20, 1e-70])
def test_a_very_unlikely_successor_does_not_hide_a_tied_alternative(chance):
    P, R, available = np.zeros((2, 3, 2, 3)), np.zeros((2, 3, 2)), np.zeros((2, 3, 2), bool)
    P[..., 0], R[0, 0] = 1, (0.6, 0.5)
    P[0, 0, 1] = 0, 1, chance
    available[:, :, 0] = available[0, 0, 1] = True
    mdp = lbopt.MDP(P, R, available=available)
    result = lbopt.solve_lower_bound(mdp, tied=np.arange(12).reshape(R.shape), time_limit=0.1)
    # v* is 40, and this flow costs 1.
    flow = np.zeros(R.shape)
    flow[0, 0, 1], flow[1, 1:, 0] = 10, (10, 10 * chance)
    false = dataclasses.replace(result, lower=0.0, upper=1.0, allocation=flow, status="stalled")
    assert not lbopt.verify(mdp, false, time_limit=None).ok


@pytest.mark.parametrize(("gap", "sigma"), [(1, 1), (1e70, 1), (1, 1e-35), (1e-70, 1e-70)])
def test_a_gaussian_mean_has_no_ceiling(gap, sigma):
    family = lbopt.Gaussian(sigma=sigma)
    mdp = lbopt.MDP([[[1.0], [1.0]]], [[gap, 0]], horizon=1, reward_family=family)
    result = lbopt.solve_lower_bound(mdp, tied="stages", time_limit=1)
    assert result.lower <= 2 * sigma**2 / gap <= result.upper


def test_corners_that_nearly_coincide_hide_nothing():
    bench = forked(0.5, 1.6 - 0.4804, 0.4)
    visits = np.array([12.702810551887142, 27.20989643506235, 2.842493422813611e26])
    bench.allocation.flat[bench.space.graph.flat] = visits
    assert bench.least_cost([0]) < 0.98 and not any(curves_hold(bench.space, visits, 0))


@pytest.mark.parametrize("seed", range(4))
def test_an_observed_triple_has_a_finite_curve(seed):
    mdp = lbopt.instances.garnet(states=5, actions=2, horizon=4, branching=2, seed=seed)
    space = build_space(ExactRooms(pose(mdp, BoundOptions(alternatives="same-support"))))
    visits = np.random.default_rng(seed).lognormal(2, 4, len(space.classes))
    rises = rise_limits(space.lowered, space.laws, visits, np.arange(0), GO)[0]
    assert np.isfinite(tabulate(space.lowered, space.laws, visits, rises, GO).corners).all()


def forked(chance, reward, low):
    """A root leads to one node, whose only action forks to two of known worth."""
    P, R, available = np.zeros((3, 3, 2, 3)), np.zeros((3, 3, 2)), np.zeros((3, 3, 2), bool)
    P[..., 0], P[0, 0, 1], P[1, 1, 0] = 1, (0, 1, 0), (chance, 1 - chance, 0)
    available[:, 0, 0] = available[0, 0, 1] = available[1:, 1, 0] = available[2, 2, 0] = True
    R[:, 0, 0], R[0, 0, 1], R[1, 1, 0], R[2, 1:, 0] = 1, reward, 0.7, (low, 0.5)
    return Bench(lbopt.MDP(P, R, available=available, initial=0), "same-support", 0)


def test_a_dent_in_a_curve_hides_nothing():
    bench = forked(0.0656660019717194, -2.2805073491777827, 0.5962896983841995)
    visits = np.array([0.12772517806164416, 261.76809122642885, 3.2629430247544235e30])
    bench.allocation.flat[bench.space.graph.flat] = visits
    assert bench.least_cost([0]) < 0.9999 and not any(curves_hold(bench.space, visits, 0))


def test_the_slopes_of_a_curve_never_rise():
    random = np.random.default_rng(0)
    for _ in range(30):
        space = forked(random.uniform(0.1, 0.9), 0.9, random.choice([0.4, 0.999])).space
        for _ in range(100):
            visits = np.array([10, random.lognormal(2, 2), 10 ** random.uniform(24, 36)])
            rises = rise_limits(space.lowered, space.laws, visits, np.arange(0), GO)[0]
            tables = tabulate(space.lowered, space.laws, visits, rises, GO)
            for curve in np.split(tables.corners, tables.starts[1:-1]):
                run, rise = np.diff(curve, axis=0).T
                assert (rise[:-1] * run[1:] >= rise[1:] * run[:-1]).all()
