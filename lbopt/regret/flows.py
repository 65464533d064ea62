"""What is minimised, and over which allocations, on the graph that excursions cross."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.bounding.graph import Graph
from lbopt.certificates.question import Question
from lbopt.regret.routing import Routes, find_routes, lifted, rebalanced


@dataclass(frozen=True, eq=False)
class Flows:
    """Minimise costs·η over η >= 0, which must balance at the nodes that are not `supplied`.

    Without the dynamics constraint all nodes are. With it, those are that cost nothing to reach.
    """

    graph: Graph
    costs: Array
    supplied: Array
    constrained: bool  # whether an answer must be a flow at the supplied nodes too

    @classmethod
    def of(cls, question: Question, graph: Graph, *more: Any) -> Self:
        real, firsts = graph.flat >= 0, graph.flat[graph.first[:-1]]
        dynamics = question.options.dynamics_constraint
        supplied = question.supplied.flat[firsts // question.mdp.n_actions] & (firsts >= 0)
        costs = np.where(real, question.costs.flat[graph.flat], 0.0)
        return cls(graph, costs, supplied | (not dynamics), dynamics, *more)

    @cached_property
    def balanced(self) -> Array:
        """The nodes that are not supplied, one for each row of `balance`."""
        return np.flatnonzero(~self.supplied)

    @property
    def dynamics(self) -> bool:
        return len(self.balanced) > 0

    @cached_property
    def free(self) -> Array:
        """The triples that can have any number of visits for nothing."""
        return (self.costs == 0) & np.append(self.supplied, True)[self.graph.node]

    @cached_property
    def routes(self) -> Routes:
        routes = find_routes(self.graph, self.costs, self.supplied)
        # Prices set the scale of the visits, so a free triple needs one too.
        paid = routes.price > 0
        least = routes.price[paid].min() if paid.any() else 1.0
        return routes._replace(price=np.where(paid, routes.price, least))

    @cached_property
    def balance(self) -> sparse.csr_array:
        return self.graph.balance()[self.balanced]

    @cached_property
    def longest(self) -> int:
        """The most stages that an excursion can span."""
        return int(np.ptp(self.graph.stage)) + 2 if self.graph.n_nodes else 1

    def cost(self, allocation: Array) -> float:
        return float(self.costs @ allocation)

    def at_nodes(self, potential: Array) -> Array:
        """The multipliers of the balance, with 0 at the supplied nodes."""
        whole = np.zeros(self.graph.n_nodes)
        whole[self.balanced] = potential
        return whole

    def lifted(self, allocation: Array) -> Array:
        return lifted(self.graph, self.routes, allocation) if self.dynamics else allocation

    def rebalanced(self, allocation: Array) -> Array:
        return rebalanced(self.graph, self.routes, allocation) if self.dynamics else allocation

    def completed(self, allocation: Array) -> Array:
        """With the free visits that make it a flow at the supplied nodes."""
        if not (self.constrained and self.supplied.any()):
            return allocation
        routes = self.routes._replace(supplied=~self.supplied)
        return np.where(self.free, lifted(self.graph, routes, allocation), allocation)
