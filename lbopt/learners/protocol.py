"""What a user's own learner is told, and what it must do."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """What a learner knows before its first episode. Rewards and transitions are not here.

    Attributes:
        horizon: H, the number of stages in an episode.
        n_states: S.
        n_actions: A.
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
        """Choose an action.

        Args:
            stage: From 0 to H - 1. Stage 0 opens an episode.
            state: The index of the current state.

        Returns:
            The index of an action that is true in `task.available[stage, state]`.
        """

    def observe(
        self, stage: int, state: int, action: int, reward: float, successor: int, ended: bool, /
    ) -> None:
        """Learn from one step. It is called after each `act`.

        Args:
            stage: The stage that `act` was given.
            state: The state that `act` was given.
            action: What it returned.
            reward: A draw from the reward's law, in the model's own unit.
            successor: The next state.
            ended: Whether the move itself ended the episode. The last stage ends it anyway.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch:
    """What some episodes of one policy have shown.

    Attributes:
        episodes: How many were played. The last batch is cut to end the run at K.
        visits: (H, S, A) counts.
        reward_sums: (H, S, A), in the model's own unit.
        transitions: Sparse counts, with a row for each flat triple and a column for each
            successor. One more column counts the moves that ended the episode.
    """

    episodes: int
    visits: Array
    reward_sums: Array
    transitions: sparse.csr_array


class BatchLearner(Protocol):
    """A learner that plays one policy for many episodes, which are then drawn at once.

    `simulate` builds it like a `Learner`, and it may declare the same attributes.
    """

    def choose_batch(self) -> tuple[Array, int]:
        """Choose what to play next.

        Returns:
            An (H, S) array of actions' indices, and a number of episodes of at least 1.
        """

    def observe_batch(self, batch: Batch, /) -> None:
        """Learn from the batch that was chosen last.

        Args:
            batch: Its totals.
        """
