"""Turn the `learner` of a simulation into its runs."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lbopt.base.errors import LimitError, OptionError
from lbopt.certificates.ties import checked_tied
from lbopt.learners import ucbvi_run
from lbopt.learners.baselines import runs as baseline_runs
from lbopt.learners.baselines.options import PSRL, RLSVI, Baseline, QLearning
from lbopt.learners.own_batches import OwnBatchRun
from lbopt.learners.own_run import OwnRun
from lbopt.learners.protocol import BatchLearner, Learner, Task
from lbopt.learners.reward_scale import check_means, reward_scale
from lbopt.learners.rounds import Run
from lbopt.learners.tracking import run as tracking_run
from lbopt.learners.tracking.knowledge import knowledge_of
from lbopt.learners.tracking.options import Tracking
from lbopt.learners.ucbvi import UCBVI
from lbopt.learners.world import world_of
from lbopt.mdp.model import MDP

BuiltIn = Tracking | UCBVI | Baseline
Build = Callable[[Task], Learner | BatchLearner]

LEARNERS: dict[str, Any] = {
    "tracking": Tracking,
    "ucbvi": UCBVI,
    "psrl": PSRL,
    "rlsvi": RLSVI,
    "q-learning": QLearning,
}
MAX_BYTES = 2 * 10**9
# What a learner may declare that it knows, beyond its `Task`.
KNOWLEDGE = ("known_transitions", "shared_estimates")


class Players(NamedTuple):
    runs: Sequence[Run]
    name: str
    options: dict[str, Any]  # the learner's own
    compiled: bool = True


def checked_learner(learner: Any) -> BuiltIn | Build:
    for name, kind in LEARNERS.items():
        if learner is kind or (isinstance(learner, str) and learner.lower() == name):
            return kind()
    if isinstance(learner, BuiltIn) or _takes_one_argument(learner):
        return learner
    raise OptionError(
        f"learner is {learner!r}. Give one of {', '.join(map(repr, LEARNERS))}; an "
        "lbopt.learners.UCBVI(...) or the like; or a class or function that takes a Task and "
        "builds a new learner, since each run needs its own."
    )


def players_of(mdp: MDP, learner: BuiltIn | Build, options: dict[str, Any]) -> Players:
    if isinstance(learner, UCBVI | Baseline):
        runs = _baseline_runs(mdp, learner, options)
        return Players(runs, learner.name, vars(learner) | _declared(learner))
    if options["reward_range"] is not None:
        check_means(mdp, *options["reward_range"])
    if isinstance(learner, Tracking):
        return _tracking_players(mdp, learner, options)
    own = _own_runs(mdp, learner, options)
    return Players(own, type(own[0].learner).__name__, _declared(own[0].learner), compiled=False)


def _declared(learner: Any) -> dict[str, Any]:
    return {key: bool(getattr(learner, key, False)) for key in KNOWLEDGE}


def _takes_one_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    except ValueError:  # A compiled extension may not tell.
        pass
    return True


def _check_memory(mdp: MDP, options: dict[str, Any], learner_bytes: int) -> None:
    # The visits exist three times while the copy that a stop would return is being replaced.
    each = learner_bytes + 8 * (3 * math.prod(mdp.shape) + options["checkpoints"])
    if each * options["runs"] > MAX_BYTES:
        fitting = MAX_BYTES // each
        raise LimitError(
            f"Each of the {options['runs']:,} runs needs {each / 1e6:,.1f} MB; the limit is "
            f"{MAX_BYTES / 1e6:,.0f} MB in all. "
            + (f"Ask for at most {fitting:,} runs." if fitting else "Shorten the horizon.")
        )


def _generator(seed: int, run: int, *, for_learner: bool = False) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(run, int(for_learner))))


def _baseline_runs(mdp: MDP, learner: UCBVI | Baseline, options: dict[str, Any]) -> list[Run]:
    if getattr(learner, "shared_estimates", False) and not mdp.stationary:
        raise OptionError(
            "shared_estimates pools the stages, but this model's rewards or dynamics depend on "
            "the stage. Leave it off."
        )
    scale, episodes = reward_scale(mdp, options["reward_range"]), options["episodes"]
    world, seed, runs = world_of(mdp), options["seed"], range(options["runs"])
    if isinstance(learner, UCBVI):
        rule = ucbvi_run.ucbvi_rule(mdp, learner, scale, episodes)
        _check_memory(mdp, options, ucbvi_run.bytes_per_run(mdp, rule))
        return [ucbvi_run.UCBVIRun(mdp, world, rule, _generator(seed, run)) for run in runs]
    _check_memory(mdp, options, baseline_runs.bytes_per_run(mdp, learner))
    build = baseline_runs.builder(mdp, world, learner, scale, episodes)
    return [build(_generator(seed, run), _generator(seed, run, for_learner=True)) for run in runs]


def _tracking_players(mdp: MDP, learner: Tracking, options: dict[str, Any]) -> Players:
    world, tied = world_of(mdp), checked_tied(mdp, learner.tied)
    told = knowledge_of(mdp, world, learner.alternatives, tied)
    _check_memory(mdp, options, tracking_run.bytes_per_run(mdp, *told))
    runs = [
        tracking_run.TrackingRun(
            mdp, world, told, options["episodes"], _generator(options["seed"], run)
        )
        for run in range(options["runs"])
    ]
    declared = {
        "alternatives": learner.alternatives,
        "tied": tied,
        "known_transitions": told[0].known,
        "shared_estimates": isinstance(tied, str) and tied == "stages",
    }
    return Players(runs, learner.name, declared)


def _has(learner: Any, *methods: str) -> bool:
    return all(callable(getattr(learner, method, None)) for method in methods)


def _own_runs(mdp: MDP, build: Build, options: dict[str, Any]) -> list[Any]:
    _check_memory(mdp, options, 0)
    world, seed = world_of(mdp), options["seed"]
    runs: list[Any] = []
    for run in range(options["runs"]):
        task = Task(
            horizon=mdp.horizon,
            n_states=mdp.n_states,
            n_actions=mdp.n_actions,
            available=mdp.available,
            episodes=options["episodes"],
            reward_range=options["reward_range"],
            random=_generator(seed, run, for_learner=True),
        )
        learner: Any = build(task)
        if _has(learner, "act", "observe"):
            runs.append(OwnRun(mdp, world, learner, _generator(seed, run)))
        elif _has(learner, "choose_batch", "observe_batch"):
            runs.append(OwnBatchRun(mdp, world, learner, task.episodes, _generator(seed, run)))
        else:
            wanted = ["observe_batch"] if _has(learner, "choose_batch") else ["act", "observe"]
            method = next(name for name in wanted if not _has(learner, name))
            raise OptionError(
                f"learner(task) gave a {type(learner).__name__}, which has no {method} method. "
                "Return an object that follows lbopt.learners.Learner or BatchLearner."
            )
    if len({id(run.learner) for run in runs}) < len(runs):
        raise OptionError(
            "learner(task) gave the same object twice, so the runs would share what they learn. "
            "Build a new learner in each call."
        )
    return runs
