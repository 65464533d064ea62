"""Bracket the regret lower bound of a model."""

import argparse

import lbopt
from lbopt.cli.bound_options import add_bound_arguments, bound_options
from lbopt.cli.delivery import deliver
from lbopt.cli.model_argument import add_model_arguments, read_model
from lbopt.cli.output import add_output_argument
from lbopt.cli.plotting import add_plot_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_bound_arguments(parser)
    parser.add_argument(
        "--dynamics-constraint",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="whether exploration must be a flow through the model",
    )
    parser.add_argument(
        "--explain", action="store_true", help="add the alternatives behind the lower side"
    )
    add_output_argument(parser)
    add_plot_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    mdp = read_model(arguments)
    result = lbopt.solve_lower_bound(
        mdp,
        dynamics_constraint=arguments.dynamics_constraint,
        **bound_options(arguments, mdp),
    )
    return deliver(result, arguments, explain=arguments.explain)
