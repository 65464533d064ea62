"""The policy that each explicit alternative favours, and how often it meets each triple there."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, row_of_entries
from lbopt.bounding.general.laws import SuccessorValues
from lbopt.bounding.general.witnesses import BATCH_CELLS, Changes
from lbopt.certificates.question import Question


class Plays(NamedTuple):
    roots: Array  # the root that wins by most, by flat index
    occupancy: sparse.csr_array  # (alternatives, flat triples), in the alternative
    gains: Array  # for each change, what it adds to its triple's Q


def plays_of(question: Question, changes: Changes, count: int) -> Plays:
    size = question.mdp.rewards.size
    roots, gains, width = (
        np.zeros(count, np.int64),
        np.zeros(len(changes.kl)),
        max(1, BATCH_CELLS // size),
    )
    rows = [sparse.csr_array((0, size))]
    for first in range(0, count, width):
        at = np.flatnonzero((changes.witness >= first) & (changes.witness < first + width))
        own = Changes(*(part[at] for part in changes))._replace(witness=changes.witness[at] - first)
        batch = min(width, count - first)
        roots[first : first + batch], policy, gains[at] = _plan(question, own, batch)
        rows.append(_follow(question, own, roots[first : first + batch], policy))
    return Plays(roots, sparse.vstack(rows, format="csr"), gains)


def _plan(question: Question, changes: Changes, count: int) -> tuple[Array, Array, Array]:
    """Backward induction on how far each value rises above V*, for all alternatives at once."""
    mdp, plan, values = question.mdp, question.plan, SuccessorValues(question.plan)
    stages, pairs = np.divmod(changes.triple, mdp.rewards[0].size)
    rise, gains = np.zeros((mdp.n_states + 1, count)), np.zeros(len(stages))
    policy = np.zeros((mdp.horizon, mdp.n_states, count), np.int64)
    roots, leads = np.zeros(count, np.int64), np.full(count, -np.inf)
    for stage in reversed(range(mdp.horizon)):
        excess = mdp.moves(stage) @ rise[:-1] - plan.gaps[stage].reshape(-1, 1)
        here = np.flatnonzero(stages == stage)
        moves = changes.moves[here]
        owner = row_of_entries(moves.indptr)
        base = moves.indices[moves.indptr[owner]]
        worth = (
            values.excess(stage, moves.indices, base)
            + rise[moves.indices, changes.witness[here][owner]]
        )
        gains[here] = changes.shift[here] + np.bincount(owner, moves.data * worth, len(here))
        excess[pairs[here], changes.witness[here]] += gains[here]
        excess[~mdp.available[stage].ravel()] = -np.inf
        at_roots = np.where(plan.roots[stage].reshape(-1, 1), excess, -np.inf)
        better = at_roots.max(axis=0) > leads
        roots[better] = stage * len(excess) + at_roots.argmax(axis=0)[better]
        leads = np.maximum(leads, at_roots.max(axis=0))
        by_node = excess.reshape(*mdp.shape[1:], count)
        open_nodes = ~plan.visited[stage] & mdp.available[stage].any(axis=1)
        policy[stage], rise[:-1] = (
            by_node.argmax(axis=1),
            np.where(open_nodes[:, None], by_node.max(axis=1), 0),
        )
    return roots, policy, gains


def _follow(question: Question, changes: Changes, roots: Array, policy: Array) -> sparse.csr_array:
    mdp, count, pairs = question.mdp, len(roots), question.mdp.rewards[0].size
    mass, layers = np.zeros((mdp.n_states, count)), []
    for stage in range(mdp.horizon):
        flow = np.zeros((pairs, count))
        states, owners = np.nonzero((mass > 0) & ~question.plan.visited[stage][:, None])
        flow[states * mdp.n_actions + policy[stage, states, owners], owners] = mass[states, owners]
        starting = np.flatnonzero(roots // pairs == stage)
        flow[roots[starting] % pairs, starting] = 1.0
        layers.append(sparse.csr_array(flow.T))
        here = np.flatnonzero(changes.triple // pairs == stage)
        owners = changes.witness[here]
        entries = (flow[changes.triple[here] % pairs, owners], (owners, np.arange(len(here))))
        moved = sparse.csr_array(entries, (count, len(here))) @ changes.moves[here]
        mass = mdp.moves(stage).T @ flow + moved.toarray().T[:-1]
    return sparse.hstack(layers, format="csr")
