"""The stationary searches against full listing, the scouts, and the shaping of the allocation."""

import math

import numpy as np
import pytest

import lbopt
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import NO_EXCURSIONS
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import build_space
from lbopt.bounding.outcomes import HOLDS
from lbopt.bounding.stationary import prover
from lbopt.certificates.options import checked_options
from lbopt.certificates.question import pose
from lbopt.regret.stationary import shaping
from lbopt.regret.stationary.scouting import Scouts
from lbopt.regret.stationary.search import cheapest_stationary
from tests.regret import stationary_listing as listing
from tests.regret.exact_model import ExactModel

SEARCHES = ["decide_by_budgets", "decide_by_boxes"]


def space_of(mdp, alternatives):
    options = checked_options(mdp, tied="stages", alternatives=alternatives)
    return build_space(ExactRooms(pose(mdp, options)))


def detour(seed, states, horizon, family):
    """Optimal play stays in state 0. The other action enters random states, which can loop."""
    random, P = np.random.default_rng(seed), np.zeros((states, 2, states))
    for state, action in np.ndindex(states, 2):
        P[state, action, random.choice(states, 2, replace=False)] = random.dirichlet([2, 2])
    P[0, 0], P[0, 1] = np.eye(states)[0], np.append(0, random.dirichlet([2] * (states - 1)))
    R = random.uniform(0.4, 0.6, (states, 2))
    R[0] = 0.65, 0.2
    mdp = lbopt.MDP(P, R, horizon=horizon, initial=0, reward_family=family)
    visits = random.lognormal(0, 1, mdp.shape) * mdp.reachable[:, :, None]
    visits[:, 0] *= 10  # Or the root's own pair would be all that a cheap alternative changes.
    return mdp, visits


def holds(space, visits, search):
    with pytest.MonkeyPatch.context() as patch:
        listing.search_alone(search, patch)
        deciding = prover.StationaryProver(space, Clock())
        return deciding.decide_roots(space.along_graph(visits), np.array([0]), 10**5)[0][0] == HOLDS


@pytest.mark.parametrize("seed", range(10))
def test_with_known_rows_each_search_agrees_with_the_listed_closed_forms(seed):
    mdp, visits = detour(seed, 4, 4, lbopt.Gaussian())
    model, space = ExactModel(mdp, 0), space_of(mdp, "same-support")
    laws = space.pairs.laws
    laws.pinned[:] = True
    listed = listing.excursions(model, "same-support", [(0, 0, 1)])
    least = min(listing.cost_with_known_rows(model, visits, x) for x in listed)
    for search in SEARCHES:
        assert not holds(space, visits * 0.999 / least, search)
        assert holds(space, visits * 1.02 / least, search)


@pytest.mark.parametrize(("seed", "alternatives"), [(1, "same-support"), (1, "all")])
def test_with_unknown_rows_each_search_agrees_with_the_listed_excursions(seed, alternatives):
    mdp, visits = detour(seed, 3, 3, lbopt.Bernoulli())
    model, space = ExactModel(mdp, 0), space_of(mdp, alternatives)
    listed = listing.excursions(model, alternatives, [(0, 0, 1)])
    least = min(listing.cost_with_unknown_rows(model, alternatives, visits, x) for x in listed)
    assert least < math.inf
    for search in SEARCHES:
        assert not holds(space, visits * 0.999 / least, search)
        assert holds(space, visits * 1.05 / least, search)


def machine(ages, horizon):
    mdp = lbopt.instances.machine(ages=ages, horizon=horizon)
    return mdp.replace(reward_family=lbopt.Bernoulli())


def test_scouts_find_a_leak_into_a_loop_that_pays_only_once_both_are_changed():
    space = space_of(machine(10, 20), "all")
    # Plain leads find no fault in these visits. Replacing at age 5 can leak to a loop at age 8.
    totals = [1.8, 42, 64, 12.4, 2.4, 1.3, 0.35, 0.67, 0.25, 0.34, 0.13, 0.2, 0.06, 0.26, 0.07]
    allocation = np.zeros(len(space.pairs.pair))
    allocation[space.pairs.member] = totals
    scouts, costs = Scouts(space.pairs), []
    for _ in range(3):
        leads = scouts.leads(allocation, NO_EXCURSIONS)
        costs.append(cheapest_stationary(space, allocation, leads, Clock())[1].min())
    assert min(costs) < 0.8


@pytest.mark.parametrize("alternatives", ["same-support", "all"])
def test_a_repaired_allocation_is_verified_and_repeatable(alternatives, monkeypatch):
    repaired, repairs = shaping.Shaping._repaired, []
    monkeypatch.setattr(shaping.Shaping, "_repaired", lambda *x: repairs.append(1) or repaired(*x))
    monkeypatch.setattr(shaping, "FIRST_STEPS", 50)
    mdp, options = machine(7, 12), {"tied": "stages", "alternatives": alternatives, "tol": 0.2}
    one, other = (lbopt.solve_lower_bound(mdp, **options, time_limit=None) for _ in range(2))
    assert repairs and one.status == "optimal" and one.bracket == other.bracket
    assert lbopt.verify(mdp, one).upper == "proved"
