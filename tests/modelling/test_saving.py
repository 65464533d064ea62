"""Each option saves, loads, and passes the checker and the commands."""

import json
from pathlib import Path

import numpy as np
import pytest

import lbopt
from lbopt.checker.command import main as check
from lbopt.cli.main import main

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"
KINDS = ["cost", "limits", "ray", "linear", "lipschitz", "polyhedral", "affine"]


def solved(kind):
    x = np.linspace(0, 1, 4)
    mdp, counts = lbopt.instances.bandit(1 - abs(x - 1 / 3)), np.array([[1.0, 0, 1, 1]])
    if kind == "affine":
        program = lbopt.compile_lower_bound(mdp, form="generated")
        return program.extend(
            program.allocation[0, 0, 0] == 2 * program.allocation[0, 0, 2]
        ).answer()
    lipschitz = lbopt.Lipschitz(abs(x[:, None] - x), constant=1.5)
    options = {
        "cost": {"cost": counts * [0, 1, 2, 3]},
        "limits": {
            "constraints": [lbopt.VisitLimit([[0, 0, 0, 1]], at_most=3)],
            "structure": lipschitz,
        },
        "ray": {"constraints": [lbopt.VisitLimit(counts, at_most=3)]},
        "linear": {"structure": lbopt.Linear(np.stack([x**0, x, abs(x - 1 / 3)], -1)[None])},
        "lipschitz": {"structure": lipschitz},
        "polyhedral": {"structure": lbopt.Polyhedral([[1, -1, 0, 0], [0, 0, -1, 1]], [0, 0])},
    }
    return lbopt.solve_lower_bound(mdp, **options[kind])


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_comes_back_whole(kind, tmp_path, capsys):
    result, path = solved(kind), tmp_path / "result.json"
    lbopt.save(result, path)
    for file in (path, SAMPLES / f"result_v1_{kind}.json"):
        loaded = lbopt.load(file)
        assert loaded.options.structure == result.options.structure
        assert loaded.options.constraints == result.options.constraints
        assert loaded.status == result.status and loaded.value == pytest.approx(
            result.value, rel=2e-4
        )
        assert lbopt.verify(result.mdp, loaded).ok and str(loaded.explain())
        assert check([str(file)]) == 0 and "unchecked" not in capsys.readouterr().out
        assert (
            main(["verify", str(file), "--json"]) == 0 and json.loads(capsys.readouterr().out)["ok"]
        )


def test_the_command_solves_and_explains(tmp_path, capsys):
    np.save(tmp_path / "cost.npy", [[0, 1, 3]])
    np.save(tmp_path / "near.npy", 1 - np.eye(3))
    words = [
        "bound",
        "bandit:means=[1,0.5,0.75]",
        "--cost",
        str(tmp_path / "cost.npy"),
        "--explain",
        "--json",
    ]
    assert (
        main(
            [
                *words,
                "--limit",
                str(tmp_path / "cost.npy"),
                "200",
                "--lipschitz",
                str(tmp_path / "near.npy"),
                "9",
            ]
        )
        == 0
    )
    answer = json.loads(capsys.readouterr().out)
    assert answer["value"] == pytest.approx(8 + 3 * 32, rel=1e-4)
    assert [row["action"] for row in answer["explanation"]["alternatives"]] == [2, 1]
