"""Draw many episodes of one policy at once, at a cost that does not grow with their number."""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Floats, Ints, Ints2, Out
from lbopt.base.kernel import inner, kernel
from lbopt.learners.world import World
from lbopt.mdp.model import MDP


class Tally(NamedTuple):
    """What one batch has shown."""

    visits: Ints  # by flat triple
    sums: Floats  # of the rewards
    arrivals: Ints  # by the world's transitions, with a copy for each stage if they share one


def copy_stride(world: World) -> int:
    """From one stage's arrivals to the next's."""
    return 0 if world.move_stride else len(world.columns)


def empty_tally(mdp: MDP, world: World) -> Tally:
    entries, size = (
        len(world.columns) + (mdp.horizon - 1) * copy_stride(world),
        math.prod(mdp.shape),
    )
    return Tally(np.zeros(size, np.int64), np.zeros(size), np.zeros(entries, np.int64))


def arrival_places(mdp: MDP, world: World) -> tuple[Array, Array]:
    """The flat triple of each entry of `arrivals`, and its successor, which is S for an ending."""
    copies = mdp.horizon if copy_stride(world) else 1
    lengths: Array = np.tile(np.diff(world.indptr.astype(np.int64)), copies)
    successors = np.minimum(np.tile(world.columns.astype(np.int64), copies), mdp.n_states)
    return np.repeat(np.arange(len(lengths)), lengths), successors


@inner
def _share(
    count: int, weights: Array, start: int, stop: int, random: np.random.Generator, shares: Array
) -> None:
    """A multinomial draw, as a chain of binomial ones. `shares` counts from `start`."""
    left, last = 0.0, start
    for index in range(start, stop):
        left += weights[index]
        last = index if weights[index] > 0 else last
    for index in range(start, stop):
        drawn = count if index == last else 0
        if count > 0 and index < last and weights[index] > 0:
            drawn = random.binomial(count, min(weights[index] / left, 1.0))
        shares[index - start] = drawn
        count, left = count - drawn, max(left - weights[index], weights[last])


@inner
def draw_batch(
    world: World, policy: Array, episodes: int, random: np.random.Generator, tally: Tally
) -> None:
    """The law is that of so many separate episodes. `policy` is (H, S) actions."""
    (horizon, states), (visits, sums, arrivals) = policy.shape, tally
    actions, stride = len(visits) // policy.size, 0 if world.move_stride else len(world.columns)
    visits.fill(0)
    sums.fill(0.0)
    arrivals.fill(0)
    here = np.zeros((horizon + 1, 2 * states), np.int64)
    shares = np.zeros(max(2 * states, world.n_atoms), np.int64)
    _share(episodes, world.start_weights, 0, len(world.start_weights), random, shares)
    for index in range(len(world.start_weights)):
        here[0, world.start_columns[index]] += shares[index]
    for stage in range(horizon):
        for state in range(states):
            count = here[stage, state]
            if count == 0:
                continue
            pair = state * actions + policy[stage, state]
            row, total = stage * world.reward_stride + pair, 0.0
            first = row * world.n_atoms
            _share(count, world.weights, first, first + world.n_atoms, random, shares)
            for atom in range(world.n_atoms):
                total += shares[atom] * world.atoms[first + atom]
            if world.sigmas[row] > 0:
                total += world.sigmas[row] * math.sqrt(count) * random.standard_normal()
            triple, row = stage * states * actions + pair, stage * world.move_stride + pair
            visits[triple], sums[triple] = count, total
            first, stop = int(world.indptr[row]), int(world.indptr[row + 1])
            _share(count, world.probabilities, first, stop, random, shares)
            for entry in range(first, stop):
                arrivals[stage * stride + entry] = shares[entry - first]
                here[stage + 1, world.columns[entry]] += shares[entry - first]


@kernel
def draw(
    world: World, policy: Ints2, episodes: int, random: np.random.Generator, tally: Out[Tally]
) -> None:
    draw_batch(world, policy, episodes, random, tally)


class BatchRun:
    """A batch is drawn whole, wherever the checkpoints fall, so that they change no draw.

    Its episodes are exchangeable. So the visits that are expected part of the way through it, given
    its totals, are that part of them.
    """

    def __init__(self, mdp: MDP, world: World) -> None:
        self.tally, self.totals = empty_tally(mdp, world), np.zeros(mdp.shape, np.int64)
        self.drawn, self.last_size, self._asked = 0, 1, 0

    def advance(self, episodes: int) -> None:
        """Draw batches until there are so many episodes in all."""
        raise NotImplementedError

    def play(self, episodes: int) -> None:
        self._asked += episodes
        if self._asked > self.drawn or not episodes:
            self.advance(self._asked)

    @property
    def visits(self) -> Array:
        last, unplayed = self.tally.visits.reshape(self.totals.shape), self.drawn - self._asked
        return self.totals - last + last * ((self.last_size - unplayed) / self.last_size)
