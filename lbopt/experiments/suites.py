"""The models of a benchmark: named instances only, so that it runs on a plain install."""

from lbopt import instances
from lbopt.instances import binary_tree as tree
from lbopt.instances import garnet
from lbopt.instances import grid_world as grid
from lbopt.mdp.model import MDP
from lbopt.mdp.rewards import Bernoulli


def standard_suite(program: str) -> dict[str, MDP]:
    if program == "entropy":
        return {
            "three-state": instances.three_state(),
            "river-swim-6": instances.river_swim(states=6, horizon=20),
            "garnet-20": garnet(states=20, actions=3, horizon=10),
            **{f"grid-{size}": grid(size=size) for size in (4, 7, 10)},
        }
    return {
        "tree-4": tree(depth=4, actions=3, epsilon=1e-5, kappa=0.5),
        "tree-10": tree(depth=10, actions=4),
        "deep-sea-20": instances.deep_sea(size=20),
        "grid-5-plain": grid(size=5, horizon=12, slip=0),
        "grid-6": grid(size=6, horizon=16),
        "garnet-6": garnet(states=6, actions=2, horizon=4),
        "garnet-20": garnet(states=20, actions=3, horizon=10),
        "garnet-40": garnet(states=40, actions=3, horizon=10, branching=3),
        "four-rooms": instances.four_rooms(),
        "puddles": instances.puddles(),
        "machine": instances.machine(),
        "inventory": instances.inventory(),
    }


def back_end_suite(program: str) -> dict[str, MDP]:
    """Models whose complete programs compile, with numbers of very different sizes."""
    if program == "entropy":
        return {
            "three-state": instances.three_state(),
            "river-swim-6": instances.river_swim(states=6, horizon=20),
            "garnet-20": garnet(states=20, actions=3, horizon=10),
            "grid-7": grid(size=7),
        }
    coins = {"reward_family": Bernoulli()}
    return {
        "tree-3": tree(),
        "tree-4-gap-1e-3": tree(depth=4, actions=3, epsilon=1e-3),
        "tree-4-gap-1e-5": tree(depth=4, actions=3, epsilon=1e-5),
        "tree-8": tree(depth=8),
        "deep-sea-8": instances.deep_sea(size=8),
        "river-swim-4": instances.river_swim(states=4, horizon=6),
        "garnet-6": garnet(states=6, actions=2, horizon=4),
        "bernoulli-arms-gap-1e-3": instances.bandit([0.5, 0.499, 0.4, 0.1], **coins),
        "bernoulli-tree-4": tree(depth=4).replace(**coins),
        "bernoulli-garnet-6": garnet(states=6, actions=2, horizon=4).replace(**coins),
    }
