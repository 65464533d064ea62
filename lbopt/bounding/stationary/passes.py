"""Bound a root's excess by a backward induction in which each stage chooses its own laws.

In a box, pair j takes between l and u of the budget, and a winning policy meets it at most U times
on average. Each visit chooses a law within u, and is charged λ/U for what it spends beyond l.
All charges together stay below λ (1 - Σ l), which is paid back.
"""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints
from lbopt.base.kernel import borrowing, inner, kernel
from lbopt.bounding.general.tilts import SATURATED, next_guess, squared
from lbopt.bounding.stationary.induction import (
    Alternative,
    onward,
    send,
    tilt_pair,
    unchanged,
)
from lbopt.bounding.stationary.pairs import Pairs

# The rounding of a triple's bound, relative to its terms. It counts against the proof.
ROUNDING = 1e-13
# The rows of a box. TRIED is the bonus with which U was last tightened.
LEAST, MOST, MEETINGS, TRIED, BOX_ROWS = 0, 1, 2, 3, 4
# The rows of what the relaxed adversary does at each pair, summed over its visits: what it spends
# beyond l, the square of that, about what it gains by that, and d gain / d log budget.
SPENT, SQUARED, GAINED, RELIANCE = 0, 1, 2, 3

# The rest affects speed only: every tilt, price and bonus gives a true bound.
TILTS_PER_STEP = 100
# A tilt is sought this often at most, or until it spends its budget to within this part.
TILT_STEPS, TILT_MISS = 60, 0.03
# A law this near to its ceiling counts as saturated.
SATURATION = 1e-13


class Relaxation(NamedTuple):
    """The arrays that the passes for one root share."""

    other: Alternative
    visits: Floats  # per pair
    below: Ints
    taus: Floats  # per triple: its last tilt
    kinked: Flags  # per triple: whether that tilt gained just what it was charged, at the margin
    recent: Floats  # per pair: its last tilt
    occupancy: Floats  # per triple
    usage: Floats2
    tilts: Ints  # one number: the work so far


class Terms(NamedTuple):
    """What one pass charges and pays."""

    price: float  # λ
    spare: float  # 1 - Σ l
    favoured: int  # a pair, or -1
    bonus: float  # for each visit to it


@inner
def relaxation_for(pairs: Pairs, visits: Array, below: Array) -> Relaxation:
    triples, count = len(pairs.pair), len(visits)
    return Relaxation(
        unchanged(pairs),
        visits,
        below,
        np.zeros(triples),
        np.zeros(triples, np.bool_),
        np.zeros(count),
        np.zeros(triples),
        np.zeros((4, count)),
        np.zeros(1, np.int64),
    )


@borrowing
def best_target(pairs: Pairs, stage: int, rise: Array) -> int:
    best, target = -np.inf, -1
    for state in pairs.targets:
        value = pairs.worth[stage, state] + rise[pairs.nodes[stage, state]]
        if value > best:
            best, target = value, state
    return target


@borrowing
def _aim(pairs: Pairs, other: Alternative, i: int, target: int) -> None:
    """Give the successors of triple i's pair their values at its own stage."""
    laws, j, stage = other.laws, pairs.pair[i], pairs.stage[i]
    if target >= 0:
        laws.state[laws.starts[j + 1] - 1] = target
    for k in range(laws.split[j], laws.starts[j + 1]):
        state = laws.state[k]
        laws.value[k] = pairs.worth[stage, state] + other.rise[pairs.nodes[stage, state]]


@borrowing
def _most_gain(
    work: Relaxation, i: int, j: int, least: float, most: float, charge: float, enough: float
) -> float:
    """From above: triple i's gain within a budget of `most`, less `charge` a unit past `least`.

    Any tilt gives gain <= its own + t (budget - its own), with t = 1 / (visits τ). So the search
    for the best tilt may end at any bound, and does at one of `enough` or less.
    """
    other, visits = work.other, work.visits[j]
    work.tilts[0] += 1
    if visits == 0:
        work.taus[i] = SATURATED
        return tilt_pair(other, j, SATURATED)[0] * (1 + ROUNDING)
    kink = 1 / visits / charge if charge > 0 else np.inf
    tau = work.taus[i] if work.taus[i] > 0 else work.recent[j]
    if work.kinked[i] and kink < np.inf:
        tau = kink
    if not tau > 0:
        slope = tilt_pair(other, j, 0.0)[2]
        tau = np.sqrt(2 * most / visits / slope) if slope > 0 else 1.0
    tau, low, high, bound = min(max(tau, 1e-200), SATURATED / 2), 0.0, np.inf, np.inf
    for _ in range(TILT_STEPS):
        gain, kl, slope = tilt_pair(other, j, tau)
        work.tilts[0] += 1
        spent, rate = visits * kl, 1 / visits / tau
        allowed = rate * least + max(rate - charge, 0.0) * (most - least)
        value = gain - kl / tau + allowed + ROUNDING * (gain + rate * most)
        if value < bound and kl < np.inf:
            bound, work.taus[i], work.kinked[i] = value, tau, tau == kink
        goal = most if tau < kink else least if tau > kink else min(max(spent, least), most)
        if bound <= enough or abs(spent - goal) <= TILT_MISS * goal:
            break
        if spent < goal and (allowed < SATURATION * gain or tau > SATURATED / 100 or slope == 0):
            # The law may have saturated. One that cannot gain at all must get exactly 0.
            ceiling = _ceiling(other, j)
            if ceiling <= gain * (1 + SATURATION) or tau > SATURATED / 100:
                bound = min(bound, ceiling)
                break
        low, high = (tau, high) if spent < goal else (low, tau)
        guess = np.inf
        if slope > 0 and kl > 0 and goal > 0:
            guess = tau * (goal / spent) ** min(kl / (squared(tau) * slope), 20.0)
        guess = next_guess(tau, guess, low, high)
        tau = kink if min(tau, guess) < kink < max(tau, guess) else min(guess, SATURATED / 2)
    work.recent[j] = work.taus[i]
    return bound


@borrowing
def _ceiling(other: Alternative, j: int) -> float:
    if other.laws.variance[j] > 0:
        return np.inf
    return tilt_pair(other, j, SATURATED)[0] * (1 + ROUNDING)


@borrowing
def rise_of(
    pairs: Pairs, work: Relaxation, i: int, target: int, box: Array, terms: Terms, enough: float
) -> float:
    """From above: triple i's Q less its node's V*, with the terms' charges and bonus.

    A bound of about `enough` or less may be loose.
    """
    j, later = pairs.pair[i], onward(pairs.graph, i, work.other.rise)
    value = later + ROUNDING * abs(later) - pairs.graph.gap[i]
    if j >= 0:
        least = box[LEAST, j]
        most = min(box[MOST, j], least + terms.spare)
        charge = terms.price / box[MEETINGS, j]
        bonus = terms.bonus if j == terms.favoured else 0.0
        _aim(pairs, work.other, i, target)
        value += _most_gain(work, i, j, least, most, charge, enough - value - bonus)
        value += bonus
    return value if value == value else np.inf


@inner
def whole_box(pairs: Pairs, first_stage: int) -> Array:
    box = np.zeros((BOX_ROWS, len(pairs.member)))
    for j in range(len(pairs.member)):
        box[MOST, j], box[MEETINGS, j], box[TRIED, j] = 1.0, len(pairs.worth) - first_stage, np.inf
    return box


@borrowing
def raise_nodes(pairs: Pairs, work: Relaxation, box: Array, terms: Terms) -> None:
    """Fill in the rises from above, and the policy. A node's last best action is tried first."""
    graph, other, stage, target = pairs.graph, work.other, -1, -1
    for at in range(len(work.below) - 1, -1, -1):
        node = work.below[at]
        if graph.stage[node] != stage:
            stage = graph.stage[node]
            target = best_target(pairs, stage, other.rise)
        last = other.policy[node] = max(other.policy[node], graph.first[node])
        best = rise_of(pairs, work, last, target, box, terms, -np.inf)
        for i in range(graph.first[node], graph.first[node + 1]):
            value = best if i == last else rise_of(pairs, work, i, target, box, terms, best)
            if value > best:
                best, other.policy[node] = value, i
        other.rise[node] = best
    work.tilts[0] += len(work.below) // 4


@borrowing
def root_excess(pairs: Pairs, work: Relaxation, root: int, box: Array, terms: Terms) -> float:
    """From above, once the nodes are raised on the same terms."""
    target = best_target(pairs, pairs.stage[root], work.other.rise)
    charged = rise_of(pairs, work, root, target, box, terms, -np.inf)
    return charged + terms.price * (terms.spare + ROUNDING)


@inner
def follow(pairs: Pairs, work: Relaxation, root: int, box: Array) -> None:
    """Fill in the occupancy and the usage by which the root's last excess comes about."""
    other, usage, stage, target = work.other, work.usage, -1, -1
    mass = np.zeros(len(other.rise))
    usage[:], work.occupancy[:] = 0.0, 0.0
    for at in range(-1, len(work.below)):
        i = root if at < 0 else other.policy[work.below[at]]
        amount, j = 1.0 if at < 0 else mass[work.below[at]], pairs.pair[i]
        if amount > 0 and j >= 0:
            if pairs.stage[i] != stage:
                stage = pairs.stage[i]
                target = best_target(pairs, stage, other.rise)
            _aim(pairs, other, i, target)
            gain, kl, _ = tilt_pair(other, j, work.taus[i])
            work.tilts[0] += 1
            work.occupancy[i] = amount
            if 0 < kl < np.inf and work.visits[j] > 0:
                usage[RELIANCE, j] += amount * kl / work.taus[i]
            spent, least = min(work.visits[j] * kl, box[MOST, j]), box[LEAST, j]
            if work.visits[j] > 0 and spent > least:
                usage[SPENT, j] += amount * (spent - least)
                usage[SQUARED, j] += amount * squared(spent - least)
                usage[GAINED, j] += amount * gain * (1 - np.sqrt(least / spent))
        if amount > 0:
            send(pairs, other, i, amount, mass)


@kernel
def extreme_rises(pairs: Pairs, visits: Floats, sign: float, stop: Flags) -> tuple[Array, Array]:
    """With the whole budget for each triple: each node's rise and each root's excess, from above.

    With a sign of -1, and the negatives of the gaps and values, it bounds the negated rises.
    """
    graph, terms = pairs.graph, Terms(0.0, 1.0, -1, 0.0)
    work, box = relaxation_for(pairs, visits, np.zeros(0, np.int64)), whole_box(pairs, 0)
    rise, excess, end = work.other.rise, np.full(graph.first[0], np.inf), len(graph.stage)
    root = graph.first[0] - 1
    for stage in range(len(pairs.worth) - 1, -1, -1):
        target = best_target(pairs, stage, rise)
        while root >= 0 and pairs.stage[root] == stage and not stop[0]:
            excess[root] = rise_of(pairs, work, root, target, box, terms, -np.inf)
            root -= 1
        while end and graph.stage[end - 1] == stage and not stop[0]:
            end, best = end - 1, -np.inf
            for i in range(graph.first[end], graph.first[end + 1]):
                best = max(best, sign * rise_of(pairs, work, i, target, box, terms, -np.inf))
            rise[end] = sign * best
    return rise, excess
