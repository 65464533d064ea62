"""What memory buys on a 6 x 6 grid with T = 36, which is past the exact method.

Run from the repository's root: python -m benchmarks.entropy_memory
"""

import lbopt
from benchmarks.entropy_references import timed
from lbopt import entropy


def main():
    mdp, rows, upper = lbopt.instances.grid_world(size=6, horizon=36), [], []
    try:
        print(lbopt.solve_single_trial(mdp))
    except lbopt.LimitError as error:
        print(error)
    for kind in ("stationary", "window", "time-dependent"):
        result, seconds = timed(lbopt.solve_single_trial, mdp, policy_class=kind)
        check = "verified" if lbopt.verify(mdp, result) else "NOT VERIFIED"
        rows.append((kind, f"{result.value:.6f}", f"{check}, {result.status}", round(seconds)))
        upper.append(result.upper)
    for make, episodes in ((entropy.train_trace_policy, 5000), (entropy.plan_tree_search, 1000)):
        run, seconds = timed(make, mdp, episodes=episodes, time_limit=None)
        interval = "95% interval {:.4f} to {:.4f}".format(*run.single_trial_interval)
        rows.append((make.__name__, f"{run.value:.4f}", interval, round(seconds)))
    print(lbopt.Table(("policy", "entropy", "evidence", "CPU s"), rows))
    print(f"No policy exceeds {min(upper):.6f}.")


if __name__ == "__main__":
    main()
