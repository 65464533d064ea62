"""Read the alternatives of a structure's certificate, and check that they are in the class."""

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, row_of_entries
from lbopt.base.clock import in_time
from lbopt.bounding.excursions import Excursions, followed, joined
from lbopt.bounding.general.witnesses import Changes
from lbopt.bounding.graph import Graph
from lbopt.bounding.structured.features import Basis, Features
from lbopt.bounding.structured.rows import Rows
from lbopt.bounding.structured.space import loss_errors
from lbopt.certificates.fields import floats, indices, row_starts
from lbopt.certificates.question import Question
from lbopt.certificates.regret import LinearCertificate


def listed_excursions(
    question: Question, graph: Graph, starts: Array, triples: Array, count: int
) -> Excursions:
    """Those of a certificate. Raises Malformed."""
    triples = indices("triples", triples, question.mdp.rewards.size)
    starts = row_starts("starts", starts, count, len(triples))
    return followed(graph, starts, graph.positions(triples)) if count else joined()


def linear_changes(
    question: Question, graph: Graph, features: Features, basis: Basis, given: LinearCertificate
) -> tuple[Changes, Array]:
    """Each change of θ, moved into the basis, and whether its excursion then wins."""
    count = len(given.weights)
    cuts = listed_excursions(question, graph, given.starts, given.triples, count)
    parameters = floats("parameters", given.parameters, (count, features.count))
    coordinates = features.coordinates(basis, graph.flat, parameters)
    shifts = coordinates @ basis.shifts.T
    witness, at = np.nonzero(shifts)
    kls = np.square(shifts[witness, at]) / (2 * question.variances.flat[graph.flat[at]])
    moves = sparse.csr_array((len(at), question.mdp.n_states + 1))
    gains = cuts.sums(cuts.occupancy * shifts[row_of_entries(cuts.starts), cuts.triples])
    gains -= basis.error * np.linalg.norm(coordinates, axis=1) * cuts.sums(cuts.occupancy)
    losses = cuts.losses(graph._replace(gap=graph.gap + loss_errors(question, graph)))
    return Changes(
        witness, graph.flat[at], kls, shifts[witness, at], moves, 2 * kls
    ), gains > losses


def inside(question: Question, rows: Rows, changes: Changes, count: int) -> Array:
    """For each witness, whether it surely keeps every row."""
    shape = (count, question.mdp.rewards.size)
    shifts = sparse.csr_array((changes.shift, (changes.witness, changes.triple)), shape)
    return np.array(
        [not len(rows.broken(shifts[[w]].toarray()[0])) for w in in_time(range(count))], bool
    )
