"""Decide in fractions whether an alternative exists, where floating point cannot tell.

The *room* of a root is the most by which it can beat V*. Rooms of exactly 0 are common, as when
optimal play earns the top of the rewards' range. They must be told from tiny positive ones,
since the cost of an alternative grows only with the logarithm of its room.
"""

import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock, in_time
from lbopt.bounding.general.laws import possible_successors
from lbopt.certificates.options import is_stationary
from lbopt.certificates.question import Question
from lbopt.certificates.ties import tie_classes

# The products that exact values may take, about two seconds' worth. It is a count and not a
# time, so that the verifier decides whatever the solver did.
MAX_PRODUCTS = 400_000
# A product of longer fractions counts for more.
SHORT_BITS = 1500

Triple = tuple[int, int, int]
Worth = Callable[[int], Fraction | float]  # of each successor; the float is infinity


class _TooLong(Exception):
    pass


class ExactRooms:
    """Each answer is True only if there is surely no alternative. Raises OutOfTime.

    Attributes:
        doubtful: The roots, by flat index, whose doubt has kept a bracket open.
    """

    def __init__(self, question: Question) -> None:
        self.question = question
        self._mdp = mdp = question.mdp
        self._plan = question.plan
        self._allowed, self._top = question.options.alternative_class, mdp.reward_family.high
        self.doubtful: set[int] = set()
        nothing: list[Fraction | float] = [Fraction(0)] * (mdp.n_states + 1)
        # By stage, from the last: V*, and the most that each node can be worth.
        self._values, self._ceilings = {mdp.horizon: nothing}, {mdp.horizon: nothing}
        self._products, self._filling = 0.0, threading.Lock()
        self._excursions: dict[bytes, bool] = {}

    @cached_property
    def unknown_rewards(self) -> Array:
        """(H, S, A): the means that an alternative can raise."""
        mdp, tied = self._mdp, self.question.options.tied
        unknown = (
            mdp.rewards < self._top if mdp.reward_family.bounded else self.question.variances > 0
        )
        if tied is not None:
            classes = tie_classes(mdp, tied)
            unknown &= ~np.isin(classes, classes[self._plan.support])
        return unknown

    @cached_property
    def unknown_moves(self) -> Array:
        """(H, S, A): the rows that the class lets an alternative change, outside O*."""
        unknown = np.array(self._allowed.changes_moves)
        if is_stationary(self.question.options):
            unknown = ~np.asarray(self._plan.support.any(axis=0))
        return np.broadcast_to(unknown, self._mdp.shape)

    def none_alone(self, root: int, clock: Clock) -> bool:
        """Whether no change to the root alone makes it win."""
        if self._perfect[0].flat[root // self._mdp.n_actions]:
            return True
        return self._none(root, lambda stage: self._values[stage].__getitem__, clock)

    def none_at_all(self, root: int, clock: Clock) -> bool:
        perfect, no_bonus = self._perfect
        if no_bonus and perfect.flat[root // self._mdp.n_actions]:
            return True
        return self._none(root, lambda stage: self._ceilings[stage].__getitem__, clock)

    def none_along(self, triples: Array, clock: Clock) -> bool:
        """For an excursion by flat index, its root first."""

        def worth(first: int) -> Worth:
            own: dict[tuple[int, int], Fraction | float] = {}

            def at(stage: int) -> Worth:
                return lambda state: own.get((stage, state), self._values[stage][state])

            for triple in map(self._triple, sorted(triples[1:].tolist(), reverse=True)):
                own[triple[:2]] = self._lifted(triple, at(triple[0] + 1))
            return at(first)

        if (key := triples.tobytes()) not in self._excursions:
            self._excursions[key] = self._none(int(triples[0]), worth, clock)
        return self._excursions[key]

    def exact_excursion(
        self, triples: Array, clock: Clock
    ) -> tuple[dict[int, Fraction], Fraction] | None:
        """The occupancy and the loss of an excursion by flat index. None if that takes too long."""
        listed, actions = sorted(triples.tolist()), self._mdp.n_actions
        if not self._fill(self._triple(listed[0])[0], clock):
            return None
        masses, occupancy, loss = {listed[0] // actions: Fraction(1)}, {}, Fraction(0)
        for flat in listed:
            stage, state, _ = triple = self._triple(flat)
            mass = occupancy[flat] = masses.get(flat // actions, Fraction(0))
            if self._plan.gaps[triple] > 0:
                loss += mass * Fraction(self._values[stage][state] - self._q_value(triple))
            for successor, chance in self._row(triple):
                if successor < self._mdp.n_states:
                    node = (stage + 1) * self._mdp.n_states + successor
                    masses[node] = masses.get(node, Fraction(0)) + mass * chance
        return occupancy, loss

    @cached_property
    def _perfect(self) -> tuple[Array, bool]:
        """The (H, S) nodes that earn the top at every stage left, which no alternative can beat,
        and whether tied actions surely have no bonus. This needs no fractions.
        """
        mdp, plan, top = self._mdp, self._plan, self._top
        best = mdp.available & (mdp.rewards == top)
        if top < 0 and self._possible[:, -1].any():  # Ending early would earn more.
            best[:] = False
        for stage in in_time(range(mdp.horizon - 2, -1, -1)):
            short = mdp.moves(stage) @ (1.0 - best[stage + 1].any(axis=1))
            short += mdp.endings(stage) @ np.full(mdp.n_states, float(top != 0))
            best[stage] &= short.reshape(mdp.shape[1:]) == 0
        tied = mdp.available & (plan.gaps == 0) & ~plan.visited[:, :, None]
        return best.any(axis=2), not ((tied & ~best).any(axis=2) & (tied.sum(axis=2) > 1)).any()

    def _none(self, root: int, worth: Callable[[int], Worth], clock: Clock) -> bool:
        stage, state, _ = triple = self._triple(root)
        filled = self._fill(stage, clock)
        return filled and self._lifted(triple, worth(stage + 1)) <= self._values[stage][state]

    def _fill(self, stage: int, clock: Clock) -> bool:
        """Work out the exact values from this stage on, unless that takes too long."""
        clock.keep_to()
        try:
            with self._filling:
                for earlier in range(self._mdp.horizon - len(self._values), stage - 1, -1):
                    self._add_stage(earlier, clock)
        except _TooLong:
            return False
        return True

    def _add_stage(self, stage: int, clock: Clock) -> None:
        mdp, later = self._mdp, self._values[stage + 1]
        bits = max(Fraction(value).denominator.bit_length() for value in later)
        entries = mdp.moves(stage).nnz * (stage < mdp.horizon - 1) + mdp.rewards[0].size
        products = self._products + 3 * entries * max(1, bits / SHORT_BITS) ** 1.5
        if products > MAX_PRODUCTS:
            raise _TooLong
        values, ceilings = list(self._values[mdp.horizon]), list(self._values[mdp.horizon])
        for state in np.flatnonzero(mdp.available[stage].any(axis=1)).tolist():
            clock.keep_to()
            actions = np.flatnonzero(mdp.available[stage, state]).tolist()
            triples = [(stage, state, action) for action in actions]
            values[state] = ceilings[state] = value = max(map(self._q_value, triples))
            if not self._plan.visited[stage, state]:
                worth = self._ceilings[stage + 1].__getitem__
                ceilings[state] = max(self._lifted(triple, worth, value) for triple in triples)
        self._values[stage], self._ceilings[stage], self._products = values, ceilings, products

    def _q_value(self, triple: Triple) -> Fraction | float:
        later = self._values[triple[0] + 1]
        onward = sum(chance * later[state] for state, chance in self._row(triple))
        return Fraction(self._mdp.rewards[triple]) + onward

    def _lifted(
        self, triple: Triple, worth: Worth, value: Fraction | float | None = None
    ) -> Fraction | float:
        """The most that a triple can be worth, given its successors' worth and its node's V*."""
        (stage, state, _), row = triple, self._row(triple)
        onward = [chance * worth(s) if worth(s) < np.inf else np.inf for s, chance in row]
        if row and self.unknown_moves[triple]:
            states = [state for state, _ in row]
            if self._allowed.adds_moves:
                states = np.flatnonzero(self._possible[stage]).tolist()
            onward = [max(map(worth, states))]
        reward = self._top if self.unknown_rewards[triple] else self._mdp.rewards[triple]
        if reward == np.inf or np.inf in onward:
            return np.inf
        total = Fraction(reward) + sum(onward)
        if self._plan.gaps[triple] == 0:  # A tied action is paid its gap.
            total += (self._values[stage][state] if value is None else value) - self._q_value(
                triple
            )
        return total

    def _row(self, triple: Triple) -> list[tuple[int, Fraction]]:
        """Successors and their chances, scaled to sum to 1. S is the end of the episode."""
        mdp, (stage, state, action) = self._mdp, triple
        if stage == mdp.horizon - 1:
            return []
        matrix, states = mdp.transitions.matrix, mdp.n_states
        row = ((stage * states + state) * mdp.n_actions + action) % matrix.shape[0]
        entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
        chances = [*map(Fraction, matrix.data[entries].tolist())]
        total = sum(chances)
        return [
            (states if column >= states or mdp.terminal[column] else column, chance / total)
            for column, chance in zip(matrix.indices[entries].tolist(), chances, strict=True)
        ]

    def _triple(self, flat: int) -> Triple:
        node, action = divmod(flat, self._mdp.n_actions)
        return (*divmod(node, self._mdp.n_states), action)

    @cached_property
    def _possible(self) -> Array:
        return possible_successors(self._mdp)
