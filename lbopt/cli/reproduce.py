"""Recompute the papers' statements. Exits with 1 on a surprise."""

import argparse
from dataclasses import asdict

from lbopt.base.progress import ProgressLine
from lbopt.base.table import Table
from lbopt.cli.output import show
from lbopt.reproduce.claims import GROUPS, group_claims

COLUMNS = ("source", "case", "statement", "computed", "paper", "verdict")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", nargs="+", choices=list(GROUPS), help="the groups to run (default: all)"
    )


def run(arguments: argparse.Namespace) -> int:
    claims = []
    with ProgressLine() as progress:
        for group in arguments.only or GROUPS:
            for claim in group_claims(group):
                claims.append(claim)
                progress.show(f"{len(claims)} checked; now at {claim.source}")
    surprises = sum(claim.surprise for claim in claims)
    table = Table(COLUMNS, [tuple(getattr(claim, key) for key in COLUMNS) for claim in claims])
    show(
        f"{table.to_text()}\n\n{len(claims)} statements checked, {surprises} surprises",
        {"claims": [{**asdict(c), "verdict": c.verdict} for c in claims], "surprises": surprises},
        as_json=arguments.json,
    )
    return 1 if surprises else 0
