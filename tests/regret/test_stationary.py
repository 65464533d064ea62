"""One reward law and one row of transitions for each pair; and ties with bounded rewards."""

import dataclasses
import math

import numpy as np
import pytest

import lbopt
from lbopt.base.clock import Clock
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import build_space
from lbopt.bounding.outcomes import HOLDS
from lbopt.bounding.stationary import prover
from lbopt.certificates.options import checked_options
from lbopt.certificates.question import pose
from lbopt.checker import command as checker
from lbopt.cli.main import main
from lbopt.learners import UCBVI, diagnose
from tests import references
from tests.regret.audit import audit, information_trial
from tests.regret.exact_model import ExactModel
from tests.regret.hostile import STATIONARY, hostile_case
from tests.regret.stationary_listing import search_alone
from tests.regret.stationary_oracle import StationaryOracle, least_information

MODELS = references.read("stationary")["models"]
FAMILIES = {"gaussian": lbopt.Gaussian(), "bernoulli": lbopt.Bernoulli()}
VALUES = [(n, f, a) for n, spec in MODELS.items() for f in FAMILIES for a in spec[f]]
ALL = {"tied": "stages", "alternatives": "all"}
SAME = {"tied": "stages", "alternatives": "same-support"}


def model(name="stationary-S4-H4-seed105", family="bernoulli"):
    spec = MODELS[name]
    given = {key: spec[key] for key in ("horizon", "initial")}
    return lbopt.MDP(spec["transitions"], spec["rewards"], **given, reward_family=FAMILIES[family])


@pytest.fixture(scope="module")
def solved():
    return lbopt.solve_lower_bound(model(), **ALL, tol=1e-3, time_limit=None)


@pytest.mark.parametrize(("name", "family", "alternatives"), VALUES)
def test_reference_values(name, family, alternatives):
    mdp, value = model(name, family), MODELS[name][family][alternatives]
    options = {"tied": "stages", "alternatives": alternatives}
    result = lbopt.solve_lower_bound(mdp, **options, tol=1e-3, time_limit=None)
    assert result.status == "optimal"
    assert result.lower <= value * (1 + 2e-5) and value * (1 - 2e-5) <= result.upper
    verdict = lbopt.verify(mdp, result)
    assert verdict.ok and verdict.lower_exact


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("setting", STATIONARY)
def test_hostile_models(setting, seed):
    case = hostile_case(setting, seed)
    result = lbopt.solve_lower_bound(case.mdp, **case.options, tol=1e-2, time_limit=0.25)
    assert audit(case.mdp, result, **case.options).faults == []
    assert lbopt.verify(case.mdp, result).ok
    if seed == 1:
        assert information_trial(case, seed, tol=1e-2, time_limit=0.25)[1] == []


@pytest.mark.parametrize("search", ["decide_by_budgets", "decide_by_boxes"])
@pytest.mark.parametrize("seed", range(4))
def test_each_search_alone_proves_no_more_than_is_true(search, seed, monkeypatch):
    search_alone(search, monkeypatch)
    name = ["S5-H4-seed0", "S4-H4-seed104", "S4-H5-seed10", "S4-H4-seed2"][seed]
    mdp = model(f"stationary-{name}", "gaussian" if seed % 2 else "bernoulli")
    options = SAME if seed % 2 else ALL
    visits = np.random.default_rng(seed).lognormal(1, 1, mdp.shape) * mdp.reachable[:, :, None]
    space = build_space(ExactRooms(pose(mdp, checked_options(mdp, **options))))
    oracle = StationaryOracle(ExactModel(mdp, 0), options["alternatives"], visits)
    deciding, tried = prover.StationaryProver(space, Clock()), 0
    for root, flat in enumerate(space.graph.flat[: min(space.graph.n_roots, 3)]):
        with np.errstate(all="ignore"):
            cost = oracle.cheapest(tuple(map(int, np.unravel_index(flat, mdp.shape))))
        for factor in (0.999, 1.01 if search == "decide_by_boxes" else 2) * bool(cost < math.inf):
            given = space.along_graph(visits) * factor / cost
            outcome = deciding.decide_roots(given, np.array([root]), 10**5)[0][0]
            assert (outcome == HOLDS) == (factor > 1)
            tried += 1
    assert tried


def test_a_pair_that_a_leak_meets_early_is_paid_for_where_it_can_be_played():
    # A machine wears out with age, and an alternative can leak to an age before its time.
    ages, P = 5, np.zeros((5, 2, 5))
    P[:, 0] = 0.6 * np.eye(ages) + 0.4 * np.eye(ages)[[1, 2, 3, 4, 4]]
    P[:, 1, 0] = 1
    R = np.column_stack([np.linspace(0.95, 0.05, ages), np.full(ages, 0.3)])
    mdp = lbopt.MDP(P, R, horizon=6, initial=0, reward_family=lbopt.Bernoulli())
    assert lbopt.solve_lower_bound(mdp, **ALL, tol=0.05, time_limit=None).status == "optimal"


def test_the_value_lies_between_its_neighbours(solved):
    assert lbopt.solve_lower_bound(model(), tied="stages").lower <= solved.upper
    assert solved.lower <= lbopt.solve_lower_bound(model(), tol=0.1, alternatives="all").upper


def test_confusing_alternatives_are_stationary_and_favour_another_policy(solved):
    others = solved.confusing_alternatives(3)
    assert others
    support = solved.mdp.plan().support
    for other in others:
        assert other.stationary and (other.gaps(tie_tol=0)[support] > 0).any()


def test_information_agrees_with_the_oracle():
    mdp, visits = model(), np.random.default_rng(0).lognormal(1, 1, (4, 4, 2))
    found = lbopt.information(mdp, visits, **ALL, tol=1e-3, time_limit=None)
    assert found.status == "optimal" and lbopt.verify(mdp, found).ok
    assert found.upper == pytest.approx(least_information(ExactModel(mdp, 0), "all", visits), 1e-3)


def test_compare():
    both = lbopt.compare(model("stationary-S5-H4-seed0"), **ALL, tol=1e-3, time_limit=None)
    assert both.ok and both.without_dynamics.status == "optimal" and both.decoupled is None
    assert both.without_dynamics.lower <= min(both.with_dynamics.upper, both.theorem_4)


def test_damage_is_found(solved):
    mdp, certificate = solved.mdp, solved.certificate
    short = dataclasses.replace(solved, allocation=solved.allocation * 0.99)
    assert not lbopt.verify(mdp, short).ok
    # At the last stage a change has no row, so its KL would count for too little.
    late = certificate.triples + (mdp.horizon - 1) * mdp.rewards[0].size
    moved = dataclasses.replace(solved, certificate=dataclasses.replace(certificate, triples=late))
    assert not lbopt.verify(mdp, moved).ok


def test_a_leak_needs_a_state_that_no_stage_reaches():
    mdp = model("stationary-S5-H4-seed0", "gaussian")
    assert lbopt.solve_lower_bound(mdp, alternatives="all").status == "infinite"
    finite = lbopt.solve_lower_bound(mdp, **ALL, tol=1e-2, time_limit=None)
    assert finite.status == "optimal" and lbopt.verify(mdp, finite).ok
    untied = lbopt.solve_lower_bound(mdp, alternatives="all")
    assert not lbopt.verify(mdp, dataclasses.replace(untied, options=finite.options)).ok
    hidden = lbopt.MDP(np.eye(2)[[[0, 0], [1, 1]]], [[1, 0], [0, 0]], horizon=3, initial=0)
    result = lbopt.solve_lower_bound(hidden, **ALL)
    assert result.status == "infinite" and lbopt.verify(hidden, result).lower_exact


def test_a_bound_of_0_says_why():
    # Investing pays at the first stage, and not at the last.
    P = [[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]]
    mdp = lbopt.MDP(P, [[0.1, 0], [1, 1]], horizon=3, initial=0)
    result = lbopt.solve_lower_bound(mdp, **SAME)
    assert (result.upper, result.status) == (0, "optimal") and lbopt.verify(mdp, result).ok
    assert any("observes every pair" in note for note in result.warnings)
    top = lbopt.instances.bandit([1.0, 0.5], reward_family=lbopt.Bernoulli())
    assert "no alternative" in lbopt.solve_lower_bound(top).warnings[-1]


def test_what_is_refused():
    with pytest.raises(lbopt.ModelError, match="transitions differ between stages"):
        lbopt.solve_lower_bound(lbopt.instances.garnet(states=3, horizon=3), **SAME)
    with pytest.raises(lbopt.OptionError, match='must be "stages"'):
        lbopt.solve_lower_bound(model(), tied="states", alternatives="all")
    atoms = np.array([[0.0, 1.0], [0.25, 0.75]])[:, None, None] * np.ones((2, 1, 2, 2))
    family = lbopt.Bounded(atoms=atoms, weights=[0.5, 0.5])
    mdp = lbopt.MDP(np.ones((1, 2, 1)), [[0.5, 0.5]], horizon=2, reward_family=family)
    with pytest.raises(lbopt.ModelError, match="same atoms"):
        lbopt.solve_lower_bound(mdp, tied="stages")


@pytest.mark.parametrize("alternatives", ["rewards", "all"])
def test_bounded_rewards_of_0_or_1_give_the_bernoulli_bound(alternatives):
    mdp, options = model(), {"tied": "stages", "alternatives": alternatives, "tol": 1e-3}
    weights = np.stack([1 - mdp.rewards[0], mdp.rewards[0]], axis=-1)
    bounded = mdp.replace(reward_family=lbopt.Bounded(atoms=[0, 1], weights=weights))
    one, other = (lbopt.solve_lower_bound(m, **options, time_limit=None) for m in (mdp, bounded))
    assert other.status == "optimal" and other.lower <= one.upper and one.lower <= other.upper
    assert lbopt.verify(bounded, other).lower_exact and other.confusing_alternatives(1)


def test_the_commands_and_the_claim_in_words(tmp_path, capsys):
    given, saved = str(tmp_path / "model.json"), str(tmp_path / "bound.json")
    lbopt.save(model(), given)
    flags = ["--tied", "stages", "--alternatives", "all", "--tol", "1e-2"]
    assert main(["bound", given, *flags, "--output", saved]) == 0
    assert main(["verify", saved]) == 0
    assert "stationary" in capsys.readouterr().out
    checker.main([saved])
    assert "transitions are the same at every stage" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(("known", "expected"), [(True, "rewards"), (False, "same-support")])
def test_a_learner_that_shares_estimates_gets_its_class(known, expected):
    learner = UCBVI(shared_estimates=True, known_transitions=known)
    found = diagnose(lbopt.simulate(model(), learner=learner, episodes=50, runs=1))
    assert (found.bound.options.tied, found.bound.options.alternatives) == ("stages", expected)
    assert not any("may beat" in note for note in found.warnings)


def test_a_tilt_whose_kl_overflows_proves_nothing():
    P, scale = np.zeros((2, 2, 2)), 1e105
    P[0, 0, 0], P[0, 1], P[1, :, 1] = 1, 0.5, 1
    family = lbopt.Gaussian(scale * np.array([[1, 1], [0, 0]]))
    mdp = lbopt.MDP(
        P, scale * np.array([[1, 0], [1, 1]]), horizon=2, initial=0, reward_family=family
    )
    options = {"alternatives": "same-support", "tied": "stages", "dynamics_constraint": False}
    result = lbopt.solve_lower_bound(mdp, **options, time_limit=5)
    allocation = np.array(result.allocation)
    allocation[:, 0, 1] = 1e-308, 0
    false = dataclasses.replace(result, allocation=allocation, lower=1e-203, upper=1e-203)
    assert result.lower > scale and lbopt.verify(mdp, false, time_limit=1).upper != "proved"
