"""The graph on which a structure is solved. Any triple can inform another, so none is left out."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.bounding.general.laws import path_error
from lbopt.bounding.graph import Graph, build_graph
from lbopt.certificates.question import Question


def whole_graph(question: Question) -> Graph:
    mdp, plan = question.mdp, question.plan
    return build_graph(mdp, plan, mdp.reachable & ~plan.visited, plan.roots)


def unknown_means(question: Question) -> Array:
    """(H, S, A): those that an alternative may change."""
    return question.mdp.available & ~question.plan.support & (question.variances > 0)


def loss_errors(question: Question, graph: Graph) -> Array:
    """For each triple, how far rounding can have moved its part of an excursion's loss."""
    errors = path_error(question.mdp) * graph.gap
    errors[: graph.n_roots] += question.plan.gap_errors.flat[graph.flat[: graph.n_roots]]
    return np.asarray(errors)
