"""The alternatives behind a lower side, in one form for every kind of certificate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, row_of_entries
from lbopt.base.clock import Clock
from lbopt.bounding.excursions import Excursions, followed
from lbopt.bounding.gaussian.sides import reduced_costs
from lbopt.bounding.general.complexities import root_demands
from lbopt.bounding.general.descent import OVERSHOOT
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.general.search_space import build_space
from lbopt.bounding.general.witnesses import Changes, read_changes
from lbopt.bounding.graph import Graph, positions, split_roots
from lbopt.bounding.structured.features import Features
from lbopt.bounding.structured.space import whole_graph
from lbopt.bounding.structured.witnesses import linear_changes
from lbopt.certificates.limits import limits_of, priced
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import (
    ExcursionCertificate,
    LimitCertificate,
    LinearCertificate,
    PolyhedralCertificate,
)
from lbopt.regret.general.alternative_models import solo_witnesses
from lbopt.regret.reading.plays import plays_of


@dataclass(frozen=True, eq=False)
class Alternatives:
    weights: Array
    roots: Array  # the triple that each favours, by flat index
    occupancy: sparse.csr_array  # (alternatives, flat triples): of the policy that it favours
    changes: Changes
    gains: Array  # for each change, what it adds to its triple's Q
    witnesses: Any = None  # a certificate with the changed laws, unless only Gaussian means move


@dataclass(frozen=True, eq=False)
class Evidence:
    """The weights of all groups sum to the lower side plus `paid_back`, the limits' μ·b."""

    question: Question
    groups: list[Alternatives]
    paid_back: float

    def heaviest(self, count: int) -> list[tuple[Alternatives, int, float]]:
        """Each as its group, its place there and its weight.

        A search leaves several near copies of one alternative. Of those that favour the same
        policy, the heaviest stands for all.
        """
        found: list[tuple[Alternatives, int, float]] = []
        for group in self.groups:
            copies: dict[bytes, list[int]] = {}
            starts, met = group.occupancy.indptr, group.occupancy.indices
            order = np.argsort(-group.weights, kind="stable")
            for at in order[: np.count_nonzero(group.weights)].tolist():
                copies.setdefault(np.sort(met[starts[at] : starts[at + 1]]).tobytes(), []).append(
                    at
                )
            found += [(group, x[0], float(group.weights[x].sum())) for x in copies.values()]
        return sorted(found, key=lambda item: -item[2])[:count]


def evidence_of(result: Any) -> Evidence:
    """It is empty if the lower side is infinite, or rests on no alternative."""
    question, certificate, paid_back = pose(result.mdp, result.options), result.certificate, 0.0
    if not np.isfinite(result.lower):
        return Evidence(question, [], 0.0)
    solved = question
    if isinstance(certificate, LimitCertificate):
        limits, multipliers = limits_of(question), certificate.multipliers
        solved = pose(result.mdp, priced(question, limits, multipliers, ray=False))
        certificate, paid_back = certificate.priced, limits.paid_back(multipliers)
    if isinstance(certificate, PolyhedralCertificate):
        certificate = certificate.witnesses
    total, groups = result.lower + paid_back, []
    if not total > 0:
        return Evidence(question, [], paid_back)
    if solved.options.structure is solved.options.tied is None:
        groups.append(_lone_roots(solved, coupled=len(certificate.weights) > 0))
    if len(certificate.weights) and certificate.weights.any():
        group = _coupled(solved, certificate)
        left = max(total - sum(lone.weights.sum() for lone in groups), 0.0)
        groups.append(replace(group, weights=group.weights * (left / group.weights.sum())))
    scale = total / (sum(group.weights.sum() for group in groups) or 1)
    return Evidence(question, [replace(x, weights=x.weights * scale) for x in groups], paid_back)


def _lone_roots(question: Question, *, coupled: bool) -> Alternatives:
    plan, rooms, lone = question.plan, ExactRooms(question), question.plan.roots
    if coupled and question.quadratic:
        lone = split_roots(question.mdp, plan, question.variances > 0)[1]
    elif coupled:
        lone = build_space(rooms).lone
    weights = (1 - question.options.alpha) * question.costs * root_demands(rooms, Clock())[0]
    roots, witnesses = np.flatnonzero(lone & (weights > 0)), None
    if question.quadratic or not len(roots):
        changes = _shifts(
            question, np.arange(len(roots)), roots, (1 + OVERSHOOT) * plan.gaps.flat[roots]
        )
    else:
        witnesses, kept = solo_witnesses(question, roots)
        roots, changes = roots[kept], read_changes(question, witnesses)
    entries = (np.ones(len(roots)), roots, np.arange(len(roots) + 1))
    occupancy = sparse.csr_array(entries, (len(roots), plan.gaps.size))
    gains = plan.gaps.flat[changes.triple]
    return Alternatives(weights.flat[roots], roots, occupancy, changes, gains, witnesses)


def _coupled(question: Question, certificate: Any) -> Alternatives:
    if isinstance(certificate, ExcursionCertificate):
        graph = split_roots(question.mdp, question.plan, question.variances > 0)[0]
        cuts = followed(graph, certificate.starts, graph.positions(certificate.triples))
        changes = _gaussian_changes(question, graph, cuts, certificate)
    elif isinstance(certificate, LinearCertificate):
        graph, features = whole_graph(question), Features(question)
        cuts = followed(graph, certificate.starts, graph.positions(certificate.triples))
        basis = features.basis(graph.flat, certificate.held)
        changes = linear_changes(question, graph, features, basis, certificate)[0]
    else:
        changes = read_changes(question, certificate)
        roots, occupancy, gains = plays_of(question, changes, len(certificate.weights))
        return Alternatives(certificate.weights, roots, occupancy, changes, gains, certificate)
    entries = (cuts.occupancy, graph.flat[cuts.triples], cuts.starts)
    occupancy = sparse.csr_array(entries, (cuts.size, question.plan.gaps.size), copy=True)
    return Alternatives(
        certificate.weights, graph.flat[cuts.roots], occupancy, changes, changes.shift
    )


def _gaussian_changes(
    question: Question, graph: Graph, cuts: Excursions, certificate: ExcursionCertificate
) -> Changes:
    """Each mean rises in proportion to σ²φ/η, for the η that the lower side itself implies."""
    costs, variance = (array.flat[graph.flat] for array in (question.costs, question.variances))
    potential, owner = np.zeros(graph.n_nodes), row_of_entries(cuts.starts)
    if question.options.dynamics_constraint:
        nodes = graph.flat[graph.first[:-1]] // question.mdp.n_actions
        potential[positions(nodes, certificate.nodes)] = np.minimum(certificate.potential, 0)
    demand = np.bincount(
        cuts.triples, cuts.coefficients(graph, variance) * certificate.weights[owner], len(costs)
    )
    prices = reduced_costs(graph, costs, potential)
    softness = variance * np.sqrt(
        np.divide(prices, demand, out=np.zeros(len(costs)), where=demand > 0)
    )
    shifts = softness[cuts.triples] * cuts.occupancy
    shifts = np.where(cuts.sums(shifts)[owner] > 0, shifts, variance[cuts.triples] * cuts.occupancy)
    shifts *= ((1 + OVERSHOOT) * cuts.losses(graph) / cuts.sums(shifts * cuts.occupancy))[owner]
    moved = shifts > 0
    return _shifts(question, owner[moved], graph.flat[cuts.triples[moved]], shifts[moved])


def _shifts(question: Question, witness: Array, triple: Array, shift: Array) -> Changes:
    kl = shift**2 / (2 * question.variances.flat[triple])
    return Changes(
        witness, triple, kl, shift, sparse.csr_array((len(kl), question.mdp.n_states + 1)), 2 * kl
    )
