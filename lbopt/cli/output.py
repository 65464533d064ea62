"""Print a command's answer, and save it."""

import argparse
import errno
import json
import math
import os
import sys
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

import lbopt
from lbopt.base.atomic import writable
from lbopt.base.errors import LboptError
from lbopt.base.extras import require
from lbopt.base.markup import encodable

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
    except OSError as error:
        _discard(sys.stdout)
        # The reader, such as `head`, has left. Windows reports that as EINVAL.
        if not isinstance(error, BrokenPipeError) and error.errno != errno.EINVAL:
            raise OSError(error.errno, error.strerror, "standard output") from error


def complain(text: str) -> None:
    """Print to standard error, which may be on the same full disk."""
    try:
        print(f"lbopt: {encodable(text)}", file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: Any) -> None:
    """Python would flush the stream again as it exits, fail, and change the exit code."""
    with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def plain(data: Any) -> Any:
    """Strict JSON has no infinity, so it becomes "inf", which `float` reads; NaN becomes null."""
    if isinstance(data, np.ndarray) and data.dtype.kind in "biuf" and np.isfinite(data).all():
        return data.tolist()
    if isinstance(data, np.ndarray | np.generic):
        return plain(data.tolist())
    if hasattr(data, "indptr"):  # a sparse matrix
        return {name: plain(getattr(data, name)) for name in ("shape", "data", "indices", "indptr")}
    if is_dataclass(data):
        return {field.name: plain(getattr(data, field.name)) for field in fields(data)}
    if isinstance(data, dict):
        return {str(key): plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [plain(item) for item in data]
    if isinstance(data, float) and not math.isfinite(data):
        return None if math.isnan(data) else str(data)
    return data
