"""The table of solvers, and the one place that calls `Problem.solve`."""

import math
import warnings
from collections.abc import Callable
from typing import Any

from lbopt.base.errors import SolverError
from lbopt.convex.worker import Worker

LINEAR, SECOND_ORDER, EXPONENTIAL = "linear", "second-order", "exponential"
# Tried in this order when the user names no solver.
PREFERRED = ("CLARABEL", "ECOS", "SCS")

# (accuracy, seconds) -> the solver's own options. Other solvers run with their defaults.
SETTINGS: dict[str, Callable[[float, float], dict[str, Any]]] = {
    "CLARABEL": lambda accuracy, seconds: {
        **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), min(accuracy, 1e-8)),
        "time_limit": seconds,
    },
    "ECOS": lambda accuracy, seconds: {
        **dict.fromkeys(("abstol", "reltol", "feastol"), min(accuracy, 1e-8)),
        "max_iters": 200,
    },
    "SCS": lambda accuracy, seconds: {
        **dict.fromkeys(("eps_abs", "eps_rel"), accuracy),
        "time_limit_secs": seconds if math.isfinite(seconds) else 0,
    },
    "HIGHS": lambda accuracy, seconds: {"time_limit": seconds},
}


def suitable_solvers(cone: str) -> list[str]:
    """The installed solvers that take the cone, the preferred ones first."""
    import cvxpy as cp
    from cvxpy.reductions.solvers.defines import INSTALLED_CONIC_SOLVERS, SOLVER_MAP_CONIC

    needed = {LINEAR: cp.NonNeg, SECOND_ORDER: cp.SOC, EXPONENTIAL: cp.ExpCone}[cone]
    able = [
        s for s in INSTALLED_CONIC_SOLVERS if needed in SOLVER_MAP_CONIC[s].SUPPORTED_CONSTRAINTS
    ]
    return [s for s in PREFERRED if s in able] + sorted(set(able) - {*PREFERRED, "ECOS_BB"})


def solver_name(solver: object, cone: str) -> str:
    """The CVXPY name of a solver given in any letter case, if it can do the job."""
    import cvxpy as cp

    able = suitable_solvers(cone)
    name = solver.upper() if isinstance(solver, str) else None
    if name in able:
        return str(name)
    fault = f"cannot solve {cone} cone programs"
    if name not in cp.installed_solvers():
        fault = "is not installed, or is not a CVXPY solver"
    raise SolverError(
        f"The solver {solver!r} {fault}. Install it or use one of: {', '.join(able)}."
    )


def solve(
    problem: Any,
    solver: str,
    *,
    accuracy: float,
    seconds: float = math.inf,
    worker: Worker | None = None,
) -> str:
    """Return CVXPY's status, or "solver_error". ECOS has no time limit, but a worker can stop it.

    The status is the solver's claim and proves nothing. Unless `has_point(status)`, the
    variables may hold the values of an earlier solve.
    """
    import cvxpy as cp

    options = SETTINGS[solver](accuracy, max(seconds, 1e-3)) if solver in SETTINGS else {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Inaccuracy shows in the certificate.
            if solver == "ECOS" and worker is not None:
                return _solve_stoppably(problem, options, worker)
            problem.solve(solver=solver, warm_start=False, **options)
    except cp.SolverError:
        return "solver_error"
    return str(problem.status)


def _solve_stoppably(problem: Any, options: dict[str, Any], worker: Worker) -> str:
    data, chain, inverse = problem.get_problem_data("ECOS")
    arrays = {key: data[key] for key in ("c", "G", "h", "A", "b", "dims")}
    size = sum(matrix.nnz for matrix in (data["G"], data["A"]) if matrix is not None)
    raw = worker.run(chain.solver.solve_via_data, arrays, False, False, options, size=size)
    if raw is None:
        return "solver_error"
    problem.unpack_results(raw, chain, inverse)
    return str(problem.status)


def has_point(status: str) -> bool:
    """Whether a solve left values, which may still be infeasible or not finite."""
    return status in ("optimal", "optimal_inaccurate", "user_limit")
