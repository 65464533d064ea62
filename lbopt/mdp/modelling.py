"""What a user can add to the regret bound: limits on the visits, and structure in the rewards.

These are plain data. They are checked against a model when a bound is posed.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base import checks
from lbopt.base.arrays import Array, frozen
from lbopt.base.errors import ModelError, OptionError
from lbopt.mdp.inputs import numeric
from lbopt.mdp.transitions import freeze_sparse

MODELLING = ("cost", "constraints", "structure")


def real_array(name: str, values: Any, *dimensions: int, infinite: bool = False) -> Array:
    """A private copy. A float32 array stays one, so that its precision is not forgotten."""
    try:
        array = numeric(name, values)
    except ModelError as error:
        raise OptionError(str(error)) from None
    if array.ndim not in dimensions:
        wanted = " or ".join(map(str, dimensions))
        raise OptionError(f"{name} has shape {array.shape}. Give an array with {wanted} axes.")
    array = np.array(array, dtype=np.float32 if array.dtype in ("f2", "f4") else float, order="C")
    if (wrong := np.isnan(array) if infinite else ~np.isfinite(array)).any():
        index = [int(i) for i in np.argwhere(wrong)[0]]
        raise OptionError(f"{name}{index} is {array[tuple(index)]}. Give a finite number.")
    return frozen(array)


def require_non_negative(name: str, array: Array) -> None:
    if (array < 0).any():
        index = [int(i) for i in np.argwhere(array < 0)[0]]
        raise OptionError(f"{name}{index} is {array[tuple(index)]:g}. Give a number of at least 0.")


def _sparse_rows(name: str, values: Any) -> sparse.csr_array:
    if not sparse.issparse(values):
        values = np.atleast_2d(real_array(name, values, 1, 2))
    if values.ndim != 2:
        raise OptionError(f"{name} has shape {values.shape}. Give a matrix.")
    rows = sparse.csr_array(values, copy=True)
    rows.sum_duplicates()
    rows = sparse.csr_array(
        (real_array(name, rows.data, 1).copy(), rows.indices, rows.indptr), rows.shape
    )
    rows.eliminate_zeros()
    return freeze_sparse(rows)


class _Data:
    """Two are equal if their arrays are."""

    def _set(self, **values: Any) -> None:
        vars(self).update(values)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            same(value, getattr(other, name)) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        parts = (
            f"{name}={'×'.join(map(str, x.shape)) + ' array' if hasattr(x, 'shape') else f'{x:g}'}"
            for name, x in vars(self).items()
        )
        return f"{type(self).__name__}({', '.join(parts)})"


def same(one: Any, other: Any) -> bool:
    """Whether two values of an option are equal."""
    if sparse.issparse(one) and sparse.issparse(other):
        return one.shape == other.shape and not (one != other).nnz
    if isinstance(one, np.ndarray) or isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    return bool(one == other)


@dataclass(frozen=True, eq=False, repr=False)
class VisitLimit(_Data):
    """Σ weights · visits <= at_most · log K, for the `constraints` of `solve_lower_bound`.

    Args:
        weights: (S, A) or (H, S, A), at least 0, and 0 on optimal play.
        at_most: The limit per log K, by keyword.
    """

    weights: Any
    _: KW_ONLY
    at_most: float

    def __post_init__(self) -> None:
        weights = real_array("weights", self.weights, 2, 3)
        require_non_negative("weights", weights)
        self._set(weights=weights, at_most=checks.number("at_most", self.at_most, at_least=0))


@dataclass(frozen=True, eq=False, repr=False)
class AffineLimits(_Data):
    """The affine constraints of an extended program: rows @ visits <= at_most, or == it."""

    rows: Any  # sparse, over the flat (H, S, A) triples
    at_most: Any
    equal: Any

    def __post_init__(self) -> None:
        rows, at_most = _sparse_rows("rows", self.rows), real_array("at_most", self.at_most, 1)
        equal = frozen(real_array("equal", self.equal, 1) != 0)
        if not rows.shape[0] == len(at_most) == len(equal):
            raise OptionError("The affine limits need one bound for each row.")
        self._set(rows=rows, at_most=at_most, equal=equal)


class Structure(_Data):
    """What the learner knows of the mean rewards. The model's own means must have it."""


@dataclass(frozen=True, eq=False, repr=False)
class Linear(Structure):
    """The means are features @ θ, with one unknown θ for all stages.

    Args:
        features: (S, A, d) or (H, S, A, d).
    """

    features: Any

    def __post_init__(self) -> None:
        features = real_array("features", self.features, 3, 4)
        if not features.shape[-1]:
            raise OptionError("features has no columns. Give at least one feature.")
        self._set(features=features)


@dataclass(frozen=True, eq=False, repr=False)
class Lipschitz(Structure):
    """At each stage, the means of two available pairs differ by at most constant · distance.

    Args:
        distances: (S·A, S·A) and symmetric, with the pair (s, a) at s·A + a. An infinite one
            leaves two pairs unlinked. Stages are not linked.
        constant: The Lipschitz constant.
    """

    distances: Any
    constant: float = 1.0

    def __post_init__(self) -> None:
        distances = real_array("distances", self.distances, 2, infinite=True)
        require_non_negative("distances", distances)
        if distances.shape[0] != distances.shape[1]:
            raise OptionError(f"distances has shape {distances.shape}. Give a square matrix.")
        slack = np.sqrt(np.finfo(distances.dtype).eps)
        if (uneven := ~np.isclose(distances, distances.T, rtol=slack, atol=0)).any():
            one, other = map(int, np.argwhere(uneven)[0])
            raise OptionError(
                f"distances[{one}, {other}] is {distances[one, other]:g}, and distances[{other}, "
                f"{one}] is {distances[other, one]:g}. Give a symmetric matrix, or use Polyhedral."
            )
        self._set(
            distances=distances, constant=checks.number("constant", self.constant, at_least=0)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Polyhedral(Structure):
    """G @ r <= g, where r is the flat (H, S, A) array of means.

    Args:
        G: (rows, H·S·A), dense or sparse.
        g: One number for each row.
    """

    G: Any
    g: Any

    def __post_init__(self) -> None:
        rows, bounds = _sparse_rows("G", self.G), np.atleast_1d(real_array("g", self.g, 0, 1))
        if len(bounds) != rows.shape[0]:
            raise OptionError(f"G has {rows.shape[0]} rows, and g {len(bounds)}. Give as many.")
        self._set(G=rows, g=frozen(bounds))


def checked_modelling(cost: Any, constraints: Any, structure: Any) -> dict[str, Any]:
    """The three options in their plain forms, as far as that needs no model."""
    if isinstance(cost, str):
        checks.choice("cost", cost, ["regret"])
        cost = None
    if cost is not None:
        cost = frozen(real_array("cost", cost, 2, 3).astype(float))
    if isinstance(constraints, VisitLimit | AffineLimits):
        constraints = [constraints]
    constraints = () if constraints is None else constraints
    if not isinstance(constraints, list | tuple) or not all(
        isinstance(limit, VisitLimit | AffineLimits) for limit in constraints
    ):
        raise OptionError("constraints must be a list of lbopt.VisitLimit(weights, at_most=...).")
    if not (structure is None or isinstance(structure, Linear | Lipschitz | Polyhedral)):
        raise OptionError(
            f"structure is a {type(structure).__name__}. "
            "Give one lbopt.Linear, lbopt.Lipschitz or lbopt.Polyhedral."
        )
    return {"cost": cost, "constraints": tuple(constraints), "structure": structure}


def read_bound_options(given: Any) -> Mapping[str, Any]:
    """A model's own options, without those that are unset."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not given.keys() <= set(MODELLING):
        raise ModelError(f"bound_options must be a dict with keys from: {', '.join(MODELLING)}.")
    options = checked_modelling(*map(given.get, MODELLING))
    return MappingProxyType(
        {
            name: x
            for name, x in options.items()
            if not (x is None or isinstance(x, tuple) and not x)
        }
    )
