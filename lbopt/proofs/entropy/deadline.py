"""Leave a long computation when its time is up."""

from lbopt.base.clock import Clock


class OutOfTime(Exception):
    """Never reaches a user: solvers keep their bracket, and checks report "unchecked"."""


def keep_to(clock: Clock) -> None:
    if clock.expired:
        raise OutOfTime
