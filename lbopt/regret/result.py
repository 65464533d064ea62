"""The answer of `solve_lower_bound`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.bracket import round_down
from lbopt.base.table import Table
from lbopt.certificates.options import BoundOptions, is_stationary
from lbopt.certificates.regret import LeakCertificate, LimitCertificate
from lbopt.certificates.result import Result
from lbopt.certificates.statuses import MEANINGS, OPTIMAL
from lbopt.mdp.model import MDP
from lbopt.mdp.policies import proportions

if TYPE_CHECKING:
    from lbopt.regret.reading.explanation import Explanation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LowerBound(Result):
    """A bracket lower <= v* <= upper on the regret per log K that any good learner pays.

    With the option `cost`, it is on that cost.

    Attributes:
        status: "optimal" if upper - lower <= tol * upper, or else why the run stopped.
        allocation: (H, S, A) visits per log K that meet every constraint and cost `upper`.
            None if `upper` is infinite.
        history: Rows of (seconds, lower, upper) as the bracket closed.
        solver: The back end that ran, "newton" or "interior" for lbopt's own methods, or None
            for a closed form.
        solver_status, solver_value: The back end's last claim. Nothing relies on them.
        estimate: On an open bracket, the cost of the best allocation in which the search found no
            fault. It lies in the bracket, and is not proved. None if the bracket is closed, or
            if no search ran.
    """

    lower: float
    upper: float
    status: str
    allocation: Array | None
    certificate: Any
    mdp: MDP
    options: BoundOptions
    warnings: tuple[str, ...] = ()
    timings: dict[str, float] = field(default_factory=dict)
    history: Array = field(default_factory=lambda: np.empty((0, 3)))
    solver: str | None = None
    solver_status: str | None = None
    solver_value: float | None = None
    estimate: float | None = None

    @property
    def tie_tol(self) -> float:
        """Gaps up to this were read as ties. NaN if time ran out before the gaps were known."""
        return self.certificate.tie_tol

    @property
    def gaps(self) -> Array:
        """(H, S, A): the gaps that the bound used."""
        return self.mdp.gaps(tie_tol=self.options.tie_tol)

    @property
    def policy(self) -> Array | None:
        """(H, S, A): the exploration policy. It plays optimally where nothing is allocated."""
        if self.allocation is None:
            return None
        weights = np.minimum(self.allocation, np.finfo(float).max / self.mdp.n_actions)
        optimal = self.mdp.available & (self.gaps == 0)
        return proportions(np.where(weights.any(axis=2, keepdims=True), weights, optimal))

    @property
    def regret_shares(self) -> Array | None:
        """(H, S, A): each triple's part of `upper`, be that regret or another cost. They sum to
        1, unless `upper` is 0.
        """
        if self.allocation is None:
            return None
        costs = self.gaps if self.options.cost is None else self.options.cost * self.mdp.available
        return costs * np.where(costs != 0, self.allocation, 0) / (self.upper or 1)

    @property
    def limit_prices(self) -> Array | None:
        """For each limit, about how much the bound falls if it allows one more. None without."""
        certificate = self.certificate
        priced = isinstance(certificate, LimitCertificate) and not certificate.ray
        return certificate.multipliers if priced else None

    @property
    def leak(self) -> list[tuple[int, int, int]] | None:
        """If the bound is infinite, the (stage, state, action) path of the leak that causes it."""
        if not isinstance(self.certificate, LeakCertificate):
            return None
        stages, states, actions = np.unravel_index(self.certificate.triples, self.mdp.shape)
        return list(zip(stages.tolist(), states.tolist(), actions.tolist(), strict=True))

    def confusing_alternatives(self, count: int = 3) -> list[MDP]:
        """The alternative MDPs that account for most of the bound, the weightiest first."""
        from lbopt.regret.reading.confusing import confusing_alternatives

        return confusing_alternatives(self, checks.integer("count", count))

    def explain(self, count: int = 10) -> "Explanation":
        """A report on the lower side: its `count` weightiest alternatives, and a split by state."""
        from lbopt.regret.reading.explanation import explain

        return explain(self, checks.integer("count", count))

    def sensitivity(self) -> Array:
        """(H, S, A): the gradient of v* in the mean rewards, from the certificate.

        It is about as accurate as the square root of the bracket's width. Where ties leave no
        gradient it is NaN, with a warning. With tied means or features, it is the gradient among
        the means that keep them.
        """
        from lbopt.regret.reading.sensitivity import sensitivity

        return sensitivity(self)

    def tables(self) -> dict[str, Table]:
        """The triples that the upper side plays, the costliest first, and the bracket."""
        rows = []
        if (shares := self.regret_shares) is not None and self.allocation is not None:
            played, names = np.nonzero(self.allocation), self.mdp.names
            order = np.argsort(-shares[played], kind="stable")
            numbers = [array[played] for array in (self.gaps, self.allocation, shares)]
            rows = [
                (stage, names.state(state), names.action(action), *rest)
                for stage, state, action, *rest in zip(
                    *(column[order].tolist() for column in (*played, *numbers)), strict=True
                )
            ]
        columns, note = ("stage", "state", "action", "gap", "allocation", "share"), ""
        if rows and self.status != OPTIMAL:
            note = (
                f"This is the upper side of the open bracket {self.bracket}, and the best "
                "allocation may differ. explain() describes the lower side."
            )
        return {"allocation": Table(columns, rows, note), **super().tables()}

    def to_dict(self) -> dict[str, Any]:
        """The answer by field name. `lbopt.save` keeps the model and the certificate too."""
        names = (
            *("lower", "upper", "value", "status", "width", "tie_tol", "warnings", "leak"),
            *("solver", "solver_status", "solver_value", "timings", "allocation", "estimate"),
            "limit_prices",
        )
        return {**{name: getattr(self, name) for name in names}, "options": vars(self.options)}

    def __repr__(self) -> str:
        options = self.options
        setting = [
            f"{type(self.mdp.reward_family).__name__} rewards",
            *(
                ["stationary" if is_stationary(options) else "tied"]
                if options.tied is not None
                else []
            ),
            f"alternatives: {options.alternatives}",
            f"{'with' if options.dynamics_constraint else 'without'} dynamics",
            f"alpha = {options.alpha:g}",
            *([] if options.structure is None else [f"{type(options.structure).__name__} means"]),
            *(["with limits on the visits"] if options.constraints else []),
        ]
        lines = [
            f"{'Regret' if options.cost is None else 'Cost'} lower bound: "
            f"{round_down(self.value)} x log K",
            f"  bracket  {self.bracket}, width {self.width:.1e}",
            *([] if self.estimate is None else [f"  estimate {self.estimate:.6g} (unproved)"]),
            f"  status   {self.status}: {MEANINGS.get(self.status, '')}",
            f"  setting  {', '.join(setting)}",
            f"  model    {self.mdp!r}",
            f"  time     {self.timings.get('total', 0):.2f} s ({self.solver or 'no solver'})",
        ]
        return "\n".join(lines + [f"  warning  {warning}" for warning in self.warnings])
