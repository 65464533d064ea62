"""Put a program together: list its terms, scale them, state it, and name its parts."""

import math
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.certificates.question import Question
from lbopt.convex.extensions import counted_entry
from lbopt.convex.program import Program
from lbopt.regret.compile.scaling import natural_units, scaled
from lbopt.regret.compile.terms import Listing, list_terms
from lbopt.regret.program import theorem_1


class Parts(NamedTuple):
    """Plain arrays, from which a child process can build the program."""

    shape: tuple[int, int, int]
    listing: Listing
    units: Array
    by_policy: bool

    @property
    def size(self) -> int:
        return len(self.units) if self.listing.rows is None else self.listing.rows.nnz


def parts_of(question: Question) -> Parts:
    listing = list_terms(question)
    if not len(listing.triples):
        raise OptionError("Every episode ends before its first action, so there is no program.")
    units = natural_units(question, listing.triples, listing.terms)
    return Parts(question.mdp.shape, listing, units, question.options.method == "policies")


def build_program(parts: Parts, certify: Any = None, question: Question | None = None) -> Program:
    """Its variables are scaled, and its named expressions are in the user's units."""
    listing, count = parts.listing, len(parts.units)
    units = scaled(listing.terms, parts.units)
    stated = theorem_1(units.terms)
    entries = (np.ones(count), (listing.triples, np.arange(count)))
    scatter = sparse.csr_array(entries, (math.prod(parts.shape), count))
    expressions: dict[str, Any] = {}
    if parts.by_policy:
        expressions["policies"] = cp.Constant(listing.rows @ scatter.T)
    if stated.omega is not None:
        expressions["omega"] = cp.multiply(units.omega, stated.omega)
    expressions["regret"] = stated.objective
    flat = (scatter @ sparse.diags_array(units.eta)) @ stated.eta
    expressions["allocation"] = cp.reshape(flat, parts.shape, order="C")
    return Program(
        cp.Minimize(stated.objective),
        stated.groups,
        expressions,
        cone=listing.cone,
        unit=float(units.terms.costs.sum()) or 1.0,
        certify=certify,
        caution=partial(_caution, question, listing.triples, stated.eta) if question else None,
    )


def _caution(question: Question, triples: Array, eta: Any, item: Any) -> str | None:
    mdp, optimal = question.mdp, np.flatnonzero(question.plan.support.flat[triples])
    if (entry := counted_entry(item, eta, optimal)) is None:
        return None
    place = mdp.names.place(*map(int, np.unravel_index(triples[entry], mdp.shape)))
    return (
        f"This counts optimal play, at {place}. A learner plays that about K times, so the program "
        "takes its rewards as known, however few visits it is given. The answer is then no bound "
        "for a learner that keeps to this extension."
    )
