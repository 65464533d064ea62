"""Posterior sampling, compiled."""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.compiling.types import Floats, Floats2, Out
from lbopt.base.kernel import kernel
from lbopt.learners.baselines.episodes import (
    Play,
    Setting,
    Totals,
    act_greedily,
    play_episode,
    record,
)
from lbopt.learners.baselines.options import PSRL
from lbopt.learners.world import World, pick
from lbopt.mdp.model import MDP


class Prior(NamedTuple):
    mean: float
    weight: float  # in rewards
    bernoulli: bool
    sigmas: Floats2  # (layers, pairs): the noise that it is told of, if rewards are not Bernoulli
    known: bool
    moves: Floats  # (S + 1): the Dirichlet weight of each successor, and of the end


def prior_of(mdp: MDP, options: PSRL, setting: Setting, world: World) -> Prior:
    layers, family = 1 if options.shared_estimates else mdp.horizon, mdp.reward_family
    noise = np.broadcast_to(family.sub_gaussian(mdp.rewards), mdp.shape)
    if not family.parametric:  # The spread of the atoms is not the learner's to know.
        noise = np.full(mdp.shape, (family.high - family.low) / 2)
    possible = np.append(~mdp.terminal, (world.columns >= mdp.n_states).any())
    return Prior(
        mean=options.prior_mean,
        weight=options.prior_count,
        bernoulli=family.name == "bernoulli",
        sigmas=noise[:layers].reshape(layers, -1) / setting.span,
        known=options.known_transitions,
        moves=possible * options.transition_prior / possible.sum(),
    )


@kernel
def play_psrl(
    world: World,
    setting: Setting,
    prior: Prior,
    totals: Out[Totals],
    play: Out[Play],
    random: np.random.Generator,
    own: np.random.Generator,
    episodes: int,
) -> None:
    (counts, sums, arrivals), values = totals, play.values
    (layers, pairs), (horizon, states, _) = counts.shape, play.visits.shape
    means, moves, q = np.empty(counts.shape), np.empty(arrivals.shape), np.empty(pairs)
    for _ in range(episodes):
        for layer in range(layers):
            for pair in range(pairs):
                count, total = prior.weight + counts[layer, pair], sums[layer, pair]
                if prior.bernoulli:  # The posterior is in the model's own unit.
                    won = prior.weight * prior.mean + total * setting.span
                    won += counts[layer, pair] * setting.low
                    drawn = own.beta(won, max(count - won, 1e-300))
                    means[layer, pair] = (drawn - setting.low) / setting.span
                elif prior.sigmas[layer, pair] == 0 and counts[layer, pair]:
                    means[layer, pair] = total / counts[layer, pair] + 0 * own.standard_normal()
                else:
                    spread = (prior.sigmas[layer, pair] or 0.5) / math.sqrt(count)
                    mean = (prior.weight * prior.mean + total) / count
                    means[layer, pair] = mean + spread * own.standard_normal()
        for layer in range(0 if prior.known else layers):
            for pair in range(pairs):
                total = 0.0
                for state in range(states + 1):
                    shape = prior.moves[state] + arrivals[layer, pair, state]
                    moves[layer, pair, state] = own.standard_gamma(shape) if shape else 0.0
                    total += moves[layer, pair, state]
                if total == 0:  # A faint prior has underflowed, and puts all on one successor.
                    state = pick(prior.moves, 0, states + 1, own.random() * prior.moves.sum())
                    moves[layer, pair, state], total = 1.0, 1.0
                for state in range(states + 1):
                    moves[layer, pair, state] /= total
        for stage in range(horizon - 1, -1, -1):
            layer = stage % layers
            for pair in range(pairs):
                worth, row = means[layer, pair], stage * world.move_stride + pair
                if prior.known:
                    for entry in range(world.indptr[row], world.indptr[row + 1]):
                        state = min(int(world.columns[entry]), states)
                        worth += world.probabilities[entry] * values[stage + 1, state]
                else:
                    for state in range(states + 1):
                        worth += moves[layer, pair, state] * values[stage + 1, state]
                q[pair] = worth
            act_greedily(setting.available, play, stage, q)
        record(play, play_episode(world, setting, play, random), totals)
