"""Learners beside the lower bound."""

import math
import warnings
from typing import Any

import numpy as np

import lbopt
from lbopt.base.bracket import round_down
from lbopt.base.errors import OptionError
from lbopt.plot.canvas import LOG_RATIO, Axes, axes, labelled, legend, literal, say

SLOPE_POINTS = 200  # enough for the bound's line to look smooth on a log scale
# Fewer visits than this in a whole run are a solver's rounding, and need no log scale.
NEGLIGIBLE_VISITS = 0.1


def regret(runs: Any, *, bound: Any = None, confidence: float = 0.95, ax: Axes = None) -> Axes:
    """Mean regret against log K, with a confidence band for the mean and the bound's slope.

    Args:
        runs: A `Simulation`, a list of them, or a dict by label.
        bound: A `LowerBound` on the regret in their model. If it does not cover a learner, the
            legend says so and a warning gives the reason.
        confidence: The level of the band at each checkpoint, as in `Simulation.interval`.
        ax: The matplotlib axes to draw on. By default those of a new figure.

    Returns:
        The axes.
    """
    from lbopt.learners.coverage import coverage_warnings, require_simulation, structure_warnings

    curves = []
    for label, run in labelled("runs", runs):
        band, label = require_simulation(run).interval(confidence=confidence), label or run.learner
        if run.runs > 1:
            label += f", {run.runs:,} runs, {100 * confidence:g}% band"
        notes = [] if bound is None else coverage_warnings(run, bound)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        curves.append((run, band, label + " (not covered by the bound)" * bool(notes)))
    for note in [] if bound is None else structure_warnings(bound):
        warnings.warn(note, stacklevel=2)
    ax = axes(ax)
    for run, band, label in curves:
        marker = "o" if len(run.checkpoints) == 1 else ""
        (line,) = ax.plot(run.checkpoints, run.mean_regret, marker=marker, label=literal(label))
        if run.runs > 1 and marker:  # A band over one checkpoint would have no width.
            ax.vlines(run.checkpoints, *band, color=line.get_color(), alpha=0.25, lw=6)
        elif run.runs > 1:
            ax.fill_between(run.checkpoints, *band, color=line.get_color(), alpha=0.25, lw=0)
    ends = [run.mean_regret[-1] for run, *_ in curves]
    if bound is not None:
        ends.append(_draw_slope(ax, bound, max(run.episodes for run, *_ in curves)))
    ax.set(xscale="log", xlabel="episodes K", ylabel="cumulative regret")
    ends = [end for end in ends if 0 < end < math.inf]
    if ends and max(ends) > LOG_RATIO * min(ends):
        ax.set_yscale("log", nonpositive="clip")
        first = min(run.mean_regret[run.mean_regret > 0].min(initial=np.inf) for run, *_ in curves)
        ax.set_ylim(bottom=min(first, *ends) / 2)
    legend(ax)
    return ax


def _draw_slope(ax: Axes, bound: Any, episodes: int) -> float:
    """Draw lower * log K, and return its last value."""
    name = "lower bound" + " without dynamics" * (not bound.options.dynamics_constraint)
    if math.isinf(bound.lower):
        ax.plot([], [], " ", label=f"asymptotic {name}: infinite")
        return math.inf
    at = np.geomspace(min(2, episodes), episodes, SLOPE_POINTS)
    label = f"asymptotic {name}, {round_down(bound.lower, 6)} log K"
    ax.plot(at, bound.lower * np.log(at), "--", color="black", label=label)
    return bound.lower * math.log(episodes)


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
