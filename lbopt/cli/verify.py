"""Recheck a saved result with no solver. Exits with 1 unless both sides are proved."""

import argparse
from typing import Any

import lbopt
from lbopt.base.errors import ModelError
from lbopt.base.markup import printable
from lbopt.cli.output import plain, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a result saved by --output or lbopt.save")
    parser.add_argument(
        "--time-limit", type=float, default=60, help="seconds, or inf (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> int:
    from lbopt.formats.files import load_result

    result = load_result(arguments.file)
    if not hasattr(result, "certificate"):
        raise ModelError(
            f"{arguments.file}: its {type(result).__name__} has no certificate. "
            "Give a result with a proved bracket."
        )
    verification = lbopt.verify(result.mdp, result, time_limit=arguments.time_limit)
    # The same model has other bounds under other options, so a referee must see the claim.
    claim = {name: getattr(result, name) for name in ("lower", "upper", "status", "options")}
    lines = [
        "The file claims:",
        *(f"  {printable(line)}" for line in _summary(result, arguments.file).splitlines()),
        "",
        *map(printable, repr(verification).splitlines()),
        "Verified." if verification.ok else "NOT verified.",
    ]
    show("\n".join(lines), {**verification.to_dict(), "claim": claim}, as_json=arguments.json)
    return 0 if verification.ok else 1


def _summary(result: Any, file: str) -> str:
    try:
        options = plain(result.options).items()
        given = ", ".join(f"{name}={value!s:.200}" for name, value in options if value is not None)
        return f"{result!r}\noptions: {given}"
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{file}: the result is damaged ({error!r}). Save it again.") from error
