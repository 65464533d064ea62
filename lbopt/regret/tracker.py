"""The best bracket of a run so far, at alpha = 0."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lbopt.base.arrays import Array
from lbopt.base.bracket import Bracket
from lbopt.base.clock import Clock
from lbopt.certificates.best import BestBracket, Side
from lbopt.certificates.question import Question
from lbopt.certificates.regret import no_excursions, no_witnesses

# Builds the (H, S, A) allocation of an upper side, outside the optimal support.
Allocator = Callable[[], Array]
# Closing a little early leaves room for the rounding of the completed allocation's cost.
CLOSING_PART = 0.999
# The part of `tol` that margins may use.
TOL_PART = 0.3
# A round makes headway if it narrows the bracket to this part. Patience is low past a quarter.
HEADWAY, LOW_PATIENCE = 0.97, 0.75
# A back end's answer with a larger residual is only a guess, from which lbopt's repair goes on.
SOUND_RESIDUAL = 1e-2


@dataclass
class Memory:
    """What one run leaves to the next, which differs from it in its costs alone."""

    cuts: Any = None  # in the form that the run's own method keeps them
    start: Array | None = None  # (H, S, A) visits at alpha = 0


class Tracker(BestBracket[Any, Allocator | None]):
    """The lower side's evidence is its certificate.

    Attributes:
        estimate: The cost of the best allocation in which the search has found no fault.
        residual: That of the master's last answer to its scaled program. None if there was none.
        helpers: The solvers whose sound answers have moved a side, the latest last.
    """

    def __init__(self, question: Question, clock: Clock, memory: Memory | None = None) -> None:
        options, plan = question.options, question.plan
        decoupled = no_excursions if question.quadratic else no_witnesses
        super().__init__(clock, Side(0.0, decoupled(plan.tie_tol)), None)
        self.down = (1 - options.alpha) * max(0.0, 1 - plan.rounding)
        self.up = (1 - options.alpha) * (1 + plan.rounding)
        self._tol = options.tol
        self.estimate: float | None = None
        self.memory = memory or Memory()
        self.residual: float | None = None
        self.helpers: list[str] = []

    @property
    def sound(self) -> bool:
        """Whether the last answer solved its program. Back ends go by names in upper case."""
        if self.solver is None or not self.solver.isupper():
            return True
        return self.residual is not None and self.residual <= SOUND_RESIDUAL

    def _record(self) -> None:
        if self.solver is not None and self.sound and self.helpers[-1:] != [self.solver]:
            self.helpers.append(self.solver)
        super()._record()

    @property
    def bracket(self) -> Bracket:
        """At the user's alpha, and widened for rounding."""
        return Bracket(self.lower * self.down, self.upper * self.up)

    @property
    def allowance(self) -> float:
        """What a master's doubt may cost, and so may the margins."""
        return TOL_PART * self._tol * self.lower

    @property
    def closed(self) -> bool:
        return self.bracket.width <= CLOSING_PART * self._tol

    @property
    def finished(self) -> bool:
        return self.closed or self.clock.expired

    def show(self) -> None:
        bracket = self.bracket
        self.progress.show(f"{self.clock.elapsed:.0f} s  {bracket}  width {bracket.width:.1e}")


class Patience:
    """Notices when a run has stopped making headway."""

    def __init__(self, rounds: int) -> None:
        self._rounds, self._left, self._best = rounds, rounds, math.inf

    def run_out(self, gap: float) -> bool:
        self._left -= 1
        if gap < HEADWAY * self._best:
            self._best = gap
            self.renew()
        return self._left < 0

    @property
    def low(self) -> bool:
        return self._left < LOW_PATIENCE * self._rounds

    def renew(self) -> None:
        self._left = self._rounds
