"""List the constants of Theorem 1's program for a model."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.base.errors import LimitError, OptionError
from lbopt.bounding.excursions import all_excursions
from lbopt.bounding.general.complexities import local_complexities
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.graph import Graph, build_graph
from lbopt.certificates.question import Question
from lbopt.certificates.ties import tie_classes
from lbopt.convex import backends
from lbopt.convex.flow import reachable_flow
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.regret.program import Alternatives, Terms

CONES = {"gaussian": backends.SECOND_ORDER, "bernoulli": backends.EXPONENTIAL}
# The most coefficients that the information constraints may have.
MAX_ENTRIES = {
    backends.LINEAR: 2_000_000,
    backends.SECOND_ORDER: 2_000_000,
    backends.EXPONENTIAL: 100_000,
}


class Listing(NamedTuple):
    cone: str
    triples: Array  # the reachable triples by flat index, over which `terms` run
    rows: sparse.csr_array | None  # the occupancy of each policy or excursion
    terms: Terms


def list_terms(question: Question) -> Listing:
    mdp, options, cone = question.mdp, question.options, _cone(question)
    if np.count_nonzero(mdp.available & mdp.reachable[:, :, None]) > MAX_ENTRIES[cone]:
        raise _too_large(f"{MAX_ENTRIES[cone]:,} reachable triples")
    flow = reachable_flow(mdp)
    terms = Terms(question.objective.flat[flow.triples], options.alpha, None, None, None, None)
    if options.method == "decoupled":
        rows, terms = None, terms._replace(complexities=_complexities(question, flow.triples))
    else:
        rows = _occupancies(question, flow.triples, MAX_ENTRIES[cone])
        terms = terms._replace(alternatives=_alternatives(question, flow.triples, rows))
    if options.dynamics_constraint and options.method == "policies":
        terms = terms._replace(policies=rows)
    elif options.dynamics_constraint and (later := flow.nodes >= mdp.n_states).any():
        # Any number of episodes may start, so the first stage has no row.
        terms = terms._replace(balance=flow.balance[np.flatnonzero(later)])
    return Listing(cone, flow.triples, rows, terms)


def _too_large(what: str) -> LimitError:
    return LimitError(
        f"The complete program would have more than {what}. "
        'Use form="generated", or solve_lower_bound with method="auto". They list only the '
        "constraints that they need."
    )


def _cone(question: Question) -> str:
    family = question.mdp.reward_family.name
    if question.options.method == "decoupled":
        return backends.LINEAR
    if question.options.alternative_class.changes_moves or family not in CONES:
        raise OptionError(
            "A complete convex program needs known transitions and Gaussian or Bernoulli rewards. "
            'Use solve_lower_bound with method="auto", or the generated or decoupled form.'
        )
    return CONES[family]


def _complexities(question: Question, triples: Array) -> sparse.csr_array | None:
    found = local_complexities(ExactRooms(question), question.plan.roots, Clock()).most
    roots = np.flatnonzero(question.plan.roots.flat[triples])[np.isfinite(found)]
    entries = (found[np.isfinite(found)], roots, np.arange(len(roots) + 1))
    return sparse.csr_array(entries, (len(roots), len(triples))) if len(roots) else None


def _occupancies(question: Question, triples: Array, limit: int) -> sparse.csr_array:
    mdp, plan, by_policy = question.mdp, question.plan, question.options.method == "policies"
    if by_policy:
        graph = _policy_graph(mdp, plan)
    else:
        graph = build_graph(mdp, plan, mdp.reachable & ~plan.visited, plan.roots)
    if (listed := all_excursions(graph, limit)) is None:
        what = "policies" if by_policy else "excursions"
        raise _too_large(f"{limit:,} coefficients for its {what}")
    real = np.flatnonzero(graph.flat >= 0)
    rows = listed.matrix(len(graph.flat))[:, real[np.argsort(graph.flat[real])]]
    columns = np.searchsorted(triples, np.sort(graph.flat[real]))
    entries = (rows.data, columns[rows.indices], rows.indptr)
    return sparse.csr_array(entries, (listed.size, len(triples)))


def _policy_graph(mdp: MDP, plan: Plan) -> Graph:
    """All reachable nodes under one root that stands for the start: its excursions are policies."""
    graph = build_graph(mdp, plan, mdp.reachable, np.zeros(mdp.shape, dtype=bool))
    starts = mdp.initial[mdp.reachable[0]]
    return Graph(
        np.append(-1, graph.flat),
        np.append(0.0, graph.gap),
        np.append(-1, graph.node),
        graph.first + 1,
        graph.stage,
        np.append(0, graph.edges + len(starts)),
        np.append(np.arange(len(starts)), graph.target),
        np.append(starts, graph.probability),
    )


def _alternatives(
    question: Question, triples: Array, rows: sparse.csr_array
) -> Alternatives | None:
    """The rows that some change of the unknown means makes better than optimal."""
    plan, family = question.plan, question.mdp.reward_family
    observing, means, variance = _unknown_means(question, triples)
    losses, phi = rows @ plan.gaps.flat[triples], sparse.csr_array(rows @ observing.T)
    possible = (losses > 0) & (phi.sum(axis=1) > 0)
    if family.bounded:
        deviating = rows @ plan.roots.flat[triples].astype(float)
        possible &= phi @ (family.high - means) > losses + plan.noise * deviating
    if not possible.any():
        return None
    phi, losses = phi[np.flatnonzero(possible)], losses[possible]
    return Alternatives(family.name, phi, losses, means, variance, observing, np.ones(len(means)))


def _unknown_means(question: Question, triples: Array) -> tuple[sparse.csr_array, Array, Array]:
    """Means that cost nothing to observe are learnt exactly, and drop out of the constraints."""
    mdp, options, family = question.mdp, question.options, question.mdp.reward_family
    labels = triples if options.tied is None else tie_classes(mdp, options.tied).flat[triples]
    _, first, classes = np.unique(labels, return_index=True, return_inverse=True)
    free = question.free
    means, variance = (array.flat[triples[first]] for array in (mdp.rewards, question.variances))
    can_rise = means < family.high if family.bounded else variance > 0
    unknown = np.flatnonzero(can_rise & (np.bincount(classes, free.flat[triples], len(first)) == 0))
    members = (np.ones(len(triples)), (classes, np.arange(len(triples))))
    observing = sparse.csr_array(members, (len(first), len(triples)))[unknown]
    return observing, means[unknown], variance[unknown]
