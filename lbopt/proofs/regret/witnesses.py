"""Check explicit alternatives on the model itself, and the lower bound that they give."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, row_of_entries
from lbopt.base.clock import Clock
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.mdp.rewards import Gaussian
from lbopt.proofs.regret import laws
from lbopt.proofs.regret.question import BoundOptions, WitnessCertificate, tie_classes, variances

SUM_TOLERANCE = 1e-12
# A witness must win by more than rounding: this part of its root's gap.
LEAST_WIN = 2e-15
BATCH_CELLS = 4_000_000


class Changes(NamedTuple):
    """One entry for each triple that each witness changes, tied triples included."""

    witness: Array
    triple: Array
    kl: Array
    shift: Array  # of the mean reward
    moves: sparse.csr_array  # (entries, S + 1): the new probabilities less the old


def read_changes(mdp: MDP, plan: Plan, options: BoundOptions, given: WitnessCertificate) -> Changes:
    """Raises ValueError if a change is not allowed in the class of alternatives."""
    triple = np.asarray(given.triples)
    witness = row_of_entries(np.asarray(given.starts))
    if len(witness) != len(triple) or (triple < 0).any() or not mdp.available.flat[triple].all():
        raise ValueError("its witnesses change triples that do not exist")
    shift, reward_kl = _reward_changes(mdp, triple, np.asarray(given.rewards, dtype=float))
    moves, move_kl = _move_changes(mdp, options, triple, given)
    changes = Changes(witness, triple, reward_kl + move_kl, shift, moves)
    if options.tied is not None:
        members = np.flatnonzero(mdp.available)
        classes = tie_classes(mdp, options.tied)
        shape = (classes.max() + 1, mdp.rewards.size)
        table = sparse.csr_array((np.ones(len(members)), (classes.flat[members], members)), shape)
        rows = table[classes.flat[triple]]
        entry = row_of_entries(rows.indptr)
        changes = Changes(*(part[entry] for part in changes))._replace(triple=rows.indices)
    if plan.support.flat[changes.triple].any():
        raise ValueError("a witness changes the optimal support")
    if len(np.unique(changes.witness * mdp.rewards.size + changes.triple)) < len(changes.triple):
        raise ValueError("a witness changes a triple twice")
    return changes


def _divergence_terms(p: Array, q: Array) -> Array:
    """p log(p/q) - p + q, whose sum is the KL. No term is negative, so nothing cancels."""
    with np.errstate(all="ignore"):
        t = (q - p) / p
        series = t * t * (1 / 2 - t * (1 / 3 - t * (1 / 4 - t * (1 / 5 - t / 6))))
        direct = t - np.where(abs(t) < 0.5, np.log1p(t), np.log(q / p))
        return np.where(p > 0, p * np.where(abs(t) < 1e-3, series, direct), q)


def _require_distributions(entries: Array, sums: Array) -> None:
    if not ((entries >= 0).all() and (abs(sums - 1) <= SUM_TOLERANCE).all()):
        raise ValueError("a witness has probabilities that are not a distribution")


def _reward_changes(mdp: MDP, triple: Array, new: Array) -> tuple[Array, Array]:
    if isinstance(mdp.reward_family, Gaussian):
        shift, variance = new.reshape(len(triple)), variances(mdp).flat[triple]
        if not np.isfinite(shift).all() or shift[variance == 0].any():
            raise ValueError("a witness changes a known reward")
        return shift, shift**2 / (2 * np.where(variance > 0, variance, 1))
    atoms, old = laws.reward_atoms(mdp, triple)
    new = new.reshape(old.shape)
    _require_distributions(new, new.sum(axis=1))
    new = new / new.sum(axis=1, keepdims=True)
    centred = atoms - (atoms * old).sum(axis=1, keepdims=True)
    return ((new - old) * centred).sum(axis=1), _divergence_terms(old, new).sum(axis=1)


def _move_changes(
    mdp: MDP, options: BoundOptions, triple: Array, given: WitnessCertificate
) -> tuple[sparse.csr_array, Array]:
    shape = (len(triple), mdp.n_states + 1)
    if not len(given.successors):
        return sparse.csr_array(shape), np.zeros(len(triple))
    owner = row_of_entries(np.asarray(given.move_starts))
    changed = np.bincount(owner, minlength=len(triple)) > 0
    new = sparse.csr_array((np.array(given.probabilities, float), (owner, given.successors)), shape)
    _require_distributions(np.asarray(given.probabilities), new.sum(axis=1)[changed])
    new = sparse.diags_array(1 / np.where(changed, new.sum(axis=1), 1)) @ new
    old = sparse.diags_array(changed.astype(float)) @ laws.successor_rows(mdp, triple)
    rows, columns = (old + new).nonzero()
    allowed = (old[rows, columns] > 0) & (options.alternatives != "rewards")
    if options.alternatives == "all":
        allowed |= laws.possible_successors(mdp)[triple[rows] // mdp.rewards[0].size, columns]
    if not allowed.all():
        raise ValueError(f"a witness has a transition outside the class {options.alternatives!r}")
    terms = _divergence_terms(old[rows, columns], new[rows, columns])
    return new - old, np.bincount(rows, terms, len(triple))


def are_alternatives(
    mdp: MDP, plan: Plan, changes: Changes, count: int, clock: Clock
) -> Array | None:
    """For each witness, whether some root has Q' > V*. None if time runs out.

    Backward induction runs on differences from V*, which is held fixed at visited nodes.
    """
    wins, values = np.zeros(count, dtype=bool), laws.successor_values(plan)
    stages, pairs = np.divmod(changes.triple, mdp.n_states * mdp.n_actions)
    width = max(1, BATCH_CELLS // mdp.rewards[0].size)
    for first in range(0, count, width):
        column, batch = changes.witness - first, wins[first : first + width]
        in_batch = (column >= 0) & (column < len(batch))
        rise = np.zeros((mdp.n_states + 1, len(batch)))
        for stage in range(stages[in_batch].max(initial=-1), -1, -1):
            if clock.expired:
                return None
            excess = mdp.moves(stage) @ rise[:-1] - plan.gaps[stage].reshape(-1, 1)
            here = np.flatnonzero(in_batch & (stages == stage))
            moves = changes.moves[here]
            owner = row_of_entries(moves.indptr)
            worth = values[stage, moves.indices] + rise[moves.indices, column[here][owner]]
            # Measured from the row's first outcome, so that rounding in its sum cannot gain.
            moved = np.bincount(owner, moves.data * (worth - worth[moves.indptr[owner]]), len(here))
            excess[pairs[here], column[here]] += changes.shift[here] + moved
            excess[~mdp.available[stage].ravel()] = -np.inf
            least = LEAST_WIN * plan.gaps[stage][plan.roots[stage]]
            batch |= (excess[plan.roots[stage].ravel()] > least[:, None]).any(axis=0)
            open_nodes = ~plan.visited[stage] & mdp.available[stage].any(axis=1)
            best = excess.reshape(*mdp.shape[1:], -1).max(axis=1)
            rise[:-1] = np.where(open_nodes[:, None], best, 0)
    return wins


def weighted_bound(
    mdp: MDP, plan: Plan, options: BoundOptions, changes: Changes, weights: Array, lone: Array
) -> float:
    """θ Σy, with θ as large as lets no flow gain more weighted information than its regret.

    Lone roots are paid for elsewhere, so here they cost nothing.
    """
    counted = weights[changes.witness] > 0
    if options.dynamics_constraint or options.alternatives != "all":
        counted &= mdp.reachable.flat[changes.triple // mdp.n_actions]
    terms = weights[changes.witness[counted]] * changes.kl[counted]
    if not len(terms):
        return 0.0
    gained = np.bincount(changes.triple[counted], terms, mdp.rewards.size).reshape(mdp.shape)
    if not np.isfinite(gained).all():
        return 0.0
    price, entry = np.where(lone, 0.0, plan.gaps), gained > 0
    if options.dynamics_constraint:
        surplus = np.zeros(mdp.n_states)
        for stage in reversed(range(mdp.horizon)):
            gained[stage] += (mdp.moves(stage) @ surplus).reshape(mdp.shape[1:])
            net = np.where(mdp.available[stage], gained[stage] - price[stage], 0).max(axis=1)
            surplus = np.where(plan.visited[stage], 0, net)
        entry = plan.roots & (gained > 0)
    # The surplus is convex in θ and 0 at 0, so it shrinks at least in proportion.
    return float(weights.sum() * (price[entry] / gained[entry]).min(initial=1))
