"""Markov policies as arrays, and their occupancies."""

from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.errors import ModelError
from lbopt.mdp.inputs import SUM_TOLERANCE, numeric
from lbopt.mdp.tables import ModelTables


def read_policy(model: ModelTables, policy: Any) -> Array:
    """(H, S, A) probabilities, from integer actions (S,) or (H, S), or probabilities."""
    array = numeric("The policy", policy)
    if array.dtype.kind in "iu" and array.shape in (model.shape[1:2], model.shape[:2]):
        array = array[..., None] == np.arange(model.n_actions)
    if array.shape not in (model.shape, model.shape[1:]):
        raise ModelError(
            f"The policy has shape {array.shape}. Give integer actions as (S,) or (H, S), or "
            f"probabilities as (S, A) or (H, S, A), with (H, S, A) = {model.shape}."
        )
    policy = np.broadcast_to(array.astype(np.float64), model.shape)
    playable = np.where(model.available & (policy > 0), policy, 0.0)
    total = playable.sum(axis=2)
    proper = (abs(total - 1) <= SUM_TOLERANCE) & (abs(policy - playable).sum(axis=2) == 0)
    wrong = ~proper & model.reached_by(playable > 0)
    if wrong.any():
        index, place = model.names.first(wrong)
        raise ModelError(
            f"At {place}, the policy plays {policy[index]}. "
            "Give a distribution over the available actions."
        )
    return proportions(playable)


def proportions(weights: Array) -> Array:
    """Normalise the last axis. Rows of zeros stay zero."""
    total = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(total > 0, total, 1)


def occupancy(model: ModelTables, policy: Array) -> Array:
    """The (H, S, A) probability of playing each triple, for (H, S, A) action probabilities."""
    played = np.empty(model.shape)
    mass = np.where(model.terminal, 0.0, model.initial)
    for stage in range(model.horizon):
        played[stage] = mass[:, None] * policy[stage]
        mass = model.moves(stage).T @ played[stage].ravel()
    return played
