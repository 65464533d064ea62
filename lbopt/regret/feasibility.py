"""Prove that given visits rule out every alternative, in any class or structure."""

from dataclasses import replace
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.certificates.question import Question
from lbopt.mdp.modelling import Lipschitz, Polyhedral
from lbopt.regret.completion import complete_flow
from lbopt.regret.information import bracket_information

# Keeps the verifier's own search clear of the edge.
SAFETY = 1 + 1e-7
# Visits that need more than this factor are not worth scaling.
LARGEST_FACTOR = 1e6


def least_information(question: Question, visits: Array, tol: float, clock: Clock) -> float:
    """From below, to about `tol`. Raises OutOfTime."""
    if question.options.structure is None:
        asked = replace(question, options=replace(question.options, tol=tol))
        return bracket_information(asked, visits, clock).lower
    from lbopt.regret.structured.start import method_for

    with np.errstate(all="ignore"):
        return (1 - question.plan.rounding) / np.float64(method_for(question, clock).factor(visits))


def scaled_to_suffice(question: Question, visits: Array, tol: float, clock: Clock) -> Array | None:
    """The visits outside O*, made a flow and scaled until they suffice at the user's alpha."""
    visits = np.where(question.plan.support, 0.0, visits)
    if question.options.dynamics_constraint:
        complete_flow(question, visits, clock)
    visits[question.plan.support] = 0
    needed, held = 1 - question.options.alpha, least_information(question, visits, tol, clock)
    return visits * (SAFETY * needed / held) if held * LARGEST_FACTOR > needed else None


def cover(question: Question, visits: Array, clock: Clock) -> tuple[bool, Any]:
    """Whether visits that are known to suffice can be checked, and any data that this takes."""
    if not isinstance(question.options.structure, Lipschitz | Polyhedral):
        return True, None
    from lbopt.regret.structured.polyhedral import PolyhedralMethod

    method = PolyhedralMethod(question, clock)
    if method.listed is None:  # The visits then suffice without the structure.
        return True, None
    return method.factor(visits) <= 1 / (1 - question.options.alpha), method.certificate()
