"""Solve under a structure, and borrow the upper side without one if no proof ends."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lbopt.base.clock import Clock, OutOfTime
from lbopt.bounding.excursions import all_excursions
from lbopt.bounding.structured.duals import LISTED_ENTRIES
from lbopt.certificates.best import Side
from lbopt.certificates.question import Question
from lbopt.certificates.statuses import STALLED
from lbopt.mdp.modelling import Linear
from lbopt.regret.gaussian.start import solve_gaussian
from lbopt.regret.structured.linear import LinearMethod
from lbopt.regret.structured.method import Method
from lbopt.regret.structured.polyhedral import PolyhedralMethod
from lbopt.regret.tracker import Tracker

# The bound without the structure is sought to this width, in this part of the time.
BORROWED_TOL, BORROWED_PART = 0.01, 0.25
BORROWED = (
    "There are too many excursions to prove under this structure, so the upper side is that of the "
    "bound without it. The lower side and the estimate do use it."
)


def method_for(question: Question, clock: Clock) -> Method:
    linear = isinstance(question.options.structure, Linear)
    return (LinearMethod if linear else PolyhedralMethod)(question, clock)


def solve_structured(question: Question, tracker: Tracker) -> str:
    with tracker.clock.phase("reduce"):
        method = method_for(question, tracker.clock)
    tracker.below, tracker.solver = Side(0.0, method.certificate()), method.name
    if not method.graph.n_roots:
        tracker.offer_upper(0.0, lambda: np.zeros(question.mdp.shape))
        return STALLED
    borrowed = np.inf
    try:
        if all_excursions(method.graph, LISTED_ENTRIES) is None:
            borrowed = _borrow(question, tracker)
        method.run(tracker)
    finally:
        if tracker.upper == borrowed < np.inf and not tracker.closed:
            tracker.warnings.append(BORROWED)
    return STALLED


def _borrow(question: Question, tracker: Tracker) -> float:
    """A structured class lies inside the one with no structure."""
    options = replace(question.options, structure=None, tol=max(BORROWED_TOL, question.options.tol))
    plain = replace(question, options=options)
    other = Tracker(plain, Clock(BORROWED_PART * tracker.clock.remaining))
    with suppress(OutOfTime):
        solve_gaussian(plain, other, None)
    tracker.offer_upper(*other.above)
    return other.upper
