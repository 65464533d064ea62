"""What several readers of other people's models need."""

from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.errors import ModelError

# These leave the process as the table describes it.
TRANSPARENT_WRAPPERS = {
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
}


def attributes(source: Any, names: tuple[str, ...], wanted: str) -> list[Any]:
    for name in names:
        if getattr(source, name, None) is None:
            raise ModelError(f"{type(source).__name__} has no attribute {name}. Give {wanted}.")
    return [getattr(source, name) for name in names]


def discount_notes(discount: Any) -> list[str]:
    if discount is None or discount == 1:
        return []
    return [f"The source's discount of {discount} is unused: rewards add up undiscounted."]


def mean_rewards(pair: Array, probability: Array, reward: Array, pairs: int) -> tuple[Array, bool]:
    """Each pair's mean over its outcomes, and whether some pair's outcomes differ in reward."""
    least, most = np.full(pairs, np.inf), np.full(pairs, -np.inf)
    with np.errstate(invalid="ignore", divide="ignore"):
        np.minimum.at(least, pair, reward)
        np.maximum.at(most, pair, reward)
        total = np.bincount(pair, probability, pairs)
        # Clipping keeps a constant reward exact, and a mean inside its family's range.
        means = np.clip(np.bincount(pair, probability * reward, pairs) / total, least, most)
    return np.where(total > 0, means, 0.0), bool((least < most).any())


def ignored_wrappers(env: Any) -> list[str]:
    notes = []
    while hasattr(env, "env") and env is not getattr(env, "unwrapped", env):
        if type(env).__name__ not in TRANSPARENT_WRAPPERS:
            notes.append(
                f"The wrapper {type(env).__name__} is ignored: "
                "the model is the unwrapped environment's table."
            )
        env = env.env
    return notes
