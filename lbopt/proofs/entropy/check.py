"""Check a result of `solve_max_entropy`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.mdp.model import MDP
from lbopt.proofs.entropy import claims
from lbopt.proofs.entropy.deadline import keep_to
from lbopt.proofs.entropy.dual import endless_ceiling, finite_ceiling
from lbopt.proofs.entropy.polytope import endless_polytope
from lbopt.proofs.entropy.question import FINITE, Question, early_value, pose
from lbopt.proofs.verdict import PROVED, REFUTED, Finding


@dataclass(frozen=True, eq=False)
class DualCertificate:
    """`prices` is a reward on cells with a finite horizon, and potentials otherwise."""

    prices: Array
    multipliers: Array
    options: dict[str, Any]
    stop: str  # why the run ended, if the bracket is open
    kind: str = "entropy-dual"
    version: int = 1


def check(mdp: MDP, result: Any, clock: Clock) -> tuple[Finding, Finding]:
    question = pose(mdp, result.options)
    return claims.findings(
        result, lambda: _lower(question, result, clock), lambda: _upper(question, result, clock)
    )


def played_shares(question: Question, occupancy: Array) -> Array:
    """The (T, S, A) or (S, A) shares of the steps at which the episode is still going on."""
    states = question.mdp.n_states
    shares = np.where(question.whole.ended[:states, None], 0.0, occupancy[:, :states])
    return shares if question.setting == FINITE else shares[0]


def _lower(question: Question, result: Any, clock: Clock) -> Finding:
    if result.policy is None:
        if result.lower == -math.inf and result.distribution is None:
            return Finding(PROVED, "the result claims no policy")
        return Finding(REFUTED, "the result has no policy")
    keep_to(clock)
    score = question.score(result.policy)
    if not score.feasible:
        row = question.rows[int(score.slacks.argmin())]
        return Finding(REFUTED, f"the policy breaks the limit on {row.constraint.quantity()}")
    derived = {
        "distribution": question.whole.distribution(score.occupancy),
        "occupancy": played_shares(question, score.occupancy),
    }
    stated = zip(result.constraint_values, question.constraint_values(score.slacks), strict=True)
    scale = max((abs(row.scale) + abs(row.limit) for row in question.rows), default=1.0)
    if not all(claims.close(a / scale, b / scale, score.slack_error) for a, b in stated):
        return Finding(REFUTED, "the constraint values are not the policy's")
    if result.early_steps is not None:
        derived["early_value"] = np.array(early_value(question, result.policy, result.early_steps))
    for name, computed in derived.items():
        if not claims.close(getattr(result, name), computed, score.slack_error):
            return Finding(REFUTED, f"the {name} is not the policy's")
    if (
        question.target is None
        and result.lower == 0
        and score.value <= 4 * claims.MARGIN * score.error
    ):
        return Finding(PROVED, "no entropy is negative")
    return claims.side_finding(result.lower, score.value, score.error, upper=False, by="the policy")


def _upper(question: Question, result: Any, clock: Clock) -> Finding:
    keep_to(clock)
    prices = np.asarray(result.certificate.prices, dtype=np.float64)
    multipliers = np.asarray(result.certificate.multipliers, dtype=np.float64)
    if question.setting == FINITE:
        ceiling = finite_ceiling(question, prices, multipliers)
    else:
        ceiling = endless_ceiling(endless_polytope(question), prices, multipliers)
    return claims.side_finding(result.upper, *ceiling, upper=True, by="the dual certificate")
