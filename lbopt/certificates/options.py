"""The options of the regret bound, and which of them go together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from lbopt.base import checks
from lbopt.base.arrays import Array
from lbopt.base.errors import OptionError
from lbopt.certificates.alternatives import ALTERNATIVES, AlternativeClass
from lbopt.certificates.ties import check_stationary, check_tied_laws, checked_tied, tie_classes
from lbopt.mdp.model import MDP
from lbopt.mdp.modelling import (
    MODELLING,
    AffineLimits,
    Structure,
    VisitLimit,
    checked_modelling,
    require_non_negative,
    same,
)

METHODS = ("auto", "policies", "decoupled")


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundOptions(Mapping[str, Any]):
    """The options of `solve_lower_bound`. `method`, `solver`, `tol` and `time_limit` say how the
    number is sought, and the others which number it is.

    They read as attributes, or by name like those of any result.
    """

    alpha: float = 0.0
    dynamics_constraint: bool = True
    alternatives: str = "rewards"
    tied: str | Array | None = None
    tie_tol: float | None = None
    method: str = "auto"
    solver: str | None = None
    tol: float = 1e-4
    time_limit: float = 60.0
    cost: Array | None = None
    constraints: tuple[VisitLimit | AffineLimits, ...] = ()
    structure: Structure | None = None

    # A mapping compares its values, which an array of labels would break.
    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def alternative_class(self) -> AlternativeClass:
        return ALTERNATIVES[self.alternatives]

    @property
    def plays_unreachable(self) -> bool:
        """Whether an allocation may, and need, visit nodes that no policy reaches."""
        return self.alternative_class.adds_moves and not self.dynamics_constraint

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


def checked_options(mdp: MDP, **given: Any) -> BoundOptions:
    raw = BoundOptions(**given)
    options = BoundOptions(
        alpha=checks.number("alpha", raw.alpha, at_least=0, below=1),
        dynamics_constraint=checks.flag("dynamics_constraint", raw.dynamics_constraint),
        alternatives=checks.choice("alternatives", raw.alternatives, list(ALTERNATIVES)),
        tied=checked_tied(mdp, raw.tied),
        tie_tol=raw.tie_tol
        if raw.tie_tol is None
        else checks.number("tie_tol", raw.tie_tol, at_least=0),
        method=checks.choice("method", raw.method, METHODS),
        solver=raw.solver,
        tol=checks.number("tol", raw.tol, above=0, below=1),
        time_limit=checks.seconds(raw.time_limit),
        **checked_modelling(raw.cost, raw.constraints, raw.structure),
    )
    _check_combination(mdp, options)
    if options.tied is not None:
        if options.method == "decoupled":
            raise OptionError(
                "The decoupled bound is false for tied rewards, since one observation then "
                'informs several triples. Use method="auto".'
            )
        if is_stationary(options):
            check_stationary(mdp, options.tied)
        exactly = is_stationary(options) or not mdp.reward_family.parametric
        check_tied_laws(mdp, tie_classes(mdp, options.tied), exactly=exactly)
    return options


def with_model_defaults(mdp: MDP, **given: Any) -> dict[str, Any]:
    """The user's `cost`, `constraints` and `structure`, or where one is None the model's own."""
    chosen = {name: mdp.bound_options.get(name) if x is None else x for name, x in given.items()}
    chosen = checked_modelling(**chosen)
    if chosen["cost"] is not None:
        require_non_negative("cost", chosen["cost"])
    return chosen


def _check_combination(mdp: MDP, options: BoundOptions) -> None:
    if options.constraints and options.method != "auto":
        raise OptionError(f'Limits on the visits need method="auto", not {options.method!r}.')
    if options.structure is None:
        return
    for refused, reason in [
        (mdp.reward_family.bounded, "Gaussian rewards, since a range is a structure of its own"),
        (options.alternative_class.changes_moves, 'known transitions: alternatives="rewards"'),
        (options.tied is not None, "no ties. State them in the structure, as one-hot features"),
        (options.method == "decoupled", 'method="auto": the decoupled bound is false for it'),
        (options.method == "policies", 'method="auto": the paper\'s form has no structure'),
        (options.solver is not None, 'no solver=. For a back end, compile with form="generated"'),
    ]:
        if refused:
            raise OptionError(f"A structure needs {reason}.")


def is_stationary(options: BoundOptions) -> bool:
    """Whether each pair has one unknown row of transitions, and one reward law, for all stages."""
    return options.tied is not None and options.alternative_class.changes_moves


def comparison_fault(full: Any, relaxed: Any) -> str | None:
    """Why two results are not one question with the dynamics constraint and without."""
    one, other = full.options, relaxed.options
    if not (isinstance(one, BoundOptions) and isinstance(other, BoundOptions)):
        return "the halves of the comparison are not both regret bounds"
    if full.mdp != relaxed.mdp or full.mdp.precision != relaxed.mdp.precision:
        return "the halves of the comparison are for different models"
    if one.dynamics_constraint is not True or other.dynamics_constraint is not False:
        return "the comparison must have the dynamics constraint in its first half only"
    for name in ("alpha", "alternatives", "tied", "tie_tol", *MODELLING):
        if not same(getattr(one, name), getattr(other, name)):
            return f"the halves of the comparison differ in {name}"
    return None
