"""Numbers as people type them."""

import math
import re
from typing import Any

_DIGITS = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_DECIMAL = re.compile(rf"([+-]?{_DIGITS})(?:[eE]([+-]?[0-9]{{1,4}}))?( *%)?")
_FRACTION = re.compile(rf"([+-]?{_DIGITS}) */ *({_DIGITS})")
_TYPESET = str.maketrans("\u2212\u2013\u2044\xa0\u202f\u2009\u2019", "--/   '")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "on"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "off"), False),
    # A spreadsheet saves truth values in its own language.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"), True),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), False),
}


def untypeset(text: str) -> str:
    """The text with plain minus signs, slashes and spaces."""
    return (text if text.isascii() else text.translate(_TYPESET)).strip()


def to_number(value: Any) -> float | None:
    """A finite number from 0.75, 7.5e-1, 3/4 or 75%, or None."""
    number = math.nan
    if isinstance(value, str):
        text = untypeset(value)
        if match := _DECIMAL.fullmatch(text):
            # Moving the exponent makes 7% the same float as 0.07, which dividing would not.
            number = float(f"{match[1]}e{int(match[2] or 0) - (2 if match[3] else 0)}")
        elif (match := _FRACTION.fullmatch(text)) and float(match[2]):
            number = float(match[1]) / float(match[2])
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**1023:
        number = float(value)
    return number if math.isfinite(number) else None


def to_count(value: Any) -> int | None:
    """A whole number of at least 0, or None."""
    number = to_number(value)
    return int(number) if number is not None and number >= 0 and number.is_integer() else None


def to_truth(value: Any) -> bool | None:
    return _TRUTH.get(str(value).strip().lower())
