"""The options of the baselines. All are in the unit in which `reward_range` is [0, 1]."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

from lbopt.base import checks


class Baseline:
    """Each field is a flag, or a number within the `_LIMITS` of its name."""

    _TITLE: ClassVar[str]
    _LIMITS: ClassVar[dict[str, dict[str, float]]]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name not in self._LIMITS:
                vars(self)[name] = checks.flag(name, value)
            elif value is not None or getattr(type(self), name) is not None:
                vars(self)[name] = checks.number(name, value, **self._LIMITS[name])

    @property
    def bound_class(self) -> dict[str, Any]:
        """The options of `solve_lower_bound` for the class that bounds this learner."""
        return class_of(self)

    @property
    def name(self) -> str:
        """The learner in words, with the options that differ from the defaults."""
        changes = [
            field.name.replace("_", " ") + ("" if value is True else f" {value:g}")
            for field in fields(self)  # type: ignore[arg-type]
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{self._TITLE} ({', '.join(changes)})" if changes else self._TITLE


def class_of(learner: Any) -> dict[str, Any]:
    known, shared = (getattr(learner, x, False) for x in ("known_transitions", "shared_estimates"))
    return {"alternatives": "rewards" if known else "all", "tied": "stages" if shared else None}


@dataclass(frozen=True, kw_only=True)
class PSRL(Baseline):
    """Posterior sampling, after Osband, Russo and Van Roy, "(More) Efficient Reinforcement Learning
    via Posterior Sampling". Each episode plays the best policy of one sampled model.

    Attributes:
        prior_mean: Of each mean reward.
        prior_count: How many rewards that prior is worth. Bernoulli rewards get a beta prior, and
            others a normal one.
        transition_prior: The total weight of each row's Dirichlet prior, spread evenly.
        known_transitions: Plan with the true transitions.
        shared_estimates: Pool the data of all stages. The model must be stationary.
    """

    _TITLE = "PSRL"
    _LIMITS: ClassVar = {
        "prior_mean": {"above": 0, "below": 1},
        "prior_count": {"at_least": 1e-6},
        "transition_prior": {"at_least": 1e-6},
    }

    prior_mean: float = 0.5
    prior_count: float = 2.0
    transition_prior: float = 1.0
    known_transitions: bool = False
    shared_estimates: bool = False


@dataclass(frozen=True, kw_only=True)
class RLSVI(Baseline):
    """Tabular randomised least-squares value iteration, after Osband, Van Roy, Russo and Wen,
    "Deep Exploration via Randomized Value Functions". Each Q is drawn from a normal posterior.

    Attributes:
        noise: The standard deviation that it assumes of a reward plus the next value. By default
            H / 2, or the rewards' own if that is more.
        prior_mean: Of each Q.
        prior_count: How many observations that prior is worth.
        shared_estimates: Pool the data of all stages. The model must be stationary.
    """

    _TITLE = "RLSVI"
    _LIMITS: ClassVar = {
        "noise": {"at_least": 0},
        "prior_mean": {},
        "prior_count": {"at_least": 1e-6},
    }

    noise: float | None = None
    prior_mean: float = 0.0
    prior_count: float = 1.0
    shared_estimates: bool = False


@dataclass(frozen=True, kw_only=True)
class QLearning(Baseline):
    """Optimistic Q-learning with the Hoeffding bonus, after Jin, Allen-Zhu, Bubeck and Jordan,
    "Is Q-learning Provably Efficient?", with a failure probability of 1/K.

    Attributes:
        bonus_scale: The constant c of the bonus c √(H³ι/n), which the paper leaves open.
    """

    _TITLE = "Q-learning"
    _LIMITS: ClassVar = {"bonus_scale": {"at_least": 0}}

    bonus_scale: float = 1.0
