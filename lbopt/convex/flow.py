"""The flow constraint of a finite horizon, over the reachable triples."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.mdp.model import MDP


@dataclass(frozen=True, eq=False)
class Flow:
    """Occupancies x over `triples` obey `balance @ x == start`."""

    triples: Array  # flat (H, S, A) indices, ascending
    nodes: Array  # flat (H, S) indices, ascending
    outflow: sparse.csr_array  # (nodes, triples)
    inflow: sparse.csr_array  # (nodes, triples)
    start: Array  # the initial probability of each node

    @property
    def balance(self) -> sparse.csr_array:
        return self.outflow - self.inflow


def reachable_flow(mdp: MDP) -> Flow:
    states, actions = mdp.n_states, mdp.n_actions
    played = mdp.available & mdp.reachable[:, :, None]
    triples, nodes = np.flatnonzero(played), np.flatnonzero(mdp.reachable)
    shape = (len(nodes), len(triples))
    own = (np.searchsorted(nodes, triples // actions), np.arange(len(triples)))
    targets, sources, weights = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0)]
    first = 0
    for stage in range(mdp.horizon - 1):
        moves = mdp.moves(stage)[np.flatnonzero(played[stage])].tocoo()
        targets.append(np.searchsorted(nodes, (stage + 1) * states + moves.col.astype(np.int64)))
        sources.append(first + moves.row)
        weights.append(moves.data)
        first += moves.shape[0]
    entries = (np.concatenate(weights), (np.concatenate(targets), np.concatenate(sources)))
    return Flow(
        triples,
        nodes,
        sparse.csr_array((np.ones(len(triples)), own), shape=shape),
        sparse.csr_array(entries, shape=shape),
        np.where(nodes < states, mdp.initial[nodes % states], 0.0),
    )
