"""Show that time limits hold on every back end, and how time and memory grow with the model.

python -m benchmarks.regret_limits [limits] [growth]
"""

import sys

import lbopt
from lbopt.convex.backends import SECOND_ORDER, suitable_solvers
from tests import references

LIMIT = 5


def limits():
    taxi, garnet = references.model("taxi-H20"), references.model("garnet-S100-A4-H12-b2-seed0")
    lbopt.solve_lower_bound(lbopt.instances.deep_sea(size=12))
    small, rich = references.model("garnet-S6-A2-H5-b2-seed1"), lbopt.instances.grid_world(size=30)
    print(f"Seconds past a limit of {LIMIT}:")
    for solver in (None, *suitable_solvers(SECOND_ORDER)):
        runs = {
            "Taxi": (lbopt.solve_lower_bound, taxi, {}),
            "Garnet 100": (lbopt.solve_lower_bound, garnet, {}),
            "Garnet 100, same-support": (
                lbopt.solve_lower_bound,
                garnet,
                {"alternatives": "same-support"},
            ),
            "Garnet 6, policies": (lbopt.solve_lower_bound, small, {"method": "policies"}),
            "grid 30, entropy": (lbopt.solve_max_entropy, rich, {}),
        }
        for name, (solve, mdp, options) in runs.items():
            result = solve(mdp, solver=solver, time_limit=LIMIT, **options)
            print(
                f"{solver or 'default':9} {name:25} {result.timings['total'] - LIMIT:+.1f} s, "
                f"{result.status}, [{result.lower:.6g}, {result.upper:.6g}], "
                f"verified: {lbopt.verify(mdp, result).ok}",
                flush=True,
            )


def growth():
    sizes = ((20, 10), (200, 10), (20, 100))
    models = {
        f"S={states} H={horizon} b={branching}": lbopt.instances.garnet(
            states=states, actions=3, horizon=horizon, branching=branching
        )
        for branching in (1, 2)
        for states, horizon in sizes
    }
    for trial in lbopt.benchmark(models, programs="regret", methods="auto", tol=0.01).trials:
        print(
            f"{trial.model:18} {trial.status:10} width {trial.width or float('nan'):.1e}  "
            f"{trial.seconds:.2f} s  {trial.peak_megabytes:.0f} MB  verified: {trial.verified}"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ("limits", "growth"):
        {"limits": limits, "growth": growth}[part]()
