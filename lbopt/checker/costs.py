"""What is minimised in place of the regret, and the limits Wη <= b on the visits.

For multipliers μ, every allocation that keeps the limits has c·η >= (c + Wᵀμ)·η - μ·b.
"""

from decimal import Decimal
from typing import Any, NamedTuple

from lbopt.checker.intervals import DOWN, NOUGHT, ZERO, Interval, exact, total
from lbopt.checker.outcomes import Deadline, Unreadable, Unsupported
from lbopt.checker.question import Question
from lbopt.checker.reading import Table, field, numbers, sparse_rows


class VisitLimit(NamedTuple):
    weights: dict[int, float]
    at_most: float
    equal: bool


def costs_of(question: Question) -> dict[int, Interval]:
    if field(question.options, "cost", Table, type(None)) is None:
        return question.gaps
    weights = _off_support(question, _by_triple(question, question.options, "cost"))
    return {triple: exact(weights.get(triple, 0)) for triple in question.gaps}


def limits_of(question: Question) -> list[VisitLimit]:
    limits = []
    for saved in field(question.options, "constraints", list, type(None)) or ():
        if field(saved, "$", str) == "visit-limit":
            weights = _by_triple(question, saved, "weights")
            limits.append(VisitLimit(weights, field(saved, "at_most", float), False))
            continue
        rows = sparse_rows(saved, "rows", question.model.size)
        columns = (numbers(saved, name, (len(rows),)) for name in ("at_most", "equal"))
        limits += map(VisitLimit, rows, *columns)
    return [limit._replace(weights=_off_support(question, limit.weights)) for limit in limits]


def _by_triple(question: Question, record: Any, name: str) -> dict[int, float]:
    values = numbers(record, name, *question.model.shapes)
    return {triple: values[triple % len(values)] for triple in question.gaps}


def _off_support(question: Question, weights: dict[int, float]) -> dict[int, float]:
    counted = {triple: x for triple, x in weights.items() if x and triple in question.gaps}
    if not question.support.isdisjoint(counted):
        raise Unreadable("its cost or a limit counts optimal play")
    return counted


def with_multipliers(question: Question, certificate: Any) -> tuple[dict[int, Interval], Interval]:
    """c + Wᵀμ, without c for a ray, and μ·b."""
    limits = limits_of(question)
    multipliers, ray = (
        numbers(certificate, "multipliers", (len(limits),)),
        field(certificate, "ray", bool),
    )
    costs = dict.fromkeys(question.gaps, ZERO) if ray else dict(costs_of(question))
    for limit, multiplier in zip(limits, multipliers, strict=True):
        if multiplier < 0 and not limit.equal:
            raise Unsupported("the multiplier of a limit is negative")
        for triple, weight in limit.weights.items() if multiplier else ():
            costs[triple] += exact(multiplier) * exact(weight)
    pairs = zip(limits, multipliers, strict=True)
    return costs, total(exact(multiplier) * exact(limit.at_most) for limit, multiplier in pairs)


def prices_of(
    question: Question, costs: dict[int, Interval], deadline: Deadline
) -> dict[int, Interval]:
    """c + Σ p J - J from below, with J = 0 at visited nodes. The terms in J cancel in the cost of
    any flow. Elsewhere J is the least cost from there on, so that no price there is negative.
    """
    if costs is question.gaps:
        return costs
    model, prices, least = question.model, dict(costs), dict[int, Decimal]()
    for node in sorted(question.reachable, reverse=True) if question.dynamics else ():
        deadline.keep()
        onward = {
            i: (costs[i] + total(p * exact(least[n]) for n, p in model.onward(i))).low
            for i in model.triples(node)
        }
        least[node] = NOUGHT if node in question.visited else min(onward.values())
        prices |= {i: exact(DOWN.subtract(x, least[node])) for i, x in onward.items()}
    if any(price.low < 0 for i, price in prices.items() if question.observable(i)):
        raise Unsupported("at its prices, some exploration has a negative cost")
    return prices
