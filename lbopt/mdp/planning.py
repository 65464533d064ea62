"""Backward induction, ties and the optimal support."""

from dataclasses import dataclass

import numpy as np

from lbopt.base import checks
from lbopt.base.arrays import EPSILON, Array, frozen
from lbopt.base.errors import ModelError
from lbopt.mdp.tables import ModelTables

# Below this ratio of least root gap to rounding error, gaps are redone in extended precision.
TRUSTED_GAP_RATIO = 1e10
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


def backward_induction(model: ModelTables, dtype: type = np.float64) -> tuple[Array, Array]:
    """V* as (H, S) and Q* as (H, S, A), with -inf for unavailable actions."""
    values: Array = np.zeros((model.horizon + 1, model.n_states), dtype)
    q_values: Array = np.empty(model.shape, dtype)
    rewards, available = model.rewards, model.available
    everywhere = available[0].all() if model.stationary_dynamics else available.all()
    with np.errstate(over="ignore", invalid="ignore"):
        for stage in reversed(range(model.horizon)):
            q = q_values[stage]
            np.add(rewards[stage], (model.moves(stage) @ values[stage + 1]).reshape(q.shape), out=q)
            if everywhere:
                values[stage] = over_actions(np.maximum, q)
            else:
                q[~available[stage]] = -np.inf
                best = over_actions(np.maximum, q)
                values[stage] = np.where(over_actions(np.logical_or, available[stage]), best, 0)
    if not np.isfinite(values).all():
        raise ModelError("The optimal values overflow. Rescale the rewards.")
    return values[:-1], q_values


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
    values, gaps = _values_and_gaps(model, np.float64)
    scale, tied, visited = _scale(model, values, gaps)
    noise = 16 * (model.horizon + 4) * EPSILON * scale
    if tie_tol is None:
        tie_tol = max(noise, 4 * model.precision * scale)
    error = 2 * model.horizon * EPSILON * scale
    plan = _read_ties(model, values, gaps, tie_tol, noise, error, (tied, visited))
    if plan.rounding > BASE_ROUNDING + 4 / TRUSTED_GAP_RATIO:
        values, gaps = _values_and_gaps(model, np.longdouble)
        error *= float(np.finfo(np.longdouble).eps) / EPSILON
        plan = _read_ties(model, values, gaps, tie_tol, noise, error, (tied, visited))
    return plan


def _values_and_gaps(model: ModelTables, dtype: type) -> tuple[Array, Array]:
    values, q_values = backward_induction(model, dtype)
    gaps = np.subtract(values[:, :, None], q_values, out=q_values)
    return values.astype(np.float64, copy=False), gaps.astype(np.float64, copy=False)


def _scale(model: ModelTables, values: Array, gaps: Array) -> tuple[float, Array, Array]:
    """The size of the numbers that optimal policies add up, and the ties and nodes that gave it.

    Penalties that no optimal policy meets do not count, however large they are.
    """
    slack = max(16 * (model.horizon + 4) * EPSILON, 4 * model.precision)
    tied = gaps == 0
    while True:
        visited = model.reached_by(tied)
        rewards = model.rewards[tied & visited[:, :, None]]
        scale = max(np.abs(values[visited]).max(initial=0), np.abs(rewards).max(initial=0))
        wider = gaps <= slack * scale
        if np.count_nonzero(wider) <= np.count_nonzero(tied):
            return float(scale), tied, visited
        tied = wider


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
    at_visited = np.repeat(visited, model.n_actions).reshape(model.shape)
    support, positive = tied & at_visited, ~tied & model.available
    roots = positive & at_visited
    largest_tie = float(gaps[support].max(initial=0))
    least_gap = float(np.where(roots, gaps, np.inf).min())
    return Plan(
        frozen(values),
        frozen(np.where(positive, gaps, 0.0)),
        frozen(visited),
        frozen(support),
        frozen(roots),
        tie_tol,
        largest_tie,
        noise,
        BASE_ROUNDING + 4 * error / least_gap,
    )


def tied_choices(model: ModelTables, plan: Plan, stage: int) -> Array:
    """(S, A): the optimal actions that lead elsewhere than their state's first one does."""
    distinct = np.zeros(model.shape[1:], dtype=bool)
    support = plan.support[stage]
    if stage == model.horizon - 1 or np.count_nonzero(support) == plan.visited[stage].sum():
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
