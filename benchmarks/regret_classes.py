"""How far the regret bracket closes on ordinary models, in each family and class.

python -m benchmarks.regret_classes [--rows gaussian tied] [--models machine] [--time-limit 60]

Each case runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import math
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import lbopt
from lbopt import instances

# The lower side is also read at the first of these times, and the width at the second.
EARLY_SECONDS, DEFAULT_SECONDS = 10, 60
TEXTBOOK = [
    "windy_cliff",
    "room",
    "four_rooms",
    "puddles",
    "chain",
    "machine",
    "inventory",
    "queue",
]
MODELS = {
    **{name: getattr(instances, name) for name in TEXTBOOK},
    "frozen_lake": partial(lbopt.MDP.from_gymnasium, "FrozenLake-v1", horizon=20),
    "cliff_walking": partial(lbopt.MDP.from_gymnasium, "CliffWalking-v1", horizon=15),
    "garnet_20": partial(instances.garnet, states=20, actions=3, horizon=10),
    "garnet_50": partial(instances.garnet, states=50, actions=4, horizon=20, stationary=True),
}
# Each row's family, options and models.
ROWS = {
    "gaussian": (lbopt.Gaussian, {}, TEXTBOOK),
    "bernoulli": (lbopt.Bernoulli, {}, [*TEXTBOOK, "frozen_lake", "garnet_20"]),
    "tied": (lbopt.Gaussian, {"tied": "stages"}, [*TEXTBOOK, "cliff_walking", "garnet_50"]),
    "same-support": (lbopt.Gaussian, {"alternatives": "same-support"}, ["frozen_lake"]),
    "bernoulli-same-support": (lbopt.Bernoulli, {"alternatives": "same-support"}, ["frozen_lake"]),
    "all": (lbopt.Bernoulli, {"alternatives": "all"}, [*TEXTBOOK, "frozen_lake", "garnet_20"]),
    "stationary": (lbopt.Bernoulli, {"alternatives": "all", "tied": "stages"}, TEXTBOOK),
}
COLUMNS = ["Row", "Model", "Bracket", "Width", "Status", "Seconds"]
COLUMNS += [f"Width at {DEFAULT_SECONDS} s", f"Lower side's shortfall at {EARLY_SECONDS} s"]
COLUMNS += ["Estimate", "Peak MB"]


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 2 ** (20 if sys.platform == "darwin" else 10)


def measure(row, model, time_limit, verify):
    """The cells of one case."""
    family, options, _ = ROWS[row]
    mdp = MODELS[model]().replace(reward_family=family())
    try:
        result = lbopt.solve_lower_bound(mdp, time_limit=time_limit, **options)
    except lbopt.OptionError:
        return [row, model, "", "", "refused"]
    seconds, lowers, uppers = result.history.T
    early, timely = seconds <= EARLY_SECONDS, seconds <= DEFAULT_SECONDS
    bracket = lbopt.Bracket(lowers[timely].max(initial=0), uppers[timely].min(initial=math.inf))
    estimate = getattr(result, "estimate", None)
    cells = [
        row,
        model,
        str(result.bracket),
        f"{result.width:.2g}",
        result.status,
        f"{result.timings['total']:.1f}",
        f"{bracket.width:.2g}",
        f"{1 - lowers[early].max(initial=0) / result.lower if result.lower else 0:.2g}",
        "" if estimate is None else f"{estimate:.6g}",
        f"{peak_megabytes():.0f}",
    ]
    if verify:
        # A copy of the model, so that the check does its own planning.
        verdict = lbopt.verify(mdp.replace(), result)
        cells.append(f"{verdict.lower} and {verdict.upper}, {verdict.seconds:.1f} s")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--models", nargs="+", choices=MODELS, help="default: each row's own")
    parser.add_argument("--time-limit", type=float, default=60, help="seconds for each solve")
    parser.add_argument("--verify", action="store_true", help="add the verdicts on both sides")
    given = parser.parse_args()
    cases = [
        (row, model)
        for row in given.rows
        for model in ROWS[row][2]
        if given.models is None or model in given.models
    ]
    if not cases:
        parser.error("none of these rows has any of these models")
    lbopt.warm_up()
    columns = COLUMNS + ["Verdicts"] * given.verify
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|", flush=True)
    for case in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            cells = process.submit(measure, *case, given.time_limit, given.verify).result()
        print("|", " | ".join(cells + [""] * (len(columns) - len(cells))), "|", flush=True)


if __name__ == "__main__":
    main()
