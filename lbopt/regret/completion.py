"""Extend an allocation over the optimal support, so that it is a flow from the start."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan, over_actions
from lbopt.mdp.policies import proportions


def complete_flow(mdp: MDP, plan: Plan, allocation: Array) -> Array:
    """Fill in `allocation`, which holds the triples outside O*, and return it.

    Episodes start in proportion to the initial distribution, and spread evenly over optimal
    actions. If their number overflows, the entries on O* are infinite.
    """
    demand = over_actions(np.add, allocation)
    choices = np.maximum(over_actions(np.add, plan.support.view(np.uint8).astype(np.int32)), 1)
    episodes = _episodes_needed(mdp, plan, demand, choices)
    inflow = mdp.initial * episodes if np.isfinite(episodes) else np.zeros(mdp.n_states)
    for stage in range(mdp.horizon):
        flow, visited = allocation[stage], plan.visited[stage]
        spare = np.where(visited, np.maximum(inflow - demand[stage], 0), 0) / choices[stage]
        flow += plan.support[stage] * spare[:, None]
        entered = np.flatnonzero(~visited & ((inflow > 0) | (demand[stage] > 0)))
        if len(entered):
            optimal = mdp.available[stage, entered] & (plan.gaps[stage, entered] == 0)
            shares = np.where(demand[stage, entered, None] > 0, flow[entered], optimal)
            flow[entered] = proportions(shares) * inflow[entered, None]
        inflow = mdp.moves(stage).T @ flow.ravel()
    if not np.isfinite(episodes):
        allocation[plan.support] = np.inf
    return allocation


def _episodes_needed(mdp: MDP, plan: Plan, demand: Array, choices: Array) -> float:
    """Enough for each stage's roots, even if no episode served two stages."""
    episodes, mass = 0.0, mdp.initial
    with np.errstate(divide="ignore", over="ignore"):
        for stage in range(mdp.horizon):
            asking = plan.visited[stage] & (demand[stage] > 0)
            episodes += (demand[stage][asking] / mass[asking]).max(initial=0)
            played = plan.support[stage] * (mass / choices[stage])[:, None]
            mass = mdp.moves(stage).T @ played.ravel()
    return episodes * (1 + 1e-9) if episodes < 1e300 else np.inf
