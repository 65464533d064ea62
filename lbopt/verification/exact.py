"""Hand a result to the independent checker, in the form in which it reads a file."""

import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.certificates.verdict import PROVED, REFUTED, UNCHECKED, Finding
from lbopt.checker.claims import Claim, claim_of
from lbopt.checker.outcomes import Deadline, Unreadable
from lbopt.checker.reading import Table
from lbopt.mdp.model import MDP

# Below what the checker takes for each triple and each transition, on any machine. A model that
# this rules out is not converted at all.
LEAST_SECONDS_PER_TERM = 3e-6
READ_FIELDS = ("lower", "upper", "options", "certificate", "allocation", "policy", "occupancy")
COVERED = (
    "regret-excursions",
    "regret-witnesses",
    "regret-leak",
    "regret-limits",
    "regret-linear",
    "regret-polyhedral",
    "entropy-dual",
)


class ExactCheck:
    def __init__(self, mdp: MDP, result: Any) -> None:
        self._mdp, self._result = mdp, result

    def side(self, side: str, seconds: float) -> Finding:
        mdp, deadline = self._mdp, Deadline(seconds)
        if self._result.certificate.kind not in COVERED:
            return Finding(UNCHECKED, "the exact check does not cover this kind of result")
        if side == "upper" and self._result.upper == np.inf:
            return Finding(PROVED, "no finite upper side is claimed", exact=True)
        layers = mdp.horizon / mdp.transitions.n_layers
        terms = mdp.transitions.matrix.nnz * layers + mdp.available.size
        if terms * LEAST_SECONDS_PER_TERM > seconds:
            return Finding(UNCHECKED, "the exact check would not finish in time")
        try:
            word, reason = self._claim.verdict(side, deadline)
        except Unreadable as error:
            return Finding(UNCHECKED, f"the exact check cannot read the result: {error}")
        except Exception as error:  # The floating-point verdict must not be lost to this.
            return Finding(UNCHECKED, f"the exact check itself failed ({error!r})")
        return Finding(word, reason, exact=word == PROVED)

    @cached_property
    def _claim(self) -> Claim:
        given = {name: _plain(vars(self._result).get(name)) for name in READ_FIELDS}
        return claim_of({**given, "mdp": _plain(_arrays(self._mdp))})


def combined(exact: Finding, floating: Finding) -> Finding:
    """Either check can refute a side. Only the floating one reads the labels, so the checker
    cannot stand in for it where it was cut short.
    """
    if floating.verdict == REFUTED:
        return floating
    labels_read = floating.verdict == PROVED or floating.doubt
    if exact.verdict == PROVED and labels_read:
        return exact._replace(reason=f"{exact.reason} (in interval arithmetic, by the checker)")
    if exact.verdict == REFUTED:
        return exact._replace(reason=f"in interval arithmetic, {exact.reason}")
    if floating.verdict == PROVED:
        how = f"in floating point, with the solver's code; {exact.reason}"
        return floating._replace(reason=f"{floating.reason} ({how})")
    return floating


def _arrays(mdp: MDP) -> dict[str, Any]:
    given, table = mdp.arguments(), mdp.transitions
    named = {
        "lbopt_version": 1,
        "reward_family": mdp.reward_family.name,
        "rewards": given["R"],
        "transitions_data": table.matrix.data,
        "transitions_indices": table.matrix.indices,
        "transitions_indptr": table.matrix.indptr,
        "transitions_shape": (table.n_layers, *mdp.shape[1:]),
        **vars(mdp.reward_family),
        **{name: given[name] for name in ("horizon", "initial", "available", "terminal")},
    }
    arrays = {name: np.asarray(value) for name, value in named.items() if value is not None}
    return arrays | {"state_names": np.array(mdp.state_names or (), dtype=object)}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return Table(value.shape, value.ravel().tolist())
    if isinstance(value, sparse.csr_array):
        parts = {name: _plain(getattr(value, name)) for name in ("data", "indices", "indptr")}
        return {"$": "sparse", "shape": list(map(int, value.shape)), **parts}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        tag = re.sub(r"(?<=.)(?=[A-Z])", "-", type(value).__name__).lower()
        return {
            "$": tag,
            **{item.name: _plain(getattr(value, item.name)) for item in fields(value)},
        }
    return value
