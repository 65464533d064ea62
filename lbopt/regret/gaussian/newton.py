"""lbopt's own master: a smoothed augmented Lagrangian, minimised by Newton and CG.

A conic solver factorises a matrix that the cuts fill in. Here the cuts appear in products only,
and the one matrix factorised is that of the flow constraint. Steps are relative, z = dη/η, so
the scale of the gaps does not matter, and each call starts where the last one stopped.
"""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.compiling.types import Floats, Ints, UInt32s
from lbopt.base.kernel import kernel
from lbopt.regret.gaussian.problem import Point, Pool, Problem
from lbopt.regret.gaussian.projection import Projection, best_potential, moved

# The penalty's stiffness, in units of a cut's natural multiplier.
PENALTY = 10.0
# The duality gap that smoothing may add, as a part of the accuracy aimed at.
SMOOTHING = 0.01
# Curvature added to every variable, as a part of what it costs. It keeps slack variables from
# running through their cuts in one step.
DAMPING = 0.2
NEWTON_STEPS, CG_STEPS, CG_TOLERANCE = 6, 30, 3e-3
# Cuts that add less curvature than this, relative to the diagonal, are left out of CG.
STIFF = 0.02
# Dropped cuts tend to come back, so they go only when the pool is this large.
MAX_ENTRIES = 3_000_000


class Penalty(NamedTuple):
    """For each cut, max over v > 0 of v g - (v - y)²/(2k) + μ log v, with g the log ratio."""

    centre: Array  # y
    stiffness: Array  # k
    smoothing: Array  # μ

    def multipliers(self, log_ratios: Array) -> Array:
        shifted = self.centre + self.stiffness * log_ratios
        product = self.stiffness * self.smoothing
        larger = (np.abs(shifted) + np.sqrt(shifted**2 + 4 * product)) / 2
        return np.where(shifted > 0, larger, product / larger)

    def values(self, log_ratios: Array) -> Array:
        v = self.multipliers(log_ratios)
        proximal = (v - self.centre) ** 2 / (2 * self.stiffness)
        return v * log_ratios - proximal + self.smoothing * np.log(v)

    def curvatures(self, multipliers: Array) -> Array:
        return self.stiffness / (1 + self.stiffness * self.smoothing / multipliers**2)


class NewtonMaster:
    name = "newton"
    patience = 60
    claim = None

    def __init__(self, problem: Problem, start: Array, uncovered: Array, clock: Clock) -> None:
        self._problem, self._clock = problem, clock
        self._allocation = start
        self._potential = np.zeros(problem.balance.shape[0])
        self._price = problem.routes.price
        # Keeps triples with nothing to learn away from 0, where relative steps cannot move them.
        # Triples in no cut stay near their start.
        self._floor = self._price * (np.where(uncovered, 0.3, 1e-10) * start) ** 2

    def step(self, pool: Pool, accuracy: float) -> Point:
        """One update of the multipliers, aiming at the given relative accuracy."""
        problem, allocation = self._problem, self._allocation
        cost = problem.cost(allocation)
        # The multiplier that a cut would have if it were alone.
        natural = 1 / _square_shares(*_cuts(pool), allocation, 1 / (allocation * self._price))
        smoothing = SMOOTHING * accuracy * cost * natural / natural.sum()
        penalty = Penalty(pool.weights, PENALTY * natural, smoothing)
        logs = np.log(pool.ratios(allocation))
        for _ in range(NEWTON_STEPS):
            direction, slope = self._direction(pool, penalty, logs)
            logs, length = self._line_search(pool, penalty, logs, direction, slope)
            if not length or -slope < 1e-3 * accuracy * cost or self._clock.expired:
                break
        pool.weights = penalty.multipliers(logs)
        if len(pool.entries) > MAX_ENTRIES:
            capacity = len(logs) * MAX_ENTRIES // len(pool.entries)
            use = pool.weights / natural
            kept = use >= np.partition(use, -capacity)[-capacity]
            pool.keep(kept)
            logs = logs[kept]
        # A multiplier of the log ratio becomes one of the ratio; those of slack cuts stay small.
        weights = pool.weights * pool.margins[pool.roots] / np.maximum(np.exp(logs), 0.7)
        potential = self._potential
        if problem.dynamics:
            demand = pool.matrix.T @ weights
            potential = best_potential(
                problem, demand, self._allocation, self._potential, accuracy, self._clock
            )
        return Point(self._allocation, weights, problem.at_nodes(potential))

    def _direction(self, pool: Pool, penalty: Penalty, logs: Array) -> tuple[Array, float]:
        problem, allocation = self._problem, self._allocation
        multipliers = penalty.multipliers(logs)
        curvatures = penalty.curvatures(multipliers)
        sums = np.exp(logs) / pool.margins[pool.roots]
        pull = (pool.matrix.T @ (multipliers / sums) + self._floor) / allocation
        gradient = (problem.costs - problem.balance.T @ self._potential) * allocation - pull
        diagonal = 2 * pull + np.abs(gradient) + DAMPING * self._price * allocation
        starts, columns, values, own = _stiff_rows(
            *_cuts(pool), allocation, np.sqrt(curvatures) / sums, diagonal
        )
        projection = Projection(problem, allocation, diagonal + own, self._clock)

        direction = np.zeros_like(gradient)
        residual, search, absorbed = projection.split(-gradient)
        self._potential = self._potential - absorbed
        size = residual @ search
        enough = CG_TOLERANCE * size
        for _ in range(CG_STEPS):
            if not size > enough or self._clock.expired:
                break
            curved = diagonal * search + _gram_product(starts, columns, values, search)
            length = size / (search @ curved)
            direction += length * search
            residual, descent, absorbed = projection.split(residual - length * curved)
            self._potential = self._potential - absorbed
            size, previous = residual @ descent, size
            search = descent + size / previous * search
        return direction, float(gradient @ direction)

    def _line_search(
        self, pool: Pool, penalty: Penalty, logs: Array, direction: Array, slope: float
    ) -> tuple[Array, float]:
        """Move the allocation. Return the cuts' new log ratios, and the length of the step."""
        allocation, before = self._allocation, penalty.values(logs)
        length = 1.0
        while length > 1e-4 and not self._clock.expired:
            trial = moved(self._problem, allocation, length * direction)
            trial_logs = np.log(pool.ratios(trial))
            change = (
                self._problem.cost(trial - allocation)
                + self._floor @ (1 / trial - 1 / allocation)
                + (penalty.values(trial_logs) - before).sum()
            )
            if change <= 0.05 * length * slope:
                self._allocation = trial
                return trial_logs, length
            length /= 2.5
        return logs, 0.0


def _cuts(pool: Pool) -> tuple[Array, Array, Array]:
    return pool.excursions.starts, pool.excursions.triples, pool.entries


@kernel
def _square_shares(
    starts: Ints, triples: Ints, entries: Floats, allocation: Floats, factors: Floats
) -> Array:
    """For each cut, Σ factor times the square of the triple's share of the left side."""
    totals, inverse = np.empty(len(starts) - 1), 1 / allocation
    for e in range(len(totals)):
        side = squares = 0.0
        for k in range(starts[e], starts[e + 1]):
            term = entries[k] * inverse[triples[k]]
            side, squares = side + term, squares + term * term * factors[triples[k]]
        totals[e] = squares / (side * side)
    return totals


@kernel
def _stiff_rows(
    starts: Ints,
    triples: Ints,
    entries: Floats,
    allocation: Floats,
    scales: Floats,
    diagonal: Floats,
) -> tuple[Array, Array, Array, Array]:
    """The rows G of the penalty's Hessian GᵀG that matter beside `diagonal`, and its diagonal."""
    ends, own = np.zeros(len(starts), np.uint32), np.zeros(len(diagonal))
    columns, values = np.empty(len(entries), np.uint32), np.empty(len(entries), np.float64)
    inverse, softness = 1 / allocation, 1 / diagonal
    count = 0
    for e in range(len(scales)):
        at, stiffness = np.int64(ends[count]), 0.0
        for k in range(starts[e], starts[e + 1]):
            i = triples[k]
            value = entries[k] * inverse[i] * scales[e]
            own[i] += value * value
            part = value * value * softness[i]
            if part > STIFF * 1e-3:
                columns[at], values[at] = i, value
                at, stiffness = at + 1, stiffness + part
        if stiffness > STIFF:
            count += 1
            ends[count] = at
    return ends[: count + 1], columns, values, own


@kernel
def _gram_product(starts: UInt32s, columns: UInt32s, values: Floats, vector: Floats) -> Array:
    product = np.zeros(len(vector))
    for e in range(len(starts) - 1):
        total = 0.0
        for k in range(starts[e], starts[e + 1]):
            total += values[k] * vector[columns[k]]
        for k in range(starts[e], starts[e + 1]):
            product[columns[k]] += values[k] * total
    return product
