"""Which regret bound is claimed: the gaps, the optimal support and the class of alternatives."""

import math
from decimal import Decimal
from functools import cached_property
from typing import Any

from lbopt.checker.intervals import ONE, ZERO, Interval, exact, greatest, total
from lbopt.checker.model import END, Model
from lbopt.checker.outcomes import Deadline, NotChecked, Unreadable
from lbopt.checker.reading import Table, field, numbers

# A gap that cannot be told from 0 counts as 0 if it is below this part of the smallest mean.
BLUR = 1e-25
STRUCTURE_TAGS = ("linear", "lipschitz", "polyhedral")


class Question:
    """A gap that is at most `tie_tol` counts as 0: the action is paid its gap as a known bonus.

    A node is *visited* if some optimal policy reaches it. The optimal actions there are the
    *support*, on which alternatives agree with the model, and the other actions there are *roots*.
    """

    def __init__(self, model: Model, result: Any) -> None:
        options, self.model = field(result, "options", dict), model
        self.alpha = field(options, "alpha", float)
        self.dynamics = field(options, "dynamics_constraint", bool)
        self.alternatives = field(options, "alternatives", str)
        self.tied = field(options, "tied", str, Table, type(None))
        self.tie_tol = field(field(result, "certificate", dict), "tie_tol", float)
        self.options, self.structure = options, field(options, "structure", dict, type(None))
        if isinstance(self.tied, Table):
            self._labels = numbers(options, "tied", *model.shapes)
        setting = (model.family, self.alternatives, self.tied)
        if not (
            0 <= self.alpha < 1
            and self.tie_tol >= 0
            and self.alternatives in ("rewards", "same-support", "all")
            and (isinstance(self.tied, Table) or self.tied in (None, "stages", "states"))
            and (self.alternatives == "rewards" or self.tied in (None, "stages"))
            and (self.structure is None or setting == ("gaussian", "rewards", None))
            and (self.structure is None or self.structure.get("$") in STRUCTURE_TAGS)
        ):
            raise Unreadable("its options are not those of a regret bound")
        # Then each pair has one row of transitions too, and a visit at any stage observes it.
        self.stationary = self.tied is not None and self.alternatives != "rewards"
        self.scale = ONE - exact(self.alpha)  # The bound is proportional to it.
        self.values: dict[int, Interval] = {}
        self.gaps: dict[int, Interval] = {}
        self.prices = self.gaps  # of a visit, in the lower side's objective
        self.complexities: dict[int, Decimal] = {}  # K from above, for the roots met so far
        self.largest_tie, self.planned = 0.0, False
        self.blurred = False  # whether 50 digits may have cost the lower side some of its value

    def plan(self, deadline: Deadline) -> None:
        """Backward induction, and then what can be reached."""
        model = self.model
        if self.planned:
            return
        blur = BLUR * min((abs(mean) for mean in model.means or () if mean), default=0)
        for node in reversed(range(model.horizon * model.states)):
            deadline.keep()
            worths = {i: exact(model.mean(i)) + self.expected(i) for i in model.triples(node)}
            self.values[node] = greatest(worths.values()) if worths else ZERO
            for triple, worth in worths.items():
                gap = self.values[node] - worth
                tied = float(gap.low) <= self.tie_tol
                if tied and float(gap.high) > max(self.tie_tol, blur):
                    raise NotChecked("50 digits cannot tell a gap of this model from a tie")
                if tied and len(worths) > 1 and float(gap.high) > blur:
                    self.largest_tie = max(self.largest_tie, float(gap.high))
                self.gaps[triple] = ZERO if tied else gap
        self.reachable = self._reached(deadline, optimally=False)
        self.visited = self._reached(deadline, optimally=True)
        played = [i for node in sorted(self.visited) for i in model.triples(node)]
        self.support = {triple for triple in played if self.gaps[triple] is ZERO}
        self.roots = [triple for triple in played if triple not in self.support]
        self.unvisited = sorted(self.reachable - self.visited)
        if self.tied is not None:
            self._check_ties()
        self.planned = True

    def _check_ties(self) -> None:
        model = self.model
        allowed = 0.0 if self.stationary or model.family == "bounded" else 1e-6
        for read in [model.mean, model.sigma] if model.family == "gaussian" else [model.mean]:
            for triple in self.gaps:
                if not math.isclose(read(triple), read(self.sharing(triple)[0]), rel_tol=allowed):
                    raise Unreadable("its tied triples do not have the same mean and sigma")
        if any(model.atoms(i) != model.atoms(self.sharing(i)[0]) for i in self.gaps):
            raise Unreadable("its tied triples do not have the same atoms and weights")
        if self.stationary and (
            model.layers > 1 or any(len(x) < model.horizon for x in self._classes.values())
        ):
            raise Unreadable("its transitions or its actions differ between stages")

    def expected(self, triple: int) -> Interval:
        return total(chance * self.values[node] for node, chance in self.model.onward(triple))

    def value(self, triple: int, successor: int) -> Interval:
        """V* of one of the triple's successors."""
        first = (triple // self.model.pairs + 1) * self.model.states
        return ZERO if successor == END else self.values[first + successor]

    def _reached(self, deadline: Deadline, optimally: bool) -> set[int]:
        model = self.model
        nodes = {state for state in model.initial if not model.terminal[state]}
        waiting = list(nodes)
        while waiting:
            deadline.keep()
            if not (triples := model.triples(waiting.pop())):
                raise Unreadable("its model reaches a state that has no action")
            for triple in triples:
                if not optimally or self.gaps[triple] is ZERO:
                    fresh = {node for node, _ in model.onward(triple)} - nodes
                    nodes |= fresh
                    waiting += fresh
        return nodes

    def destinations(self, triple: int) -> list[int]:
        """The successors among which an alternative may move the triple's probability."""
        model, known = self.model, self.model.successors(triple)
        if self.alternatives == "rewards" or not known:
            return []
        return list(known) if self.alternatives != "all" else self._anywhere[triple // model.pairs]

    @cached_property
    def _anywhere(self) -> list[list[int]]:
        model = self.model
        ending = [END] * any(END in model.successors(triple) for triple in self.gaps)
        return [
            [s for s in range(model.states) if model.triples(stage * model.states + s)] + ending
            for stage in range(1, model.horizon)
        ]

    def observable(self, triple: int) -> bool:
        """Whether an allocation may play it. Without dynamics, "all" has a generative model."""
        anywhere = self.alternatives == "all" and not self.dynamics
        return anywhere or triple // self.model.actions in self.reachable

    def label(self, triple: int) -> int:
        """Equal for triples that share a mean."""
        model = self.model
        if self.tied == "stages":
            return triple % model.pairs
        if self.tied == "states":
            return triple // model.pairs * model.actions + triple % model.actions
        return triple if self.tied is None else self._labels[triple % len(self._labels)]

    def sharing(self, triple: int) -> list[int]:
        """The triples that change together with this one."""
        return [triple] if self.tied is None else self._classes[self.label(triple)]

    @cached_property
    def predecessors(self) -> dict[int, set[int]]:
        found: dict[int, set[int]] = {}
        for triple in self.gaps:
            for node, _ in self.model.onward(triple):
                found.setdefault(node, set()).add(triple // self.model.actions)
        return found

    @cached_property
    def _classes(self) -> dict[int, list[int]]:
        classes: dict[int, list[int]] = {}
        for triple in self.gaps:
            classes.setdefault(self.label(triple), []).append(triple)
        return classes
