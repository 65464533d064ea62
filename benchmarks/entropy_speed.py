"""The tuned method against the conic back ends, and the size of the count table.

Run from the repository's root: python -m benchmarks.entropy_speed [conic] [counts]
Exits with 1 if a target is missed.
"""

import math
import os
import statistics
import sys

import lbopt
from benchmarks.entropy_references import in_fresh_process, peak_megabytes, timed
from lbopt.convex import backends

WIDTH, SPEED_UP = 1e-4, 50
NODES, MEGABYTES = 20_000_000, 1000
CONIC_SECONDS = 60


def conic():
    mdp = lbopt.instances.grid_world(size=15, horizon=60)
    tuned = lbopt.solve_max_entropy(mdp, tol=WIDTH)  # Also compiles the kernels.
    if tuned.status != "optimal" or not lbopt.verify(mdp, tuned):
        return False
    rows, best, times = [], math.inf, []

    def time_tuned():
        # Between the back ends' runs, so that both sides meet the same load.
        times.extend(timed(lbopt.solve_max_entropy, mdp, tol=WIDTH)[1] for _ in range(5))

    time_tuned()
    for solver in backends.suitable_solvers(backends.EXPONENTIAL)[:3]:
        # SCS is timed at the loosest setting that reaches the width, which favours it.
        for tol in (100 * WIDTH, 30 * WIDTH, 10 * WIDTH, WIDTH) if solver == "SCS" else (WIDTH,):
            before = sum(os.times()[:4])
            result = lbopt.solve_max_entropy(mdp, solver=solver, tol=tol, time_limit=CONIC_SECONDS)
            # CPU time includes the child's start, and wall time the waits for a core.
            taken = min(sum(os.times()[:4]) - before, result.timings["solve"])
            width = result.upper - result.lower
            rows.append((solver, tol, width, taken, result.solver_status))
            time_tuned()
            if width <= WIDTH and lbopt.verify(mdp, result):
                best = min(best, taken)
            if width <= WIDTH or result.solver_status != "optimal":
                break
    seconds = statistics.median(times)
    rows.append(("lbopt", WIDTH, tuned.upper - tuned.lower, seconds, None))
    print(lbopt.Table(("method", "tol", "certified width", "seconds", "solver status"), rows))
    ratio = min(best, CONIC_SECONDS) / seconds
    print(f"Speed-up: {'over ' * math.isinf(best)}{ratio:.0f} (target {SPEED_UP})\n")
    return ratio >= SPEED_UP


def count_table(name, options):
    mdp = lbopt.instances.NAMED[name](**options)
    lbopt.solve_single_trial(lbopt.instances.three_state())
    result, seconds = timed(lbopt.solve_single_trial, mdp)
    megabytes = round(peak_megabytes())
    verified = result.status == "optimal" and lbopt.verify(mdp, result).ok
    return f"{name} {options}", result.nodes, seconds, megabytes, verified


def counts():
    models = [("grid_world", {"size": 4, "horizon": 17}), ("river_swim", {"horizon": 43})]
    rows = [in_fresh_process(count_table, *model) for model in models]
    print(lbopt.Table(("model", "nodes", "CPU s", "peak MB", "verified"), rows))
    return all(nodes >= NODES and size <= MEGABYTES and ok for _, nodes, _, size, ok in rows)


if __name__ == "__main__":
    parts = [part for part in (counts, conic) if part.__name__ in sys.argv or len(sys.argv) == 1]
    met = [part() for part in parts]
    sys.exit(0 if met and all(met) else 1)
