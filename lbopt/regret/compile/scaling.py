"""Change a program's units, so that its variables and rows are near 1 at the optimum.

Allocations span many orders of magnitude, and solvers' tolerances are absolute.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.bounding.graph import build_graph
from lbopt.certificates.question import Question
from lbopt.regret.completion import complete_flow
from lbopt.regret.flows import Flows
from lbopt.regret.program import Terms
from lbopt.regret.routing import merged

# A triple that nothing needs is measured by this part of its node's flow.
IDLE_PART = 1e-2
# A Bernoulli mean near 0 is sized like this one, since its KL is linear there.
SMALL_MEAN = 0.1


class Scaled(NamedTuple):
    terms: Terms
    eta: Array  # the unit of each triple's visits
    omega: Array | None  # and of each policy's episodes


def scaled(terms: Terms, units: Array) -> Scaled:
    """The same program in η / units."""
    columns, omega = sparse.diags_array(units), None
    terms = terms._replace(costs=terms.costs * units)
    if terms.balance is not None:
        terms = terms._replace(balance=_with_unit_rows(terms.balance @ columns)[0])
    if terms.policies is not None:
        policies, omega = _with_unit_rows(terms.policies @ sparse.diags_array(1 / units))
        terms = terms._replace(policies=policies)
    if terms.complexities is not None:
        terms = terms._replace(complexities=terms.complexities @ columns)
    if (rivals := terms.alternatives) is not None:
        sizes = rivals.observing @ units
        observing = sparse.diags_array(1 / sizes) @ rivals.observing @ columns
        rivals = rivals._replace(observing=observing, samples=rivals.samples * sizes)
        terms = terms._replace(alternatives=rivals)
    return Scaled(terms, units, omega)


def _with_unit_rows(matrix: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
    factors = 1 / abs(matrix).max(axis=1).toarray().ravel()
    return sparse.diags_array(factors) @ matrix, factors


def natural_units(question: Question, triples: Array, terms: Terms) -> Array:
    """The size of each triple's allocation in a flow that roughly meets its needs."""
    mdp, plan = question.mdp, question.plan
    unit = np.zeros(mdp.shape)
    unit.flat[triples] = _needs(terms)
    if question.options.dynamics_constraint:
        graph = build_graph(mdp, plan, mdp.reachable & ~plan.visited, plan.roots)
        flows = Flows.of(question, graph)
        unit = merged(unit, graph, flows.completed(flows.lifted(unit.flat[graph.flat])))
        complete_flow(question, unit, Clock())
        unit = np.where(unit > 0, unit, IDLE_PART * unit.sum(axis=2, keepdims=True))
    sizes = unit.flat[triples]
    usable = np.isfinite(sizes) & (sizes > 0)
    return np.where(usable, sizes, sizes[usable].min() if usable.any() else 1.0) * (1 - terms.alpha)


def _needs(terms: Terms) -> Array:
    """The visits that each triple would need if it alone could change."""
    count, rivals = len(terms.costs), terms.alternatives
    if terms.complexities is not None:
        return np.bincount(terms.complexities.indices, 1 / terms.complexities.data, count)
    if rivals is None:
        return np.zeros(count)
    two_valued = np.maximum(rivals.means, SMALL_MEAN) * (1 - rivals.means)
    variance = np.where(rivals.variance > 0, rivals.variance, two_valued)
    relative = (sparse.diags_array(1 / rivals.losses) @ rivals.occupancy).max(axis=0)
    # Tied triples share their mean's need.
    shares = 1 / rivals.observing.sum(axis=1)
    return rivals.observing.T @ (2 * variance * relative.toarray().ravel() ** 2 * shares)
