"""Published and independently computed values."""

import json
from pathlib import Path

import numpy as np
import pytest

import lbopt
from tests.modelling.plain import assert_proved

MODELS = json.loads((Path(__file__).parents[1] / "reference" / "modelling.json").read_text())[
    "models"
]


def assert_brackets(mdp, expected, **options):
    result = lbopt.solve_lower_bound(mdp, **options)
    # The references are good to 3e-6.
    assert result.status == "optimal" and result.lower * (1 - 3e-6) <= expected <= result.upper * (
        1 + 3e-6
    )
    assert_proved(mdp, result)


@pytest.mark.parametrize("name", MODELS)
def test_cost_limit_and_features(name):
    case = MODELS[name]
    mdp = lbopt.MDP(case["transitions"], case["rewards"], initial=case["initial"])
    capped = np.zeros(mdp.shape)
    capped[tuple(case["limit"]["triple"])] = 1
    assert_brackets(mdp, case["plain"])
    assert_brackets(mdp, case["with_cost"], cost=case["cost"])
    assert_brackets(
        mdp,
        case["limited"],
        constraints=[lbopt.VisitLimit(capped, at_most=case["limit"]["at_most"])],
    )
    assert_brackets(mdp, case["linear"], structure=lbopt.Linear(case["features"]))


def test_the_end_of_optimism():
    """Example 4 of Lattimore and Szepesvári, with a = 2."""
    arms = np.array([[1, 0], [0, 1], [0.99, 0.02]])
    assert_brackets(lbopt.instances.bandit(arms[:, 0]), 8, structure=lbopt.Linear(arms[None]))


def test_lipschitz_bandits():
    """The linear program of Magureanu, Combes and Proutiere."""
    x = np.linspace(0, 1, 11)
    mdp = lbopt.instances.bandit(1 - abs(x - 0.3))
    assert_brackets(mdp, 88.523810)
    assert_brackets(mdp, 79.070483, structure=lbopt.Lipschitz(abs(x[:, None] - x), constant=2))
