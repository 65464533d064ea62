"""Named families of models."""

from collections.abc import Callable

from lbopt.instances.bandits import bandit, m_sets
from lbopt.instances.chains import deep_sea, river_swim
from lbopt.instances.explorers import fork, hub_loop, loop_or_absorb, stay_or_leave, three_state
from lbopt.instances.garnets import garnet
from lbopt.instances.grids import grid_world
from lbopt.instances.trees import binary_tree
from lbopt.mdp.model import MDP

NAMED: dict[str, Callable[..., MDP]] = {
    "bandit": bandit,
    "binary_tree": binary_tree,
    "deep_sea": deep_sea,
    "fork": fork,
    "garnet": garnet,
    "grid_world": grid_world,
    "hub_loop": hub_loop,
    "loop_or_absorb": loop_or_absorb,
    "m_sets": m_sets,
    "river_swim": river_swim,
    "stay_or_leave": stay_or_leave,
    "three_state": three_state,
}

__all__ = [
    "bandit",
    "binary_tree",
    "deep_sea",
    "fork",
    "garnet",
    "grid_world",
    "hub_loop",
    "loop_or_absorb",
    "m_sets",
    "river_swim",
    "stay_or_leave",
    "three_state",
]
