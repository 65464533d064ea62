"""An executor of local processes that needs no `__main__` guard, and outlives a killed worker."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any

from lbopt.base.processes import Child


class LocalProcesses(Executor):
    def __init__(self, workers: int) -> None:
        self._threads, self._stopping = ThreadPoolExecutor(workers), False
        self._children = [Child() for _ in range(workers)]
        self._idle: SimpleQueue[Child] = SimpleQueue()
        for child in self._children:
            self._idle.put(child)

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return self._threads.submit(self._run, partial(job, *arguments, **options))

    def _run(self, job: Callable[[], Any]) -> Any:
        child = self._idle.get()
        try:
            return child.call(job, watch=lambda: "cancelled" if self._stopping else None)
        finally:
            self._idle.put(child)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running jobs are ended too. It always waits for the children."""
        self._stopping = cancel_futures
        self._threads.shutdown(cancel_futures=cancel_futures)
        for child in self._children:
            child.close()
