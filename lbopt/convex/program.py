"""A compiled program that users inspect, extend and solve."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError, SolverError
from lbopt.convex import backends, statuses
from lbopt.convex.worker import Worker

ACCURACY = 1e-8


@dataclass(frozen=True, eq=False, repr=False)
class UncertifiedSolution:
    """What a solver claims about a program. None of it has been checked, but for `feasible`.

    `value` is NaN unless the solver claims an optimum. So are the `values` of a solver that
    stopped at a limit, whose last point need not be feasible.

    Attributes:
        feasible: From a generated program, a `LowerBound` whose upper side is the allocation in
            `values`. That much is proved, and `verify` checks it. Otherwise None.
    """

    value: float
    solver: str
    solver_status: str
    values: dict[str, Array]
    status: str = "uncertified"
    certificate: None = None
    feasible: Any = None
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        value = "no value" if math.isnan(self.value) else f"{self.value:.9g}"
        text = f"uncertified: {self.solver} reports {value} ({self.solver_status})"
        text += "" if self.feasible is None else "; its allocation is proved to suffice"
        return "\n".join([text, *(f"warning: {note}" for note in self.warnings)])


class Program(cp.Problem):
    """A `cvxpy.Problem` with names, as `compile_lower_bound` and `compile_max_entropy` give it.

    Attributes:
        expressions: The quantities of the program by name, in the user's units. They are
            attributes too, as in `program.allocation`.
        groups: The constraints by name, each group a list.
    """

    def __init__(
        self,
        objective: Any,
        groups: dict[str, list[Any]],
        expressions: dict[str, Any],
        *,
        cone: str,
        unit: float = 1.0,
        certify: Callable[["Program", str, Clock], Any] | None = None,
        caution: Callable[[Any], str | None] | None = None,
    ) -> None:
        super().__init__(objective, [c for group in groups.values() for c in group])
        self.groups, self.expressions = groups, expressions
        self.last_status = "unsolved"
        self._cone, self._unit, self._certify = cone, unit, certify
        self._caution = (
            caution  # gives a warning on an added constraint or objective, if it needs one
        )
        self._notes: tuple[str, ...] = ()

    def __getattr__(self, name: str) -> Any:
        if name in self.__dict__.get("expressions", ()):
            return self.expressions[name]
        raise AttributeError(f"The program has no {name!r}. See program.expressions.")

    def extend(self, *constraints: Any, objective: Any = None) -> "Program":
        """A new program with more constraints, or another objective. Its answer is uncertified."""
        added = listed_constraints(constraints)
        items = [*added, *([objective] if isinstance(objective, cp.Minimize | cp.Maximize) else [])]
        notes = [note for item in items if self._caution and (note := self._caution(item))][:1]
        for note in notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        extended = Program(
            self.objective if objective is None else objective,
            {**self.groups, "added": self.groups.get("added", []) + added},
            self.expressions,
            cone=self._cone,
            unit=self._unit if objective is None else 1.0,
            caution=self._caution,
        )
        extended._notes = self._notes or tuple(notes)
        return extended

    def solve_scaled(self, solver: str, seconds: float, worker: Worker | None = None) -> str:
        """Solve with an objective near 1, since solvers' tolerances are absolute."""
        self.last_status = backends.solve(
            normalised(self), solver, accuracy=ACCURACY, seconds=seconds, worker=worker
        )
        return self.last_status

    def answer(self, *, solver: str | None = None, time_limit: float | None = 60) -> Any:
        """Solve, and return a certified result, or an `UncertifiedSolution` if it was changed.

        CVXPY's own `solve` works too, and returns the solver's unchecked number.
        """
        clock = Clock(checks.seconds(time_limit))
        names = backends.suitable_solvers(self._cone)[:3]
        if solver is not None:
            names = [backends.solver_name(solver, self._cone)]
        failures = []
        for name in names:
            with clock.phase("solve"), Worker(clock) as worker:
                status = self.solve_scaled(name, clock.remaining, worker)
            if backends.has_point(status) and self._certify is not None:
                return self._certify(self, name, clock)
            failed = status.startswith(statuses.SOLVER_ERROR) or status == "time_limit"
            if not failed and self._certify is None:
                return replace(self._claim(name, status), warnings=self._notes)
            if clock.expired:
                raise SolverError(f"{name} gave no answer in {clock.limit:g} s. Raise time_limit.")
            failures.append(f"{name} gave no answer ({status}).")
        raise SolverError(f"{' '.join(failures)} Try another solver.")

    def _claim(self, solver: str, status: str) -> UncertifiedSolution:
        if not backends.has_point(status):
            return UncertifiedSolution(math.nan, solver, status, {})
        value = float(self.objective.value) if statuses.converged(status) else math.nan
        usable = math.isfinite(value)
        values = {
            key: item.value if usable or item.is_constant() else np.full(item.shape, math.nan)
            for key, item in self.expressions.items()
        }
        return UncertifiedSolution(value if usable else math.nan, solver, status, values)


def listed_constraints(given: tuple[Any, ...]) -> list[Any]:
    listed = [c for item in given for c in (item if isinstance(item, list) else [item])]
    if not all(isinstance(c, cp.Constraint) for c in listed):
        raise OptionError("extend takes CVXPY constraints, such as program.regret <= 10.")
    return listed


def normalised(program: Program) -> cp.Problem:
    """The same problem, with an objective near 1."""
    return cp.Problem(program.objective * (1 / program._unit), program.constraints)
