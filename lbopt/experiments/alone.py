"""One back end alone on a complete program: nothing of lbopt repairs or improves its answer."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from lbopt.base.clock import GRACE_SECONDS, Clock
from lbopt.base.errors import LboptError, LimitError
from lbopt.base.kernel import never_interpret
from lbopt.base.processes import ChildStopped
from lbopt.convex import backends, statuses
from lbopt.experiments.isolation import KILLED, isolated
from lbopt.instances import binary_tree
from lbopt.mdp.model import MDP

SCALED, UNSCALED = FORMS = ("scaled", "unscaled")
TIME_LIMIT, TOO_LARGE, NO_PROGRAM = "time_limit", "too_large", "no_program"


@dataclass(frozen=True, kw_only=True)
class BackEndRun:
    """What a back end claimed. `value` is None unless it reported a finite optimum in time."""

    program: str
    model: str
    solver: str
    form: str
    status: str
    value: float | None = None
    compile_seconds: float | None = None
    solve_seconds: float | None = None
    peak_megabytes: float | None = None
    error: str | None = None


def run_alone(
    program: str, name: str, mdp: MDP, solver: str, form: str, seconds: float, memory_limit: float
) -> BackEndRun:
    job = partial(_measure, program, mdp, solver, form, seconds)
    warm_up = partial(_warm_up, program, solver, form)
    measured, error, peak = isolated(warm_up, job, seconds + GRACE_SECONDS, memory_limit)
    if isinstance(error, ChildStopped):
        measured = {"status": TIME_LIMIT if str(error) == KILLED else str(error)}
    elif error is not None:
        status = NO_PROGRAM if isinstance(error, LboptError) else "crashed"
        status = TOO_LARGE if isinstance(error, LimitError) else status
        measured = {"status": status, "error": f"{type(error).__name__}: {error}"}
    named: dict[str, Any] = {"program": program, "model": name, "solver": solver, "form": form}
    return BackEndRun(**named, **measured, peak_megabytes=peak)


def _warm_up(program: str, solver: str, form: str) -> None:
    """Imports and compiled loops are not the back end's time."""
    never_interpret()
    _measure(program, binary_tree(depth=2, epsilon=1), solver, form, math.inf)


def _measure(program: str, mdp: MDP, solver: str, form: str, seconds: float) -> dict[str, Any]:
    from lbopt.convex.program import ACCURACY

    clock = Clock(seconds)
    problem, unit = (_regret if program == "regret" else _entropy)(mdp, form)
    built = clock.elapsed
    status = backends.solve(problem, solver, accuracy=ACCURACY, seconds=clock.remaining)
    compiling = built + (problem.compilation_time or 0.0)
    times = {"compile_seconds": compiling, "solve_seconds": max(clock.elapsed - compiling, 0.0)}
    if clock.expired:
        return {"status": TIME_LIMIT, **times}
    value = unit * float(problem.solution.opt_val) if statuses.converged(status) else math.nan
    return {"status": status, "value": value if math.isfinite(value) else None, **times}


def _regret(mdp: MDP, form: str) -> tuple[Any, float]:
    """The problem, and the unit of its objective."""
    import cvxpy as cp

    from lbopt.certificates.options import checked_options
    from lbopt.certificates.question import pose
    from lbopt.convex.program import normalised
    from lbopt.regret.compile.compiler import compile_lower_bound
    from lbopt.regret.compile.terms import list_terms
    from lbopt.regret.program import theorem_1

    if form == SCALED:
        program = compile_lower_bound(mdp)
        return normalised(program), program._unit
    terms = list_terms(pose(mdp, checked_options(mdp))).terms
    stated = theorem_1(terms)
    constraints = [item for group in stated.groups.values() for item in group]
    return cp.Problem(cp.Minimize(stated.objective), constraints), 1.0


def _entropy(mdp: MDP, form: str) -> tuple[Any, float]:
    """lbopt's variables are shares of all the time, and the paper's a distribution at each step."""
    from lbopt.entropy.expected.compile import compilable_polytope
    from lbopt.entropy.expected.methods import conic
    from lbopt.entropy.expected.options import FINITE, read_options
    from lbopt.entropy.expected.question import pose

    question = pose(mdp, read_options(mdp, FINITE, None, "states", None, ()))
    data, steps = conic.Data.of(compilable_polytope(question)), question.process.horizon
    if form == UNSCALED:
        data = data._replace(start=data.start * steps, cell_sums=data.cell_sums / steps)
    return conic.build(data)[0], 1.0
