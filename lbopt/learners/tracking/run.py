"""One run of the tracking learner, compiled. Only `draw_batch` sees the true model."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Ints, Ints2, Out
from lbopt.base.kernel import kernel
from lbopt.learners.batches import BatchRun, Tally, draw_batch
from lbopt.learners.tracking.belief import Belief, absorb, empty_belief
from lbopt.learners.tracking.knowledge import Knowledge
from lbopt.learners.tracking.rivals import Rivals, empty_rivals
from lbopt.learners.tracking.schedule import Schedule, empty_schedule, fill_queue
from lbopt.learners.tracking.tilts import Alternative, empty_alternative
from lbopt.learners.world import World
from lbopt.mdp.model import MDP

# The places in a run's `progress`.
DRAWN, LAST_SIZE, QUEUED, NEXT = range(4)


def bytes_per_run(mdp: MDP, known: Knowledge, heard: Array) -> int:
    rivals = len(known.law) * (len(known.start) + len(known.variance) + 40)
    return 8 * (rivals + 4 * len(known.given) + len(heard) + 4 * mdp.rewards.size)


class TrackingRun(BatchRun):
    def __init__(
        self,
        mdp: MDP,
        world: World,
        told: tuple[Knowledge, Array],
        episodes: int,
        random: np.random.Generator,
    ) -> None:
        super().__init__(mdp, world)
        known, self._progress = told[0], np.zeros(4, np.int64)
        mind = empty_belief(known), empty_rivals(known), empty_alternative(known)
        record = self.tally, self.totals.reshape(-1), np.zeros(mdp.shape[:2], np.int64)
        self._arguments = (world, *told, *mind, empty_schedule(known), *record, self._progress)
        self._random, self._planned = random, episodes

    def advance(self, episodes: int) -> None:
        _track(*self._arguments, self._random, episodes, self._planned)
        self.drawn = int(self._progress[DRAWN])
        self.last_size = int(self._progress[LAST_SIZE]) or 1


@kernel
def _track(
    world: World,
    known: Knowledge,
    heard: Ints,
    belief: Out[Belief],
    rivals: Out[Rivals],
    other: Out[Alternative],
    schedule: Out[Schedule],
    tally: Out[Tally],
    totals: Out[Ints],
    policy: Out[Ints2],
    progress: Out[Ints],
    random: np.random.Generator,
    episodes: int,
    planned: int,
) -> None:
    states, actions = policy.shape[1], len(totals) // policy.size
    while progress[DRAWN] < episodes:
        if progress[NEXT] == progress[QUEUED]:
            progress[QUEUED] = fill_queue(known, belief, rivals, other, schedule, progress[DRAWN])
            progress[NEXT] = 0
        for node in range(len(known.start) - 1):
            flat = known.flat[schedule.policies[progress[NEXT], node]]
            policy[flat // actions // states, flat // actions % states] = flat % actions
        size = int(min(schedule.sizes[progress[NEXT]], planned - progress[DRAWN]))
        draw_batch(world, policy, size, random, tally)
        absorb(known, belief, tally, heard)
        for flat in range(len(totals)):
            totals[flat] += tally.visits[flat]
        progress[DRAWN], progress[LAST_SIZE] = progress[DRAWN] + size, size
        progress[NEXT] += 1
