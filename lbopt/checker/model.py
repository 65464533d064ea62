"""The model that the claims are about.

Each float stands for its exact value, and each row of probabilities is divided by its sum. A
*node* is stage * S + state, and a *triple* is node * A + action.
"""

from functools import cache
from typing import Any

from lbopt.checker.intervals import ONE, ZERO, Interval, exact, normalised, total
from lbopt.checker.outcomes import Unreadable
from lbopt.checker.reading import Table, field, indices, numbers, spans

MOST_TRIPLES = 5_000_000  # They take about 1 kB each.
END = -1  # The successor that ends the episode. It is worth 0.

# The outcomes of a reward, as (probability, value). The last is the top of the range.
Law = list[tuple[Interval, Interval]]


class Model:
    def __init__(self, saved: Any) -> None:
        if field(saved, "lbopt_version", int) not in (1, 2):
            raise Unreadable("its model is not of version 1 or 2")
        self.saved, self.horizon = saved, field(saved, "horizon", int)
        sizes = indices(saved, "transitions_shape", MOST_TRIPLES)
        if len(sizes) != 3 or sizes[0] not in (1, self.horizon) or min(self.horizon, *sizes) < 1:
            raise Unreadable("the shape of its transitions does not fit its horizon")
        self.layers, self.states, self.actions = sizes
        self.pairs = self.states * self.actions
        self.size = self.horizon * self.pairs
        if self.size > MOST_TRIPLES:
            raise Unreadable(f"its model has more than {MOST_TRIPLES:,} triples, the limit")
        self.shapes = (self.states, self.actions), (self.horizon, self.states, self.actions)
        self.terminal = numbers(saved, "terminal", (self.states,))
        self.available = numbers(saved, "available", *self.shapes)
        self.means = numbers(saved, "rewards", *self.shapes) if "rewards" in saved else None
        self._columns = indices(saved, "transitions_indices", 2 * self.states)
        self._chances = numbers(saved, "transitions_data", (len(self._columns),))
        self._spans = spans(
            saved, "transitions_indptr", self.layers * self.pairs, len(self._columns)
        )
        self._rows: dict[int, dict[int, Interval]] = {}
        self._successors: dict[int, dict[int, Interval]] = {}
        self.onward = cache(self._onward)
        self.initial = normalised(dict(enumerate(numbers(saved, "initial", (self.states,)))))
        self.family = field(saved, "reward_family", str)
        if self.family == "gaussian":
            self._sigmas = numbers(saved, "sigma", (), (self.actions,), *self.shapes)
        elif self.family == "bounded":
            self.low, self.top = field(saved, "low", float), field(saved, "high", float)
        elif self.family == "bernoulli":
            self.low, self.top = 0.0, 1.0
        else:
            raise Unreadable("its family of rewards is unknown")
        self._atoms, self._weights, self._width = [0.0], [1.0], 1
        if self.family == "bounded" and "atoms" in saved:
            self._width = max((1, *field(saved, "atoms", Table).shape[-1:]))
            shapes = [(*shape, self._width) for shape in ((), *self.shapes)]
            self._atoms, self._weights = (numbers(saved, x, *shapes) for x in ("atoms", "weights"))

    def triples(self, node: int) -> list[int]:
        """Those that can be played there. A terminal state has none."""
        every = range(node * self.actions, (node + 1) * self.actions)
        if self.terminal[node % self.states]:
            return []
        return [triple for triple in every if self.available[triple % len(self.available)]]

    def row(self, triple: int) -> dict[int, Interval]:
        """Column s moves to state s. Column S + s moves there and ends the episode."""
        index = triple % len(self._spans)
        if index not in self._rows:
            self._rows[index] = normalised(self.chances(triple))
        return self._rows[index]

    def chances(self, triple: int) -> dict[int, float]:
        """The row as it was saved."""
        span = self._spans[triple % len(self._spans)]
        weights = {self._columns[k]: self._chances[k] for k in span}
        if len(weights) < len(span):
            raise Unreadable("a row of its transitions names a successor twice")
        return weights

    def successors(self, triple: int) -> dict[int, Interval]:
        """The next states, with all endings as END. The last stage has no transition."""
        if triple >= self.size - self.pairs:
            return {}
        index = triple % len(self._spans)
        if index not in self._successors:
            merged: dict[int, Interval] = {}
            for column, chance in self.row(triple).items():
                state = END if column >= self.states or self.terminal[column] else column
                merged[state] = merged[state] + chance if state in merged else chance
            self._successors[index] = merged
        return self._successors[index]

    def _onward(self, triple: int) -> list[tuple[int, Interval]]:
        """The nodes that can follow, and their chances."""
        first = (triple // self.pairs + 1) * self.states
        return [(first + s, chance) for s, chance in self.successors(triple).items() if s != END]

    def mean(self, triple: int) -> float:
        if self.means is None:
            raise Unreadable("its model has no rewards")
        mean = self.means[triple % len(self.means)]
        if self.family != "gaussian" and not self.low <= mean <= self.top:
            raise Unreadable("a mean lies outside the range of its family")
        return mean

    def sigma(self, triple: int) -> float:
        return self._sigmas[triple % len(self._sigmas)]

    def atoms(self, triple: int) -> list[tuple[float, float]]:
        """A bounded reward's atoms and weights, as they were saved."""
        atoms, weights = self._atoms, self._weights
        columns = range(triple * self._width, (triple + 1) * self._width)
        return [(atoms[k % len(atoms)], weights[k % len(weights)]) for k in columns]

    def law(self, triple: int) -> Law:
        """A Bernoulli or bounded reward. Saved atoms can miss the mean by a rounding error, so
        their distances from the top are scaled until they do not.
        """
        mean, top = exact(self.mean(triple)), exact(self.top)
        if self.family == "bernoulli":
            return [(ONE - mean, ZERO), (mean, ONE)]
        columns = range(triple * self._width, (triple + 1) * self._width)
        chances = normalised({k: self._weights[k % len(self._weights)] for k in columns})
        depths = {k: top - exact(self._atoms[k % len(self._atoms)]) for k in columns}
        depth = total(chance * depths[k] for k, chance in chances.items())
        if self._width == 1 or not depth.high:
            return [*((chances.get(k, ZERO), mean) for k in columns), (ZERO, top)]
        if min(x.low for x in depths.values()) < 0:
            raise Unreadable("an atom lies above the top of its range")
        scale = (top - mean) / depth
        if (depth - (top - mean)).high.copy_abs() > 1e-3 * (self.top - self.low):
            raise Unreadable("the atoms of a reward do not have its mean")
        return [*((chances.get(k, ZERO), top - depths[k] * scale) for k in columns), (ZERO, top)]
