"""The general method's master, its search, and the order in which it spends its effort."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import lbopt
from lbopt.base import clock
from lbopt.bounding.excursions import joined
from lbopt.bounding.general.prover import Prover
from lbopt.bounding.outcomes import UNDECIDED
from lbopt.regret.general import master, run, search
from lbopt.regret.general.interior import LinearProgram, solve_interior

GARNET = lbopt.instances.garnet(states=4, horizon=4, seed=1)
COINS = GARNET.replace(reward_family=lbopt.Bernoulli())
CASES = {
    "bernoulli": (COINS, {}),
    "no dynamics": (COINS, {"dynamics_constraint": False}),
    "same-support": (GARNET, {"alternatives": "same-support"}),
    "all": (COINS, {"alternatives": "all"}),
    "tied": (GARNET.replace(R=GARNET.rewards[0]), {"tied": "stages"}),
}


def random_program(random, separate, nodes):
    """Each cut names one separate variable at most, and the balance has a positive solution."""
    size, count = 14, 30
    cuts = random.random((count, size)) * (random.random((count, size)) < 0.3)
    cuts[:, :separate] = 0
    cuts[np.arange(count), random.integers(size, size=count)] = 0.5
    flow = random.uniform(0.5, 2, size)
    balance = random.normal(size=(nodes, size))
    balance -= np.outer(balance @ flow, flow) / (flow @ flow)
    costs, demands = random.uniform(0.1, 1, size), random.uniform(1, 2, count)
    return LinearProgram(costs, sparse.csr_array(cuts), demands, sparse.csr_array(balance))


@pytest.mark.parametrize("pulled", [False, True])
@pytest.mark.parametrize(("separate", "nodes"), [(0, 0), (0, 3), (5, 0), (5, 3), (14, 3)])
def test_the_interior_point_is_clarabels(separate, nodes, pulled):
    random = np.random.default_rng(separate + nodes)
    program = random_program(random, separate, nodes)
    pull = pulled * random.random(14) * (random.random(14) < 0.7)
    x = cp.Variable(14, nonneg=True)
    cost = program.costs @ x - sum(d * cp.log(x[i]) for i, d in enumerate(pull) if d)
    cuts, flow = program.cuts @ x >= program.demands, [program.balance @ x == 0] if nodes else []
    least = cp.Problem(cp.Minimize(cost), [cuts, *flow]).solve(solver="CLARABEL")
    x.value, weights = solve_interior(program, np.ones(14), pull, separate, 1e-8, clock.Clock())
    assert cost.value == pytest.approx(least, abs=1e-5)
    assert max(np.max(constraint.violation()) for constraint in (cuts, *flow)) < 1e-6
    assert weights @ program.demands == pytest.approx(program.costs @ x.value - pull.sum(), 1e-6)


@pytest.mark.parametrize("case", CASES)
def test_breeding_and_a_back_end_reach_what_listing_does(case, monkeypatch):
    mdp, options = CASES[case]
    options = {**options, "tol": 1e-3, "time_limit": None}
    listed = lbopt.solve_lower_bound(mdp, solver="clarabel", **options)
    monkeypatch.setattr(search, "all_excursions", lambda *_: None)
    # With no proof to point at what is missing, the search must find it all.
    with monkeypatch.context() as patch:
        patch.setattr(run.UpperSide, "prove_quickly", lambda *_: np.inf)
        patch.setattr(run.GeneralRun, "_narrow", lambda *_: True)
        bred = lbopt.solve_lower_bound(mdp, **options)
    assert (listed.status, listed.solver, bred.solver) == ("optimal", "CLARABEL", "interior")
    assert listed.lower * (1 - 1e-3) <= bred.lower <= listed.upper
    assert bred.estimate == pytest.approx(listed.upper, rel=1e-3)
    assert lbopt.verify(mdp, bred).ok


@pytest.mark.parametrize("name", ["MOST_DENSE", "solve_interior"])
def test_a_back_end_takes_what_is_too_large_or_too_hard(name, monkeypatch):
    own = lbopt.solve_lower_bound(COINS, time_limit=None)
    monkeypatch.setattr(master, name, -1 if name == "MOST_DENSE" else lambda *_: None)
    other = lbopt.solve_lower_bound(COINS, time_limit=None)
    assert own.solver == "interior" and other.solver in master.DEFAULT_SOLVERS
    assert other.status == "optimal" and other.lower <= own.upper and own.lower <= other.upper


@pytest.mark.parametrize("bred", [False, True])
@pytest.mark.parametrize("case", ["bernoulli", "tied"])
def test_a_clock_that_jumps_changes_nothing(case, bred, monkeypatch):
    mdp, options = CASES[case]
    if bred:
        monkeypatch.setattr(search, "all_excursions", lambda *_: None)
    usual = lbopt.solve_lower_bound(mdp, time_limit=1e9, **options)
    random, now = np.random.default_rng(0), [0.0]

    def jumping():
        now[0] += random.choice([0, 1e-3, 100])
        return now[0]

    monkeypatch.setattr(clock, "perf_counter", jumping)
    again = lbopt.solve_lower_bound(mdp, time_limit=1e9, **options)
    assert again.bracket == usual.bracket and np.array_equal(again.allocation, usual.allocation)


@pytest.fixture
def weak_prover(monkeypatch):
    """It proves only what holds with half the visits, and never says why not."""
    decide = Prover.decide_roots

    def weak(prover, allocation, roots, max_steps):
        outcomes, _ = decide(prover, allocation / 2, roots, min(max_steps, 1000))
        return np.where(outcomes, UNDECIDED, outcomes), joined()

    monkeypatch.setattr(Prover, "decide_roots", weak)
    monkeypatch.setattr(run, "PATIENCE", 3)
    monkeypatch.setattr("lbopt.regret.margins.Margins.adapt", lambda *_: False)


def test_a_wide_bracket_ends_without_a_limit_and_uses_all_of_one(weak_prover, monkeypatch):
    reads, real = itertools.count(), clock.perf_counter
    monkeypatch.setattr(clock, "perf_counter", lambda: real() + 0 * next(reads))
    endless = lbopt.solve_lower_bound(COINS, time_limit=None)
    assert endless.status == "stalled" and endless.width > 0.1
    limit = 3 * next(reads)
    monkeypatch.setattr(clock, "perf_counter", lambda: float(next(reads)))
    assert lbopt.solve_lower_bound(COINS, time_limit=limit).status == "time_limit"


def test_an_open_bracket_has_an_estimate(request, tmp_path):
    closed = lbopt.solve_lower_bound(COINS, alpha=0.25, time_limit=None)
    assert closed.estimate is None and "estimate" not in repr(closed)
    request.getfixturevalue("weak_prover")
    result = lbopt.solve_lower_bound(COINS, alpha=0.25, time_limit=None)
    assert result.lower <= result.estimate < result.upper and "(unproved)" in repr(result)
    assert result.estimate == pytest.approx(closed.upper, rel=2e-4)
    lbopt.save(result, tmp_path / "open.json")
    assert lbopt.load(tmp_path / "open.json").estimate == result.to_dict()["estimate"]
