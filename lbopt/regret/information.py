"""How much an allocation tells the model from its closest alternative."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lbopt.base.arrays import Array, frozen
from lbopt.base.bracket import Bracket
from lbopt.base.clock import Clock, OutOfTime
from lbopt.base.errors import OptionError
from lbopt.base.interrupts import interruptible
from lbopt.bounding.general.complexities import local_complexities
from lbopt.bounding.general.rooms import ExactRooms
from lbopt.bounding.information import Observations, checked_visits
from lbopt.certificates.options import BoundOptions, checked_options
from lbopt.certificates.question import Question, pose
from lbopt.certificates.regret import InformationCertificate, no_witnesses
from lbopt.certificates.result import Result
from lbopt.certificates.statuses import OPTIMAL, TIME_LIMIT, Stop
from lbopt.mdp.model import MDP, require_model
from lbopt.regret.general.alternative_models import solo_witness, witness_model
from lbopt.regret.general.closest import Closest, ClosestSearch
from lbopt.regret.warnings import doubt_warning, tie_warnings


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Information(Result):
    """A bracket on inf Σ η·KL over the alternatives. It is infinite if there are none.

    Attributes:
        alternative: The closest alternative found.
        root: The (stage, state, action) that is better than optimal in it.
        allocation: The (H, S, A) visits that were given.
        warnings: Gaps that were read as ties, and why rounding keeps the bracket open, if it does.
    """

    lower: float
    upper: float
    status: str
    alternative: MDP | None
    root: tuple[int, int, int] | None
    warnings: tuple[str, ...] = ()
    allocation: Array | None = None
    certificate: InformationCertificate | None = None
    mdp: Any = None
    options: BoundOptions = field(default_factory=BoundOptions)
    timings: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The answer by field name. `lbopt.save` keeps the models and the certificate too."""
        names = ("lower", "upper", "value", "status", "width", "root", "warnings", "timings")
        return {**{name: getattr(self, name) for name in names}, "options": dict(self.options)}

    def __repr__(self) -> str:
        text = f"Information {Bracket(self.lower, self.upper)} nats ({self.status})"
        if self.alternative is not None and self.root is not None:
            text += f"; the closest alternative favours {self.alternative.names.place(*self.root)}"
        return "\n".join([text, *(f"warning: {note}" for note in self.warnings)])


def local_complexity(
    mdp: MDP, *, alternatives: str = "rewards", tie_tol: float | None = None
) -> Array:
    """K as (H, S, A): the least KL at one triple that lifts its Q to V*.

    It is infinite where no change surely does, 0 at optimal actions, and NaN at unavailable ones.
    """
    options = checked_options(require_model(mdp), alternatives=alternatives, tie_tol=tie_tol)
    question, costs = pose(mdp, options), np.where(mdp.available, 0.0, np.nan)
    suboptimal = question.plan.gaps > 0
    costs[suboptimal] = local_complexities(ExactRooms(question), suboptimal, Clock()).most
    return costs


@interruptible()
def information(
    mdp: MDP,
    allocation: Any,
    *,
    alternatives: str = "rewards",
    tied: Any = None,
    tol: float = 1e-4,
    time_limit: float | None = 60,
    tie_tol: float | None = None,
) -> Information:
    """Bracket the information that (H, S, A) visits hold against the closest alternative.

    A learner's counts after K episodes should hold about log K. The options are those of
    `solve_lower_bound`. The result saves, and `verify` checks it. A cost or limits that the model
    carries play no part, and a structure is an error.
    """
    if "structure" in require_model(mdp).bound_options:
        raise OptionError(
            "The model carries a structure, and information searches all alternatives, so its "
            "closest one may lie outside it. For that number, use mdp.replace(bound_options=None)."
        )
    options = checked_options(
        mdp,
        alternatives=alternatives,
        tied=tied,
        tol=tol,
        time_limit=time_limit,
        tie_tol=tie_tol,
    )
    clock = Clock(options.time_limit)
    try:
        with clock.binding():
            question = pose(mdp, options)
    except OutOfTime:
        return _unplanned(mdp, options, clock)
    visits = frozen(checked_visits(mdp, allocation, question.plan.support))
    return bracket_information(question, visits, clock)


def bracket_information(question: Question, visits: Array, clock: Clock) -> Information:
    mdp, plan, options = question.mdp, question.plan, question.options
    seen = Observations(question, visits, clock)
    search, lone_least, closest = ClosestSearch(seen, clock), 0.0, None
    with Stop() as stop, np.errstate(all="ignore"), clock.binding(), search.progress:
        lone_least = _lone_side(seen, search)
        search.run()
        clock.keep_to()
    with suppress(OutOfTime):
        closest = search.above.evidence or _closest_solo(seen, search.upper)
    lower = min(search.lower, lone_least) * max(0.0, 1 - plan.rounding)
    bracket = Bracket(lower, search.upper * (1 + plan.rounding))
    closed, doubtful = bracket.width <= options.tol, seen.rooms.doubtful
    doubts = [doubt_warning(mdp, plan, doubtful)] if doubtful and not closed else []
    stage, state, action = map(int, np.unravel_index(closest.root if closest else 0, mdp.shape))
    return Information(
        lower=bracket.lower,
        upper=bracket.upper,
        status=OPTIMAL if closed else stop.reason,
        alternative=witness_model(question, closest.witness, 0) if closest else None,
        root=(stage, state, action) if closest else None,
        warnings=(*tie_warnings(plan, options.tie_tol), *doubts),
        allocation=visits,
        certificate=InformationCertificate(
            tie_tol=plan.tie_tol, closest=closest.witness if closest else no_witnesses(plan.tie_tol)
        ),
        mdp=mdp,
        options=options,
        timings=clock.timings(),
    )


def _lone_side(seen: Observations, search: ClosestSearch) -> float:
    """Offer what each root gives alone, and return the least cost of those outside the graph."""
    solo, roots = seen.solo, seen.solo_roots
    search.offer_upper(float(solo.most.min(initial=math.inf)), None)
    doubtful = seen.space.lone[roots] & solo.doubtful
    seen.rooms.doubtful.update(np.flatnonzero(roots)[doubtful].tolist())
    return seen.lone_least


def _closest_solo(seen: Observations, upper: float) -> Closest | None:
    if upper == math.inf or not seen.solo.most.min(initial=math.inf) < math.inf:
        return None
    root = int(np.flatnonzero(seen.solo_roots)[seen.solo.most.argmin()])
    witness = solo_witness(seen.question, root)
    return Closest(witness, root) if witness and seen.favours(witness, root) else None


def _unplanned(mdp: MDP, options: BoundOptions, clock: Clock) -> Information:
    """The bracket that holds for any visits."""
    return Information(
        lower=0.0,
        upper=math.inf,
        status=TIME_LIMIT,
        alternative=None,
        root=None,
        certificate=InformationCertificate(tie_tol=math.nan, closest=no_witnesses(math.nan)),
        mdp=mdp,
        options=options,
        timings=clock.timings(),
    )
