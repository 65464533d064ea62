"""Solve a generated program: for a bracket if it is affine, and else for a feasible allocation."""

import math
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from lbopt.base.arrays import Array, frozen
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError, SolverError
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import no_witnesses
from lbopt.certificates.statuses import INFINITE, INTERRUPTED, STALLED, Stop
from lbopt.convex import backends, statuses
from lbopt.convex.program import Program, UncertifiedSolution
from lbopt.convex.worker import Worker
from lbopt.regret.completion import complete_flow
from lbopt.regret.credit import OWN_METHODS
from lbopt.regret.engine import bracket_bound
from lbopt.regret.feasibility import SAFETY, cover, least_information, scaled_to_suffice
from lbopt.regret.generated.statement import Statement
from lbopt.regret.limited.run import LimitedRun
from lbopt.regret.result import LowerBound

# One solve by a back end may take this part of the time that is left.
SOLVER_PART = 0.25
# The back end's last claim agrees with the bracket within this many times `tol`.
AGREEMENT = 10
# Visits that miss their cuts get so many rounds at one margin, which then grows by this factor.
ROUNDS_PER_MARGIN, MARGIN_GROWTH, LARGEST_MARGIN = 6, 3.0, 100.0
UNPROVED = (
    "The allocation was not proved to rule out every alternative. The value is only that of the "
    "constraints found so far."
)


def _solve(program: Program, names: list[str], clock: Clock, part: float) -> tuple[str, str]:
    """The first back end that does not fail, and its status."""
    for name in names:
        allowed = Clock(part * clock.remaining)
        with clock.phase("solve"), Worker(allowed) as worker:
            status = program.solve_scaled(name, allowed.remaining, worker)
        if not status.startswith(statuses.SOLVER_ERROR):
            break
    return name, status


def certified_answer(
    program: Any, statement: Statement, options: BoundOptions, names: list[str], clock: Clock
) -> LowerBound:
    """lbopt's own method finds the cuts and proves the sides. Then the back end has its turn."""
    question = pose(statement.question.mdp, options)
    if options.constraints:
        run = LimitedRun(question, clock)
        adviser = _Adviser(statement, run, names, clock)
        result, certificates = run.result(run.close(adviser.advise)), list(run.certificates)
    elif question.bounded_below:
        result = bracket_bound(question.mdp, options, clock)
        certificates = [result.certificate]
    else:
        raise OptionError("The objective has no lower limit. Add a constraint that gives one.")
    name, status, value = None, None, None
    with Stop():
        for certificate in certificates:
            statement.cuts.absorb(certificate)
        program.restate()
        if result.status != INTERRUPTED and not clock.expired:
            name, status = _solve(program, names, clock, 1.0)
            value = float(program.objective.value) if backends.has_point(status) else None
    if result.allocation is not None:
        statement.hold(result.allocation)
    notes = _disagreement(result, name, status, value)
    return replace(
        result,
        solver_status=status,
        solver_value=value,
        warnings=(*notes, *result.warnings),
        timings=clock.timings(),
    )


def _disagreement(
    result: LowerBound, name: str | None, status: str | None, value: float | None
) -> list[str]:
    if name is None or result.status == INFINITE:
        return []
    margin = AGREEMENT * result.options.tol * abs(result.lower)
    if value is not None and result.lower - margin - 1e-9 <= value <= result.upper + margin + 1e-9:
        return []
    said = f"gave no answer ({status})" if value is None else f"reported {value:.7g} ({status})"
    work = OWN_METHODS.get(result.solver or "", "lbopt's own method")
    return [f"On the constraints found, {name} {said}. The bracket is the work of {work}."]


class _Adviser:
    """With several limits, a back end's multipliers are far better than a mixture's."""

    def __init__(
        self, statement: Statement, run: LimitedRun, names: list[str], clock: Clock
    ) -> None:
        self._statement, self._run, self._names, self._clock = statement, run, names, clock
        self._useful = len(run.limits.at_most) > 1

    def advise(self) -> None:
        statement, run, limits = self._statement, self._run, self._run.limits
        if not self._useful:
            return
        for certificate in run.certificates:
            statement.cuts.absorb(certificate)
        run.certificates.clear()
        costs, (rows, factors) = (
            run.question.objective.ravel() @ statement.scatter,
            statement.limit_rows(limits),
        )
        unit, margin = (
            float(np.abs(costs).sum()) or 1.0,
            min(run.best.bracket.width, 1.0) / AGREEMENT,
        )
        groups = statement.groups(margin) | {"limits": rows}
        program = Program(
            cp.Minimize(costs @ statement.eta), groups, {}, cone=statement.cone, unit=unit
        )
        status = _solve(program, self._names, self._clock, SOLVER_PART)[1]
        if not statuses.converged(status):
            self._useful = "infeasible" in status
            return
        multipliers = np.maximum(rows[0].dual_value, 0)
        multipliers[limits.equal] -= np.maximum(rows[-1].dual_value, 0)[
            : np.count_nonzero(limits.equal)
        ]
        visits, alpha = statement.visits(), run.question.options.alpha
        statement.cuts.separate(visits / (1 - alpha), self._clock)
        proved = scaled_to_suffice(statement.question, visits, max(margin / 2, 1e-7), self._clock)
        if proved is not None:
            run.take(proved)
        if not run.finished:
            run.solve_at(multipliers * factors * unit)


def feasible_answer(
    program: Any, statement: Statement, options: BoundOptions, names: list[str], clock: Clock
) -> UncertifiedSolution:
    """Ask the back end for a little more than the cuts need, until its own point is proved."""
    question, needed = replace(statement.question, options=options), 1 - options.alpha
    margin, rounds, claim, feasible = options.tol, 0, None, None
    with Stop(), np.errstate(all="ignore"):
        while feasible is None and margin < LARGEST_MARGIN:
            program.restate(margin)
            name, status = _solve(program, names, clock, 1.0)
            if not statuses.converged(status):
                claim = (
                    claim if claim and "infeasible" not in status else program._claim(name, status)
                )
                break
            claim, visits = program._claim(name, status), statement.visits()
            if options.dynamics_constraint:
                complete_flow(question, visits, clock)
            statement.cuts.separate(visits / needed, clock)
            if statement.cuts.least(visits) >= needed:
                feasible = _proved(question, visits, margin, clock)
            rounds += 1
            margin *= MARGIN_GROWTH if feasible is None and rounds % ROUNDS_PER_MARGIN == 0 else 1
            clock.keep_to()
    if claim is None:
        raise SolverError(f"No back end gave an answer in {clock.limit:g} s. Raise time_limit.")
    if feasible is None:
        return replace(claim, warnings=(UNPROVED,) if math.isfinite(claim.value) else ())
    note = f"The value is the solver's claim, with a margin of {margin:.2g} on the information."
    return replace(
        claim,
        values=claim.values | {"allocation": feasible.allocation},
        feasible=feasible,
        warnings=(note,),
    )


def _proved(question: Question, visits: Array, margin: float, clock: Clock) -> LowerBound | None:
    """The visits as the upper side of the plain bound, so that `verify` can check them."""
    plain = pose(question.mdp, replace(question.options, cost=None, constraints=()))
    outside = np.where(plain.plan.support, 0.0, visits)
    if least_information(plain, outside, margin / 4, clock) < SAFETY * (1 - plain.options.alpha):
        return None
    covered, proof = cover(plain, outside, clock)
    if not covered:
        return None
    return LowerBound(
        lower=0.0,
        upper=plain.cost(visits) * SAFETY,
        status=STALLED,
        allocation=frozen(visits),
        certificate=proof or no_witnesses(plain.plan.tie_tol),
        mdp=plain.mdp,
        options=plain.options,
    )
