"""A program that adds information constraints as it is solved."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lbopt.base import checks
from lbopt.base.arrays import frozen
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError
from lbopt.certificates.costs import require_off_support
from lbopt.certificates.limits import limits_of
from lbopt.certificates.options import BoundOptions
from lbopt.convex import backends
from lbopt.convex.extensions import affine_form, affine_rows, counted_entry
from lbopt.convex.program import Program, listed_constraints
from lbopt.mdp.modelling import AffineLimits
from lbopt.regret.generated.answers import certified_answer, feasible_answer
from lbopt.regret.generated.statement import Statement

KEPT = ("_statement", "_added", "_own_objective", "_expressions")


class GeneratedProgram(Program):
    """Until `answer()` has added the constraints that matter, it is only a relaxation."""

    def __init__(self, statement: Statement, added: list[Any], objective: Any = None) -> None:
        self._statement, self._added, self._own_objective = statement, added, objective
        self._expressions = statement.expressions()
        self.restate()

    def restate(self, margin: float = 0.0) -> None:
        """State the constraints found so far, asking for this part more than they need."""
        statement, expressions = self._statement, self._expressions
        groups = statement.groups(margin) | {
            "limits": statement.limit_rows(limits_of(statement.question))[0]
        }
        objective = self._own_objective or cp.Minimize(expressions["cost"])
        form = affine_form(objective.expr, statement.eta)
        unit = float(abs(form[0]).sum()) if form else 1.0
        groups |= {"added": self._added} if self._added else {}
        # CVXPY keeps what it has worked out about a problem, such as its variables, on the object.
        self.__dict__ = {name: vars(self)[name] for name in KEPT}
        super().__init__(objective, groups, expressions, cone=statement.cone, unit=unit or 1.0)

    def extend(self, *constraints: Any, objective: Any = None) -> "GeneratedProgram":
        """A new program with more constraints, or another objective, on the visits outside O*."""
        added, statement = listed_constraints(constraints), self._statement
        if not (objective is None or isinstance(objective, cp.Minimize | cp.Maximize)):
            raise OptionError("objective must be cvxpy.Minimize(...) or cvxpy.Maximize(...).")
        for item in [*added, *([objective] if objective else [])]:
            if (entry := counted_entry(item, statement.eta, statement.optimal)) is not None:
                mdp = statement.question.mdp
                wrong = np.arange(mdp.rewards.size).reshape(mdp.shape) == statement.triples[entry]
                require_off_support(
                    mdp, "The objective" if item is objective else "A constraint", wrong
                )
        return GeneratedProgram(statement, self._added + added, objective or self._own_objective)

    def answer(
        self, *, solver: str | None = None, time_limit: float | None = 60, tol: float = 1e-4
    ) -> Any:
        """Add constraints until the bracket closes to `tol`, and return it as a `LowerBound`.

        That needs affine constraints on the allocation alone, and a linear objective to minimise.
        Otherwise it gives an `UncertifiedSolution`, whose allocation is proved feasible.
        """
        clock = Clock(checks.seconds(time_limit))
        if not self.is_dcp():
            raise OptionError("The extended program is not convex by CVXPY's rules.")
        names = backends.suitable_solvers(self._cone)[:3]
        if solver is not None:
            names = [backends.solver_name(solver, self._cone)]
        tol = checks.number("tol", tol, above=0, below=1)
        options = replace(self._statement.question.options, tol=tol, time_limit=clock.limit)
        if (affine := self._as_options(options)) is None:
            return feasible_answer(self, self._statement, options, names, clock)
        return certified_answer(self, self._statement, affine, names, clock)

    def _as_options(self, options: BoundOptions) -> BoundOptions | None:
        """The additions as a cost and limits, if they are such."""
        statement = self._statement
        unscale = sparse.diags_array(statement.units**-2.0) @ statement.scatter.T
        if self._own_objective is not None:
            form = affine_form(self._own_objective.expr, statement.eta)
            if form is None or form[1].any() or not isinstance(self._own_objective, cp.Minimize):
                return None
            cost = (form[0] @ unscale).toarray().reshape(statement.question.mdp.shape)
            options = replace(options, cost=frozen(cost))
        forms = [affine_rows(constraint, statement.eta) for constraint in self._added]
        if not (known := [form for form in forms if form is not None]):
            return None if forms else options
        if len(known) < len(forms):
            return None
        bounds = np.concatenate([bound for _, bound, _ in known])
        equal = np.concatenate([np.full(len(bound), equal) for _, bound, equal in known])
        rows, kept = (
            sparse.vstack([rows for rows, _, _ in known], format="csr") @ unscale,
            np.flatnonzero(bounds != np.inf),
        )
        limits = AffineLimits(rows[kept], bounds[kept], equal[kept])
        return replace(options, constraints=(*options.constraints, limits))
