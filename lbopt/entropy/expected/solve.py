"""Maximise the entropy of the expected visits."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from lbopt.base import checks
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError, SolverError
from lbopt.base.interrupts import interruptible
from lbopt.certificates.entropy import MaxEntropyOptions
from lbopt.certificates.statuses import Stop
from lbopt.convex import backends
from lbopt.entropy.constraints import Constraint
from lbopt.entropy.expected.incumbent import Incumbent
from lbopt.entropy.expected.linear_systems import fills_in
from lbopt.entropy.expected.methods import conic, newton, smoothed
from lbopt.entropy.expected.options import FINITE, METHODS, read_options
from lbopt.entropy.expected.question import pose
from lbopt.entropy.expected.result import MaxEntropyResult, result_of
from lbopt.mdp.model import MDP, require_model

DEFAULT_TOL = 1e-6
# Below this work per step, Newton's method finishes before the smoothed dual has got going.
QUICK_NEWTON_WORK = 1e7
# Larger programs take a back end more memory than they are worth as a fallback.
MAX_FALLBACK_COLUMNS = 300_000


@interruptible()
def solve_max_entropy(
    mdp: MDP,
    *,
    setting: str = "finite",
    discount: float | None = None,
    objective: str = "states",
    target: Any = None,
    constraints: Sequence[Constraint] = (),
    method: str = "auto",
    solver: str | None = None,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = 60,
) -> MaxEntropyResult:
    """Bracket the greatest entropy of the expected visits, and give a policy for the lower side.

    This is the paper's Equation 1, for which Markov policies suffice (Theorem 3.1).

    Args:
        mdp: The model. Its rewards matter only to a `ReturnConstraint`.
        setting: "finite" averages over the model's horizon. "discounted" and "long-run" ignore it.
        discount: In (0, 1), for the discounted setting.
        objective: The entropy of "states" or of "state-actions", or "kl" for minus the KL
            divergence of the state distribution from `target`.
        target: S probabilities, or a {state: probability} dict.
        constraints: `ReturnConstraint`, `StateConstraint` or `LinearConstraint` objects.
        method: "newton", "smoothed" or "conic". "auto" picks, and falls back.
        solver: A CVXPY solver with exponential cones. It then runs alone.
        tol: The width, in nats, at which the bracket counts as closed.
        time_limit: Seconds, or None. A time-out or Ctrl-C keeps the best bracket.

    Returns:
        The bracket, and a policy that attains its lower side within the constraints.

    Raises:
        OptionError: If no policy meets the constraints, or none has a finite KL divergence.
    """
    clock = Clock(checks.seconds(time_limit))
    asked = read_options(require_model(mdp), setting, discount, objective, target, constraints)
    method, tol = checks.choice("method", method, METHODS), checks.number("tol", tol, above=0)
    if solver is not None and method not in ("auto", "conic"):
        raise OptionError(f'method="{method}" uses no back end. Drop solver= or method=.')
    if solver is not None:
        solver = backends.solver_name(solver, backends.EXPONENTIAL)
    limit = None if math.isinf(clock.limit) else clock.limit
    options = MaxEntropyOptions(**asked, method=method, solver=solver, tol=tol, time_limit=limit)
    with clock.phase("compile"):
        question = pose(mdp, options)
        # If nothing is left, the search for a first policy says so, and how near one gets.
        question = question.narrowed() or question
    best, tried = Incumbent(question, tol, clock), []
    with Stop() as stop, best.progress:
        best.begin()
        for name in _methods(best, method, solver):
            clock.keep_to()
            tried.append(name)
            _run(best, name)
            if best.closed:
                break
        clock.keep_to()
    return result_of(best, options, tuple(tried), stop.reason)


def _methods(best: Incumbent, method: str, solver: str | None) -> Iterator[str]:
    """lbopt's own methods in lower case, and back ends by their CVXPY names."""
    if solver is not None or method in ("newton", "smoothed"):
        yield solver or method
        return
    if method == "auto":
        if best.closed:
            return
        work, finite = newton.step_work(best), best.question.setting == FINITE
        # Where factors fill in, the model is well connected, and first-order steps do well.
        filled = finite or fills_in(len(best.planner.polytope.start), work)
        if work > newton.MAX_WORK:
            yield "smoothed"
            return  # The back ends factorise too.
        swap = filled and work > QUICK_NEWTON_WORK
        yield from ("smoothed", "newton") if swap else ("newton", "smoothed")
        if best.question.process.playable.sum() > MAX_FALLBACK_COLUMNS:
            return
    yield from backends.suitable_solvers(backends.EXPONENTIAL)[: len(backends.PREFERRED)]


def _run(best: Incumbent, name: str) -> None:
    before = best.bracket
    try:
        if name == "smoothed":
            with best.clock.binding():
                smoothed.run(best)
        elif name == "newton":
            newton.run(best)
        else:
            conic.run(best, name)
    except SolverError as error:
        best.warnings.append(f"{name} stopped early. {error}")
    finally:
        if best.bracket != before:
            best.helpers.add(name)
