"""Lower bounds on v* at α = 0, one for each kind of certificate.

Theorem 1 of Tirinzoni, Pirotta and Lazaric defines v* as the least Σ Δ η over the allocations η
that have Σ η KL >= 1 against every alternative. A model that agrees with this one on the support is
an alternative if some root beats V* in it. With the dynamics constraint, η is a flow. For
another cost, read its prices in place of Δ wherever a visit is paid for.
"""

from decimal import Decimal
from typing import Any

from lbopt.checker.changes import Change, changed, local_complexity
from lbopt.checker.intervals import (
    DOWN,
    INFINITY,
    NOUGHT,
    ONE,
    TWO,
    UP,
    ZERO,
    Interval,
    exact,
    total,
)
from lbopt.checker.model import END
from lbopt.checker.outcomes import Deadline, Unsupported
from lbopt.checker.question import Question
from lbopt.checker.reading import indices, numbers, spans


def by_excursions(question: Question, certificate: Any, deadline: Deadline) -> Decimal:
    """Raising Gaussian means along an excursion with occupancy φ and loss Γ = Σ Δ φ gives the
    constraint Σ C / η <= 1, with C = 2σ²φ²/Γ². Add these up with weights y into Σ D / η <= Σ y.
    A flow costs Σ Δ' η with the reduced gaps Δ', so by Cauchy-Schwarz v* >= (Σ sqrt(Δ' D))² / Σ y.
    """
    model, gaps = question.model, question.gaps
    if model.family != "gaussian" or question.tied is not None or question.structure is not None:
        raise Unsupported("excursions are a certificate for plain Gaussian rewards only")
    weights, triples = weights_of(certificate), indices(certificate, "triples", model.size)
    loads: dict[int, Decimal] = {}  # Σ y φ²/Γ², from below
    for weight, span in zip(
        weights, spans(certificate, "starts", len(weights), len(triples)), strict=True
    ):
        deadline.keep()
        if weight:
            occupancy, loss = followed(question, triples[span.start : span.stop]), NOUGHT
            for triple, mass in occupancy.items():
                loss = UP.fma(gaps[triple].high, mass.high, loss)
            price = DOWN.divide(Decimal(weight), UP.multiply(loss, loss))
            for triple, mass in occupancy.items():
                load = price if mass is ONE else DOWN.multiply(price, (mass * mass).low)
                loads[triple] = DOWN.add(loads.get(triple, NOUGHT), load)
    reduced, together = _reduced_gaps(question, certificate, deadline), ZERO
    for triple, load in loads.items():
        sigma = exact(model.sigma(triple))
        together += (reduced[triple] * TWO * sigma * sigma * exact(load)).sqrt()
    if loads:
        together = together * together / total(map(exact, weights))
    others = {root: reduced[root].low for root in question.roots if root not in loads}
    whole = {root: question.prices[root].low for root in question.roots}
    return max(
        DOWN.add(together.low, _alone(question, others, deadline)),
        _alone(question, whole, deadline),
    )


def weights_of(certificate: Any) -> list[float]:
    weights = numbers(certificate, "weights")
    if any(weight < 0 for weight in weights):
        raise Unsupported("a weight is negative")
    return weights


def _alone(question: Question, prices: dict[int, Decimal], deadline: Deadline) -> Decimal:
    """The cost of the 1/K visits that each root needs for its own sake, if it shares no mean."""
    cost = NOUGHT
    for root, price in prices.items() if question.tied is question.structure is None else ():
        deadline.keep()
        if root not in question.complexities:
            question.complexities[root] = local_complexity(question, root)
        cost = DOWN.add(cost, DOWN.divide(price, question.complexities[root]))
    return cost


def followed(question: Question, listed: list[int]) -> dict[int, Interval]:
    """The occupancy of a root and then the listed actions. Elsewhere it plays optimally."""
    model, gaps = question.model, question.gaps
    nodes = [triple // model.actions for triple in listed]
    if not (listed and gaps.keys() >= set(listed) and len(set(nodes)) == len(nodes)):
        raise Unsupported("an excursion must play one available action at each of its nodes")
    if nodes[0] not in question.visited or gaps[listed[0]] is ZERO:
        raise Unsupported("an excursion must start at a root")
    if not question.visited.isdisjoint(nodes[1:]):
        raise Unsupported("an excursion must end where it meets a visited node")
    masses, occupancy = {nodes[0]: ONE}, {}
    for triple in sorted(listed):
        if (mass := masses.get(triple // model.actions)) is not None:
            occupancy[triple] = mass
            for node, chance in model.onward(triple):
                arrived = chance if mass is ONE else mass * chance
                masses[node] = masses[node] + arrived if node in masses else arrived
    return occupancy


def _reduced_gaps(question: Question, certificate: Any, deadline: Deadline) -> dict[int, Interval]:
    """Δ' = Δ + w(node) - Σ p w(successor). With w = 0 at visited nodes, the terms in w cancel in
    the cost of any flow. The certificate's w is first shrunk, stage by stage, until Δ' >= 0.
    """
    model, tolls = question.model, dict.fromkeys(question.reachable, ZERO)
    nodes = indices(certificate, "nodes", model.horizon * model.states)
    for node, potential in zip(
        nodes, numbers(certificate, "potential", (len(nodes),)), strict=True
    ):
        if question.dynamics and node not in question.visited and potential < 0:
            tolls[node] = exact(-potential)
    triples = question.roots + [i for node in question.unvisited for i in model.triples(node)]

    def sides(triple: int) -> tuple[Decimal, Decimal]:
        deadline.keep()
        ahead = total(chance * tolls[node] for node, chance in model.onward(triple))
        return (question.prices[triple] + tolls[triple // model.actions]).low, ahead.high

    for triple in triples:
        own, ahead = sides(triple)
        if ahead > own:
            factor = exact(own) / exact(ahead) * exact(Decimal("0." + "9" * 40))
            for node, _ in model.onward(triple):
                tolls[node] = exact((tolls[node] * factor).low)
    reduced = {triple: exact(DOWN.subtract(*sides(triple))) for triple in triples}
    if any(gap.low < 0 for gap in reduced.values()):
        raise Unsupported("its potential leaves a negative reduced gap")
    return reduced


def by_witnesses(question: Question, certificate: Any, deadline: Deadline) -> Decimal:
    """Each listed alternative asks for Σ η KL >= 1. Add these up with weights y into Σ η G >= Σ y.
    If no allocation gains more of θ G than it pays in gaps, then v* >= θ Σ y, plus the cost of
    the roots' own visits at what is left of their gaps.
    """
    gained: dict[int, Decimal] = {}
    worth = ZERO
    for weight, changes in _witnesses(question, certificate, deadline):
        if weight and _beats_optimal_play(question, changes, deadline):
            worth += exact(weight)
            for triple in filter(question.observable, changes):
                information = UP.multiply(Decimal(weight), changes[triple].kl)
                gained[triple] = UP.add(gained.get(triple, NOUGHT), information)
    return weighted_bound(question, gained, worth, deadline)


def weighted_bound(
    question: Question, gained: dict[int, Decimal], worth: Interval, deadline: Deadline
) -> Decimal:
    """From G and Σ y."""
    gaps = question.prices
    if question.dynamics:
        gained = _gained_by_roots(question, gained, deadline)
    theta = min([Decimal(1), *(DOWN.divide(gaps[i].low, x) for i, x in gained.items() if x)])
    whole = {root: gaps[root].low for root in question.roots}
    if not theta:
        return _alone(question, whole, deadline)
    paid = {root: UP.multiply(theta, gained.get(root, NOUGHT)) for root in whole}
    left = {root: max(DOWN.subtract(gap, paid[root]), NOUGHT) for root, gap in whole.items()}
    together = DOWN.add(DOWN.multiply(theta, worth.low), _alone(question, left, deadline))
    return max(together, _alone(question, whole, deadline))


def _witnesses(
    question: Question, certificate: Any, deadline: Deadline
) -> list[tuple[float, dict[int, Change]]]:
    model, weights = question.model, weights_of(certificate)
    triples = indices(certificate, "triples", model.size)
    successors = indices(certificate, "successors", model.states + 1)
    chances = numbers(certificate, "probabilities", (len(successors),))
    moves = spans(certificate, "move_starts", len(triples), len(successors))
    if not all(triple in question.gaps for triple in triples):
        raise Unsupported("an alternative changes an action that is not available")
    width = 1 if model.family == "gaussian" or not triples else len(model.law(triples[0]))
    rewards = numbers(certificate, "rewards", (len(triples), width)) if triples else []
    witnesses = []
    for weight, span in zip(
        weights, spans(certificate, "starts", len(weights), len(triples)), strict=True
    ):
        changes: dict[int, Change] = {}
        for k in span:
            deadline.keep()
            new: dict[int, Decimal] = {}
            for entry in moves[k]:
                state = END if successors[entry] == model.states else successors[entry]
                new[state] = UP.add(new.get(state, NOUGHT), Decimal(chances[entry]))
            reward = rewards[k * width : (k + 1) * width]
            if question.stationary and triples[k] >= model.pairs:
                raise Unsupported("a stationary alternative must name each pair at the first stage")
            for triple in sorted(question.sharing(triples[k])):
                if question.stationary and triple >= max(model.size - model.pairs, model.pairs):
                    # The last stage's successor is worth nothing, but it is seen.
                    seen = changes[triples[k]].kl
                    changes[triple] = changed(question, triple, reward, {})._replace(kl=seen)
                else:
                    changes[triple] = changed(question, triple, reward, new)
        witnesses.append((weight, changes))
    return witnesses


def _beats_optimal_play(question: Question, changes: dict[int, Change], deadline: Deadline) -> bool:
    """Backward induction on how far each value rises. Visited nodes are held at V*."""
    model, by_stage = question.model, dict[int, set[int]]()
    for triple in changes:
        by_stage.setdefault(triple // model.pairs, set()).add(triple // model.actions)
    rises: dict[int, Interval] = {}  # by state, at the next stage
    for stage in reversed(range(max(by_stage, default=-1) + 1)):
        deadline.keep()
        first, later, rises = stage * model.states, rises, {}
        entering = (question.predecessors.get(first + model.states + s, ()) for s in later)
        for node in by_stage.get(stage, set()).union(*entering):
            best = -INFINITY
            for triple in model.triples(node):
                gain, successors, _ = changes.get(triple) or (ZERO, model.successors(triple), 0)
                gain += total(p * later[s] for s, p in successors.items() if s in later)
                excess = (gain - question.gaps[triple]).low
                if node in question.visited and excess > 0 and triple not in question.support:
                    return True
                best = max(best, excess)
            if node not in question.visited and best:
                rises[node - first] = exact(best)
    return False


def _gained_by_roots(
    question: Question, gained: dict[int, Decimal], deadline: Deadline
) -> dict[int, Decimal]:
    """A unit of flow into a root gains its own G, and then the best surplus of G over gaps. That
    surplus is convex in θ and 0 at θ = 0, so it shrinks at least in proportion to θ <= 1.
    """
    model, surplus = question.model, dict[int, Decimal]()

    def gain(triple: int) -> Decimal:
        deadline.keep()
        amount = gained.get(triple, NOUGHT)
        for node, chance in model.onward(triple):
            amount = UP.add(amount, UP.multiply(chance.high, surplus.get(node, NOUGHT)))
        return amount

    for node in reversed(question.unvisited):
        surplus[node] = max(
            UP.subtract(gain(i), question.prices[i].low) for i in model.triples(node)
        )
    return {root: gain(root) for root in question.roots}


def by_leak(question: Question, certificate: Any, deadline: Deadline) -> Decimal:
    """An alternative leaks ε from a triple outside the support along nodes that no flow reaches,
    and raises a Gaussian mean there by a multiple of 1/ε. Its information vanishes with ε.
    """
    model, path = question.model, indices(certificate, "triples", question.model.size)
    if not (
        (model.family, question.alternatives, question.dynamics) == ("gaussian", "all", True)
        and len(path) > 1
        and all(triple in question.gaps for triple in path)
        and all(
            b // model.pairs == a // model.pairs + 1 for a, b in zip(path, path[1:], strict=False)
        )
        and [question.observable(triple) for triple in path] == [True] + [False] * (len(path) - 1)
        and path[0] not in question.support
        and model.sigma(path[-1])
    ):
        raise Unsupported("its path is not a leak")
    if not question.support.isdisjoint(question.sharing(path[0])) or any(
        question.observable(triple) for hidden in path[1:] for triple in question.sharing(hidden)
    ):
        raise Unsupported("another stage shows what its leak would hide")
    return INFINITY
