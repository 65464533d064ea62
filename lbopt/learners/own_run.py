"""One run of a user's learner, in Python."""

from numbers import Integral
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.learners.protocol import Learner
from lbopt.learners.world import World, pick
from lbopt.mdp.model import MDP


class OwnRun:
    """It uses the generator as the compiled runs do: the same choices meet the same draws."""

    def __init__(
        self, mdp: MDP, world: World, learner: Learner, random: np.random.Generator
    ) -> None:
        self.learner = learner
        self._mdp, self._world, self._random = mdp, world, random
        self._available = mdp.available
        self.visits = np.zeros(mdp.shape, np.int64)

    def play(self, episodes: int) -> None:
        world, (horizon, states, actions) = self._world, self._mdp.shape
        for _ in range(episodes):
            start = pick(world.start_weights, 0, len(world.start_weights), self._random.random())
            ended, state = divmod(int(world.start_columns[start]), states)
            for stage in range(horizon):
                if ended:
                    break
                action = self._checked(stage, state, self.learner.act(stage, state))
                self.visits[stage, state, action] += 1
                reward, column = self._step(stage, state * actions + action)
                ended, successor = divmod(column, states)
                self.learner.observe(stage, state, action, reward, successor, bool(ended))
                state = successor

    def _step(self, stage: int, pair: int) -> tuple[float, int]:
        world, row = self._world, stage * self._world.reward_stride + pair
        atom = self._draw(world.weights, row * world.n_atoms, (row + 1) * world.n_atoms)
        noise = world.sigmas[row] * self._random.standard_normal() if world.sigmas[row] else 0.0
        row = stage * world.move_stride + pair
        entry = self._draw(world.probabilities, int(world.indptr[row]), int(world.indptr[row + 1]))
        return float(world.atoms[atom] + noise), int(world.columns[entry])

    def _draw(self, weights: Array, start: int, stop: int) -> int:
        return pick(weights, start, stop, self._random.random()) if stop > start + 1 else start

    def _checked(self, stage: int, state: int, action: Any) -> int:
        allowed = self._available[stage, state]
        if (
            isinstance(action, Integral)
            and 0 <= int(action) < len(allowed)
            and allowed[int(action)]
        ):
            return int(action)
        raise OptionError(
            f"At {self._mdp.names.place(stage, state)}, the learner played {action!r}. "
            "Return the index of an action that is true in task.available[stage, state]."
        )
