"""Read a column of decimals exactly as `float` does, which is slow at 17 digits."""

import numpy as np

from lbopt.base.arrays import Array

BLOCK = 16_384  # cells whose work fits in the processor's cache
# With 64 bits or more, the digits and these powers are exact, so only their quotient is rounded.
EXTENDED = np.finfo(np.longdouble).nmant in (63, 112)
POWERS = np.cumprod(np.array([1] + [10] * 27, dtype=np.longdouble))
LARGEST_DIGITS = 1e19  # under 2**64


def read_floats(cells: Array) -> Array | None:
    """The numbers in fixed-width byte strings. None unless all are whole texts of finite ones."""
    values = np.empty(len(cells))
    for start in range(0, len(cells), BLOCK):
        block = np.ascontiguousarray(cells[start : start + BLOCK])
        letters = block.view(np.uint8).reshape(len(block), -1)
        if letters[:, -1].any() or (letters == ord("_")).any():
            return None
        part, sure = _plain_decimals(np.ascontiguousarray(letters.T))
        try:
            part[~sure] = [float(text) for text in block[~sure].tolist()]
        except ValueError:
            return None
        values[start : start + BLOCK] = part
    return values if np.isfinite(values).all() else None


def _plain_decimals(letters: Array) -> tuple[Array, Array]:
    """The value of each column of letters that is like -12.345, and which values are sure."""
    letters = letters[letters.any(axis=1) | (np.arange(len(letters)) == 0)]
    digits = letters - np.uint8(ord("0"))
    is_digit, is_point, negative = digits < 10, letters == ord("."), letters[0] == ord("-")
    known = is_digit | is_point | (letters == 0)
    known[0] |= negative
    sure = known.all(axis=0) & is_digit.any(axis=0) & EXTENDED
    whole = np.zeros(letters.shape[1], dtype=np.uint64)
    decimals, points = np.zeros((2, letters.shape[1]), dtype=np.uint8)
    for place, counts in enumerate(is_digit):
        if place >= 19:
            sure &= ~counts | (whole < np.uint64(LARGEST_DIGITS / 10))
        whole *= counts * np.uint8(9) + np.uint8(1)
        whole += digits[place] * counts
        points += is_point[place]
        decimals += points * counts
    sure &= (points <= 1) & (decimals < len(POWERS))
    extended = whole.astype(np.longdouble) / POWERS[np.where(sure, decimals, 0)]
    values = extended.astype(np.float64)
    # Rounding twice can differ from rounding once only from a point halfway between two floats.
    rest = abs((extended - values).astype(np.float64)) / np.spacing(values)
    sure &= (rest != 0.5) & (rest != 0.25)
    return np.where(negative, -values, values), sure
