"""A learner's visits beside the optimal allocation."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.bracket import Bracket, round_down, round_up
from lbopt.base.errors import ModelError, OptionError
from lbopt.base.report import Report
from lbopt.base.table import Table
from lbopt.learners.coverage import (
    ASYMPTOTIC,
    coverage_warnings,
    range_warnings,
    require_simulation,
    structure_warnings,
)
from lbopt.learners.result import Simulation, triple_table
from lbopt.mdp.model import MDP
from lbopt.regret.information import information
from lbopt.regret.result import LowerBound
from lbopt.regret.solve import solve_lower_bound

Triple = tuple[int, int, int]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnosis(Report):
    """Where a learner explores more, or less, than the lower bound asks.

    Attributes:
        simulation: The runs.
        bound: The lower bound that they are set beside.
        information: The information in the mean visits against the closest alternative, over
            the (1 - alpha) log K that the bound asks for. Below 1, that one is not ruled out.
            If the bound has a structure, the upper side is infinite.
        least_explored: The (stage, state, action) that is better than optimal in it.
            None if no alternative was found, or if the bound has a structure.
        warnings: Why the learner may beat the bound, and the bound's own warnings.
    """

    simulation: Simulation
    bound: LowerBound
    information: Bracket
    least_explored: Triple | None
    warnings: tuple[str, ...]

    @property
    def mdp(self) -> MDP:
        """The model of the runs and of the bound."""
        return self.simulation.mdp

    @property
    def regret_rate(self) -> float:
        """Mean regret / log K, which is what the bound limits."""
        return float(self.simulation.mean_regret[-1]) / math.log(self.simulation.episodes)

    @property
    def visit_rates(self) -> Array:
        """(H, S, A): mean visits / log K."""
        return self.simulation.mean_visits / math.log(self.simulation.episodes)

    @property
    def excess_regret(self) -> Array | None:
        """(H, S, A): each triple's regret per log K, less the allocation's. None without one."""
        if self.bound.allocation is None:
            return None
        gaps = self.bound.gaps
        return gaps * np.where(gaps > 0, self.visit_rates - self.bound.allocation, 0)

    @property
    def most_wasteful(self) -> Triple | None:
        """The triple with the greatest excess regret, if any has some."""
        excess = self.excess_regret
        if excess is None or not excess.max() > 0:
            return None
        stage, state, action = map(int, np.unravel_index(excess.argmax(), excess.shape))
        return stage, state, action

    def tables(self) -> dict[str, Table]:
        """The suboptimal triples that either side plays, the most wasteful first."""
        gaps, rates, excess = self.bound.gaps, self.visit_rates, self.excess_regret
        columns, played = {"gap": gaps, "visits_per_log_k": rates}, rates > 0
        if self.bound.allocation is not None and excess is not None:
            columns.update(allocation=self.bound.allocation, excess_regret=excess)
            played |= self.bound.allocation > 0
        return {"exploration": triple_table(self.mdp, played & (gaps > 0), **columns)}

    def to_dict(self) -> dict[str, Any]:
        """The findings by name, with the bound's. The simulation is left out."""
        names = ("regret_rate", "least_explored", "most_wasteful", "excess_regret", "warnings")
        return {
            **{name: getattr(self, name) for name in names},
            "information": self.information._asdict(),
            "bound": self.bound.to_dict(),
        }

    def __repr__(self) -> str:
        run, bound, place = self.simulation, self.bound, self.mdp.names.place
        lines = [
            f"{run.learner} against the lower bound, at K = {run.episodes:,}",
            f"  regret       {self.regret_rate:.6g} x log K",
            f"  bound        {bound.bracket} x log K ({bound.status})",
        ]
        if self.least_explored is not None:
            lower, upper = self.information
            lines.append(
                f"  information  [{round_down(lower, 4)}, {round_up(upper, 4)}] times what the "
                "bound asks for"
            )
            label = "too little " if upper < 1 else "least known"
            lines.append(f"  {label}  {place(*self.least_explored)}")
        if (triple := self.most_wasteful) is not None and bound.allocation is not None:
            lines.append(
                f"  too much     {place(*triple)}: {self.visit_rates[triple]:.4g} visits per "
                f"log K, where the allocation has {bound.allocation[triple]:.4g}"
            )
        return "\n".join(lines + [f"  warning      {note}" for note in self.warnings])


def diagnose(
    run: Simulation, *, bound: LowerBound | None = None, time_limit: float | None = 60
) -> Diagnosis:
    """Set a simulation beside a lower bound on its model.

    Args:
        run: A result of `simulate`, of at least two episodes.
        bound: By default the tracking learner's own class, and for other learners the one for
            unknown rewards. If the learner shares its estimates, it
            is tied across stages where the model allows, and has alternatives="same-support"
            unless the learner knows the transitions. It takes the model's structure, and neither
            its cost nor its limits.
        time_limit: Seconds for that bound, and again for the information. None sets no limit.

    Returns:
        The learner's regret, visits and information per log K, beside the bound's.

    Raises:
        OptionError: The bound is for another model or another cost, or the run has one episode.
    """
    time_limit = checks.seconds(time_limit)
    if require_simulation(run).episodes < 2:
        raise OptionError("log K is 0 after one episode. Simulate more episodes.")
    if bound is None:
        bound = fitting_bound(run, None, time_limit)
    notes, options = coverage_warnings(run, bound), bound.options
    held = information(
        run.mdp.replace(bound_options=None) if run.mdp.bound_options else run.mdp,
        run.mean_visits,
        alternatives=options.alternatives,
        tied=options.tied,
        tie_tol=options.tie_tol,
        time_limit=time_limit,
    )
    asked = (1 - options.alpha) * math.log(run.episodes)
    # A structure removes alternatives, perhaps the closest, so only the lower side carries over.
    upper, root = (held.upper, held.root) if options.structure is None else (math.inf, None)
    notes += structure_warnings(bound) + range_warnings(run)
    notes += [note for note in (*bound.warnings, *held.warnings) if note not in run.warnings]
    return Diagnosis(
        simulation=run,
        bound=bound,
        information=Bracket(held.lower / asked, upper / asked),
        least_explored=root,
        warnings=(*dict.fromkeys(notes), ASYMPTOTIC),
    )


def fitting_bound(
    run: Simulation, alternatives: str | None, time_limit: float | None = 60
) -> LowerBound:
    """The bound in that class, or in the default one, tied if the learner shares its estimates."""
    solve = partial(
        solve_lower_bound, run.mdp, time_limit=time_limit, cost="regret", constraints=[]
    )
    if "alternatives" in run.options:
        return solve(
            alternatives=alternatives or run.options["alternatives"], tied=run.options["tied"]
        )
    if run.options["shared_estimates"]:
        defaults = ["rewards"] if run.options["known_transitions"] else ["same-support", "rewards"]
        for unknown in [alternatives] if alternatives else defaults:
            # Not every model can be tied. The untied bound then comes with a warning.
            with suppress(ModelError, OptionError):
                return solve(alternatives=unknown, tied="stages")
    return solve(alternatives=alternatives or "rewards")
