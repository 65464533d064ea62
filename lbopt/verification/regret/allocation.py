"""Check what an allocation must satisfy apart from the information constraints."""

import math
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import in_time
from lbopt.certificates.fields import numbers
from lbopt.certificates.limits import limits_of
from lbopt.certificates.question import Question
from lbopt.mdp.model import MDP

# The relative slack allowed for rounding in a sum.
ROUNDING = 1e-12
# A saved cost may come from coarser gaps. An allocation that is no more than this part too dear
# is scaled down to cost `upper` before its information is checked.
REPRICING = 1e-9


def allocation_fault(question: Question, result: Any) -> str | None:
    """Why the allocation is not a flow that costs `upper`, if it is not."""
    mdp, plan = question.mdp, question.plan
    if result.allocation is None:
        return "a finite upper side needs an allocation"
    allocation, options = numbers("allocation", result.allocation, mdp.shape), result.options
    if not (allocation >= 0).all():
        return "the allocation is not an (H, S, A) array of non-negative numbers"
    allowed = mdp.available
    if not options.plays_unreachable:
        allowed = allowed & mdp.reachable[:, :, None]
    if allocation[~allowed].any():
        return f"the allocation plays {mdp.names.first((allocation > 0) & ~allowed)[1]}"
    unbounded = np.isinf(allocation)
    if unbounded.any() and not np.array_equal(unbounded, plan.support):
        return "the allocation is infinite, other than on the whole optimal support"
    # With limits, scaling the allocation down could break one.
    repricing = 0.0 if options.constraints or result.upper < 0 else REPRICING
    if not question.cost(allocation) <= result.upper * (1 + repricing):
        return f"the allocation costs {question.cost(allocation):.12g}, more than the upper side"
    if (broken := broken_limits(question, allocation, surely=True)).any():
        return f"the allocation breaks limit {broken.argmax()}"
    return _flow_fault(mdp, allocation) if options.dynamics_constraint else None


def broken_limits(question: Question, allocation: Array, *, surely: bool) -> Array:
    visits = np.where(question.plan.support, 0.0, allocation)
    return ~(limits_of(question).excess(visits, surely=surely) <= 0)


def _flow_fault(mdp: MDP, allocation: Array) -> str | None:
    for stage in in_time(range(1, mdp.horizon)):
        inflow = mdp.moves(stage - 1).T @ allocation[stage - 1].ravel()
        outflow = allocation[stage].sum(axis=1)
        broken = ~np.isclose(outflow, inflow, rtol=ROUNDING, atol=math.ulp(0) * 1e30)
        if broken.any():
            state = int(broken.argmax())
            return (
                f"at {mdp.names.place(stage, state)}, the allocation's inflow is "
                f"{inflow[state]:.12g} and its outflow {outflow[state]:.12g}"
            )
    return None
