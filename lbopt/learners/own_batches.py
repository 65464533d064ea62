"""One run of a user's learner that plays in batches."""

from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.learners.batches import BatchRun, arrival_places, draw
from lbopt.learners.protocol import Batch, BatchLearner
from lbopt.learners.world import World
from lbopt.mdp.model import MDP


class OwnBatchRun(BatchRun):
    def __init__(
        self,
        mdp: MDP,
        world: World,
        learner: BatchLearner,
        episodes: int,
        random: np.random.Generator,
    ) -> None:
        super().__init__(mdp, world)
        self.learner, self._mdp, self._world, self._random = learner, mdp, world, random
        self._planned = episodes

    def advance(self, episodes: int) -> None:
        mdp, tally = self._mdp, self.tally
        triples, successors = arrival_places(mdp, self._world)
        while self.drawn < episodes:
            policy, size = self._checked(self.learner.choose_batch())
            size = min(size, self._planned - self.drawn)
            draw(self._world, policy, size, self._random, tally)
            visits, seen = tally.visits.reshape(mdp.shape).copy(), np.flatnonzero(tally.arrivals)
            self.totals += visits
            self.drawn, self.last_size = self.drawn + size, size
            entries = (tally.arrivals[seen], (triples[seen], successors[seen]))
            self.learner.observe_batch(
                Batch(
                    episodes=size,
                    visits=visits,
                    reward_sums=tally.sums.reshape(mdp.shape).copy(),
                    transitions=sparse.csr_array(entries, (visits.size, mdp.n_states + 1)),
                )
            )

    def _checked(self, choice: Any) -> tuple[Array, int]:
        mdp = self._mdp
        is_pair = isinstance(choice, tuple | list) and len(choice) == 2
        policy = np.asarray(choice[0] if is_pair else None)
        if policy.shape != mdp.shape[:2] or policy.dtype.kind not in "iu":
            raise OptionError(
                "choose_batch must return (policy, episodes), where policy holds the index of an "
                f"action for each stage and state, as (H, S) = {mdp.shape[:2]} integers."
            )
        allowed = (mdp.available & (np.arange(mdp.n_actions) == policy[..., None])).any(axis=2)
        if (wrong := ~allowed & mdp.available.any(axis=2)).any():
            stage, state = map(int, np.argwhere(wrong)[0])
            raise OptionError(
                f"At {mdp.names.place(stage, state)}, the batch's policy has "
                f"{policy[stage, state]}. Give an action that is true in "
                "task.available[stage, state]."
            )
        return np.where(allowed, policy, 0).astype(np.int64), checks.integer(
            "The batch's episodes", choice[1]
        )
