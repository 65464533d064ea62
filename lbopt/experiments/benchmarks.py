"""Run models over the back ends and lbopt's own methods."""

import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import Any

from lbopt.base import checks
from lbopt.base.atomic import FilePath
from lbopt.base.errors import OptionError
from lbopt.base.progress import ProgressLine
from lbopt.base.threads import core_count
from lbopt.base.version import VERSION
from lbopt.convex import backends
from lbopt.experiments.alone import FORMS
from lbopt.experiments.runner import Runner
from lbopt.experiments.scores import Benchmark
from lbopt.experiments.store import Store, named_models
from lbopt.experiments.suites import back_end_suite, standard_suite
from lbopt.experiments.trials import PROGRAMS, Trial
from lbopt.experiments.verdicts import CLAIM_TOLERANCE, JudgedRun, judged
from lbopt.mdp.model import MDP

CONES = {"regret": backends.SECOND_ORDER, "entropy": backends.EXPONENTIAL}
ALONE = ("also", "only", "never")
# The bracket that judges the back ends is this much finer than they are asked to be.
REFERENCE_TOL = CLAIM_TOLERANCE / 10


def benchmark(
    models: Any = None,
    *,
    programs: Sequence[str] = ("regret", "entropy"),
    methods: Sequence[str] | None = None,
    tol: float | None = None,
    time_limit: float = 60,
    memory_limit: float = 2048,
    folder: FilePath | None = None,
    alone: str = "also",
) -> Benchmark:
    """Time each method on each model, one process at a time, and verify every answer.

    Args:
        models: A model, or a list or dict of models. The default is the standard suite, and for
            the back ends alone a suite of small models.
        programs: "regret", and "entropy", the finite-horizon program.
        methods: CVXPY solvers, and lbopt's own "auto", "policies" (regret), "newton" and
            "smoothed" (entropy). The default is all that are installed and suit the program.
        tol: The width to reach. The default is each program's own.
        time_limit: Seconds for each run.
        memory_limit: Megabytes for each run.
        folder: Where each trial is saved as it ends. A trial found there is checked and
            verified, and is run again only if that fails.
        alone: Whether each back end among the methods "also", "only" or "never" runs alone on
            the complete program, scaled and unscaled. Its claim is judged by a certified bracket.
    """
    options = {"time_limit": checks.number("time_limit", time_limit, above=0)}
    if tol is not None:
        options["tol"] = checks.number("tol", tol, above=0, below=1)
    memory_limit = checks.number("memory_limit", memory_limit, above=0)
    alone, chosen = checks.choice("alone", alone, ALONE), _methods(programs, methods)
    given = None if models is None else named_models(models)
    if given and chosen.get("regret"):
        _refuse_bound_options(given)
    solvers = {p: [x for x in names if x not in PROGRAMS[p][2]] for p, names in chosen.items()}
    if alone == "only" and not any(solvers.values()):
        raise OptionError('alone="only" needs a back end among the methods, such as "clarabel".')
    plan = [
        (program, name, mdp, method)
        for program in ([] if alone == "only" else chosen)
        for name, mdp in (given or standard_suite(program)).items()
        for method in chosen[program]
    ]
    contests = [
        (program, name, mdp, solvers[program])
        for program in ([] if alone == "never" else chosen)
        for name, mdp in (given or back_end_suite(program)).items()
    ]
    total = len(plan) + len(FORMS) * sum(len(contest[3]) for contest in contests)
    machine, seconds = _machine(), options["time_limit"]
    runner = Runner(Store(folder), memory_limit, machine)
    trials: list[Trial] = []
    runs: list[JudgedRun] = []
    try:
        with ProgressLine() as progress:
            for case in plan:
                progress.show(f"{len(trials)} of {total} done; now {case[3]} on {case[1]}")
                trials.append(runner.trial(*case, options))
                _pass_on_interrupt(trials[-1])
            for contest in contests:
                done = len(trials) + len(runs)
                progress.show(f"{done} of {total} done; now the back ends alone on {contest[1]}")
                for run in _alone(runner, *contest, seconds):
                    runs.append(run)  # One by one, so that Ctrl-C keeps those that are done.
    except KeyboardInterrupt:
        done = len(trials) + len(runs)
        runner.notes.append(f"Interrupted after {done} of {total} runs. With a folder, it resumes.")
    return Benchmark(
        trials=tuple(trials),
        back_end_runs=tuple(runs),
        time_limit=seconds,
        machine=machine,
        warnings=tuple(runner.notes),
        unsaved=tuple(runner.unsaved),
    )


def _alone(
    runner: Runner, program: str, name: str, mdp: MDP, solvers: list[str], seconds: float
) -> Iterator[JudgedRun]:
    """The reference is solved only once there is a value to judge."""
    reference, options = None, {"time_limit": seconds, "tol": REFERENCE_TOL}
    for form in FORMS:
        for solver in solvers:
            run = runner.alone(program, name, mdp, solver, form, seconds)
            if reference is None and run.value is not None:
                reference = runner.trial(program, name, mdp, "auto", options)
                _pass_on_interrupt(reference)
            yield judged(run, reference)


def _pass_on_interrupt(trial: Trial) -> None:
    if trial.status == "interrupted":
        raise KeyboardInterrupt


def _refuse_bound_options(models: dict[str, MDP]) -> None:
    for name, mdp in models.items():
        if mdp.bound_options:
            raise OptionError(
                f"The model {name} has bound_options ({', '.join(mdp.bound_options)}), which not "
                "every method takes. "
                "Give mdp.replace(bound_options=None), or run only the entropy."
            )


def _methods(programs: Sequence[str], methods: Sequence[str] | None) -> dict[str, list[str]]:
    offered = {
        program: [*PROGRAMS[program][2], *backends.suitable_solvers(CONES[program])]
        for program in (checks.choice("A program", p, list(PROGRAMS)) for p in _as_list(programs))
    }
    if methods is None:
        return offered
    wanted = [str(method).lower() for method in _as_list(methods)]
    known = list(dict.fromkeys(name.lower() for names in offered.values() for name in names))
    for method in wanted:
        checks.choice("A method", method, known)
    return {p: [name for name in names if name.lower() in wanted] for p, names in offered.items()}


def _as_list(names: Sequence[str]) -> list[str]:
    if not len(names):
        raise OptionError("programs and methods cannot be empty. Name at least one.")
    return [names] if isinstance(names, str) else list(names)


def _machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {core_count()} cores, "
        f"Python {platform.python_version()}, CVXPY {version('cvxpy')}, lbopt {VERSION}"
    )
