"""Where a bound's allocation, or a learner, explores."""

import math
from typing import Any

import numpy as np

import lbopt
from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.plot.canvas import Axes, axes, label_items
from lbopt.plot.heat import draw_cells, draw_map

QUANTITIES = {"visits": "suboptimal visits per log K", "regret": "regret per log K"}


def allocation(result: Any, *, quantity: str = "visits", ax: Axes = None) -> Axes:
    """Colour each stage and state by how much it is explored, per log K. Grey is zero.

    Args:
        result: A `LowerBound` with an allocation, or a `Simulation` of at least two episodes.
        quantity: "visits" to suboptimal actions, or the "regret" that they cost.
        ax: The matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.
    """
    values, mdp, ax = _by_node(result, quantity), result.mdp, axes(ax)
    draw_cells(ax, values.T, _label(result, quantity))
    label_items(ax.xaxis, mdp.horizon, None)
    label_items(ax.yaxis, mdp.n_states, mdp.state_names)
    ax.set(xlabel="stage", ylabel="state")
    return ax


def allocation_map(
    result: Any, *, quantity: str = "visits", stage: int | None = None, ax: Axes = None
) -> Axes:
    """Colour each cell of a grid world by how much it is explored, per log K. Grey is zero.

    Args:
        result: A `LowerBound` with an allocation, or a `Simulation` of at least two episodes.
            Its model needs a `grid_shape`.
        quantity: "visits" to suboptimal actions, or the "regret" that they cost.
        stage: The stage to draw, from 0. By default the sum over all stages.
        ax: The matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.
    """
    values, label = _by_node(result, quantity), _label(result, quantity)
    if stage is None:
        return draw_map(ax, result.mdp, values.sum(axis=0), label)
    if (stage := checks.integer("stage", stage, at_least=0)) >= len(values):
        raise OptionError(f"stage is {stage}. Give 0 to {len(values) - 1}.")
    return draw_map(ax, result.mdp, values[stage], f"{label}, stage {stage}")


def _label(result: Any, quantity: str) -> str:
    if isinstance(result, lbopt.LowerBound) and result.status != "optimal":
        return f"{QUANTITIES[quantity]}\n(upper side; the bracket is {result.width:.2g} wide)"
    return QUANTITIES[quantity]


def _by_node(result: Any, quantity: str) -> Array:
    """(H, S). Optimal actions are left out: they cost nothing, so no bound limits them."""
    checks.choice("quantity", quantity, list(QUANTITIES))
    if isinstance(result, lbopt.LowerBound):
        if result.allocation is None:
            raise OptionError(
                f"The bound has no allocation, as its upper side is infinite ({result.status}). "
                "Draw its bracket, or solve with more time or a smaller class of alternatives."
            )
        rates, gaps = result.allocation, result.gaps
    elif isinstance(result, lbopt.learners.Simulation) and result.episodes > 1:
        rates, gaps = result.mean_visits / math.log(result.episodes), result.mdp.gaps()
    else:
        raise OptionError(
            f"This {type(result).__name__} has no visits per log K. "
            "Give a LowerBound, or a Simulation of at least two episodes."
        )
    weights = gaps if quantity == "regret" else 1
    return (weights * np.where(gaps > 0, rates, 0)).sum(axis=2)
