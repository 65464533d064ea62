"""Γ_min, the least positive loss of a deterministic policy."""

import itertools
import math

import numpy as np

from lbopt.base.arrays import Array, row_of_entries
from lbopt.base.bracket import Bracket
from lbopt.mdp.planning import Plan, tied_choices
from lbopt.mdp.policies import occupancy
from lbopt.mdp.tables import ModelTables

# Passes over one stage that may be spent on ties, before settling for a bracket.
STAGE_PASSES = 20_000


def min_policy_gap(model: ModelTables, plan: Plan) -> Bracket:
    """The least, over roots, of Δ times the least positive probability of reaching its node."""
    least_gap = np.where(plan.roots, plan.gaps, np.inf).min(axis=2)
    if not plan.roots.any():
        return Bracket(math.inf, math.inf)
    first = plan.support.argmax(axis=2)
    others = np.array([tied_choices(model, plan, stage) for stage in range(model.horizon)])
    open_nodes = np.nonzero(others.any(axis=2))
    menus = [[first[n], *np.flatnonzero(others[n])] for n in zip(*open_nodes, strict=True)]
    affordable = max(1, STAGE_PASSES // (model.horizon + model.rewards.size // 2_000))
    if sum(math.log(len(menu)) for menu in menus) <= math.log(affordable):
        best = math.inf
        for picks in itertools.product(*menus):
            first[open_nodes] = picks
            best = min(best, _least_loss(model, first, least_gap))
        return Bracket(best, best)

    floors = (least_gap * np.where(plan.visited, _least_path(model, plan), 1)).ravel()
    upper, lower = _least_loss(model, first, least_gap), math.inf
    for count, node in enumerate(np.argsort(floors)):
        if floors[node] >= upper or count >= affordable // 4:
            lower = min(lower, floors[node])
            break
        stage, state = divmod(int(node), model.n_states)
        reach, actions = _rarest_visit(model, plan, stage, state)
        lower = min(lower, reach * least_gap[stage, state])
        upper = min(upper, _least_loss(model, actions, least_gap))
    return Bracket(upper if lower >= upper * (1 - 1e-12) else float(lower), upper)


def _least_loss(model: ModelTables, actions: Array, least_gap: Array) -> float:
    policy = actions[:, :, None] == np.arange(model.n_actions)
    reached = model.reached_by(policy)
    mass = occupancy(model, policy).sum(axis=2)
    usable = reached & np.isfinite(least_gap)
    return float((mass[usable] * least_gap[usable]).min(initial=np.inf))


def _least_path(model: ModelTables, plan: Plan) -> Array:
    """(H, S): the probability of the least likely optimal path to each node."""
    least = np.full(model.shape[:2], np.inf)
    least[0] = np.where(plan.visited[0], model.initial, np.inf)
    for stage in range(model.horizon - 1):
        moves = model.moves(stage)
        source = np.where(plan.support[stage], least[stage][:, None], np.inf).ravel()
        through = source[row_of_entries(moves.indptr)] * moves.data
        np.minimum.at(least[stage + 1], moves.indices, through)
    return least


def _rarest_visit(model: ModelTables, plan: Plan, last: int, target: int) -> tuple[float, Array]:
    """A lower bound on the least positive probability of a node, and a policy that tries for it.

    One path must lead to the node. The bound lets everything off that path avoid the node as
    well as it can, even where it rejoins the path.
    """
    avoid = (np.arange(model.n_states) == target).astype(float)
    touch = np.where(avoid > 0, 1.0, np.inf)
    actions = plan.support.argmax(axis=2)
    steps = []
    for stage in reversed(range(last)):
        moves, optimal = model.moves(stage), plan.support[stage]
        extra = moves.data * (touch - avoid)[moves.indices]
        least_extra = np.full(moves.shape[0], np.inf)
        np.minimum.at(least_extra, row_of_entries(moves.indptr), extra)
        avoiding = np.where(optimal, (moves @ avoid).reshape(optimal.shape), np.inf)
        touching = avoiding + least_extra.reshape(optimal.shape)
        steps.append((stage, touching.argmin(axis=1), extra))
        actions[stage] = avoiding.argmin(axis=1)
        avoid, touch = np.where(plan.visited[stage], avoiding.min(axis=1), 0), touching.min(axis=1)
    starts = np.flatnonzero(plan.visited[0])
    extras = model.initial[starts] * (touch - avoid)[starts]
    state = starts[extras.argmin()]
    for stage, action, extra in reversed(steps):
        actions[stage, state] = action[state]
        moves, row = model.moves(stage), state * model.n_actions + action[state]
        start, stop = moves.indptr[row : row + 2]
        state = moves.indices[start + extra[start:stop].argmin()]
    return float(model.initial @ avoid + extras.min()), actions
