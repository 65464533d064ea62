"""The reduced program, and the cuts found for it so far."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, pointers
from lbopt.bounding.excursions import NO_EXCURSIONS, Excursions, joined
from lbopt.bounding.gaussian.paths import WorstPaths
from lbopt.regret.flows import Flows
from lbopt.regret.gaussian import factoring

# The most entries that one round adds from the worst paths.
NEW_ENTRIES = 1_500_000


@dataclass(frozen=True, eq=False)
class Problem(Flows):
    true_variance: Array

    @cached_property
    def variance(self) -> Array:
        """What has to be paid for. The free triples count as known."""
        return self.true_variance * ~self.free

    @cached_property
    def factors_cheaply(self) -> bool:
        return factoring.factors_cheaply(self.balance, self.graph.stage[self.balanced])


class Point(NamedTuple):
    """A master's answer. None of it is trusted."""

    allocation: Array
    weights: Array  # y, one for each cut of the pool
    potential: Array  # u, one for each node


class Pool:
    """Distinct excursions, each with its multiplier."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.variance = problem, problem.variance
        self._keys = np.random.default_rng(0).integers(2**63, size=len(problem.variance))
        self.margins = np.ones(problem.graph.n_roots)
        self.excursions = NO_EXCURSIONS
        self.entries, self.weights = np.empty(0), np.empty(0)
        self.roots, self._hashes = np.empty(0, np.int64), np.empty(0, np.int64)

    def add(self, found: Excursions) -> None:
        """Add the excursions that are new and constrain something."""
        hashes, rows = np.unique(found.sums(self._keys[found.triples]), return_index=True)
        fresh = ~np.isin(hashes, self._hashes, assume_unique=True)
        found, hashes = found.select(rows[fresh]), hashes[fresh]
        entries = found.coefficients(self._problem.graph, self.variance)
        useful = found.sums(entries) > 0
        self.excursions = joined(self.excursions, found)
        self.entries = np.concatenate([self.entries, entries])
        self.weights = np.concatenate([self.weights, np.zeros(found.size)])
        self._hashes = np.concatenate([self._hashes, hashes])
        self.roots = self.excursions.roots
        if not useful.all():
            self.keep(np.concatenate([np.ones(len(self.roots) - found.size, bool), useful]))

    def add_worst(self, paths: WorstPaths, triples: Array) -> None:
        """Add the worst path through each of the triples, or through the worst of them."""
        room = max(1, NEW_ENTRIES // self._problem.longest)
        worst = triples[np.argsort(-paths.ratios[triples])[:room]]
        self.add(paths.through(worst, self._problem.longest))

    def use_variance(self, variance: Array) -> None:
        """Restate every cut, and those to come, for larger variances than the problem's."""
        self.variance = variance
        self.entries = self.excursions.coefficients(self._problem.graph, variance)

    def keep(self, mask: Array) -> None:
        starts, triples, occupancy = self.excursions
        lengths = np.diff(starts)
        kept = np.repeat(mask, lengths)
        self.excursions = Excursions(pointers(lengths[mask]), triples[kept], occupancy[kept])
        self.entries = self.entries[kept]
        self.weights, self.roots, self._hashes = (
            self.weights[mask],
            self.roots[mask],
            self._hashes[mask],
        )

    @property
    def matrix(self) -> sparse.csr_array:
        """C, with one row for each cut. It shares the pool's memory."""
        starts, triples, _ = self.excursions
        return sparse.csr_array((self.entries, triples, starts), (len(self.roots), len(self._keys)))

    @property
    def uncovered(self) -> Array:
        """The unknown triples that are in no cut. Only very large graphs start with any."""
        listed = np.bincount(self.excursions.triples, minlength=len(self._keys))
        return (listed == 0) & (self._problem.variance > 0)

    def ratios(self, allocation: Array) -> Array:
        """Each cut's left side, times its root's margin. The master keeps these at most 1."""
        return self.matrix @ (1 / np.maximum(allocation, 1e-300)) * self.margins[self.roots]
