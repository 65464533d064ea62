"""One run of a benchmark, in a process of its own, under limits on time and memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from lbopt.base.errors import LboptError
from lbopt.base.kernel import never_interpret
from lbopt.base.processes import ChildStopped
from lbopt.experiments.isolation import isolated
from lbopt.instances import deep_sea, garnet
from lbopt.mdp.model import MDP
from lbopt.verification.verifier import verify

# Each program's solve, and lbopt's own values of its `method`.
PROGRAMS = {
    "regret": ("lbopt.regret.solve", "solve_lower_bound", ("auto", "policies")),
    "entropy": (
        "lbopt.entropy.expected.solve",
        "solve_max_entropy",
        ("auto", "newton", "smoothed"),
    ),
}
# A run that overstays its limit by this much is ended.
OVERSTAY_SECONDS = 10.0
VERIFY_SECONDS = 60.0
WITHOUT_RESULT = ("memory_limit", "killed", "refused", "crashed")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What one method did on one model. A run that gave no result has only a status.

    `by_lbopt` is true if the method rests on a back end, and lbopt did the work in its place.
    """

    program: str
    model: str
    method: str
    status: str
    lower: float | None = None
    upper: float | None = None
    width: float | None = None  # relative for regret, in nats for entropy
    verified: bool = False
    compile_seconds: float | None = None
    solve_seconds: float | None = None
    peak_megabytes: float | None = None
    solver_status: str | None = None
    solver_value: float | None = None
    error: str | None = None
    by_lbopt: bool = False

    @property
    def closed(self) -> bool:
        return self.verified and self.status == "optimal"

    @property
    def solved(self) -> bool:
        return self.closed and not self.by_lbopt

    @property
    def seconds(self) -> float:
        return (self.compile_seconds or 0.0) + (self.solve_seconds or 0.0)


def run_trial(
    program: str, name: str, mdp: MDP, method: str, options: dict[str, Any], memory_limit: float
) -> tuple[Trial, Any]:
    """The trial, and its result if it has one."""
    options = settings(program, method, options)
    answer, error, peak = isolated(
        partial(_warm_up, program, options),
        partial(_measure, program, mdp, options),
        options["time_limit"] + VERIFY_SECONDS + OVERSTAY_SECONDS,
        memory_limit,
    )
    measured, result = answer or ({"status": str(error)}, None)
    if error is not None and not isinstance(error, ChildStopped):
        status = "refused" if isinstance(error, LboptError) else "crashed"
        measured = {"status": status, "error": f"{type(error).__name__}: {error}"}
    named: dict[str, Any] = {"program": program, "model": name, "method": method}
    return Trial(**named, **measured, peak_megabytes=peak), result


def settings(program: str, method: str, options: dict[str, Any]) -> dict[str, Any]:
    return {**options, "method" if method in PROGRAMS[program][2] else "solver": method}


def solve_of(program: str) -> Callable[..., Any]:
    module, function, _ = PROGRAMS[program]
    return getattr(import_module(module), function)


def _warm_up(program: str, options: dict[str, Any]) -> None:
    """Imports and compiled loops are not the method's time."""
    never_interpret()
    method: dict[str, Any] = {key: options[key] for key in ("method", "solver") if key in options}
    small = [garnet(states=3, horizon=3)]
    if program == "regret" and options.get("method") != "policies":
        small += [deep_sea(size=12), garnet(states=12, actions=3, horizon=6)]
    for mdp in small:
        verify(mdp, solve_of(program)(mdp, **method, tol=0.02, time_limit=None))


def _measure(program: str, mdp: MDP, options: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    result = solve_of(program)(mdp, **options)
    return figures(program, mdp, result), result


def figures(program: str, mdp: MDP, result: Any) -> dict[str, Any]:
    """The fields of a trial that follow from its result, which is verified here."""
    compile_seconds = result.timings.get("compile", 0.0)
    asked = result.options["solver"] is not None or result.options["method"] == "policies"
    return {
        "status": result.status,
        "lower": float(result.lower),
        "upper": float(result.upper),
        "width": float(result.width if program == "regret" else result.upper - result.lower),
        "verified": verify(mdp, result, time_limit=VERIFY_SECONDS).ok,
        "compile_seconds": compile_seconds,
        "solve_seconds": result.timings["total"] - compile_seconds,
        "solver_status": result.solver_status,
        "solver_value": result.solver_value,
        # Back ends go by their CVXPY names, which are in upper case.
        "by_lbopt": asked and not (result.solver or "").isupper(),
    }
