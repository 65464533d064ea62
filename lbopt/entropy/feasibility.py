"""Meet the constraints by mixing occupancies, or show that nothing meets them.

Both problems are small linear programs over best responses, which are generated as needed.
"""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.entropy.responses import Planner, linear_program
from lbopt.proofs.entropy.question import FEASIBILITY

MAX_RESPONSES = 200
# A repair that needs this many times its shortfall in other occupancies is no repair.
MAX_DILUTION = 1e7


class Mixer:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._rows = planner, planner.question.rows
        # Responses are deterministic policies, so most of their entries are zero.
        self._responses: list[tuple[Array, Array]] = []
        self._slacks = np.empty((len(self._rows), 0))

    def _respond(self, prices: Array) -> float:
        """Add the occupancy with the greatest priced slack, and return a bound on that slack."""
        question = self._planner.question
        rewards = question.priced(prices)
        response = self._planner.respond(rewards)
        occupancy = response.occupancy
        slacks, support = question.slacks(occupancy), np.flatnonzero(occupancy)
        if not (self._slacks == slacks[:, None]).all(axis=0).any():
            self._responses.append((support, occupancy.flat[support]))
            self._slacks = np.column_stack([self._slacks, slacks])
        return self._planner.most_earned(rewards, response)

    def _mixed(self, base: Array, weights: Array) -> Array:
        total = base.copy()
        for weight, (support, shares) in zip(weights, self._responses, strict=False):
            total.flat[support] += max(weight, 0) * shares
        return total / total.sum()

    def safest(self) -> Array | None:
        """The occupancy whose least slack is greatest. Raises if that slack is negative."""
        for prices in np.eye(len(self._rows)):
            if (slack := self._respond(prices)) < -FEASIBILITY:
                raise self._infeasible(prices, slack)
        for _ in range(MAX_RESPONSES):
            count = len(self._responses)
            answer = linear_program(
                np.append(np.zeros(count), -1.0),
                self._planner.clock,
                A_ub=np.column_stack([-self._slacks, np.ones(len(self._rows))]),
                b_ub=np.zeros(len(self._rows)),
                A_eq=np.append(np.ones(count), 0.0)[None],
                b_eq=[1.0],
                bounds=[(0, None)] * count + [(None, None)],
            )
            if answer is None:
                return None
            prices, least = np.maximum(-answer.ineqlin.marginals, 0), answer.x[-1]
            most = self._respond(prices)
            if most < -FEASIBILITY:
                raise self._infeasible(prices, most)
            if most - least <= max(FEASIBILITY / 10, least) or len(self._responses) == count:
                break
        return self._mixed(np.zeros(self._planner.question.process.shape), answer.x[:-1])

    def repaired(self, occupancy: Array, slacks: Array, margin: float) -> Array | None:
        """The occupancy with the least admixture that leaves `margin` on each inequality."""
        aims = np.array(
            [margin * (row.constraint.at_least != row.constraint.at_most) for row in self._rows]
        )
        # In units of the shortfall, so that HiGHS's tolerance does not swallow it.
        unit = float((aims - slacks).max())
        if unit <= 0:
            return None
        spare, rows = np.minimum((slacks - aims) / unit, MAX_DILUTION), len(self._rows)
        for _ in range(MAX_RESPONSES):
            count = len(self._responses)
            answer = linear_program(
                np.concatenate([np.ones(count), np.full(rows, MAX_DILUTION)]),
                self._planner.clock,
                A_ub=np.hstack([aims[:, None] - self._slacks, -np.eye(rows)]),
                b_ub=spare,
            )
            if answer is None:
                return None
            if answer.x[count:].max() <= 1e-6:
                return self._mixed(occupancy, unit * answer.x[:count])
            self._respond(np.maximum(-answer.ineqlin.marginals, 0) / MAX_DILUTION)
            if len(self._responses) == count:
                break
        return None

    def _infeasible(self, prices: Array, slack: float) -> OptionError:
        rows = [row for row, price in zip(self._rows, prices, strict=True) if price > 0]
        asked = " and ".join(
            f"{row.constraint.quantity()} at {'least' if row.scale > 0 else 'most'} {row.limit:.9g}"
            for row in rows
        )
        remedy = "Relax or drop one of these."
        if len(rows) == 1:
            best = rows[0].limit + rows[0].scale * slack / prices.sum()
            remedy = f"The nearest that a policy gets is {round(best, 12):.9g}. Relax the limit."
        return OptionError(f"The constraints are infeasible: no policy has {asked}. {remedy}")
