"""Discounted and limiting distributions of a Markov chain, each with a bound on its L1 error.

Chains with very rare moves make these systems nearly singular. So a state's outflow is summed
from its moves, never taken as 1 minus its self-loop, and residuals use extended precision.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from lbopt.base.arrays import EPSILON, Array
from lbopt.proofs.entropy.process import closure

EXTENDED_EPSILON = float(np.finfo(np.longdouble).eps)
# Past this estimate of a factorisation's work, Krylov steps take its place.
MAX_FACTOR_WORK = 4e9
SMALL_SIZE, MAX_DENSE_SIZE = 300, 1500
REFINEMENTS = 8


def factor_work(matrix: sparse.csr_array) -> float:
    """The operations of a banded factorisation, which a sparse one rarely exceeds."""
    pattern = sparse.csr_array(abs(matrix) + abs(matrix.T) + sparse.eye_array(matrix.shape[0]))
    # A few dense rows would widen the band, yet cost little when they are eliminated last.
    thin = np.flatnonzero(np.diff(pattern.indptr) <= 10 * pattern.nnz / pattern.shape[0])
    pattern = pattern[thin][:, thin]
    order = csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True)
    pattern = pattern[order][:, order]
    widths = np.arange(len(order)) - np.minimum.reduceat(pattern.indices, pattern.indptr[:-1])
    return float(np.square(widths + float(matrix.shape[0] - len(thin))).sum())


def fills_in(size: int, work: float) -> bool:
    """Whether a sparse factorisation would be nearly dense."""
    return size**3 < 100 * work


def linear_solver(matrix: sparse.csr_array) -> Callable[[Array, bool], Array]:
    """(right side, transposed) -> an approximate solution, which the caller must check."""
    size = matrix.shape[0]
    work = factor_work(matrix) if size > SMALL_SIZE else 0.0
    if fills_in(size, work) and size <= MAX_DENSE_SIZE:
        lu, pivots, _ = lapack.dgetrf(matrix.toarray(order="F"), overwrite_a=True)
        return lambda side, transposed: lapack.dgetrs(lu, pivots, side, trans=int(transposed))[0]
    if work <= MAX_FACTOR_WORK and not fills_in(size, work):
        try:
            factors = linalg.splu(matrix.tocsc())
        except RuntimeError:  # Singular to working precision.
            return lambda side, transposed: np.zeros(len(side))
        return lambda side, transposed: factors.solve(side, "T" if transposed else "N")
    return lambda side, transposed: linalg.gmres(
        matrix.T if transposed else matrix, side, rtol=1e-10, restart=30, maxiter=10
    )[0]


class _Leaky:
    """A chain in which every path leaks out in the end. `moves` has no self-loops."""

    def __init__(self, moves: sparse.csr_array, leak: Array) -> None:
        moves = moves.astype(np.longdouble)
        self._matrix = sparse.csr_array(sparse.diags_array(moves.sum(axis=1) + leak) - moves)
        self._solve = linear_solver(self._matrix.astype(np.float64))

    def _refined(self, side: Array, transposed: bool) -> tuple[Array, Array]:
        matrix = self._matrix.T.tocsr() if transposed else self._matrix
        answer, residual = np.zeros(len(side), np.longdouble), side
        for _ in range(REFINEMENTS):
            step = self._solve(residual.astype(np.float64), transposed)
            step = np.nan_to_num(step, posinf=0, neginf=0)
            answer = np.maximum(answer + step, 0)
            residual = side - matrix @ answer
            rounding = EXTENDED_EPSILON * (np.diff(matrix.indptr) + 2) * (abs(matrix) @ answer)
            if abs(residual).sum() <= rounding.sum():
                break
        return answer, abs(residual) + rounding

    def visits(self, source: Array) -> tuple[Array, Array]:
        """Expected visits, and a bound on how far the source that they fit is from `source`."""
        return self._refined(source, True)

    def longest_stay(self) -> Array:
        """An upper bound on the expected steps before leaking, from each state."""
        steps, residual = self._refined(np.ones(self._matrix.shape[0]), False)
        return 2 * steps if residual.max() <= 0.5 else np.full(len(steps), math.inf)


def without_loops(chain: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(sparse.triu(chain, 1) + sparse.tril(chain, -1))


def discounted_distribution(
    chain: sparse.csr_array, initial: Array, discount: float
) -> tuple[Array, float]:
    seen = np.flatnonzero(closure(chain, initial > 0))
    moves = discount * without_loops(chain)[seen][:, seen]
    visits, misfit = _Leaky(moves, np.full(len(seen), 1 - discount)).visits(initial[seen])
    distribution = np.zeros(len(initial))
    distribution[seen] = (1 - discount) * visits
    # Rounding the chain's entries moves the answer by one error per step or per state.
    return distribution, float(misfit.sum()) + 8 * EPSILON * min(len(seen), 1 / (1 - discount))


def closed_classes(chain: sparse.csr_array) -> Array:
    """Each state's closed class, numbered from 0, or -1 if it is transient."""
    count, component = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    closed = np.ones(count, dtype=bool)
    closed[component[source[component[source] != component[target]]]] = False
    return np.where(closed, np.cumsum(closed) - 1, -1)[component]


def limit_distribution(chain: sparse.csr_array, initial: Array) -> tuple[Array, float]:
    """The limit of the mean of the first t state distributions."""
    seen = np.flatnonzero(closure(chain, initial > 0))
    moves = without_loops(chain)[seen][:, seen]
    group = closed_classes(moves)
    passing, lasting = np.flatnonzero(group < 0), np.flatnonzero(group >= 0)
    arrived, error = initial[seen][lasting], 8 * EPSILON * len(seen)
    if len(passing):
        exits = moves[passing][:, lasting]
        leaky = _Leaky(moves[passing][:, passing], exits.astype(np.longdouble).sum(axis=1))
        visits, misfit = leaky.visits(initial[seen][passing])
        arrived, error = arrived + exits.T @ visits.astype(float), error + float(misfit.sum())
    masses = np.bincount(group[lasting], arrived)
    shares, errors = _stationary(moves[lasting][:, lasting], group[lasting])
    distribution = np.zeros(len(initial))
    distribution[seen[lasting]] = masses[group[lasting]] * shares
    return distribution, error + float(masses @ np.minimum(errors, 2))


def _stationary(moves: sparse.csr_array, group: Array) -> tuple[Array, Array]:
    """Each class's stationary distribution and error, from the visits between returns to a hub."""
    size = len(group)
    if size == group.max() + 1:
        return np.ones(size), np.zeros(size)
    # Returns to a rare state take long, which loses digits; so the hub is the busiest state.
    rough = sparse.csr_array(sparse.diags_array(moves.sum(axis=1) + 1e-9) - moves)
    order = np.lexsort((-linear_solver(rough)(np.ones(size), True), group))
    hubs = order[np.searchsorted(group[order], np.arange(group.max() + 1))]
    rest = np.setdiff1d(np.arange(size), hubs)
    leaky = _Leaky(moves[rest][:, rest], moves[rest][:, hubs].astype(np.longdouble).sum(axis=1))
    visits = np.ones(size)
    visits[rest], misfit = leaky.visits(moves[hubs][:, rest].sum(axis=0))
    totals = np.bincount(group, visits)
    stray = (leaky.longest_stay() * np.maximum(misfit, 1e-300)).astype(float)
    return visits / totals[group], 2 * np.bincount(group[rest], stray, len(totals)) / totals
