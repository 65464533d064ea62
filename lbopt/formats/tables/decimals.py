"""Decimal commas and thousands separators."""

import re

from lbopt.formats.numbers import to_number, untypeset

# 1,250 and 1.250 are each a thousand in one country and about one in another.
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([., '])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")


def decimal_marks(probabilities: list[str], rewards: list[str], separator: str) -> set[str]:
    """The marks that the table's unambiguous numbers use for decimals."""
    clear = probabilities + [text for text in rewards if not doubtful_mark(text)]
    joined = "".join(map(_ungrouped, clear))
    marks = {mark for mark in ".," if mark in joined}
    return marks or (set() if separator == ";" else {"."})


def doubtful_mark(text: str) -> str | None:
    """The mark in the text, if it could separate either decimals or thousands."""
    match = _EITHER.fullmatch(untypeset(text))
    return match[1] if match else None


def cell_number(text: str) -> float | None:
    """A number with either decimal mark. A doubtful mark is read as the decimal one."""
    if "/" in text and any(map(doubtful_mark, text.split("/"))):
        return None  # 1/1,000 must not pass for 1.
    return to_number(_ungrouped(text).replace(",", "."))


def _ungrouped(text: str) -> str:
    text = untypeset(text)
    match = _GROUPED.fullmatch(text)
    return text.replace(match[1], "") if match and not _EITHER.fullmatch(text) else text
