"""Score the trials of a benchmark."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from lbopt.base.report import Report
from lbopt.base.table import Table
from lbopt.experiments import verdicts
from lbopt.experiments.trials import Trial
from lbopt.experiments.verdicts import CLAIM_TOLERANCE, JudgedRun
from lbopt.plot import canvas

# Added to each time before the geometric mean, so that very short runs do not decide it.
SHIFT_SECONDS = 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Benchmark(Report):
    """Every trial, failures included. Only a verified, closed bracket counts as solved.

    A back end is not credited with a bracket that lbopt closed in its place. `back_end_runs` are
    the back ends' runs alone. `unsaved` names the files that the folder would not take.
    """

    trials: tuple[Trial, ...]
    time_limit: float
    machine: str
    warnings: tuple[str, ...] = ()
    unsaved: tuple[str, ...] = ()
    back_end_runs: tuple[JudgedRun, ...] = ()

    def false_claim(self, trial: Trial) -> bool:
        """Whether the back end called a value optimal that the trial's own certificate refutes."""
        claim, lower, upper = trial.solver_value, trial.lower, trial.upper
        if trial.solver_status != "optimal" or not trial.verified:
            return False
        if claim is None or lower is None or upper is None:
            return False
        slack = CLAIM_TOLERANCE * abs(claim) if math.isfinite(claim) else 0
        return not lower - slack <= claim <= upper + slack

    def _groups(self) -> dict[tuple[str, str], list[Trial]]:
        groups: dict[tuple[str, str], list[Trial]] = {}
        for trial in self.trials:
            groups.setdefault((trial.program, trial.method), []).append(trial)
        return groups

    def summary(self) -> Table:
        """One row per method. An unsolved model counts as the whole time limit."""
        rows = []
        for (program, method), trials in self._groups().items():
            seconds = np.array([t.seconds if t.solved else self.time_limit for t in trials])
            mean = float(np.exp(np.log(seconds + SHIFT_SECONDS).mean())) - SHIFT_SECONDS
            solved, false = sum(t.solved for t in trials), sum(map(self.false_claim, trials))
            memory = round(max(t.peak_megabytes or 0 for t in trials))
            scores = (solved, len(trials), float(f"{mean:.3g}"), false, memory)
            rows.append((program, method, *scores, sum(t.closed and t.by_lbopt for t in trials)))
        columns = (
            "solved",
            "models",
            "shifted_geometric_mean_seconds",
            "false_claims",
            "peak_megabytes",
            "solved_by_lbopt",
        )
        return Table(("program", "method", *columns), rows)

    def profile(self) -> Table:
        """The performance profile: the share of models solved within a ratio of the best time."""
        best: dict[tuple[str, str], float] = {}
        for t in self.trials:
            if t.solved:
                best[t.program, t.model] = min(t.seconds, best.get((t.program, t.model), math.inf))
        rows = []
        for (program, method), trials in self._groups().items():
            ratios = [t.seconds / best[program, t.model] for t in trials if t.solved]
            for ratio in sorted({1.0, *ratios}):
                rows.append((program, method, ratio, sum(r <= ratio for r in ratios) / len(trials)))
        return Table(("program", "method", "ratio", "share_solved"), rows)

    def plot_profile(self, *, ax: canvas.Axes = None) -> canvas.Axes:
        """Draw the performance profile, and return the `Axes`."""
        ax, rows = canvas.axes(ax), self.profile().rows
        widest = 2 * max((row[2] for row in rows), default=1.0)
        styles = dict(zip(dict.fromkeys(row[0] for row in rows), ("-", "--"), strict=False))
        colours = {name: f"C{k}" for k, name in enumerate(dict.fromkeys(row[1] for row in rows))}
        for program, method in self._groups():
            ratios, shares = zip(
                *(row[2:] for row in rows if row[:2] == (program, method)), strict=True
            )
            line = {"color": colours[method], "linestyle": styles[program], "where": "post"}
            ax.step([*ratios, widest], [*shares, shares[-1]], label=f"{program}: {method}", **line)
        ax.set(xscale="log", xlim=(1, widest), ylim=(-0.02, 1.02))
        ax.set(xlabel="time over the best method's", ylabel="share of models solved")
        ax.legend(fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
        return ax

    def tables(self) -> dict[str, Table]:
        """The methods' "trials", "summary" and "profile". For the back ends alone,
        "back_end_runs", "back_end_summary" and "back_end_verdicts", first if there are no trials.
        """
        # A newer column goes last, so that each released one keeps its place.
        names = [field.name for field in fields(Trial) if field.name != "by_lbopt"]
        rows = [
            (*(getattr(trial, name) for name in names), self.false_claim(trial), trial.by_lbopt)
            for trial in self.trials
        ]
        methods = {
            "trials": Table((*names, "false_claim", "by_lbopt"), rows),
            "summary": self.summary(),
            "profile": self.profile(),
        }
        alone = {
            "back_end_runs": verdicts.runs_table(self.back_end_runs),
            "back_end_summary": verdicts.summary_table(self.back_end_runs),
            "back_end_verdicts": verdicts.grid_table(self.back_end_runs),
        }
        return alone | methods if self.back_end_runs and not self.trials else methods | alone

    def to_dict(self) -> dict[str, Any]:
        """The fields, and each table as a list of records."""
        tables = {name: table.records() for name, table in self.tables().items()}
        return {**vars(self), **tables}

    def __repr__(self) -> str:
        parts = [self.summary().to_text()] if self.trials or not self.back_end_runs else []
        if self.back_end_runs:
            parts.append(verdicts.as_text(self.back_end_runs))
        lines = ["\n\n".join(parts), f"time limit {self.time_limit:g} s; {self.machine}"]
        return "\n".join(lines + [f"warning: {note}" for note in self.warnings])
