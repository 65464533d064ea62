"""Tables for people, and `lbopt inspect`."""

import csv
import io
import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest

import lbopt
from lbopt.cli.main import main

ROBOT = str(Path(__file__).parents[2] / "models" / "robot.csv")
NAMES = ["=1+1", "@a", "-b", "-1", "01", "<b>x</b>", 'é,"q"', r"50% \a_$&#{~^}", "[x]", "a\x1b[2J"]
TABLE = lbopt.Table(("state", "share"), [(name, np.float64(1 / 3)) for name in NAMES])


def test_csv_keeps_every_digit_and_runs_no_name(tmp_path):
    lbopt.save(TABLE, tmp_path / "t.csv")
    text = (tmp_path / "t.csv").read_text("utf-8-sig")
    _, *rows = csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)
    assert rows == [[name, 1 / 3] for name in ["'=1+1", "'@a", "'-b", *NAMES[3:]]]


def test_names_are_text_in_a_workbook(tmp_path):
    lbopt.save(TABLE, tmp_path / "t.xlsx")
    _, *cells, _ = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in NAMES[:-1]]


def test_names_are_text_in_html_latex_and_a_terminal():
    cells = [row[0].text for row in ElementTree.fromstring(TABLE._repr_html_()).iter("tr")]
    assert cells[1:-1] == NAMES[:-1]
    latex = TABLE.to_latex()
    assert (
        r"50\% \textbackslash{}a\_\$\&\#\{\textasciitilde{}\textasciicircum{}\} & $0.3333333$"
        in latex
    )
    assert "\n{[}x{]} &" in latex and "\x1b" not in latex + repr(TABLE)


def test_a_printed_bracket_is_still_true():
    table = lbopt.Table(("lower", "upper"), [(2 / 3, 1e-9 / 3), (None, math.inf)])
    assert table.to_text().split() == ["lower", "upper", "0.6666666", "3.333334e-10", "inf"]
    assert r"$0.6666666$ & $3.333334 \times 10^{-10}$ \\" in table.to_latex()
    assert r"& $\infty$" in table.to_latex()


def test_a_report_gives_its_tables_by_name():
    overview = (
        lbopt.instances.bandit([1, 0.25])
        .replace(action_names=["<i>", "b"], warnings="<u>")
        .inspect()
    )
    assert overview.table().to_pandas()[["action", "gap"]].values.tolist() == [
        ["<i>", 0],
        ["b", 0.75],
    ]
    assert overview.to_csv(table="support").splitlines()[1:] == ['0,0,"<i>",1.0,1.0']
    assert overview.table().rows[1] == (0, 0, "b", 0.25, 0.75)
    view = overview._repr_html_()
    assert "&lt;i&gt;" in view and "<i>" not in view and "<u>" not in view
    with pytest.raises(lbopt.OptionError, match="gaps, support"):
        overview.table("other")


def test_inspect(capsys):
    assert main(["inspect", ROBOT, "--horizon", "2"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "optimal return 1.9 " in text and "first state listed, 'charged'" in text
    assert "1 low recharge 0 0.6" in text
    assert main(["inspect", ROBOT, "--horizon", "2", "--initial", "low", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["states"], facts["actions"], facts["optimal_return"]) == (3, 3, 1)
    assert [row["action"] for row in facts["support"]] == ["recharge", "clean"]
    assert facts["warnings"] == [] and facts["least_gap"] == pytest.approx(0.04)


def test_inspect_without_rewards_and_with_a_fault(capsys):
    assert main(["inspect", ROBOT.replace("robot.csv", "three_state.yaml"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["optimal_return"] is None
    assert main(["inspect", ROBOT]) == 2
    assert "robot.csv: A table needs a horizon" in capsys.readouterr().err
