"""The front door of the compiler."""

from functools import partial
from typing import Any

import numpy as np

from lbopt.base import checks
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError
from lbopt.certificates.options import BoundOptions, checked_options, with_model_defaults
from lbopt.certificates.question import pose
from lbopt.convex import session
from lbopt.convex.program import Program
from lbopt.mdp.model import MDP, require_model
from lbopt.regret.compile.assembly import build_program, parts_of
from lbopt.regret.engine import Claim, bracket_bound
from lbopt.regret.result import LowerBound

METHOD_OF_FORM = {
    "occupancy": "auto",
    "policies": "policies",
    "decoupled": "decoupled",
    "generated": "auto",
}


def compile_lower_bound(
    mdp: MDP,
    *,
    form: str = "occupancy",
    alpha: float = 0.0,
    dynamics_constraint: bool = True,
    alternatives: str = "rewards",
    tied: Any = None,
    tie_tol: float | None = None,
    cost: Any = None,
    constraints: Any = None,
    structure: Any = None,
) -> Program:
    """The program of Theorem 1 as a `cvxpy.Problem`, in the user's units.

    `form` is "occupancy"; "policies", the view of Proposition 1; "decoupled"; or "generated". The
    first three are complete, and so for small models. The last is for any size and class: it holds
    the information constraints found so far, and `answer()` adds more. It alone takes `cost`,
    `constraints` and `structure`. The options are those of `solve_lower_bound`.

    The program's expressions are `allocation` (H, S, A) and `regret`, and in the policy view
    `omega` and the constant `policies`, whose rows are flattened (H, S, A) occupancies. Its
    constraint groups are "dynamics", "information" and "cones". The generated form also has the
    expression `cost` and the group "limits", and its allocation is 0 on optimal play.
    """
    options = checked_options(
        require_model(mdp),
        method=METHOD_OF_FORM[checks.choice("form", form, list(METHOD_OF_FORM))],
        alpha=alpha,
        dynamics_constraint=dynamics_constraint,
        alternatives=alternatives,
        tied=tied,
        tie_tol=tie_tol,
        **with_model_defaults(mdp, cost=cost, constraints=constraints, structure=structure),
    )
    question = pose(mdp, options)
    if form == "generated":
        from lbopt.regret.generated.program import GeneratedProgram
        from lbopt.regret.generated.statement import Statement

        with np.errstate(all="ignore"):
            return GeneratedProgram(Statement(question), [])
    if options.cost is not None or options.constraints or options.structure is not None:
        raise OptionError('A cost, limits or a structure need form="generated".')
    return build_program(parts_of(question), partial(_certify, mdp, options), question)


def _certify(
    mdp: MDP, options: BoundOptions, program: Program, solver: str, clock: Clock
) -> LowerBound:
    readings = session.read({"regret": program.regret, "allocation": program.allocation})
    return bracket_bound(mdp, options, clock, Claim.of(solver, program.last_status, readings))
