"""Time the regret bound beside a baseline, in one run and after a warm-up.

python -m benchmarks.regret_speed
"""

from statistics import median
from time import perf_counter

import numpy as np

import lbopt
from benchmarks.regret_baselines import all_policies_program, backward_induction, label_program
from tests import references


def timed(job, mdp, repeats):
    """The median time, on fresh copies of the model so that nothing is reused."""
    seconds = []
    for _ in range(repeats):
        fresh = mdp.replace()
        fresh.moves(0)
        start = perf_counter()
        answer = job(fresh)
        seconds.append(perf_counter() - start)
    return median(seconds), answer


def race(name, mdp, baseline, repeats, baseline_repeats=1):
    assert lbopt.verify(mdp, lbopt.solve_lower_bound(mdp)).ok
    ours, result = timed(lbopt.solve_lower_bound, mdp, repeats)
    theirs, value = timed(baseline, mdp, baseline_repeats)
    claim = f", which reports {value:.8g}" if np.ndim(value) == 0 else ""
    print(
        f"{name}: {result.bracket} in {ours:.3g} s; {baseline.__name__} {theirs:.3g} s{claim}; "
        f"baseline / lbopt = {theirs / ours:.3g}",
        flush=True,
    )


def main():
    garnet = lbopt.instances.garnet
    all_policies_program(garnet(states=3, horizon=3))
    race("Garnet S=6 H=5", references.model("garnet-S6-A2-H5-b2-seed1"), all_policies_program, 9)
    for horizon in (20, 22):
        cliff = lbopt.MDP.from_gymnasium("CliffWalking-v1", horizon=horizon)
        race(f"CliffWalking H={horizon}", cliff, label_program, 3)
    for branching, stationary in ((16, True), (16, False), (32, True)):
        mdp = garnet(
            states=2500, actions=4, horizon=100, branching=branching, stationary=stationary
        )
        mdp = mdp.replace(initial=np.full(2500, 1 / 2500))
        full = "full" if mdp.plan().visited.all() else "nearly full"
        race(
            f"A million triples, {full} support, {branching} successors, {stationary=}",
            mdp,
            backward_induction,
            7,
            7,
        )


if __name__ == "__main__":
    main()
