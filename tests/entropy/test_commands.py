import json
import math

import pytest

from lbopt.cli.main import main
from lbopt.reproduce.claims import group_claims


@pytest.mark.parametrize(
    ("line", "value", "status"),
    [
        ("three_state", 0.99502699, "optimal"),
        ("river_swim:states=3 --discount 0.95 --solver clarabel", 1.035947965, "optimal"),
        ("gym:CliffWalking-v1 --setting long-run", 3.63758616, "optimal"),
        ("stay_or_leave --target 0.3,0.7", 0, "optimal"),
        ("three_state --setting long-run --cap 1=0", math.log(2), "optimal"),
        ("river_swim:states=3 --horizon 10 --single-trial", 0.84595505, "optimal"),
        ("three_state --policy-class stationary --regret", 0.927449472, "local"),
        ("three_state --policy-class tree-search --episodes 3", 0.99502699, "estimate"),
    ],
)
def test_values(line, value, status, capsys):
    assert main(["entropy", *line.split(), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert answer["value"] == pytest.approx(value, abs=1e-6) and answer["status"] == status
    assert ("regret_to_go" in answer) == ("--regret" in line)


def test_text_names_the_kind_of_answer(capsys):
    assert (
        main(
            [
                "entropy",
                "three_state",
                "--policy-class",
                "trace",
                "--updates",
                "1",
                "--episodes",
                "9",
            ]
        )
        == 0
    )
    assert "estimated from 9 episodes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("three_state --discount 1", "below 1"),
        ("three_state --window 3", "--policy-class window"),
        ("three_state --single-trial --solver SCS", "does not apply"),
        ("three_state --cap 1", "STATE=SHARE"),
        ("three_state --floor 1=x", "Give a number"),
        ("river_swim --min-return 100", "infeasible"),
        ("garnet --setting long-run", "depend on the stage"),
    ],
)
def test_errors(line, message, capsys):
    assert main(["entropy", *line.split()]) == 2
    assert message in capsys.readouterr().err


def test_the_paper_holds_no_surprise():
    claims = list(group_claims("entropy"))
    assert [claim for claim in claims if claim.surprise] == []
    failed = {
        round(claim.computed, 6): round(claim.paper, 6) for claim in claims if not claim.holds
    }
    assert failed[1.082935] == 1.089811 and failed[0.864769] == 0.887502
