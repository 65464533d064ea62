"""The smoothed dual of the finite-horizon program.

At temperature τ it is V_τ(r) + Σ prior exp(-r), where V_τ is the soft value of the reward r.
Its gradient needs one backward and one forward pass, and the soft policy is a primal guess.
"""

import math

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.kernel import kernel
from lbopt.proofs.entropy.question import Question

NEGLIGIBLE_EXPONENT = -30.0
TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))


@kernel
def _exponentiate(exponents: Array) -> None:
    """exp of numbers up to 0, to 1e-10, as exp(x / 64) ** 64. Unlike math.exp, it vectorises."""
    for i in range(len(exponents)):
        x, power = max(exponents[i], NEGLIGIBLE_EXPONENT) / 64, 0.0
        for coefficient in TAYLOR:
            power = power * x + coefficient
        for _ in range(6):
            power *= power
        exponents[i] = power if exponents[i] > NEGLIGIBLE_EXPONENT else 0.0


@kernel
def soft_pass(
    table: tuple[Array, Array, Array, int],
    playable: Array,
    initial: Array,
    rewards: Array,
    temperature: float,
    shares: Array,
    totals: Array,
) -> float:
    """The soft value per step. Fills the soft policy's occupancy, and its sum over stages.

    Arrays are (stage, action, node), so that the inner loops are long and contiguous.
    """
    pointers, successors, chances, stride = table
    horizon, actions, nodes = playable.shape
    later, top, total = np.zeros(nodes), np.empty(nodes), np.empty(nodes)
    for stage in range(horizon - 1, -1, -1):
        for node in range(nodes):
            top[node], total[node] = -1e300, 0.0
        for action in range(actions):
            q, open_ = shares[stage, action], playable[stage, action]
            own = rewards[stage if len(rewards) > 1 else 0, action]
            begins = pointers[stage * stride + action * nodes :]
            for node in range(nodes):
                value = -np.inf
                if open_[node]:
                    value = own[node]
                    for entry in range(begins[node], begins[node + 1]):
                        value += chances[entry] * later[successors[entry]]
                q[node], top[node] = value, max(top[node], value)
        for action in range(actions):
            q = shares[stage, action]
            for node in range(nodes):
                q[node] = (q[node] - top[node]) * (1 / temperature)
            _exponentiate(q)
            for node in range(nodes):
                total[node] += q[node]
        for node in range(nodes):
            later[node] = top[node] if total[node] > 0 else 0.0
            if total[node] > 1:
                later[node] += temperature * math.log(total[node])
            total[node] = 1 / max(total[node], 1.0)
        for action in range(actions):
            q = shares[stage, action]
            for node in range(nodes):
                q[node] *= total[node]
    soft_value, mass = 0.0, top
    for node in range(nodes):
        soft_value += initial[node] * later[node] / horizon
        later[node] = initial[node] / horizon
    for stage in range(horizon):
        for node in range(nodes):
            # Smaller masses would soon be subnormal, and slow.
            mass[node], later[node] = later[node] if later[node] > 1e-100 else 0.0, 0.0
        for action in range(actions):
            played, sums = shares[stage, action], totals[action]
            begins = pointers[stage * stride + action * nodes :]
            for node in range(nodes):
                played[node] *= mass[node]
                sums[node] += played[node]
            for node in range(nodes):
                share = played[node]
                if share > 0:
                    for entry in range(begins[node], begins[node + 1]):
                        later[successors[entry]] += chances[entry] * share
    return soft_value


class FiniteDual:
    """A function of the rewards on cells, followed by the multipliers."""

    # A round ends when the mismatch is this fraction of the bracket.
    PRECISION = 0.04

    def __init__(self, question: Question, temperature: float) -> None:
        self.question, self.temperature, self.n_prices = (
            question,
            temperature,
            len(question.log_prior),
        )
        self.first_prices = question.log_prior + math.log(self.n_prices)
        self.mismatch, self.slacks = math.inf, np.zeros(len(question.rows))
        process = question.process
        self._playable = _by_action(process.playable)
        self._shares = np.zeros(self._playable.shape)
        order = np.arange(question.cell.size).reshape(process.shape[1:]).T.ravel()
        table = sparse.vstack([layer[order] for layer in process.layers], format="csr")
        # Unsigned indices spare the kernel a test for negative ones at every access.
        indices = (table.indptr.astype(np.uint64), table.indices.astype(np.uint32))
        self._table = (*indices, table.data, len(order) if len(process.layers) > 1 else 0)

    def __call__(self, point: Array) -> tuple[float, Array]:
        question, totals = self.question, np.zeros(self._shares.shape[1:])
        rewards = _by_action(point[question.cell] + question.priced(point[self.n_prices :]))
        model = (self._table, self._playable, question.process.initial)
        value = soft_pass(*model, rewards, self.temperature, self._shares, totals)
        shares, aims = question.cell_shares(totals.T), self._aims(point)
        played = totals[None] if len(rewards) == 1 else self._shares
        self.slacks = question.slacks(played.swapaxes(1, 2))
        self.mismatch = float(((shares - aims) ** 2 / (shares + aims + 1e-300)).sum())
        return value + float(aims.sum()), np.concatenate([shares - aims, self.slacks])

    def _aims(self, point: Array) -> Array:
        return np.exp(np.minimum(self.question.log_prior - point[: self.n_prices], 50))

    def occupancy(self) -> Array:
        return _by_action(self._shares)

    def curvature(self, point: Array) -> Array:
        """About τ times the Hessian's diagonal in the prices."""
        return self._aims(point)


def _by_action(array: Array) -> Array:
    return np.ascontiguousarray(array.swapaxes(1, 2))
