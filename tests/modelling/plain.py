"""The bound in plain CVXPY, with every policy listed. It shares no code with lbopt's solvers."""

import itertools

import cvxpy as cp
import numpy as np
from scipy.linalg import null_space

import lbopt


def small(seed, states=3, horizon=3, family=None):
    """Means in (0.2, 0.8), and rows sparse enough to leave states unvisited."""
    random = np.random.default_rng(seed)
    P = random.random((horizon, states, 2, states)) * (
        random.random((horizon, states, 2, states)) < 0.4
    )
    P[..., 0] += (P.sum(-1) == 0) * (random.random(P.shape[:3]) < 0.5)
    P[..., -1] += P.sum(-1) == 0
    R = random.uniform(0.2, 0.8, P.shape[:3])
    return lbopt.MDP(P / P.sum(-1, keepdims=True), R, reward_family=family or lbopt.Gaussian())


def enumerated(mdp, cost=None, limits=(), features=None, rows=None, extend=None):
    """v* for unit Gaussian rewards. `rows` are (G, g), and `extend` maps the flat visits to more
    constraints and an objective or None.

    A policy's cheapest alternative has, by duality, the information
    max λΓ - ν·s - Σ (λφ - Gᵀν)²/2η over λ, ν >= 0.
    """
    horizon, states, actions = mdp.shape
    policies = itertools.product(range(actions), repeat=horizon * states)
    occupancies = np.unique(
        [mdp.occupancy(np.reshape(p, (horizon, states))).ravel() for p in policies], axis=0
    )
    means = mdp.rewards.ravel()
    losses = (occupancies @ means).max() - occupancies @ means
    unknown = ~occupancies[losses < 1e-12].any(axis=0)
    seen, hidden = unknown & occupancies.any(axis=0), unknown & ~occupancies.any(axis=0)
    phi, losses = occupancies[losses > 1e-12], losses[losses > 1e-12]
    scale = 1 / losses.min() ** 2
    episodes = cp.Variable(len(phi), nonneg=True)
    visits = scale * (phi * unknown).T @ episodes
    level = cp.Variable((len(phi), 1), nonneg=True)
    force, paid = level @ np.ones((1, len(means))), 0
    force = cp.multiply(force, phi / losses[:, None])
    if features is not None:
        table = np.broadcast_to(features, (*mdp.shape, features.shape[-1])).reshape(len(means), -1)
        normals = null_space(table.T)
        force -= cp.Variable((len(phi), normals.shape[1])) @ normals.T
    if rows is not None:
        duals = cp.Variable((len(phi), len(rows[1])), nonneg=True)
        force, paid = force - duals @ rows[0], duals @ (rows[1] - rows[0] @ means)
    terms = cp.Variable((len(phi), int(seen.sum())))
    counts = (
        cp.vec(np.ones((len(phi), 1)) @ cp.reshape(visits[seen], (1, -1), order="C"), order="C")
        / scale
    )
    pushes, bounds = cp.vec(force[:, seen], order="C") / np.sqrt(scale), cp.vec(terms, order="C")
    constraints = [
        cp.SOC(counts + bounds, cp.vstack([counts - bounds, 2 * pushes]), axis=0),
        level[:, 0] - paid - cp.sum(terms, axis=1) / 2 >= 1,
        *([force[:, hidden] == 0] if hidden.any() else []),
        *(
            np.broadcast_to(x.weights, mdp.shape).ravel() @ visits / scale <= x.at_most / scale
            for x in limits
        ),
    ]
    objective = scale * losses @ episodes
    if cost is not None:
        objective = np.broadcast_to(cost, mdp.shape).ravel() @ visits
    if extend is not None:
        more, other = extend(visits)
        constraints, objective = constraints + more, objective if other is None else other
    return scale * cp.Problem(cp.Minimize(objective / scale), constraints).solve(solver="CLARABEL")


def assert_agrees(mdp, result, expected, rel=2e-4):
    assert result.status == "optimal"
    assert (
        result.lower - 1e-5 * abs(expected) - 1e-6
        <= expected
        <= result.upper + rel * abs(expected) + 1e-6
    )
    assert abs(result.upper - expected) <= rel * abs(expected) + 1e-6
    assert_proved(mdp, result)


def assert_proved(mdp, result, upper_exact=True):
    verdict = lbopt.verify(mdp, result)
    assert verdict.ok and verdict.lower_exact and (verdict.upper_exact or not upper_exact), verdict


def off_support(mdp, values):
    return values * ~mdp.optimal_support()


def featured(seed, width=7):
    mdp, random = small(seed), np.random.default_rng(seed)
    features = random.normal(size=(*mdp.shape, width))
    return mdp.replace(R=features @ random.normal(size=width) / 3), features


def lipschitz_rows(mdp, distances, constant):
    pairs = len(distances)
    G = [
        np.eye(mdp.rewards.size)[h * pairs + i] - np.eye(mdp.rewards.size)[h * pairs + j]
        for h in range(mdp.horizon)
        for i, j in itertools.permutations(range(pairs), 2)
    ]
    return np.array(G), np.tile(constant * distances[~np.eye(pairs, dtype=bool)], mdp.horizon)


def smooth(seed):
    """A model, and distances in which its means are Lipschitz with a constant of 1."""
    mdp, random = small(seed, horizon=2), np.random.default_rng(seed)
    places = random.random(mdp.rewards[0].size)
    R = 0.5 + 0.15 * np.sin(random.uniform(3, 6, (2, 1)) * places + random.uniform(0, 6, (2, 1)))
    return mdp.replace(R=R.reshape(mdp.shape)), abs(places[:, None] - places)
