"""Whether a lower bound speaks of the learner that it is set beside."""

from typing import Any

import numpy as np

from lbopt.base.errors import OptionError
from lbopt.certificates.ties import tie_classes
from lbopt.learners.result import Simulation
from lbopt.learners.reward_scale import UNIT_RANGE
from lbopt.mdp.modelling import Linear
from lbopt.regret.result import LowerBound

ASYMPTOTIC = (
    "The lower bound is asymptotic: it limits regret / log K as K grows without end, and a run "
    "of any fixed length can lie below it."
)


def require_simulation(run: Any) -> Simulation:
    if not isinstance(run, Simulation):
        raise OptionError(f"Expected a result of lbopt.simulate, not {type(run).__name__}.")
    return run


def require_bound(bound: Any) -> LowerBound:
    if not isinstance(bound, LowerBound):
        raise OptionError(
            f"Expected a result of lbopt.solve_lower_bound, not {type(bound).__name__}."
        )
    return bound


def require_regret_bound(bound: Any) -> LowerBound:
    if require_bound(bound).options.cost is not None:
        raise OptionError(
            "The bound is on the total of another cost, and the runs measure regret. "
            'Solve it with cost="regret".'
        )
    return bound


def coverage_warnings(run: Simulation, bound: LowerBound) -> list[str]:
    """What the learner knows and the bound's class does not.

    A bound for another model, or on another cost than the regret, is an error.
    """
    if require_simulation(run).mdp != require_bound(bound).mdp:
        raise OptionError("The bound is for another model than the runs. Solve it on run.mdp.")
    require_regret_bound(bound)
    notes = []
    if bound.options.constraints:
        notes.append(
            "The bound is for learners that keep its limits on the visits, and the simulation "
            "imposes none, so the learner may beat it. Solve the bound with constraints=[]."
        )
    if run.options["shared_estimates"] and not _ties_stages(bound):
        known, advice = run.options["known_transitions"], 'Solve the bound with tied="stages".'
        if bound.options.structure is not None:
            advice = 'Solve the bound with tied="stages" in place of the structure.'
        elif (
            not known and bound.mdp.stationary and not bound.options.alternative_class.changes_moves
        ):
            advice += ' With alternatives="same-support" or "all" too, it fits this learner best.'
        notes.append(
            "The learner shares estimates across stages, and the bound takes the stages as "
            f"unrelated, so the learner may beat it. {advice}"
        )
    elif not _ties_as_much(bound, run.options.get("tied")):
        notes.append(
            "The learner knows of triples that share a mean, and the bound takes them as "
            "unrelated, so the learner may beat it. Solve the bound with the learner's tied."
        )
    if run.options["known_transitions"] and bound.options.alternative_class.changes_moves:
        notes.append(
            "The learner knows the transitions, and the bound takes them as unknown, so the "
            'learner may beat it. Solve the bound with alternatives="rewards".'
        )
    if run.options.get("alternatives") == "same-support" and bound.options.alternatives == "all":
        notes.append(
            "The learner knows which transitions exist, and the bound does not, so the learner "
            'may beat it. Solve the bound with alternatives="same-support".'
        )
    return notes


def structure_warnings(bound: LowerBound) -> list[str]:
    """A learner that knows less than the bound assumes is still covered by it."""
    if bound.options.structure is None:
        return []
    return [
        "The bound assumes a structure in the rewards, which the simulation does not give to the "
        "learner. The bound still holds, but one with no structure may be far higher."
    ]


def range_warnings(run: Simulation) -> list[str]:
    """A warning if the learner was given a range that the reward family's means can leave."""
    is_optimistic = "bonus_scale" in run.options
    assumed = run.options["reward_range"] or (UNIT_RANGE if is_optimistic else None)
    family = run.mdp.reward_family
    if assumed is None or (assumed[0] <= family.low and family.high <= assumed[1]):
        return []
    return [
        "The learner takes every mean to lie in its reward range, and the bound's "
        "alternatives need not. It may beat a bound that rests on means outside that range."
    ]


def _ties_as_much(bound: LowerBound, tied: Any) -> bool:
    """Whether the bound ties all that the learner does. Ties of the stages have their own test."""
    if tied is None or (isinstance(tied, str) and tied == "stages"):
        return True
    mdp, theirs = bound.mdp, bound.options.tied
    untied = np.arange(mdp.rewards.size).reshape(mdp.shape)
    own, theirs = (tie_classes(mdp, untied if x is None else x) for x in (tied, theirs))
    pairs = np.unique([own[mdp.available], theirs[mdp.available]], axis=1)
    return pairs.shape[1] == len(np.unique(pairs[0]))


def _ties_stages(bound: LowerBound) -> bool:
    if isinstance(structure := bound.options.structure, Linear):
        features = structure.features
        return features.ndim == 3 or bool((features == features[0]).all())
    if bound.options.tied is None:
        return bound.mdp.horizon == 1
    classes = tie_classes(bound.mdp, bound.options.tied)
    return bool((classes == classes[0])[bound.mdp.available].all())
