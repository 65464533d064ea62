"""L-BFGS on the smoothed dual of the finite-horizon program.

At temperature τ the dual is V_τ(r) + Σ prior exp(-r), where V_τ is the soft value of the reward
r. Its gradient needs one backward and one forward pass, and the soft policy is a primal guess.
"""

import math

import numpy as np
from scipy.optimize import Bounds, minimize

from lbopt.base.arrays import Array
from lbopt.base.kernel import kernel
from lbopt.entropy.incumbent import Incumbent
from lbopt.proofs.entropy.deadline import keep_to

FIRST_TEMPERATURE, COOLING = 0.25, 4.0
MAX_ROUNDS = 40
STEPS_PER_ROUND = 400
PATIENCE = 3
# A round ends when the mismatch of the shares is this fraction of the bracket.
MISMATCH = 0.03
NEGLIGIBLE_EXPONENT = -30.0


@kernel
def soft_pass(
    pointers: Array,
    successors: Array,
    chances: Array,
    stride: int,
    playable: Array,
    initial: Array,
    rewards: Array,
    temperature: float,
    shares: Array,
    totals: Array,
) -> float:
    """The soft value per step. Fills the soft policy's occupancy, and its sum over stages."""
    horizon, nodes, actions = playable.shape
    later, values, q = np.zeros(nodes), np.zeros(nodes), np.empty(actions)
    for stage in range(horizon - 1, -1, -1):
        layer = stage if len(rewards) > 1 else 0
        for node in range(nodes):
            top, first = -np.inf, stage * stride + node * actions
            for action in range(actions):
                value = -np.inf
                if playable[stage, node, action]:
                    value = rewards[layer, node, action]
                    for entry in range(pointers[first + action], pointers[first + action + 1]):
                        value += chances[entry] * later[successors[entry]]
                q[action] = value
                top = max(top, value)
            if top == -np.inf:
                continue
            total = 0.0
            for action in range(actions):
                exponent = (q[action] - top) / temperature
                weight = 1.0 if exponent == 0 else 0.0
                if NEGLIGIBLE_EXPONENT < exponent < 0:
                    weight = math.exp(exponent)
                q[action] = weight
                total += weight
            values[node] = top if total == 1 else top + temperature * math.log(total)
            for action in range(actions):
                shares[stage, node, action] = q[action] / total
        later, values = values, later
    soft_value, mass = 0.0, values
    for node in range(nodes):
        soft_value += initial[node] * later[node] / horizon
        mass[node] = initial[node] / horizon
    for stage in range(horizon):
        for node in range(nodes):
            later[node] = 0.0
        for node in range(nodes):
            first = stage * stride + node * actions
            for action in range(actions):
                share = shares[stage, node, action] * mass[node]
                shares[stage, node, action] = share
                if share > 1e-100:  # Smaller numbers would soon be subnormal, and slow.
                    totals[node, action] += share
                    for entry in range(pointers[first + action], pointers[first + action + 1]):
                        later[successors[entry]] += chances[entry] * share
        later, mass = mass, later
    return soft_value


class _Dual:
    """The smoothed dual as a function of (rewards, multipliers)."""

    def __init__(self, best: Incumbent) -> None:
        self.question, self.cells = best.question, len(best.question.log_prior)
        self.occupancy = np.zeros(best.question.process.shape)
        self.temperature, self.mismatch = FIRST_TEMPERATURE, math.inf
        pointers, successors, chances, stride = best.question.process.stacked
        # Unsigned indices spare the kernel a test for negative ones at every access.
        self._table = (pointers.astype(np.uint32), successors.astype(np.uint32), chances, stride)

    def aims(self, point: Array) -> Array:
        return np.exp(np.minimum(self.question.log_prior - point[: self.cells], 50))

    def __call__(self, point: Array) -> tuple[float, Array]:
        question, process = self.question, self.question.process
        rewards = point[question.cell] + question.priced(point[self.cells :])
        totals = np.zeros(question.cell.shape)
        value = soft_pass(
            *self._table,
            process.playable,
            process.initial,
            rewards,
            self.temperature,
            self.occupancy,
            totals,
        )
        shares, aims = question.cell_shares(totals), self.aims(point)
        slacks = question.slacks(self.occupancy)
        self.mismatch = float(((shares - aims) ** 2 / (shares + aims + 1e-300)).sum())
        self.mismatch += float(np.abs(slacks) @ np.maximum(point[self.cells :], slacks < 0))
        return value + float(aims.sum()), np.concatenate([shares - aims, slacks])


def run(best: Incumbent) -> None:
    question, dual = best.question, _Dual(best)
    cells, idle = dual.cells, 0
    point = np.concatenate([question.log_prior + math.log(cells), np.zeros(len(question.rows))])
    for _ in range(MAX_ROUNDS):
        before = best.gap
        with best.clock.phase("solve"):
            point = _descend(best, dual, point, MISMATCH * min(before, 1.0))
        best.offer_prices(point[:cells], point[cells:])
        best.offer_occupancy(dual.occupancy)
        idle = 0 if best.gap < 0.8 * before else idle + 1
        if best.closed or idle == PATIENCE:
            break
        keep_to(best.clock)
        # Cooling helps only once the smoothing, not the mismatch, holds the bracket open.
        if dual.mismatch < best.gap / 4:
            dual.temperature /= COOLING
    best.offer_gradient(point[cells:])


def _descend(best: Incumbent, dual: _Dual, origin: Array, aim: float) -> Array:
    extra = len(origin) - dual.cells
    # The curvature in a cell's reward grows with its share.
    floor = best.tol / dual.cells
    scale = np.concatenate([1 / np.sqrt(dual.aims(origin) + floor), np.ones(extra)])
    scale *= min(1.0, dual.temperature)
    latest = origin

    def function(move: Array) -> tuple[float, Array]:
        nonlocal latest
        latest = origin + scale * move
        value, gradient = dual(latest)
        return value, scale * gradient

    def watch(_: Array) -> None:
        if dual.mismatch <= aim or best.clock.expired:
            raise StopIteration

    lowest = np.concatenate([np.full(dual.cells, -np.inf), (-origin / scale)[dual.cells :]])
    answer = minimize(
        function,
        np.zeros(len(origin)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lowest, np.inf) if extra else None,
        callback=watch,
        options={"maxiter": STEPS_PER_ROUND, "maxcor": 20, "ftol": 0, "gtol": 0},
    )
    if not np.array_equal(latest, origin + scale * answer.x):
        function(answer.x)
    return latest
