"""A model's cost, limits and structure in its files."""

import json
import pickle
from dataclasses import replace
from importlib import resources
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import lbopt
from lbopt import Linear, Lipschitz, Polyhedral, VisitLimit
from lbopt.checker import command as checker
from lbopt.formats.description import options_writer, values
from lbopt.mdp.modelling import AffineLimits

SAMPLES = Path(__file__).parent / "samples"
SUFFIXES = ["yaml", "json", "npz"]
SCHEMA = json.loads(resources.files("lbopt.formats").joinpath("model.schema.json").read_text())
PLAIN = lbopt.load(SAMPLES / "model_v1.npz")  # H = 2, S = 3, A = 2
STAGED = np.array([[[0, 1 / 3], [0, 0], [0, 0]], [[0, 1 / 3], [1e-7, 2], [0, 0]]])
DISTANCES = np.where(np.eye(6, k=2) + np.eye(6, k=-2), np.inf, abs(np.c_[:6] - np.r_[:6]) / 7)
ROWS = np.array([np.eye(12)[1] - np.eye(12)[9] / 3, np.zeros(12), np.eye(12)[11]])
# What the version 2 samples hold. They stay as they are, since users keep such files.
SAVED = {
    "linear": {
        "cost": STAGED,
        "constraints": [VisitLimit(STAGED[1], at_most=0.1), VisitLimit(np.ones((3, 2)), at_most=9)],
        "structure": Linear(np.stack([STAGED[1], -STAGED[0]], axis=-1)),
    },
    "lipschitz": {"structure": Lipschitz(DISTANCES, constant=2.5)},
    "polyhedral": {"structure": Polyhedral(ROWS, [0.1, 0, -1])},
}
EDGES = {
    "zeros": {"cost": 0 * STAGED, "structure": Linear(np.zeros((2, 3, 2, 3)))},
    "equal stages": {"cost": STAGED[[0, 0]], "structure": Linear(STAGED[0][..., None])},
    "no rows": {"structure": Polyhedral(np.zeros((0, 12)), [])},
    "many limits": {"constraints": [VisitLimit(k * STAGED, at_most=k) for k in range(12)]},
}
TEXT = """version: 2
horizon: 2
initial: a
terminal: [out]
transitions:
  - {state: a, action: stay, next: a, reward: 1}
  - {state: a, action: jump, next: out}
bound_options:
  cost:
    - {state: a, action: jump, stage: 1, value: 3}
    - {state: a, action: jump, value: 1/2}
  constraints:
    - {at_most: 5, weights: [[0, 25%], [0, 0]]}
  structure:
    name: polyhedral
    G: [[{state: a, action: jump, stage: [0, 1], value: -1}], [1, 0, 0, 0, 0, 2, 0, 0]]
    g: [0, 3]
"""


def arrays_of(mdp):
    options = mdp.bound_options
    held = [*options.get("constraints", ()), *filter(None, [options.get("structure")])]
    found = [options.get("cost"), *(x for item in held for x in vars(item).values())]
    return [type(item) for item in held], [x.toarray() if hasattr(x, "nnz") else x for x in found]


def assert_kept(one, other):
    (kinds, mine), (their_kinds, theirs) = arrays_of(one), arrays_of(other)
    assert one == other and kinds == their_kinds
    for array, expected in zip(mine, theirs, strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)


def loaded(tmp_path, text=TEXT, **changes):
    (tmp_path / "m.yaml").write_text(text)
    return lbopt.load(tmp_path / "m.yaml", **changes)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", SAVED)
def test_version_2_still_loads(name, suffix):
    mdp = lbopt.load(SAMPLES / f"model_v2_{name}.{suffix}")
    assert_kept(mdp, PLAIN.replace(bound_options=SAVED[name]))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", [*SAVED, *EDGES, "none"])
def test_round_trip_version_and_schema(name, suffix, tmp_path):
    mdp, path = PLAIN.replace(bound_options=(SAVED | EDGES).get(name)), tmp_path / f"m.{suffix}"
    lbopt.save(mdp, path)
    assert_kept(lbopt.load(path), mdp)
    if suffix == "npz":
        with np.load(path) as arrays:
            version = arrays["lbopt_version"]
    else:
        tree = (json.loads if suffix == "json" else yaml.safe_load)(path.read_bytes())
        version = tree["version"]
        jsonschema.Draft202012Validator(SCHEMA).validate(tree)
    assert version == (1 if name == "none" else 2)


@pytest.mark.parametrize(
    "options",
    [
        {"constraints": [VisitLimit(STAGED, at_most=1), VisitLimit(np.float32(STAGED), at_most=1)]},
        {"structure": Linear(np.float32(STAGED[..., None]))},
        {"structure": Lipschitz(np.float32(DISTANCES))},
        {"structure": Polyhedral(np.float32(ROWS), [0, 0, 0])},
        {"structure": Polyhedral(ROWS, np.float32([0.1, 0, 0]))},
    ],
)
def test_float32_stays_or_is_refused(options, tmp_path):
    mdp = PLAIN.replace(bound_options=options)
    lbopt.save(mdp, tmp_path / "m.npz")
    assert_kept(lbopt.load(tmp_path / "m.npz"), mdp)
    with pytest.raises(lbopt.ModelError, match="float32.*npz"):
        lbopt.save(mdp, tmp_path / "m.json")


@pytest.mark.parametrize("name", SAVED)
def test_copies_and_saved_results_keep_them(name, tmp_path):
    mdp = PLAIN.replace(bound_options=SAVED[name])
    assert_kept(pickle.loads(pickle.dumps(mdp)), mdp)
    assert_kept(mdp.replace(warnings=()), mdp)
    result = replace(lbopt.load(SAMPLES / "result_v1_gaussian.json"), mdp=mdp)
    lbopt.save(result, tmp_path / "proof.json")
    assert_kept(lbopt.load(tmp_path / "proof.json").mdp, mdp)


def test_a_description_by_hand(tmp_path):
    options = loaded(tmp_path).bound_options
    assert options["cost"].tolist() == [[[0, 0.5], [0, 0]], [[0, 3], [0, 0]]]
    assert options["constraints"] == (VisitLimit([[0, 0.25], [0, 0]], at_most=5),)
    rows = [[0, -1, 0, 0, 0, -1, 0, 0], [1, 0, 0, 0, 0, 2, 0, 0]]
    assert options["structure"] == Polyhedral(rows, [0, 3])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version: 2", "version: 1", "Version 1 has no bound_options"),
        ("  cost:", "  costs:", "line 9: the key 'costs' is unknown .did you mean 'cost'"),
        ("jump, value: 1/2", "jmp, value: 1/2", "line 11.*'jmp' is unknown .did you mean 'jump'"),
        ("a, action: jump, value: 1/2", "out, action: jump, value: 1", "never available"),
        ("value: 1/2", "value: -1", "line 11.*at least 0"),
        ("value: 1/2", "stage: 1, value: 3", "line 11.*repeats the entry at line 10"),
        ("stage: 1,", "stage: 2,", "Stages count from 0 to 1"),
        ("at_most: 5, ", "", "'at_most' is missing"),
        ("25%", "-1", r"line 13: weights\[0, 1\] is -1"),
        ("25%", "inf", r"weights\[0\]\[1\] is 'inf'"),
        ("[0, 0]]}", "[0]]}", r"weights\[1\] has 1 items"),
        (", [0, 0]]}", "]}", r"weights has shape \(1, 2\). Give \(S, A\) = \(2, 2\)"),
        ("stage: [0, 1], ", "", "an entry of G has no stage"),
        ("2, 0, 0]]", "2]]", r"G\[1\].* 8 columns"),
        ("g: [0, 3]", "g: 0", "G has 2 rows, and g 1"),
        ("polyhedral", "convex", "one of: linear, lipschitz, polyhedral"),
        ("polyhedral", "linear", "'G' is unknown"),
    ],
)
def test_faults_in_a_description(old, new, words, tmp_path):
    assert TEXT.count(old) == 1
    with pytest.raises(lbopt.ModelError, match=f"m.yaml: .*{words}"):
        loaded(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"costs": STAGED}, "'costs' is unknown .did you mean 'cost'"),
        ({"limit_weights_0": STAGED}, "limit_at_most has 0 numbers"),
        ({"limit_weights_1": STAGED, "limit_at_most": 1}, "named limit_weights_0"),
        ({"distances": DISTANCES}, "distances with lipschitz_constant"),
        ({"features": STAGED, "G": ROWS, "g": [0, 0, 0]}, "features alone"),
        ({"cost": np.array("regret")}, "Give real numbers"),
        ({"cost": STAGED[0].T}, "cost has shape"),
        (
            {"G_data": [1.0], "G_indices": [12], "G_indptr": [0, 1], "G_shape": [1, 12], "g": 0},
            "sparse G is damaged",
        ),
    ],
)
def test_faults_in_npz(changes, words, tmp_path):
    with np.load(SAMPLES / "model_v1.npz") as arrays:
        np.savez(tmp_path / "m.npz", **{**arrays, "lbopt_version": 2, **changes})
    with pytest.raises(lbopt.ModelError, match=f"m.npz: .*{words}"):
        lbopt.load(tmp_path / "m.npz")


def test_an_array_named_cost_in_version_1_stays_unused(tmp_path):
    with np.load(SAMPLES / "model_v1.npz") as arrays:
        np.savez(tmp_path / "m.npz", **arrays, cost=STAGED)
    mdp = lbopt.load(tmp_path / "m.npz")
    assert not mdp.bound_options and "only with lbopt_version=2" in mdp.warnings[-1]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_another_horizon_keeps_what_fits_and_refuses_the_rest(suffix, tmp_path):
    chain, path = lbopt.instances.river_swim(horizon=2), tmp_path / f"m.{suffix}"
    weights = np.ones(chain.shape)
    free = {"cost": weights[0], "structure": Linear(weights[0, ..., None])}
    lbopt.save(chain.replace(bound_options=free), path)
    assert_kept(lbopt.load(path, horizon=5), chain.replace(horizon=5, bound_options=free))
    for staged in (
        {"cost": weights},
        {"constraints": [VisitLimit(weights, at_most=1)]},
        {"structure": Linear(weights[..., None])},
        {"structure": Polyhedral(weights.ravel(), 9)},
    ):
        lbopt.save(chain.replace(bound_options=staged), path)
        with pytest.raises(lbopt.ModelError, match="horizon (is 5|5|2, not 5)"):
            lbopt.load(path, horizon=5)


def test_a_model_refuses_limits_that_no_file_holds():
    with pytest.raises(lbopt.ModelError, match="extended program"):
        PLAIN.replace(bound_options={"constraints": [AffineLimits(ROWS, [0] * 3, [0] * 3)]})


def test_limits_on_size(tmp_path, monkeypatch):
    monkeypatch.setattr(values, "MAX_VALUES", 7)
    with pytest.raises(lbopt.LimitError, match="stand for 8 numbers"):
        loaded(tmp_path)
    monkeypatch.setattr(options_writer, "MAX_NUMBERS", 35)
    with pytest.raises(lbopt.LimitError, match="Save the model as npz"):
        lbopt.save(PLAIN.replace(bound_options=SAVED["lipschitz"]), tmp_path / "m.json")


def test_the_checker_takes_the_question_from_the_result_and_not_the_model(tmp_path):
    arms = lbopt.instances.bandit([1.0, 0.5]).replace(bound_options={"cost": [[0, 3]]})
    lbopt.save(lbopt.solve_lower_bound(arms, cost="regret"), tmp_path / "proof.json")
    assert checker.main([str(tmp_path / "proof.json")]) == 0
