"""Backward induction, ties and the optimal support."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import EPSILON, Array, frozen, over_actions
from lbopt.base.errors import ModelError
from lbopt.mdp.rounding import Sizes, arithmetic_noise, headroom, measure, relative_noise
from lbopt.mdp.tables import ModelTables

# Past this margin for rounding, the gaps are redone in extended precision. That takes several
# times as long, so a model with more than LARGE_MODEL products puts up with the wider margin.
TIGHT_MARGIN, LOOSE_MARGIN, LARGE_MODEL = 4e-10, 1e-5, 2_000_000
# Covers rounding in the sums and square roots of a certificate.
BASE_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False)
class Plan:
    """What the optimal policies of a model do, with gaps up to `tie_tol` read as ties."""

    values: Array  # (H, S); 0 where there is no action
    gaps: Array  # (H, S, A); 0 at ties and at unavailable actions
    visited: Array  # (H, S): some optimal policy reaches the node
    support: Array  # (H, S, A): O*, the optimal actions at visited nodes
    roots: Array  # (H, S, A): the other actions at visited nodes
    tie_tol: float
    win_tol: float  # a root that can beat V* by no more than this has no alternative
    largest_tie: float  # the largest gap at a visited node that was read as a tie
    noise: float  # gaps this small can come from float64 arithmetic alone
    rounding: float  # the relative margin that a bracket leaves for rounding


class Induction(NamedTuple):
    values: Array  # V*, (H, S)
    gaps: Array  # V* - Q*, (H, S, A); infinite for unavailable actions
    offsets: Array  # (H,): what was taken out of each stage's values before they were summed


def backward_induction(model: ModelTables, dtype: type = np.float64) -> Induction:
    """Gaps are differences of large values. If no episode ends early, the part that all states
    share cancels, so it is kept out of the sums and its rounding errors with it.
    """
    values, gaps = np.empty(model.shape[:2]), np.empty(model.shape)
    offsets: Array = np.zeros(model.horizon + 1, dtype)
    onward: Array = np.zeros(model.n_states, dtype)
    ones: Array = np.ones(model.n_states, dtype)
    rewards, available = model.rewards, model.available
    everywhere = available[0].all() if model.stationary_dynamics else available.all()
    endless = not any(model.endings(h).nnz for h in range(model.transitions.n_layers))
    with np.errstate(over="ignore", invalid="ignore"):
        for stage in reversed(range(model.horizon)):
            q = model.moves(stage) @ onward
            if dtype is not np.float64:
                # A stored row sums to 1 only as nearly as float64 can.
                totals = model.moves(stage) @ ones + model.endings(stage) @ ones
                q /= np.where(totals > 0, totals, 1)
            q = q.reshape(model.shape[1:])
            q += rewards[stage]
            if not everywhere:
                q[~available[stage]] = -np.inf
            best = over_actions(np.maximum, q)
            acting = slice(None) if everywhere else over_actions(np.logical_or, available[stage])
            onward = np.full_like(best, -offsets[stage + 1])
            onward[acting] = best[acting]
            gaps[stage] = np.repeat(onward, model.n_actions).reshape(q.shape) - q
            values[stage] = 0
            values[stage, acting] = best[acting] + offsets[stage + 1]
            if endless and len(whole := best[acting] + offsets[stage + 1]):
                offsets[stage] = np.clip(0, whole.min(), whole.max())
                onward -= offsets[stage] - offsets[stage + 1]
    if not np.isfinite(values).all():
        raise ModelError("The optimal values overflow. Rescale the rewards.")
    return Induction(values, gaps, offsets[:-1].astype(float))


def make_plan(model: ModelTables, tie_tol: float | None = None) -> Plan:
    if tie_tol is not None:
        tie_tol = checks.number("tie_tol", tie_tol, at_least=0)
    values, gaps, offsets = backward_induction(model)
    sizes = measure(model, values, gaps, offsets)
    if tie_tol is None:
        tie_tol = relative_noise(model) * sizes.scale
    plan = _read_ties(model, values, gaps, tie_tol, sizes, EPSILON)
    products = model.transitions.matrix.nnz * model.horizon // model.transitions.n_layers
    if plan.rounding > (TIGHT_MARGIN if products <= LARGE_MODEL else LOOSE_MARGIN):
        values, gaps, _ = backward_induction(model, np.longdouble)
        plan = _read_ties(model, values, gaps, tie_tol, sizes, float(np.finfo(np.longdouble).eps))
    return plan


def _read_ties(
    model: ModelTables, values: Array, gaps: Array, tie_tol: float, sizes: Sizes, epsilon: float
) -> Plan:
    tied = gaps <= tie_tol
    visited = sizes.visited if np.array_equal(tied, sizes.tied) else model.reached_by(tied)
    support, roots = tied, ~tied & model.available
    if not visited.all():
        support, roots = support & visited[:, :, None], roots & visited[:, :, None]
    amplification = 0.0
    for stage in range(model.horizon):  # A stage at a time stays in the processor's cache.
        summed = sizes.summed if isinstance(sizes.summed, float) else sizes.summed[stage]
        ratios = summed / np.where(roots[stage], gaps[stage], np.inf)
        amplification = max(amplification, ratios.max())
    rounded = tied & (gaps > 0)
    largest_tie = float(gaps[rounded & support].max(initial=0))
    gaps[rounded | ~model.available] = 0
    win_tol, headroom_error = headroom(model, tie_tol)
    return Plan(
        frozen(values),
        frozen(gaps),
        frozen(visited),
        frozen(support),
        frozen(roots),
        tie_tol,
        win_tol,
        largest_tie,
        arithmetic_noise(model) * sizes.scale,
        float(BASE_ROUNDING + 8 * model.horizon * epsilon * amplification + headroom_error),
    )


def tied_choices(model: ModelTables, plan: Plan, stage: int) -> Array:
    """(S, A): the optimal actions that lead elsewhere than their state's first one does."""
    distinct = np.zeros(model.shape[1:], dtype=bool)
    support = plan.support[stage]
    if stage == model.horizon - 1 or np.count_nonzero(support) == np.count_nonzero(
        plan.visited[stage]
    ):
        return distinct
    states, actions = np.nonzero(support)
    moves, base = model.moves(stage), states * model.n_actions
    own, first = moves[base + actions], moves[base + support.argmax(axis=1)[states]]
    excess = abs(own - first) - 8 * model.precision * (own + first)
    distinct[states, actions] = (excess > 0).sum(axis=1) > 0
    return distinct


def assumption_1_holds(model: ModelTables, plan: Plan) -> bool:
    """Whether all optimal policies have the same state distribution at every stage."""
    return not any(tied_choices(model, plan, stage).any() for stage in range(model.horizon))
