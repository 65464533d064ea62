"""The reward family of a description, and the rewards of its entries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.formats.assembly import by_triple, shown
from lbopt.formats.description.fields import Fields, to_name, to_probability
from lbopt.formats.numbers import to_number
from lbopt.mdp.inputs import check_size
from lbopt.mdp.rewards import Bernoulli, Bounded, Gaussian, RewardFamily

PARAMETERS = {"gaussian": ("sigma",), "bernoulli": (), "bounded": ("low", "high")}
ENTRY_PARAMETERS = {"sigma": "gaussian", "atoms": "bounded", "weights": "bounded"}

# For a mask of the entries that give some value: which of them applies to each triple.
Owners = Callable[[list[bool]], Array]


def read_rewards(top: Fields, entries: list[Fields], owners: Owners) -> dict[str, Any]:
    name, parameters = _family(top)
    for entry in entries:
        for key, owner in ENTRY_PARAMETERS.items():
            if key in entry and owner != name:
                problem = f"{key} is for {owner} rewards, not {name} ones"
                raise entry.fault(key, problem, "Remove it, or change reward_family")
    draws = [_atoms(entry) for entry in entries]
    means = [entry.optional("reward", to_number) for entry in entries]
    for index, (atoms, weights) in enumerate(draws):
        if atoms and means[index] is None:
            means[index] = float(np.clip(np.dot(atoms, weights), min(atoms), max(atoms)))
    rewards = _spread(means, 0.0, owners)
    family: RewardFamily = Bernoulli()
    if name == "gaussian":
        sigma = parameters.get("sigma", 1.0)
        sigmas = _spread([entry.optional("sigma", to_number) for entry in entries], sigma, owners)
        family = Gaussian(sigma if sigmas is None else sigmas)
    elif name == "bounded":
        family = _bounded(Bounded(**parameters), draws, rewards, owners)
    return {"R": rewards, "reward_family": family}


def _family(top: Fields) -> tuple[str, dict[str, float]]:
    node = top.node.get("reward_family", "gaussian")
    node = node if isinstance(node, dict) else {"name": node}
    name = (to_name(node.get("name")) or "").lower()
    if name not in PARAMETERS:
        problem = f"the name of reward_family is {shown(node.get('name'))}"
        raise top.fault("reward_family", problem, f"Choose one of: {', '.join(PARAMETERS)}")
    fields = Fields(node, "reward_family", ("name", *PARAMETERS[name]))
    return name, {key: fields.one(key, to_number) for key in PARAMETERS[name] if key in fields}


def _atoms(entry: Fields) -> tuple[list[float], list[float]]:
    atoms, weights = entry.several("atoms", to_number), entry.several("weights", to_probability)
    if len(atoms) != len(weights):
        problem = f"there are {len(atoms)} atoms and {len(weights)} weights"
        raise entry.fault("atoms", problem, "Give one weight for each atom")
    return atoms, weights


def _spread(values: list[float | None], default: float, owners: Owners) -> Array | None:
    given = [value is not None for value in values]
    return by_triple(owners(given), np.array(values, dtype=float), default) if any(given) else None


def _bounded(
    family: Bounded, draws: list[tuple[list[float], list[float]]], rewards: Any, owners: Owners
) -> Bounded:
    count = max(len(atoms) for atoms, _ in draws)
    if not count:
        return family
    owner = owners([bool(atoms) for atoms, _ in draws])
    owner = np.broadcast_to(owner, np.broadcast_shapes(owner.shape, rewards.shape))
    check_size(1, 1, 1, max(owner.size, len(draws)) * count)
    listed = np.stack([np.full((len(draws), count), fill) for fill in (family.low, 0.0)])
    for index, draw in enumerate(draws):
        listed[:, index, : len(draw[0])] = draw
    atoms, weights = by_triple(owner, listed[0], family.low), by_triple(owner, listed[1], 0.0)
    # A reward with no atoms of its own is a point mass at its mean.
    bare = (owner < 0).reshape(atoms.shape[:-1])
    atoms[bare, 0], weights[bare, 0] = np.broadcast_to(rewards, bare.shape)[bare], 1.0
    return Bounded(low=family.low, high=family.high, atoms=atoms, weights=weights)
