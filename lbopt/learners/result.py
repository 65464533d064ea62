"""What `simulate` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.report import Report
from lbopt.base.table import ColumnRows, Table
from lbopt.learners.upper_bound import UpperBound
from lbopt.mdp.model import MDP

# Runs whose regrets differ by this part are the same sum, added up in another order.
AGREEMENT = 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Report):
    """Independent runs of one learner. Its figures are estimates, and carry no certificate.

    Attributes:
        checkpoints: The episodes after which regret was recorded. The last ends the runs.
        regret: (runs, checkpoints), the sum of the gaps of all actions played so far.
        visits: (runs, H, S, A), how often each triple was played.
        status: "complete", or "time_limit" or "interrupted" if the runs were cut short.
        learner: Its name.
        options: Those of `simulate` and of the learner. "episodes" is the planned number.
        upper_bound: Corollary 2, if the learner is the UCBVI that it is about. It is for
            the planned number of episodes.
        mdp: The model.
        warnings: The model's own, and where the runs depart from its source or their plan.
        timings: Seconds by phase, and "total".
        certificate: Always None.
    """

    checkpoints: Array
    regret: Array
    visits: Array
    status: str
    learner: str
    options: dict[str, Any]
    upper_bound: UpperBound | None
    mdp: MDP
    warnings: tuple[str, ...]
    timings: dict[str, float]
    certificate: None = None

    @property
    def episodes(self) -> int:
        """The episodes that each run played."""
        return int(self.checkpoints[-1])

    @property
    def runs(self) -> int:
        """The number of independent runs."""
        return len(self.regret)

    @property
    def mean_regret(self) -> Array:
        """The mean over the runs, at each checkpoint."""
        return self.regret.mean(axis=0)

    @property
    def mean_visits(self) -> Array:
        """(H, S, A): the mean over the runs."""
        return self.visits.mean(axis=0)

    def interval(self, *, confidence: float = 0.95) -> tuple[Array, Array]:
        """Student's interval for the expected regret at each checkpoint: [0, inf] from one run.

        It is approximate, and cannot allow for a rare disaster that no run has met. Where all runs
        agree, and so show no spread, it is the range that the runs not seen can move the mean in.

        Args:
            confidence: The level at each checkpoint on its own, between 0 and 1.

        Returns:
            The lower and the upper ends, each with one entry for each checkpoint.
        """
        confidence, mean = (
            checks.number("confidence", confidence, above=0, below=1),
            self.mean_regret,
        )
        low, high = student_interval(self.regret, confidence)
        if self.runs == 1:
            return np.zeros(len(mean)), high
        low = np.maximum(low, 0)
        if (agree := self.regret.std(axis=0, ddof=1) <= AGREEMENT * mean).any():
            # If other outcomes were likelier than this, some run would have met one.
            missed = 1 - ((1 - confidence) / 2) ** (1 / self.runs)
            gaps = np.where(self.mdp.available & self.mdp.reachable[:, :, None], self.mdp.gaps(), 0)
            worst = self.checkpoints * gaps.max(axis=(1, 2)).sum()
            low = np.where(agree, (1 - missed) * mean, low)
            high = np.where(agree, mean + missed * np.maximum(worst - mean, 0), high)
        return low, high

    def tables(self) -> dict[str, Table]:
        """Mean regret with its 95% interval, the triples played, and each run's regret."""
        visits, gaps = self.mean_visits, self.mdp.gaps()
        run, checkpoint = np.indices(self.regret.shape).reshape(2, -1)
        return {
            "regret": Table(
                ("episode", "mean_regret", "interval_lower", "interval_upper"),
                ColumnRows(self.checkpoints, self.mean_regret, *self.interval()),
            ),
            "visits": triple_table(
                self.mdp, visits > 0, gap=gaps, mean_visits=visits, mean_regret=gaps * visits
            ),
            "runs": Table(
                ("run", "episode", "regret"),
                ColumnRows(run, self.checkpoints[checkpoint], self.regret.ravel()),
            ),
        }

    def to_dict(self) -> dict[str, Any]:
        """The answer by field name. `lbopt.save` keeps the model and each run's visits too."""
        names = (
            *("learner", "status", "episodes", "runs", "checkpoints", "regret", "mean_regret"),
            *("mean_visits", "options", "warnings", "timings"),
        )
        bound = self.upper_bound.to_dict() if self.upper_bound else None
        return {**{name: getattr(self, name) for name in names}, "upper_bound": bound}

    def __repr__(self) -> str:
        low, high = (side[-1] for side in self.interval())
        spread = f"{self.runs:,} runs, 95% interval for the mean [{low:.6g}, {high:.6g}]"
        lines = [
            f"{self.learner}: mean regret {self.mean_regret[-1]:.6g} "
            f"after {self.episodes:,} episodes",
            f"  runs         {spread if self.runs > 1 else '1 run, so no interval'}",
            f"  status       {self.status}, {self.timings['total']:.2f} s",
            f"  model        {self.mdp!r}",
        ]
        notes = self.warnings
        if self.upper_bound:
            lines.append(f"  Corollary 2  {self.upper_bound.summary()}")
            notes += () if self.upper_bound.vacuous else self.upper_bound.warnings
        return "\n".join(lines + [f"  warning      {note}" for note in notes])


def student_interval(regret: Array, confidence: float) -> tuple[Array, Array]:
    """For the mean of the rows. It is unbounded if there is only one."""
    runs, mean, margin = len(regret), regret.mean(axis=0), np.inf
    if runs > 1:
        margin = stdtrit(runs - 1, (1 + confidence) / 2) * regret.std(axis=0, ddof=1) / runs**0.5
    return mean - margin, mean + margin


def triple_table(mdp: MDP, chosen: Array, **columns: Array) -> Table:
    """The chosen triples of (H, S, A) arrays, in falling order of the last array."""
    numbers = [array[chosen] for array in columns.values()]
    stage, state, action = np.nonzero(chosen)
    if mdp.state_names:
        state = np.array(mdp.state_names, dtype=object)[state]
    if mdp.action_names:
        action = np.array(mdp.action_names, dtype=object)[action]
    order = np.argsort(-numbers[-1], kind="stable")
    rows = ColumnRows(*(column[order] for column in (stage, state, action, *numbers)))
    return Table(("stage", "state", "action", *columns), rows)
