"""What a reader of a bound should know about it."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.bracket import round_down
from lbopt.certificates.question import Question
from lbopt.certificates.ties import tie_classes
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan, assumption_1_holds

# A gap within this many tie tolerances, or times the input's precision, may be an artefact.
NEAR_TIE = 1000
LARGE_SHARE = 0.01
ASSUMPTION_1 = (
    "Assumption 1 fails: optimal policies differ in their state distributions. The bound "
    "is still valid, with the optimal support taken over all of them."
)


def weightiest_first(*notes: str) -> tuple[str, ...]:
    """The note on Assumption 1 is routine, and changes no number."""
    return tuple(sorted(dict.fromkeys(notes), key=lambda note: note == ASSUMPTION_1))


def model_warnings(mdp: MDP, plan: Plan, tie_tol: float | None) -> list[str]:
    notes = list(mdp.warnings)
    if not assumption_1_holds(mdp, plan):
        notes.append(ASSUMPTION_1)
    if mdp.reward_follows_successor:
        notes.append(
            "In the source, rewards depend on the successor. This bounds the model in which the "
            "two are independent, and not that environment."
        )
    return notes + tie_warnings(plan, tie_tol)


def tie_warnings(plan: Plan, tie_tol: float | None) -> list[str]:
    notes = []
    if plan.largest_tie > plan.noise:
        notes.append(
            f"Gaps up to {plan.largest_tie:.3g} were read as ties (tie_tol={plan.tie_tol:.3g}). "
            "If they are real, the bound is larger: lower tie_tol."
        )
    if plan.borderline and plan.tie_tol > 2 * plan.noise:
        notes.append(
            f"Some gaps equal tie_tol={plan.tie_tol:.3g} up to rounding, so their last digits "
            "decide whether they are ties. Move tie_tol away from them."
        )
    if tie_tol is not None and plan.tie_tol > tie_tol:
        notes.append(f"tie_tol was raised to {plan.tie_tol:.3g}, the rounding error of the gaps.")
    return notes


def near_tie_warnings(question: Question, allocation: Array | None) -> list[str]:
    plan = question.plan
    near = plan.roots & (plan.gaps <= NEAR_TIE * plan.tie_tol)
    if not near.any():
        return []
    costs = 1 / plan.gaps[plan.roots]
    if allocation is not None:
        costs = question.costs[plan.roots] * allocation[plan.roots]
    share = costs[near[plan.roots]].sum() / max(costs.sum(), np.finfo(float).tiny)
    if share < LARGE_SHARE:
        return []
    return [
        f"Gaps close to the tie tolerance ({plan.tie_tol:.3g}), the least being "
        f"{plan.gaps[near].min():.3g}, carry about {share:.0%} of the bound. "
        "If they are rounding errors, raise tie_tol."
    ]


def cost_warnings(question: Question, allocation: Array | None, upper: float) -> list[str]:
    if upper == 0:
        return [zero_warning(question)]
    if question.options.cost is None or question.options.constraints or allocation is None:
        return []
    if not (count := np.count_nonzero(question.free & ~question.plan.support & (allocation > 0))):
        return []
    return [
        f"Exploration can visit {count:,} triple{'s' * int(count > 1)} at no cost, and the bound "
        "lets it do so without end. The allocation gives them very many visits, and so has a large "
        "regret. To rule that out, add a limit on mdp.gaps()."
    ]


def limits_warning(multipliers: Array, needed: float, allowed: float) -> str:
    binding = np.flatnonzero(multipliers)
    if len(binding) == 1 and (weight := multipliers[binding[0]]) > 0:
        least, most = round_down(needed / weight, 6), allowed / weight
        return (
            f"No good learner can keep limit {binding[0]}: it allows {most:.6g} per log K, and "
            f"ruling out the alternatives takes at least {least}."
        )
    listed = ", ".join(map(str, binding[:10])) + (" and others" if len(binding) > 10 else "")
    return f"No good learner can keep the limits {listed} together."


def zero_warning(question: Question) -> str:
    """Why a bound is 0."""
    mdp, plan, options = question.mdp, question.plan, question.options
    reason = "no alternative in this class makes another action better than optimal"
    playable = question.playable
    if not plan.roots.any():
        reason = "every action is optimal wherever optimal play goes"
    elif options.cost is not None and (question.free & ~plan.support).any():
        reason = "the visits that cost nothing are enough to rule out every alternative"
    elif options.tied is not None:
        classes = tie_classes(mdp, options.tied)
        free = question.free
        if np.isin(classes[playable], classes[free]).all():
            who = "optimal play" if options.dynamics_constraint else "playing optimal actions"
            by_stages = isinstance(options.tied, str) and options.tied == "stages"
            what = "pair of a state and an action at some stage" if by_stages else "tied mean"
            reason = f"{who} observes every {what}, so exploration costs nothing"
        elif not options.dynamics_constraint:
            reason += ", once the optimal actions have been observed for free"
    return f"The bound is 0, because {reason}."


def doubt_warning(mdp: MDP, plan: Plan, roots: set[int]) -> str:
    cause = "rounding" if plan.bonuses.max(initial=0) <= plan.noise else "rounding, or the ties,"
    others = f" and {len(roots) - 1:,} more" if len(roots) > 1 else ""
    return (
        f"With the best rewards and moves that the class allows, {_place(mdp, min(roots))}{others} "
        f"would come so close to V* that {cause} can decide whether an alternative exists. The "
        "upper side allows for one, and the lower side does not count on it."
    )


def thin_room_warning(mdp: MDP, root: int, room: float) -> str:
    return (
        f"Alone, {_place(mdp, root)} can beat V* by only {room:.3g}, which is within the precision "
        "of the input. That alternative counts. If it is an artefact, the bound may be smaller."
    )


def uncompiled_warning(seconds: float) -> str:
    return (
        f"For {seconds:.1f} s this run went slowly, while lbopt compiled its loops. "
        "Run it again, or run `lbopt warm-up` first, for a narrower bracket."
    )


def _place(mdp: MDP, flat: int) -> str:
    return mdp.names.place(*map(int, np.unravel_index(flat, mdp.shape)))
