"""A learner's visits beside the allocation of the lower bound."""

import math
from typing import Any

import numpy as np

import lbopt
from lbopt.base.errors import OptionError
from lbopt.plot.canvas import Axes, axes, legend, say

# Fewer visits than this in a whole run are a solver's rounding, and need no log scale.
NEGLIGIBLE_VISITS = 0.1


def exploration(diagnosis: Any, *, ax: Axes = None) -> Axes:
    """A learner's visits per log K against the bound's allocation, a dot per suboptimal triple.

    Args:
        diagnosis: A result of `lbopt.learners.diagnose`, whose bound has an allocation.
        ax: The matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.
    """
    if not isinstance(diagnosis, lbopt.learners.Diagnosis):
        raise OptionError(
            f"Expected a result of lbopt.learners.diagnose, not {type(diagnosis).__name__}."
        )
    bound = diagnosis.bound
    if bound.allocation is None:
        raise OptionError(f"The bound has no allocation ({bound.status}). Draw the regret instead.")
    ax, costly = axes(ax), bound.gaps > 0
    asked, played = bound.allocation[costly], diagnosis.visit_rates[costly]
    ax.set(xlabel="allocation of the bound", ylabel="learner's visits per log K")
    both = np.concatenate([asked, played])
    if not both.any():
        say(ax, "Neither plays a suboptimal action.")
        return ax
    least = max(both[both > 0].min(), NEGLIGIBLE_VISITS / math.log(diagnosis.simulation.episodes))
    linear, top = 10 ** math.floor(math.log10(least)), 3 * max(both.max(), least)
    groups = {"more than allocated": played > asked, "less than allocated": played < asked}
    groups["as allocated"] = (played == asked) & (played > 0)
    for (label, chosen), marker in zip(groups.items(), "^vo", strict=True):
        if chosen.any():
            ax.scatter(asked[chosen], played[chosen], marker=marker, alpha=0.7, lw=0, label=label)
    ax.plot([0, top], [0, top], "--", color="black", lw=1)
    ax.set_xscale("symlog", linthresh=linear, linscale=0.7)
    ax.set_yscale("symlog", linthresh=linear, linscale=0.7)
    for limit, values in ((ax.set_xlim, asked), (ax.set_ylim, played)):
        lowest = values[asked + played > 0].min()
        limit(lowest / 2 if lowest > linear else -linear / 2, top)
    legend(ax)
    return ax
