"""Seeded small models with every feature that the simulator must handle, and simple learners."""

import numpy as np

import lbopt


def random_model(seed, *, stationary=False, low=0.0, high=1.0, family=None):
    """The model, and its (H, S, A, S + 1) transitions, whose last column ends the episode."""
    random, (H, S, A) = np.random.default_rng(seed), (3, 4, 3)
    shape = (S, A) if stationary else (H, S, A)
    P = random.multinomial(3, np.ones(S) / S, shape) / 3
    available = random.random(shape) < 0.8
    available[..., -1] |= ~available.any(axis=-1)
    terminal = (np.arange(S) == S - 1) & (seed % 2 == 0)
    mdp = lbopt.MDP(
        P,
        random.uniform(low, high, shape),
        horizon=H,
        initial=random.dirichlet(np.ones(S)),
        available=available,
        terminal=terminal,
        reward_family=family or lbopt.Gaussian(sigma=random.choice([0, 0.3, 1], shape)),
    )
    dense = np.concatenate([P * ~terminal, (P * terminal).sum(axis=-1, keepdims=True)], axis=-1)
    return mdp, np.broadcast_to(dense, (H, S, A, S + 1))


class Uniform:
    """Plays at random, and keeps what it sees."""

    def __init__(self, task):
        self.task, self.steps = task, []

    def act(self, stage, state):
        actions = np.flatnonzero(self.task.available[stage, state])
        return actions[int(self.task.random.random() * len(actions))]

    def observe(self, *step):
        self.steps.append(step)


def kept(build, learners, **options):
    """A builder that also appends each learner to the list."""

    def keep(task):
        learners.append(build(task, **options))
        return learners[-1]

    return keep
