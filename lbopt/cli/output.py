"""Print a command's answer, and save it."""

import argparse
import json
import math
import os
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

import lbopt
from lbopt.base.atomic import writable
from lbopt.base.errors import LboptError
from lbopt.base.extras import require

OUTPUTS = (".json", ".csv", ".tex", ".xlsx")
OUTPUT_HELP = (
    "save the result as .json, which `lbopt verify` rechecks, "
    "or its main table as .csv, .tex or .xlsx"
)


def add_output_argument(parser: argparse.ArgumentParser, *, help: str = OUTPUT_HELP) -> None:
    parser.add_argument("--output", metavar="FILE", type=_output_file, help=help)


def save_output(result: Any, arguments: argparse.Namespace) -> None:
    """Write the result to --output, if that was given."""
    if arguments.output is not None:
        lbopt.save(result, arguments.output)


def _output_file(text: str) -> str:
    """Checked as the command line is read, so that a long run is not lost to a bad name."""
    suffix = Path(text).suffix.lower()
    if suffix not in OUTPUTS:
        raise argparse.ArgumentTypeError(f"{text!r} must end in one of {', '.join(OUTPUTS)}.")
    try:
        writable(text)
        if suffix == ".xlsx":
            require("openpyxl", "Writing xlsx")
    except LboptError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return text


def show(text: object, data: Any, *, as_json: bool) -> None:
    text = json.dumps(plain(data), allow_nan=False) if as_json else str(text)
    # A name that the console's encoding lacks must not cost the user the answer.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Files that the command was to write still are.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def plain(data: Any) -> Any:
    """Strict JSON has no infinity, so it becomes "inf", which `float` reads; NaN becomes null."""
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and np.isfinite(data).all():
        return data.tolist()
    if isinstance(data, np.ndarray | np.generic):
        return plain(data.tolist())
    if is_dataclass(data):
        return {field.name: plain(getattr(data, field.name)) for field in fields(data)}
    if isinstance(data, dict):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(item) for item in data]
    if isinstance(data, float) and not math.isfinite(data):
        return None if math.isnan(data) else str(data)
    return data
