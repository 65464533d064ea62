"""Plain computations from a model's raw table, which share no code with lbopt.entropy."""

import math
from collections import Counter

import cvxpy as cp
import numpy as np


def table(mdp, stage=0):
    """(S, A, 2 S): column S + s ends the episode in s."""
    layer = mdp.transitions.layer(min(stage, mdp.transitions.n_layers - 1))
    return layer.toarray().reshape(mdp.n_states, mdp.n_actions, -1)


def entropy(path):
    return -sum(n / len(path) * math.log(n / len(path)) for n in Counter(path).values())


def successors(mdp, path, action):
    """(chance, longer path); an ended episode is padded to the horizon."""
    for column, chance in enumerate(table(mdp, len(path) - 1)[path[-1], action]):
        state = column % mdp.n_states
        ends = column >= mdp.n_states or mdp.terminal[state]
        if chance > 0:
            yield chance, path + (state,) * (mdp.horizon - len(path) if ends else 1)


def starts(mdp):
    for state in np.flatnonzero(mdp.initial).tolist():
        yield mdp.initial[state], (state,) * (mdp.horizon if mdp.terminal[state] else 1)


def actions(mdp, path):
    return np.flatnonzero(mdp.available[len(path) - 1, path[-1]])


def best_from(mdp, path):
    if len(path) == mdp.horizon:
        return entropy(path)
    return max(q_value(mdp, path, action) for action in actions(mdp, path))


def q_value(mdp, path, action):
    return sum(p * best_from(mdp, longer) for p, longer in successors(mdp, path, action))


def best_single_trial(mdp):
    return sum(p * best_from(mdp, path) for p, path in starts(mdp))


def trajectories(mdp, chances, beginnings=None):
    """Every (probability, path) when `chances(path)` gives the action probabilities."""
    open_paths = list(starts(mdp) if beginnings is None else beginnings)
    while open_paths:
        mass, path = open_paths.pop()
        if len(path) == mdp.horizon:
            yield mass, path
            continue
        for action, weight in enumerate(chances(path)):
            if weight > 0:
                following = successors(mdp, path, action)
                open_paths += [(mass * weight * p, longer) for p, longer in following]


def scores(mdp, chances, beginnings=None):
    """The expected entropy of one trajectory, and the expected shares of the states."""
    paths = list(trajectories(mdp, chances, beginnings))
    visits = sum(p * np.bincount(path, minlength=mdp.n_states) for p, path in paths)
    return sum(p * entropy(path) for p, path in paths), visits / mdp.horizon


def chances_of(mdp, policy):
    """A policy object as a function of the path, from its documented fields."""

    def chances(path):
        kind = type(policy).__name__
        if kind == "HistoryPolicy":
            agent = policy.start()
            return np.eye(mdp.n_actions)[[agent.act(state) for state in path][-1]]
        if kind == "WindowPolicy":
            recent = ((-1,) * policy.window + path)[-policy.window :]
            return policy.probabilities[policy.windows.tolist().index(list(recent))]
        return np.broadcast_to(np.asarray(policy), mdp.shape)[len(path) - 1, path[-1]]

    return chances


def textbook_optimum(mdp, setting, *, discount=None, objective="states", target=None, limits=None):
    """The occupancy program with an absorbing copy of every state, or None if it is infeasible.

    `limits(distribution, expected_return)` gives CVXPY constraints.
    """
    states, count = mdp.n_states, mdp.n_actions
    size, stages = 2 * states, mdp.horizon if setting == "finite" else 1
    flows, rules = [], []
    for stage in range(stages):
        moves = np.zeros((size, count, size))
        moves[:states], moves[states:] = table(mdp, stage), np.eye(size)[states:, None]
        moves[:, :, states:] += moves[:, :, :states] * mdp.terminal
        moves[:, :, :states] *= ~mdp.terminal
        mask = np.vstack([mdp.available[stage], np.tile(np.arange(count) == 0, (states, 1))])
        flows.append(moves.reshape(-1, size).T)
        rules.append(mask.astype(float))
    start = np.concatenate([mdp.initial * ~mdp.terminal, mdp.initial * mdp.terminal])
    x = [cp.multiply(mask, cp.Variable((size, count), nonneg=True)) for mask in rules]

    def into(stage, pairs):
        return flows[stage] @ cp.vec(pairs, order="C")

    out = [cp.sum(pairs, axis=1) for pairs in x]
    if setting == "finite":
        constraints = [out[0] == start] + [out[t + 1] == into(t, x[t]) for t in range(stages - 1)]
    elif setting == "discounted":
        constraints = [out[0] == (1 - discount) * start + discount * into(0, x[0])]
    else:
        y = cp.multiply(rules[0], cp.Variable((size, count), nonneg=True))
        constraints = [out[0] == into(0, x[0]), out[0] + cp.sum(y, axis=1) - into(0, y) == start]
    pairs = sum(x) / stages
    visits = cp.sum(pairs[:states] + pairs[states:], axis=1)
    steps = 1 / (1 - discount) if discount else stages
    earned = steps * cp.sum(cp.multiply(pairs[:states], mdp.rewards[0]))
    constraints += limits(visits, earned) if limits else []
    shares = cp.vec(pairs, order="C") if objective == "state-actions" else visits
    prior = np.ones(shares.size) if target is None else target
    constraints += [shares[cell] == 0 for cell in np.flatnonzero(prior == 0)]
    # Entropy is infinitely steep at 0, so cells that must be empty would magnify solver error.
    pick, used = cp.Parameter(shares.size), np.zeros(shares.size, dtype=bool)
    fill = cp.Problem(cp.Maximize(pick @ shares), constraints)
    while not used.all():
        pick.value = 1.0 * ~used
        fill.solve(solver="HIGHS", warm_start=False)
        if fill.status.startswith("infeasible"):
            return None
        if fill.value < 1e-9:
            break
        used |= shares.value > 1e-9 / shares.size
    goal = cp.sum(cp.entr(shares[used])) + shares[used] @ np.log(prior[used])
    return cp.Problem(cp.Maximize(goal), constraints).solve(solver="CLARABEL")
