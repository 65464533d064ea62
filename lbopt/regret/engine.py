"""Run the method that suits a question, and assemble its result."""

import math
from typing import Any, NamedTuple

import numpy as np

from lbopt.base.arrays import Array, frozen
from lbopt.base.clock import Clock
from lbopt.base.errors import ModelError
from lbopt.base.interrupts import interruptible
from lbopt.base.progress import ProgressLine
from lbopt.convex import backends
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.proofs.regret import leaks
from lbopt.proofs.regret.allocation import cost
from lbopt.proofs.regret.question import BoundOptions, is_quadratic
from lbopt.regret.completion import complete_flow
from lbopt.regret.gaussian.start import solve_gaussian
from lbopt.regret.result import LowerBound
from lbopt.regret.tracker import Tracker
from lbopt.regret.warnings import model_warnings, near_tie_warnings


class Claim(NamedTuple):
    """A back end's answer to a compiled program, from which a run can start."""

    solver: str
    status: str
    value: float | None
    allocation: Array | None

    @classmethod
    def of(cls, program: Any, solver: str, status: str) -> "Claim":
        allocation = program.allocation.value if backends.has_point(status) else None
        if allocation is None or not np.isfinite(allocation).all():
            return cls(solver, status, None, None)
        return cls(solver, status, float(program.regret.value), np.maximum(allocation, 0))


def bracket_bound(
    mdp: MDP, options: BoundOptions, clock: Clock, claim: Claim | None = None
) -> LowerBound:
    with clock.phase("plan"):
        plan = mdp.plan(tie_tol=options.tie_tol)
        quadratic = is_quadratic(mdp, options)
        warnings = model_warnings(mdp, plan)
    scale = 1 - options.alpha
    with ProgressLine() as line:
        tracker = Tracker(plan, options, clock, line)
        start = None if claim is None or claim.allocation is None else claim.allocation / scale
        reason = _run(mdp, plan, options, tracker, start, quadratic)
    if reason == "infinite":
        warnings.insert(0, leaks.explain(mdp, tracker.below[1]))
    if claim is not None and claim.allocation is None:
        warnings.append(
            f"{claim.solver} gave no answer ({claim.status}); the bracket is lbopt's own."
        )
    allocation, upper = None, math.inf
    if (build := tracker.above[1]) is not None:
        with clock.phase("allocation"):
            allocation = build()
            allocation *= tracker.up
            if options.dynamics_constraint:
                allocation = complete_flow(mdp, plan, allocation)
            upper = cost(plan, frozen(allocation))
    lower = float(tracker.bracket.lower)
    if reason != "infinite" and not math.isfinite(lower):
        raise ModelError("The allocation overflows floating point. Rescale the rewards or sigma.")
    if math.isfinite(upper) and upper - lower <= options.tol * upper:
        reason = "optimal"
    solver, status, value = tracker.solver, tracker.solver_status, tracker.solver_value
    return LowerBound(
        lower=lower,
        upper=upper,
        status=reason,
        allocation=allocation,
        certificate=tracker.below[1],
        mdp=mdp,
        options=options,
        warnings=(*warnings, *near_tie_warnings(plan, allocation)),
        timings=clock.timings(),
        history=frozen(np.array([*tracker.history, (clock.elapsed, lower, upper)])),
        solver=claim.solver if claim else solver,
        solver_status=claim.status if claim else status,
        solver_value=claim.value if claim else value and value * scale,
    )


@interruptible()
def _run(
    mdp: MDP,
    plan: Plan,
    options: BoundOptions,
    tracker: Tracker,
    start: Array | None,
    quadratic: bool,
) -> str:
    try:
        with np.errstate(all="ignore"):  # Whatever is not finite is discarded where it is used.
            if quadratic:
                reason = solve_gaussian(mdp, plan, options, tracker, start)
            else:
                from lbopt.regret.general.start import solve_general

                reason = solve_general(mdp, plan, options, tracker, start)
    except KeyboardInterrupt:
        if tracker.below[1] is None:
            raise
        return "interrupted"
    if reason == "infinite" or (reason == "relaxation" and options.method == "decoupled"):
        return reason
    return "time_limit" if tracker.clock.expired else reason
