"""Advance all runs together in short rounds, so that a stop leaves them at the same episode."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.interrupts import interruptible
from lbopt.base.progress import ProgressLine
from lbopt.base.threads import run_stoppable

ROUND_SECONDS = 0.2  # short enough for Ctrl-C and the progress line to feel prompt
# How much longer than the last one a round may be: episodes cost more as the learner sees more.
GROWTH = 2
# With very many runs a round has a large fixed cost. It then lasts this many times that cost.
OVERHEADS = 10
LEAST_SECONDS = 1e-9  # a coarse clock can give a round no time at all


class Run(Protocol):
    @property
    def visits(self) -> Array: ...

    @property
    def play(self) -> Callable[[int], None]: ...


class Record(NamedTuple):
    checkpoints: Array
    regret: Array
    visits: Array
    status: str


def log_spaced(episodes: int, count: int) -> Array:
    """At most `count` distinct episodes, evenly spaced in log, the last being `episodes`."""
    return np.unique(np.rint(np.geomspace(episodes, 1, count)).astype(np.int64))


@interruptible()
def play_rounds(
    runs: Sequence[Run], gaps: Array, checkpoints: Array, workers: int | None, clock: Clock
) -> Record:
    """Play to the last checkpoint on `workers` threads, or with None in the calling one."""
    regret = np.zeros((len(runs), len(checkpoints)))
    # Replaced in one assignment, so that Ctrl-C finds it whole.
    kept: tuple[int, Array] = (0, np.empty(0))
    status, length, last, quickest = "complete", 1, int(checkpoints[-1]), math.inf
    try:
        with ProgressLine() as progress:
            while (done := kept[0]) < last:
                if done and clock.expired:
                    status = "time_limit"
                    break
                index, start = int(checkpoints.searchsorted(done, "right")), clock.elapsed
                step = min(length, int(checkpoints[index]) - done)
                _play(runs, step, workers)
                if done + step == checkpoints[index]:
                    regret[:, index] = [_regret(run.visits, gaps) for run in runs]
                kept = (done + step, np.stack([run.visits for run in runs]))
                taken = max(clock.elapsed - start, LEAST_SECONDS)
                quickest = min(quickest, taken)
                seconds = min(max(ROUND_SECONDS, OVERHEADS * quickest), clock.remaining)
                length = max(1, min(GROWTH * length, int(step / taken * seconds)))
                left = (last - kept[0]) * taken / step
                progress.show(f"episode {kept[0]:,} of {last:,}, about {left:,.0f} s left")
    except KeyboardInterrupt:
        if not kept[0]:
            raise
        status = "interrupted" if kept[0] < last else status
    done, visits = kept
    count = int(checkpoints.searchsorted(done))
    regret[:, count] = [_regret(own, gaps) for own in visits]
    return Record(np.append(checkpoints[:count], done), regret[:, : count + 1], visits, status)


def _regret(visits: Array, gaps: Array) -> float:
    """Summed afresh from the counts, so that no rounding builds up over the episodes."""
    return float((visits * gaps).sum())


def _play(runs: Sequence[Run], episodes: int, workers: int | None) -> None:
    def job(share: Sequence[Run], stop: Array) -> None:
        for run in share:
            if not stop[0]:
                run.play(episodes)

    if workers is None:
        job(runs, np.array([False]))
    else:
        # Even one worker is a thread, so that Ctrl-C never lands inside a call to numba.
        # Neighbouring runs are neighbours in memory, and go to one worker to spare the caches.
        cuts = [len(runs) * worker // workers for worker in range(workers + 1)]
        run_stoppable([partial(job, runs[start:stop]) for start, stop in pairwise(cuts)], Clock())
