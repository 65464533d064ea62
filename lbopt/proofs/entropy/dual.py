"""Upper bounds on the expected-visits objective.

For any reward r on cells and any distribution d, -Σ d log(d / q) <= <d, r> + log Σ q exp(-r).
Multipliers add the constraints' slacks to the reward, and planning bounds what a policy earns.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from lbopt.base.arrays import EPSILON, Array
from lbopt.proofs.entropy.polytope import Polytope
from lbopt.proofs.entropy.process import Process
from lbopt.proofs.entropy.question import FEASIBILITY, Question


class Ceiling(NamedTuple):
    """`value + error` is an upper bound."""

    value: float
    error: float


def planning_error(process: Process, rewards: Array) -> float:
    """A bound on the rounding in `process.plan(rewards)`."""
    terms = max(int(np.diff(layer.indptr).max()) for layer in process.layers)
    terms = process.horizon * (terms + 2) + int(np.count_nonzero(process.initial))
    return float(EPSILON * terms * np.abs(rewards).max())


def finite_ceiling(question: Question, rewards: Array, multipliers: Array) -> Ceiling:
    """The bound from a reward on cells, by one pass of backward induction."""
    if rewards.shape != question.log_prior.shape:
        raise ValueError("the rewards do not fit the model")
    earned = np.where(question.counted, rewards[question.cell], 0.0) + question.priced(multipliers)
    best, _ = question.process.plan(earned)
    return _closed(question, best, planning_error(question.process, earned), rewards, multipliers)


def column_prices(polytope: Polytope, potentials: Array) -> tuple[Array, Array]:
    """balance.T @ potentials, and a bound on its rounding."""
    by_column = polytope.balance.T.tocsr()
    terms = np.diff(by_column.indptr) + len(polytope.question.rows) + 4
    return by_column @ potentials, EPSILON * terms * (abs(by_column) @ np.abs(potentials))


def endless_ceiling(polytope: Polytope, potentials: Array, multipliers: Array) -> Ceiling:
    """The bound from potentials on the rows, with the greatest reward that they pay for."""
    question, shares = polytope.question, len(polytope.triples)
    prices, rounding = column_prices(polytope, potentials)
    prices = prices - rounding - polytope.limits.T @ multipliers
    if not (prices[shares:] >= 0).all():
        return Ceiling(math.inf, 0.0)  # Passages would earn without limit.
    rewards = np.full(len(question.log_prior), np.inf)
    np.minimum.at(rewards, polytope.cell, prices[:shares])
    terms = polytope.start * potentials
    error = 4 * EPSILON * float(np.abs(terms).sum())
    best = math.fsum(terms) if math.isfinite(error) else math.inf
    return _closed(question, best, error, rewards, multipliers)


def _closed(
    question: Question, best: float, error: float, rewards: Array, multipliers: Array
) -> Ceiling:
    if not (np.isfinite(rewards).all() and math.isfinite(best) and (multipliers >= 0).all()):
        return Ceiling(math.inf, 0.0)
    spread, paid = float(logsumexp(question.log_prior - rewards)), float(multipliers.sum())
    error += 64 * EPSILON * (1 + abs(spread) + paid + float(np.abs(question.log_prior).max()))
    return Ceiling(best + spread + FEASIBILITY * paid, error)
