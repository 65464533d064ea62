"""Runs beside a model, or a bound, that has a cost, limits or a structure."""

import math
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import lbopt
from lbopt.cli.main import main
from lbopt.learners import diagnose

ARMS = lbopt.instances.bandit([1.0, 0.5])  # The bound on the regret is 4.
COST = np.array([[0, 3.0]])
LIMITS = (lbopt.VisitLimit(COST, at_most=1),)
ONE_HOT = lbopt.Linear(np.eye(2)[None])
COSTLY = ARMS.replace(bound_options={"cost": COST, "constraints": LIMITS})
STRUCTURED = ARMS.replace(bound_options={"structure": ONE_HOT})


def bound_with(**options):
    bound = lbopt.solve_lower_bound(ARMS)
    return replace(bound, options=replace(bound.options, **options))


def run_on(mdp):
    return lbopt.simulate(mdp, episodes=50, runs=1)


def legend_of(run, bound):
    ax = lbopt.plot.regret(run, bound=bound, ax=Figure().add_subplot())
    return " ".join(ax.get_legend_handles_labels()[1])


def test_a_bound_on_another_cost_is_refused():
    run, bound = run_on(ARMS), bound_with(cost=COST)
    with pytest.raises(lbopt.OptionError, match='cost="regret"'):
        diagnose(run, bound=bound)
    with pytest.raises(lbopt.OptionError, match='cost="regret"'):
        legend_of(run, bound)


def test_the_default_bound_leaves_out_the_cost_and_the_limits(tmp_path, capsys):
    bound = diagnose(run_on(COSTLY)).bound
    assert bound.value == pytest.approx(4, rel=1e-4)
    assert bound.options.cost is None and not bound.options.constraints
    lbopt.save(COSTLY, path := str(tmp_path / "m.yaml"))
    assert main(["simulate", path, "--episodes", "50", "--bound", "--alternatives", "rewards"]) == 0
    assert f"{bound.bracket} x log K" in capsys.readouterr().out


def test_limits_leave_the_learner_uncovered():
    run, bound = run_on(ARMS), bound_with(constraints=LIMITS)
    assert "keep its limits" in diagnose(run, bound=bound).warnings[0]
    with pytest.warns(UserWarning, match="keep its limits"):
        assert "not covered" in legend_of(run, bound)


def test_a_structure_covers_the_learner_and_opens_the_information():
    run, bound = run_on(STRUCTURED), bound_with(structure=ONE_HOT)
    plain, found = diagnose(run, bound=bound_with()), diagnose(run, bound=bound)
    assert plain.least_explored == (0, 0, 1) and found.least_explored is None
    assert found.information == (plain.information.lower, math.inf)
    assert "assumes a structure" in found.warnings[0]
    with pytest.warns(UserWarning, match="assumes a structure"):
        assert "not covered" not in legend_of(run, bound)


def test_information_ignores_cost_and_limits_and_refuses_a_structure():
    visits = [[[0, 16.0]]]
    assert lbopt.information(COSTLY, visits).value == pytest.approx(2, rel=1e-4)
    with pytest.raises(lbopt.OptionError, match="carries a structure"):
        lbopt.information(STRUCTURED, visits)
