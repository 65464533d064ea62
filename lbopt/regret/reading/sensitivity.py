"""The gradient of v* in the mean rewards, by the envelope theorem.

An alternative with weight y costs I = min Σ η KL - λ Σ φ (gain - Δ), where φ is the occupancy of
the policy that it favours. So v* moves by η with each gap, if the cost is the regret, less y times
what I moves. The gaps and V* then pass their parts on to the means, along optimal play.
"""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.bounding.structured.rows import Rows
from lbopt.bounding.structured.space import unknown_means
from lbopt.certificates.question import Question
from lbopt.certificates.ties import tie_classes
from lbopt.mdp.modelling import Linear, Lipschitz, Polyhedral
from lbopt.regret.reading.evidence import Alternatives, evidence_of
from lbopt.regret.structured.method import OVERSHOOT
from lbopt.regret.structured.projection import Lift, Projector

# A wider bracket gets a warning.
WIDE = 0.01
# What is left of a sum that cancels is rounding below this part of its terms.
CANCELLED = 1e-6
LEAST_VISITS = 1e-10


def sensitivity(result: Any) -> Array:
    if result.allocation is None or not np.isfinite(result.lower):
        raise OptionError(
            f"The bracket is {result.bracket}, which gives no gradient. Close it first."
        )
    evidence = evidence_of(result)
    question, mdp = evidence.question, evidence.question.mdp
    by_gap, by_value, direct = (
        np.zeros(mdp.shape),
        np.zeros((mdp.horizon + 1, mdp.n_states + 1)),
        np.zeros(mdp.shape),
    )
    if question.options.cost is None:
        by_gap += np.where(question.plan.support, 0.0, result.allocation)
    for group in evidence.groups:
        changes, levels = group.changes, _levels(group)
        if isinstance(question.options.structure, Lipschitz | Polyhedral):
            levels, pressures = _pressures(question, group, result.allocation)
            direct -= ((group.weights * levels) @ pressures).reshape(mdp.shape)
        pushes = sparse.diags_array(group.weights * levels) @ group.occupancy
        by_gap -= pushes.sum(axis=0).reshape(mdp.shape)
        own = _entries(pushes, changes.witness, changes.triple)
        stages = sparse.csr_array(
            (own, (changes.triple // mdp.rewards[0].size + 1, np.arange(len(own)))),
            (len(by_value), len(own)),
        )
        by_value += (stages @ changes.moves).toarray()
        bends = own * _bends(question, changes.triple, changes.shift)
        direct -= np.bincount(changes.triple, np.where(own > 0, bends, 0), direct.size).reshape(
            mdp.shape
        )
        if mdp.reward_family.name == "bernoulli":
            direct[(pushes.sum(axis=0).reshape(mdp.shape) > 0) & (mdp.rewards == 0)] = np.nan
    gradient, split = _through_optimal_play(question, by_gap, by_value[:-1, :-1])
    _warn(result, split, np.isnan(direct))
    return _within_class(question, gradient + direct, split)


def _entries(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    return np.asarray(matrix[rows, columns]).ravel() if len(rows) else np.empty(0)


def _levels(group: Alternatives) -> Array:
    """λ. At the optimum each change has η χ² = λ φ gain, and Σ η KL = 1."""
    changes = group.changes
    met = _entries(group.occupancy, changes.witness, changes.triple)
    usable = (changes.steepness > 0) & np.isfinite(changes.kl)
    ratios = np.divide(changes.kl, changes.steepness, out=np.zeros(len(met)), where=usable)
    sums = np.bincount(changes.witness, met * group.gains * ratios, len(group.weights))
    return np.divide(1, sums, out=np.zeros(len(sums)), where=sums > 0)


def _bends(question: Question, flat: Array, shifts: Array) -> Array:
    """The KL's slope if both means rise together, over its slope in the new mean alone."""
    family, old = question.mdp.reward_family, question.mdp.rewards.flat[flat]
    if not family.bounded:
        return np.zeros(len(flat))
    with np.errstate(all="ignore"):
        new = np.minimum(old + shifts, family.high)
        if family.name == "bernoulli":
            bends = (
                1
                - (np.log1p(shifts / old) - np.log1p(-shifts / (1 - old)))
                * new
                * (1 - new)
                / shifts
            )
            return np.where(shifts > 0, np.where(new < 1, bends, 1.0), 0.0)
        return np.where(shifts > 0, shifts / (family.high - old), 0.0)


def _pressures(
    question: Question, group: Alternatives, allocation: Array
) -> tuple[Array, sparse.csr_array]:
    """λ and Gᵀν of each alternative, since the means move the slack of the rows."""
    rows, unknown = Rows(question), unknown_means(question)
    visits = np.maximum(allocation, LEAST_VISITS * allocation[~question.free].max(initial=0))
    stiffness = np.divide(
        visits,
        question.variances,
        out=np.full(visits.shape, np.inf),
        where=unknown & ~question.free,
    )
    projector, levels, pressures = Projector(rows, stiffness.ravel()), [], []
    for index in range(len(group.weights)):
        own = group.occupancy[[index]]
        loss = float(own.data @ question.plan.gaps.flat[own.indices])
        found = projector.closest(
            Lift(own.indices, own.data, loss * (1 + OVERSHOOT)), np.empty(0, np.int64)
        )
        left = loss - found.duals @ rows.least[found.rows]
        levels.append(2 / left if left > 0 else 0.0)
        pressures.append(sparse.csr_array((found.duals @ rows.whole[found.rows])[None]))
    return np.array(levels), sparse.vstack(pressures, format="csr")


def _through_optimal_play(
    question: Question, by_gap: Array, by_value: Array
) -> tuple[Array, Array]:
    """The gradient in the means, and the means that would split a tie that matters."""
    mdp, plan, random = question.mdp, question.plan, np.random.default_rng(0)
    gradient, split = np.zeros(mdp.shape), np.zeros(mdp.shape, dtype=bool)
    # `apart` follows a random mixture of the differences between tied actions.
    passed, terms, apart, spread = np.zeros((4, mdp.n_states))
    for stage in range(mdp.horizon):
        optimal = mdp.available[stage] & (plan.gaps[stage] == 0)
        first = optimal & (optimal.cumsum(axis=1) == 1)
        at_node = by_value[stage] + by_gap[stage].sum(axis=1) + passed
        terms = terms + np.abs(by_value[stage]) + np.abs(by_gap[stage]).sum(axis=1)
        gradient[stage] = first * at_node[:, None] - by_gap[stage]
        matters = plan.visited[stage] | (
            np.abs(at_node) > max(CANCELLED, question.options.tol**0.5) * terms
        )
        draws = random.uniform(1, 2, optimal.shape) * (optimal & ~first) * matters[:, None]
        difference = draws + first * (apart - draws.sum(axis=1))[:, None]
        sizes = draws + first * (spread + draws.sum(axis=1))[:, None]
        split[stage] = np.abs(difference) > CANCELLED**2 * sizes
        onward = mdp.moves(stage).T
        passed, terms = onward @ gradient[stage].ravel(), onward @ np.abs(gradient[stage]).ravel()
        apart, spread = onward @ difference.ravel(), onward @ sizes.ravel()
    return gradient, split


def _within_class(question: Question, gradient: Array, split: Array) -> Array:
    """The projection on the changes that keep tied means equal, or linear in the features."""
    mdp, options, available = question.mdp, question.options, question.mdp.available
    gradient = np.where(split, np.nan, gradient)
    if options.tied is not None:
        classes = tie_classes(mdp, options.tied)[available]
        gradient[available] = (
            np.bincount(classes, gradient[available])[classes] / np.bincount(classes)[classes]
        )
    elif isinstance(options.structure, Linear):
        given = options.structure.features
        features = np.broadcast_to(given, (*mdp.shape, given.shape[-1]))[available].astype(float)
        features /= np.maximum(np.abs(features).max(axis=0), np.finfo(float).tiny)
        known = np.isfinite(gradient).all()
        gradient[available] = (
            features @ np.linalg.lstsq(features, gradient[available], rcond=None)[0]
            if known
            else np.nan
        )
    return gradient


def _warn(result: Any, split: Array, at_zero: Array) -> None:
    names, notes = result.mdp.names, []
    if split.any():
        notes.append(
            f"Optimal actions are tied, so v* has no gradient in {np.count_nonzero(split):,} "
            f"means, the first at {names.first(split)[1]}: splitting a tie makes it jump. Those "
            "are NaN."
        )
    if at_zero.any():
        notes.append(
            f"v* has no finite gradient in a Bernoulli mean of 0, as at {names.first(at_zero)[1]}. "
            "Those are NaN."
        )
    if result.width > WIDE:
        notes.append(f"The bracket {result.bracket} is wide, so this gradient is rough.")
    for note in notes:
        warnings.warn(note, RuntimeWarning, stacklevel=4)
