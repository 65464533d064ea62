"""The simulator: its draws, its records, and how it stops."""

import io
import itertools
import signal
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import lbopt
from lbopt import instances
from lbopt.base import progress
from lbopt.learners import rounds, simulation
from lbopt.learners.ucbvi_run import UCBVIRun
from tests.learners.models import Uniform, kept, random_model

TREE = instances.binary_tree(kappa=1.0)


@pytest.mark.parametrize("seed", [0, 1])
def test_visits_and_regret_have_the_exact_expectations(seed):
    (mdp, _), episodes, learners = random_model(seed), 8000, []
    run = lbopt.simulate(mdp, learner=kept(Uniform, learners), episodes=episodes, runs=1)
    policy = mdp.available / np.maximum(mdp.available.sum(axis=2, keepdims=True), 1)
    chance = mdp.occupancy(policy)
    assert (abs(run.visits[0] - episodes * chance) <= 4.5 * np.sqrt(episodes * chance)).all()
    lost = episodes * (mdp.optimal_return() - mdp.policy_value(policy))
    assert run.regret[0, -1] == pytest.approx(lost, rel=0.05)
    for step, following in itertools.pairwise(learners[0].steps):
        stage, *_, successor, ended = step
        assert ended == mdp.terminal[successor]
        last = ended or stage == mdp.horizon - 1
        assert following[0] == 0 if last else following[:2] == (stage + 1, successor)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        (lbopt.Gaussian(sigma=0.7), stats.norm(0.3, 0.7)),
        (lbopt.Bernoulli(), stats.bernoulli(0.3)),
        (
            lbopt.Bounded(high=2, atoms=[0, 1, 2, 1.5], weights=[0.8, 0.1, 0.1, 0]),
            stats.rv_discrete(values=([0, 1, 2], [0.8, 0.1, 0.1])),
        ),
    ],
)
def test_rewards_follow_their_family(family, law):
    learners, mdp = [], instances.bandit([0.3], reward_family=family)
    lbopt.simulate(mdp, learner=kept(Uniform, learners), episodes=4000, runs=1)
    rewards, points = np.array([step[3] for step in learners[0].steps]), np.linspace(-2, 3, 21)
    assert (rewards[:, None] <= points).mean(axis=0) == pytest.approx(law.cdf(points), abs=0.03)


def test_regret_is_the_sum_of_the_gaps_played():
    learners = []
    run = lbopt.simulate(TREE, learner=kept(Uniform, learners), episodes=300, runs=2)
    for regret, learner in zip(run.regret, learners, strict=True):
        # On a deterministic model, an episode's gaps add up to the return that it missed.
        missed = [1 - TREE.rewards[step[:3]] for step in learner.steps[2::3]]
        assert regret == pytest.approx(np.cumsum(missed)[run.checkpoints - 1])


def test_a_seed_fixes_each_run_whatever_else_changes(monkeypatch):
    monkeypatch.setattr(simulation, "core_count", lambda: 3)
    one = lbopt.simulate(TREE, episodes=3000, runs=5, workers=1)
    for options in ({"workers": 2}, {"workers": 8, "runs": 7}, {"checkpoints": 1, "runs": 2}):
        other = lbopt.simulate(TREE, **{"episodes": 3000, "runs": 5, **options})
        count = min(5, other.runs)
        assert np.array_equal(one.visits[:count], other.visits[:count])
        assert np.array_equal(one.regret[:count, -1], other.regret[:count, -1])
    assert len(set(one.regret[:, -1])) == 5
    assert not set(one.regret[:, -1]) & set(
        lbopt.simulate(TREE, episodes=3000, seed=1).regret[:, -1]
    )


def test_checkpoints_are_log_spaced_and_end_at_the_last_episode():
    run = lbopt.simulate(TREE, episodes=1e4, runs=3, checkpoints=5)
    assert run.checkpoints.tolist() == [1, 10, 100, 1000, 10_000]
    assert run.regret.shape == (3, 5)
    assert (run.visits.sum(axis=(2, 3)) == 10_000).all()
    for episodes in (1, 2, 999, 10**12 - 1):
        marks = rounds.log_spaced(episodes, 200)
        assert (marks[0], marks[-1]) == (1, episodes)
        assert len(marks) <= 200


def test_the_interval_is_students():
    run = lbopt.simulate(TREE, episodes=3000, runs=6)
    expected = stats.ttest_1samp(run.regret[:, -1], 0).confidence_interval(0.9)
    assert [side[-1] for side in run.interval(confidence=0.9)] == pytest.approx(expected)
    assert [side[-1] for side in lbopt.simulate(TREE, runs=1).interval()] == [0, np.inf]


def test_runs_that_agree_give_an_interval_with_width():
    # One episode in ten reaches the state where a wrong action loses 1, the most that is lost.
    moves = np.zeros((3, 2, 3))
    moves[0, :, 1:], moves[1, :, 1], moves[2, :, 2] = (0.9, 0.1), 1, 1
    mdp = lbopt.MDP(moves, [[0, 0], [0, 0], [0, 1]], horizon=2)
    run = lbopt.simulate(mdp, episodes=1, runs=3)
    missed = 1 - 0.025 ** (1 / 3)
    for regret, expected in ((0, [0, missed]), (1, [1 - missed, 1])):
        agreeing = replace(run, regret=regret * (1 + np.array([[0], [2e-16], [0]])))
        assert [side[-1] for side in agreeing.interval()] == pytest.approx(expected)


def assert_whole(run, status):
    assert run.status == status
    assert 0 < run.episodes < run.options["episodes"]
    assert (run.visits.sum(axis=(2, 3)) == run.episodes).all()
    assert (np.diff(run.checkpoints) > 0).all()
    assert run.regret[:, -1] == pytest.approx((run.visits * TREE.gaps()).sum(axis=(1, 2, 3)))
    assert f"stopped after {run.episodes:,} episodes" in repr(run)


def test_ctrl_c_keeps_the_compiled_runs(monkeypatch):
    play, main = UCBVIRun.play, threading.main_thread().ident
    calls = itertools.count()

    def interrupting(run, episodes):
        play(run, episodes)
        if next(calls) == 100:
            signal.pthread_kill(main, signal.SIGINT)

    monkeypatch.setattr(UCBVIRun, "play", interrupting)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        run = lbopt.simulate(TREE, episodes=10**11, runs=3)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert_whole(run, "interrupted")


def test_ctrl_c_inside_an_episode_keeps_whole_episodes():
    class Interrupted(Uniform):
        def observe(self, *step):
            self.steps.append(step)
            if len(self.steps) == 200:
                raise KeyboardInterrupt

    assert_whole(lbopt.simulate(TREE, learner=Interrupted, runs=2), "interrupted")


def test_a_time_limit_keeps_what_is_done_and_progress_shows(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    assert_whole(lbopt.simulate(TREE, episodes=10**11, runs=2, time_limit=0.05), "time_limit")
    assert "of 100,000,000,000" in terminal.getvalue()


class Cheat(Uniform):
    def act(self, stage, state):
        return -1


ONE_LEARNER = Uniform(None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"episodes": 0}, lbopt.OptionError, "episodes is 0"),
        ({"episodes": 1e13}, lbopt.LimitError, "the limit is"),
        ({"runs": 2.5}, lbopt.OptionError, "runs is 2.5"),
        ({"runs": 10**5, "checkpoints": 10**5}, lbopt.LimitError, "at most 2,4.. runs"),
        ({"seed": -1}, lbopt.OptionError, "seed"),
        ({"workers": 0}, lbopt.OptionError, "workers"),
        ({"learner": "ucrl"}, lbopt.OptionError, "learner is 'ucrl'"),
        ({"learner": ONE_LEARNER}, lbopt.OptionError, "each run needs its own"),
        ({"learner": lambda: None}, lbopt.OptionError, "takes a Task"),
        ({"learner": lambda task: ONE_LEARNER}, lbopt.OptionError, "same object twice"),
        ({"learner": lambda task: task}, lbopt.OptionError, "no act method"),
        ({"learner": Cheat}, lbopt.OptionError, "stage 0, state 0, the learner played -1"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        lbopt.simulate(TREE, **options)


def test_a_model_needs_rewards():
    with pytest.raises(lbopt.ModelError, match="no rewards"):
        lbopt.simulate(TREE.replace(R=None))


def test_tables_use_names_and_a_saved_run_comes_back(tmp_path):
    mdp = instances.river_swim(states=2, horizon=3).replace(state_names=["bank", "source"])
    run = lbopt.simulate(mdp, episodes=500, runs=3)
    rows = run.table("visits").records()
    assert {row["state"] for row in rows} == {"bank", "source"}
    assert sum(row["mean_regret"] for row in rows) == pytest.approx(run.mean_regret[-1])
    assert run.table("runs").rows[-1] == (2, 500, run.regret[2, -1])
    lbopt.save(run, tmp_path / "run.json")
    back = lbopt.load(tmp_path / "run.json")
    assert np.array_equal(back.visits, run.visits)
    assert (repr(back), back.options) == (repr(run), run.options)
