"""Run a conic solve where it can be stopped.

ECOS has no time limit, and the others overrun theirs while they factorise. So large programs
are built and solved in a child process.
"""

import math
from collections.abc import Callable
from typing import Any

from lbopt.base.clock import Clock
from lbopt.base.processes import Answer, Child, ChildStopped

# Programs with fewer coefficients take less time than the child does to start.
INLINE_SIZE = 20_000
GRACE_SECONDS = 0.5


class Worker:
    """A child process, started on first need and ended on leaving the `with` block."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._child = clock, Child()

    def run(self, job: Callable[..., Answer], *arguments: Any, size: int) -> Answer | None:
        """Call a module-level function on plain data. None if time ran out or the child died."""
        if size <= INLINE_SIZE or math.isinf(self._clock.limit):
            return job(*arguments)
        try:
            return self._child.call(job, *arguments, watch=self._overdue)
        except ChildStopped:
            return None

    def _overdue(self) -> str | None:
        return "time_limit" if self._clock.elapsed > self._clock.limit + GRACE_SECONDS else None

    def close(self) -> None:
        self._child.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
