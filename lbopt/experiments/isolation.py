"""Run one job of a benchmark in a process of its own, under limits on time and memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

from lbopt.base.clock import Clock
from lbopt.base.processes import Child, ChildStopped

MEGABYTE = 2**20
MEMORY_LIMIT, KILLED = "memory_limit", "killed"


class Outcome(NamedTuple):
    """`error` is what the job raised, or a `ChildStopped` with the reason."""

    answer: Any
    error: Exception | None
    peak_megabytes: float


def isolated(
    warm_up: Callable[[], Any], job: Callable[[], Any], seconds: float, megabytes: float
) -> Outcome:
    """The limits start once the warm-up has ended."""
    peak, clock = 0, Clock()

    def watch() -> str | None:
        nonlocal peak
        peak = max(peak, child.memory())
        if peak > megabytes * MEGABYTE:
            return MEMORY_LIMIT
        return KILLED if clock.expired else None

    with Child() as child:
        try:
            child.call(warm_up)
            clock = Clock(seconds)
            answer = child.call(job, watch=watch)
            if reason := watch():
                raise ChildStopped(reason)
        except Exception as error:
            return Outcome(None, error, peak / MEGABYTE)
    return Outcome(answer, None, peak / MEGABYTE)
