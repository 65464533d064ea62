"""Whose work a bracket is: a back end's, or lbopt's own.

lbopt repairs any start and goes on from it, so a true bracket says nothing of a back end's answer.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.bracket import Bracket
from lbopt.base.clock import GRACE_SECONDS, Clock
from lbopt.certificates.question import Question
from lbopt.certificates.statuses import CUT_SHORT, INTERRUPTED, SOLVER_FAILED, Stop
from lbopt.mdp.model import MDP
from lbopt.regret.completion import complete_flow
from lbopt.regret.tracker import Tracker

OWN_METHODS = {"newton": "lbopt's Newton method", "interior": "lbopt's interior-point method"}
# A point's cost may miss the bracket by this part, or by `tol` if that is more.
COST_SLACK = 1e-4
# Its information and its flow may miss by this many times as much: a cheap root's miss is harmless.
LOOSER = 10
# The program takes what is free to observe as known. This many times the most visits stand for it.
ENDLESS = 1e12


class Claim(NamedTuple):
    """A back end's answer to a compiled program, from which a run can start."""

    solver: str
    status: str
    value: float | None
    allocation: Array | None

    @classmethod
    def of(cls, solver: str, status: str, readings: dict[str, Array] | None) -> "Claim":
        if readings is None:
            return cls(solver, status, None, None)
        return cls(solver, status, float(readings["regret"]), np.maximum(readings["allocation"], 0))


class Credit(NamedTuple):
    """The fields of a result that say who did the work, and what the back end claimed."""

    solver: str | None
    status: str | None
    value: float | None
    warnings: tuple[str, ...] = ()


def credit_for(
    question: Question, tracker: Tracker, claim: Claim | None, bracket: Bracket, reason: str
) -> Credit:
    """`bracket` is the certified one, and `reason` is why the run ended."""
    if claim is None:
        return _for_masters(tracker, 1 - question.options.alpha, reason)
    if (fault := _fault(question, claim, bracket, tracker.clock, reason)) is None:
        return Credit(claim.solver, claim.status, claim.value)
    ran = [name for name in (*tracker.helpers, tracker.solver) if name in OWN_METHODS]
    author = next(reversed(ran or tracker.helpers), None)
    return Credit(author, claim.status, claim.value, (_warning(claim.solver, fault, author),))


def _for_masters(tracker: Tracker, scale: float, reason: str) -> Credit:
    """A back end on the cutting planes' programs must have narrowed the bracket to be named."""
    solver, status = tracker.solver, tracker.solver_status
    value = tracker.solver_value and tracker.solver_value * scale
    if solver is None or solver in OWN_METHODS:
        return Credit(solver, status, value)
    fault = f"did not narrow the bracket ({status})"
    if tracker.residual is None:
        fault = f"gave no answer ({status})"
    elif not tracker.sound:
        fault = f"gave a point that misses its program by {tracker.residual:.2g} ({status})"
    if solver in tracker.helpers:
        notes = (f"{solver} gave no answer ({status}).",) if reason == SOLVER_FAILED else ()
        return Credit(solver, status, value, notes)
    author = next(reversed(tracker.helpers), None)
    if status is None:  # It was stopped before its first reply.
        return Credit(author, status, value)
    return Credit(author, status, value, (_warning(solver, fault, author),))


def _warning(solver: str, fault: str, author: str | None) -> str:
    if author is None:
        return f"{solver} {fault}. The bracket is lbopt's own, from closed forms and repair alone."
    work = OWN_METHODS.get(author, f"lbopt's cutting planes, with {author} on their programs")
    return f"{solver} {fault}. The bracket is the work of {work}."


def _fault(
    question: Question, claim: Claim, bracket: Bracket, clock: Clock, reason: str
) -> str | None:
    """Why the back end's own point does not carry the answer, if it does not."""
    if claim.allocation is None or claim.value is None:
        return f"gave no answer ({claim.status})"
    options, point = question.options, claim.allocation
    slack, faults = max(COST_SLACK, options.tol), []
    if options.method == "decoupled":
        bracket = Bracket(bracket.lower, bracket.lower)  # That program's value is the lower side.
    costs, held = [question.cost(point), claim.value], None
    if options.dynamics_constraint and (lost := _imbalance(question.mdp, point)) > LOOSER * slack:
        faults.append(f"is not a flow (off by {lost:.2g} of a stage's visits)")
    allowed = Clock(0 if reason == INTERRUPTED else clock.remaining + GRACE_SECONDS)
    with Stop(), np.errstate(all="ignore"), clock.phase("judge"):
        allowed.keep_to()
        if options.dynamics_constraint and not faults:
            # The optimal support's visits can dwarf a break elsewhere, which playing it out shows.
            point = np.where(question.plan.support, 0.0, point)
            complete_flow(question, point, allowed)
            costs.append(question.cost(point))
        held = _information(question, point, slack, allowed)
    if held is not None and held < 1 - LOOSER * slack:
        faults.insert(0, f"holds {held:.4g} of the information needed")
    # A bound of 0 has no size of its own.
    margin = slack * (abs(bracket.lower) or float(question.costs.max()))
    for cost in costs:
        if not bracket.lower - margin <= cost <= bracket.upper + margin:
            side = "below" if cost < bracket.lower else "above"
            faults.insert(0, f"costs {cost:.7g}, {side} the bracket")
            break
    if not faults and held is None:
        faults.append("could not be checked before the run was stopped")
    said = f"reported {claim.value:.7g} ({claim.status})"
    return f"{said}, but its point {', and '.join(faults)}" if faults else None


def _imbalance(mdp: MDP, point: Array) -> float:
    """The greatest part of a stage's visits by which its inflows and outflows differ."""
    worst = 0.0
    for stage in range(1, mdp.horizon):
        inflow = mdp.moves(stage - 1).T @ point[stage - 1].ravel()
        playing = mdp.available[stage].any(axis=1)
        outflow = point[stage].sum(axis=1)
        total = max(point[stage - 1].sum(), outflow.sum(), math.ulp(0))
        worst = max(worst, float(abs(inflow - outflow)[playing].sum() / total))
    return worst


def _information(question: Question, point: Array, slack: float, clock: Clock) -> float | None:
    """The most that the point can hold, as a part of 1 - α. None if time ran out on it."""
    # Loaded only now, so that a closed form does not pay for importing the search.
    from lbopt.regret.information import bracket_information, local_complexity

    mdp, options, needed = question.mdp, question.options, 1 - question.options.alpha
    asked: dict[str, Any] = {"alternatives": options.alternatives, "tie_tol": options.tie_tol}
    if options.method == "decoupled":
        costs = local_complexity(mdp, **asked)
        roots = question.plan.roots & np.isfinite(costs)
        return float((costs[roots] * point[roots]).min(initial=math.inf)) / needed
    paid = np.where(question.free, 0.0, point)
    visits = np.where(question.free, ENDLESS * max(paid.max(), 1.0), paid)
    visits = np.minimum(visits, np.finfo(float).max)
    found = bracket_information(
        replace(question, options=replace(options, tol=min(slack, 0.5))), visits, clock
    )
    undecided = found.lower < needed * (1 - LOOSER * slack) <= found.upper
    return None if undecided and found.status in CUT_SHORT else found.upper / needed
