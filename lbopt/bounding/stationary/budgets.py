"""Prove that no alternative favours a root, by splitting the budget among the pairs.

`passes` bounds a box. Where that is not enough, the search lowers the most meetings U of the pairs
that gain without paying, or else splits the budget of the worst.
"""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Floats2
from lbopt.base.kernel import borrowing, inner, kernel
from lbopt.bounding.general.tilts import squared
from lbopt.bounding.stationary.induction import nodes_below
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.passes import (
    BOX_ROWS,
    GAINED,
    LEAST,
    MEETINGS,
    MOST,
    RELIANCE,
    ROUNDING,
    SPENT,
    SQUARED,
    TILTS_PER_STEP,
    TRIED,
    Relaxation,
    Terms,
    follow,
    raise_nodes,
    relaxation_for,
    root_excess,
    whole_box,
)

# All of these affect speed only: every price, bonus and split gives a true bound.
MAX_DEPTH = 200
# λ is sought this often at most, by this factor at most, and this far inside its bracket.
PRICE_STEPS, PRICE_RATIO, INSIDE = 5, 3.0, 0.1
# It is good enough once no λ could take the bound below this part, if so much is charged.
FLOOR_PART, CHARGED_PART = 0.3, 0.25
# A box in which nothing is gained unpaid gets this many more searches for λ.
REPRICINGS = 3
# The bonus for U visits is this many times the bound, so a pass leaves at least U over this.
BONUS_RATIO = 8.0
# Below this U, the allowance for rounding in so high a charge would spoil the bound.
FEWEST_MEETINGS = 1e-6
# U is tightened at pairs with this part of the largest error, once the bound has fallen so far.
NOTABLE_ERROR, RETRY_PART = 0.3, 0.4
# A budget is split this far from l towards what was spent, measured in square roots.
SPLIT_PART = 0.8


class Search(NamedTuple):
    """The arrays that the boxes of one root share."""

    work: Relaxation
    lavish: Floats2  # the usage at the highest λ that was too low
    frugal: Floats2  # and at the lowest that was too high
    errors: Floats  # per pair
    splits: Floats  # per pair
    lead: Floats  # per triple
    blame: Floats  # per pair


@kernel
def decide_by_budgets(
    pairs: Pairs,
    visits: Floats,
    root: int,
    pending: Floats,
    hopeless: float,
    max_steps: int,
    stop: Flags,
) -> tuple[Array, bool, Array, Array, int]:
    """Go on with the boxes that the last call left `pending`, or begin if there are none.

    Return those that are left now, so none if the root holds; whether more steps could close them;
    the occupancy that stood in the way; each pair's part in the bounds that failed; and the steps.
    It gives up on a box whose errors explain less than the part `hopeless` of its bound.
    """
    work, count = relaxation_for(pairs, visits, nodes_below(pairs, root)), len(visits)
    usages, rows = np.zeros((2, len(work.usage), count)), np.zeros((3, count))
    lead = np.zeros(len(pairs.pair))
    search = Search(work, usages[0], usages[1], rows[0], rows[1], lead, rows[2])
    # The prices of all depths come first, and then the boxes.
    stack = np.zeros(MAX_DEPTH + 1 + (MAX_DEPTH + 1) * BOX_ROWS * count)
    prices, boxes = (
        stack[: MAX_DEPTH + 1],
        stack[MAX_DEPTH + 1 :].reshape(MAX_DEPTH + 1, BOX_ROWS, count),
    )
    _copy(whole_box(pairs, pairs.stage[root]), boxes[0])
    prices[0], top, idle, hopeful = abs(pairs.graph.gap[root]) / 2, 0, 0, True
    for k in range(len(pending)):
        stack[k] = pending[k]
    if len(pending) and count:
        top = (len(pending) - len(prices)) // (BOX_ROWS * count) - 1
    while top >= 0 and not stop[0]:
        box, spare, bound, floor = boxes[top], 1.0 + ROUNDING, 0.0, 0.0
        for j in range(count):
            spare -= box[LEAST, j]
        if spare > 0:
            bound, floor, prices[top] = _priced(pairs, search, root, box, prices[top], spare)
        if bound <= 0:
            top, idle = top - 1, 0
            continue
        error = _errors(search, box)
        idle = 0 if error > 0 else idle + 1
        hopeful = error >= hopeless * floor and idle <= REPRICINGS and top < MAX_DEPTH
        if not hopeful or work.tilts[0] // TILTS_PER_STEP > max_steps:
            break
        if idle:
            continue
        terms = Terms(prices[top], spare, -1, BONUS_RATIO * bound)
        passes, empty = _tighten(pairs, search, root, box, terms, max_steps, stop)
        if empty:
            top -= 1
        elif not passes:
            worst = int(np.argmax(search.errors))
            _copy(box, boxes[top + 1])
            box[MOST, worst] = boxes[top + 1, LEAST, worst] = search.splits[worst]
            prices[top + 1] = prices[top]
            top += 1
    left = stack[: len(prices) + (top + 1) * BOX_ROWS * count if top >= 0 else 0].copy()
    return left, hopeful, lead, search.blame, work.tilts[0] // TILTS_PER_STEP


@inner
def _priced(
    pairs: Pairs, search: Search, root: int, box: Array, price: float, spare: float
) -> tuple[float, float, float]:
    """Seek the best λ. Return the least bound, about the least that any λ gives, and a λ to go on.

    The bound is convex in λ, and often has a kink at its least. So the usage that is left mixes
    those of the two sides, to be charged just what is paid back.
    """
    work, best, chosen, floor = search.work, np.inf, price, -np.inf
    low, high, at_low, at_high, falling, rising = 0.0, np.inf, 0.0, 0.0, 0.0, 0.0
    for _ in range(PRICE_STEPS):
        terms, charged = Terms(price, spare, -1, 0.0), 0.0
        raise_nodes(pairs, work, box, terms)
        bound = root_excess(pairs, work, root, box, terms)
        if bound <= 0:
            return bound, bound, price
        if bound < best:
            best, chosen = bound, price
        follow(pairs, work, root, box)
        for j in range(len(work.visits)):
            charged += work.usage[SPENT, j] / box[MEETINGS, j]
        if charged > spare:
            low, at_low, falling = price, bound, charged - spare
        else:
            high, at_high, rising = price, bound, spare - charged
        _copy(work.usage, search.lavish if charged > spare else search.frugal)
        for i in range(len(search.lead) if charged > spare or low == 0 else 0):
            search.lead[i] = work.occupancy[i]
        if low > 0 and high < np.inf:
            crossing = (at_low - at_high + rising * high + falling * low) / (rising + falling)
            floor, inside = at_low - falling * (crossing - low), INSIDE * (high - low)
            price = min(max(low + inside, crossing), high - inside)
        else:
            floor = bound - price * max(rising, falling / 2)
            price *= min(max(1 / PRICE_RATIO, np.sqrt(charged / spare)), PRICE_RATIO)
        if floor > FLOOR_PART * best and (low > 0 or charged > CHARGED_PART * spare):
            break
    bracketed = low > 0 and high < np.inf
    part = rising / (rising + falling) if bracketed else 1.0 if low > 0 else 0.0
    for row in range(len(work.usage)):
        for j in range(len(work.visits)):
            work.usage[row, j] = part * search.lavish[row, j] + (1 - part) * search.frugal[row, j]
    return best, floor, chosen if bracketed else price


@borrowing
def _tighten(
    pairs: Pairs, search: Search, root: int, box: Array, terms: Terms, max_steps: int, stop: Array
) -> tuple[int, bool]:
    """With a bonus β for each visit to a pair, the bound is at least β times a winner's visits.

    The terms have the bonus for U visits. Return the passes made, and whether no policy wins.
    """
    work, errors, passes = search.work, search.errors, 0
    notable = NOTABLE_ERROR * errors[np.argmax(errors)]
    for j in range(len(errors)):
        due = errors[j] >= notable and terms.bonus < RETRY_PART * box[TRIED, j]
        if due and not stop[0] and work.tilts[0] // TILTS_PER_STEP <= max_steps:
            paying = Terms(terms.price, terms.spare, j, terms.bonus / box[MEETINGS, j])
            raise_nodes(pairs, work, box, paying)
            paid, passes = root_excess(pairs, work, root, box, paying), passes + 1
            if paid <= 0:
                return passes, True
            box[TRIED, j], meetings = terms.bonus, paid / paying.bonus * (1 + ROUNDING)
            if meetings < box[MEETINGS, j]:
                box[MEETINGS, j] = max(meetings, FEWEST_MEETINGS)
    return passes, False


@borrowing
def _errors(search: Search, box: Array) -> float:
    """About how much each pair gains without paying for it, and where to split its budget."""
    usage, errors, total, relied = search.work.usage, search.errors, 0.0, 0.0
    for j in range(len(errors)):
        spent, errors[j] = usage[SPENT, j], 0.0
        if usage[SQUARED, j] > 0:
            # One law for all stages would cost about what the dearer stages spend.
            beyond = usage[SQUARED, j] / spent
            paid, used = np.sqrt(box[LEAST, j]), np.sqrt(box[LEAST, j] + beyond)
            errors[j] = usage[GAINED, j] * max(1 - spent / box[MEETINGS, j] / beyond, 0.0)
            search.splits[j] = squared(paid + SPLIT_PART * (used - paid))
        total, relied = total + errors[j], relied + usage[RELIANCE, j]
    for j in range(len(errors) if 0 < relied < np.inf else 0):
        search.blame[j] += usage[RELIANCE, j] / relied
    return total


@borrowing
def _copy(source: Array, box: Array) -> None:
    for row in range(source.shape[0]):
        for column in range(source.shape[1]):
            box[row, column] = source[row, column]
