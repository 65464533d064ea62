"""Linear, Lipschitz and polyhedral means."""

import dataclasses

import numpy as np
import pytest
from scipy import sparse

import lbopt
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import all_excursions
from lbopt.bounding.structured import norms
from lbopt.bounding.structured.space import whole_graph
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import pose
from lbopt.regret.structured import polyhedral, start
from lbopt.verification.exact import ExactCheck
from tests.modelling.plain import (
    assert_agrees,
    assert_proved,
    enumerated,
    featured,
    lipschitz_rows,
    off_support,
    small,
    smooth,
)

bandit = lbopt.instances.bandit


@pytest.mark.parametrize("seed", range(10))
def test_features_against_enumeration(seed):
    mdp, features = featured(seed, width=7 + seed % 4)
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features))
    assert_agrees(mdp, result, enumerated(mdp, features=features))


@pytest.mark.parametrize("seed", range(6))
def test_lipschitz_against_enumeration(seed):
    mdp, distances = smooth(seed)
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Lipschitz(distances, constant=1))
    assert_agrees(mdp, result, enumerated(mdp, rows=lipschitz_rows(mdp, distances, 1)))


@pytest.mark.parametrize("seed", range(8))
def test_rows_against_enumeration(seed):
    mdp, random = small(seed), np.random.default_rng(seed)
    G = random.normal(size=(6, mdp.rewards.size)) * (random.random((6, mdp.rewards.size)) < 0.3)
    G *= np.repeat(mdp.reachable.ravel(), 2)
    g = G @ mdp.rewards.ravel() + random.choice([0, 0.02, 0.2], 6)
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Polyhedral(G, g))
    assert_agrees(mdp, result, enumerated(mdp, rows=(G, g)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["linear", "lipschitz"])
def test_a_structure_combines_with_a_cost_and_a_limit(kind, seed):
    mdp, data = featured(seed, 9) if kind == "linear" else smooth(seed)
    structure = lbopt.Linear(data) if kind == "linear" else lbopt.Lipschitz(data)
    given = {"features": data} if kind == "linear" else {"rows": lipschitz_rows(mdp, data, 1)}
    cost = off_support(mdp, np.random.default_rng(seed).random(mdp.shape) < 0.5)
    limits = [lbopt.VisitLimit(mdp.gaps(), at_most=1.3 * enumerated(mdp, **given) + 1e-3)]
    result = lbopt.solve_lower_bound(mdp, cost=cost, constraints=limits, structure=structure)
    assert_agrees(mdp, result, enumerated(mdp, cost, limits, **given))
    assert_proved(mdp, lbopt.solve_lower_bound(mdp, cost=cost, structure=structure))


@pytest.mark.parametrize("seed", range(3))
def test_ties_as_features_and_as_rows(seed):
    mdp = lbopt.instances.garnet(states=5, actions=2, horizon=3, seed=seed, stationary=True)
    tied, pairs = lbopt.solve_lower_bound(mdp, tied="stages", tol=3e-6), mdp.rewards[0].size
    # Redundant columns change nothing.
    features = np.eye(pairs).reshape(5, 2, pairs)
    features = np.concatenate([features, 2 * features[..., :3] + features[..., 3:6]], axis=-1)
    assert_agrees(mdp, lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features)), tied.value)
    index = np.arange(mdp.rewards.size)
    shared = [(i, j) for i in index for j in index if i != j and i % pairs == j % pairs]
    G = sparse.csr_array([np.eye(len(index))[i] - np.eye(len(index))[j] for i, j in shared])
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Polyhedral(G, np.zeros(len(shared))))
    assert_agrees(mdp, result, tied.value)


@pytest.mark.parametrize("seed", range(12))
def test_the_search_over_norms_against_full_listing(seed):
    random = np.random.default_rng(seed)
    mdp = lbopt.instances.garnet(states=6, actions=2, horizon=5, branching=1 + seed % 2, seed=seed)
    graph = whole_graph(pose(mdp, BoundOptions()))
    listed, vectors = all_excursions(graph, 10**6), random.normal(size=(len(graph.gap), 3))
    vectors *= graph.gap[:, None] + random.choice([0.01, 0.3])
    ratios = (
        np.square(listed.matrix(len(vectors)) @ vectors).sum(axis=1) / listed.losses(graph) ** 2
    )
    exact = np.array([ratios[listed.roots == root].max() for root in range(graph.n_roots)])
    for scale in (1.0, (1 + 1e-9) / np.sqrt(exact.max()), (1 + 1e-9) / np.sqrt(exact.min())):
        found = norms.worst_ratios(graph, scale * vectors, Clock())[0]
        assert np.maximum(found, 1) == pytest.approx(np.maximum(scale**2 * exact, 1), rel=1e-12)


def test_a_class_that_lets_an_arm_only_tie_has_no_alternative():
    for means in ([0.7, 0.3], [0.1 + 0.2, 0.1]):
        result = lbopt.solve_lower_bound(bandit(means), structure=lbopt.Polyhedral([[-1, 1]], [0]))
        assert_agrees(bandit(means), result, 0)
        assert result.upper == 0


def test_room_that_is_only_rounding_keeps_the_bracket_open():
    mdp = bandit([0.7, 0.3])
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Polyhedral([[-1, 1]], [1e-15]))
    assert (
        result.lower <= 5 <= result.upper
        and result.status == "stalled"
        and "rounding" in result.warnings[0]
    )
    assert_proved(mdp, result)


def test_a_direction_that_is_never_observed_is_not_ignored():
    """A pseudo-inverse would accept visits to the second arm alone."""
    features = np.array([[[1, 0, 0], [0, 1, 0], [0, 1e-3, 1]]])
    mdp = bandit(features[0] @ [1, 0.5, 0.5])
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features))
    blind = dataclasses.replace(result, allocation=result.allocation * [1, 1, 0])
    assert (
        not lbopt.verify(mdp, blind).ok
        and ExactCheck(mdp, blind).side("upper", 9).verdict != "proved"
    )


def test_too_many_excursions_borrow_the_upper_side(monkeypatch):
    mdp, distances = smooth(0)
    exact = lbopt.solve_lower_bound(mdp, structure=lbopt.Lipschitz(distances))
    for module in (start, polyhedral):
        monkeypatch.setattr(module, "LISTED_ENTRIES", 0)
    result = lbopt.solve_lower_bound(mdp, structure=lbopt.Lipschitz(distances))
    assert 0.98 * exact.lower < result.lower <= exact.upper
    assert result.upper == pytest.approx(lbopt.solve_lower_bound(mdp).value, rel=0.011)
    assert "without it" in " ".join(result.warnings)
    assert_proved(mdp, result)


def test_forged_results_are_refuted():
    x = np.linspace(0, 1, 5)
    mdp = bandit(1 - abs(x - 0.25))
    plain = lbopt.solve_lower_bound(mdp)
    for structure in (
        lbopt.Lipschitz(abs(x[:, None] - x), constant=1.2),
        lbopt.Linear(np.stack([x**0, x, abs(x - 0.25)], -1)[None]),
    ):
        result = lbopt.solve_lower_bound(mdp, structure=structure)
        assert result.upper < 0.99 * plain.lower
        cheaper = {
            "lower": 0.0,
            "upper": 0.99 * result.upper,
            "allocation": 0.99 * result.allocation,
        }
        for side, forged in [
            ("lower", dataclasses.replace(plain, options=result.options)),
            (
                "lower",
                dataclasses.replace(
                    result, lower=1.01 * result.lower, upper=np.inf, status="stalled"
                ),
            ),
            ("upper", dataclasses.replace(result, **cheaper, status="stalled")),
            ("upper", dataclasses.replace(result, options=plain.options)),
        ]:
            assert getattr(lbopt.verify(mdp, forged), side) == "refuted"
            assert ExactCheck(mdp, forged).side(side, 10).verdict == "refuted"
    # Witnesses of a wider class lie outside this one.
    narrow, wide = (
        lbopt.solve_lower_bound(mdp, structure=lbopt.Lipschitz(abs(x[:, None] - x), c))
        for c in (1.2, 3)
    )
    forged = dataclasses.replace(wide, options=narrow.options)
    assert (
        lbopt.verify(mdp, forged).lower
        == ExactCheck(mdp, forged).side("lower", 10).verdict
        == "refuted"
    )


@pytest.mark.parametrize(
    ("structure", "words"),
    [
        (lbopt.Linear([[[1], [1], [1]]]), "outside its own structure.*action 0"),
        (
            lbopt.Lipschitz(1 - np.eye(3), constant=0.55),
            "outside its own structure.*action 0.*action 2",
        ),
        (lbopt.Polyhedral([[0, 1, -1]], [0]), "row 0 of G, which names.*action 1"),
        (lbopt.Linear([[[1, 1], [0.5, 0.5 + 1e-10], [0.4, 0.4]]]), "nearly dependent"),
        (lbopt.Linear([[[1, 1e-17], [0.5, 0], [0.4, 0]]]), "may be rounding"),
        (lbopt.Linear(np.ones((2, 3, 1))), "shape"),
        (lbopt.Lipschitz(np.ones((2, 2))), "shape"),
        (lbopt.Polyhedral([[1, 1]], [9]), "columns"),
    ],
)
def test_a_structure_that_does_not_fit(structure, words):
    with pytest.raises(lbopt.OptionError, match=words):
        lbopt.solve_lower_bound(bandit([1, 0.5, 0.4]), structure=structure)


@pytest.mark.parametrize(
    "options",
    [
        {"alternatives": "all"},
        {"tied": "stages"},
        {"method": "decoupled"},
        {"method": "policies"},
        {"solver": "scs"},
    ],
)
def test_refusals_give_the_reason(options):
    with pytest.raises(lbopt.OptionError, match="A structure needs"):
        lbopt.solve_lower_bound(
            bandit([1, 0.5]), structure=lbopt.Linear(np.eye(2)[None]), **options
        )


def test_a_large_model_is_refused():
    mdp = lbopt.instances.garnet(states=300, actions=3, horizon=10)
    with pytest.raises(lbopt.LimitError, match="4,000"):
        lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(mdp.rewards[..., None]))
