"""The changes of the means that linear features allow, once some means are known.

The bound jumps with the rank of the features, so a rank that rounding could decide is refused.
"""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import EPSILON, Array
from lbopt.base.errors import LimitError, OptionError
from lbopt.bounding.structured.space import unknown_means
from lbopt.certificates.question import Question
from lbopt.mdp.inputs import precision_of
from lbopt.mdp.modelling import Linear

MOST_FEATURES, MOST_ENTRIES = 2_000, 50_000_000
# With rows and columns scaled to 1, a singular value below the first, for each entry, is rounding.
# One above the second is real, or for float32 features above so many times their precision.
NOISE, REAL, REAL_PRECISIONS = 4 * EPSILON, 1e-7, 30
# A feature this much smaller than another may be rounding as a whole.
FAINT = 1e-13
# A basis whose error passes this is of no use.
BLURRED = 0.1
# The means may miss the features by this part of their size, or so many times their precision.
MISFIT, MISFIT_PRECISIONS = 1e-10, 30


class Basis(NamedTuple):
    """A change z moves θ by parameters @ z, and the means of some triples by shifts @ z."""

    parameters: Array
    shifts: Array  # with orthonormal columns
    error: float  # of those columns, relative to their length


class Features:
    def __init__(self, question: Question) -> None:
        structure, mdp = question.options.structure, question.mdp
        assert isinstance(structure, Linear)
        given, self._question = structure.features, question
        if given.shape[:-1] not in (mdp.shape, mdp.shape[1:]):
            raise OptionError(
                f"features has shape {given.shape}. Give (S, A, d) or (H, S, A, d), with "
                f"(H, S, A) = {mdp.shape}."
            )
        self.count, self._precision = given.shape[-1], precision_of(given)
        if self.count > MOST_FEATURES or mdp.rewards.size * self.count > MOST_ENTRIES:
            raise LimitError(
                f"There can be {MOST_FEATURES:,} features, and {MOST_ENTRIES:,} over all triples."
            )
        table = np.broadcast_to(given, (*mdp.shape, self.count)).astype(float)
        table = np.where(mdp.available[..., None], table, 0.0).reshape(-1, self.count)
        sizes = np.abs(table).max(axis=0)
        if (faint := (sizes > 0) & (sizes < FAINT * sizes.max())).any():
            raise OptionError(
                f"Feature {faint.argmax()} is at most {sizes[faint.argmax()]:.3g}, which may be "
                "rounding. Rescale it if it is real, and otherwise remove it."
            )
        self._units = np.where(sizes > 0, sizes, 1.0)
        self._table = table / self._units

    def require_fit(self) -> None:
        """The model's own means must be linear in the features."""
        mdp = self._question.mdp
        means = np.where(mdp.available, mdp.rewards, 0.0).ravel()
        theta = np.linalg.lstsq(self._table, means, rcond=None)[0]
        misses = np.abs(self._table @ theta - means)
        part = max(MISFIT, MISFIT_PRECISIONS * max(mdp.precision, self._precision))
        if misses.max() > part * max(np.abs(means).max(), (abs(self._table) @ abs(theta)).max()):
            worst = int(misses.argmax())
            place = mdp.names.place(*map(int, np.unravel_index(worst, mdp.shape)))
            raise OptionError(
                f"The model is outside its own structure: no θ gives its means. At {place}, the "
                f"mean is {means[worst]:.9g}, and the best fit gives "
                f"{self._table[worst] @ theta:.9g}."
            )

    def basis(self, flat: Array, held: Array | None = None) -> Basis:
        """For the triples `flat`, with the known means fixed, and those of the triples `held`."""
        fixed = (self._question.mdp.available & ~unknown_means(self._question)).ravel()
        if held is not None:
            fixed[held] = True
        rank, least, directions = self._directions(_unit_rows(self._table[fixed]))
        null, moving = directions[rank:].T, ~fixed[flat]
        # A row in the span of the fixed ones must not pass its rounding off as a shift.
        table = self._table[flat]
        sizes = np.abs(table).max(axis=1, initial=0)
        moving &= np.abs(table @ null).max(axis=1, initial=0) > NOISE * sizes
        rank, second, directions = self._directions(_unit_rows(table[moving]) @ null)
        null = null @ directions[:rank].T
        shifts = np.zeros((len(flat), rank))
        if not rank:
            return Basis(null, shifts, NOISE * self.count / least)
        shifts[moving], triangle = np.linalg.qr(table[moving] @ null)
        # The rounding of the largest rows blurs a direction that only small ones have.
        faintest = float(np.linalg.svd(triangle, compute_uv=False)[-1] / sizes[moving].max())
        if not NOISE * self.count < BLURRED * least * faintest:
            raise OptionError(
                "Some triples' features are so small beside the others' that rounding could decide "
                "the bound. Give features of like sizes, or make those 0."
            )
        parameters = np.linalg.solve(triangle.T, null.T).T / self._units[:, None]
        return Basis(parameters, shifts, NOISE * self.count / (least * min(second, faintest)))

    def coordinates(self, basis: Basis, flat: Array, parameters: Array) -> Array:
        """(changes, rank): the z that is nearest to each change of θ."""
        return (parameters * self._units) @ (self._table[flat].T @ basis.shifts)

    def _directions(self, rows: Array) -> tuple[int, float, Array]:
        """The rank, the least singular value that counts, and an orthonormal basis by row."""
        if not rows.size:
            return 0, 1.0, np.eye(rows.shape[1])
        _, values, directions = np.linalg.svd(np.linalg.qr(rows, mode="r"))
        entries = np.sqrt(len(rows) * self.count)
        real = values > max(REAL, REAL_PRECISIONS * self._precision * entries)
        if (unclear := ~real & (values > NOISE * entries)).any():
            raise OptionError(
                "Some triples' features are so nearly dependent that rounding could decide the "
                f"bound (a singular value is {values[unclear].max():.2g}). Give independent "
                "features, or dependent ones to the last digit of float64."
            )
        return int(real.sum()), float(values[real].min(initial=1.0)), directions


def _unit_rows(table: Array) -> Array:
    sizes = np.abs(table).max(axis=1, initial=0)
    return table[sizes > 0] / sizes[sizes > 0, None]
