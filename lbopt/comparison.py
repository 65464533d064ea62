"""The bound with and without the dynamics constraint, beside the simpler expressions."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.bracket import Bracket
from lbopt.base.clock import Clock
from lbopt.base.errors import OptionError
from lbopt.base.report import Report
from lbopt.base.table import Table
from lbopt.bounding.general.complexities import local_complexities
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.certificates.options import comparison_fault
from lbopt.certificates.question import pose
from lbopt.certificates.verdict import Verification
from lbopt.mdp.model import MDP
from lbopt.regret.result import LowerBound
from lbopt.regret.solve import solve_lower_bound
from lbopt.verification.verifier import verify_halves


class _Checked:
    """The field `verifications`. What is given for it, as by a file, is checked afresh."""

    def __set__(self, comparison: "Comparison", value: object) -> None:
        vars(comparison)["_claimed"] = value if isinstance(value, tuple) else ()

    def __get__(self, comparison: "Comparison | None", kind: type) -> tuple[Verification, ...]:
        return () if comparison is None else comparison._verifications


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Report):
    """Two bounds on one model. They are verified on first use, also after loading."""

    with_dynamics: LowerBound
    without_dynamics: LowerBound
    verifications: _Checked = _Checked()

    def __post_init__(self) -> None:
        if not all(isinstance(x, LowerBound) for x in (self.with_dynamics, self.without_dynamics)):
            raise OptionError("A Comparison holds two results of solve_lower_bound.")

    @cached_property
    def _verifications(self) -> tuple[Verification, ...]:
        limit = self.with_dynamics.options.time_limit
        seconds = max(60.0, limit) if isinstance(limit, float) else 60.0
        found = verify_halves(self.with_dynamics.mdp, self, seconds)
        # A record that the check bears out word for word stays, with the time that it took.
        claimed = vars(self)["_claimed"]
        borne_out = all(isinstance(x, Verification) for x in claimed) and repr(claimed) == repr(
            found
        )
        return claimed if borne_out else found

    @property
    def sum_of_inverse_gaps(self) -> float:
        """Σ 1/Δ over the reachable triples with a positive gap."""
        gaps = self.with_dynamics.gaps[self.with_dynamics.mdp.reachable]
        return float(np.sum(1 / gaps[gaps > 0]))

    @cached_property
    def decoupled(self) -> float | None:
        """Σ Δ/K over roots, which is at most both bounds. None for ties or a structure."""
        mdp, options = self.with_dynamics.mdp, self.with_dynamics.options
        visited = mdp.plan(tie_tol=options.tie_tol).visited
        return (
            self._local_sum(visited, "most")
            if options.tied is None and options.structure is None
            else None
        )

    @cached_property
    def theorem_4(self) -> float:
        """Σ Δ/K over all positive gaps, which is at least the bound without dynamics.

        That needs the regret as the cost, and no limits.
        """
        mdp, options = self.with_dynamics.mdp, self.with_dynamics.options
        return self._local_sum(mdp.reachable | options.alternative_class.adds_moves, "least")

    def _local_sum(self, nodes: Array, side: str) -> float:
        mdp, options = self.with_dynamics.mdp, self.with_dynamics.options
        question = pose(mdp, replace(options, tied=None, structure=None))
        triples = (question.plan.gaps > 0) & nodes[:, :, None]
        complexities = getattr(local_complexities(ExactRooms(question), triples, Clock()), side)
        return (1 - options.alpha) * float(np.sum(question.objective[triples] / complexities))

    @property
    def ok(self) -> bool:
        """Whether the verifier proved both brackets."""
        return all(self.verifications)

    @property
    def ratio(self) -> Bracket:
        """The bound with dynamics over the bound without. It is 1 if both are 0."""
        full, relaxed = self.with_dynamics, self.without_dynamics
        if comparison_fault(full, relaxed):
            return Bracket(1.0, math.inf)
        if full.upper == 0:
            return Bracket(1.0, 1.0)
        if full.lower == math.inf or (full.lower > 0 and relaxed.upper == 0):
            return Bracket(math.inf, math.inf)
        lower = full.lower / relaxed.upper if relaxed.upper else 1.0
        return Bracket(max(1.0, lower), full.upper / relaxed.lower if relaxed.lower else math.inf)

    def tables(self) -> dict[str, Table]:
        results = {"with dynamics": self.with_dynamics, "without dynamics": self.without_dynamics}
        rows: list[tuple[Any, ...]] = [
            (name, r.lower, r.upper, f"{r.status}, {'verified' if check.ok else 'NOT VERIFIED'}")
            for (name, r), check in zip(results.items(), self.verifications, strict=True)
        ]
        rows.append(("ratio", *self.ratio, ""))
        options = self.with_dynamics.options
        plain = options.cost is None and not options.constraints
        sums = [
            ("decoupled bound", self.decoupled, "at most the bound without dynamics"),
            ("Theorem 4", self.theorem_4 if plain else None, "at least the bound without dynamics"),
            ("sum of inverse gaps", self.sum_of_inverse_gaps, "not a bound"),
        ]
        rows += [(name, value, value, note) for name, value, note in sums if value is not None]
        return {"comparison": Table(("quantity", "lower", "upper", "note"), rows)}

    def to_dict(self) -> dict[str, Any]:
        """Both bounds, their verdicts and the simpler expressions, by name."""
        return {
            **{
                name: getattr(self, name)
                for name in ("decoupled", "theorem_4", "sum_of_inverse_gaps")
            },
            "with_dynamics": self.with_dynamics.to_dict(),
            "without_dynamics": self.without_dynamics.to_dict(),
            "verifications": [check.to_dict() for check in self.verifications],
            "ratio": self.ratio._asdict(),
            "ok": self.ok,
        }

    def __repr__(self) -> str:
        rows = [
            (name, f"{lower:.9g}" if lower == upper else str(Bracket(lower, upper)), note)
            for name, lower, upper, note in self.table().rows
        ]
        notes = dict.fromkeys(self.with_dynamics.warnings + self.without_dynamics.warnings)
        text = Table(("quantity", "value", "note"), rows).to_text()
        return "\n".join([text, *(f"warning: {note}" for note in notes)])


def compare(
    mdp: MDP,
    *,
    alpha: float = 0.0,
    alternatives: str = "rewards",
    tied: Any = None,
    method: str = "auto",
    solver: str | None = None,
    tol: float = 1e-4,
    time_limit: float | None = 60,
    tie_tol: float | None = None,
    cost: Any = None,
    constraints: Any = None,
    structure: Any = None,
) -> Comparison:
    """Solve and verify with and without the dynamics constraint.

    The options are those of `solve_lower_bound`. `time_limit` is for each of the two solves.
    """
    solve = partial(
        solve_lower_bound,
        mdp,
        alpha=alpha,
        alternatives=alternatives,
        tied=tied,
        method=method,
        solver=solver,
        tol=tol,
        tie_tol=tie_tol,
        cost=cost,
        constraints=constraints,
        structure=structure,
    )
    full = solve(time_limit=time_limit)
    stopped = full.status == "interrupted"
    relaxed = solve(dynamics_constraint=False, time_limit=0 if stopped else time_limit)
    if stopped and relaxed.status == "time_limit":
        relaxed = replace(relaxed, status="interrupted")
    comparison = Comparison(with_dynamics=full, without_dynamics=relaxed)
    with suppress(KeyboardInterrupt):  # That must not cost the user both solves.
        _ = comparison.verifications  # Now, so that showing the comparison takes no time.
    return comparison
