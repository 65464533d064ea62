"""Show a model's sizes, optimal return, gaps, optimal support and warnings."""

import argparse

from lbopt.base import checks
from lbopt.base.table import Table
from lbopt.cli.model_argument import add_model_arguments, read_model
from lbopt.cli.output import show

DEFAULT_ROWS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--tie-tol", type=float, help="read gaps up to this as ties")
    parser.add_argument(
        "--rows",
        type=int,
        help=f"the most rows to show of each table (default: {DEFAULT_ROWS}, or all with --json)",
    )


def run(arguments: argparse.Namespace) -> int:
    rows = None if arguments.rows is None else checks.integer("--rows", arguments.rows, at_least=0)
    overview = read_model(arguments).inspect(tie_tol=arguments.tie_tol)
    tables = overview.tables()
    if arguments.json:
        records = {name: Table(t.columns, t.rows[:rows]).records() for name, t in tables.items()}
        show(None, {**overview.to_dict(), **records}, as_json=True)
    else:
        parts = [
            f"{name}\n{t.to_text(max_rows=rows or DEFAULT_ROWS)}" for name, t in tables.items()
        ]
        show("\n\n".join([repr(overview), *(parts if rows != 0 else [])]), None, as_json=False)
    return 0
