"""What a user's own learner is told, and what it must do."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lbopt.base.arrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """What a learner knows before its first episode. Rewards and transitions are not here.

    Attributes:
        available: (H, S, A), the actions that it may play.
        episodes: K, the length of the run.
        reward_range: The (low, high) that was given to `simulate`, or None.
        random: A generator of its own, seeded from the run's seed.
    """

    horizon: int
    n_states: int
    n_actions: int
    available: Array
    episodes: int
    reward_range: tuple[float, float] | None
    random: np.random.Generator


class Learner(Protocol):
    """One run's learner. `simulate` builds one for each run by calling `learner(task)`.

    A learner that pools the stages' data, or is given the transitions, should have a true
    attribute `shared_estimates` or `known_transitions`. It is then not set beside a bound that
    does not cover it without a warning.
    """

    def act(self, stage: int, state: int, /) -> int:
        """The action to play. Stage 0 opens an episode."""

    def observe(
        self, stage: int, state: int, action: int, reward: float, successor: int, ended: bool, /
    ) -> None:
        """What followed. `ended` says that the move ended the episode, whatever the stage."""
