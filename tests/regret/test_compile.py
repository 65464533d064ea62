"""The compiled programs, solved as a user would."""

import cvxpy as cp
import numpy as np
import pytest

import lbopt
from lbopt.convex import worker
from tests import references
from tests.regret.oracle import Enumeration, random_model

pytestmark = pytest.mark.filterwarnings("ignore:.*dimension greater than 2")
TREE = lbopt.instances.binary_tree(depth=3, actions=2, epsilon=0.1)


@pytest.mark.parametrize("form", ["occupancy", "policies"])
@pytest.mark.parametrize("seed", range(8))
def test_the_program_is_complete(seed, form):
    model = random_model(seed)
    program = lbopt.compile_lower_bound(model.mdp, form=form)
    oracle = Enumeration(model, 1e-12)
    assert isinstance(program, cp.Problem)
    assert program.solve(solver="CLARABEL") == pytest.approx(
        oracle.feasible_cost(), rel=1e-4, abs=1e-6
    )
    assert oracle.worst_ratio(program.allocation.value) <= 1 + 1e-4
    if form == "policies":
        assert program.omega.size == len(oracle.policies)
        mixed = program.policies.value.T @ program.omega.value
        assert mixed == pytest.approx(program.allocation.value.ravel(), rel=1e-5, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ({"alpha": 0.5}, 110),
        ({"dynamics_constraint": False}, 60),
        ({"form": "policies", "dynamics_constraint": False}, 60),
        ({"form": "decoupled"}, 60),
        ({"form": "decoupled", "dynamics_constraint": False}, 60),
    ],
)
def test_forms_on_the_papers_tree(options, value):
    answer = lbopt.compile_lower_bound(TREE, **options).answer()
    assert answer.solver_value == pytest.approx(value, rel=1e-6)
    assert answer.value == pytest.approx(value, rel=1e-4) and lbopt.verify(TREE, answer).ok


def test_tied_program():
    program = lbopt.compile_lower_bound(
        references.model("stationary-S5-A2-H4-seed0"), tied="stages"
    )
    assert program.solve(solver="CLARABEL") == pytest.approx(47.2648816, rel=1e-5)


def test_a_changed_program_is_uncertified():
    program = lbopt.compile_lower_bound(TREE)
    assert set(program.groups) == {"dynamics", "information", "cones"}
    answer = program.extend(program.allocation[0, 0, 1] >= 5000).answer(solver="clarabel")
    assert answer.status == "uncertified" and answer.value > 500
    assert answer.values["allocation"][0, 0, 1] == pytest.approx(5000, rel=1e-5)
    assert not lbopt.verify(TREE, answer).ok
    assert np.isnan(program.extend(program.regret <= 100).answer().value)


@pytest.mark.parametrize("form", ["occupancy", "policies"])
def test_a_large_program_is_refused(form):
    with pytest.raises(lbopt.LimitError, match="solve_lower_bound"):
        lbopt.compile_lower_bound(references.model("cliff-walking-H15"), form=form)


@pytest.mark.skipif("ECOS" not in cp.installed_solvers(), reason="ECOS has no wheel here")
def test_ecos_runs_where_it_can_be_stopped(monkeypatch):
    monkeypatch.setattr(worker, "INLINE_SIZE", 0)
    program = lbopt.compile_lower_bound(TREE)
    assert program.answer(solver="ecos").solver_value == pytest.approx(220, rel=1e-6)
    monkeypatch.setattr(worker, "GRACE_SECONDS", 0)
    with pytest.raises(lbopt.SolverError, match="time_limit"):
        program.answer(solver="ecos", time_limit=0)
