"""Costs, limits and structures on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

import lbopt
from lbopt import Linear, Lipschitz, Polyhedral, VisitLimit
from lbopt.certificates.options import with_model_defaults
from lbopt.cli.main import main
from lbopt.mdp.modelling import MODELLING

COST = np.array([[0, 0.5], [2, 0]])
STAGED = np.array([COST, [[0, 3], [2, 0]]])
OWN = {
    "cost": 7 * COST,
    "constraints": (VisitLimit(COST, at_most=7),),
    "structure": Linear(COST[..., None]),
}
MODEL = lbopt.MDP(
    np.full((2, 2, 2), 0.5),
    [[1, 0], [0, 1]],
    horizon=2,
    state_names=["NA", "été"],
    action_names=["go", "01"],
    bound_options=OWN,
)
TABLE = "state,action,value\nNA,01,0.5\nété,go,2\n"


class Arrived(Exception):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    def record(mdp, **given):
        raise Arrived(with_model_defaults(mdp, **{name: given.get(name) for name in MODELLING}))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lbopt, "solve_lower_bound", record)
    monkeypatch.setattr(lbopt, "compare", record)
    lbopt.save(MODEL, "m.npz")


def put(name, content):
    if name.endswith(".npz"):
        np.savez(name, **content)
    elif isinstance(content, str):
        Path(name).write_text(content, "utf-8")
    else:
        np.save(name, content)
    return name


def arrived(*flags, command="bound"):
    with pytest.raises(Arrived) as caught:
        main([command, "m.npz", *flags])
    return caught.value.args[0]


@pytest.mark.parametrize("command", ["bound", "compare"])
def test_each_flag_replaces_only_its_own_option(command):
    found = arrived("--cost", "regret", command=command)
    assert found == OWN | {"cost": None}
    limits = ["--limit", put("a.npy", STAGED), "1/4", "--limit", put("b.csv", TABLE), "1e3"]
    found = arrived(*limits, command=command)
    assert found["constraints"] == (VisitLimit(STAGED, at_most=0.25), VisitLimit(COST, at_most=1e3))
    assert (found["cost"] == OWN["cost"]).all() and found["structure"] == OWN["structure"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("c.npy", np.asfortranarray(STAGED, dtype=">f8"), STAGED),
        ("c.npy", COST > 0, COST > 0),
        ("c.json", json.dumps(STAGED.tolist()), STAGED),
        ("c.yaml", "cost: [[0, 1/2], [2, 0]]", COST),
        (
            "c.YML",
            "- {state: NA, action: 01, value: 50%}\n- {state: été, action: go, value: 2}",
            COST,
        ),
        ("c.csv", ",state,action,cost,Notes\n0,NA,01,0.5,icy\n1,été,go,2\n", COST),
        ("c.csv", "Falls\n\nValue;State;Action\n0,5;NA;01\n# note\n;;\n2; été ;go\n", COST),
        ("c.tsv", "state\taction\tstage\tvalue\nNA\t01\t1\t3\nNA\t01\t\t.5\nété\tgo\t\t2", STAGED),
    ],
)
def test_forms_of_a_cost(name, content, expected):
    assert np.array_equal(arrived("--cost", put(name, content))["cost"], expected)


def test_structures():
    features = np.stack([COST, -COST], axis=-1)
    table = "state,action,feature_10,feature_9\nNA,01,-0.5,0.5\nété,go,-2,2\n"
    assert arrived("--linear", put("f.csv", table))["structure"] == Linear(features)
    found = arrived("--linear", put("f.npy", np.float32(features)))["structure"]
    assert found == Linear(features) and found.features.dtype == np.float32

    distances = np.where(np.eye(4), 0, np.inf)
    for file in put("d.npy", distances), put("d.json", json.dumps(distances.tolist())):
        assert arrived("--lipschitz", file, "2")["structure"] == Lipschitz(distances, 2)

    row, text = np.eye(8)[5], "{G: [[{state: NA, action: 01, stage: 1, value: 1}]], g: [3]}"
    for file in put("p.npz", {"G": [row], "g": [3]}), put("p.yaml", text):
        assert arrived("--polyhedral", file)["structure"] == Polyhedral(row, 3)


@pytest.mark.parametrize(
    ("flags", "content", "words"),
    [
        ("--cost c.npy", np.array([{}]), "nothing is ever unpickled"),
        ("--cost c.npy", "0 1\n2 0", "not an npy file"),
        ("--cost c.npy", -COST, "at least 0"),
        ("--cost c.npy", COST * np.nan, "finite"),
        ("--cost c.npy", STAGED[[0, 1, 1]], "3 stages, and the horizon is 2"),
        ("--cost c.pkl", "", "The extension is not one of"),
        ("--cost c.json", "[]", "cost is empty"),
        ("--cost c.json", '{"weights": [[0, 1], [1, 0]]}', "'weights' is unknown"),
        ("--cost c.csv", "0,1\n2,0", "no header"),
        ("--cost c.csv", TABLE.replace("été", "ete"), "line 3, state 'ete'"),
        ("--cost c.csv", TABLE.replace("0.5", "0,5"), "line 2: there are more cells"),
        ("--cost c.csv", TABLE.replace("0.5", ""), "line 2: value is empty"),
        ("--cost c.csv", TABLE.replace("2", '"1,250"'), "decimals or thousands"),
        ("--cost c.csv", TABLE + "NA,01,1", "repeats the entry at line 2"),
        ("--cost c.csv", ",state,action,value\n#0,NA,01,1", "starts with #"),
        ("--limit w.csv 1", "state,action,step,weight\nNA,01,0,1", "'step' is unknown"),
        ("--linear f.csv", "state,action,id,feature_1\nNA,01,0,1", "'id' is unknown"),
        ("--linear f.csv", "state,action,,feature_2\nNA,01,3,1", "Name every column"),
        ("--cost c.csv", "state,value\nNA,1", "no column action"),
        ("--linear f.npy", COST, "(S, A, d) = (2, 2, d)"),
        ("--lipschitz d.npy 1", np.tri(4), "symmetric"),
        ("--lipschitz d.npy 1", COST, "(S·A, S·A) = (4, 4)"),
        ("--polyhedral p.npz", {"G": np.eye(8)}, "Give G and g"),
        ("--polyhedral p.npz", {"G": np.eye(4), "g": np.ones(4)}, "8 columns"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(flags, content, words, capsys):
    name = put(flags.split()[1], content)
    assert main(["bound", "m.npz", *flags.split()]) == 2
    message = capsys.readouterr().err
    assert message.startswith(f"lbopt: error: {name}: ") and words in message


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--cost nothing.npy", "nothing.npy: There is no such file"),
        ("--limit 5 c.json", "The AT_MOST of --limit is 'c.json'"),
        ("--lipschitz c.json -1", "The CONSTANT of --lipschitz is '-1'"),
        ("--cost c.json --output c.json", "would overwrite the file of --cost"),
    ],
)
def test_bad_flags(flags, words, capsys):
    put("c.json", json.dumps(COST.tolist()))
    assert main(["bound", "m.npz", *flags.split()]) == 2
    assert words in capsys.readouterr().err


def test_two_structures_are_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["bound", "m.npz", "--linear", "f.npy", "--polyhedral", "p.npz"])
    assert "not allowed with" in capsys.readouterr().err


def test_inspect_names_the_options(capsys):
    assert main(["inspect", "m.npz"]) == 0
    words = "a cost in place of the regret, 1 limit on the visits, a linear structure"
    assert words in capsys.readouterr().out
    facts = MODEL.inspect().to_dict()["bound_options"]
    assert facts == {"cost": True, "constraints": 1, "structure": "linear"}
    assert "bound options" not in repr(MODEL.replace(bound_options=None).inspect())
