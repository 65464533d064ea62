"""What a budget of information buys at one triple, from above.

The gain is concave in the budget b, and every tilt gives a tangent. A *curve* is the lower
envelope of some tangents, as rows (b, gain) at its corners from b = 0 to 1. The tangents are
placed where they are needed, so a curve is as tight at a kink as where it is smooth.
"""

import math

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.kernel import borrowing, inner
from lbopt.bounding.general.laws import Laws
from lbopt.bounding.general.tilts import SATURATED, best_tilt, boxed_tilt

# About twice what a square root needs at the finest tolerance.
MOST_TANGENTS = 150
MOST_CORNERS = MOST_TANGENTS + 3
# Steps to pass a budget of 1, and then to come back to it, which at a kink halves the excess.
SEEKING_STEPS = 200
# More visits than this count as this many, so that a KL of 1/visits does not underflow.
MOST_VISITS = 1e200
# The rounding of one tangent, relative to its terms.
TANGENT_ROUNDING = 1e-12


@borrowing
def _tangent(
    laws: Laws, i: int, tau: float, rises: Array, boxed: bool, q: Array
) -> tuple[float, float]:
    """The gain and the KL of a point through which the tangent of slope 1/τ passes."""
    if boxed:
        return boxed_tilt(laws, i, tau, rises, q)
    gain, kl, _ = best_tilt(laws, i, tau, rises, q)
    return gain, kl


@borrowing
def _sag(left: Array, right: Array) -> float:
    """How far the tangents at two points (τ, gain, KL) meet above their chord."""
    width, height = right[2] - left[2], right[1] - left[1]
    if not (width > 0 and height > 0):
        return 0.0
    below = height - width / right[0]
    if left[0] == 0:
        return below
    above = width / left[0] - height
    return above * below / (above + below) if above > 0 and below > 0 else 0.0


@borrowing
def _between(left: Array, right: Array) -> float:
    """The tilt whose tangent is parallel to the chord."""
    tau = (right[2] - left[2]) / (right[1] - left[1])
    return tau if left[0] < tau < right[0] else (left[0] + right[0]) / 2


@inner
def gain_curve(
    laws: Laws, i: int, visits: float, rises: Array, boxed: bool, tol: float, q: Array
) -> Array:
    """The rise of triple i's Q, if its successors have these rises.

    If `boxed`, it is the gain from its own change alone, with each rise anywhere from 0 to that.
    The curve lies above the truth by about `tol` times what the whole budget adds.
    """
    visits = min(visits, MOST_VISITS)
    base, _, slope = best_tilt(laws, i, 0.0, rises, q)
    base, ceiling = 0.0 if boxed else base, np.inf
    if laws.variance[i] == 0:
        ceiling = _tangent(laws, i, SATURATED, rises, boxed, q)[0]
    # Rows of (τ, gain, KL): `done` in rising order, and a stack of those to their right.
    done, stack = np.empty((MOST_TANGENTS + 1, 3)), np.empty((MOST_TANGENTS + 1, 3))
    done[0, 0], done[0, 1], done[0, 2] = 0.0, base, 0.0
    count = waiting = 0
    if visits > 0 and ceiling > base:
        tau = math.sqrt(2 / (visits * slope)) if slope > 0 else np.inf
        if ceiling < np.inf:
            tau = min(tau, 2 / (ceiling - base))
        waiting = _pass_budget(laws, i, (1 / visits, tau, ceiling, tol), rises, boxed, q, stack)
    allowed = tol * (stack[0, 1] - base) if waiting else 0.0
    while waiting:
        left, right = done[count], stack[waiting - 1]
        if count + waiting < MOST_TANGENTS and _sag(left, right) > allowed:
            tau = _between(left, right)
            gain, kl = _tangent(laws, i, tau, rises, boxed, q)
            stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = tau, gain, kl
            waiting += 1
        else:
            count, waiting = count + 1, waiting - 1
            done[count, 0], done[count, 1], done[count, 2] = right[0], right[1], right[2]
    return _envelope(done[1 : count + 1], visits, ceiling)


@inner
def _pass_budget(
    laws: Laws,
    i: int,
    aim: tuple[float, float, float, float],
    rises: Array,
    boxed: bool,
    q: Array,
    points: Array,
) -> int:
    """Put in points[0] a tilt just past the KL that is aimed at, or near the ceiling."""
    most, tau, ceiling, tol = aim
    right, left = points[0], points[1]
    left[0], left[2] = 0.0, 0.0
    left[1] = base = 0.0 if boxed else best_tilt(laws, i, 0.0, rises, q)[0]
    passed = False
    for _ in range(SEEKING_STEPS):
        if not 0 < tau < SATURATED:
            break
        gain, kl = _tangent(laws, i, tau, rises, boxed, q)
        if not kl < np.inf:
            break
        full = ceiling - gain <= tol * (gain - base)
        point = right if kl >= most or full else left
        point[0], point[1], point[2] = tau, gain, kl
        passed = passed or kl >= most or full
        if passed and (right[2] <= most or _sag(left, right) <= tol * (left[1] - base)):
            break
        tau = _between(left, right) if passed else 3 * tau
    if not passed:
        right[0], right[1], right[2] = left[0], left[1], left[2]
    return 1 if right[0] > 0 else 0


@inner
def _envelope(points: Array, visits: float, ceiling: float) -> Array:
    """The corners of the least of the tangents at these points, and of the ceiling."""
    # Rows of (height at 0, slope, the budget from which it is the least).
    lines, count = np.empty((len(points) + 1, 3)), 0
    for k in range(len(points) + 1):
        height, slope = ceiling + TANGENT_ROUNDING * abs(ceiling), 0.0
        if k < len(points):
            tau, gain, kl = points[k, 0], points[k, 1], points[k, 2]
            height = gain - kl / tau + TANGENT_ROUNDING * (abs(gain) + kl / tau)
            slope = (1 + TANGENT_ROUNDING) / (visits * tau)
        if not height + slope < np.inf or (count and not slope < lines[count - 1, 1]):
            continue
        start = 0.0
        while count:
            start = (height - lines[count - 1, 0]) / (lines[count - 1, 1] - slope)
            if start > lines[count - 1, 2]:
                break
            count, start = count - 1, 0.0
        if start < 1:
            lines[count, 0], lines[count, 1], lines[count, 2] = height, slope, start
            count += 1
    curve = np.empty((max(count, 1) + 1, 2))
    curve[0, 0], curve[0, 1], curve[-1, 0], curve[-1, 1] = 0.0, np.inf, 1.0, np.inf
    for k in range(count + 1 if count else 0):
        # The higher of the two lines, so that each edge lies above one whatever the rounding.
        b, before, after = lines[k, 2] if k < count else 1.0, max(k - 1, 0), min(k, count - 1)
        heights = lines[before, 0] + lines[before, 1] * b, lines[after, 0] + lines[after, 1] * b
        curve[k, 0], curve[k, 1] = b, max(heights[0], heights[1])
    if not count:
        return curve
    hull = np.empty_like(curve)
    return hull[: upper_hull(curve, (0.0, 0.0), curve[:0], (0.0, 0.0), hull)]


@borrowing
def upper_hull(
    one: Array,
    one_shift: tuple[float, float],
    two: Array,
    two_shift: tuple[float, float],
    out: Array,
) -> int:
    """Write the least concave function above two shifted curves, and count its corners."""
    count = m = n = 0
    while m < len(one) or n < len(two):
        if n == len(two) or (m < len(one) and one[m, 0] + one_shift[0] <= two[n, 0] + two_shift[0]):
            b, gain, m = one[m, 0] + one_shift[0], one[m, 1] + one_shift[1], m + 1
        else:
            b, gain, n = two[n, 0] + two_shift[0], two[n, 1] + two_shift[1], n + 1
        if count and b <= out[count - 1, 0]:
            count -= 1
            gain = max(gain, out[count, 1])
        while count > 1:
            run, rise = out[count - 1, 0] - out[count - 2, 0], out[count - 1, 1] - out[count - 2, 1]
            # The searches stop where the slopes of the edges stop falling, so those must fall.
            if rise * (b - out[count - 1, 0]) > (gain - out[count - 1, 1]) * run:
                break
            count -= 1
        out[count, 0], out[count, 1] = b, gain
        count += 1
    return count


@borrowing
def along_edge(curve: Array, corner: int, b: float) -> float:
    """The height at b of the line through a corner and the next."""
    run, rise = curve[corner + 1, 0] - curve[corner, 0], curve[corner + 1, 1] - curve[corner, 1]
    return curve[corner, 1] + rise * ((b - curve[corner, 0]) / run)
