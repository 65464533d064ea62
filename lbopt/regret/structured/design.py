"""The master for linear features: a dense primal-dual interior-point method.

It minimises c·η with log(vᵀM⁻¹v) + s = 0 for each cut v, and Bη = 0, where M = Σ η b bᵀ. Steps are
relative, so the scale of the gaps does not matter. This is a problem of optimal design.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock

MOST_STEPS = 80
# A step goes this part of the way to the boundary, and no visits shrink by more than the next.
BOUNDARY_PART, MOST_SHRINK = 0.99, 0.9
# The start has this many times the visits that its cuts need.
START_ROOM = 2.0
# The products fall by at most this factor in a step, since the constraints bend.
LEAST_CENTRING = 0.03
# A step is halved, so often at most, while a cut ends this far beyond its linear guess.
HALVINGS, SURPRISE = 6, 0.5
# A triple that neither costs nor informs is judged as if it bore this part of the whole load.
IDLE_PART = 1e-9


class Design(NamedTuple):
    costs: Array
    features: Array  # (triples, d): b
    cuts: Array  # (cuts, d): v, over its loss
    balance: Array


class Point(NamedTuple):
    """A point of the method, or a step. In a step, `visits` is relative."""

    visits: Array
    reduced: Array  # the multipliers of η >= 0
    slacks: Array
    weights: Array
    potential: Array


class Whitened(NamedTuple):
    frame: Array  # (triples, d), orthonormal: √η b M^(-1/2)
    cuts: Array  # (cuts, d), of length 1
    ratios: Array  # vᵀM⁻¹v

    @classmethod
    def at(cls, design: Design, visits: Array) -> "Whitened":
        frame, triangle = np.linalg.qr(np.sqrt(visits)[:, None] * design.features)
        cuts = linalg.solve_triangular(triangle, design.cuts.T, trans="T", check_finite=False).T
        ratios = np.square(cuts).sum(axis=1)
        return cls(frame, cuts / np.sqrt(ratios)[:, None], ratios)


def solve_design(design: Design, start: Array, accuracy: float, clock: Clock) -> Point:
    """The point with the least error. `start` is a flow. Raises OutOfTime."""
    ratios = Whitened.at(design, start).ratios
    scale = START_ROOM * ratios.max()
    visits, slacks = scale * start, np.log(scale / ratios)
    product = design.costs @ visits / len(slacks)
    reduced = np.maximum(design.costs, design.costs @ visits / len(visits) / visits)
    best = at = Point(visits, reduced, slacks, product / slacks, np.zeros(len(design.balance)))
    least = np.inf
    for _ in range(MOST_STEPS):
        clock.keep_to()
        system = _Linearised(design, at)
        if system.error < least:
            best, least = at, system.error
        if not accuracy < system.error < np.inf or not system.factorise():
            break
        at = system.next_point()
    return best


class _Linearised:
    def __init__(self, design: Design, at: Point) -> None:
        self._design, self._at, self._white = design, at, Whitened.at(design, at.visits)
        self._roots = self._white.cuts @ self._white.frame.T
        self._shares, self._logs = np.square(self._roots), np.log(self._white.ratios)
        pull = at.weights @ self._shares
        self._violation = self._logs + at.slacks
        prices = (design.costs - at.potential @ design.balance) * at.visits
        self._unpriced = prices - pull - at.reduced * at.visits
        self._gap = at.weights @ at.slacks + at.reduced @ at.visits
        # One overloaded triple, however cheap, would scale down the whole lower side.
        sizes = pull + design.costs * at.visits
        overload = ((pull - prices) / (sizes + IDLE_PART * sizes.sum())).max()
        error = (self._gap + np.abs(self._unpriced).sum()) / (design.costs @ at.visits)
        self.error = error + max(self._logs.max(), 0) + max(overload, 0)

    def factorise(self) -> bool:
        at, (frame, cuts, _) = self._at, self._white
        bend = 2 * (frame @ ((cuts.T * at.weights) @ cuts) @ frame.T) * (frame @ frame.T)
        curvature = bend + (self._shares.T * (at.weights / at.slacks - at.weights)) @ self._shares
        curvature.flat[:: len(frame) + 1] += at.reduced * at.visits
        columns, self._flows = curvature.diagonal() ** -0.5, self._design.balance * at.visits
        self._scales = np.append(columns, 1 / np.abs(self._flows * columns).max(axis=1))
        empty = np.zeros((len(self._flows),) * 2)
        matrix = np.block([[curvature, self._flows.T], [self._flows, empty]])
        matrix *= self._scales * self._scales[:, None]
        if not np.isfinite(matrix).all():
            return False
        *self._factors, singular = linalg.lapack.dgetrf(matrix, overwrite_a=True)
        return not singular

    def next_point(self) -> Point:
        at = self._at
        affine = self._direction(0.0, 0.0)
        ahead = self._moved(affine, self._longest(affine))
        left = ahead.weights @ ahead.slacks + ahead.reduced @ ahead.visits
        centring = min(max((left / self._gap) ** 2, LEAST_CENTRING), 1.0)
        target = centring * self._gap / (len(at.slacks) + len(at.visits))
        step = self._direction(target, target)
        length = self._longest(step)
        for _ in range(HALVINGS):
            point = self._moved(step, length)
            logs = np.log(Whitened.at(self._design, point.visits).ratios)
            if (logs - self._logs + length * (self._shares @ step.visits)).max() < SURPRISE:
                break
            length /= 2
        # Where a cut has room, its slack can take up the error of the linear guess.
        return point._replace(slacks=np.where(-logs > point.slacks / 2, -logs, point.slacks))

    def _moved(self, step: Point, length: float) -> Point:
        step = step._replace(visits=step.visits * self._at.visits)
        return Point(*(old + length * change for old, change in zip(self._at, step, strict=True)))

    def _direction(self, barrier: float, products: float) -> Point:
        at, count = self._at, len(self._at.visits)
        push = (products + at.weights * self._violation) / at.slacks - at.weights
        wanted = barrier - at.reduced * at.visits - self._unpriced + push @ self._shares
        sides = self._scales * np.append(wanted, -self._flows.sum(axis=1))
        solution = self._scales * linalg.lapack.dgetrs(*self._factors, sides)[0]
        relative, gained = solution[:count], self._shares @ solution[:count]
        return Point(
            relative,
            barrier / at.visits - at.reduced * (1 + relative),
            gained - self._violation,
            push - at.weights / at.slacks * gained,
            -solution[count:],
        )

    def _longest(self, step: Point) -> float:
        at = self._at
        changes = (step.reduced / at.reduced, step.slacks / at.slacks, step.weights / at.weights)
        fall = -np.concatenate(changes).min()
        return 1 / max(1.0, fall / BOUNDARY_PART, -step.visits.min() / MOST_SHRINK)
