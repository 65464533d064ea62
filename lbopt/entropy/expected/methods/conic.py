"""The program on a conic back end, whose answer is one more guess to certify."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from lbopt.base.arrays import Array
from lbopt.convex import session
from lbopt.convex.worker import Worker
from lbopt.entropy.expected.incumbent import Incumbent, Point
from lbopt.entropy.expected.options import FINITE
from lbopt.entropy.expected.polytope import Polytope
from lbopt.entropy.expected.scaling import with_clipped_losses

# A solver's residuals add up over the rows, so it is asked for more than the tolerance.
ACCURACIES = (1e-2, 1e-4)
# No back end gets further in float64.
FINEST_ACCURACY = 1e-11
# The conic form has about this many coefficients for each one of the flow constraints.
CONIC_GROWTH = 4


class Data(NamedTuple):
    """What a child process needs to build the program."""

    balance: sparse.csr_array
    start: Array
    cell_sums: sparse.csr_array
    limits: sparse.csr_array
    log_prior: Array

    @classmethod
    def of(cls, polytope: Polytope) -> "Data":
        prior = polytope.question.log_prior
        return cls(polytope.balance, polytope.start, polytope.cell_sums, polytope.limits, prior)


class Guess(NamedTuple):
    """A back end's point, and its multipliers on the three groups of constraints."""

    point: Array
    rewards: Array
    potentials: Array
    multipliers: Array


class Formulation:
    """The CVXPY pieces. Shares are left unscaled, with which ECOS fails least often."""

    def __init__(self, data: Data) -> None:
        import cvxpy as cp

        point = self.point = cp.Variable(data.balance.shape[1], nonneg=True, name="flow")
        shares = cp.Variable(len(data.log_prior), name="shares")
        self.entropy = cp.sum(cp.entr(shares)) + data.log_prior @ shares
        self.groups = {
            "flow": [data.balance @ point == data.start],
            "shares": [shares == data.cell_sums @ point],
            "constraints": [data.limits @ point >= 0] if data.limits.shape[0] else [],
        }
        # What to read back, under the names of a `Guess`.
        self.wanted = {
            "point": point,
            "rewards": self.groups["shares"],
            "potentials": self.groups["flow"],
            "multipliers": self.groups["constraints"],
        }


def build(data: Data) -> tuple[Any, dict[str, Any]]:
    """The problem, and what to read back, for `session.ask`."""
    import cvxpy as cp

    pieces = Formulation(data)
    constraints = [item for group in pieces.groups.values() for item in group]
    return cp.Problem(cp.Maximize(pieces.entropy), constraints), pieces.wanted


def run(best: Incumbent, solver: str) -> None:
    """Solve, and again more accurately if the bracket stays open."""
    with best.clock.phase("compile"):
        polytope = replace(best.planner.polytope, question=with_clipped_losses(best.question))
        data, clock = Data.of(polytope), best.clock
    size = CONIC_GROWTH * data.balance.nnz
    with Worker(clock) as worker:
        for factor in ACCURACIES:
            clock.keep_to()
            accuracy = max(factor * best.tol, FINEST_ACCURACY)
            if best.solver != solver:
                best.solver, best.solver_status, best.solver_value = solver, None, None
            with clock.phase("solve"):
                reply = session.ask(worker, build, data, solver, accuracy=accuracy, size=size)
            clock.add("compile", reply.compile_seconds)
            clock.add("solve", -reply.compile_seconds)
            best.claims[solver] = reply.status
            # A finer solve that fails leaves the first claim standing, unless it was cut off.
            cut_off = reply.status == worker.status
            if reply.readings is not None or factor == ACCURACIES[0] or cut_off:
                best.solver_status, best.solver_value = reply.status, reply.value
            if reply.readings is not None:
                guess = Guess(**reply.readings)
                note_point(best, solver, data, guess.point)
                offer(best, guess)
            if best.closed or reply.status != "optimal":
                break


def note_point(best: Incumbent, solver: str, data: Data, point: Array) -> None:
    """Measure the point of the claim that `best` holds, on the program that was solved."""
    point = np.maximum(point, 0)
    shares = data.cell_sums @ point
    best.points[solver] = Point(
        status=best.claims[solver],
        claim=best.solver_value,
        value=float(entr(shares).sum() + data.log_prior @ shares),
        imbalance=float(abs(data.balance @ point - data.start).sum()),
        excess=-float((data.limits @ point).min(initial=0)),
    )


def offer(best: Incumbent, guess: Guess) -> None:
    if best.question.setting != FINITE:
        best.offer_prices(guess.potentials, guess.multipliers)
    else:
        best.offer_prices(guess.rewards, guess.multipliers)
    best.offer_occupancy(best.planner.polytope.occupancy(guess.point))
    if not best.closed and best.question.setting != FINITE:
        best.offer_rewards(guess.rewards, guess.multipliers)
    best.offer_gradient(guess.multipliers)
