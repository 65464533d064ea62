"""A child process that runs jobs and can be stopped.

It is a plain subprocess, not `multiprocessing`, which would import the user's script again. So a
job must be a module-level function of an installed package, and its arguments must pickle.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import psutil

Answer = TypeVar("Answer")

POLL_SECONDS = 0.05
_START = "import sys; sys.path[:] = sys.argv[1:]; import lbopt.base.processes as p; p.serve()"


class ChildStopped(Exception):
    """The child gave no answer. The message is the reason: "crashed", or that of the watcher."""


class Child:
    """Started on first need, and again after it has been stopped."""

    def __init__(self) -> None:
        self._process: Any = None

    def call(
        self,
        job: Callable[..., Answer],
        *arguments: Any,
        watch: Callable[[], str | None] = lambda: None,
    ) -> Answer:
        """Run the job in the child. `watch` is polled, and ends the child by giving a reason."""
        request = pickle.dumps((job, arguments))
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        with ThreadPoolExecutor(1) as thread:
            reply = thread.submit(_exchange, self._process, request)
            try:
                while not wait([reply], POLL_SECONDS).done:
                    if reason := watch():
                        raise ChildStopped(reason)
                answer = reply.result()
            except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
                self.close()
                raise ChildStopped("crashed") from error
            except BaseException:
                self.close()
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _family(self) -> list[psutil.Process]:
        if self._process is not None and self._process.poll() is None:
            with suppress(psutil.Error):
                child = psutil.Process(self._process.pid)
                return [child, *child.children(recursive=True)]
        return []

    def memory(self) -> int:
        """Resident bytes of the child and of its own children."""
        total = 0
        for member in self._family():
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total

    def close(self) -> None:
        for member in self._family():
            with suppress(psutil.Error):
                member.kill()
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.wait()
            for pipe in (process.stdin, process.stdout):
                with suppress(OSError):
                    pipe.close()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _exchange(process: Any, request: bytes) -> Any:
    process.stdin.write(request)
    process.stdin.flush()
    return pickle.load(process.stdout)


def serve() -> None:
    """The child's loop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Solvers print from C, which would corrupt the replies.
    while requests.peek(1):
        job, arguments = pickle.load(requests)
        try:
            answer = job(*arguments)
        except Exception as error:
            answer = error
        pickle.dump(answer, replies)
        replies.flush()
