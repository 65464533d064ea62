"""Every value in tests/reference/entropy.json, each in a fresh process. Exits with 1 on a miss.

Run from the repository's root: python -m benchmarks.entropy_references
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import lbopt
from tests import references
from tests.entropy.models import FOUND, is_large, named, reference_bracket

MAX_MEGABYTES = 2000


def peak_megabytes():
    """Of this process, plus its largest child."""
    kinds = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = sum(resource.getrusage(kind).ru_maxrss for kind in kinds)
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(solve, mdp, **options):
    """The result, and the CPU seconds of this process."""
    start = time.process_time()
    result = solve(mdp, **options)
    return result, time.process_time() - start


def row(case, question, result, seconds, agrees):
    megabytes = peak_megabytes()
    ok = bool(agrees and megabytes < MAX_MEGABYTES and lbopt.verify(result.mdp, result))
    figures = (f"{result.lower:.9f}", f"{result.upper - result.lower:.1e}", f"{seconds:.2f}")
    return (case["model"], question, *figures, round(megabytes), ok)


def expected_visits(case):
    mdp, setting = named(case["model"], case.get("horizon", 1)), case["setting"]
    tol = 1e-4 if is_large(case) and setting == "finite" else 1e-6
    options = {"setting": setting, "discount": case.get("discount"), "tol": tol}
    result, seconds = timed(lbopt.solve_max_entropy, mdp, **options)
    low, high = reference_bracket(case)
    agrees = result.status == "optimal" and result.lower <= high and low <= result.upper
    question = f"{setting} {case.get('horizon', case.get('discount', ''))}"
    return [row(case, question, result, seconds, agrees)]


def single_trial(case):
    mdp, rows = named(case["model"], case["horizon"]), []
    for key, policy_class in {"history": "history", **FOUND}.items():
        if key in case:
            result, seconds = timed(lbopt.solve_single_trial, mdp, policy_class=policy_class)
            agrees = result.lower >= case[key] - 1e-9 and result.upper <= case["history"] + 1e-9
            rows.append(row(case, f"{policy_class} {mdp.horizon}", result, seconds, agrees))
    return rows


def main():
    cases, rows = references.read("entropy"), []
    for check in (expected_visits, single_trial):
        for case in cases[check.__name__]:
            rows += in_fresh_process(check, case)
    print(lbopt.Table(("model", "question", "lower", "width", "CPU s", "MB", "ok"), rows))
    return 0 if all(ok for *_, ok in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
