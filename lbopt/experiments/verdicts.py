"""Judge what the back ends claimed alone, against a certified bracket, and tabulate it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from statistics import median

from lbopt.base.table import Table
from lbopt.experiments import alone
from lbopt.experiments.alone import BackEndRun
from lbopt.experiments.isolation import MEMORY_LIMIT
from lbopt.experiments.trials import Trial

# A claim is refuted when it lies this far outside a verified bracket.
CLAIM_TOLERANCE = 1e-4
VERDICTS = ("right", "wrong", "unjudged", "failed", "out_of_time", "too_large", "no_program")
RIGHT, WRONG, UNJUDGED, FAILED, OUT_OF_TIME, TOO_LARGE, NO_PROGRAM = VERDICTS
WITHOUT_VALUE = {
    alone.TIME_LIMIT: OUT_OF_TIME,
    alone.TOO_LARGE: TOO_LARGE,
    MEMORY_LIMIT: TOO_LARGE,
    alone.NO_PROGRAM: NO_PROGRAM,
}
# What a failure's status means to a reader. Any other is an error, or a crash.
FAILURES = {"infeasible": "infeasible", "unbounded": "unbounded", "user_limit": "iterations"}
INACCURATE = "optimal_inaccurate"


@dataclass(frozen=True, kw_only=True)
class JudgedRun(BackEndRun):
    """`miss` is how far `value` lies above the bracket, or if negative below it.

    It is in nats for entropy. For regret it is a part of the nearer side, unless that is 0.
    """

    verdict: str
    miss: float | None = None
    lower: float | None = None
    upper: float | None = None


def judged(run: BackEndRun, reference: Trial | None) -> JudgedRun:
    """A value is right if it is near all of the bracket, and wrong if it is near none of it."""
    if run.value is None:
        return JudgedRun(**asdict(run), verdict=WITHOUT_VALUE.get(run.status, FAILED))
    if reference is None or not reference.verified:
        return JudgedRun(**asdict(run), verdict=UNJUDGED)
    lower, upper, value = reference.lower, reference.upper, run.value
    assert lower is not None and upper is not None

    def error(truth: float) -> float:
        if math.isinf(truth):
            return -math.copysign(1.0 if run.program == "regret" else math.inf, truth)
        return (value - truth) / (truth if run.program == "regret" and truth else 1.0)

    miss = error(min(max(value, lower), upper))
    verdict = WRONG if abs(miss) > CLAIM_TOLERANCE else UNJUDGED
    if max(abs(error(lower)), abs(error(upper))) <= CLAIM_TOLERANCE:
        verdict = RIGHT
    return JudgedRun(**asdict(run), verdict=verdict, miss=miss, lower=lower, upper=upper)


def runs_table(runs: Sequence[JudgedRun]) -> Table:
    first = ("program", "model", "solver", "form", "verdict", "miss", "value", "lower", "upper")
    columns = (*first, *(field.name for field in fields(JudgedRun) if field.name not in first))
    return Table(columns, [tuple(getattr(run, name) for name in columns) for run in runs])


def summary_table(runs: Sequence[JudgedRun]) -> Table:
    """One row for each form and back end. The time is that of its right answers."""
    groups: dict[tuple[str, str, str], list[JudgedRun]] = {}
    for run in runs:
        groups.setdefault((run.program, run.form, run.solver), []).append(run)
    rows = []
    for key, group in groups.items():
        counts = Counter(run.verdict for run in group)
        misses = [run.miss or 0.0 for run in group if run.verdict == WRONG]
        times = [_seconds(run) for run in group if run.verdict == RIGHT]
        worst = _rounded(max(misses, key=abs)) if misses else None
        typical = _rounded(median(times)) if times else None
        rows.append((*key, *(counts[verdict] for verdict in VERDICTS), worst, typical))
    return Table(("program", "form", "solver", *VERDICTS, "worst_miss", "median_seconds"), rows)


def grid_table(runs: Sequence[JudgedRun]) -> Table:
    """The verdicts in words, with a column for each back end."""
    solvers = tuple(dict.fromkeys(run.solver for run in runs))
    cells: dict[tuple[str, str, str], dict[str, str]] = {}
    for run in sorted(runs, key=lambda run: (run.program != runs[0].program, run.form)):
        cells.setdefault((run.program, run.form, run.model), {})[run.solver] = _in_words(run)
    rows = [(*key, *map(row.get, solvers)) for key, row in cells.items()]
    return Table(("program", "form", "model", *solvers), rows)


def as_text(runs: Sequence[JudgedRun]) -> str:
    """The grid, and then the summary without the verdicts that no run got."""
    summary, unused = summary_table(runs), set(VERDICTS[2:]) - {run.verdict for run in runs}
    kept = tuple(name for name in summary.columns if name not in unused)
    rows = [tuple(record[name] for name in kept) for record in summary.records()]
    lines = [f"Each back end alone. Right is within {CLAIM_TOLERANCE:.0e} of the certified value."]
    lines += [grid_table(runs).to_text()]
    if any(run.status == INACCURATE and run.value is not None for run in runs):
        lines += ["* The back end called its optimum inaccurate."]
    return "\n".join([*lines, "", Table(kept, rows).to_text()])


def _in_words(run: JudgedRun) -> str:
    if run.verdict == FAILED:
        causes = (word for start, word in FAILURES.items() if run.status.startswith(start))
        return f"failed: {next(causes, 'error')}"
    words = run.verdict.replace("_", " ")
    if run.verdict == UNJUDGED:
        words += ": no bracket" if run.lower is None else ": bracket too wide"
    if run.verdict == WRONG and run.miss is not None:
        relative = run.program == "regret" and (run.upper if run.miss > 0 else run.lower) != 0
        size = f"{_rounded(100 * abs(run.miss)):g}%" if relative else f"{abs(run.miss):.2g}"
        words += f": {size} {'high' if run.miss > 0 else 'low'}"
    return words + "*" * (run.status == INACCURATE)


def _seconds(run: BackEndRun) -> float:
    return (run.compile_seconds or 0.0) + (run.solve_seconds or 0.0)


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
