"""The cheapest change of the estimated laws that gives a wanted gain, for a linear gain.

With a multiplier λ, each law with N visits maximises λ times its gain, less N KL.
"""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.compiling.types import Floats
from lbopt.base.kernel import borrowing
from lbopt.learners.tracking.belief import Belief
from lbopt.learners.tracking.knowledge import Knowledge

# The search for λ stops this near to the gain, which puts the evidence within 0.1%.
NEAR, MOST_STEPS, GREATEST_JUMP = 0.03, 40, 100.0
# Below this relative change, a KL is taken as its quadratic term.
SMALL = 0.01
# An exact tie counts as a loss of this many standard errors, so that its evidence has a gradient.
LEAST_LOSS = 1e-3


class Alternative(NamedTuple):
    """The slopes of the gain, and the laws that follow them."""

    mean_slope: Floats  # by law
    means: Floats
    kl: Floats  # of one visit
    chance_slope: Floats  # by entry
    chances: Floats


def empty_alternative(known: Knowledge) -> Alternative:
    laws, entries = len(known.variance), len(known.given)
    return Alternative(
        np.zeros(laws), np.zeros(laws), np.zeros(laws), np.zeros(entries), known.given.copy()
    )


@borrowing
def _term(old: float, new: float) -> float:
    """old log(old / new) + new - old. These sum to the KL, and do not cancel."""
    if abs(new - old) <= SMALL * old:
        return (new - old) ** 2 / (old + new) if old else 0.0
    return old * math.log(old / max(new, 1e-300)) + new - old if old else new


@borrowing
def _coin(mean: float, tilt: float) -> float:
    """The root of new - mean = tilt · new · (1 - new)."""
    root = math.sqrt(max((1 - tilt) ** 2 + 4 * tilt * mean, 0.0))
    return min(2 * mean / (1 - tilt + root) if tilt < 1 else (tilt - 1 + root) / (2 * tilt), 1.0)


@borrowing
def _tilt_row(
    old: Floats, slope: Floats, start: int, stop: int, tilt: float, new: Floats
) -> tuple[float, float]:
    """The gain and the KL. Each new chance is old / (level + tilt · its slope's shortfall)."""
    best, mean = start, 0.0
    for entry in range(start, stop):
        best, mean = entry if slope[entry] > slope[best] else best, mean + old[entry] * slope[entry]
    level = max(1 - tilt * (slope[best] - mean), 0.0)
    for entry in range(start, stop):
        level = max(level, old[entry] - tilt * (slope[best] - slope[entry]))
    total = 1.0
    for _ in range(MOST_STEPS):
        total, bend = 0.0, 0.0
        for entry in range(start, stop):
            new[entry] = 0.0
            if old[entry] > 0:
                divisor = level + tilt * (slope[best] - slope[entry])
                new[entry] = old[entry] / divisor
                total, bend = total + new[entry], bend + new[entry] / divisor
        if total < 1 + 1e-9:
            break
        level += (total - 1) * total / bend
    new[best] += max(1 - total, 0.0)  # It leaks to a successor that was never seen.
    gain, kl = 0.0, 0.0
    for entry in range(start, stop):
        new[entry] /= max(total, 1.0)
        gain += (new[entry] - old[entry]) * (slope[entry] - mean)
        kl += _term(old[entry], new[entry])
    return gain, kl


@borrowing
def _tilt(
    known: Knowledge, belief: Belief, other: Alternative, multiplier: float
) -> tuple[float, float]:
    """The gain, and Σ N KL."""
    gain, cost = 0.0, 0.0
    for law in range(len(belief.means)):
        old, slope, kl = belief.means[law], other.mean_slope[law], 0.0
        new, start, stop = old, known.row[law], known.row[law + 1]
        if slope != 0:
            tilt = multiplier * slope / belief.weight[law]
            if known.bernoulli:
                new = _coin(old, tilt)
                kl, shift = _term(old, new) + _term(1 - old, 1 - new), new - old
            else:
                shift = belief.noise[law] * tilt
                new, kl = old + shift, shift * tilt / 2
            gain += slope * shift
        flat = True
        for entry in range(start, stop):
            other.chances[entry] = belief.chances[entry]
            flat = flat and other.chance_slope[entry] == other.chance_slope[start]
        if not flat:
            tilt = multiplier / belief.weight[law]
            more, moved = _tilt_row(
                belief.chances, other.chance_slope, start, stop, tilt, other.chances
            )
            gain, kl = gain + more, kl + moved
        other.means[law], other.kl[law] = new, kl
        cost += belief.weight[law] * kl
    return gain, cost


@borrowing
def _variances(known: Knowledge, belief: Belief, other: Alternative) -> tuple[float, float]:
    """Of the estimate of the gain; and the same if each law had been seen once more."""
    variance, tamed = 0.0, 0.0
    for law in range(len(belief.means)):
        own, mean = other.mean_slope[law] ** 2 * belief.noise[law], 0.0
        for entry in range(known.row[law], known.row[law + 1]):
            mean += belief.chances[entry] * other.chance_slope[entry]
        for entry in range(known.row[law], known.row[law + 1]):
            own += belief.chances[entry] * (other.chance_slope[entry] - mean) ** 2
        if own > 0:
            variance += own / belief.weight[law]
            tamed += own / (belief.weight[law] + 1)
    return variance, tamed


@borrowing
def cheapest(
    known: Knowledge, belief: Belief, other: Alternative, loss: float, enough: float
) -> tuple[float, float]:
    """The least Σ N KL that gains the loss, or a value past `enough`; and its multiplier."""
    variance, tamed = _variances(known, belief, other)
    if variance == 0:
        return math.inf, 0.0
    loss = max(loss, LEAST_LOSS * math.sqrt(tamed))
    multiplier, low, high, before, gained = loss / variance, 0.0, math.inf, 0.0, 0.0
    for step in range(MOST_STEPS):
        gain, cost = _tilt(known, belief, other, multiplier)
        value = cost + multiplier * (loss - gain)
        if abs(gain - loss) <= NEAR * loss or value > enough:
            return value, multiplier
        low, high = (multiplier, high) if gain < loss else (low, multiplier)
        # A secant step in the logarithms, kept inside what is known.
        power = 1.0
        if gained > 0 and gain > 0 and gain != gained:
            power = min(max(math.log(multiplier / before) / math.log(gain / gained), 0.2), 8.0)
        jump = (loss / gain) ** power if gain > loss / GREATEST_JUMP else GREATEST_JUMP
        jump = max(min(jump, GREATEST_JUMP), 2.0 if step > 2 and high == math.inf else 0.01)
        before, gained, multiplier = multiplier, gain, multiplier * jump
        if not low < multiplier < high:
            multiplier = math.sqrt(low * high)
    return (math.inf if high == math.inf else cost), multiplier
