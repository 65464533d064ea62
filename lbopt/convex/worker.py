"""Run a conic solve where it can be stopped.

ECOS has no time limit, and the others overrun theirs while they factorise. So large programs
are built and solved in a child process. It is a plain subprocess, not `multiprocessing`, which
would import the user's script again.
"""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from lbopt.base.clock import Clock

Answer = TypeVar("Answer")

# Programs with fewer coefficients take less time than the child does to start.
INLINE_SIZE = 20_000
GRACE_SECONDS = 0.5
_START = "import sys; sys.path[:] = sys.argv[1:]; import lbopt.convex.worker as w; w.serve()"


class Worker:
    """A child process, started on first need and ended on leaving the `with` block."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, job: Callable[..., Answer], *arguments: Any, size: int) -> Answer | None:
        """Call a module-level function on plain data. None if time ran out or the child died."""
        if size <= INLINE_SIZE or math.isinf(self._clock.limit):
            return job(*arguments)
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-c", _START, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(_exchange, self._child, (job, arguments))
            try:
                answer = reply.result(self._clock.remaining + GRACE_SECONDS)
            except (TimeoutError, EOFError, OSError, pickle.UnpicklingError):
                self.close()
                return None
            except BaseException:
                self.close()
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        if self._child is not None:
            child, self._child = self._child, None
            child.kill()
            child.wait()
            for pipe in (child.stdin, child.stdout):
                with suppress(OSError):
                    assert pipe is not None
                    pipe.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _exchange(child: Any, request: Any) -> Any:
    pickle.dump(request, child.stdin)
    child.stdin.flush()
    return pickle.load(child.stdout)


def serve() -> None:
    """The child's loop."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Solvers print from C, which would corrupt the replies.
    requests = os.fdopen(os.dup(0), "rb")
    while requests.peek(1):
        job, arguments = pickle.load(requests)
        try:
            answer = job(*arguments)
        except Exception as error:
            answer = error
        pickle.dump(answer, replies)
        replies.flush()
