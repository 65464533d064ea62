"""Two-sided bounds, and how to print them without making them false."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NamedTuple


class Bracket(NamedTuple):
    """A quantity known to lie in [lower, upper]."""

    lower: float
    upper: float

    @property
    def width(self) -> float:
        """(upper - lower) / |upper|: 0 if the sides meet, 1 if the upper one is 0 or infinite."""
        if self.lower == self.upper:
            return 0.0
        return (
            (self.upper - self.lower) / abs(self.upper) if 0 < abs(self.upper) < math.inf else 1.0
        )

    def __str__(self) -> str:
        return f"[{round_down(self.lower)}, {round_up(self.upper)}]"


def round_down(value: float, digits: int = 9) -> str:
    return _rounded(value, digits, ROUND_FLOOR)


def round_up(value: float, digits: int = 9) -> str:
    return _rounded(value, digits, ROUND_CEILING)


def _rounded(value: float, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    shortened = Context(prec=digits, rounding=rounding).plus(Decimal(repr(float(value))))
    return f"{float(shortened):.{digits}g}"
