"""Another cost, and limits on the visits."""

import dataclasses

import cvxpy as cp
import numpy as np
import pytest

import lbopt
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import pose
from lbopt.regret.compile.terms import list_terms
from lbopt.regret.program import theorem_1
from lbopt.verification.exact import ExactCheck
from tests.modelling.plain import assert_agrees, assert_proved, enumerated, off_support, small

pytestmark = pytest.mark.filterwarnings("ignore:.*dimension greater than 2")
FAMILIES = [lbopt.Gaussian(), lbopt.Bernoulli(), lbopt.Bounded()]


def garnet(seed, family, stationary=False):
    mdp = lbopt.instances.garnet(
        states=4, actions=2, horizon=3, branching=2, seed=seed, stationary=stationary
    )
    return mdp.replace(R=0.2 + 0.6 * mdp.rewards, reward_family=family)


def halfway_limit(mdp, weights, **options):
    """A limit between what the plain bound uses and the least possible, or None if they agree."""
    used = (weights * lbopt.solve_lower_bound(mdp, tol=1e-3, **options).allocation).sum()
    least = lbopt.solve_lower_bound(mdp, cost=weights, tol=1e-3, **options).upper
    return lbopt.VisitLimit(weights, at_most=(used + least) / 2) if used > 1.02 * least else None


@pytest.mark.parametrize("seed", range(10))
def test_costs_against_enumeration(seed):
    mdp, random = small(seed), np.random.default_rng(seed)
    # Zeros below the roots, where a visit is still paid for by the way there.
    cost = off_support(mdp, random.integers(0, 3, mdp.shape) + mdp.plan().roots)
    assert_agrees(mdp, lbopt.solve_lower_bound(mdp, cost=cost), enumerated(mdp, cost))


@pytest.mark.parametrize("seed", range(8))
def test_free_visits_are_the_limit_of_cheap_ones(seed):
    mdp, random = small(seed), np.random.default_rng(seed)
    cost = off_support(mdp, random.random(mdp.shape) < 0.4)
    result = lbopt.solve_lower_bound(mdp, cost=cost)
    cheap = [enumerated(mdp, cost + part * mdp.gaps()) for part in (1e-3, 1e-5)]
    # The excess goes as the root of the part at worst.
    assert result.lower <= cheap[1] * (1 + 1e-4) + 1e-5
    assert result.upper >= cheap[1] - (cheap[0] - cheap[1]) / 4 - 1e-5
    assert result.status == "optimal"
    assert_proved(mdp, result)


@pytest.mark.parametrize("dynamics", [True, False])
@pytest.mark.parametrize("seed", [0, 2, 3])  # Clarabel does not converge on seed 1.
def test_bernoulli_costs_and_limits_against_the_complete_program(seed, dynamics):
    mdp, random = garnet(seed, lbopt.Bernoulli()), np.random.default_rng(seed)
    cost, weights = (mdp.gaps() * random.uniform(0.05, 2, mdp.shape) ** 3 for _ in range(2))
    options = {"dynamics_constraint": dynamics}
    least = lbopt.solve_lower_bound(mdp, cost=weights, **options).upper
    program = lbopt.compile_lower_bound(mdp, **options)
    visits = cp.vec(program.allocation, order="C")
    limited = program.extend(
        weights.ravel() @ visits / least <= 1.01,
        objective=cp.Minimize(cost.ravel() @ visits / least),
    )
    limit = lbopt.VisitLimit(weights, at_most=1.01 * least)
    result = lbopt.solve_lower_bound(mdp, cost=cost, constraints=[limit], **options)
    claim = limited.answer()
    assert claim.solver_status == "optimal"
    assert result.value == pytest.approx(claim.value * least, rel=3e-4)
    assert_proved(mdp, result)


@pytest.mark.parametrize("seed", range(8))
def test_several_limits_against_enumeration(seed):
    mdp, random = small(seed), np.random.default_rng(seed)
    other = lbopt.solve_lower_bound(mdp, cost=off_support(mdp, random.lognormal(0, 2, mdp.shape)))
    weights = [off_support(mdp, random.random(mdp.shape) ** 6) for _ in range(3)]
    limits = [lbopt.VisitLimit(x, at_most=1.01 * (x * other.allocation).sum()) for x in weights]
    assert_agrees(
        mdp, lbopt.solve_lower_bound(mdp, constraints=limits), enumerated(mdp, limits=limits)
    )


@pytest.mark.parametrize("family", FAMILIES, ids=lambda x: x.name)
@pytest.mark.parametrize(
    ("alternatives", "tied"),
    [
        ("rewards", None),
        ("rewards", "stages"),
        ("same-support", None),
        ("all", None),
        ("same-support", "stages"),
        ("all", "stages"),
    ],
)
def test_every_class_closes_and_is_proved(family, alternatives, tied):
    mdp, random = garnet(4, family, stationary=True), np.random.default_rng(1)
    options = {"alternatives": alternatives, "tied": tied, "tol": 2e-3}
    cost = off_support(mdp, random.random(mdp.shape) * (random.random(mdp.shape) < 0.6))
    plain, cheapest = (lbopt.solve_lower_bound(mdp, cost=x, **options) for x in (None, cost))
    assert_proved(mdp, cheapest, upper_exact=False)
    if plain.status == "infinite":
        assert cheapest.status == "infinite"
        return
    assert cheapest.status == "optimal" and cheapest.lower <= (cost * plain.allocation).sum()
    limit = lbopt.VisitLimit(mdp.gaps(), at_most=1.2 * plain.upper)
    limited = lbopt.solve_lower_bound(mdp, cost=cost, constraints=[limit], **options)
    assert limited.status == "optimal"
    assert cheapest.lower <= limited.upper and limited.lower <= (cost * plain.allocation).sum()
    assert_proved(mdp, limited, upper_exact=False)
    limit = lbopt.VisitLimit(mdp.gaps(), at_most=0.95 * plain.lower)
    refused = lbopt.solve_lower_bound(mdp, constraints=[limit], **options)
    assert refused.status == ("infinite" if plain.lower else "optimal")
    assert_proved(mdp, refused, upper_exact=False)


def test_limits_are_per_log_k_and_so_not_proportional_to_alpha():
    mdp = lbopt.instances.garnet(states=4, actions=2, horizon=3, seed=1)
    limit = next(
        filter(
            None, (halfway_limit(mdp, off_support(mdp, x.reshape(mdp.shape))) for x in np.eye(24))
        )
    )
    halved = lbopt.VisitLimit(limit.weights, at_most=limit.at_most / 2)
    whole = lbopt.solve_lower_bound(mdp, constraints=[limit])
    half = lbopt.solve_lower_bound(mdp, constraints=[halved], alpha=0.5)
    assert half.value == pytest.approx(whole.value / 2, rel=2e-4)
    assert_proved(mdp, half)
    step = 1e-2 * limit.at_most
    sides = [
        lbopt.solve_lower_bound(
            mdp, constraints=[lbopt.VisitLimit(limit.weights, at_most=limit.at_most + x)], tol=1e-7
        )
        for x in (-step, 0, step)
    ]
    assert sides[1].limit_prices[0] == pytest.approx(
        (sides[0].value - sides[2].value) / (2 * step), rel=0.05
    )


def test_limits_that_can_each_be_kept_but_not_together():
    # Either arm can tell of the mean that both share, and the two need 8 visits in all.
    mdp, labels = lbopt.instances.bandit([1, 0.5, 0.5]), [[0, 1, 1]]
    limits = [lbopt.VisitLimit([row], at_most=3.9) for row in np.eye(3)[1:]]
    assert lbopt.solve_lower_bound(mdp, tied=labels, constraints=limits[:1]).status == "optimal"
    result = lbopt.solve_lower_bound(mdp, tied=labels, constraints=limits)
    assert (
        result.status == "infinite"
        and result.leak is None
        and "0, 1 together" in result.warnings[0]
    )
    assert_proved(mdp, result)


def test_a_limit_of_zero():
    mdp, never = lbopt.instances.bandit([1, 0.5, 0.5]), [lbopt.VisitLimit([[0, 1, 0]], at_most=0)]
    assert lbopt.solve_lower_bound(mdp, constraints=never).status == "infinite"
    result = lbopt.solve_lower_bound(mdp, tied=[[0, 1, 1]], cost=[[0, 1, 3]], constraints=never)
    assert result.allocation[0, 0, 1] == 0
    assert_agrees(mdp, result, 24)


def test_the_least_number_of_pulls_of_a_dreadful_arm():
    mdp = lbopt.instances.bandit([0, -1, -100])
    result = lbopt.solve_lower_bound(mdp, cost=[[0, 0, 1]])
    assert_agrees(mdp, result, 2e-4)
    assert "at no cost" in result.warnings[0] and repr(result).startswith("Cost lower bound")
    assert result.regret_shares.tolist() == [[[0, 0, pytest.approx(1)]]]


def test_a_weight_on_optimal_play_is_explained():
    mdp = lbopt.instances.deep_sea()
    for options in (
        {"cost": np.ones(mdp.shape)},
        {"constraints": [lbopt.VisitLimit(mdp.optimal_support(), at_most=1)]},
    ):
        with pytest.raises(lbopt.OptionError, match=r"counts optimal play, at stage 0.*K times"):
            lbopt.solve_lower_bound(mdp, **options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cost": [[0, -1]]}, "at least 0"),
        ({"cost": [[0, np.nan]]}, "finite"),
        ({"cost": [[0, 1, 2]]}, "shape"),
        ({"cost": "falls"}, "regret"),
        ({"constraints": [3]}, "VisitLimit"),
        ({"constraints": [lbopt.VisitLimit([[0, 1]], at_most=9)], "method": "policies"}, "auto"),
        ({"structure": np.eye(2)}, "lbopt.Linear"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(lbopt.OptionError, match=words):
        lbopt.solve_lower_bound(lbopt.instances.bandit([1, 0.5]), **options)


def test_forged_limit_results_are_refuted():
    mdp, labels = lbopt.instances.bandit([1, 0.5, 0.5]), [[0, 1, 1]]
    limit = lbopt.VisitLimit([[0, 1, 0]], at_most=4)
    result = lbopt.solve_lower_bound(mdp, tied=labels, cost=[[0, 1, 3]], constraints=[limit])
    assert_agrees(mdp, result, 16)
    proof = result.certificate
    for side, changes in [
        ("lower", {"lower": 16.01, "upper": 16.02, "status": "stalled"}),
        ("lower", {"certificate": dataclasses.replace(proof, multipliers=0 * proof.multipliers)}),
        ("lower", {"certificate": dataclasses.replace(proof, multipliers=-proof.multipliers)}),
        (
            "lower",
            {
                "lower": np.inf,
                "upper": np.inf,
                "status": "infinite",
                "certificate": dataclasses.replace(proof, ray=True),
            },
        ),
        (
            "upper",
            {
                "lower": 0.0,
                "upper": 8.1,
                "status": "stalled",
                "allocation": np.array([[[0, 8.1, 0]]]),
            },
        ),
    ]:
        forged = dataclasses.replace(result, **changes)
        assert getattr(lbopt.verify(mdp, forged), side) == "refuted"
        assert ExactCheck(mdp, forged).side(side, 10).verdict == "refuted"


def test_a_model_carries_its_options_and_compare_takes_them():
    mdp = small(0)
    cost = off_support(mdp, np.ones(mdp.shape))
    carrying = mdp.replace(bound_options={"cost": cost})
    assert (
        lbopt.solve_lower_bound(carrying).bracket == lbopt.solve_lower_bound(mdp, cost=cost).bracket
    )
    assert (
        lbopt.solve_lower_bound(carrying, cost="regret").bracket
        == lbopt.solve_lower_bound(mdp).bracket
    )
    both = lbopt.compare(mdp, cost=cost)
    assert (
        both.ok and both.decoupled <= both.without_dynamics.upper and "Theorem 4" not in str(both)
    )


@pytest.mark.parametrize("method", ["auto", "policies"])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_the_program_needs_no_scaling_to_be_right(alpha, method):
    tree = lbopt.instances.binary_tree(depth=3, actions=2, epsilon=1.0)
    stated = theorem_1(list_terms(pose(tree, BoundOptions(alpha=alpha, method=method))).terms)
    constraints = [item for group in stated.groups.values() for item in group]
    value = cp.Problem(cp.Minimize(stated.objective), constraints).solve(solver="CLARABEL")
    assert value == pytest.approx(22 * (1 - alpha), rel=1e-6)
