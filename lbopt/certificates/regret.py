"""The certificates of the regret bound. Their fields are part of the saved format."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lbopt.base.arrays import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class ExcursionCertificate:
    """Weights on excursions and a potential on nodes, by flat (H, S, A) and (H, S) index."""

    kind: str = "regret-excursions"
    version: int = 1
    tie_tol: float
    starts: Array  # excursion e is triples[starts[e]:starts[e + 1]], its root first
    triples: Array
    weights: Array
    nodes: Array
    potential: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class WitnessCertificate:
    """Weights on explicit alternative MDPs, each given by the triples that it changes."""

    kind: str = "regret-witnesses"
    version: int = 1
    tie_tol: float
    starts: Array  # witness w changes triples[starts[w]:starts[w + 1]]
    triples: Array
    weights: Array
    # One row per change. Gaussian: the shift of the mean. Otherwise: the new probabilities of
    # the reward's atoms, then that of the top of its range.
    rewards: Array
    move_starts: Array  # change c moves to successors[move_starts[c]:move_starts[c + 1]], if any
    successors: Array  # S stands for the end of the episode
    probabilities: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class LeakCertificate:
    """Why the bound is infinite: a reachable triple, then unreachable ones, stage by stage."""

    kind: str = "regret-leak"
    version: int = 1
    tie_tol: float
    triples: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class InformationCertificate:
    """The closest alternative found. The lower side needs no data: its search is repeated."""

    kind: str = "regret-information"
    version: int = 1
    tie_tol: float
    closest: WitnessCertificate  # one witness, or none


@dataclass(frozen=True, eq=False, kw_only=True)
class LimitCertificate:
    """Multipliers μ of the limits Wη <= b, and the certificate of the bound for the cost c + Wᵀμ.

    A `ray` leaves out c. Its bound exceeds μ·b, so no good learner keeps the limits.
    """

    kind: str = "regret-limits"
    version: int = 1
    tie_tol: float
    multipliers: Array
    ray: bool
    priced: Any
    proof: Any = None  # with a structure, the certificate whose duals cover the allocation


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearCertificate:
    """Weights on alternatives, each a change of θ that makes an excursion win."""

    kind: str = "regret-linear"
    version: int = 1
    tie_tol: float
    starts: Array  # excursion e is triples[starts[e]:starts[e + 1]], its root first
    triples: Array
    weights: Array
    parameters: Array  # (excursions, features)
    held: Array  # the triples that no change moves, besides O* and the known means


@dataclass(frozen=True, eq=False, kw_only=True)
class PolyhedralCertificate:
    """Alternatives in the class for the lower side, and multipliers of its rows for the upper."""

    kind: str = "regret-polyhedral"
    version: int = 1
    tie_tol: float
    witnesses: WitnessCertificate
    starts: Array  # excursion e is triples[starts[e]:starts[e + 1]], its root first
    triples: Array
    duals: Any  # sparse (excursions, rows)
    fractions: Array  # for each entry of `duals`, its exact value as text where no room is left


def no_excursions(tie_tol: float) -> ExcursionCertificate:
    """The certificate of the decoupled bound, which the verifier works out for itself."""
    none = np.empty(0, np.int64)
    return ExcursionCertificate(
        tie_tol=tie_tol,
        starts=np.zeros(1, np.int64),
        triples=none,
        weights=np.empty(0),
        nodes=none,
        potential=np.empty(0),
    )


def no_witnesses(tie_tol: float) -> WitnessCertificate:
    """The same, for the other families and classes."""
    none, zero = np.empty(0, np.int64), np.zeros(1, np.int64)
    return WitnessCertificate(
        tie_tol=tie_tol,
        starts=zero,
        triples=none,
        weights=np.empty(0),
        rewards=np.empty((0, 1)),
        move_starts=zero,
        successors=none,
        probabilities=np.empty(0),
    )
