"""The front door of the regret bound."""

import dataclasses
from typing import Any

from lbopt.base.clock import Clock
from lbopt.certificates.options import checked_options, with_model_defaults
from lbopt.certificates.question import is_quadratic
from lbopt.convex import backends
from lbopt.mdp.model import MDP, require_model
from lbopt.regret.engine import bracket_bound
from lbopt.regret.result import LowerBound


def solve_lower_bound(
    mdp: MDP,
    *,
    alpha: float = 0.0,
    dynamics_constraint: bool = True,
    alternatives: str = "rewards",
    tied: Any = None,
    method: str = "auto",
    solver: str | None = None,
    tol: float = 1e-4,
    time_limit: float | None = 60,
    tie_tol: float | None = None,
    cost: Any = None,
    constraints: Any = None,
    structure: Any = None,
) -> LowerBound:
    """Bracket v*, the regret per log K that every α-uniformly good learner pays on the model.

    Args:
        alpha: The learner's regret is O(K^alpha) on every model of the class.
        dynamics_constraint: Whether exploration must be a flow through the model.
        alternatives: What the learner does not know: "rewards"; also the transition
            probabilities ("same-support"); or also which transitions exist ("all").
        tied: The triples known to share a mean: "stages" (each pair, across stages), "states"
            (each stage's action, across states), or an (S, A) or (H, S, A) array of labels.
            With unknown transitions it must be "stages", and ties each pair's transitions too.
        method: "auto"; "policies", the paper's form with every policy listed; or "decoupled".
        solver: A CVXPY solver's name. None chooses a method, and falls back if it stalls.
        tol: Stop when upper - lower <= tol * upper.
        time_limit: Seconds, or None. A time-out or Ctrl-C keeps the best bracket so far.
        tie_tol: Gaps up to this, in reward units, are ties. The default follows from the size
            of the values and the precision of the input.
        cost: Bound the total of this (S, A) or (H, S, A) cost, and not the regret. It must be at
            least 0, and 0 on optimal play. "regret" overrides a cost that the model carries.
        constraints: A list of `VisitLimit`. The bound is for the learners that keep them.
        structure: What the learner knows of the means: `Linear`, `Lipschitz` or `Polyhedral`.

    The last three default to the model's `bound_options`.
    """
    options = checked_options(
        require_model(mdp),
        alpha=alpha,
        dynamics_constraint=dynamics_constraint,
        alternatives=alternatives,
        tied=tied,
        method=method,
        solver=solver,
        tol=tol,
        time_limit=time_limit,
        tie_tol=tie_tol,
        **with_model_defaults(mdp, cost=cost, constraints=constraints, structure=structure),
    )
    clock = Clock(options.time_limit)
    if solver is not None:
        cone = backends.SECOND_ORDER if is_quadratic(mdp, options) else backends.LINEAR
        options = dataclasses.replace(options, solver=backends.solver_name(solver, cone))
    if options.method == "policies":
        from lbopt.regret.compile.policies import solve_policy_form

        return solve_policy_form(mdp, options, clock)
    if options.constraints:
        from lbopt.regret.limited.run import bracket_limited

        return bracket_limited(mdp, options, clock)
    return bracket_bound(mdp, options, clock)
