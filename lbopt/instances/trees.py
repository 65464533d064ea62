"""Figure 1 of Tirinzoni, Pirotta and Lazaric."""

import numpy as np

from lbopt.base import checks
from lbopt.mdp.inputs import check_size
from lbopt.mdp.model import MDP
from lbopt.mdp.transitions import Transitions


def binary_tree(
    *, depth: int = 3, actions: int = 2, epsilon: float = 0.1, kappa: float = 0.0
) -> MDP:
    """A tree of 2^depth - 1 states, with two actions inside and `actions` at the leaves.

    The first action of the leftmost leaf pays `epsilon`, and the last action of the rightmost
    leaf pays `kappa`. The horizon is the depth.
    """
    depth = checks.integer("depth", depth)
    actions = checks.integer("actions", actions, at_least=2)
    states = 2 ** min(depth, 62) - 1
    check_size(depth, states, actions)
    is_leaf = np.arange(states) >= states // 2
    available = is_leaf[:, None] | (np.arange(actions) < 2)
    state, action = np.nonzero(available)
    table = Transitions.from_entries(
        state=state,
        action=action,
        successor=np.where(is_leaf[state], state, 2 * state + 1 + action),
        probability=1.0,
        n_states=states,
        n_actions=actions,
    )
    rewards = np.zeros((states, actions))
    rewards[states // 2, 0] = checks.number("epsilon", epsilon)
    rewards[-1, -1] = checks.number("kappa", kappa)
    return MDP(table, rewards, horizon=depth, available=available)
