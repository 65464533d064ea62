"""The front door of the simulator."""

from typing import Any

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import frozen
from lbopt.base.clock import Clock
from lbopt.base.errors import LimitError
from lbopt.base.threads import core_count
from lbopt.learners.players import Build, BuiltIn, checked_learner, players_of
from lbopt.learners.result import Simulation
from lbopt.learners.reward_scale import read_range
from lbopt.learners.rounds import log_spaced, play_rounds
from lbopt.learners.ucbvi import UCBVI
from lbopt.learners.upper_bound import ucbvi_upper_bound
from lbopt.mdp.model import MDP, require_model

LIMITS = {"episodes": 10**12, "runs": 100_000, "checkpoints": 100_000}


def simulate(
    mdp: MDP,
    *,
    learner: str | BuiltIn | Build = "ucbvi",
    episodes: int = 10_000,
    runs: int = 20,
    seed: int = 0,
    reward_range: tuple[float, float] | None = None,
    checkpoints: int = 200,
    workers: int | None = None,
    time_limit: float | None = None,
) -> Simulation:
    """Run a learner on the model several times, and record its regret and its visits.

    Regret is the sum of the gaps of the actions played, whose expectation is the paper's regret
    (Proposition 4).

    Args:
        mdp: A model with rewards.
        learner: "tracking", "ucbvi", "psrl", "rlsvi" or "q-learning"; one of their classes in
            `learners`, with other options; or a class or function that builds a `learners.Learner`
            or `learners.BatchLearner` from a `learners.Task`.
        episodes: K, which the learner is told.
        runs: The number of independent runs.
        seed: With the run's index, it fixes every draw of that run.
        reward_range: (low, high), known to hold every mean reward. The baselines assume (0, 1).
        checkpoints: At most this many log-spaced episodes at which to record the regret.
        workers: Threads, by default one for each core. A user's learner runs in the calling
            thread.
        time_limit: Seconds, or None. A time-out or Ctrl-C keeps the episodes played so far.

    Returns:
        Each run's regret at the checkpoints, and its visits. They are estimates, not proofs.

    Raises:
        OptionError: The rewards do not fit `reward_range`, or the learner breaks its protocol.
        LimitError: The runs would need more than 2 GB, or a count is past its limit.
    """
    gaps, clock, learner = require_model(mdp).gaps(), Clock(), checked_learner(learner)
    options: dict[str, Any] = {
        "episodes": _count("episodes", episodes),
        "runs": _count("runs", runs),
        "checkpoints": _count("checkpoints", checkpoints),
        "seed": checks.integer("seed", seed, at_least=0),
        "reward_range": read_range(reward_range),
        "time_limit": checks.seconds(time_limit),
    }
    workers = core_count() if workers is None else checks.integer("workers", workers)
    upper_bound = None
    with clock.phase("setup"):
        players = players_of(mdp, learner, options)
        if learner == UCBVI():
            upper_bound = ucbvi_upper_bound(
                mdp, episodes=episodes, reward_range=options["reward_range"]
            )
        players.runs[0].play(0)  # Loads the machine code, which would distort the first round.
    with clock.phase("play"):
        marks = log_spaced(options["episodes"], options["checkpoints"])
        threads = min(workers, core_count(), len(players.runs)) if players.compiled else None
        record = play_rounds(players.runs, gaps, marks, threads, Clock(options["time_limit"]))
    return Simulation(
        checkpoints=frozen(record.checkpoints),
        regret=frozen(record.regret),
        visits=frozen(np.rint(record.visits).astype(np.int64)),
        status=record.status,
        learner=players.name,
        options=options | players.options,
        upper_bound=upper_bound,
        mdp=mdp,
        warnings=_warnings(mdp, int(record.checkpoints[-1]), options["episodes"]),
        timings=clock.timings(),
    )


def _count(name: str, value: object) -> int:
    count = checks.integer(name, value)
    if count > LIMITS[name]:
        raise LimitError(f"{name} is {value!r}; the limit is {LIMITS[name]:,}. Ask for fewer.")
    return count


def _warnings(mdp: MDP, played: int, planned: int) -> tuple[str, ...]:
    notes = list(mdp.warnings)
    if mdp.reward_follows_successor:
        notes.append(
            "In the source, rewards depend on the successor. These runs draw them from the "
            "model's reward family, independently of it."
        )
    if played < planned:
        notes.append(
            f"The runs stopped after {played:,} episodes, with a learner that was set up for "
            f"{planned:,}."
        )
    return tuple(notes)
