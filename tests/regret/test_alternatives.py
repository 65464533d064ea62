"""Properties of the other families and classes, against direct programs and searches."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

import lbopt
from tests.regret.oracle import Enumeration, dense, random_model

CLASSES = ("rewards", "same-support", "all")
FAMILIES = (lbopt.Gaussian(), lbopt.Bernoulli(), lbopt.Bounded())


def small(seed):
    return random_model(seed, max_nodes=6).mdp.replace(reward_family=FAMILIES[seed % 4 % 3])


def divergence(mdp, other):
    """(H, S, A): the KL of each triple from the model to the other, written out plainly."""
    r, changed = mdp.rewards, other.rewards
    if isinstance(mdp.reward_family, lbopt.Gaussian):
        kl = (r - changed) ** 2 / 2
    elif isinstance(mdp.reward_family, lbopt.Bernoulli):
        kl = rel_entr(r, changed) + rel_entr(1 - r, 1 - changed)
    else:
        with np.errstate(divide="ignore"):
            kl = -np.log(np.where(changed > r, (1 - changed) / np.where(r < 1, 1 - r, 1), 1))
    p, q = (
        np.concatenate([m.P, 1 - m.P.sum(axis=3, keepdims=True)], axis=3)
        for m in (dense(mdp), dense(other))
    )
    kl[:-1] += rel_entr(np.where(p > 1e-12, p, 0), np.maximum(q, 0)).sum(axis=3)[:-1]
    return np.where(mdp.available, kl, 0)


def is_alternative(mdp, other):
    support = mdp.optimal_support()
    same = np.allclose(divergence(mdp, other)[support], 0, atol=1e-12)
    return same and other.optimal_return() > mdp.optimal_return()


@pytest.mark.parametrize("seed", range(16))
def test_the_bounds_are_ordered(seed):
    mdp, previous = small(seed), 0.0
    for alternatives in CLASSES:
        both = lbopt.compare(mdp, alternatives=alternatives, tol=1e-2, time_limit=None)
        full, relaxed = both.with_dynamics, both.without_dynamics
        assert both.ok and full.status in ("optimal", "infinite")
        assert both.decoupled <= relaxed.upper and relaxed.lower <= min(full.upper, both.theorem_4)
        assert previous <= full.upper
        previous = full.lower
        assert all(is_alternative(mdp, other) for other in full.confusing_alternatives())


@pytest.mark.parametrize("seed", range(6))
def test_tying_never_raises_the_bound(seed):
    mdp = lbopt.instances.garnet(states=4, horizon=4, seed=seed, stationary=True)
    mdp = mdp.replace(reward_family=FAMILIES[seed % 2])
    tied = lbopt.solve_lower_bound(mdp, tied="stages", time_limit=None)
    assert tied.status == "optimal" and lbopt.verify(mdp, tied).ok
    assert tied.lower <= lbopt.solve_lower_bound(mdp).upper
    for other in tied.confusing_alternatives(1):
        assert is_alternative(mdp, other)


@pytest.mark.parametrize("alternatives", CLASSES)
@pytest.mark.parametrize("seed", range(3))
def test_local_complexity_is_the_optimum_of_a_convex_program(seed, alternatives):
    mdp = lbopt.instances.garnet(states=3, horizon=2, seed=seed).replace(
        reward_family=FAMILIES[seed]
    )
    costs, values, P = (
        lbopt.local_complexity(mdp, alternatives=alternatives),
        mdp.optimal_values(),
        dense(mdp).P,
    )
    for s, a in np.argwhere(mdp.gaps()[0] > 0):
        p, r = P[0, s, a], mdp.rewards[0, s, a]
        q, mean = cp.Variable(3, nonneg=True), cp.Variable()
        reward_kl = [
            cp.square(mean - r) / 2,
            cp.rel_entr(r, mean) + cp.rel_entr(1 - r, 1 - mean),
            -cp.log((1 - mean) / (1 - r)),
        ][seed]
        limits = {"rewards": [q == p], "same-support": [q[p == 0] == 0], "all": []}[alternatives]
        problem = cp.Problem(
            cp.Minimize(reward_kl + cp.sum(cp.rel_entr(p[p > 0], q[p > 0]))),
            [cp.sum(q) == 1, mean >= r, mean + q @ values[1] >= values[0, s], *limits],
        )
        assert costs[0, s, a] == pytest.approx(problem.solve(solver="CLARABEL"), rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_bernoulli_bound_matches_the_exponential_cone_program(seed):
    mdp = random_model(seed).mdp.replace(reward_family=lbopt.Bernoulli())
    options = {"dynamics_constraint": seed % 3 > 0, "alpha": 0.25}
    claimed = lbopt.compile_lower_bound(mdp, **options).solve(solver="CLARABEL")
    result = lbopt.solve_lower_bound(mdp, time_limit=None, **options)
    assert result.status == "optimal"
    assert result.value == pytest.approx(claimed, rel=3e-4, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_no_search_over_transitions_beats_the_proof(seed):
    """Minimise over every law outside the optimal support at once, from random starts."""
    mdp = lbopt.instances.garnet(states=3, horizon=3, seed=seed)
    mdp = mdp.replace(R=3 * mdp.rewards)
    result = lbopt.solve_lower_bound(mdp, alternatives="same-support", time_limit=None)
    P, free = dense(mdp).P, (result.allocation > 0) & ~mdp.optimal_support()
    count, random = free.sum(), np.random.default_rng(seed)

    def unpack(x):
        rewards, moves = mdp.rewards.copy(), P.copy()
        rewards[free] += x[:count]
        with np.errstate(divide="ignore"):
            moves[free] = softmax(np.log(P[free]) + x[count:].reshape(count, 3), axis=1)
        return rewards, moves

    def cost(x):
        return result.allocation[free] @ (
            x[:count] ** 2 / 2 + rel_entr(P, unpack(x)[1]).sum(axis=3)[free]
        )

    def excess(x, root):
        (rewards, moves), value = unpack(x), np.zeros(3)
        for h in range(2, root[0] - 1, -1):
            q = rewards[h] + moves[h] @ value
            value = np.where(mdp.plan().visited[h], mdp.optimal_values()[h], q.max(axis=1))
        return q[root[1:]] - mdp.optimal_values()[root[:2]]

    found = []
    for root in map(tuple, np.argwhere(mdp.plan().roots)):
        for _ in range(2):
            wins = {"type": "ineq", "fun": excess, "args": (root,)}
            x = minimize(
                cost, random.normal(0, 0.5, 4 * count), constraints=[wins], method="SLSQP"
            ).x
            found += [cost(x)] if excess(x, root) > -1e-9 else []
    assert 1 - 1e-6 <= min(found) <= 1.01


@pytest.mark.parametrize("seed", range(8))
def test_gaussian_information_matches_enumeration(seed):
    model = random_model(5 * seed + 3, max_nodes=9)
    visits = np.random.default_rng(seed).lognormal(2, 2, model.R.shape)
    exact = 1 / Enumeration(model, 1e-12).worst_ratio(visits)
    found = lbopt.information(model.mdp, visits)
    assert found.status == "optimal" and found.lower <= exact <= found.upper


@pytest.mark.parametrize("alternatives", CLASSES)
@pytest.mark.parametrize("seed", range(4))
def test_information_comes_with_its_alternative(seed, alternatives):
    mdp = lbopt.instances.garnet(states=3, horizon=3, seed=seed).replace(
        reward_family=FAMILIES[seed % 3]
    )
    visits = np.random.default_rng(seed).lognormal(2, 1, mdp.shape)
    found = lbopt.information(mdp, visits, alternatives=alternatives, tol=1e-3, time_limit=None)
    assert found.status == "optimal" and is_alternative(mdp, found.alternative)
    assert (visits * divergence(mdp, found.alternative)).sum() == pytest.approx(
        found.upper, rel=1e-5
    )


def test_information_at_its_extremes():
    tree = lbopt.instances.binary_tree(depth=3)
    visits = np.array(lbopt.solve_lower_bound(tree).allocation)
    assert lbopt.information(tree, visits).value == pytest.approx(1, rel=2e-4)
    visits[2, 6, 1] = 0
    unseen = lbopt.information(tree, visits)
    assert (unseen.lower, unseen.upper, unseen.root) == (0, 0, (0, 0, 1))
    certain = tree.replace(R=tree.rewards * 10, reward_family=lbopt.Bernoulli())
    certain = certain.replace(R=np.where(np.arange(7)[:, None] < 3, 1.0, certain.rewards[0]))
    assert lbopt.information(certain, visits).lower == np.inf


def test_a_source_that_ties_rewards_to_successors_is_flagged():
    lake = lbopt.MDP.from_gymnasium("FrozenLake-v1", horizon=7, reward_family=lbopt.Bernoulli())
    result = lbopt.solve_lower_bound(lake, method="decoupled")
    assert any("independent" in warning for warning in result.warnings)
