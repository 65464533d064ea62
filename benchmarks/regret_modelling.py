"""Costs, limits and structures at real sizes, beside the plain bound of the same model.

python -m benchmarks.regret_modelling [--seed 0] [CASE ...]
"""

import argparse
import time

import cvxpy as cp
import numpy as np

import lbopt
from lbopt import instances


def lake_limit():
    """FrozenLake, and a limit on the triple whose visits can be cut most."""
    mdp = lbopt.MDP.from_gymnasium("FrozenLake-v1", horizon=20)
    plain = lbopt.solve_lower_bound(mdp).allocation * ~mdp.optimal_support()
    best = None
    for flat in np.argsort(-(plain * mdp.gaps()).ravel())[:12]:
        weights = (np.arange(plain.size) == flat).reshape(mdp.shape) * 1.0
        least = lbopt.solve_lower_bound(mdp, cost=weights, tol=1e-3).upper
        if best is None or least / plain.flat[flat] < best[0]:
            best = least / plain.flat[flat], weights, (least + plain.flat[flat]) / 2
    return mdp, best[1], best[2]


def lake_constraints(_):
    mdp, weights, at_most = lake_limit()
    limits = [lbopt.VisitLimit(weights, at_most=at_most)]
    return mdp, lambda: lbopt.solve_lower_bound(mdp, constraints=limits, tol=1e-3)


def lake_generated(_):
    mdp, weights, at_most = lake_limit()

    def solve():
        program = lbopt.compile_lower_bound(mdp, form="generated")
        used = weights.ravel() @ cp.vec(program.allocation, order="C")
        return program.extend(used <= at_most).answer(tol=1e-3)

    return mdp, solve


def cliff_falls(_):
    mdp = lbopt.MDP.from_gymnasium("CliffWalking-v1", horizon=15)
    return mdp, lambda: lbopt.solve_lower_bound(mdp, cost=mdp.rewards <= -100, tol=0.01)


def linear_bandit(random):
    features = random.normal(size=(1, 1000, 20))
    mdp = instances.bandit(features[0] @ random.normal(size=20) / 4)
    return mdp, lambda: lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features), tol=1e-3)


def lipschitz_bandit(random):
    x = random.random(200)
    mdp, near = instances.bandit(1 - abs(x - 0.3) + 0.1 * np.sin(6 * x)), abs(x[:, None] - x)
    return mdp, lambda: lbopt.solve_lower_bound(mdp, structure=lbopt.Lipschitz(near, 2), tol=1e-3)


def linear_garnet(random):
    mdp = instances.garnet(
        states=20, actions=3, horizon=10, branching=1, seed=int(random.integers(99))
    )
    features = random.normal(size=(*mdp.shape, 40))
    mdp = mdp.replace(R=features @ random.normal(size=40) / 6)
    return mdp, lambda: lbopt.solve_lower_bound(mdp, structure=lbopt.Linear(features), tol=0.01)


CASES = {
    case.__name__: case
    for case in (
        lake_constraints,
        lake_generated,
        cliff_falls,
        linear_bandit,
        lipschitz_bandit,
        linear_garnet,
    )
}


def timed(solve):
    start = time.perf_counter()
    return solve(), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    lbopt.warm_up()
    print(
        "| Case | Bracket | Width | Seconds | Plain bound | Seconds | `verify` |\n"
        + "|---" * 7
        + "|"
    )
    for name in given.cases:
        mdp, solve = CASES[name](np.random.default_rng(given.seed))
        plain, plain_seconds = timed(lambda mdp=mdp: lbopt.solve_lower_bound(mdp, tol=1e-3))
        result, seconds = timed(solve)
        verdict = lbopt.verify(mdp, result)
        exact = [side for side in ("lower", "upper") if getattr(verdict, f"{side}_exact")]
        print(
            f"| {name} | {result.bracket} | {result.width:.2g} | {seconds:.1f} | "
            f"{plain.value:.6g} | {plain_seconds:.1f} | "
            f"ok: {verdict.ok}, exact: {exact}, {verdict.seconds:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
