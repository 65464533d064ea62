"""The compiled UCBVI against the plain one, and against cases worked by hand."""

import itertools
import math

import numpy as np
import pytest

import lbopt
from lbopt import instances
from lbopt.learners import UCBVI, players, ucbvi_upper_bound
from lbopt.learners.reward_scale import reward_scale
from lbopt.learners.ucbvi_run import UCBVIRun, ucbvi_rule
from lbopt.learners.world import world_of
from tests.learners.models import kept, random_model
from tests.learners.plain_ucbvi import PlainUCBVI

SURE = lbopt.Gaussian(sigma=0)


def assert_same_choices(mdp, learner, episodes, *, reward_range=None, **plain_options):
    """Every action of every episode agrees, and so does what `simulate` returns."""
    plain, options = [], {"episodes": episodes, "runs": 1, "seed": 7, "reward_range": reward_range}
    expected = lbopt.simulate(mdp, learner=kept(PlainUCBVI, plain, **plain_options), **options)
    rule = ucbvi_rule(mdp, learner, reward_scale(mdp, reward_range), episodes)
    run, played = UCBVIRun(mdp, world_of(mdp), rule, players._generator(7, 0)), []
    for _ in range(episodes):
        before = run.visits.copy()
        run.play(1)
        played += map(tuple, np.argwhere(run.visits > before).tolist())
    assert played == plain[0].played
    result = lbopt.simulate(mdp, learner=learner, **options)
    assert np.array_equal(result.visits, expected.visits)
    assert np.array_equal(result.regret, expected.regret)
    return result


@pytest.mark.parametrize(
    "mdp",
    [
        instances.binary_tree(kappa=1.0),
        instances.binary_tree(actions=3).replace(reward_family=SURE),
        instances.river_swim(states=3, horizon=4).replace(reward_family=lbopt.Bernoulli()),
        instances.grid_world(size=2, horizon=3).replace(reward_family=lbopt.Bounded()),
    ],
    ids=["tree", "exact ties", "bernoulli", "bounded"],
)
def test_lemma_6_agrees_with_the_plain_version(mdp):
    result = assert_same_choices(mdp, UCBVI(), 2000)
    assert (result.visits[0, 0].sum(axis=0)[:2] > 10).all()


@pytest.mark.parametrize(
    ("seed", "options"),
    list(enumerate(itertools.product(["hoeffding", "bernstein"], *[[False, True]] * 3))),
)
def test_every_option_agrees_with_the_plain_version(seed, options):
    bonus, known, shared, shifted = options
    low, high = (-3.0, 1.0) if shifted else (0.0, 1.0)
    mdp, P = random_model(seed + seed // 2, stationary=shared or seed % 3 == 0, low=low, high=high)
    common = {"bonus": bonus, "bonus_scale": 0.15, "shared_estimates": shared}
    sigmas = mdp.reward_family.sigmas(mdp.shape)[mdp.available & mdp.reachable[..., None]]
    assert_same_choices(
        mdp,
        UCBVI(known_transitions=known, **common),
        400,
        reward_range=(low, high) if shifted else None,
        P=P if known else None,
        sigma=sigmas.max() / (high - low),
        **common,
    )


def test_a_sure_bandit_by_hand():
    # Arm 0 pays 0 and arm 1 pays 1. Arm 0 keeps the tie at Q = 1 until its bonus falls below 1,
    # at the first count above L. Arm 1 then has Q > 1 for good.
    episodes = 1000
    level = math.log(4 * 2 * episodes**2) / 2
    run = lbopt.simulate(instances.bandit([0, 1], reward_family=SURE), episodes=episodes, runs=1)
    pulls = math.floor(level) + 1
    assert run.visits.ravel().tolist() == [pulls, episodes - pulls]
    assert run.regret[0].tolist() == np.minimum(run.checkpoints, pulls).tolist()


def test_the_reward_range_changes_the_unit_and_nothing_else():
    mdp = instances.river_swim(states=3, horizon=4)
    moved = mdp.replace(R=8 * mdp.rewards - 2, reward_family=lbopt.Gaussian(sigma=8))
    one = lbopt.simulate(mdp, episodes=5000, runs=2)
    other = lbopt.simulate(moved, episodes=5000, runs=2, reward_range=(-2, 6))
    assert np.array_equal(one.visits, other.visits)
    assert other.regret == pytest.approx(8 * one.regret)
    assert other.upper_bound.value == pytest.approx(8 * one.upper_bound.value)


def test_a_shifted_range_does_not_hide_the_worth_of_ending_early():
    # Quitting costs 0.5 once. Staying costs 0.4 at each stage, and so more in all.
    P = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]])
    mdp = lbopt.MDP(P, [[-0.4, -0.5], [0, 0]], horizon=3, terminal=[1], reward_family=SURE)
    run = lbopt.simulate(mdp, episodes=100_000, runs=1, reward_range=(-1, 0))
    assert run.visits[0, 0, 0, 1] > 90_000
    with pytest.raises(lbopt.OptionError, match="hold 0"):
        lbopt.simulate(mdp, reward_range=(-1, -0.1))


@pytest.mark.parametrize(
    ("mdp", "options", "message"),
    [
        (instances.deep_sea(size=3), {}, r"action 'right'.*outside \[0, 1\].*reward_range"),
        (instances.bandit([0, 3]), {"reward_range": (0, 2)}, r"3.0, outside \[0, 2\]"),
        (instances.bandit([0, 1], reward_family=lbopt.Gaussian(1.5)), {}, "noise has scale 1.5"),
        (instances.bandit([0, 1]), {"reward_range": (1, 0)}, "low < high"),
        (instances.bandit([0, 1]), {"reward_range": 1}, "low < high"),
        (instances.bandit([0, 1]), {"reward_range": (0, math.inf)}, "finite"),
        (random_model(0)[0], {"learner": UCBVI(shared_estimates=True)}, "depend on the stage"),
    ],
)
def test_a_model_outside_the_assumptions_is_refused(mdp, options, message):
    with pytest.raises(lbopt.OptionError, match=message):
        lbopt.simulate(mdp, **options)


@pytest.mark.parametrize("bad", [{"bonus": "kl"}, {"bonus_scale": -1}, {"shared_estimates": "no"}])
def test_bad_options_of_ucbvi(bad):
    with pytest.raises(lbopt.OptionError, match=next(iter(bad))):
        UCBVI(**bad)


def test_corollary_2_by_hand():
    # H = 3, S = 7, A = 2. The nearest policy ends at the leaf that pays 0.1; the worst gets 0.
    tree, level = instances.binary_tree(kappa=1.0), math.log(168e12)
    bound = ucbvi_upper_bound(tree, episodes=10**6)
    paper = 4 * 81 * 14 / 0.9 * level + 2 * 81 * 14**1.5 / 0.9 * math.sqrt(level) + 126 + 6
    assert bound.value == pytest.approx(paper, rel=1e-12)
    assert bound.worst_regret == pytest.approx(1e6)
    assert not bound.vacuous
    assert "vacuous" in repr(ucbvi_upper_bound(tree, episodes=10**5))


def test_corollary_2_takes_the_lower_end_of_a_bracket(monkeypatch):
    tree = instances.binary_tree(kappa=1.0)
    exact = ucbvi_upper_bound(tree, episodes=100).value
    monkeypatch.setattr(lbopt.MDP, "min_policy_gap", lambda _: lbopt.Bracket(0.45, 0.9))
    assert ucbvi_upper_bound(tree, episodes=100).value == pytest.approx(2 * exact - 132)


def test_corollary_2_says_where_it_does_not_apply():
    tree = instances.binary_tree(kappa=1.0)
    coins = tree.replace(reward_family=lbopt.Bernoulli())
    assert "stay in their range" in repr(ucbvi_upper_bound(tree, episodes=10))
    assert not ucbvi_upper_bound(coins, episodes=10).warnings
    assert "one start" in repr(
        ucbvi_upper_bound(coins.replace(initial={0: 0.5, 1: 0.5}), episodes=9)
    )
    assert lbopt.simulate(tree, learner=UCBVI(bonus_scale=0.5), episodes=9).upper_bound is None
