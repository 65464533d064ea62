"""What both entropy checks ask of a result's numbers, status and options."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from lbopt.base.errors import LboptError
from lbopt.proofs.entropy.deadline import OutOfTime
from lbopt.proofs.verdict import PROVED, REFUTED, UNCHECKED, Finding

OPTIMAL = "optimal"
# Solvers leave this many error bounds between a value and the side that they report. A check
# needs one, so that another machine's rounding does not refute a result.
MARGIN = 2
SPARE_ROOM = 1e-10
ARRAY_TOLERANCE = 1e-10


def status_of(lower: float, upper: float, tol: float, stop: str) -> str:
    return OPTIMAL if upper - lower <= tol else stop


def side_finding(claimed: float, value: float, error: float, *, upper: bool, by: str) -> Finding:
    """A side must be what its evidence gives: no stronger, and not edited to be weaker."""
    room = claimed - value if upper else value - claimed
    if math.isfinite(room) and error <= room <= 4 * MARGIN * error + SPARE_ROOM:
        return Finding(PROVED, f"{by} gives {value:.12g}")
    if -error <= room < error:
        return Finding(UNCHECKED, f"{by} gives {value:.12g}, but here only to within {error:.1g}")
    return Finding(REFUTED, f"{by} gives {value:.12g}, and the result states {claimed:.12g}")


def close(stated: Any, computed: Any, error: float = 0.0) -> bool:
    return np.shape(stated) == np.shape(computed) and bool(
        np.allclose(stated, computed, rtol=0, atol=ARRAY_TOLERANCE + 2 * error)
    )


def findings(result: Any, *sides: Callable[[], Finding]) -> tuple[Finding, Finding]:
    """Run the checks of the lower and the upper side, unless the result contradicts itself."""
    fault, certificate = None, result.certificate
    status = status_of(result.lower, result.upper, result.options["tol"], certificate.stop)
    if not _same(result.options, certificate.options):
        fault = "the options are not those that the certificate was made for"
    elif result.status != status or certificate.stop == OPTIMAL:
        fault = f"the status is {result.status!r}, which the bracket and the run do not support"
    lower, upper = (Finding(REFUTED, fault) if fault else _guarded(side) for side in sides)
    return lower, upper


def _guarded(side: Callable[[], Finding]) -> Finding:
    try:
        return side()
    except OutOfTime:
        return Finding(UNCHECKED, "the check ran out of time")
    except LboptError as error:
        return Finding(REFUTED, str(error))


def _same(a: Any, b: Any) -> bool:
    if is_dataclass(a):
        return type(a) is type(b) and all(
            _same(getattr(a, field.name), getattr(b, field.name)) for field in fields(a)
        )
    if isinstance(a, dict):
        return isinstance(b, dict) and a.keys() == b.keys() and all(_same(a[k], b[k]) for k in a)
    if isinstance(a, tuple | list):
        return isinstance(b, tuple | list) and len(a) == len(b) and all(map(_same, a, b))
    return bool(np.array_equal(a, b))
