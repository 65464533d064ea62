"""How large the numbers behind a model's gaps are, and so how much of a gap is rounding."""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import EPSILON, Array, over_actions
from lbopt.mdp.rewards import Bounded, Gaussian
from lbopt.mdp.tables import ModelTables


class Sizes(NamedTuple):
    scale: float  # of the values and rewards that optimal policies meet
    summed: Array | float  # of the terms that were added up for each gap
    tied: Array  # the ties that gave the scale, and the nodes that they reach
    visited: Array


def arithmetic_noise(model: ModelTables) -> float:
    return 16 * (model.horizon + 4) * EPSILON


def relative_noise(model: ModelTables) -> float:
    """The part of a value that arithmetic, or the input's own precision, can account for."""
    return max(arithmetic_noise(model), 4 * model.precision)


def measure(model: ModelTables, values: Array, gaps: Array, offsets: Array) -> Sizes:
    """Penalties that no optimal policy meets do not count, however large they are."""
    rewards = model.rewards[:1] if model.stationary else model.rewards
    least, most = rewards.min(), rewards.max()
    tied, cancelling = gaps == 0, None
    if least < 0 < most:
        cancelling = _magnitudes(model, tied)
        tied |= gaps <= relative_noise(model) * cancelling
    while True:
        visited = model.reached_by(tied)
        scale = np.abs(values[visited]).max(initial=0)
        if max(-least, most) > scale:
            scale = np.abs(model.rewards[tied & visited[:, :, None]]).max(initial=scale)
        wider = tied | (gaps <= relative_noise(model) * scale)
        if np.count_nonzero(wider) == np.count_nonzero(tied):
            break
        tied = wider
    summed = scale
    if step := np.abs(np.diff(offsets, append=0)).max():
        summed = step + np.abs(np.where(visited, values - offsets[:, None], 0)).max()
    return Sizes(float(scale), summed if cancelling is None else summed + cancelling, tied, visited)


def _magnitudes(model: ModelTables, optimal: Array) -> Array:
    """(H, S, A): the expected sum of |rewards| behind each Q*, in which terms may cancel."""
    sizes, onward = np.abs(model.rewards), np.zeros(model.n_states)
    for stage in reversed(range(model.horizon)):
        sizes[stage] += (model.moves(stage) @ onward).reshape(model.shape[1:])
        onward = over_actions(np.maximum, np.where(optimal[stage], sizes[stage], 0))
    return sizes


def headroom(model: ModelTables, tie_tol: float) -> tuple[float, float]:
    """For rewards with a top: the least win over V* that is not rounding, even where V* is 0, and
    the relative error that a mean close to the top brings into a KL.
    """
    family = model.reward_family
    if isinstance(family, Gaussian):
        return tie_tol, 0.0
    means = model.rewards[model.available]
    largest = float(np.abs(means).max(initial=0))
    win_tol, rooms = tie_tol, 1 - means
    if isinstance(family, Bounded):
        win_tol, rooms = max(tie_tol, relative_noise(model) * largest), family.high - means
    return win_tol, EPSILON * largest / (2 * rooms[rooms > win_tol].min(initial=np.inf))
