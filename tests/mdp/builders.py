"""Seeded random models, and answers by enumeration that use none of lbopt's planning."""

import itertools

import numpy as np

import lbopt

AWKWARD = ["no", "01", "1", "NA", "null", "~", "<<", "a: b", "=1+1", "é ü", " pad", "", "1e3", "#"]


def tied_arrays(seed, *, horizon=3, states=3, actions=2):
    """Dense arrays on a coarse grid of dyadic numbers, so that ties are common and exact."""
    random = np.random.default_rng(seed)
    shape = (horizon, states, actions)
    P = random.multinomial(random.choice([1, 2, 4]), np.ones(states) / states, shape)
    available = random.random(shape) < 0.85
    available[..., 0] |= ~available.any(axis=2)
    return {
        "P": P / P.sum(axis=-1, keepdims=True),
        "R": random.integers(2, size=shape) * (random.random(shape) < 0.5) / 2,
        "horizon": horizon,
        "initial": random.multinomial(2, np.ones(states) / states) / 2,
        "available": available,
        "terminal": (np.arange(states) == states - 1) & (seed % 3 == 0),
    }


def play(arrays, actions):
    """The (H, S, A) occupancy of deterministic (H, S) actions."""
    played, mass = np.zeros(arrays["R"].shape), arrays["initial"]
    for stage, chosen in enumerate(actions):
        played[stage, np.arange(len(chosen)), chosen] = mass * ~arrays["terminal"]
        mass = np.einsum("sa,sat->t", played[stage], arrays["P"][stage])
    return played


def all_occupancies(arrays):
    masks = arrays["available"]
    menus = [np.flatnonzero(mask) for mask in masks.reshape(-1, masks.shape[2])]
    return np.array(
        [play(arrays, np.reshape(picks, masks.shape[:2])) for picks in itertools.product(*menus)]
    )


def full_model(seed):
    """A model that uses a random choice of everything that a model can hold."""
    random = np.random.default_rng(seed)
    H, S, A = (int(random.integers(1, 5)) for _ in range(3))

    def coin():
        return random.random() < 0.5

    def triples():
        return (H, S, A) if coin() else (S, A)

    available = random.random(triples()) < 0.7
    available[..., 0] |= ~available.any(axis=-1)
    layers = H if coin() else 1
    weights = random.random((layers, S, A, 2, S)) * (random.random((layers, S, A, 2, S)) < 0.5)
    weights[..., 0, 0] += 0.1
    weights[..., 1, :] *= coin()
    weights /= weights.sum(axis=(3, 4), keepdims=True)
    if coin():
        used = np.broadcast_to(available, (H, S, A))
        weights *= (used if layers > 1 else used.any(axis=0))[..., None, None]
    stage, state, action, ends, successor = np.nonzero(weights)
    table = lbopt.Transitions.from_entries(
        stage=stage,
        horizon=layers,
        state=state,
        action=action,
        successor=successor,
        ends=ends,
        probability=weights[weights > 0].astype(np.float32 if seed % 7 == 0 else float),
        n_states=S,
        n_actions=A,
    )
    R = random.random(triples()) * coin()
    families = [
        lbopt.Gaussian(float(random.random())),
        lbopt.Gaussian(random.integers(3, size=triples()) / 2),
        lbopt.Bernoulli(),
        lbopt.Bounded(low=-1, high=2),
        lbopt.Bounded(atoms=[0, 1], weights=np.stack([1 - R, R], axis=-1)),
    ]
    return lbopt.MDP(
        table,
        None if seed % 15 in (0, 7, 13) else R,
        horizon=H,
        initial=random.dirichlet(np.ones(S)) if coin() else np.eye(S)[-1],
        available=available,
        terminal=random.random(S) < 0.25,
        reward_family=families[seed % len(families)],
        state_names=list(random.permutation(AWKWARD)[:S]) if coin() else None,
        action_names=list(random.permutation(AWKWARD)[:A]) if coin() else None,
        reward_follows_successor=coin(),
        grid_shape=(1, S) if coin() else None,
        warnings=["A note: with 'quotes'\nand a second line."] * coin(),
    )


def assert_identical(one, other):
    """Every argument agrees exactly, which is more than `==` asks of two models."""
    theirs = other.arguments()
    for name, mine in one.arguments().items():
        if isinstance(mine, np.ndarray):
            np.testing.assert_array_equal(mine, theirs[name], err_msg=name, strict=True)
        else:
            assert mine == theirs[name], name
