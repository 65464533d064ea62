"""Both sides when the shifts δ of the means must keep rows Gδ <= s, with s = g - Gr or 0."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

from lbopt.checker.intervals import INFINITY, NOUGHT, ZERO, exact
from lbopt.checker.model import END
from lbopt.checker.outcomes import Deadline, Unreadable, Unsupported
from lbopt.checker.question import Question
from lbopt.checker.reading import Table, field, indices, numbers, spans, sparse_rows
from lbopt.checker.regret_lower import by_witnesses, weights_of
from lbopt.checker.regret_upper import (
    all_excursions,
    gaussian_information,
    noise_of,
    pooled_occupancy,
)

# A row that floats find kept by this part of its terms is kept. The others are summed exactly.
CLEAR = 1e-9


class Polyhedron:
    """For Lipschitz means and P pairs, row (stage·P + i)·P + j limits pair i less pair j."""

    def __init__(self, question: Question) -> None:
        self._question, saved, model = question, question.structure, question.model
        self._listed: list[dict[int, float]] | None = None
        if field(saved, "$", str) == "polyhedral":
            self._listed = sparse_rows(saved, "G", model.size)
            self._bounds, self._constant = numbers(saved, "g", (len(self._listed),)), 1.0
        elif field(saved, "$", str) == "lipschitz":
            self._bounds = numbers(saved, "distances", (model.pairs,) * 2, infinite=True)
            self._constant = field(saved, "constant", float)
        else:
            raise Unsupported("its certificate is for another structure")
        self.count = model.size * model.pairs if self._listed is None else len(self._listed)
        self.row, self.slack = cache(self._row), cache(self._slack)
        self._naming: dict[int, list[int]] = {}
        for index, row in enumerate(self._listed or ()):
            for triple in row:
                self._naming.setdefault(triple, []).append(index)

    def _row(self, index: int) -> dict[int, float]:
        """Empty if the structure has no such row."""
        if self._listed is not None:
            return self._listed[index]
        pairs, available = self._question.model.pairs, self._question.gaps
        one = index // pairs
        other = one - one % pairs + index % pairs
        linked = one != other and one in available and other in available
        return {one: 1.0, other: -1.0} if linked and self._bound(index) < math.inf else {}

    def _bound(self, index: int) -> float:
        return self._bounds[index % len(self._bounds)]

    def _slack(self, index: int) -> Fraction:
        if not self.row(index):
            return Fraction(0)
        mean = self._question.model.mean
        used = sum(Fraction(x) * Fraction(mean(i)) for i, x in self.row(index).items())
        return max(Fraction(self._constant) * Fraction(self._bound(index)) - used, Fraction(0))

    def raised_by(self, triple: int, shift: float) -> Iterator[int]:
        """The rows whose left side this shift raises."""
        pairs = self._question.model.pairs
        if self._listed is not None:
            yield from (
                k for k in self._naming.get(triple, ()) if (self.row(k)[triple] > 0) == (shift > 0)
            )
        elif shift > 0:
            yield from range(triple * pairs, (triple + 1) * pairs)
        else:
            first = triple - triple % pairs
            yield from ((first + other) * pairs + triple % pairs for other in range(pairs))


def by_rows(question: Question, certificate: Any, deadline: Deadline) -> Decimal:
    """The witnesses count as they do with no structure, once they are seen to keep every row."""
    rows, witnesses = Polyhedron(question), field(certificate, "witnesses", dict)
    triples, count = indices(witnesses, "triples", question.model.size), len(weights_of(witnesses))
    values, near = (
        numbers(witnesses, "rewards", (len(triples), 1)),
        cache(lambda k: float(rows.slack(k))),
    )
    for span in spans(witnesses, "starts", count, len(triples)):
        shifts = {triples[k]: values[k] for k in span}
        for index in {k for i, shift in shifts.items() if shift for k in rows.raised_by(i, shift)}:
            terms = [x * shifts.get(i, 0.0) for i, x in rows.row(index).items()]
            if sum(terms) + CLEAR * sum(map(abs, terms)) + 1e-300 < near(index) * (1 - CLEAR):
                continue
            deadline.keep()
            used = sum(Fraction(x) * Fraction(shifts.get(i, 0)) for i, x in rows.row(index).items())
            if used > rows.slack(index):
                raise Unsupported("one of its alternatives lies outside the structure")
        deadline.keep()
    return by_witnesses(question, witnesses, deadline)


def polyhedral_information(
    question: Question, visits: dict[int, Decimal], certificate: Any, deadline: Deadline
) -> Decimal:
    """For multipliers ν >= 0, a winning δ has (φ - Gᵀν)·δ > Γ - ν·s. So it costs at least what the
    Gaussian constraint with that occupancy and loss says, and if φ = Gᵀν and ν·s <= Γ, none wins.
    """
    rows, least = Polyhedron(question), Decimal(1)
    multipliers = _multipliers(question, rows, certificate) if certificate else {}
    noise = noise_of(
        question, dict.fromkeys(question.gaps.keys() - question.support, NOUGHT) | visits
    )
    fractions = _Fractions(question, deadline)
    for excursion in all_excursions(question, deadline):
        deadline.keep()
        loss, occupancy = pooled_occupancy(question, excursion)
        information = gaussian_information(loss, occupancy, noise)
        duals, texts = multipliers.get(tuple(sorted(excursion)), ({}, []))
        for index, dual in duals.items() if information < 1 else ():
            slack = rows.slack(index)
            loss -= (
                exact(dual) * exact(Decimal(slack.numerator)) / exact(Decimal(slack.denominator))
            )
            for triple, x in rows.row(index).items():
                if noise.get(triple):
                    occupancy[triple] = occupancy.get(triple, ZERO) - exact(dual) * exact(x)
        if duals and information < 1 and loss.low > 0:
            left = {i: x for i, x in occupancy.items() if x.low or x.high}
            information = max(information, gaussian_information(loss, left, noise))
        if duals and information < 1 and all(texts):
            exactly = dict(zip(duals, map(_fraction, texts), strict=True))
            information = INFINITY if fractions.no_room(rows, excursion, exactly) else information
        least = min(least, information)
    return least


def _multipliers(question: Question, rows: Polyhedron, certificate: Any) -> dict[tuple, tuple]:
    duals = sparse_rows(certificate, "duals", rows.count)
    triples, texts = (
        indices(certificate, "triples", question.model.size),
        field(certificate, "fractions", Table).values,
    )
    if any(x < 0 for row in duals for x in row.values()) or len(texts) != sum(map(len, duals)):
        raise Unsupported("a multiplier is negative, or has no text")
    found, first = {}, 0
    for row, span in zip(
        duals, spans(certificate, "starts", len(duals), len(triples)), strict=True
    ):
        found[tuple(sorted(triples[span.start : span.stop]))] = row, texts[first : first + len(row)]
        first += len(row)
    return found


def _fraction(text: Any) -> Fraction:
    if type(text) is not str or not re.fullmatch(r"\d{1,4000}(/[1-9]\d{0,4000})?", text):
        raise Unreadable("an exact multiplier is not a fraction")
    return Fraction(text)


class _Fractions:
    """Backward induction with no rounding, where an alternative would at best tie."""

    def __init__(self, question: Question, deadline: Deadline) -> None:
        self._question, self._deadline = question, deadline
        self._values: dict[int, Fraction] = {}

    def _onward(self, triple: int) -> dict[int, Fraction]:
        model, chances = self._question.model, self._question.model.chances(triple)
        whole, first = (
            sum(map(Fraction, chances.values())),
            (triple // model.pairs + 1) * model.states,
        )
        states = model.successors(triple).keys() - {END}
        return {first + s: Fraction(chances[s]) / whole for s in states}

    def _worth(self, triple: int) -> Fraction:
        self._deadline.keep()
        later = sum(p * self._values[node] for node, p in self._onward(triple).items())
        return Fraction(self._question.model.mean(triple)) + later

    def no_room(self, rows: Polyhedron, excursion: list[int], duals: dict[int, Fraction]) -> bool:
        question, model = self._question, self._question.model
        for node in () if self._values else sorted(question.reachable, reverse=True):
            self._values[node] = max(map(self._worth, model.triples(node)))
        masses, left, loss = {excursion[0] // model.actions: Fraction(1)}, {}, Fraction(0)
        for triple in excursion:
            left[triple] = mass = masses[triple // model.actions]
            if question.gaps[triple] is not ZERO:
                loss += mass * (self._values[triple // model.actions] - self._worth(triple))
            for node, chance in self._onward(triple).items():
                masses[node] = masses.get(node, Fraction(0)) + mass * chance
        for index, dual in duals.items():
            loss -= dual * rows.slack(index)
            for triple, x in rows.row(index).items():
                left[triple] = left.get(triple, Fraction(0)) - dual * Fraction(x)
        unknown = (i for i in left if i in question.gaps and i not in question.support)
        return loss >= 0 and not any(left[i] for i in unknown if model.sigma(i))
