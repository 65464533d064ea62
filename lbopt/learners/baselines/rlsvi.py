"""Randomised least-squares value iteration, compiled."""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.compiling.types import Out
from lbopt.base.kernel import kernel
from lbopt.learners.baselines.episodes import (
    Play,
    Setting,
    Totals,
    act_greedily,
    play_episode,
    record,
)
from lbopt.learners.world import World


class Regression(NamedTuple):
    noise: float
    prior_mean: float
    prior_count: float


@kernel
def play_rlsvi(
    world: World,
    setting: Setting,
    rule: Regression,
    totals: Out[Totals],
    play: Out[Play],
    random: np.random.Generator,
    own: np.random.Generator,
    episodes: int,
) -> None:
    (counts, sums, arrivals), values = totals, play.values
    (layers, pairs), (horizon, states, _) = counts.shape, play.visits.shape
    q = np.empty(pairs)
    for _ in range(episodes):
        for stage in range(horizon - 1, -1, -1):
            layer = stage % layers
            for pair in range(pairs):
                total = sums[layer, pair] + rule.prior_count * rule.prior_mean
                for state in range(states + 1):
                    total += arrivals[layer, pair, state] * values[stage + 1, state]
                count = counts[layer, pair] + rule.prior_count
                q[pair] = (total + rule.noise * math.sqrt(count) * own.standard_normal()) / count
            act_greedily(setting.available, play, stage, q)
        record(play, play_episode(world, setting, play, random), totals)
