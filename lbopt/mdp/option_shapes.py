"""Whether a cost, limits and a structure have the shapes that a model needs."""

import math
from collections.abc import Mapping
from typing import Any

from lbopt.base.errors import ModelError
from lbopt.mdp.modelling import Linear, Lipschitz, Polyhedral, VisitLimit, require_non_negative

Shape = tuple[int, int, int]


def check_shape(name: str, found: tuple[int, ...], shape: Shape) -> None:
    """The array's name ends in cost, weights, features, distances or G, which says what it is."""
    horizon, states, actions = shape
    if name.endswith("distances"):
        fits, wanted = found == (states * actions,) * 2, f"(S·A, S·A) = {(states * actions,) * 2}"
    elif name.endswith("G"):
        fits = found[1:] == (math.prod(shape),)
        wanted = f"H·S·A = {math.prod(shape):,} columns, for the horizon {horizon}"
    else:
        axes, last = (found[:-1], ", d") if name.endswith("features") else (found, "")
        if axes[1:] == shape[1:] and axes[0] != horizon:
            raise ModelError(
                f"{name} is for {axes[0]} stages, and the horizon is {horizon}. "
                f"Make them agree, or give (S, A{last}), which fits any horizon."
            )
        fits = axes in (shape, shape[1:])
        wanted = (
            f"(S, A{last}) = ({states}, {actions}{last}) or "
            f"(H, S, A{last}) = ({horizon}, {states}, {actions}{last})"
        )
    if not fits:
        raise ModelError(f"{name} has shape {found}. Give {wanted}.")


def fitted(options: Mapping[str, Any], shape: Shape) -> Mapping[str, Any]:
    """A model's own options, once they are seen to fit it."""
    if "cost" in options:
        check_shape("bound_options: cost", options["cost"].shape, shape)
        require_non_negative("cost", options["cost"])
    for index, limit in enumerate(options.get("constraints", ())):
        name = f"bound_options: constraints[{index}]"
        if not isinstance(limit, VisitLimit):
            raise ModelError(f"{name} is from an extended program. Give an lbopt.VisitLimit.")
        check_shape(f"{name}.weights", limit.weights.shape, shape)
    for kind, name in ((Linear, "features"), (Lipschitz, "distances"), (Polyhedral, "G")):
        if isinstance(structure := options.get("structure"), kind):
            check_shape(f"bound_options: {name}", getattr(structure, name).shape, shape)
    return options
