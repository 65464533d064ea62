"""Check a regret bound, whichever certificate it carries."""

import math
from importlib import import_module
from typing import Any

import numpy as np

from lbopt.base.clock import Clock
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.proofs.regret.allocation import ROUNDING, allocation_fault
from lbopt.proofs.regret.question import STATUSES, BoundOptions, checked_options
from lbopt.proofs.verdict import PROVED, REFUTED, UNCHECKED, Finding

# Each has `supported_bound(mdp, plan, options, certificate, clock)`, at alpha = 0 and None if
# time runs out, and `check_information(mdp, plan, options, allocation, clock) -> Finding`.
METHODS = {
    "regret-excursions": "lbopt.proofs.regret.check_excursions",
    "regret-witnesses": "lbopt.proofs.regret.check_witnesses",
    "regret-leak": "lbopt.proofs.regret.leaks",
}


def check(mdp: MDP, result: Any, clock: Clock) -> tuple[Finding, Finding]:
    options = checked_options(mdp, **vars(result.options))
    plan = mdp.plan(tie_tol=options.tie_tol)
    fault = _label_fault(mdp, plan, options, result)
    if fault:
        return Finding(REFUTED, fault), Finding(REFUTED, fault)
    method = import_module(METHODS[result.certificate.kind])
    scale = 1 - options.alpha

    supported = method.supported_bound(mdp, plan, options, result.certificate, clock)
    if supported is None:
        lower = Finding(UNCHECKED, "time ran out; raise time_limit")
    elif result.lower <= scale * supported * (1 + ROUNDING):
        reason = f"with gaps up to {plan.tie_tol:.3g} read as ties"
        lower = Finding(PROVED, f"the certificate gives {scale * supported:.12g}, {reason}")
    else:
        lower = Finding(REFUTED, f"the certificate gives only {scale * supported:.12g}")

    if result.upper == math.inf:
        return lower, Finding(PROVED, "no finite upper side is claimed")
    fault = allocation_fault(mdp, plan, result)
    if fault:
        return lower, Finding(REFUTED, fault)
    allocation = np.asarray(result.allocation, dtype=float) * ((1 + ROUNDING) / scale)
    return lower, method.check_information(mdp, plan, options, allocation, clock)


def _label_fault(mdp: MDP, plan: Plan, options: BoundOptions, result: Any) -> str | None:
    recorded = result.certificate.tie_tol
    if recorded != plan.tie_tol and ((mdp.gaps(tie_tol=recorded) > 0) != (plan.gaps > 0)).any():
        return f"the certificate's tie tolerance {recorded:g} is not the one asked for"
    if result.status not in STATUSES:
        return f"the status {result.status!r} is not one that lbopt gives"
    if result.status == "optimal" and not (
        math.isfinite(result.upper) and result.upper - result.lower <= options.tol * result.upper
    ):
        return 'the status is "optimal", but the bracket is wider than tol'
    if (result.status == "infinite") != (result.lower == math.inf):
        return 'the status must be "infinite" exactly when the lower side is'
    return None
