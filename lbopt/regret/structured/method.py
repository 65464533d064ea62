"""What the methods for all structures share."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.errors import LimitError
from lbopt.bounding.structured.space import whole_graph
from lbopt.certificates.question import Question
from lbopt.regret.flows import Flows
from lbopt.regret.routing import merged
from lbopt.regret.tracker import Tracker

# The masters are dense, with a row for each triple outside O* and each unvisited node.
MOST_ROWS = 4_000
# Free triples get this many times the visits of any other, over `tol`.
PLENTY = 1e3
# An alternative must win strictly: by this part of its loss. The sides keep as clear of the edge.
OVERSHOOT, SAFETY, CAUTION = 1e-7, 1 + 1e-9, 1 - 1e-8
# A certificate leaves out the lightest alternatives, whose weight is this part of `tol` in all.
LIGHT_PART = 0.02


class Method:
    """Its methods raise OutOfTime. Visits are along the graph, unless they are (H, S, A)."""

    name: str

    def __init__(self, question: Question, clock: Clock) -> None:
        self.question, self.clock, self.graph = question, clock, whole_graph(question)
        if (rows := len(self.graph.flat) + self.graph.n_nodes) > MOST_ROWS:
            raise LimitError(
                f"With a structure, there can be {MOST_ROWS:,} reachable triples and nodes off "
                f"optimal play. This model has {rows:,}. Use a shorter horizon. The bound without "
                "the structure is an upper side."
            )
        self.flows = Flows.of(question, self.graph)
        self.variance, self.paid = question.variances.flat[self.graph.flat], ~self.flows.free

    def run(self, tracker: Tracker) -> None:
        """Improve the bracket."""
        raise NotImplementedError

    def factor(self, visits: Array) -> float:
        """By which the (H, S, A) visits are proved to suffice at alpha = 0."""
        raise NotImplementedError

    def cuts(self, visits: Array) -> sparse.csr_array:
        """The KL at each flat triple of alternatives that the (H, S, A) visits miss."""
        raise NotImplementedError

    def certificate(self) -> Any:
        """One that gives a lower side of 0."""
        raise NotImplementedError

    @cached_property
    def balance(self) -> sparse.csr_array:
        return self.flows.balance[:, np.flatnonzero(self.paid)]

    @cached_property
    def guess(self) -> Array:
        """A flow of about the right size, far from 0 at every paid triple."""
        flows, largest = self.flows, self.variance.max(initial=0) or 1.0
        return flows.lifted(self.paid * largest / flows.routes.loss**2)

    def spread(self, paid_visits: Array) -> Array:
        """The paid triples' visits as a flow."""
        visits = np.zeros(len(self.paid))
        visits[self.paid] = paid_visits
        return self.flows.lifted(visits)

    def with_free(self, visits: Array) -> Array:
        typical = max(
            visits.max(), self.variance.max() / self.graph.gap[: self.graph.n_roots].min() ** 2
        )
        return np.where(self.paid, visits, PLENTY * typical / self.question.options.tol)

    def whole(self, visits: Array) -> Array:
        return merged(np.zeros(self.question.mdp.shape), self.graph, visits)

    def offer_upper(self, tracker: Tracker, visits: Array) -> bool:
        """Offer visits that suffice. True if they are the best so far."""
        visits, before = self.flows.completed(visits * SAFETY), tracker.upper
        if np.isfinite(visits).all():
            tracker.offer_upper(self.flows.cost(visits), partial(self.whole, visits))
        return tracker.upper < before

    def heavy(self, weights: Array) -> Array:
        order = np.argsort(weights, kind="stable")
        light = LIGHT_PART * self.question.options.tol * weights.sum()
        return np.sort(order[np.cumsum(weights[order]) > light])
