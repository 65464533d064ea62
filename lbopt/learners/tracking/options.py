"""The options of the tracking learner."""

from dataclasses import dataclass
from typing import Any

from lbopt.base import checks
from lbopt.certificates.alternatives import ALTERNATIVES
from lbopt.certificates.ties import TIES


@dataclass(frozen=True, kw_only=True, eq=False)
class Tracking:
    """A learner that explores only until its data rule out every rival of its best policy.

    Its regret is close to v* log K in measurements. That is not proved. It knows the reward
    family, which must be Gaussian or Bernoulli, and what its class says.

    Attributes:
        alternatives: What it does not know, as in `solve_lower_bound`.
        tied: The triples that it knows to share a mean, as in `solve_lower_bound`.
    """

    alternatives: str = "rewards"
    tied: Any = None

    def __post_init__(self) -> None:
        vars(self)["alternatives"] = checks.choice(
            "alternatives", self.alternatives, list(ALTERNATIVES)
        )
        if isinstance(self.tied, str):
            vars(self)["tied"] = checks.choice("tied", self.tied, TIES)

    @property
    def bound_class(self) -> dict[str, Any]:
        """The options of `solve_lower_bound` for the class that bounds this learner."""
        return {"alternatives": self.alternatives, "tied": self.tied}

    @property
    def name(self) -> str:
        """The learner in words, with the options that differ from the defaults."""
        changes = [self.alternatives] * (self.alternatives != "rewards")
        changes += ["tied"] * (self.tied is not None)
        return f"Tracking ({', '.join(changes)})" if changes else "Tracking"
