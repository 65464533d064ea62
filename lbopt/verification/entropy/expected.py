"""Check a result of `solve_max_entropy`."""

import math
from collections.abc import Iterator
from typing import Any

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.certificates.entropy import MaxEntropyOptions
from lbopt.certificates.fields import floats, indices, real
from lbopt.certificates.statuses import STALLED
from lbopt.certificates.verdict import PROVED, REFUTED, UNCHECKED, Finding
from lbopt.entropy.expected.dual import finite_bound, infinite_bound
from lbopt.entropy.expected.options import FINITE, LONG_RUN, METHODS
from lbopt.entropy.expected.polytope import infinite_polytope
from lbopt.entropy.expected.question import Question, pose
from lbopt.entropy.expected.scores import (
    EARLY_STEPS,
    Score,
    by_constraint,
    early_value,
    played_shares,
    score_of,
)
from lbopt.entropy.sides import MARGIN, DualBound
from lbopt.mdp.model import MDP
from lbopt.verification.entropy import claims, labels
from lbopt.verification.entropy.claims import ARRAY_TOLERANCE, MAX_MARGIN
from lbopt.verification.entropy.labels import require
from lbopt.verification.entropy.policy_fields import check_policy

OF_THE_POLICY = ("distribution", "occupancy", "early_steps", "early_value")
OF_THE_RUN = ("methods", "solver", "solver_status", "solver_value")
# Solvers lower prices by once their rounding. A check allows for half as much, or half again.
CAUTIONS = (0.5, 1.5)


def check(mdp: MDP, result: Any, clock: Clock) -> tuple[Finding, Finding]:
    labels.check_options(result, MaxEntropyOptions)
    names = ("policy", "constraint_values", *OF_THE_POLICY, *OF_THE_RUN)
    labels.require_fields("the result", result, names)
    labels.require_fields("the certificate", result.certificate, ("multipliers",))
    labels.check_run(result, STALLED)
    _check_methods(result)
    question = pose(mdp, result.options)
    lower = claims.guarded(lambda: _lower(question, result, clock))
    return lower, claims.guarded(lambda: _upper(question, result, clock))


def _check_methods(result: Any) -> None:
    """What ran cannot be proved, but it must be something that the options allow."""
    method = checks.choice("method", result.options["method"], METHODS)
    named, ran = result.options["solver"], labels.texts("methods", result.methods)
    require(named is None or isinstance(named, str), "the option solver is no name")
    # Back ends go by their CVXPY names, which are in upper case.
    back_ends = [name for name in ran if name.isupper()]
    allowed = {"auto": ["newton", "smoothed", *back_ends], "conic": back_ends}.get(method, [method])
    require(set(ran) <= set([named] if named else allowed), "the options rule out its methods")
    if not back_ends:
        labels.require_absent(result, OF_THE_RUN[1:], "no back end ran")
        return
    if result.solver is not None:
        require(labels.is_one_of(result.solver, list(ran)), "its solver is not among its methods")
    require(isinstance(result.solver_status, str | None), "solver_status is not a text")
    if result.solver_value is not None:
        real("solver_value", result.solver_value)


def _lower(question: Question, result: Any, clock: Clock) -> Finding:
    if result.policy is None:
        require(result.lower == -math.inf, "the result has no policy")
        labels.require_absent(result, OF_THE_POLICY, "it has no policy")
        floats("constraint_values", result.constraint_values, (0,))
        return Finding(PROVED, "the result claims no policy")
    check_policy(question.unrestricted, result.policy)
    clock.keep_to()
    score = score_of(question, result.policy)
    if math.isinf(score.error):
        return Finding(UNCHECKED, "the policy's chain has moves too rare for floating point")
    for row, reading in zip(question.rows, score.readings, strict=True):
        if reading.broken:
            miss = abs(row.scale * reading.slack)
            amount = f"{miss:.3g}" if miss else "less than a float can hold"
            fault = f"the policy breaks the limit on {row.constraint.quantity()} by {amount}"
            return Finding(REFUTED, f"{fault}; solve again for one that meets it")
    _check_figures(question, result, score)
    if not all(reading.met() for reading in score.readings):
        return Finding(
            UNCHECKED, "rounding leaves it open whether the policy meets the limits", doubt=True
        )
    if question.target is None and result.lower == 0 and score.value <= MAX_MARGIN * score.error:
        return Finding(PROVED, "no entropy is negative")
    spare = 2 * MARGIN * max(score.plain_error - score.error, 0)
    return claims.side_finding(
        result.lower, score.value, score.error, upper=False, by="the policy", spare=spare
    )


def _check_figures(question: Question, result: Any, score: Score) -> None:
    # A result with a coarser evaluation has coarser shares, and says so in its lower side.
    coarser = max(min(score.plain_error, score.value - result.lower) - MARGIN * score.error, 0)
    error = 2 * score.share_error + coarser
    for name, computed in (
        ("distribution", question.unrestricted.distribution(score.occupancy)),
        ("occupancy", played_shares(question, score.occupancy)),
    ):
        claims.require_close(name, getattr(result, name), computed, ARRAY_TOLERANCE + error)
    values, errors = [], []
    for number in by_constraint(question):
        row, reading = question.rows[number], score.readings[number]
        values.append(reading.quantity)
        errors.append(
            ARRAY_TOLERANCE * reading.size
            + error * (reading.size + abs(row.limit))
            + 2 * abs(row.scale) * (reading.allowance + reading.doubt)
        )
    claims.require_close("list of constraint values", result.constraint_values, values, errors)
    if question.setting != LONG_RUN:
        labels.require_absent(result, ("early_steps", "early_value"), "it is not for the long run")
        return
    steps = int(indices("early_steps", result.early_steps, EARLY_STEPS + 1, ()))
    require(steps > 0, "early_steps is 0")
    # The first steps may pass through states where the target is 0, which gives -inf.
    stated, early = (
        real("early_value", result.early_value),
        early_value(question, result.policy, steps),
    )
    require(
        stated == early or abs(stated - early) <= ARRAY_TOLERANCE,
        "the early_value is not the policy's",
    )


def _upper(question: Question, result: Any, clock: Clock) -> Finding:
    prices = floats("prices", result.certificate.prices)
    multipliers = floats("multipliers", result.certificate.multipliers, (len(question.rows),))
    require((multipliers >= 0).all(), "a multiplier is negative")
    findings, by = [], "the dual certificate"
    for bound, spare in _dual_bounds(question, prices, multipliers, clock):
        findings.append(claims.side_finding(result.upper, *bound, upper=True, by=by, spare=spare))
        if findings[-1].verdict == PROVED:
            return findings[-1]
    require(findings, "the prices do not fit the model")
    return findings[0]


def _dual_bounds(
    question: Question, prices: Array, multipliers: Array, clock: Clock
) -> Iterator[tuple[DualBound, float]]:
    """Each true bound that the certificate can stand for, and how much looser it can be stated.

    A compiled program keeps the actions that a limit rules out, and saved results may relax the
    limits by `SAVED_RELAXATION`.
    """
    forms = [(question, False), (question, True)] if question.rows else [(question, False)]
    if (narrow := question.narrowed()) is not None and narrow is not question:
        forms.insert(0, (narrow, False))
    for form, relaxed in forms:
        clock.keep_to()
        if form.setting == FINITE:
            if len(prices) == len(form.log_prior):
                yield finite_bound(form, prices, multipliers, relaxed=relaxed), 0.0
        elif len(prices) == len((polytope := infinite_polytope(form)).start):
            tight, loose = (
                infinite_bound(polytope, prices, multipliers, relaxed=relaxed, caution=caution)
                for caution in CAUTIONS
            )
            yield tight, loose.value - tight.value if math.isfinite(loose.value) else 0.0
