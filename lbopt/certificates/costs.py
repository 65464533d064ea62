"""What visits cost, and which of them cost nothing.

An episode that leaves optimal play must go on to its end. So a triple's *price* is its cost, plus
the least cost from its successors on, less the least from its own node on. Any flow costs the same
at these prices, and each unvisited node has an action whose price is 0, as with gaps.
"""

import numpy as np

from lbopt.base.arrays import EPSILON, Array, frozen
from lbopt.base.clock import in_time
from lbopt.base.errors import OptionError
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan


def weights_on(mdp: MDP, plan: Plan, name: str, given: Array) -> Array:
    """An (S, A) or (H, S, A) array as (H, S, A), with 0 at the actions that are not available."""
    if given.shape not in (mdp.shape, mdp.shape[1:]):
        raise OptionError(
            f"{name} has shape {given.shape}. "
            f"Give (S, A) = {mdp.shape[1:]} or (H, S, A) = {mdp.shape}."
        )
    weights = np.where(mdp.available, given.astype(float), 0.0)
    require_off_support(mdp, name, plan.support & (weights != 0))
    return frozen(weights)


def require_off_support(mdp: MDP, name: str, wrong: Array) -> None:
    if wrong.any():
        place = mdp.names.place(*map(int, np.argwhere(wrong)[0]))
        raise OptionError(
            f"{name} counts optimal play, at {place}. A good learner plays that about K times, "
            "and not log K times, so no bound per log K can count it. "
            "Give 0 on mdp.optimal_support()."
        )


def prices_of(mdp: MDP, plan: Plan, costs: Array) -> Array:
    """With signed costs they are rounded down, and a root's can be negative."""
    prices, later, sizes = np.empty(mdp.shape), np.zeros(mdp.n_states), np.zeros(mdp.n_states)
    signed = bool((costs < 0).any())
    for stage in in_time(reversed(range(mdp.horizon))):
        moves, available = mdp.moves(stage), mdp.available[stage]
        onward = costs[stage] + (moves @ later).reshape(available.shape)
        open_nodes = ~plan.visited[stage] & available.any(axis=1)
        if signed:
            terms = np.abs(costs[stage]) + (moves @ sizes).reshape(available.shape)
            onward -= EPSILON * (4 + np.diff(moves.indptr).reshape(terms.shape)) * terms
        least = np.where(available, onward, np.inf).min(axis=1)
        later = np.where(open_nodes, least, 0.0)
        prices[stage], sizes = np.where(available, onward - later[:, None], 0.0), np.abs(later)
    return frozen(prices)


def supplied_nodes(mdp: MDP, plan: Plan, prices: Array) -> Array:
    """(H, S): the nodes to which any amount of flow can be sent for nothing."""
    supplied = plan.visited.copy()
    for stage in in_time(range(mdp.horizon - 1)):
        free = supplied[stage][:, None] & mdp.available[stage] & (prices[stage] == 0)
        supplied[stage + 1] |= mdp.moves(stage).T @ free.ravel().astype(float) > 0
    return supplied
