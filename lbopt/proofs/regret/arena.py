"""The graph and laws on which alternatives are sought, for any family, class and ties."""

from dataclasses import dataclass

import numpy as np

from lbopt.base.arrays import Array, pointers, row_of_entries
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.mdp.rewards import Bernoulli, Gaussian
from lbopt.proofs.regret.graph import Graph, build_graph, informative
from lbopt.proofs.regret.laws import (
    Laws,
    build_laws,
    merged_laws,
    possible_successors,
    successor_values,
)
from lbopt.proofs.regret.question import BoundOptions, tie_classes, variances


@dataclass(frozen=True, eq=False)
class Arena:
    """In the class "all", a leak goes to the best successor of its stage. That choice is a node
    of its own, a relay, which every triple enters with probability 0. Its triples have flat -1.
    """

    graph: Graph
    laws: Laws
    lone: Array  # (H, S, A): the roots that are not in the graph
    classes: Array  # per triple, from 0: equal where triples share a mean
    tied: bool
    tie_tol: float
    win_tol: float

    def pooled(self, allocation: Array) -> Array:
        """For each triple, the observations of its mean."""
        return np.bincount(self.classes, allocation)[self.classes] if self.tied else allocation

    def along_graph(self, array: Array) -> Array:
        """An (H, S, A) array's entries for the graph's triples, with 0 for relays."""
        return np.where(self.graph.flat < 0, np.zeros((), array.dtype), array.flat[self.graph.flat])


def build_arena(mdp: MDP, plan: Plan, options: BoundOptions) -> Arena:
    unknown = _unknown_triples(mdp, plan, options)
    nodes, leads = informative(mdp, plan, unknown)
    if options.alternatives == "all":
        nodes = np.zeros_like(nodes)
        for stage in range(1, mdp.horizon):
            if plan.roots[stage - 1].any() or nodes[stage - 1].any():
                nodes[stage] = ~plan.visited[stage] & mdp.available[stage].any(axis=1)
            leads[stage - 1] = nodes[stage].any()
    roots = plan.roots & (leads if options.tied is None else leads | unknown)
    graph = build_graph(mdp, plan, nodes, roots)

    has_relay = nodes.any(axis=1) & (options.alternatives == "all")
    numbers = np.cumsum(np.column_stack([has_relay, nodes])).reshape(mdp.horizon, -1) - 1
    relays = np.append(np.where(has_relay, numbers[:, 0], -1)[1:], -1)
    node_of = np.where(nodes, numbers[:, 1:], -1)
    successors = np.pad(node_of[1:], ((0, 1), (0, 1)), constant_values=-1)
    laws = build_laws(mdp, plan, options.alternatives, graph.flat, successors, relays)
    classes = np.arange(len(graph.flat))
    if options.tied is not None:
        known = np.repeat(~unknown.flat[graph.flat], np.diff(laws.starts))
        is_atom = np.arange(len(known)) < np.repeat(laws.split, np.diff(laws.starts))
        # A law whose atoms are all equal cannot be tilted.
        laws = laws._replace(
            variance=laws.variance * unknown.flat[graph.flat],
            value=np.where(known & is_atom, 0.0, laws.value),
        )
        labels = tie_classes(mdp, options.tied).flat[graph.flat]
        classes = np.unique(labels, return_inverse=True)[1]
    if has_relay.any():
        graph, laws = _with_relays(mdp, plan, graph, laws, successors, relays)
        classes = np.arange(len(graph.flat))
    lone, tied = plan.roots & ~roots, options.tied is not None
    return Arena(graph, laws, lone, classes, tied, plan.tie_tol, plan.win_tol)


def _unknown_triples(mdp: MDP, plan: Plan, options: BoundOptions) -> Array:
    """Those whose value an alternative could raise."""
    family = mdp.reward_family
    if isinstance(family, Gaussian):
        unknown = variances(mdp) > 0
    else:
        unknown = mdp.rewards < (1 if isinstance(family, Bernoulli) else family.high)
    if options.tied is not None:
        classes = tie_classes(mdp, options.tied)
        unknown &= ~np.isin(classes, classes[plan.support])
    if options.alternatives != "rewards":
        for stage in range(mdp.horizon - 1):
            outcomes = np.diff(mdp.moves(stage).indptr) + (np.diff(mdp.endings(stage).indptr) > 0)
            unknown[stage] |= (outcomes > 1).reshape(mdp.shape[1:])
    return unknown


def _with_relays(
    mdp: MDP, plan: Plan, graph: Graph, laws: Laws, successors: Array, relays: Array
) -> tuple[Graph, Laws]:
    values = np.where(possible_successors(mdp), successor_values(plan), -np.inf)
    # A relay chooses a node of the graph, or the best successor whose value is fixed.
    fixed = np.where(successors < 0, values, -np.inf)
    offered = successors >= 0
    offered[np.arange(mdp.horizon), fixed.argmax(axis=1)] |= np.isfinite(fixed.max(axis=1))
    stage, state = np.nonzero(offered & (relays >= 0)[:, None])
    count = len(stage)
    choices = Laws(
        np.zeros(count),
        np.ones(count, dtype=bool),
        np.arange(count + 1),
        np.arange(count),
        np.ones(count),
        values[stage, state],
        successors[stage, state],
        state,
    )
    renumbered = np.append(successors[successors >= 0], -1)
    node = np.concatenate([renumbered[graph.node], relays[stage]])
    order = np.argsort(node, kind="stable")
    laws, node = merged_laws(laws, choices, order), node[order]
    node_stage = np.empty(node.max() + 1, np.int64)
    node_stage[renumbered[:-1]], node_stage[relays[stage]] = graph.stage, stage + 1
    # A relay's edge comes first, so that tracing meets its choice before the next stage.
    owner = row_of_entries(laws.starts)
    edges = np.flatnonzero(laws.node >= 0)
    edges = edges[np.lexsort((laws.probability[edges] > 0, owner[edges]))]
    relayed = Graph(
        np.append(graph.flat, np.full(count, -1))[order],
        np.append(graph.gap, values.max(axis=1)[stage] - values[stage, state])[order],
        node,
        graph.n_roots + pointers(np.bincount(node[node >= 0])),
        node_stage,
        pointers(np.bincount(owner[edges], minlength=len(node))),
        laws.node[edges],
        laws.probability[edges],
    )
    return relayed, laws
