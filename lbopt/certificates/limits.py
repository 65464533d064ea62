"""The limits on the visits as one matrix, and the costs that their multipliers give."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lbopt.base.arrays import EPSILON, Array
from lbopt.base.errors import OptionError
from lbopt.certificates.costs import require_off_support, weights_on
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import Question
from lbopt.mdp.modelling import VisitLimit

# No floats meet an equality. It may be missed by this part of its terms.
EQUALITY_MISS = 1e-11


class Limits(NamedTuple):
    """rows @ η <= at_most, or == it, over the flat triples and at the user's alpha."""

    rows: sparse.csr_array
    at_most: Array
    equal: Array

    def excess(self, allocation: Array, *, surely: bool = False) -> Array:
        """By how much each limit is broken. Rounding counts against an inequality, or if `surely`
        in its favour.
        """
        visits = allocation.ravel()
        over, terms = self.rows @ visits - self.at_most, abs(self.rows) @ visits
        rounding = EPSILON * (2 + np.diff(self.rows.indptr)) * (-terms if surely else terms)
        return np.where(self.equal, np.abs(over) - EQUALITY_MISS * terms, over + rounding)

    def paid_back(self, multipliers: Array) -> float:
        """μ·b, from above."""
        terms = multipliers * self.at_most
        return float(terms.sum() + EPSILON * (2 + len(terms)) * np.abs(terms).sum())


def limits_of(question: Question) -> Limits:
    mdp, plan = question.mdp, question.plan
    rows, bounds, equal = (
        [sparse.csr_array((0, mdp.rewards.size))],
        [np.empty(0)],
        [np.empty(0, bool)],
    )
    for index, limit in enumerate(question.options.constraints):
        name = f"constraints[{index}]"
        if isinstance(limit, VisitLimit):
            rows.append(sparse.csr_array(weights_on(mdp, plan, name, limit.weights).reshape(1, -1)))
            bounds.append(np.array([limit.at_most]))
            equal.append(np.zeros(1, dtype=bool))
            continue
        if limit.rows.shape[1] != mdp.rewards.size:
            raise OptionError(f"{name} is for a model of another shape.")
        counted = np.isin(np.arange(mdp.rewards.size), limit.rows.indices).reshape(mdp.shape)
        require_off_support(mdp, "A constraint", counted & plan.support)
        rows.append(limit.rows.astype(float))
        bounds.append(limit.at_most)
        equal.append(limit.equal)
    return Limits(sparse.vstack(rows, format="csr"), np.concatenate(bounds), np.concatenate(equal))


def priced(question: Question, limits: Limits, multipliers: Array, *, ray: bool) -> BoundOptions:
    """The options with no limits, and the cost c + Wᵀμ from below. A ray leaves out c."""
    own, shape = np.zeros(question.mdp.shape) if ray else question.objective, question.mdp.shape
    cost = own + (multipliers @ limits.rows).reshape(shape)
    terms = np.abs(own) + (np.abs(multipliers) @ abs(limits.rows)).reshape(shape)
    cost -= EPSILON * (3 + len(multipliers)) * terms
    return replace(question.options, cost=cost, constraints=())
