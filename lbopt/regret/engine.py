"""Run the method that suits a question, and assemble its result."""

import math

import numpy as np

from lbopt.base.arrays import Array, frozen
from lbopt.base.bracket import Bracket
from lbopt.base.clock import Clock, OutOfTime
from lbopt.base.errors import ModelError
from lbopt.base.interrupts import interruptible
from lbopt.base.kernel import lost_seconds
from lbopt.bounding import leaks
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import no_witnesses
from lbopt.certificates.statuses import (
    INFINITE,
    INTERRUPTED,
    OPTIMAL,
    RELAXATION,
    TIME_LIMIT,
    Stop,
)
from lbopt.mdp.model import MDP
from lbopt.regret.completion import complete_flow
from lbopt.regret.credit import Claim as Claim
from lbopt.regret.credit import credit_for
from lbopt.regret.gaussian.start import solve_gaussian
from lbopt.regret.result import LowerBound
from lbopt.regret.tracker import Memory, Tracker
from lbopt.regret.warnings import (
    cost_warnings,
    model_warnings,
    near_tie_warnings,
    uncompiled_warning,
    weightiest_first,
)

# A time-out mentions the compiler if more than this part of the time was lost for want of it.
NOTABLE_SHARE = 0.2
# How long past the time limit an allocation may take to complete before it is given up.
COMPLETION_SECONDS = 1.0


def bracket_bound(
    mdp: MDP,
    options: BoundOptions,
    clock: Clock,
    claim: Claim | None = None,
    memory: Memory | None = None,
) -> LowerBound:
    try:
        with clock.phase("plan"), clock.binding():
            question = pose(mdp, options)
            warnings = model_warnings(mdp, question.plan, options.tie_tol)
    except OutOfTime:
        return unplanned(mdp, options, clock)
    scale, lost, tracker = 1 - options.alpha, lost_seconds(), Tracker(question, clock, memory)
    with tracker.progress:
        start = None if claim is None or claim.allocation is None else claim.allocation / scale
        reason = _run(question, tracker, tracker.memory.start if start is None else start)
    if reason == INFINITE:
        warnings.insert(0, leaks.explain(mdp, tracker.below.evidence))
    with clock.phase("allocation"):
        allocation = _full_allocation(question, tracker)
    upper = math.inf if allocation is None else question.cost(allocation)
    lower = float(tracker.bracket.lower)
    if reason != INFINITE and not math.isfinite(lower):
        raise ModelError("The allocation overflows floating point. Rescale the rewards or sigma.")
    if math.isfinite(upper) and upper - lower <= options.tol * upper:
        reason = OPTIMAL
    elif tracker.closed and allocation is None and reason != INFINITE:
        # The allocation could not be completed.
        reason = TIME_LIMIT if clock.expired else INTERRUPTED
    if memory is None:  # Otherwise the costs are not the user's.
        warnings += cost_warnings(question, allocation, upper)
    if reason == TIME_LIMIT and lost_seconds() - lost > NOTABLE_SHARE * clock.elapsed:
        warnings.append(uncompiled_warning(lost_seconds() - lost))
    credit = credit_for(question, tracker, claim, Bracket(lower, upper), reason)
    warnings[:0] = credit.warnings
    return LowerBound(
        lower=lower,
        upper=upper,
        status=reason,
        allocation=allocation,
        certificate=tracker.below.evidence,
        mdp=mdp,
        options=options,
        warnings=weightiest_first(
            *warnings, *tracker.warnings, *near_tie_warnings(question, allocation)
        ),
        timings=clock.timings(),
        history=frozen(np.array([*tracker.history, (clock.elapsed, lower, upper)])),
        solver=credit.solver,
        solver_status=credit.status,
        solver_value=credit.value,
        estimate=None if reason == OPTIMAL else _estimate(tracker, lower, upper),
    )


def _estimate(tracker: Tracker, lower: float, upper: float) -> float | None:
    if tracker.estimate is None or not math.isfinite(tracker.estimate):
        return None
    return min(max(tracker.estimate * tracker.up, lower), upper)


def unplanned(mdp: MDP, options: BoundOptions, clock: Clock) -> LowerBound:
    """The bracket that holds for any model."""
    return LowerBound(
        lower=0.0,
        upper=math.inf,
        status=TIME_LIMIT,
        allocation=None,
        certificate=no_witnesses(math.nan),
        mdp=mdp,
        options=options,
        warnings=(*mdp.warnings, "Time ran out during backward induction. Raise time_limit."),
        timings=clock.timings(),
        history=frozen(np.array([(clock.elapsed, 0.0, math.inf)])),
    )


@interruptible()
def _full_allocation(question: Question, tracker: Tracker) -> Array | None:
    if (build := tracker.above.evidence) is None:
        return None
    allocation = build()
    allocation *= tracker.up
    if question.options.dynamics_constraint:
        try:
            allowed = Clock(tracker.clock.remaining + COMPLETION_SECONDS)
            complete_flow(question, allocation, allowed)
        except (OutOfTime, KeyboardInterrupt):
            return None
    return frozen(allocation)


@interruptible()
def _run(question: Question, tracker: Tracker, start: Array | None) -> str:
    # Whatever is not finite is discarded where it is used.
    with Stop() as stop, np.errstate(all="ignore"), tracker.clock.binding():
        if question.options.structure is not None:
            from lbopt.regret.structured.start import solve_structured

            stop.reason = solve_structured(question, tracker)
        elif question.quadratic:
            stop.reason = solve_gaussian(question, tracker, start)
        else:
            from lbopt.regret.general.start import solve_general

            stop.reason = solve_general(question, tracker, start)
        asked_for = stop.reason == RELAXATION and question.options.method == "decoupled"
        if not (stop.reason == INFINITE or asked_for):
            tracker.clock.keep_to()
    return stop.reason
