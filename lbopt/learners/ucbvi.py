"""The options of UCBVI."""

from dataclasses import dataclass
from typing import Any

from lbopt.base import checks
from lbopt.learners.baselines.options import class_of

BONUSES = ("hoeffding", "bernstein")


@dataclass(frozen=True, kw_only=True)
class UCBVI:
    """UCBVI. The defaults are Lemma 6 of Tirinzoni, Pirotta and Lazaric, with δ = 1/K.

    Attributes:
        bonus: "hoeffding", or "bernstein", which uses the empirical variances.
        bonus_scale: Multiplies the bonus before it is capped at H.
        known_transitions: Plan with the true transitions, and keep a bonus for the reward only.
        shared_estimates: Pool the data of all stages. The model must be stationary.
    """

    bonus: str = "hoeffding"
    bonus_scale: float = 1.0
    known_transitions: bool = False
    shared_estimates: bool = False

    def __post_init__(self) -> None:
        vars(self).update(
            bonus=checks.choice("bonus", self.bonus, BONUSES),
            bonus_scale=checks.number("bonus_scale", self.bonus_scale, at_least=0),
            known_transitions=checks.flag("known_transitions", self.known_transitions),
            shared_estimates=checks.flag("shared_estimates", self.shared_estimates),
        )

    @property
    def bound_class(self) -> dict[str, Any]:
        """The options of `solve_lower_bound` for the class that bounds this learner."""
        return class_of(self)

    @property
    def name(self) -> str:
        """The learner in words, with the options that differ from the defaults."""
        changes = {
            "Bernstein": self.bonus == "bernstein",
            f"bonus x {self.bonus_scale:g}": self.bonus_scale != 1,
            "known transitions": self.known_transitions,
            "shared estimates": self.shared_estimates,
        }
        listed = ", ".join(text for text, changed in changes.items() if changed)
        return f"UCBVI ({listed})" if listed else "UCBVI"
