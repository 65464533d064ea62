"""Check explicit alternatives on the model itself, and the lower bound that they give."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, row_of_entries
from lbopt.base.clock import Clock, in_time
from lbopt.bounding.general import laws
from lbopt.certificates.fields import floats, indices, row_starts
from lbopt.certificates.options import BoundOptions, is_stationary
from lbopt.certificates.question import Question
from lbopt.certificates.regret import WitnessCertificate
from lbopt.certificates.ties import tie_classes
from lbopt.certificates.verdict import Malformed
from lbopt.mdp.divergence import divergence_terms, require_distributions
from lbopt.mdp.model import MDP

# Every KL counts as at least this, and no sum of weights may pass its inverse. That keeps
# underflow and overflow from making information look cheap.
TINY = 1e-250
BATCH_CELLS = 4_000_000
# A share keeps this far from the point at which rounding could leave a surplus.
SHARE_MARGIN, SHARE_STEPS = 1e-9, 12


class Changes(NamedTuple):
    """One entry for each triple that each witness changes, tied triples included."""

    witness: Array
    triple: Array
    kl: Array
    shift: Array  # of the mean reward
    moves: sparse.csr_array  # (entries, S + 1): the new probabilities less the old
    steepness: Array  # the KL's slope as the change is scaled, which is a χ² divergence


def read_changes(question: Question, given: WitnessCertificate) -> Changes:
    """Raises Malformed or ModelError if a change is not allowed in the class of alternatives."""
    mdp, plan, options = question.mdp, question.plan, question.options
    triple, count = indices("triples", given.triples, mdp.rewards.size), len(given.weights)
    witness = row_of_entries(row_starts("starts", given.starts, count, len(triple)))
    if not mdp.available.flat[triple].all():
        raise Malformed("its witnesses change triples that do not exist")
    old = mdp.reward_family.laws(mdp.rewards, triple)
    new = floats("rewards", given.rewards, old.change_shape)
    shift, reward_kl = mdp.reward_family.divergence(old, new)
    if is_stationary(options) and (triple >= mdp.rewards[0].size).any():
        raise Malformed("a stationary witness must name each pair at the first stage")
    moves, move_kl, steepness = _move_changes(mdp, options, triple, given)
    steepness += (
        _chi_square(old.probabilities, new).sum(axis=1) if old.atoms.size else 2 * reward_kl
    )
    changes = Changes(witness, triple, reward_kl + move_kl, shift, moves, steepness)
    if options.tied is not None:
        members = np.flatnonzero(mdp.available)
        classes = tie_classes(mdp, options.tied)
        shape = (classes.max() + 1, mdp.rewards.size)
        table = sparse.csr_array((np.ones(len(members)), (classes.flat[members], members)), shape)
        rows = table[classes.flat[triple]]
        entry = row_of_entries(rows.indptr)
        changes = Changes(*(part[entry] for part in changes))._replace(triple=rows.indices)
    if plan.support.flat[changes.triple].any():
        raise Malformed("a witness changes the optimal support")
    if len(np.unique(changes.witness * mdp.rewards.size + changes.triple)) < len(changes.triple):
        raise Malformed("a witness changes a triple twice")
    return changes


def _move_changes(
    mdp: MDP, options: BoundOptions, triple: Array, given: WitnessCertificate
) -> tuple[sparse.csr_array, Array, Array]:
    shape = (len(triple), mdp.n_states + 1)
    successors = indices("successors", given.successors, shape[1])
    if not len(successors):
        return sparse.csr_array(shape), np.zeros(len(triple)), np.zeros(len(triple))
    chances = floats("probabilities", given.probabilities, successors.shape)
    owner = row_of_entries(row_starts("move_starts", given.move_starts, shape[0], len(chances)))
    changed = np.bincount(owner, minlength=len(triple)) > 0
    new = sparse.csr_array((chances, (owner, successors)), shape)
    require_distributions(chances, new.sum(axis=1)[changed])
    new = sparse.diags_array(1 / np.where(changed, new.sum(axis=1), 1)) @ new
    old = sparse.diags_array(changed.astype(float)) @ mdp.successor_rows(triple)
    rows, columns = (old + new).nonzero()
    allowed = (old[rows, columns] > 0) & options.alternative_class.changes_moves
    if options.alternative_class.adds_moves:
        allowed |= laws.possible_successors(mdp)[triple[rows] // mdp.rewards[0].size, columns]
    if not allowed.all():
        raise Malformed(f"a witness has a transition outside the class {options.alternatives!r}")
    before, after = old[rows, columns], new[rows, columns]
    terms = divergence_terms(before, after), _chi_square(before, after)
    return (
        new - old,
        np.bincount(rows, terms[0], len(triple)),
        np.bincount(rows, terms[1], len(triple)),
    )


def _chi_square(old: Array, new: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.where(old == new, 0.0, (new - old) ** 2 / new)


def are_alternatives(question: Question, changes: Changes, count: int, clock: Clock) -> Array:
    """For each witness, whether some root has Q' > V* by more than rounding. Raises OutOfTime.

    Backward induction runs on differences from V*, which is held fixed at visited nodes.
    """
    mdp, plan = question.mdp, question.plan
    wins, values = np.zeros(count, dtype=bool), laws.SuccessorValues(plan)
    stages, pairs = np.divmod(changes.triple, mdp.n_states * mdp.n_actions)
    width = max(1, BATCH_CELLS // mdp.rewards[0].size)
    for first in range(0, count, width):
        column, batch = changes.witness - first, wins[first : first + width]
        in_batch = (column >= 0) & (column < len(batch))
        rise = np.zeros((mdp.n_states + 1, len(batch)))
        for stage in range(stages[in_batch].max(initial=-1), -1, -1):
            clock.keep_to()
            losses = plan.gaps[stage] * (1 + laws.path_error(mdp) / 2)
            losses += plan.roots[stage] * plan.gap_errors[stage] / 2
            excess = mdp.moves(stage) @ rise[:-1] - losses.reshape(-1, 1)
            here = np.flatnonzero(in_batch & (stages == stage))
            moves = changes.moves[here]
            owner = row_of_entries(moves.indptr)
            # Measured from the row's first outcome, so that rounding in its sum cannot gain.
            base, witness = moves.indices[moves.indptr[owner]], column[here][owner]
            worth = values.excess(stage, moves.indices, base)
            worth += rise[moves.indices, witness] - rise[base, witness]
            noise = np.abs(moves.data) * values.errors(stage, moves.indices)
            moved = np.bincount(owner, moves.data * worth - noise, len(here))
            excess[pairs[here], column[here]] += changes.shift[here] + moved
            excess[~mdp.available[stage].ravel()] = -np.inf
            batch |= (excess[plan.roots[stage].ravel()] > 0).any(axis=0)
            open_nodes = ~plan.visited[stage] & mdp.available[stage].any(axis=1)
            best = excess.reshape(*mdp.shape[1:], -1).max(axis=1)
            rise[:-1] = np.where(open_nodes[:, None], best, 0)
    return wins


def weighted_bound(question: Question, changes: Changes, weights: Array, lone: Array) -> float:
    """θ Σy, with θ as large as lets no flow gain more weighted information than it costs.

    Lone roots are paid for elsewhere, so here they cost nothing.
    """
    if (gained := _gained(question, changes, weights)) is None:
        return 0.0
    # The surplus is convex in θ and at most 0 at 0, so it shrinks at least in proportion.
    share = _least_share(question, gained, lone)
    return float(weights.sum() * share) if share > TINY else 0.0


def affordable(question: Question, changes: Changes, weights: Array, lone: Array) -> Array:
    """The weights, scaled by about the largest θ that leaves no surplus.

    Shrinking in proportion is far from that where a root costs much less than what follows it.
    """
    if question.options.cost is None or (gained := _gained(question, changes, weights)) is None:
        return weights
    low, high = math.log(SHARE_MARGIN), 0.0  # of 1 - θ
    for _ in range(SHARE_STEPS):
        middle = (low + high) / 2
        fits = _least_share(question, -math.expm1(middle) * gained, lone) >= 1
        low, high = (low, middle) if fits else (middle, high)
    share = max(-math.expm1(high), _least_share(question, gained, lone))
    return weights * (share * (1 - SHARE_MARGIN))


def _gained(question: Question, changes: Changes, weights: Array) -> Array | None:
    """(H, S, A): the weighted KL of a visit. None if there is none, or it overflows."""
    mdp = question.mdp
    counted = weights[changes.witness] > 0
    if not question.options.plays_unreachable:
        counted &= mdp.reachable.flat[changes.triple // mdp.n_actions]
    terms = weights[changes.witness[counted]] * np.maximum(changes.kl[counted], TINY)
    if not (len(terms) and weights.sum() < 1 / TINY):
        return None
    gained = np.bincount(changes.triple[counted], terms, mdp.rewards.size).reshape(mdp.shape)
    return gained if np.isfinite(gained).all() else None


def _least_share(question: Question, gained: Array, lone: Array) -> float:
    """The least price over gain of a unit of flow into a root."""
    mdp, price, entry = question.mdp, np.where(lone, 0.0, question.costs), gained > 0
    if question.options.dynamics_constraint:
        surplus, gained = np.zeros(mdp.n_states), gained.copy()
        for stage in in_time(range(np.flatnonzero(entry.any(axis=(1, 2))).max(initial=-1), -1, -1)):
            gained[stage] += (mdp.moves(stage) @ surplus).reshape(mdp.shape[1:])
            net = np.where(mdp.available[stage], gained[stage] - price[stage], 0).max(axis=1)
            surplus = np.where(question.plan.visited[stage], 0, net)
        entry = question.plan.roots & ~(gained <= 0)
    return float((price[entry] / gained[entry]).min(initial=1))
