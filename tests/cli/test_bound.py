"""The regret commands."""

import json
import subprocess
import sys

import pytest

from lbopt.cli.main import COMMANDS, main
from lbopt.reproduce import regret_trees


def run_json(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_readme_command(capsys):
    answer = run_json(
        capsys, "bound", "gym:FrozenLake-v1", "--horizon", "20", "--time-limit", "inf"
    )
    assert answer["status"] == "optimal"
    assert answer["value"] == answer["lower"] <= 197_911.1 <= answer["upper"]


def test_flags_reach_the_solver(capsys):
    flags = ["--sigma", "2", "--alpha", "0.5", "--no-dynamics-constraint", "--solver", "scs"]
    answer = run_json(capsys, "bound", "binary_tree:depth=3,epsilon=0.1", *flags)
    assert answer["value"] == pytest.approx(120, rel=1e-4) and answer["options"]["solver"] == "SCS"
    arms = run_json(capsys, "bound", "bandit:means=0.6,0.5", "--rewards", "bernoulli")
    assert arms["value"] == pytest.approx(4.8993, rel=1e-4)
    assert run_json(capsys, "bound", "binary_tree", "--alternatives", "all")["lower"] == "inf"


def test_compare_saves_what_verify_rechecks(capsys, tmp_path):
    answer = run_json(capsys, "compare", "binary_tree", "--output", str(tmp_path / "proof.json"))
    assert answer["ok"] and answer["without_dynamics"]["value"] == pytest.approx(60, rel=1e-4)
    assert main(["verify", str(tmp_path / "proof.json")]) == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["gym:Blackjack-v1", "--horizon", "3"],
        ["binary_tree", "--alpha", "2"],
        ["binary_tree", "--solver", "x"],
    ],
)
def test_bad_input_prints_one_message(arguments, capsys):
    assert main(["bound", *arguments]) == 2
    assert capsys.readouterr().err.startswith("lbopt: error: ")


def test_reproduce(capsys):
    report = run_json(capsys, "reproduce", "--only", "trees", "alternatives")
    sources = {claim["source"] for claim in report["claims"]}
    assert report["surprises"] == 0
    assert {
        "Corollary 1",
        "Appendix C.1",
        "Theorem 4",
        *(f"Proposition {n}" for n in "123"),
    } <= sources


def test_reproduce_fails_on_a_surprise(monkeypatch, capsys):
    tree = regret_trees.binary_tree
    monkeypatch.setattr(regret_trees, "SIZES", [(3, 2)])
    monkeypatch.setattr(
        regret_trees, "binary_tree", lambda **given: tree(**{**given, "epsilon": 0.2})
    )
    assert main(["reproduce", "--only", "trees"]) == 1
    assert "SURPRISE" in capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--json" in capsys.readouterr().out


def test_import_and_help_load_nothing_heavy():
    script = (
        "import sys; from lbopt.cli.main import build_parser; build_parser().format_help(); "
        "assert not {'cvxpy', 'numba', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_reader_that_leaves_does_not_cost_the_saved_result(tmp_path):
    command = [sys.executable, "-m", "lbopt", "bound", "bandit:means=1,0", "--output", "proof.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0 and (tmp_path / "proof.json").exists()
