"""Map a model's rewards onto the [0, 1] that the baselines assume."""

import math
from typing import Any, NamedTuple

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.mdp.model import MDP

UNIT_RANGE = (0.0, 1.0)  # what Theorem 2 assumes
# A mean such as 0.1 * 3 may pass an end of the range by this many rounding errors.
ROUNDINGS = 4


class RewardScale(NamedTuple):
    """A baseline sees a reward r as (r - low) / span, whose noise is `noise`-sub-Gaussian."""

    low: float
    span: float
    noise: float


def read_range(reward_range: Any) -> tuple[float, float] | None:
    if reward_range is None:
        return None
    try:
        low, high = (checks.number("An end of reward_range", end) for end in reward_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 < high - low < math.inf:
        raise OptionError(
            f"reward_range is {reward_range!r}. Give finite (low, high) with low < high."
        )
    return low, high


def played_triples(mdp: MDP) -> Array:
    return mdp.available & mdp.reachable[:, :, None]


def out_of_range(mdp: MDP, rewards: Array, low: float, high: float) -> Array:
    """Which rewards lie outside [low, high] by more than the model's rounding."""
    slack = ROUNDINGS * mdp.precision * max(abs(low), abs(high))
    return (rewards < low - slack) | (rewards > high + slack)


def check_means(mdp: MDP, low: float, high: float) -> None:
    played, means = played_triples(mdp), mdp.rewards
    outside = played & out_of_range(mdp, means, low, high)
    if outside.any():
        index, place = mdp.names.first(outside)
        least, greatest = math.floor(min(means[played].min(), 0)), math.ceil(means[played].max())
        raise OptionError(
            f"At {place}, the mean reward is {means[index]}, outside [{low:g}, {high:g}]. Give a "
            f"reward_range that holds every mean, such as ({least}, {max(greatest, 0)})."
        )


def reward_scale(mdp: MDP, reward_range: tuple[float, float] | None) -> RewardScale:
    """The scale, once the model is seen to meet the baselines' assumptions in it."""
    low, high = reward_range or UNIT_RANGE
    check_means(mdp, low, high)
    played = played_triples(mdp)
    if not low <= 0 <= high and _ends_early(mdp, played):
        raise OptionError(
            f"reward_range is ({low:g}, {high:g}), but an episode can end early and then pays 0 "
            "at each stage that is left. Widen the range to hold 0."
        )
    noise = np.where(played, mdp.reward_family.sub_gaussian(mdp.rewards), 0)
    if noise.max() > high - low:
        index, place = mdp.names.first(noise == noise.max())
        raise OptionError(
            f"At {place}, the reward's noise has scale {noise[index]:g}, and the learner allows at "
            f"most {high - low:g}, the width of reward_range. Give a range at least that wide."
        )
    return RewardScale(low, high - low, float(noise.max()) / (high - low))


def _ends_early(mdp: MDP, played: Array) -> bool:
    return any(
        np.diff(mdp.endings(stage).indptr)[played[stage].ravel()].any()
        for stage in range(mdp.horizon - 1)
    )
