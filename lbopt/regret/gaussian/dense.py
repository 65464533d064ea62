"""The master for a small pool that holds every excursion: a dense interior-point method.

It minimises c·η with log C(1/η) + s = 0 and Bη = 0, by Mehrotra's predictor and corrector.
Steps are relative, z = dη/η, so the scale of the gaps does not matter. It is plain NumPy, so a
first run has nothing to compile for it.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetrs

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.regret.gaussian.problem import Point, Pool, Problem

# Past this many products in a step, the sparse Newton master is the quicker.
MOST_PRODUCTS = 2e7
# Ordinary models take about a dozen steps.
MOST_STEPS = 60
# It aims at this part of `tol`, since the last digits cost a step or two, but not at rounding.
TOL_PART, FINEST = 0.01, 1e-12
# A step goes this part of the way to the boundary.
BOUNDARY_PART = 0.99
# The constraints bend, so no visits shrink by more than this part in one step.
MOST_SHRINK = 0.9
# The start has this many times the visits that its cuts need.
START_ROOM = 2.0


class Iterate(NamedTuple):
    """A point of the method, or a step. In a step, `visits` is relative."""

    visits: Array  # η
    reduced: Array  # r = c - Bᵀu
    slacks: Array  # s
    weights: Array  # y
    potential: Array  # u


class DenseMaster:
    """It answers once. If that leaves the bracket open, another master has to go on."""

    name = "newton"
    patience = 1
    claim = None

    def __init__(self, problem: Problem, start: Array, tol: float, clock: Clock) -> None:
        self._problem, self._start, self._clock = problem, start, clock
        self._accuracy, self._answered = max(TOL_PART * tol, FINEST), False

    @staticmethod
    def suits(pool: Pool, problem: Problem) -> bool:
        cuts, triples = pool.excursions.size, len(problem.costs)
        unknowns = triples + len(problem.balanced)
        return cuts > 0 and cuts * triples**2 + unknowns**3 / 3 <= MOST_PRODUCTS

    def step(self, pool: Pool, accuracy: float) -> Point | None:
        if self._answered:
            return None
        problem, self._answered = self._problem, True
        paid = ~problem.free
        program = _Program(
            problem.costs[paid], pool.matrix.toarray()[:, paid], problem.balance.toarray()[:, paid]
        )
        best = program.solve(self._spread_start()[paid], self._accuracy, self._clock)
        if best is None:
            return None
        allocation = self._start.copy()
        allocation[paid] = best.visits
        return Point(problem.rebalanced(allocation), best.weights, problem.at_nodes(best.potential))

    def _spread_start(self) -> Array:
        """A flow that is far from 0 everywhere: roots spend alike, and nodes split evenly."""
        problem = self._problem
        roots = np.append(problem.supplied, True)[problem.graph.node]
        share = problem.cost(self._start) / len(roots) / problem.routes.price
        visits = np.maximum(self._start, share)
        return problem.rebalanced(np.where(roots, visits, 1.0))


class _Program(NamedTuple):
    costs: Array
    cuts: Array
    balance: Array

    def solve(self, visits: Array, accuracy: float, clock: Clock) -> Iterate | None:
        """The iterate with the least error, or None if none was finite."""
        ratios = self.cuts @ (1 / visits)
        scale = START_ROOM * ratios.max()
        visits, slacks = scale * visits, np.log(scale / ratios)
        cost = self.costs @ visits
        weights = cost / len(slacks) / slacks
        pull = (weights / (self.cuts @ (1 / visits))) @ self.cuts / visits
        reduced = (pull + cost / len(slacks)) / visits
        at = Iterate(visits, reduced, slacks, weights, np.zeros(len(self.balance)))
        best, least = None, np.inf
        for _ in range(MOST_STEPS):
            system = _Linearised(self, at)
            if system.error < least:
                best, least = at, system.error
            if not accuracy < system.error < np.inf or clock.expired:
                break
            at = system.next_iterate()
        return best


class _Linearised:
    """The conditions ys = μ and rη = pull + μ near an iterate, where pull = Σ y · share."""

    def __init__(self, program: _Program, at: Iterate) -> None:
        self._program, self._at = program, at
        self._shares = program.cuts / at.visits
        ratios = self._shares.sum(axis=1)
        self._shares /= ratios[:, None]
        self._pull = at.weights @ self._shares
        self._violation = np.log(ratios) + at.slacks
        self._unpriced = program.costs - at.potential @ program.balance - at.reduced
        self._surplus = at.reduced * at.visits - self._pull
        self._gap = at.weights @ at.slacks
        error = self._gap + np.abs(self._surplus).sum() + np.abs(self._unpriced) @ at.visits
        self.error = error / (program.costs @ at.visits) + max(np.log(ratios.max()), 0)

    def next_iterate(self) -> Iterate:
        at = self._at
        self._factorise()
        affine = self._direction(0.0, 0.0)
        length = self._longest(affine)
        left = (at.weights + length * affine.weights) @ (at.slacks + length * affine.slacks)
        centring = max(left / self._gap, 1 - length) ** 2
        target = centring * self._gap / len(at.slacks)
        step = self._direction(target, target - length * affine.weights * affine.slacks)
        length = self._longest(step)
        step = step._replace(visits=step.visits * at.visits)
        return Iterate(*(old + length * change for old, change in zip(at, step, strict=True)))

    def _factorise(self) -> None:
        at, count = self._at, len(self._pull)
        curvature = (self._shares.T * (at.weights / at.slacks - at.weights)) @ self._shares
        curvature.flat[:: count + 1] += at.reduced * at.visits + self._pull
        columns = curvature.diagonal() ** -0.5
        self._flows = self._program.balance * at.visits
        rows = 1 / np.abs(self._flows * columns).max(axis=1)
        self._scales = np.concatenate([columns, rows])
        matrix = np.zeros((len(self._scales),) * 2)
        matrix[:count, :count] = curvature
        matrix[count:, :count], matrix[:count, count:] = self._flows, self._flows.T
        self._factors = dgetrf(matrix * self._scales * self._scales[:, None])[:2]

    def _direction(self, barrier: float, products: Array | float) -> Iterate:
        """Newton's step towards rη - pull = `barrier` and ys = `products`."""
        at, count = self._at, len(self._pull)
        push = (products + at.weights * self._violation) / at.slacks - at.weights
        wanted = barrier - self._surplus - self._unpriced * at.visits + push @ self._shares
        sides = np.concatenate([wanted, -self._flows.sum(axis=1)])
        solution = self._scales * dgetrs(*self._factors, self._scales * sides)[0]
        relative, potential = solution[:count], -solution[count:]
        gained = self._shares @ relative
        return Iterate(
            relative,
            self._unpriced - potential @ self._program.balance,
            gained - self._violation,
            push - at.weights / at.slacks * gained,
            potential,
        )

    def _longest(self, step: Iterate) -> float:
        at = self._at
        changes = (step.reduced / at.reduced, step.slacks / at.slacks, step.weights / at.weights)
        fall = -np.concatenate(changes).min()
        return 1 / max(1.0, fall / BOUNDARY_PART, -step.visits.min() / MOST_SHRINK)
