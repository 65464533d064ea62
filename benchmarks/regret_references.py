"""Bracket every reference value of the regret bound, with its time and the peak memory.

python -m benchmarks.regret_references [gaussian] [variants] [alternatives] [garnets]
"""

import resource
import sys
from statistics import median

import lbopt
from tests import references

FAMILIES = {"gaussian": lbopt.Gaussian(), "bernoulli": lbopt.Bernoulli()}


def solve(name, mdp, low=0.0, high=float("inf"), show=True, **options):
    """Stops the run if the bracket fails its check, or misses the reference's interval."""
    result = lbopt.solve_lower_bound(mdp, **options)
    verdict = lbopt.verify(mdp, result)
    assert verdict.ok and result.lower <= high and low <= result.upper, (name, result, verdict)
    if show:
        print(
            f"{name:42} {result.bracket!s:28} width {result.width:.1e}  {result.status:10} "
            f"{result.timings['total']:5.1f} s, verified in {verdict.seconds:.1f} s",
            flush=True,
        )
    return result


def gaussian():
    for name, case in references.CASES.items():
        mdp = references.model(name)
        low, high = (
            case.get("value", case.get(key, default))
            for key, default in (("at_least", 0), ("at_most", 1e300))
        )
        solve(name, mdp, low * (1 - 1e-5), high * (1 + 1e-5))
        if value := case.get("without_dynamics"):
            relaxed = solve(
                name, mdp, value * (1 - 1e-5), value * (1 + 1e-5), False, dynamics_constraint=False
            )
            assert relaxed.status == "optimal"


def variants():
    """Other seeds and horizons of the large models."""
    for horizon in (30, 100):
        lake = lbopt.MDP.from_gymnasium("FrozenLake-v1", horizon=horizon, map_name="8x8")
        solve(f"FrozenLake 8x8 H={horizon}", lake)
    solve("Taxi H=25", lbopt.MDP.from_gymnasium("Taxi-v4", horizon=25), tol=0.01)
    for seed in (1, 2):
        for states, horizon, branching in ((50, 10, 3), (100, 12, 2)):
            mdp = lbopt.instances.garnet(
                states=states, actions=4, horizon=horizon, branching=branching, seed=seed
            )
            solve(f"Garnet S={states} seed {seed}", mdp, tol=0.01)


def alternatives():
    results, shortfalls = [], []
    for name, spec in references.read("alternatives")["models"].items():
        for family, reward_family in FAMILIES.items():
            mdp = lbopt.MDP(
                spec["transitions"],
                spec["rewards"],
                initial=spec["initial"],
                reward_family=reward_family,
            )
            for kind, expected in spec[family].items():
                for key, dynamics in (("value", True), ("without_dynamics", False)):
                    low, high = [float("inf")] * 2 if expected[key] == "inf" else expected[key]
                    options = {
                        "alternatives": kind,
                        "dynamics_constraint": dynamics,
                        "time_limit": 10,
                    }
                    results.append(solve(name, mdp, low, high, False, **options))
                    shortfalls.append(0 if expected[key] == "inf" else 1 - results[-1].lower / low)
    seconds = [result.timings["total"] for result in results]
    print(
        f"{len(results)} entries: {sum(r.width <= 1e-4 for r in results)} within 1e-4, "
        f"widest {max(r.width for r in results):.1e}, lower at most {max(shortfalls):.1e} short; "
        f"median {median(seconds):.2f} s, longest {max(seconds):.1f} s"
    )


def garnets():
    models = [lbopt.instances.garnet(states=10, actions=2, horizon=6, seed=s) for s in range(20)]
    results = [
        solve(f"same-support seed {s}", m, alternatives="same-support")
        for s, m in enumerate(models)
    ]
    print(
        f"median width {median(r.width for r in results):.1e}, "
        f"median {median(r.timings['total'] for r in results):.1f} s"
    )


def main():
    parts = {part.__name__: part for part in (gaussian, variants, alternatives, garnets)}
    warm = lbopt.instances.garnet(states=12, actions=3)
    for mdp, kind in (
        (lbopt.instances.deep_sea(size=12), "rewards"),
        (warm, "rewards"),
        (lbopt.instances.garnet(), "same-support"),
    ):
        solve("warm-up", mdp, show=False, alternatives=kind, tol=0.3, time_limit=None)
    for name in sys.argv[1:] or parts:
        parts[name]()
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
