"""The expected-visits programs as CVXPY problems, to inspect and extend."""

import math
from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np

from lbopt.base.clock import Clock
from lbopt.base.errors import LimitError
from lbopt.certificates.entropy import MaxEntropyOptions
from lbopt.certificates.statuses import Stop
from lbopt.convex import session
from lbopt.convex.backends import EXPONENTIAL
from lbopt.convex.program import Program
from lbopt.entropy.constraints import Constraint, ReturnConstraint
from lbopt.entropy.expected.incumbent import Incumbent
from lbopt.entropy.expected.methods import conic
from lbopt.entropy.expected.options import DISCOUNTED, FINITE, read_options
from lbopt.entropy.expected.planning import polytope_of
from lbopt.entropy.expected.polytope import Polytope, ones_at
from lbopt.entropy.expected.question import Question, pose
from lbopt.entropy.expected.result import MaxEntropyResult, result_of
from lbopt.entropy.expected.solve import DEFAULT_TOL
from lbopt.mdp.model import MDP, require_model

# CVXPY and the back ends need gigabytes for larger programs.
MAX_VARIABLES = 1_000_000


def compile_max_entropy(
    mdp: MDP,
    *,
    setting: str = "finite",
    discount: float | None = None,
    objective: str = "states",
    target: Any = None,
    constraints: Sequence[Constraint] = (),
) -> Program:
    """The program of `solve_max_entropy`, whose arguments these are.

    Returns:
        A CVXPY problem. Its expressions are `entropy` (the objective), `distribution` (S,),
        `occupancy` (shares of time, (T, S, A) or without a horizon (S, A)) and, with rewards,
        `expected_return`. Its groups are "flow", "shares" and "constraints".

    Raises:
        LimitError: If the occupancy has more than a million entries.
    """
    asked = read_options(require_model(mdp), setting, discount, objective, target, constraints)
    question = pose(mdp, asked)
    polytope = compilable_polytope(question)
    data = conic.Data.of(polytope)
    pieces = conic.Formulation(data)

    def certify(program: Program, solver: str, clock: Clock) -> MaxEntropyResult:
        best = Incumbent(question, DEFAULT_TOL, clock)
        best.solver, best.solver_value = solver, float(program.objective.value)
        best.solver_status = best.claims[solver] = program.last_status
        readings = session.read(pieces.wanted)
        if (guess := None if readings is None else conic.Guess(**readings)) is not None:
            conic.note_point(best, solver, data, guess.point)
        with Stop() as stop:
            best.begin()
            if guess is not None:
                conic.offer(best, guess._replace(multipliers=guess.multipliers / best.factors))
            clock.keep_to()
        limit = None if math.isinf(clock.limit) else clock.limit
        options = MaxEntropyOptions(
            **asked, method="conic", solver=solver, tol=DEFAULT_TOL, time_limit=limit
        )
        return result_of(best, options, (solver,), stop.reason)

    expressions = {"entropy": pieces.entropy, **_expressions(polytope, pieces.point)}
    return Program(
        cp.Maximize(pieces.entropy), pieces.groups, expressions, cone=EXPONENTIAL, certify=certify
    )


def compilable_polytope(question: Question) -> Polytope:
    if math.prod(question.process.shape) > MAX_VARIABLES:
        raise LimitError(
            f"The occupancy has {math.prod(question.process.shape):,} entries; the limit is "
            f"{MAX_VARIABLES:,}. Use lbopt.solve_max_entropy, which needs no conic program."
        )
    return polytope_of(question)


def _expressions(polytope: Polytope, point: Any) -> dict[str, Any]:
    question, process, mdp = polytope.question, polytope.question.process, polytope.question.mdp
    stage, node, action = np.unravel_index(polytope.triples, process.shape)
    columns, size, live = np.arange(len(node)), polytope.balance.shape[1], ~process.ended[node]
    shape = mdp.shape if question.setting == FINITE else mdp.shape[1:]
    flat = (stage * mdp.n_states + node) * mdp.n_actions + action
    played = ones_at(flat[live], columns[live], (math.prod(shape), size)) @ point
    expressions = {
        "distribution": ones_at(process.label[node], columns, (mdp.n_states, size)) @ point,
        "occupancy": cp.reshape(played, shape, order="C"),
    }
    if mdp.has_rewards and (mdp.stationary or question.setting == FINITE):
        steps = 1 / (1 - question.discount) if question.setting == DISCOUNTED else process.horizon
        rewards = ReturnConstraint(at_least=0).coefficients(mdp, process, steps)
        expressions["expected_return"] = polytope.columns(rewards) @ point
    return expressions
