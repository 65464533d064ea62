"""The fast reader of decimals against Python's own."""

from decimal import Decimal

import numpy as np
import pytest

from lbopt.formats.tables import floats


def read(texts):
    return floats.read_floats(np.array(texts, dtype="S26"))


@pytest.mark.parametrize("extended", {False, floats.EXTENDED})
def test_every_bit_agrees(monkeypatch, extended):
    monkeypatch.setattr(floats, "EXTENDED", extended)
    random = np.random.default_rng(0)
    numbers = (random.normal(size=20_000) * 10.0 ** random.integers(-8, 22, 20_000)).tolist()
    texts = [*map(repr, numbers), *(f"{x:.{i % 24}f}"[:25] for i, x in enumerate(numbers))]
    # Next to a point halfway between two floats, a second rounding would go the wrong way.
    for x in [*random.uniform(1, 10, 20_000), *np.nextafter(2.0 ** np.arange(-9, 64), 0)]:
        texts.append(f"{(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2:.19g}")
    texts += ["0", "-0", "-.5", "5.", "+1", " 2 ", "007", str(2**53 + 1), str(2**64), "9" * 25]
    assert read(texts).tobytes() == np.array([float(text) for text in texts]).tobytes()


@pytest.mark.parametrize(
    "text", ["", ".", "-", "1.2.3", "1-2", "--1", "1 2", "1_0", "3/4", "nan", "1e999", "1" * 26]
)
def test_anything_else_is_declined(text):
    assert read([text]) is None and read(["1.5", text]) is None
