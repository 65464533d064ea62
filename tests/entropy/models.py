"""The models that tests/reference/entropy.json names, and seeded random ones."""

import numpy as np

import lbopt
from lbopt import instances

GYMNASIUM = {
    "frozen-lake": ("FrozenLake-v1", {}),
    "frozen-lake-8x8": ("FrozenLake-v1", {"map_name": "8x8"}),
    "cliff-walking": ("CliffWalking-v1", {}),
    "taxi": ("Taxi-v4", {}),
}
# The keys of the local optima, and their policy classes.
FOUND = {
    "window_2_found": "window",
    "time_dependent_found": "time-dependent",
    "stationary_found": "stationary",
}


def named(name, horizon=1):
    family, _, size = name.rpartition("-")
    if name in GYMNASIUM:
        env, options = GYMNASIUM[name]
        return lbopt.MDP.from_gymnasium(env, horizon=horizon, **options)
    if family == "grid":
        return instances.grid_world(size=int(size), horizon=horizon)
    if family == "river-swim":
        return instances.river_swim(states=int(size), horizon=horizon)
    return instances.NAMED[name.replace("-", "_")](horizon=horizon)


def random_model(seed, *, staged=False, horizon=4):
    """Sparse, with several starts, unavailable actions, terminal states and ending moves."""
    random = np.random.default_rng(seed)
    states, actions = random.integers(2, 5), random.integers(2, 4)
    shape = (horizon if staged else 1, states, actions)
    weights = random.random((*shape, 2 * states)) * (random.random((*shape, 2 * states)) < 0.25)
    weights[..., states:] *= random.random((*shape, 1)) < 0.3 * (seed % 2)
    weights += np.eye(2 * states)[random.integers(states, size=shape)]
    weights /= weights.sum(axis=-1, keepdims=True)
    stage, state, action, column = np.nonzero(weights)
    table = lbopt.Transitions.from_entries(
        stage=stage,
        horizon=shape[0],
        state=state,
        action=action,
        successor=column % states,
        ends=column >= states,
        probability=weights[stage, state, action, column],
        n_states=states,
        n_actions=actions,
    )
    available = random.random(shape) < 0.8
    available[:, np.arange(states), random.integers(actions, size=states)] = True
    initial = random.random(states) * (random.random(states) < 0.4) + np.eye(states)[0]
    return lbopt.MDP(
        table,
        random.random((states, actions)),
        horizon=horizon,
        initial=initial / initial.sum(),
        available=available if staged else available[0],
        terminal=[states - 1] if seed % 3 == 0 else None,
    )


def is_large(case):
    """Whether a reference case is left to benchmarks/entropy_references.py."""
    family, _, size = case["model"].rpartition("-")
    return family == "grid" and int(size) >= (15 if case["setting"] == "finite" else 100)


def reference_bracket(case):
    """Single values are rounded to eight decimals."""
    if "value" in case:
        return case["value"] - 5e-9, case["value"] + 5e-9
    return case["at_least"], case["at_most"]
