"""A polyhedral class as rows G δ <= s on the shifts δ of the means, with s = g - G r."""

from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from lbopt.base.arrays import EPSILON, Array, row_of_entries
from lbopt.base.errors import LimitError, OptionError
from lbopt.bounding.structured.space import unknown_means
from lbopt.certificates.question import Question
from lbopt.mdp.inputs import precision_of
from lbopt.mdp.modelling import Lipschitz, Polyhedral

MOST_ROWS = 5_000_000
# The model may miss a row by so many times the precision of its terms. The row then has no slack.
MISS_PRECISIONS = 30


class Rows:
    """The rows that name an unknown mean, over the flat triples, with 0 at the known ones.

    Attributes:
        ids: Each row's number: its own for `Polyhedral`. For `Lipschitz` with P pairs, the row
            (stage·P + i)·P + j limits the mean of pair i less that of pair j.
        whole: The same rows, with the known means.
        least, most: The slack, from below and from above.
    """

    def __init__(self, question: Question) -> None:
        self._question, self._means = question, question.mdp.rewards.ravel()
        structure = question.options.structure
        assert isinstance(structure, Lipschitz | Polyhedral)
        self._structure = structure
        if isinstance(structure, Lipschitz):
            whole, bounds, ids, self.count = _lipschitz(question, structure)
            precision = precision_of(structure.distances)
        else:
            whole, bounds = structure.G.astype(float), structure.g.astype(float)
            ids, self.count = np.arange(len(bounds)), len(bounds)
            precision = max(precision_of(structure.G), precision_of(structure.g))
            if whole.shape[1] != len(self._means):
                raise OptionError(
                    f"G has {whole.shape[1]:,} columns. Give one for each of the "
                    f"H·S·A = {len(self._means):,} triples."
                )
        slack, terms = bounds - whole @ self._means, np.abs(bounds) + abs(whole) @ abs(self._means)
        allowed = MISS_PRECISIONS * max(precision, question.mdp.precision) * terms
        if (missed := np.flatnonzero(~(slack >= -allowed))).size:
            worst = missed[np.argmin(slack[missed] / terms[missed])]
            raise OptionError(self._outside(whole[[worst]], int(ids[worst]), -slack[worst]))
        errors = EPSILON * (2 + np.diff(whole.indptr)) * terms
        unknown = whole @ sparse.diags_array(unknown_means(question).ravel().astype(float))
        unknown.eliminate_zeros()
        kept = np.flatnonzero(np.diff(unknown.indptr))
        self.matrix, self.ids = sparse.csr_array(unknown[kept]), ids[kept]
        self.whole = whole[kept]
        self.least, self.most = (np.maximum(slack + x, 0)[kept] for x in (-errors, errors))

    def _outside(self, row: sparse.csr_array, index: int, miss: float) -> str:
        mdp = self._question.mdp
        places = [
            mdp.names.place(*map(int, np.unravel_index(flat, mdp.shape)))
            for flat in row.indices[np.argsort(-np.abs(row.data), kind="stable")[:2]]
        ]
        start = "The model is outside its own structure: "
        if isinstance(self._structure, Lipschitz):
            return f"{start}the means at {' and at '.join(places)} are {miss:.6g} too far apart."
        named = f", which names {' and '.join(places)}," if places else ""
        return f"{start}row {index} of G{named} exceeds g by {miss:.6g}."

    @cached_property
    def absolute(self) -> sparse.csr_array:
        return abs(self.matrix)

    @cached_property
    def simple(self) -> Array:
        """The rows of one term, or of two that are equally large. Their sign is exact."""
        counts, first = np.diff(self.matrix.indptr), self.absolute.data[self.matrix.indptr[:-1]]
        return (counts == 1) | (counts == 2) & (
            self.absolute.data[self.matrix.indptr[1:] - 1] == first
        )

    def broken(self, shifts: Array) -> Array:
        """The rows that flat shifts may break, with rounding counted against them."""
        terms = self.absolute @ np.abs(shifts)
        over = self.matrix @ shifts + EPSILON * (2 + np.diff(self.matrix.indptr)) * terms
        rows = np.flatnonzero(~(over <= self.least))
        own = self.matrix[rows]
        signed = np.sign(own.data) * shifts[own.indices]
        exact = np.bincount(row_of_entries(own.indptr), signed, len(rows))
        return rows[~(self.simple[rows] & (exact <= 0))]

    def exact_slack(self, row: int) -> Fraction:
        structure, index = self._structure, int(self.ids[row])
        if isinstance(structure, Lipschitz):
            pairs = len(structure.distances)
            first, other = divmod(index, pairs)
            distance = float(structure.distances[first % pairs, other])
            bound = Fraction(structure.constant) * Fraction(distance)
            terms = [(first, 1.0), (first - first % pairs + other, -1.0)]
        else:
            own, bound = structure.G[[index]], Fraction(float(structure.g[index]))
            terms = list(zip(own.indices.tolist(), own.data.tolist(), strict=True))
        used = sum(Fraction(weight) * Fraction(self._means[flat]) for flat, weight in terms)
        return max(bound - used, Fraction(0))


def _lipschitz(
    question: Question, structure: Lipschitz
) -> tuple[sparse.csr_array, Array, Array, int]:
    mdp, distances = question.mdp, structure.distances.astype(float)
    pairs = mdp.rewards[0].size
    if len(distances) != pairs:
        raise OptionError(
            f"distances has shape {distances.shape}. Give (S·A, S·A) = {(pairs,) * 2}."
        )
    linked = np.isfinite(distances) & ~np.eye(pairs, dtype=bool)
    if mdp.horizon * np.count_nonzero(linked) > MOST_ROWS:
        raise LimitError(
            f"The distances link more than {MOST_ROWS:,} pairs over all stages. Make those that "
            "others imply infinite."
        )
    available, (ones, others) = mdp.available.reshape(mdp.horizon, pairs), np.nonzero(linked)
    stages, at = np.nonzero(available[:, ones] & available[:, others])
    ones, others, first = ones[at], others[at], stages * pairs
    columns = np.column_stack([first + ones, first + others]).ravel()
    entries = (np.tile([1.0, -1.0], len(at)), columns, 2 * np.arange(len(at) + 1))
    matrix = sparse.csr_array(entries, (len(at), mdp.rewards.size))
    ids = (first + ones) * pairs + others
    return matrix, structure.constant * distances[ones, others], ids, mdp.horizon * pairs**2
