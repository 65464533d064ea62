import tracemalloc
from types import SimpleNamespace

import gymnasium
import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pytest
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

import lbopt
from lbopt import MDP
from tests import references

RANDOM = np.random.default_rng(0)
# With S = A, a wrong layout raises nothing and only the values can show it.
P = RANDOM.dirichlet(np.ones(3), (3, 3))
R, BY_SUCCESSOR = RANDOM.random((3, 3)), RANDOM.random((3, 3, 3))
PUBLISHED = references.read("published")["optimal_return (Gymnasium registry comments)"]


def boxed(parts):
    box = np.empty(len(parts), dtype=object)
    for index, part in enumerate(parts):
        box[index] = part
    return box


@pytest.mark.parametrize("case", PUBLISHED, ids=lambda case: case["id"])
def test_published_optimal_returns(case):
    mdp = MDP.from_gymnasium(case["id"])
    assert mdp.horizon == case["horizon"]
    assert mdp.optimal_return() == pytest.approx(case["value"], abs=5e-6)


def test_taxi_honours_the_terminated_flag():
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    assert MDP.from_gymnasium(taxi, horizon=200).optimal_return() == pytest.approx(7.93, abs=1e-9)


def test_gymnasium_options_wrappers_and_faults():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert MDP.from_gymnasium(env, horizon=6).optimal_return() == 1
    assert MDP.from_gymnasium("FrozenLake-v1", horizon=5, is_slippery=False).optimal_return() == 0
    wrapped = gymnasium.wrappers.TransformReward(env, lambda reward: -reward)
    assert "TransformReward is ignored" in MDP.from_gymnasium(wrapped).warnings[0]
    with pytest.raises(lbopt.ModelError, match="no transition table"):
        MDP.from_gymnasium("Blackjack-v1", horizon=3)
    with pytest.raises(lbopt.ModelError, match="cannot make"):
        MDP.from_gymnasium("Nowhere-v0", horizon=3)


@pytest.mark.parametrize("rewards", [R[0], R, BY_SUCCESSOR], ids=["S", "SA", "ASS"])
def test_mdptoolbox_agrees_with_its_own_planner(rewards):
    # pymdptoolbox's own check trips over a vector of rewards when S = A.
    full = np.tile(rewards, (3, 1)).T if rewards.ndim == 1 else rewards
    solver = mdptoolbox.mdp.FiniteHorizon(P, full, 1, 5)
    solver.run()
    mdp = MDP.from_mdptoolbox(P, rewards, horizon=5)
    np.testing.assert_allclose(mdp.optimal_values(), solver.V[:, :5].T)
    np.testing.assert_allclose(MDP.from_mdptoolbox(solver).rewards, mdp.rewards)
    assert mdp.reward_follows_successor == (rewards is BY_SUCCESSOR)
    matrices = [sparse.csr_matrix(matrix) for matrix in P]
    forms = [rewards.tolist()]
    if rewards.ndim == 3:
        parts = [sparse.csc_matrix(part) for part in rewards]
        forms += [parts, boxed(parts), tuple(rewards), boxed(rewards)]
    elif rewards.ndim == 2:
        forms.append(sparse.csr_matrix(rewards))
    for transitions in (matrices, boxed(matrices), P.tolist(), tuple(P)):
        assert all(MDP.from_mdptoolbox(transitions, form, horizon=5) == mdp for form in forms)


def test_mdptoolbox_forest_and_its_discount():
    dense = MDP.from_mdptoolbox(*mdptoolbox.example.forest(S=5), horizon=4)
    assert dense == MDP.from_mdptoolbox(*mdptoolbox.example.forest(S=5, is_sparse=True), horizon=4)
    solver = mdptoolbox.mdp.ValueIteration(*mdptoolbox.example.forest(S=5), 0.9)
    mdp = MDP.from_mdptoolbox(solver, horizon=4)
    assert mdp == dense and "discount of 0.9 is unused" in mdp.warnings[0]


def test_mdptoolbox_faults():
    faked = P.copy()
    faked[1, 2] = 0
    with pytest.raises(lbopt.ModelError, match="state 2, action 1.*sum to 0.*available="):
        MDP.from_mdptoolbox(faked, R, horizon=2)
    assert not MDP.from_mdptoolbox(faked, R, horizon=2, available=faked.any(axis=2).T).available[
        0, 2, 1
    ]
    with pytest.raises(lbopt.ModelError, match="lbopt.MDP itself"):
        MDP.from_mdptoolbox(P[:, :2], R, horizon=2)
    with pytest.raises(lbopt.ModelError, match=r"R has shape \(2, 3\)"):
        MDP.from_mdptoolbox(P[:2], R[:2], horizon=2)
    with pytest.raises(lbopt.ModelError, match="states or actions"):
        MDP.from_mdptoolbox(P, tuple(R), horizon=2)
    with pytest.raises(lbopt.ModelError, match="terminal reward"):
        MDP.from_mdptoolbox(mdptoolbox.mdp.FiniteHorizon(P, R, 1, 2, h=np.ones(3)))


@pytest.mark.filterwarnings("ignore:infinite horizon")
def test_quantecon_agrees_with_its_own_planner_in_both_forms():
    rewards, moves = R.copy(), P.copy()
    rewards[0, 1], moves[0, 1] = -np.inf, 0.7
    ddp = DiscreteDP(rewards, moves, 1.0)
    mdp = MDP.from_quantecon(ddp, horizon=3)
    np.testing.assert_allclose(mdp.optimal_values(), backward_induction(ddp, 3)[0][:3])
    assert not mdp.available[0, 0, 1] and not mdp.warnings
    state, action = RANDOM.permutation(np.argwhere(np.isfinite(rewards))).T
    for form in (np.asarray, sparse.csr_matrix):
        pairs = DiscreteDP(R[state, action], form(P[state, action]), 0.95, state, action)
        again = MDP.from_quantecon(pairs, horizon=3)
        assert again == mdp and "discount of 0.95 is unused" in again.warnings[0]


def test_quantecon_faults():
    repeated = SimpleNamespace(
        R=np.ones(3), Q=np.eye(2)[[0, 1, 1]], s_indices=[0, 1, 1], a_indices=[0, 0, 0]
    )
    with pytest.raises(lbopt.ModelError, match="state 1, action 0, the pair is listed more"):
        MDP.from_quantecon(repeated, horizon=2)
    with pytest.raises(lbopt.ModelError, match="state 0, action 0, the row of Q is zero.*-inf"):
        MDP.from_quantecon(DiscreteDP(R, 0 * P, 0.9), horizon=2)
    with pytest.raises(lbopt.ModelError, match="DiscreteDP"):
        MDP.from_quantecon(P, horizon=2)


def test_rlberry_terminal_states_keep_their_reward():
    env = SimpleNamespace(
        P=np.eye(3)[[[1], [2], [2]]],
        R=np.array([[0.0], [0.0], [1.0]]),
        initial_state_distribution=1,
        is_terminal=lambda state: state == 2,
    )
    mdp = MDP.from_rlberry(env, horizon=5)
    assert mdp.optimal_return() == 4 and "at_terminal" in mdp.warnings[0]
    assert MDP.from_rlberry(env, horizon=5, initial=0).optimal_return() == 3
    assert not MDP.from_rlberry(env, horizon=5, at_terminal="absorb").warnings
    assert MDP.from_rlberry(env, horizon=5, at_terminal="end").optimal_return() == 1
    with pytest.raises(lbopt.ModelError, match="FiniteMDP"):
        MDP.from_rlberry(gymnasium.make("CartPole-v1"), horizon=5)


def test_sparse_input_stays_sparse():
    count = 20_000
    step = sparse.eye_array(count, k=1) + sparse.eye_array(count, k=1 - count)
    state = np.arange(count)
    tracemalloc.start()
    try:
        mdp = MDP.from_mdptoolbox([step], [2 * step], horizon=3)
        ddp = SimpleNamespace(R=np.full(count, 2), Q=step, s_indices=state, a_indices=0 * state)
        assert mdp == MDP.from_quantecon(ddp, horizon=3) and mdp.optimal_return() == 6
        assert tracemalloc.get_traced_memory()[1] < count**2 / 10
    finally:
        tracemalloc.stop()
