"""Backward induction, ties and the optimal support."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import EPSILON, Array, frozen
from lbopt.base.errors import ModelError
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
    rewards, available = model.rewards, model.available
    everywhere = available[0].all() if model.stationary_dynamics else available.all()
    endless = not any(model.endings(h).nnz for h in range(model.transitions.n_layers))
    with np.errstate(over="ignore", invalid="ignore"):
        for stage in reversed(range(model.horizon)):
            q = (model.moves(stage) @ onward).reshape(model.shape[1:])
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
            if endless and len(totals := best[acting] + offsets[stage + 1]):
                offsets[stage] = np.clip(0, totals.min(), totals.max())
                onward -= offsets[stage] - offsets[stage + 1]
    if not np.isfinite(values).all():
        raise ModelError("The optimal values overflow. Rescale the rewards.")
    return Induction(values, gaps, offsets[:-1].astype(float))


def over_actions(operation: np.ufunc, array: Array) -> Array:
    """Reduce the last axis. NumPy's own reduction is many times slower on a short axis."""
    if array.shape[-1] > 16:
        return operation.reduce(array, axis=-1)
    total = array[..., 0].copy()
    for action in range(1, array.shape[-1]):
        operation(total, array[..., action], out=total)
    return total


def make_plan(model: ModelTables, tie_tol: float | None = None) -> Plan:
    if tie_tol is not None:
        tie_tol = checks.number("tie_tol", tie_tol, at_least=0)
    values, gaps, offsets = backward_induction(model)
    scale, tied, visited = _scale(model, values, gaps)
    noise = 16 * (model.horizon + 4) * EPSILON * scale
    if tie_tol is None:
        tie_tol = max(noise, 4 * model.precision * scale)
    summed = np.abs(np.where(visited, values - offsets[:, None], 0)).max()
    step = np.abs(np.diff(offsets, append=0)).max()
    error = 2 * model.horizon * EPSILON * (summed + step if step else scale)
    plan = _read_ties(model, values, gaps, tie_tol, noise, error, (tied, visited))
    products = model.transitions.matrix.nnz * model.horizon // model.transitions.n_layers
    if plan.rounding > (TIGHT_MARGIN if products <= LARGE_MODEL else LOOSE_MARGIN):
        values, gaps, _ = backward_induction(model, np.longdouble)
        error *= float(np.finfo(np.longdouble).eps) / EPSILON
        plan = _read_ties(model, values, gaps, tie_tol, noise, error, (tied, visited))
    return plan


def _scale(model: ModelTables, values: Array, gaps: Array) -> tuple[float, Array, Array]:
    """The size of the numbers that optimal policies add up, and the ties and nodes that gave it.

    Penalties that no optimal policy meets do not count, however large they are.
    """
    slack = max(16 * (model.horizon + 4) * EPSILON, 4 * model.precision)
    tied = gaps == 0
    while True:
        visited = model.reached_by(tied)
        scale = np.abs(values[visited]).max(initial=0)
        if max(map(abs, _reward_range(model))) > scale:
            scale = np.abs(model.rewards[tied & visited[:, :, None]]).max(initial=scale)
        wider = gaps <= slack * scale
        if np.count_nonzero(wider) <= np.count_nonzero(tied):
            return float(scale), tied, visited
        tied = wider


def _reward_range(model: ModelTables) -> tuple[float, float]:
    rewards = model.rewards[:1] if model.stationary else model.rewards
    return rewards.min(), rewards.max()


def _read_ties(
    model: ModelTables,
    values: Array,
    gaps: Array,
    tie_tol: float,
    noise: float,
    error: float,
    known: tuple[Array, Array],
) -> Plan:
    tied = gaps <= tie_tol
    visited = known[1] if np.array_equal(tied, known[0]) else model.reached_by(tied)
    support, roots = tied, ~tied & model.available
    if not visited.all():
        support, roots = support & visited[:, :, None], roots & visited[:, :, None]
    least_gap = float(np.where(roots, gaps, np.inf).min())
    rounded = tied & (gaps > 0)
    largest_tie = float(gaps[rounded & support].max(initial=0))
    gaps[rounded | ~model.available] = 0
    return Plan(
        frozen(values),
        frozen(gaps),
        frozen(visited),
        frozen(support),
        frozen(roots),
        tie_tol,
        largest_tie,
        noise,
        float(BASE_ROUNDING + 4 * error / least_gap),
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
