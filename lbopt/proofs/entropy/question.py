"""What is asked in the expected-visits problem, and what a given policy scores on it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, rel_entr

from lbopt.base import checks
from lbopt.base.arrays import EPSILON, Array, frozen
from lbopt.base.errors import OptionError
from lbopt.mdp.inputs import SUM_TOLERANCE, numeric, state_index
from lbopt.mdp.model import MDP
from lbopt.proofs.entropy import chains, components
from lbopt.proofs.entropy.constraints import Constraint
from lbopt.proofs.entropy.memory import as_markov
from lbopt.proofs.entropy.process import Process, process_of

FINITE, DISCOUNTED, LONG_RUN = SETTINGS = ("finite", "discounted", "long-run")
OBJECTIVES = ("states", "state-actions", "kl")
# A policy may miss a limit by this much, relative to the constraint's largest weight. The upper
# side covers such policies too.
FEASIBILITY = 1e-9
# Leaves room to recheck a result on a machine without extended precision.
PORTABLE_ERROR = 2e-12


class Row(NamedTuple):
    """One side of a constraint, as sum(weights * occupancy) >= 0 with weights in [-1, 1]."""

    weights: Array
    constraint: Constraint
    limit: float
    scale: float  # the quantity is limit + scale * slack, so this is negative for a cap


class Score(NamedTuple):
    """A policy's objective, which lies within `error` of `value`."""

    value: float
    error: float
    occupancy: Array  # (T, nodes, A), adding up to 1
    slacks: Array
    slack_error: float

    @property
    def excess(self) -> float:
        """How far the policy is past a limit, if that is more than rounding."""
        worst = -float(self.slacks.min(initial=0))
        return worst if worst > 64 * EPSILON else 0.0

    @property
    def feasible(self) -> bool:
        return bool((self.slacks - self.slack_error >= -FEASIBILITY).all())


@dataclass(frozen=True, eq=False)
class Question:
    """Maximise -Σ d log(d / prior), where d adds up the occupancy within each cell."""

    mdp: MDP
    setting: str
    discount: float
    whole: Process
    process: Process  # without the actions that make the objective -inf
    counted: Array  # (nodes, A): the pairs that can have a share of the time
    keys: Array  # (nodes, A): equal for the pairs that the objective does not tell apart
    cell: Array  # (nodes, A): the keys of counted pairs, numbered from 0; -1 elsewhere
    target: Array | None
    log_prior: Array  # (cells,)
    rows: list[Row]

    def cell_shares(self, pair_shares: Array) -> Array:
        return np.bincount(self.cell.ravel() + 1, pair_shares.ravel(), len(self.log_prior) + 1)[1:]

    def objective(self, pair_shares: Array) -> float:
        if pair_shares[~self.counted].any():
            return -math.inf
        shares = self.cell_shares(pair_shares)
        return float(entr(shares).sum() + shares @ self.log_prior)

    def slacks(self, occupancy: Array) -> Array:
        return np.array([(row.weights * occupancy).sum() for row in self.rows])

    def constraint_values(self, slacks: Array) -> tuple[float, ...]:
        """Each constraint's quantity in the user's units."""
        pairs = zip(self.rows, slacks.tolist(), strict=True)
        # A constraint with two limits has two rows, of which the cap is read.
        return tuple(
            row.limit + row.scale * slack
            for row, slack in pairs
            if row.scale < 0 or row.constraint.at_most is None
        )

    def priced(self, multipliers: Array) -> Array:
        """(1 or T, nodes, A): the reward that the multipliers put on each triple."""
        total = np.zeros((1, *self.cell.shape))
        for multiplier, row in zip(multipliers, self.rows, strict=True):
            total = total + multiplier * row.weights
        return total

    def score(self, policy: Any) -> Score:
        occupancy, error = occupancy_of(self.whole, policy, self.setting, self.discount)
        # Entropy's modulus of continuity in the L1 norm, and the prior's slope.
        slope = math.log(len(self.log_prior) / error) + 1 + np.abs(self.log_prior).max()
        spread = error * slope if error < 0.25 else math.inf
        value = self.objective(occupancy.sum(axis=0))
        return Score(value, float(spread), occupancy, self.slacks(occupancy), error)


def occupancy_of(
    process: Process, policy: Any, setting: str, discount: float
) -> tuple[Array, float]:
    """The (T, nodes, A) shares of time under a policy, and a bound on their L1 error."""
    lifted, rules = as_markov(process, policy)
    if setting == FINITE:
        terms = max(np.bincount(layer.indices, minlength=1).max() for layer in lifted.layers)
        shares = lifted.occupancy(rules)
        error = EPSILON * process.horizon * (terms + process.n_actions + 2) / 2
    else:
        chain = lifted.chain(rules[0])
        if setting == DISCOUNTED:
            mass, error = chains.discounted_distribution(chain, lifted.initial, discount)
        else:
            mass, error = chains.limit_distribution(chain, lifted.initial)
        shares, error = mass[:, None] * rules, error + PORTABLE_ERROR
    if lifted is not process:
        if lifted.n_actions == process.n_actions:
            raise OptionError("This needs a stationary, time-dependent or two-mode policy.")
        shares = shares.reshape(-1, 2, process.n_states, 2, process.n_actions).sum(axis=(1, 3))
    return shares, float(error)


def early_value(question: Question, policy: Any, steps: int) -> float:
    """The objective of an endless process over its first steps only."""
    lifted, rules = as_markov(question.whole, policy)
    arrivals, mass = lifted.chain(rules[0]).T.tocsr(), lifted.initial / steps
    total, (nodes, actions) = np.zeros(len(mass)), question.cell.shape
    for _ in range(steps):
        total, mass = total + mass, arrivals @ mass
    modes = len(mass) // nodes
    pairs = (total[:, None] * rules[0]).reshape(modes, nodes, modes, actions).sum(axis=(0, 2))
    shares = np.bincount(question.keys.ravel(), pairs.ravel())
    if question.target is None:
        return float(entr(shares).sum())
    return -float(rel_entr(shares, question.target).sum())


def read_setting(setting: Any, discount: Any) -> tuple[str, float | None]:
    setting = checks.choice("setting", setting, SETTINGS)
    if setting == DISCOUNTED:
        return setting, checks.number("discount", discount, above=0, below=1)
    if discount is not None:
        raise OptionError(
            f'discount is {discount!r}, and setting is "{setting}". '
            'Pass setting="discounted", or drop the discount.'
        )
    return setting, None


def read_options(
    mdp: MDP, setting: Any, discount: Any, objective: Any, target: Any, constraints: Any
) -> dict[str, Any]:
    """The options that define the problem, checked and as plain data."""
    setting, discount = read_setting(setting, discount)
    objective = checks.choice("objective", objective, OBJECTIVES)
    if (objective == "kl") != (target is not None):
        raise OptionError('objective="kl" and target= go together. Give both or neither.')
    if constraints is None or isinstance(constraints, Constraint):
        constraints = () if constraints is None else (constraints,)
    if not isinstance(constraints, list | tuple) or not all(
        isinstance(constraint, Constraint) for constraint in constraints
    ):
        raise OptionError(
            f"constraints is {constraints!r}. Give a list of ReturnConstraint, StateConstraint "
            "or LinearConstraint objects from lbopt.entropy."
        )
    return {
        "setting": setting,
        "discount": discount,
        "objective": objective,
        "target": None if target is None else _read_target(mdp, target),
        "constraints": tuple(constraints),
    }


def _read_target(mdp: MDP, target: Any) -> Array:
    if isinstance(target, dict) and target:
        states = [state_index("target", state, mdp.names, mdp.n_states) for state in target]
        target = np.bincount(states, numeric("target", [*target.values()]), mdp.n_states)
    weights = np.array(numeric("target", target), dtype=np.float64)
    if weights.shape != (mdp.n_states,):
        raise OptionError(f"target has shape {weights.shape}. Give {mdp.n_states} probabilities.")
    if not (weights >= 0).all() or not abs(weights.sum() - 1) <= SUM_TOLERANCE:
        raise OptionError(
            f"target sums to {weights.sum():.9g}, and its least entry is {weights.min():.9g}. "
            "Give probabilities that sum to 1."
        )
    return frozen(weights)


def pose(mdp: MDP, options: dict[str, Any]) -> Question:
    keys = ("setting", "discount", "objective", "target", "constraints")
    setting, discount, objective, target, constraints = read_options(
        mdp, *(options[key] for key in keys)
    ).values()
    whole = process_of(mdp, endless=setting != FINITE)
    prior = np.ones(whole.n_states) if target is None else (target / target.sum())[whole.label]
    process, counted = _finite_objective(whole, setting, prior == 0)
    if not process.available[0, process.initial > 0].any(axis=1).all():
        raise OptionError(
            "Every policy spends time in a state where the target is 0, so the KL divergence is "
            "infinite. Give those states a small positive probability."
        )
    key = np.broadcast_to(whole.label[:, None], counted.shape)
    if objective == "state-actions":
        # An ended episode plays no action, which counts as one more pair of its state.
        action = np.where(whole.ended[:, None], whole.n_actions, np.arange(whole.n_actions))
        key = key * (whole.n_actions + 1) + action
    _, first, number = np.unique(key[counted], return_index=True, return_inverse=True)
    cell = np.full(counted.shape, -1)
    cell[counted] = number
    log_prior = np.log(prior[np.nonzero(counted)[0][first]])
    steps = whole.horizon if discount is None else 1 / (1 - discount)
    rows = [row for item in constraints for row in _rows(item, mdp, process, counted, steps)]
    discount = discount or 1.0
    return Question(
        mdp, setting, discount, whole, process, counted, key, cell, target, log_prior, rows
    )


def _finite_objective(whole: Process, setting: str, barred: Array) -> tuple[Process, Array]:
    """The process of the policies that spend no share of time in `barred`, and its pairs."""
    if setting != LONG_RUN:
        process = components.avoiding(whole, barred) if barred.any() else whole
        return process, np.any(process.playable, axis=0)
    lasting, _ = components.end_components(whole, whole.playable[0] & ~barred[:, None])
    process = components.surely_reaching(whole, np.any(lasting, axis=1)) if barred.any() else whole
    return process, lasting & process.playable[0]


def _rows(item: Constraint, mdp: MDP, process: Process, counted: Array, steps: float) -> list[Row]:
    coefficients, rows = item.coefficients(mdp, process, steps), []
    for sign, limit in ((1, item.at_least), (-1, item.at_most)):
        if limit is not None:
            # The shares add up to 1, so the limit can move into the weights.
            weights = np.where(counted, coefficients - limit, 0.0)
            # Weights that differ from the limit by rounding alone must not be magnified.
            scale = sign * (max(float(np.abs(weights).max()), 1e-4 * abs(limit)) or 1.0)
            rows.append(Row(weights / scale, item, limit, scale))
    return rows
