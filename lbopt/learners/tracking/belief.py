"""The tracking learner's data, and the model and the best policy that it estimates from them."""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Ints
from lbopt.base.kernel import borrowing
from lbopt.learners.batches import Tally
from lbopt.learners.tracking.knowledge import Knowledge

# A law with no data counts as seen this often, so that an alternative changes it for nothing.
UNSEEN_GAUSSIAN, UNSEEN_BERNOULLI = 1e-30, 1e-4


class Belief(NamedTuple):
    """A policy gives each node's triple. The *leader* is the best one in the estimated model."""

    counts: Floats  # by law
    sums: Floats
    weight: Floats  # the count, if there is one
    means: Floats
    noise: Floats  # the variance of one reward
    arrivals: Floats  # by entry
    chances: Floats
    leader: Ints  # by node
    values: Floats
    visited: Flags  # by the leader
    parent: Ints  # the last triple of the cheapest way from a root, or -1
    gaps: Floats  # by triple
    doubt: Floats  # the variance of the estimate of its reward and next value


def empty_belief(known: Knowledge) -> Belief:
    laws, entries, nodes = len(known.variance), len(known.given), len(known.start)
    return Belief(
        counts=np.zeros(laws),
        sums=np.zeros(laws),
        weight=np.zeros(laws),
        means=np.zeros(laws),
        noise=np.zeros(laws),
        arrivals=np.zeros(entries),
        chances=known.given.copy(),
        leader=np.zeros(nodes, np.int64),
        values=np.zeros(nodes),
        visited=np.zeros(nodes, bool),
        parent=np.zeros(nodes, np.int64),
        gaps=np.zeros(len(known.law)),
        doubt=np.zeros(len(known.law)),
    )


@borrowing
def absorb(known: Knowledge, belief: Belief, tally: Tally, heard: Array) -> None:
    for i in range(len(known.law)):
        belief.counts[known.law[i]] += tally.visits[known.flat[i]]
        belief.sums[known.law[i]] += tally.sums[known.flat[i]]
    for index in range(0 if known.known else len(heard)):
        belief.arrivals[heard[index]] += tally.arrivals[index]


@borrowing
def spread(known: Knowledge, chances: Array, policy: Array, begin: int, mass: Array) -> None:
    """Pass the mass at the nodes on, from node `begin`."""
    for node in range(begin, len(mass) - 1):
        if mass[node] > 0:
            i = policy[node]
            for edge in range(known.edges[i], known.edges[i + 1]):
                mass[known.target[edge]] += mass[node] * chances[known.entry[edge]]


@borrowing
def ahead(known: Knowledge, chances: Array, i: int, values: Array) -> float:
    total = 0.0
    for edge in range(known.edges[i], known.edges[i + 1]):
        total += chances[known.entry[edge]] * values[known.target[edge]]
    return total


@borrowing
def _estimate_laws(known: Knowledge, belief: Belief) -> None:
    for law in range(len(belief.counts)):
        count = belief.counts[law]
        if known.bernoulli:
            mean = belief.sums[law] / count if count else 0.5
            belief.weight[law] = max(count, UNSEEN_BERNOULLI)
            belief.noise[law] = max(mean * (1 - mean), 0.25 / (count + 1))
        else:
            mean = belief.sums[law] / count if count else 0.0
            belief.weight[law] = max(count, UNSEEN_GAUSSIAN)
            # A reward with no noise is known once it has been seen.
            belief.noise[law] = known.variance[law] if count or known.variance[law] else 1.0
        belief.means[law] = mean
        start, stop = known.row[law], known.row[law + 1]
        for entry in range(start, stop):
            total = count + (stop - start) * known.given[entry]
            seen = belief.arrivals[entry] + known.given[entry]
            belief.chances[entry] = seen / total if total else 1 / (stop - start)


@borrowing
def _plan(known: Knowledge, belief: Belief) -> None:
    for node in range(len(belief.values) - 2, -1, -1):
        belief.values[node] = -math.inf
        for i in range(known.first[node], known.first[node + 1]):
            later = ahead(known, belief.chances, i, belief.values)
            variance = belief.noise[known.law[i]]
            for edge in range(known.edges[i], 0 if known.known else known.edges[i + 1]):
                change = belief.values[known.target[edge]] - later
                variance += belief.chances[known.entry[edge]] * change * change
            belief.doubt[i] = variance / max(belief.counts[known.law[i]], 0.5)
            belief.gaps[i] = belief.means[known.law[i]] + later
            if belief.gaps[i] > belief.values[node]:
                belief.values[node], belief.leader[node] = belief.gaps[i], i
        for i in range(known.first[node], known.first[node + 1]):
            belief.gaps[i] = belief.values[node] - belief.gaps[i]


@borrowing
def estimate(known: Knowledge, belief: Belief, mass: Array, price: Array) -> float:
    """Bring the belief up to date, and return the standard error of the leader's value."""
    _estimate_laws(known, belief)
    _plan(known, belief)
    for node in range(len(mass)):
        mass[node], price[node], belief.parent[node] = known.start[node], math.inf, -1
    spread(known, belief.chances, belief.leader, 0, mass)
    variance = 0.0
    for node in range(len(mass) - 1):
        belief.visited[node] = mass[node] > 0
        variance += mass[node] ** 2 * belief.doubt[belief.leader[node]]
        for i in range(known.first[node], known.first[node + 1]):
            cost = belief.gaps[i] + (0.0 if mass[node] > 0 else price[node])
            for edge in range(known.edges[i], known.edges[i + 1]):
                chance, target = belief.chances[known.entry[edge]], known.target[edge]
                if chance > 0 and mass[target] == 0 and cost / chance < price[target]:
                    price[target], belief.parent[target] = cost / chance, i
    return math.sqrt(variance)
