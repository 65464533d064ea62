"""Named families of models."""

from collections.abc import Callable

from lbopt.instances.bandits import bandit, m_sets
from lbopt.instances.chains import deep_sea, river_swim
from lbopt.instances.garnets import garnet
from lbopt.instances.grids import grid_world
from lbopt.instances.trees import binary_tree
from lbopt.mdp.model import MDP

NAMED: dict[str, Callable[..., MDP]] = {
    "bandit": bandit,
    "binary_tree": binary_tree,
    "deep_sea": deep_sea,
    "garnet": garnet,
    "grid_world": grid_world,
    "m_sets": m_sets,
    "river_swim": river_swim,
}

__all__ = ["bandit", "binary_tree", "deep_sea", "garnet", "grid_world", "m_sets", "river_swim"]
