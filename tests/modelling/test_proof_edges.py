"""Certificates at the edges of the proofs for costs, limits and structures."""

from dataclasses import replace

import numpy as np
import pytest

import lbopt
from lbopt.base.clock import Clock
from lbopt.certificates.regret import LeakCertificate, LimitCertificate
from lbopt.mdp.modelling import AffineLimits
from lbopt.verification.exact import ExactCheck
from lbopt.verification.regret.check import check
from tests.modelling.plain import assert_proved, enumerated, small

bandit = lbopt.instances.bandit
OPEN = {"upper": np.inf, "allocation": None, "status": "stalled"}


def verdicts(mdp, result, side):
    """Those of `verify`, and of each of its two checks alone."""
    floating = check(mdp, result, Clock())[side == "upper"]
    exact = ExactCheck(mdp, result).side(side, 10)
    return getattr(lbopt.verify(mdp, result), side), floating.verdict, exact.verdict


def with_options(result, **options):
    return replace(result, options=replace(result.options, **options))


def limited(mdp, limit, multiplier, *, ray=False, priced=None, **fields):
    """The plain result, restated under one limit."""
    plain = lbopt.solve_lower_bound(mdp)
    certificate = LimitCertificate(
        tie_tol=plain.certificate.tie_tol,
        multipliers=np.array([multiplier]),
        ray=ray,
        priced=priced or plain.certificate,
    )
    return replace(with_options(plain, constraints=(limit,)), certificate=certificate, **fields)


def test_an_excursion_cannot_leave_out_the_means_that_fall():
    """What the root gains, the only action after it loses. So v* = 0."""
    P, R, features = np.zeros((2, 2, 2, 2)), np.zeros((2, 2, 2)), np.zeros((2, 2, 2, 2))
    P[:, :, 0, 0] = P[:, :, 1, 1] = R[0, 0, 0] = features[0, 0, 0, 0] = features[0, 0, 1, 1] = 1
    features[1, 1, :, 1] = -1
    mdp = lbopt.MDP(P, R, reward_family=lbopt.Gaussian())
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features))
    assert result.lower == 0 and result.upper < 1e-9
    root_alone = replace(
        result.certificate,
        starts=np.array([0, 1]),
        triples=np.array([1]),
        weights=np.array([0.9]),
        parameters=np.array([[0, 1.01]]),
    )
    forged = replace(result, certificate=root_alone, lower=0.8, **OPEN)
    assert verdicts(mdp, forged, "lower") == ("refuted",) * 3


@pytest.mark.parametrize("seed", [0, 14, 24, 28, 31, 33, 47])
def test_features_where_a_path_is_not_a_whole_excursion(seed):
    mdp, random = small(seed), np.random.default_rng(seed)
    shape = (*mdp.shape, random.integers(4, 9))
    if seed % 2:
        features = random.normal(size=shape)
    else:
        features = 1.0 * random.integers(-1, 2, size=shape) * (random.random(shape) < 0.5)
    mdp = mdp.replace(R=features @ random.normal(size=shape[-1]) / 3)
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features), time_limit=10)
    assert result.status == "optimal"
    assert result.lower <= enumerated(mdp, features=features) * (1 + 1e-4)
    assert_proved(mdp, result)


@pytest.mark.parametrize("seed", range(6))
def test_rounding_in_the_basis_observes_nothing(seed):
    """The third arm is half the best, so no visits to it say anything of the second."""
    best = np.random.default_rng(seed).random(2) + 0.1
    features = np.array([[best, [1.7, -2.3], best / 2]])
    mdp = bandit(features[0] @ [1, 1])
    result = lbopt.solve_lower_bound(mdp, cost=[[0, 1, 0]], structure=lbopt.Linear(features))
    assert result.value == pytest.approx(2 / mdp.gaps()[0, 0, 1] ** 2, rel=1e-3)
    blind = np.array([[[np.inf, 0, 1e40]]])
    forged = replace(result, allocation=blind, lower=0.0, upper=0.0, status="stalled")
    assert "proved" not in verdicts(mdp, forged, "upper")


@pytest.mark.parametrize("size", [1e-3, 1e-9, 1e-13, 1e-15, 1e-17, 1e-30])
@pytest.mark.parametrize("known", [True, False])
def test_a_small_row_of_features_is_not_lost_in_the_rounding_of_others(size, known):
    """One-hot features with the same span give the truth."""
    tiny = [size, -size, 0]
    if known:
        features, plain = [[0.3, 0.7, 0], tiny, [-0.6, -1.4, 0]], [[1, 0], [0, 1], [-2, 0]]
    else:
        features = [[0, 0, 1], [0.3, 0.7, 0], [0.15, 0.35, 0], tiny]
        plain = [[1, 0, 0], [0, 1, 0], [0, 0.5, 0], [0, 0, 1]]
    mdp = bandit(np.array(features) @ [0.5, 0.5, 1])
    truth = lbopt.solve_lower_bound(mdp, structure=lbopt.Linear([plain]))
    try:
        result = lbopt.solve_lower_bound(mdp, structure=lbopt.Linear([features]))
    except lbopt.OptionError as refusal:
        assert not known and size < 1e-9 and "rounding" in str(refusal)
        return
    assert result.lower <= truth.upper and truth.lower <= result.upper
    assert (result.status == "optimal" or not known) and lbopt.verify(mdp, result).ok


def test_a_huge_multiplier_does_not_magnify_the_allowance_for_rounding():
    mdp, limit = bandit([1, 0.5]), lbopt.VisitLimit([[0, 1]], at_most=8)
    forged = limited(mdp, limit, 1e15, lower=1000.0, **OPEN)  # v* = 4
    found = verdicts(mdp, forged, "lower")
    assert "proved" not in found
    assert lbopt.verify(mdp, limited(mdp, limit, 1e15, lower=3.9, **OPEN)).lower == "proved"


def test_a_ray_cannot_rest_on_the_rounding_of_a_gap():
    """The limit allows what is needed, and a few more units in the last place."""
    for seed in range(20):
        R = np.zeros((2, 1, 2))
        R[0, 0], R[1] = [1 + np.random.default_rng(seed).random(), 0], 100.0
        mdp = lbopt.MDP(np.ones((2, 1, 2, 1)), R, reward_family=lbopt.Gaussian())
        needed = 2 / R[0, 0, 0] ** 2 * (1 + 1e-15)
        limit = lbopt.VisitLimit(mdp.gaps() > 0, at_most=needed)
        forged = limited(mdp, limit, 1.0, ray=True, **OPEN | {"status": "infinite"}, lower=np.inf)
        assert "proved" not in verdicts(mdp, forged, "lower")


@pytest.mark.parametrize(("at_most", "holds"), [(8 * (1 - 5e-13), False), (8.0, True)])
def test_an_allocation_at_the_edge_of_a_limit(at_most, holds):
    """With fewer than 8 visits allowed, v* is infinite."""
    mdp, limit = bandit([1, 0.5]), lbopt.VisitLimit([[0, 1]], at_most=at_most)
    visits = np.array([[[np.inf, at_most * (1 if holds else 1 - 1e-14)]]])
    result = limited(mdp, limit, 0.0, allocation=visits, upper=4.0001)
    assert (lbopt.verify(mdp, result).upper == "proved") == holds


def test_a_path_that_is_no_leak_does_not_excuse_negative_prices():
    mdp, limit = bandit([1, 0.5]), AffineLimits([[0, -1]], [-1], [False])
    tie_tol = lbopt.solve_lower_bound(mdp).certificate.tie_tol
    leak = LeakCertificate(tie_tol=tie_tol, triples=np.array([1]))
    forged = limited(mdp, limit, 1e3, priced=leak, lower=900.0, **OPEN)  # v* = 4
    assert verdicts(mdp, forged, "lower") == ("refuted",) * 3


def test_a_leak_holds_at_any_cost():
    P = np.zeros((2, 2, 2, 2))
    P[..., 0] = 1
    mdp = lbopt.MDP(P, np.tile([1.0, 0.0], (2, 2, 1)), reward_family=lbopt.Gaussian())
    result = lbopt.solve_lower_bound(mdp, alternatives="all")
    assert result.status == "infinite"
    assert verdicts(mdp, with_options(result, cost=-mdp.gaps()), "lower") == ("proved",) * 3
