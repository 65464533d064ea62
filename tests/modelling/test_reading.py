"""Sensitivity against finite differences, and explanations against the alternatives themselves."""

import dataclasses

import numpy as np
import pytest

import lbopt
from lbopt.regret import engine
from tests.modelling.plain import featured, off_support, small, smooth

STEP, ALPHA = 2e-3, 0.25


def binding_limit(random):
    """Another cost, with the regret held halfway between the least and what that cost would use."""
    for seed in range(50):
        mdp = lbopt.instances.garnet(states=6, actions=2, horizon=4, seed=seed)
        cost = off_support(mdp, random.lognormal(0, 3, mdp.shape))
        least = lbopt.solve_lower_bound(mdp, alpha=ALPHA).upper
        used = (mdp.gaps() * lbopt.solve_lower_bound(mdp, cost=cost, alpha=ALPHA).allocation).sum()
        if used > 1.5 * least:
            limit = lbopt.VisitLimit(mdp.gaps(), at_most=(least + used) / 2)
            return mdp, {"cost": cost, "constraints": [limit]}
    raise AssertionError("No limit binds.")


def cases(kind, seed):
    """A model, options, and a direction in which its means stay in the class."""
    random = np.random.default_rng(seed)
    mdp, options = (
        small(
            seed,
            family={"bernoulli": lbopt.Bernoulli(), "bounded": lbopt.Bounded()}.get(
                kind.split()[0]
            ),
        ),
        {},
    )
    direction = random.normal(size=mdp.shape)
    if kind.endswith(("same-support", "all")):
        options["alternatives"] = kind.split()[-1]
    if "tied" in kind:
        base = lbopt.instances.garnet(states=5, actions=2, horizon=3, seed=seed, stationary=True)
        mdp = base.replace(R=0.2 + 0.6 * base.rewards, reward_family=mdp.reward_family)
        options["tied"], direction = (
            "stages",
            np.broadcast_to(random.normal(size=(5, 2)), mdp.shape),
        )
    if kind == "cost":
        options["cost"] = off_support(mdp, random.random(mdp.shape))
    if kind == "limit":
        mdp, options = binding_limit(random)
        direction = random.normal(size=mdp.shape)
    if kind == "linear":
        mdp, features = featured(seed, 9)
        options["structure"], direction = (
            lbopt.Linear(features),
            features @ random.normal(size=9) / 3,
        )
    if kind == "lipschitz":
        mdp, distances = smooth(seed)
        options["structure"], direction = (
            lbopt.Lipschitz(distances),
            random.normal(size=mdp.shape) / 9,
        )
    return mdp, options, direction


KINDS = [
    "gaussian",
    "cost",
    "limit",
    "linear",
    "lipschitz",
    "bernoulli",
    "bounded",
    "gaussian tied",
    "gaussian same-support",
    "bernoulli all",
    "bernoulli tied",
    "bernoulli tied all",
]


@pytest.mark.parametrize("seed", [1, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_agrees_with_finite_differences(kind, seed):
    mdp, options, direction = cases(kind, seed)
    options |= {"tol": 1e-5, "alpha": ALPHA}
    step = STEP * min(1, 20 * mdp.gaps()[mdp.plan().roots].min())
    low, result, high = (
        lbopt.solve_lower_bound(mdp.replace(R=mdp.rewards + x * step * direction), **options)
        for x in (-1, 0, 1)
    )
    gradient = result.sensitivity()
    size = np.linalg.norm(gradient * direction)
    assert (
        abs((gradient * direction).sum() - (high.value - low.value) / (2 * step))
        <= 0.02 * size + 1e-9
    )


def test_the_gradient_of_a_bandit_needs_no_second_solve(monkeypatch):
    result = lbopt.solve_lower_bound(lbopt.instances.bandit([1, 0.5, 0.75]))
    monkeypatch.delattr(engine, "bracket_bound")
    assert result.sensitivity().ravel() == pytest.approx([-40, 8, 32])


def test_ties_leave_no_gradient_in_the_means_that_split_them():
    result = lbopt.solve_lower_bound(lbopt.instances.bandit([1, 1, 0.5]))
    with pytest.warns(RuntimeWarning, match="tied.*2 means"):
        gradient = result.sensitivity().ravel()
    assert np.isnan(gradient[:2]).all() and gradient[2] == pytest.approx(8)
    coins = lbopt.instances.bandit([0.5, 0]).replace(reward_family=lbopt.Bernoulli())
    with pytest.warns(RuntimeWarning, match="mean of 0"):
        assert np.isnan(lbopt.solve_lower_bound(coins).sensitivity().ravel()).tolist() == [
            False,
            True,
        ]
    with pytest.raises(lbopt.OptionError, match="no gradient"):
        dataclasses.replace(result, upper=np.inf, allocation=None).sensitivity()


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_lists_true_alternatives_that_sum_to_the_bound(kind):
    mdp, options, _ = cases(kind, 1)
    result = lbopt.solve_lower_bound(mdp, alpha=ALPHA, **options)
    report, models = result.explain(10**6), result.confusing_alternatives(3)
    allowed = (
        sum(
            price * x.at_most
            for price, x in zip(result.limit_prices, options["constraints"], strict=True)
        )
        if kind == "limit"
        else 0
    )
    for name in ("alternatives", "states"):
        assert sum(row["weight"] for row in report.table(name).records()) == pytest.approx(
            result.lower + allowed
        )
    assert (
        models and isinstance(report, lbopt.Explanation) and "Behind the lower side" in str(report)
    )
    for row, model in zip(report.alternatives.records(), models, strict=False):
        triple = row["stage"], row["state"], row["action"]
        assert model.optimal_q_values()[triple] > mdp.optimal_values()[triple[:2]]
        changes = [x for x in report.changes.records() if x["alternative"] == row["alternative"]]
        assert len(changes) == row["changes"] and sum(x["kl"] for x in changes) == pytest.approx(
            row["kl"], rel=1e-4
        )
        for change in changes:
            assert model.rewards[
                change["stage"], change["state"], change["action"]
            ] == pytest.approx(change["new_mean"])


def test_a_bandits_explanation_in_closed_form():
    mdp = lbopt.instances.bandit([1, 0.5, 0.75]).replace(action_names=["best", "poor", "<close>"])
    report = lbopt.solve_lower_bound(mdp).explain()
    assert [(x["action"], x["weight"], x["kl"]) for x in report.alternatives.records()] == [
        ("<close>", pytest.approx(8), pytest.approx(1 / 32)),
        ("poor", pytest.approx(4), pytest.approx(1 / 8)),
    ]
    assert "<close>" not in report._repr_html_()


def test_an_open_bracket_says_which_side_it_shows():
    closed = lbopt.solve_lower_bound(lbopt.instances.binary_tree())
    wide = dataclasses.replace(closed, lower=100.0, status="time_limit")
    table = wide.table()
    assert all(
        "upper side" in text for text in (table.to_text(), table.to_html(), table.to_latex())
    )
    assert not closed.table().note and "lower side only" in wide.explain().notes[0]
    pytest.importorskip("matplotlib")
    labels = [lbopt.plot.allocation(x).figure.axes[-1].get_ylabel() for x in (wide, closed)]
    assert ["upper side" in label for label in labels] == [True, False]


def test_the_routine_warning_comes_last():
    warnings = lbopt.solve_lower_bound(
        lbopt.MDP.from_gymnasium("FrozenLake-v1", horizon=8)
    ).warnings
    assert len(warnings) > 1 and warnings[-1].startswith("Assumption 1")
