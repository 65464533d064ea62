"""Extend an allocation over the optimal support, so that it is a flow from the start."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock, in_time
from lbopt.base.compiling.types import Flags, Flags2, Floats, Floats2, Int32s, Out
from lbopt.base.kernel import kernel
from lbopt.certificates.question import Question


def complete_flow(question: Question, allocation: Array, clock: Clock) -> None:
    """Fill in `allocation`, which holds the triples outside O*. Raises OutOfTime.

    Episodes start in proportion to the initial distribution, and spread evenly over optimal
    actions. There are enough for each stage's roots even if no episode served two stages. If
    their number overflows, the entries on O* are infinite.
    """
    mdp, plan = question.mdp, question.plan
    layers = map(mdp.moves, range(mdp.transitions.n_layers))
    tables = [
        (m.indptr.astype(np.int32, copy=False), m.indices.astype(np.int32, copy=False), m.data)
        for m in layers
    ]
    tables *= mdp.horizon // len(tables)
    # What reaches an unvisited node and has no use there goes on at no cost.
    optimal = np.where(
        plan.visited[:, :, None], plan.support, mdp.available & (question.costs == 0)
    )
    episodes, mass = 0.0, mdp.initial
    with clock.binding():
        for stage, table in in_time(enumerate(tables)):
            needed, mass = _follow_optimal(*table, plan.support[stage], allocation[stage], mass)
            episodes += needed
        bounded = episodes < 1e300
        inflow = mdp.initial * (episodes * (1 + 1e-9) if bounded else 0)
        for stage, table in in_time(enumerate(tables)):
            inflow = _pass_on(
                *table, plan.visited[stage], optimal[stage], allocation[stage], inflow
            )
    if not bounded:
        allocation[plan.support] = np.inf


@kernel
def _follow_optimal(
    starts: Int32s,
    successors: Int32s,
    probabilities: Floats,
    support: Flags2,
    flow: Floats2,
    mass: Floats,
) -> tuple[float, Array]:
    """The episodes that one stage's roots need, and the next stage's distribution."""
    states, actions = flow.shape
    needed, onward = 0.0, np.zeros(states)
    for state in range(states):
        demand, choices = 0.0, 0
        for action in range(actions):
            demand, choices = demand + flow[state, action], choices + support[state, action]
        if choices and demand > 0:
            needed = max(needed, demand / mass[state])
        for action in range(actions):
            if support[state, action]:
                row, share = state * actions + action, mass[state] / choices
                for k in range(starts[row], starts[row + 1]):
                    onward[np.uint64(successors[k])] += share * probabilities[k]
    return needed, onward


@kernel
def _pass_on(
    starts: Int32s,
    successors: Int32s,
    probabilities: Floats,
    visited: Flags,
    optimal: Flags2,
    flow: Out[Floats2],
    inflow: Floats,
) -> Array:
    """Make one stage's outflow equal its inflow, in place, and return the next inflow."""
    states, actions = flow.shape
    onward = np.zeros(states)
    for state in range(states):
        demand, choices = 0.0, 0
        for action in range(actions):
            demand, choices = demand + flow[state, action], choices + optimal[state, action]
        for action in range(actions):
            if demand > 0 and not visited[state]:
                flow[state, action] = flow[state, action] / demand * inflow[state]
            elif optimal[state, action]:
                flow[state, action] = max(inflow[state] - demand, 0.0) / choices
            row, amount = state * actions + action, flow[state, action]
            if amount > 0:
                for k in range(starts[row], starts[row + 1]):
                    onward[np.uint64(successors[k])] += amount * probabilities[k]
    return onward
