"""Optimistic Q-learning, compiled."""

import math

import numpy as np

from lbopt.base.compiling.types import Floats2, Out
from lbopt.base.kernel import kernel
from lbopt.learners.baselines.episodes import Play, Setting, play_episode
from lbopt.learners.world import World


@kernel
def play_q_learning(
    world: World,
    setting: Setting,
    bonus: float,
    q: Out[Floats2],
    play: Out[Play],
    random: np.random.Generator,
    episodes: int,
) -> None:
    """`q` is (H, pairs), and -inf where not available. `bonus` is that of a first visit.

    A stage's update reads only the next stage, so updating in order after the episode is the same
    as updating after each step.
    """
    policy, values, visits, pairs, rewards, successors = play
    horizon, _, actions = visits.shape
    for _ in range(episodes):
        for stage in range(play_episode(world, setting, play, random)):
            state, action = divmod(pairs[stage], actions)
            count = visits[stage, state, action]
            rate = (horizon + 1) / (horizon + count)
            target = (
                rewards[stage] + values[stage + 1, successors[stage]] + bonus / math.sqrt(count)
            )
            q[stage, pairs[stage]] = (1 - rate) * q[stage, pairs[stage]] + rate * target
            best = -math.inf
            for action in range(actions):
                if q[stage, state * actions + action] > best:
                    best, policy[stage, state] = q[stage, state * actions + action], action
            values[stage, state] = min(best, horizon)
