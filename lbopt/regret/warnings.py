"""What a reader of a bound should know about it."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan, assumption_1_holds

# A gap within this many tie tolerances, or times the input's precision, may be an artefact.
NEAR_TIE = 1000
LARGE_SHARE = 0.01


def model_warnings(mdp: MDP, plan: Plan) -> list[str]:
    notes = list(mdp.warnings)
    if not assumption_1_holds(mdp, plan):
        notes.append(
            "Assumption 1 fails: optimal policies differ in their state distributions. The bound "
            "is still valid, with the optimal support taken over all of them."
        )
    if mdp.reward_follows_successor:
        notes.append(
            "In the source, rewards depend on the successor. This bounds the model in which the "
            "two are independent, and not that environment."
        )
    if plan.largest_tie > plan.noise:
        notes.append(
            f"Gaps up to {plan.largest_tie:.3g} were read as ties (tie_tol={plan.tie_tol:.3g}). "
            "If they are real, the bound is larger: lower tie_tol."
        )
    return notes


def near_tie_warnings(plan: Plan, allocation: Array | None) -> list[str]:
    near = plan.roots & (plan.gaps <= NEAR_TIE * plan.tie_tol)
    if not near.any():
        return []
    costs = 1 / plan.gaps[plan.roots]
    if allocation is not None:
        costs = plan.gaps[plan.roots] * allocation[plan.roots]
    share = costs[near[plan.roots]].sum() / max(costs.sum(), np.finfo(float).tiny)
    if share < LARGE_SHARE:
        return []
    return [
        f"Gaps close to the tie tolerance ({plan.tie_tol:.3g}), the least being "
        f"{plan.gaps[near].min():.3g}, carry about {share:.0%} of the bound. "
        "If they are rounding errors, raise tie_tol."
    ]
