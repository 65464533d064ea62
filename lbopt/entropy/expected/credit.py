"""Whose work an entropy bracket is: a back end's, or lbopt's own."""

from typing import NamedTuple

from lbopt.convex import statuses
from lbopt.entropy.expected.incumbent import Incumbent

# A point's objective may miss the bracket by this many nats, or by `tol` if that is more.
VALUE_SLACK = 1e-4
# Its residuals add up over the rows, so they may be this many times as large.
LOOSER = 10


class Credit(NamedTuple):
    """The fields of a result that say who did the work, and what the back end claimed."""

    solver: str | None
    status: str | None
    value: float | None
    warnings: tuple[str, ...] = ()


def credit_for(best: Incumbent, methods: tuple[str, ...]) -> Credit:
    """A back end is named if its own point carries the answer.

    As a fallback, it must also have narrowed what lbopt's methods left.
    """
    own = [name for name in methods if not name.isupper()]
    faults = {name: _fault(best, name, bool(own)) for name in best.claims}
    sound = [name for name, fault in faults.items() if fault is None]
    if sound:
        author = ([name for name in sound if name in best.helpers] or sound)[-1]
        # Beside an answer, the others' failures matter only if they kept the bracket open.
        notes = [] if best.closed else [f"{name} {x}." for name, x in faults.items() if x]
        return Credit(author, best.points[author].status, best.points[author].claim, tuple(notes))
    if best.solver is None:
        return Credit(None, None, None)
    helper = next(reversed([name for name in own if name in best.helpers] or own), None)
    notes = [f"{name} {fault}." for name, fault in faults.items()]
    if notes and helper is not None:
        notes[-1] += f' The bracket is the work of lbopt\'s method "{helper}".'
    elif notes:
        notes[-1] += " The bracket is lbopt's own, from its first policy and repair alone."
    return Credit(helper, best.solver_status, best.solver_value, tuple(notes))


def obstacles(best: Incumbent, credit: Credit) -> list[str]:
    """A named back end whose last solve stopped short may be why the bracket is open."""
    status = best.claims.get(credit.solver or "")
    if status is None or statuses.converged(status):
        return []
    return [f"{credit.solver} {_stopped(status)}."]


def _stopped(status: str) -> str:
    at_limit = status == statuses.LIMIT_WITH_POINT
    return f"{'did not converge' if at_limit else 'gave no answer'} ({status})"


def _fault(best: Incumbent, solver: str, fallback: bool) -> str | None:
    if (point := best.points.get(solver)) is None:
        return _stopped(best.claims[solver])
    slack, faults = max(VALUE_SLACK, best.tol), []
    if not best.lower - slack <= point.value <= best.upper + slack:
        side = "below" if point.value < best.lower else "above"
        faults.append(f"scores {point.value:.7g}, {side} the bracket")
    if not point.imbalance <= LOOSER * slack:
        faults.append(f"is not a flow (off by {point.imbalance:.2g})")
    if not point.excess <= LOOSER * slack:
        faults.append("breaks a constraint")
    if not faults and fallback and solver not in best.helpers:
        faults.append("did not narrow the bracket")
    if not faults:
        return None
    said = _stopped(point.status)
    if statuses.converged(point.status):
        said = f"reported {point.claim:.7g} ({point.status})"
    return f"{said}, but its point {', and '.join(faults)}"
