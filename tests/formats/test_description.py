import json
import re
from importlib import resources
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import lbopt
from lbopt.formats.description import reader
from tests.mdp.builders import full_model

MODELS = Path(__file__).parents[2] / "models"
SCHEMA = json.loads(resources.files("lbopt.formats").joinpath("model.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
TEXT = """version: 1
horizon: 3
initial: no
terminal: [null]
transitions:
  - {state: no, action: on, next: {01: 3/4, null: 25%}, reward: 1e-1}
  - {state: 01, action: on, next: 1, reward: 2}
  - {state: 1, action: 1:30, next: no}
"""


@pytest.fixture
def load(tmp_path):
    def read(text, suffix="yaml", **options):
        path = tmp_path / f"model.{suffix}"
        path.write_text(text)
        return lbopt.load(path, **options)

    return read


def test_names_stay_text(load):
    mdp = load(TEXT)
    assert (mdp.state_names, mdp.action_names) == (("no", "01", "1", "null"), ("on", "1:30"))
    assert mdp.optimal_return() == 0.1 + 0.75 * 2 and not mdp.warnings
    assert load(TEXT, horizon=1, initial=1).initial.tolist() == [0, 0, 1, 0]


def test_an_entry_with_a_stage_changes_only_what_it_gives(load):
    text = TEXT + (
        "  - {state: no, action: on, stage: [1, 2], reward: 7, sigma: 0}\n"
        "  - {state: 01, action: on, stage: 1, end: no}\n"
        "  - {state: 01, action: new, stage: 2, next: no}\n"
    )
    mdp = load(text)
    assert mdp.rewards[:, :2, 0].tolist() == [[0.1, 2], [7, 2], [7, 2]]
    assert mdp.reward_family.sigmas(mdp.shape)[:, 0, 0].tolist() == [1, 0, 0]
    assert mdp.available[:, 1, 2].tolist() == [False, False, True]
    assert [mdp.endings(stage)[3, 0] for stage in range(3)] == [0, 1, 0]
    assert mdp.moves(2)[0, 1] == 0.75
    with pytest.raises(lbopt.ModelError, match="for the horizon 3, not 4"):
        load(text, horizon=4)


def test_atoms_give_the_mean_and_other_rewards_are_point_masses(load):
    text = TEXT.replace("reward: 1e-1", "atoms: [0, 2], weights: [3/4, 1/4]")
    mdp = load(text + "reward_family: {name: bounded, high: 2}")
    atoms, weights = mdp.reward_family.distribution(mdp.rewards)
    assert mdp.rewards[0, :2, 0].tolist() == [0.5, 2]
    assert (weights * atoms**2).sum(axis=-1)[0, :2, 0].tolist() == [1, 4]


def test_anchors_and_merges(load):
    text = TEXT.replace("- {state: 01", "- &base {state: 01")
    mdp = load(text + "  - {<<: *base, action: again, reward: 3}\n")
    assert mdp.rewards[0, 1].tolist() == [2, 0, 3] and mdp.moves(0)[5, 2] == 1


def test_warnings(load):
    assert "first state listed, 'no'" in load(TEXT.replace("initial: no", "")).warnings[0]
    assert (
        "summed to 0.999" in load(TEXT.replace("3/4", "0.666").replace("25%", "0.333")).warnings[0]
    )
    notes = " ".join(load(TEXT + "  - {state: No, action: x, next: 1}").warnings)
    assert "only in case" in notes and "Nothing leads to 'No'" in notes


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "reward: 2",
            "rewrd: 2",
            "line 7, state '01', action 'on': the key 'rewrd' is unknown (did you mean 'reward'?)",
        ),
        ("horizon: 3", "horizon: 3\ndiscount: 0.9", "line 3: the key 'discount' is unknown"),
        (
            "horizon: 3",
            "horizon: 3\nhorizon: 4",
            "line 3: the key 'horizon' is repeated from line 2",
        ),
        ("null: 25%", "'01': 25%", "line 6: the key '01' is repeated"),
        ("version: 1", "version: 3\nnew: 1", "The version is '3'"),
        ("version: 1", "", "'version' is missing"),
        ("horizon: 3", "", "There is no horizon"),
        ("horizon: 3", "horizon: 2.5", "line 2: horizon is '2.5'"),
        ("3/4", "0.7", "line 6, state 'no', action 'on': the probabilities sum to 0.95"),
        ("3/4", "-3/4", "the probability of '01' is '-3/4'"),
        ("reward: 2", "reward: 2,5", "the key '5' is unknown"),
        ("reward: 2", "reward: .inf", "reward is '.inf'"),
        ("reward: 2", "reward: ", "reward is empty"),
        ("reward: 2", "stage: 3", "Stages count from 0 to 2"),
        ("reward: 2", "atoms: [1], weights: [1]", "atoms is for bounded rewards"),
        ("next: 1, ", "", "line 7, state '01', action 'on': there is no next"),
        ("next: 1,", "next: [1],", "next is a list"),
        (
            "next: no}",
            "next: noo}",
            "'noo' has no entries, so it is likely a typo (did you mean 'no'?)",
        ),
        ("state: 1, action: 1:30", "state: 01, action: on", "repeats the entry at line 7"),
        ("[null]", "[nul]", "line 4: the state 'nul' is unknown"),
        ("[null]", "[null, 1]", "line 8, state '1', action '1:30': the state is terminal"),
        ("initial: no", "initial: {no: 0.5}", "line 3 initial: the probabilities sum to 0.5"),
        ("initial: no", "states: [no, no]", "lists 'no' twice"),
        ("initial: no", "actions: 2", "the action 'on' is unknown"),
        ("initial: no", "reward_family: poisson", "reward_family is 'poisson'"),
        (
            "initial: no",
            "reward_family: bernoulli",
            "state '01', action 'on', the mean reward is 2",
        ),
        ("initial: no", "initial: !!python/name:os.getcwd ''", "line 3: the tag"),
        ("initial: no", "initial: &a [*a]", "*a is unknown"),
        ("initial: no", "---\ninitial: no", "a second document"),
        ("initial: no", "initial: [no", "not valid YAML"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(load, old, new, words):
    with pytest.raises(lbopt.ModelError, match="model.yaml: .*" + re.escape(words)):
        load(TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            '"reward": 0.5',
            '"reward": 0.5, "reward": 1',
            "'reward' is repeated beside state 'casino' and action 'fair'",
        ),
        ("0.5}", "NaN}", "transitions[1], state 'casino', action 'fair': reward is nan"),
        ("0.5}", "true}", "reward is True"),
        ('"fair"', "1.50", "action is 1.5"),
        ("0.9}", "0.9},", "not valid JSON"),
    ],
)
def test_faults_in_json(load, old, new, words):
    with pytest.raises(lbopt.ModelError, match=re.escape(words)):
        load((MODELS / "bandit.json").read_text().replace(old, new), "json")


def test_limits(load):
    doubling = ["a0: &a0 [x, x]"] + [f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]" for i in range(60)]
    for text, suffix, words in [
        ("\n".join(doubling), "yaml", "aliases expanded"),
        ("[" * 500, "yaml", "nesting"),
        ("[" * 100_000, "json", "nesting"),
        (TEXT + "states: 1000000000", "yaml", "triples"),
        (TEXT + "#" * 2**24, "yaml", "the limit is 16 MB"),
    ]:
        with pytest.raises(lbopt.LimitError, match=words):
            load(text, suffix)


def test_the_schema_has_the_readers_keys():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    assert set(SCHEMA["properties"]) == set(reader.KEYS)
    assert set(SCHEMA["$defs"]["entry"]["properties"]) == set(reader.ENTRY_KEYS)
    entry = {"state": "a", "action": "go", "next": "a", "reward": "much"}
    assert not VALIDATOR.is_valid({"version": 1, "transitions": [entry]})


def test_examples_and_saved_models_fit_the_schema(tmp_path):
    paths = [*MODELS.glob("*.yaml"), *MODELS.glob("*.json")]
    for seed in range(10):
        paths.append(tmp_path / f"{seed}.{('json', 'yaml')[seed % 2]}")
        lbopt.save(full_model(seed), paths[-1])
    for path in paths:
        assert not list(VALIDATOR.iter_errors(yaml.safe_load(path.read_bytes()))), path


def test_examples_are_the_models_that_they_claim_to_be():
    assert lbopt.load(MODELS / "robot.yaml") == lbopt.load(MODELS / "robot.csv", horizon=4)
    assert lbopt.load(MODELS / "river_swim.yaml") == lbopt.instances.river_swim()
    assert lbopt.load(MODELS / "tree.yaml") == lbopt.instances.binary_tree()
    assert lbopt.load(MODELS / "tree_kappa.yaml") == lbopt.instances.binary_tree(kappa=0.2)
    shop, demand = lbopt.load(MODELS / "inventory.yaml"), np.array([0.25, 0.5, 0.25])
    for stage, stock, order in np.argwhere(shop.available):
        shelf, price = stock + order, 3 if stage == 3 else 2
        sales = np.minimum(np.arange(3), shelf)
        assert shop.rewards[stage, stock, order] == 5 * sales @ demand - price * order - shelf / 2
        assert (
            shop.transitions.toarray()[stock, order] == np.bincount(shelf - sales, demand, 3)
        ).all()
