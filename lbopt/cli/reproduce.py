"""Recompute the papers' statements. Exits with 1 on a surprise."""

import argparse
from dataclasses import asdict

from lbopt.base.progress import ProgressLine
from lbopt.base.table import Table
from lbopt.cli.output import show
from lbopt.reproduce import figures
from lbopt.reproduce.claims import GROUPS, group_claims

COLUMNS = ("source", "case", "statement", "computed", "paper", "verdict")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", nargs="+", choices=list(GROUPS), help="the groups to run (default: all)"
    )
    parser.add_argument(
        "--figures",
        metavar="DIR",
        help="also draw the groups' results in this folder, as PNG and PDF (needs matplotlib)",
    )


def run(arguments: argparse.Namespace) -> int:
    claims, drawn, groups = [], [], dict.fromkeys(arguments.only or GROUPS)
    folder = None if arguments.figures is None else figures.prepared(arguments.figures)
    with ProgressLine() as progress:
        for group in groups:
            for claim in group_claims(group):
                claims.append(claim)
                progress.show(f"{len(claims)} checked; now at {claim.source}")
            for path in figures.draw_group(group, folder) if folder else ():
                drawn.append(str(path))
                progress.show(f"{len(claims)} checked; drew {path.name}")
    surprises = sum(claim.surprise for claim in claims)
    table = Table(COLUMNS, [tuple(getattr(claim, key) for key in COLUMNS) for claim in claims])
    text = f"{table.to_text()}\n\n{len(claims)} statements checked, {surprises} surprises"
    data = {"claims": [{**asdict(c), "verdict": c.verdict} for c in claims], "surprises": surprises}
    if folder:
        text, data["figures"] = f"{text}\n{len(drawn)} files drawn in {folder}", drawn
    show(text, data, as_json=arguments.json)
    return 1 if surprises else 0
