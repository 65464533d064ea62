"""Read the alternatives of a structure's certificate, and check that they are in the class."""

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, row_of_entries
from lbopt.base.clock import in_time
from lbopt.base.compiling.types import Ints
from lbopt.base.kernel import kernel
from lbopt.bounding.excursions import Excursions, followed, joined, trace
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


def played_out(graph: Graph, cuts: Excursions) -> Excursions:
    """With the first optimal action at each node that they reach and do not list.

    A change of θ can lower the means there, so leaving those triples out could overstate a gain.
    """
    return Excursions(*_play_out(graph, cuts.starts, cuts.triples))


@kernel
def _play_out(graph: Graph, starts: Ints, listed: Ints) -> tuple[Array, Array, Array]:
    nodes = len(graph.stage)
    optimal, mass = graph.first[:-1].copy(), np.full(nodes, -1.0)
    for i in range(graph.first[0], len(graph.gap)):
        if graph.gap[i] < graph.gap[optimal[graph.node[i]]]:
            optimal[graph.node[i]] = i
    ends, policy, room = np.zeros_like(starts), optimal.copy(), (len(starts) - 1) * (nodes + 1)
    triples, phi = np.empty(room, np.int64), np.empty(room)
    for e in range(len(starts) - 1):
        for k in range(starts[e] + 1, starts[e + 1]):
            policy[graph.node[listed[k]]] = listed[k]
        at = ends[e]
        ends[e + 1] = at + trace(graph, listed[starts[e]], policy, mass, triples[at:], phi[at:])
        policy[:] = optimal
    return ends, triples[: ends[-1]].copy(), phi[: ends[-1]].copy()


def linear_changes(
    question: Question, graph: Graph, features: Features, basis: Basis, given: LinearCertificate
) -> tuple[Changes, Array]:
    """Each change of θ, moved into the basis, and whether its excursion then wins."""
    count = len(given.weights)
    cuts = played_out(graph, listed_excursions(question, graph, given.starts, given.triples, count))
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
