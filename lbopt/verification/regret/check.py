"""Check a regret bound, whichever certificate it carries."""

import math
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock, OutOfTime
from lbopt.certificates.fields import floats, real
from lbopt.certificates.limits import limits_of, priced
from lbopt.certificates.options import BoundOptions, checked_options
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import LimitCertificate
from lbopt.certificates.statuses import INFINITE, LOCAL, MEANINGS, OPTIMAL, RELAXATION
from lbopt.certificates.verdict import PROVED, REFUTED, UNCHECKED, Finding, Malformed, Undecided
from lbopt.mdp.model import MDP
from lbopt.mdp.modelling import Linear
from lbopt.verification.regret.allocation import ROUNDING, allocation_fault, broken_limits
from lbopt.verification.regret.excursions import ExcursionCheck
from lbopt.verification.regret.leaks import LeakCheck
from lbopt.verification.regret.structures import LinearCheck, PolyhedralCheck
from lbopt.verification.regret.witnesses import WitnessCheck

TIME_RAN_OUT = Finding(UNCHECKED, "time ran out; raise time_limit")
AT_THE_EDGE = Finding(UNCHECKED, "so near a limit, rounding leaves that side open", doubt=True)
# Limits magnify an error, up to a jump to infinity. So under them a side must keep this part of
# the margin that the solver leaves for rounding.
KEPT_MARGIN = 0.5


class Method(Protocol):
    """The check of one kind of certificate, at alpha = 0. Both parts may raise OutOfTime."""

    @property
    def certificate_class(self) -> type: ...

    def supported_bound(self, certificate: Any, claim: float) -> float: ...

    def check_information(self, allocation: Array, certificate: Any = None) -> Finding: ...


METHODS: dict[str, Any] = {
    "regret-excursions": ExcursionCheck,
    "regret-witnesses": WitnessCheck,
    "regret-leak": LeakCheck,
    "regret-linear": LinearCheck,
    "regret-polyhedral": PolyhedralCheck,
}


def check(mdp: MDP, result: Any, clock: Clock) -> tuple[Finding, Finding]:
    outer = result.certificate
    if (limited := outer.kind == "regret-limits") and not isinstance(outer, LimitCertificate):
        raise Malformed("its certificate is not of the kind 'regret-limits'")
    certificate = outer.priced if limited else outer
    kind = METHODS.get(getattr(certificate, "kind", ""))
    if (
        kind is None
        or not isinstance(certificate, kind.certificate_class)
        or certificate.version != 1
    ):
        raise Malformed(f"its certificate is not of the kind {outer.kind!r}")
    options = options_of(mdp, result)
    if fault := _status_fault(options, result):
        return Finding(REFUTED, fault), Finding(REFUTED, fault)
    lower, upper = TIME_RAN_OUT, TIME_RAN_OUT
    if result.upper == math.inf:
        upper = Finding(PROVED, "no finite upper side is claimed")
        if result.lower == 0 and (options.cost is None or (options.cost >= 0).all()):
            return Finding(PROVED, "no regret is negative"), upper
    with suppress(OutOfTime), clock.binding():
        question = pose(mdp, options)
        if fault := tie_fault(question, outer) or tie_fault(question, certificate):
            return Finding(REFUTED, fault), Finding(REFUTED, fault)
        priced_question, paid_back = _priced(question, outer) if limited else (question, 0.0)
        # A run that ended early may have left an empty certificate of another kind.
        if options.structure is not None and not len(getattr(certificate, "weights", [0])):
            kind = LinearCheck if isinstance(options.structure, Linear) else PolyhedralCheck
        method = kind(priced_question, clock)
        lower = _lower_side(method, priced_question, result, paid_back)
        if result.upper != math.inf:
            method = kind(question, clock) if limited else method
            upper = _upper_side(method, question, result, outer.proof if limited else outer)
    return lower, upper


def _priced(question: Question, certificate: LimitCertificate) -> tuple[Question, float]:
    """The question without limits that the multipliers give, and their μ·b."""
    limits = limits_of(question)
    multipliers = floats("multipliers", certificate.multipliers, limits.at_most.shape)
    if (multipliers[~limits.equal] < 0).any() or not isinstance(certificate.ray, bool):
        raise Malformed("the multipliers of its limits must be non-negative")
    options = priced(question, limits, multipliers, ray=certificate.ray)
    return pose(question.mdp, options), limits.paid_back(multipliers)


def _lower_side(method: Method, question: Question, result: Any, paid_back: float) -> Finding:
    certificate, scale = result.certificate, 1 - question.options.alpha
    inner, ray = getattr(certificate, "priced", certificate), getattr(certificate, "ray", False)
    if result.lower == -math.inf:
        return Finding(PROVED, "no finite lower side is claimed")
    negative = Finding(REFUTED, "at the certificate's prices, some exploration has a negative cost")
    if not question.bounded_below and not isinstance(method, LeakCheck):
        return negative
    supported, wanted = 0.0, paid_back if ray else result.lower + paid_back
    try:
        with np.errstate(all="ignore"):
            if isinstance(inner, method.certificate_class):
                supported = scale * method.supported_bound(inner, wanted / scale)
    except Undecided as doubt:
        return Finding(UNCHECKED, str(doubt), doubt=True)
    if not (math.isfinite(supported) or isinstance(method, LeakCheck)):
        return Finding(REFUTED, "the certificate's sums overflow")
    if not question.bounded_below and supported < math.inf:
        return negative
    unsure = KEPT_MARGIN * question.plan.rounding * min(supported, abs(paid_back))
    if ray and supported > paid_back + unsure:
        return Finding(
            PROVED, f"the limits allow {paid_back:.12g}, where {supported:.12g} is needed"
        )
    if not ray and wanted + unsure <= supported * (1 + ROUNDING):
        reason = f"with gaps up to {question.plan.tie_tol:.3g} read as ties"
        return Finding(PROVED, f"the certificate gives {supported - paid_back:.12g}, {reason}")
    if unsure and wanted - unsure <= supported:
        return AT_THE_EDGE
    return Finding(REFUTED, f"the certificate gives only {supported - paid_back:.12g}")


def _upper_side(method: Method, question: Question, result: Any, proof: Any) -> Finding:
    with np.errstate(all="ignore"):
        if fault := allocation_fault(question, result):
            return Finding(REFUTED, fault)
        given = np.asarray(result.allocation, dtype=float)
        spent, allowed = question.cost(given), result.upper + ROUNDING * abs(result.upper)
        affordable = result.upper / spent if spent > allowed else 1.0

        def finding(factor: float) -> Finding:
            allocation = given * (affordable * factor / (1 - question.options.alpha))
            # Overflow must not turn a count into certain knowledge.
            allocation[np.isinf(allocation) & np.isfinite(given)] = np.finfo(float).max
            return method.check_information(allocation, proof)

        if question.options.constraints and not broken_limits(question, given, surely=False).any():
            found = finding(max(1 - KEPT_MARGIN * question.plan.rounding, 0.0))
            if found.verdict != REFUTED:
                return found
        found = finding(1 + ROUNDING)
        return AT_THE_EDGE if question.options.constraints and found.verdict == PROVED else found


def options_of(mdp: MDP, result: Any) -> BoundOptions:
    if not isinstance(getattr(result, "options", None), BoundOptions):
        raise Malformed("its options are not those of a regret bound")
    return checked_options(mdp, **result.options)


def tie_fault(question: Question, certificate: Any) -> str | None:
    mdp, plan, recorded = question.mdp, question.plan, real("tie_tol", certificate.tie_tol)
    if recorded != plan.tie_tol and ((mdp.gaps(tie_tol=recorded) > 0) != (plan.gaps > 0)).any():
        return f"the certificate's tie tolerance {recorded:g} is not the one asked for"
    return None


def _status_fault(options: BoundOptions, result: Any) -> str | None:
    status = result.status
    if not isinstance(status, str) or status not in MEANINGS or status == LOCAL:
        return f"the status {status!r} is not one that lbopt gives"
    if status == OPTIMAL and not (
        math.isfinite(result.upper)
        and result.upper - result.lower <= options.tol * abs(result.upper)
    ):
        return 'the status is "optimal", but the bracket is wider than tol'
    if (status == INFINITE) != (result.lower == math.inf):
        return 'the status must be "infinite" exactly when the lower side is'
    if status == RELAXATION and options.method != "decoupled":
        return 'the status is "relaxation", but the method is not "decoupled"'
    return None
