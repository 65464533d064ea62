"""Both sides when the means can change only by features @ θ.

The known means must stay, which leaves a subspace. Gaussian elimination finds a basis B of it.
"""

from decimal import Decimal
from functools import cache
from typing import Any

from lbopt.checker.intervals import DOWN, ONE, TWO, ZERO, Interval, exact, total
from lbopt.checker.outcomes import Deadline, NotChecked, Unreadable, Unsupported
from lbopt.checker.question import Question
from lbopt.checker.reading import Table, field, indices, numbers, spans
from lbopt.checker.regret_lower import followed, weighted_bound, weights_of
from lbopt.checker.regret_upper import all_excursions, pooled_occupancy

# With rows and columns scaled to 1, features that lie this near to a span are read as in it.
DEPENDENT = 3e-12

Vector = dict[int, Interval]


def by_parameters(question: Question, certificate: Any, deadline: Deadline) -> Decimal:
    """Each change of θ that makes its excursion win is an alternative, which asks for
    Σ η δ²/2σ² >= 1. With δ = Bz, the weights y sum these into G = bᵀ (Σ y z zᵀ) b / 2σ².
    """
    model, weights = question.model, weights_of(certificate)
    width, triples = _width(question), indices(certificate, "triples", model.size)
    given = numbers(certificate, "parameters", (len(weights), width)) if weights else []
    changes = [[*map(exact, given[w * width : (w + 1) * width])] for w in range(len(weights))]
    rows = _basis(question, set(indices(certificate, "held", model.size)), changes, deadline)
    winners = []
    for weight, z, span in zip(
        weights, changes, spans(certificate, "starts", len(weights), len(triples)), strict=True
    ):
        deadline.keep()
        excess = total(
            mass * (total(b * z[k] for k, b in rows.get(i, {}).items()) - question.gaps[i])
            for i, mass in _played_out(question, triples[span.start : span.stop]).items()
        )
        winners += [(exact(weight), z)] if excess.low > 0 else []

    @cache
    def moment(k: int, other: int) -> Interval:
        deadline.keep()
        return total(weight * z[k] * z[other] for weight, z in winners) * (
            ONE if k == other else TWO
        )

    gained = {}
    for triple, row in rows.items():
        deadline.keep()
        square = total(
            b * total(c * moment(k, other) for other, c in row.items() if other <= k)
            for k, b in row.items()
        )
        gained[triple] = (square / _twice_variance(question, triple)).high
    return weighted_bound(question, gained, total(weight for weight, _ in winners), deadline)


def _played_out(question: Question, listed: list[int]) -> dict[int, Interval]:
    """The occupancy, with the first optimal action at each unvisited node that has none listed.
    A change of θ can lower the means there, so they must be counted.
    """
    model, whole = question.model, list(followed(question, listed))
    decided = {triple // model.actions for triple in whole}
    for triple in whole:  # It grows.
        for node, _ in model.onward(triple):
            if node not in decided and node not in question.visited:
                decided.add(node)
                whole.append(next(i for i in model.triples(node) if question.gaps[i] is ZERO))
    return followed(question, whole)


def linear_information(
    question: Question, visits: dict[int, Decimal], deadline: Deadline
) -> Decimal:
    """An excursion's cheapest alternative costs Γ² / vᵀM⁻¹v, with v = Σ φ b and
    M = Σ η b bᵀ / 2σ². Eliminating M's columns in turn writes vᵀM⁻¹v as a sum of squares.
    """
    excursions, rows = all_excursions(question, deadline), _basis(question, set(), [], deadline)
    rates = {i: exact(visits[i]) / _twice_variance(question, i) for i in rows}
    columns, norms = _columns(rows), {}
    for k in sorted(columns):
        weighted = {i: rates[i] * b for i, b in columns[k].items()}
        norms[k] = total(x * columns[k][i] for i, x in weighted.items())
        if not norms[k].low > 0:
            raise NotChecked("the allocation may leave a direction of θ unobserved")
        for other in (other for other in columns if other > k):
            deadline.keep()
            if shared := [x * weighted[i] for i, x in columns[other].items() if i in weighted]:
                _subtract(columns[other], columns[k], total(shared) / norms[k])
    rows, least = _columns(columns), Decimal(1)
    for excursion in excursions:
        deadline.keep()
        (loss, occupancy), vector = pooled_occupancy(question, excursion), Vector()
        for triple, mass in occupancy.items():
            _subtract(vector, rows.get(triple, {}), mass)
        if spread := total(x * x / norms[k] for k, x in vector.items()).high:
            least = min(least, DOWN.divide((loss * loss).low, spread))
    return least


def _width(question: Question) -> int:
    if field(question.structure, "$", str) != "linear":
        raise Unsupported("its certificate is for another structure")
    shape = field(question.structure, "features", Table).shape
    if shape[:-1] not in question.model.shapes or not shape[-1]:
        raise Unreadable("its features do not fit its model")
    return shape[-1]


def _twice_variance(question: Question, triple: int) -> Interval:
    sigma = exact(question.model.sigma(triple))
    return TWO * sigma * sigma


def _basis(
    question: Question, held: set[int], changes: list[list[Interval]], deadline: Deadline
) -> dict[int, Vector]:
    """The rows b of the reachable triples. Each change of θ becomes its z, in place."""
    width, values = _width(question), numbers(question.structure, "features")
    table = {i: _row(values, i, width) for i in question.gaps}
    units = (
        [max(abs(row[k]) for row in table.values()) or 1.0 for k in range(width)] if table else []
    )
    sizes = {
        i: max(abs(x) / unit for x, unit in zip(row, units, strict=True))
        for i, row in table.items()
    }
    known = held | question.support | {i for i in table if not question.model.sigma(i)}
    moving = {i for i in table if i not in known and question.observable(i)}
    counted = (i for i in table if i in known or i in moving)
    columns = _columns({i: {k: exact(x) for k, x in enumerate(table[i]) if x} for i in counted})
    basis = {}
    for group in (known, moving):
        while True:
            deadline.keep()
            size, triple, k = max(
                (
                    (abs(float(x.low)) / units[k] / sizes[i], i, k)
                    for k, column in columns.items()
                    for i, x in column.items()
                    if i in group
                ),
                default=(0.0, 0, 0),
            )
            if size <= DEPENDENT:
                break
            pivot = columns.pop(k)
            sign = ONE if pivot[triple].low > 0 else ZERO - ONE
            for other, column in columns.items():
                if triple in column:
                    deadline.keep()
                    factor = sign * column[triple] / (sign * pivot[triple])
                    _subtract(column, pivot, factor)
                    del column[triple]
                    for z in changes if group is moving else ():
                        z[k] += factor * z[other]
            if group is moving:
                basis[k] = pivot
        columns = {
            k: {i: x for i, x in column.items() if i not in group} for k, column in columns.items()
        }
    return _columns(basis)


def _row(values: list[float], triple: int, width: int) -> list[float]:
    first = triple * width % len(values)
    return values[first : first + width]


def _columns(rows: dict[int, Vector]) -> dict[int, Vector]:
    """The transpose."""
    columns: dict[int, Vector] = {}
    for i, row in rows.items():
        for k, x in row.items():
            columns.setdefault(k, {})[i] = x
    return columns


def _subtract(vector: Vector, other: Vector, factor: Interval) -> None:
    for i, x in other.items():
        vector[i] = vector.get(i, ZERO) - factor * x
