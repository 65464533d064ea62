"""What `solve_max_entropy` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lbopt.base.arrays import Array, frozen
from lbopt.base.table import Table
from lbopt.certificates.entropy import DualCertificate, MaxEntropyOptions
from lbopt.certificates.statuses import OPTIMAL
from lbopt.entropy.expected.credit import Credit, credit_for, obstacles
from lbopt.entropy.expected.incumbent import Incumbent
from lbopt.entropy.expected.options import LONG_RUN
from lbopt.entropy.expected.scores import EARLY_STEPS, by_constraint, early_value, played_shares
from lbopt.entropy.results import EntropyResult
from lbopt.entropy.sides import status_of
from lbopt.mdp.model import MDP

# The early figure stops short of EARLY_STEPS rather than take more operations than this.
EARLY_WORK = 2e8
# An early figure this far below the limit would mislead anyone with a run of finite length.
SLOW_LIMIT_NATS = 0.1
# A miss of less than this part of the allowance is in the last digits of any such sum.
NOTABLE_MISS = 0.125
# A miss of this part of the limit is notable however large the terms are.
NOTABLE_PART = 1e-9
SUBJECTS = {
    "states": "Entropy of the expected state visits",
    "state-actions": "Entropy of the expected state-action visits",
    "kl": "Minus the KL divergence from the target",
}


@dataclass(frozen=True, eq=False, repr=False)
class MaxEntropyResult(EntropyResult):
    """lower <= the optimum <= upper, in nats. `policy` attains `lower` within the constraints.

    Attributes:
        status: "optimal" if upper - lower <= tol; else "time_limit", "interrupted" or "stalled".
        policy: None, with `lower` at -inf, if the run ended before any met the constraints.
        distribution: (S,), the policy's share of time in each state.
        occupancy: Its share of time in each triple (T, S, A), or without a horizon each pair
            (S, A). Steps after the episode has ended are left out.
        constraint_values: The policy's value of each constrained quantity.
        early_steps, early_value: In the long run, the objective over that many first steps.
        methods: What ran, in order.
        solver: The back end whose point carries the answer. If one ran and none does, lbopt's
            method that did the work, or None. It is None too if no back end ran.
        solver_status, solver_value: That back end's unchecked claim, or else the last one's.
        certificate: The prices from which `verify` recomputes `upper`.
        options: The options of the solve, checked, by name.
    """

    lower: float
    upper: float
    status: str
    policy: Any
    distribution: Array | None
    occupancy: Array | None
    constraint_values: tuple[float, ...]
    early_steps: int | None
    early_value: float | None
    methods: tuple[str, ...]
    solver: str | None
    solver_status: str | None
    solver_value: float | None
    mdp: MDP
    certificate: DualCertificate
    options: MaxEntropyOptions
    warnings: tuple[str, ...]
    timings: dict[str, float]

    def tables(self) -> dict[str, Table]:
        """The "policy", its "distribution", the "bracket", and any "constraints"."""
        tables = super().tables()
        if self.constraint_values:
            pairs = zip(self.options["constraints"], self.constraint_values, strict=True)
            rows = [(item.quantity(), item.at_least, value, item.at_most) for item, value in pairs]
            tables["constraints"] = Table(("quantity", "at_least", "value", "at_most"), rows)
        return tables

    def __repr__(self) -> str:
        options, lines = self.options, []
        span = {
            "finite": f"horizon {self.mdp.horizon}",
            "discounted": f"discount {options['discount']}",
            "long-run": "long run",
        }[options["setting"]]
        if self.policy is not None:
            lines.append(f"policy: {type(self.policy).__name__}")
        if self.early_value is not None:
            lines.append(f"over its first {self.early_steps:,} steps: {self.early_value:.6f}")
        for item, value in zip(options["constraints"], self.constraint_values, strict=False):
            lines.append(f"{item.quantity()}: {value:.9g}")
        return self._summary(f"{SUBJECTS[options['objective']]} ({span})", lines)


def _obstacles(best: Incumbent, credit: Credit) -> list[str]:
    """What is known to have kept the bracket open."""
    return obstacles(best, credit) + [
        f"Huge terms cancel in {quantity}, so rounding hides whether some policies meet its "
        "limit. Net those terms against each other in the model."
        for quantity in sorted(best.cancelling)
    ]


def result_of(
    best: Incumbent, options: MaxEntropyOptions, methods: tuple[str, ...], stop: str
) -> MaxEntropyResult:
    """The result that `best` holds. `stop` is why the run ended."""
    question, lower, upper = best.question, best.lower, best.upper
    policy, score = best.below.evidence or (None, None)
    prices, multipliers = best.above.evidence
    multipliers = multipliers * best.factors
    status = status_of(lower, upper, options["tol"], stop)
    credit = credit_for(best, methods)
    warnings = [*question.mdp.warnings, *best.warnings, *credit.warnings]
    if status != OPTIMAL:
        warnings += _obstacles(best, credit)
    distribution = occupancy = steps = early = None
    values: tuple[float, ...] = ()
    if score is None:
        warnings.append("No policy with a finite objective that meets the constraints was found.")
    else:
        distribution = frozen(question.unrestricted.distribution(score.occupancy))
        occupancy = frozen(played_shares(question, score.occupancy))
        values = tuple(score.readings[number].quantity for number in by_constraint(question))
        for row, reading in zip(question.rows, score.readings, strict=True):
            miss = -abs(row.scale) * reading.slack
            notable = NOTABLE_MISS * abs(row.scale) * reading.allowance
            if miss > min(notable, NOTABLE_PART * abs(row.limit) or notable):
                warnings.append(
                    f"The policy misses {row.asked()} by {miss:.2g}, "
                    "which is within the rounding of that sum."
                )
    if score is not None and question.setting == LONG_RUN:
        steps = int(np.clip(EARLY_WORK // question.unrestricted.moves(0).nnz, 1, EARLY_STEPS))
        early = early_value(question, policy, steps)
        if early < lower - SLOW_LIMIT_NATS:
            warnings.append(
                "The policy nears its limit slowly. For a run of known length, use "
                'setting="finite".'
            )
    return MaxEntropyResult(
        lower=lower,
        upper=upper,
        status=status,
        policy=policy,
        distribution=distribution,
        occupancy=occupancy,
        constraint_values=values,
        early_steps=steps,
        early_value=early,
        methods=methods,
        solver=credit.solver,
        solver_status=credit.status,
        solver_value=credit.value,
        mdp=question.mdp,
        certificate=DualCertificate(frozen(prices), frozen(multipliers), options.copy(), stop),
        options=options,
        warnings=tuple(warnings),
        timings={"compile": 0.0, "solve": 0.0, **best.clock.timings()},
    )
