"""Check the bound for other reward families, unknown transitions and tied rewards."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.clock import Clock
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.proofs.regret.arena import build_arena
from lbopt.proofs.regret.branching import HOLDS, VIOLATED
from lbopt.proofs.regret.gaussian import NO_BUDGET
from lbopt.proofs.regret.general import decide_roots
from lbopt.proofs.regret.question import BoundOptions, WitnessCertificate
from lbopt.proofs.regret.tilts import local_complexities
from lbopt.proofs.regret.witnesses import are_alternatives, read_changes, weighted_bound
from lbopt.proofs.verdict import PROVED, REFUTED, UNCHECKED, Finding


def root_demands(mdp: MDP, plan: Plan, options: BoundOptions) -> Array:
    """(H, S, A): 1/K, the visits that each root needs for its own sake; 0 if tied."""
    demand = np.zeros(mdp.shape)
    if options.tied is None:
        demand[plan.roots] = 1 / local_complexities(mdp, plan, options.alternatives, plan.roots)
    return demand


def supported_bound(
    mdp: MDP, plan: Plan, options: BoundOptions, certificate: WitnessCertificate, clock: Clock
) -> float | None:
    decoupled = plan.gaps * root_demands(mdp, plan, options)
    weights = np.asarray(certificate.weights, dtype=float)
    if not len(weights):
        return float(decoupled.sum())
    if len(weights) != len(certificate.starts) - 1 or not (weights >= 0).all():
        raise ValueError("it needs one non-negative weight for each witness")
    changes = read_changes(mdp, plan, options, certificate)
    wins = are_alternatives(mdp, plan, changes, len(weights), clock)
    if wins is None:
        return None
    lone = build_arena(mdp, plan, options).lone
    coupled = weighted_bound(mdp, plan, options, changes, weights * wins, lone)
    return float(max(decoupled.sum(), decoupled[lone].sum() + coupled))


def check_information(
    mdp: MDP, plan: Plan, options: BoundOptions, allocation: Array, clock: Clock
) -> Finding:
    arena = build_arena(mdp, plan, options)
    short = allocation < root_demands(mdp, plan, options)
    outcomes = np.full(arena.graph.n_roots, HOLDS)
    if len(outcomes) and not short.any():
        roots = np.arange(len(outcomes))
        outcomes, _ = decide_roots(arena, arena.along_graph(allocation), roots, NO_BUDGET, clock)
        short.flat[arena.graph.flat[roots[outcomes == VIOLATED]]] = True
    if short.any():
        place = mdp.names.place(*np.argwhere(short)[0])
        return Finding(REFUTED, f"an alternative that favours {place} has too little information")
    if (outcomes != HOLDS).any():
        return Finding(UNCHECKED, "the search ended before all alternatives were covered")
    return Finding(PROVED, "the allocation rules out every alternative")
