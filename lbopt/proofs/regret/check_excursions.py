"""Check the bound for Gaussian rewards and known transitions."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.proofs.regret.branching import HOLDS, VIOLATED
from lbopt.proofs.regret.excursions import followed
from lbopt.proofs.regret.gaussian import NO_BUDGET, decide_roots, dual_value, noise_weights
from lbopt.proofs.regret.graph import Graph, positions, split_roots
from lbopt.proofs.regret.paths import worst_paths
from lbopt.proofs.regret.question import BoundOptions, ExcursionCertificate, is_quadratic, variances
from lbopt.proofs.verdict import PROVED, REFUTED, UNCHECKED, Finding


def supported_bound(
    mdp: MDP, plan: Plan, options: BoundOptions, certificate: ExcursionCertificate, clock: Clock
) -> float:
    if not is_quadratic(mdp, options):
        raise ValueError("it is for untied Gaussian rewards with known transitions")
    variance = variances(mdp)
    graph, lone = split_roots(mdp, plan, variance > 0)
    alone, coupled = ((2 * variance[r] / plan.gaps[r]).sum() for r in (lone, plan.roots & ~lone))
    weights = np.array(certificate.weights, dtype=float)
    if not len(weights):
        return float(alone + coupled)
    excursions = followed(graph, certificate.starts, graph.positions(certificate.triples))
    potential = np.zeros(graph.n_nodes)
    if options.dynamics_constraint:
        nodes = graph.flat[graph.first[:-1]] // mdp.n_actions
        potential[positions(nodes, certificate.nodes)] = certificate.potential
    if not (np.isfinite(potential).all() and np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("its weights must be non-negative, and all its numbers finite")
    inside = variance.flat[graph.flat]
    return float(alone + max(coupled, dual_value(graph, inside, excursions, weights, potential)))


def check_information(
    mdp: MDP, plan: Plan, options: BoundOptions, allocation: Array, clock: Clock
) -> Finding:
    variance = variances(mdp)
    graph, lone = split_roots(mdp, plan, variance > 0)
    short = np.zeros(mdp.shape, dtype=bool)
    short[lone] = allocation[lone] * plan.gaps[lone] ** 2 < 2 * variance[lone]
    settled = True
    if graph.n_roots and not short.any():
        weights = noise_weights(variance.flat[graph.flat], allocation.flat[graph.flat])
        violated, settled = _violated_triples(graph, weights, clock)
        short.flat[graph.flat[violated]] = True
    if short.any():
        place = mdp.names.place(*np.argwhere(short)[0])
        return Finding(REFUTED, f"an excursion through {place} has too little information")
    if not settled:
        return Finding(UNCHECKED, "time ran out before all excursions were covered")
    return Finding(PROVED, "the allocation meets the constraint of every excursion")


def _violated_triples(graph: Graph, weights: Array, clock: Clock) -> tuple[Array, bool]:
    if not np.isfinite(weights).all():
        return np.flatnonzero(~np.isfinite(weights)), True
    if graph.deterministic and not clock.expired and (paths := worst_paths(graph, weights)):
        return np.flatnonzero(~(paths.ratios <= 1)), True
    outcomes, _ = decide_roots(graph, weights, np.arange(graph.n_roots), NO_BUDGET, clock)
    return np.flatnonzero(outcomes == VIOLATED), bool((outcomes == HOLDS).all())
