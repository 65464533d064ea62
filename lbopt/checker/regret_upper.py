"""Upper bounds on v* at α = 0, with known transitions.

The allocation is made an exact flow, and scaled as far as its cost and limits allow. An
alternative must make some excursion beat V*, so it is enough that each excursion's cheapest one has
Σ η KL >= 1.
"""

from collections.abc import Iterator
from decimal import Decimal, localcontext
from itertools import product
from typing import Any

from lbopt.checker.costs import costs_of, limits_of
from lbopt.checker.guesses import guess_crossing, guess_tilt
from lbopt.checker.intervals import (
    DOWN,
    INFINITY,
    NEAREST,
    NOUGHT,
    ONE,
    TWO,
    UP,
    ZERO,
    Interval,
    exact,
    normalised,
    total,
)
from lbopt.checker.outcomes import Deadline, NotChecked, Unsupported
from lbopt.checker.question import Question
from lbopt.checker.reading import numbers

# The triples that all excursions together may have. Other families need a search for each.
MOST_GAUSSIAN_ENTRIES, MOST_OTHER_ENTRIES = 200_000, 5_000
LEAST_X = Decimal("1e-45")  # keeps a logarithm finite
# No floats meet an equality, so it may be missed by this part of its terms.
EQUALITY_MISS = 2e-11
MOST_PATHS = 5_000_000
NEARLY = Decimal("1.00000000000001")


def affordable_visits(
    question: Question, result: Any, upper: float, deadline: Deadline
) -> dict[int, Decimal]:
    """From below, the visits at α = 0 of a flow that costs at most `upper` and keeps the limits."""
    model, costs, limits = question.model, costs_of(question), limits_of(question)
    if any(len(question.destinations(triple)) > 1 for triple in question.gaps):
        raise NotChecked("the exact check does not cover upper sides with unknown transitions")
    flow = _flow(question, numbers(result, "allocation", model.shapes[1], infinite=True), deadline)
    sums = [({i: costs[i] for i in flow}, upper, False)]
    sums += [({i: exact(x) for i, x in w.items() if i in flow}, b, e) for w, b, e in limits]
    scalable = all(not equal and all(x.low >= 0 for x in w.values()) for w, _, equal in sums)
    scales = []
    for weights, bound, equal in sums:
        terms = [weight * flow[triple] for triple, weight in weights.items()]
        used = total(terms)
        if scalable and bound >= 0:
            scales += [(exact(bound) / exact(used.high)).low] if used.high else []
            continue
        over = used - exact(bound)
        allowed = EQUALITY_MISS * sum(abs(float(term.low)) for term in terms) * equal
        if over.high > allowed or (equal and -over.low > allowed):
            raise Unsupported("the allocation breaks a limit, or costs more than the upper side")
    scale = exact(min(scales, default=Decimal(1))) / question.scale
    return {triple: (amount * scale).low for triple, amount in flow.items()}


def least_information(
    question: Question, visits: dict[int, Decimal], deadline: Deadline
) -> Decimal:
    """From below. It is 1 if that is enough."""
    model = question.model
    if model.family == "gaussian":
        noise = noise_of(question, visits)
        paths = all(len(model.successors(triple)) <= 1 for triple in visits)
        if paths and question.tied is None:
            return _along_paths(question, noise, deadline)
    least = Decimal(1)
    for excursion in all_excursions(question, deadline):
        loss, pooled = pooled_occupancy(question, excursion)
        if model.family == "gaussian":
            least = min(least, gaussian_information(loss, pooled, noise))
        else:
            least = min(least, _bounded_information(question, loss, pooled, visits))
        deadline.keep()
    return least


def _flow(question: Question, given: list[float], deadline: Deadline) -> dict[int, Interval]:
    """Visits outside the support, where optimal play supplies any number for free. Under the
    dynamics constraint each unvisited node shares out its inflow in the given proportions.
    """
    model = question.model
    inner = [triple for node in question.unvisited for triple in model.triples(node)]
    if not all(0 <= given[triple] < INFINITY for triple in question.roots + inner):
        raise Unsupported("the allocation is negative or infinite outside the optimal support")
    flow = {triple: exact(given[triple]) for triple in question.roots + inner}
    inflow = dict.fromkeys(question.reachable, ZERO)
    for node in sorted(question.reachable) if question.dynamics else ():
        deadline.keep()
        triples = [triple for triple in model.triples(node) if triple in flow]
        if node not in question.visited:
            weights = {triple: given[triple] for triple in triples}
            if not any(weights.values()):
                weights = {triple: float(question.gaps[triple] is ZERO) for triple in triples}
            shares = normalised(weights)
            flow |= {triple: inflow[node] * shares.get(triple, ZERO) for triple in triples}
        for triple in triples:
            for successor, chance in model.onward(triple):
                inflow[successor] += flow[triple] * chance
    return flow


def all_excursions(question: Question, deadline: Deadline) -> list[list[int]]:
    """Each root with each choice of actions at the unvisited nodes that it goes on to reach."""
    model, found = question.model, []
    room = MOST_GAUSSIAN_ENTRIES if model.family == "gaussian" else MOST_OTHER_ENTRIES
    choices: list[tuple[list[int], Iterator]] = [([], ((root,) for root in question.roots))]
    room += len(question.roots)
    while choices:
        deadline.keep()
        before, options = choices[-1]
        if (chosen := next(options, None)) is None:
            choices.pop()
            continue
        nodes = {node for triple in chosen for node, _ in model.onward(triple)} - question.visited
        if nodes:
            choices.append(([*before, *chosen], product(*map(model.triples, sorted(nodes)))))
        else:
            found.append([*before, *chosen])
        room -= 0 if nodes else len(found[-1])
        if room < 0 or len(before) > MOST_GAUSSIAN_ENTRIES // 100:
            raise NotChecked("there are too many excursions to list")
    return found


def pooled_occupancy(
    question: Question, excursion: list[int]
) -> tuple[Interval, dict[int, Interval]]:
    """The loss Γ, and the occupancy Φ of each mean that the support does not reveal. A mean goes
    by the first triple that has it.
    """
    model, loss, pooled = question.model, ZERO, dict[int, Interval]()
    masses = {excursion[0] // model.actions: ONE}
    for triple in excursion:
        mass, sharing = masses[triple // model.actions], question.sharing(triple)
        loss += question.gaps[triple] * mass
        if question.support.isdisjoint(sharing):
            pooled[sharing[0]] = pooled.get(sharing[0], ZERO) + mass
        for node, chance in model.onward(triple):
            masses[node] = masses.get(node, ZERO) + mass * chance
    return loss, pooled


def noise_of(question: Question, visits: dict[int, Decimal]) -> dict[int, Decimal]:
    """w = 2σ²/η for each mean, from above: a shift of δ costs δ²/w."""
    noise = {}
    for first in {question.sharing(triple)[0] for triple in visits}:
        sigmas = {i: exact(question.model.sigma(i)) for i in question.sharing(first)}
        if all(sigma.low for sigma in sigmas.values()):
            rate = total(exact(visits.get(i, NOUGHT)) / (TWO * x * x) for i, x in sigmas.items())
            noise[first] = (ONE / rate).high if rate.low else INFINITY
        else:
            noise[first] = NOUGHT
    return noise


def gaussian_information(
    loss: Interval, pooled: dict[int, Interval], noise: dict[int, Decimal]
) -> Decimal:
    """The least Σ δ²/w with Σ Φ δ >= Γ is Γ² / Σ w Φ²."""
    spread = NOUGHT
    for mean, mass in pooled.items():
        spread = UP.add(spread, UP.multiply(noise[mean], (mass * mass).high))
    return DOWN.divide((loss * loss).low, spread) if spread else INFINITY


def _along_paths(question: Question, noise: dict[int, Decimal], deadline: Deadline) -> Decimal:
    """With sure moves every path needs Σ w - Γ² <= 0. Putting a step before a path adds
    w - Δ² - 2ΔΓ to that excess. So a path with more loss and no more excess than another never
    matters, and each node keeps only the rest.
    """
    model, fronts = question.model, dict[int, list[tuple[Decimal, Decimal]]]()

    def paths(triple: int) -> list[tuple[Decimal, Decimal]]:
        deadline.keep()
        gap, ahead = question.gaps[triple].low, model.onward(triple)
        own, twice = UP.subtract(noise[triple], DOWN.multiply(gap, gap)), DOWN.add(gap, gap)
        rest = fronts.get(ahead[0][0]) if ahead else None
        return [
            (DOWN.add(loss, gap), UP.subtract(UP.add(excess, own), DOWN.multiply(twice, loss)))
            for loss, excess in rest or [(NOUGHT, NOUGHT)]
        ]

    room = MOST_PATHS
    for node in reversed(question.unvisited):
        front = fronts[node] = []
        for loss, excess in sorted(path for i in model.triples(node) for path in paths(i)):
            if front and excess <= front[-1][1]:
                continue
            if front and loss <= UP.multiply(front[-1][0], NEARLY):
                loss = front.pop()[0]  # One entry that is worse than both stands for the two.
            front.append((loss, excess))
        if (room := room - len(front)) < 0:
            raise NotChecked("there are too many paths to keep")
    least = Decimal(1)
    for loss, excess in (path for root in question.roots for path in paths(root)):
        if excess > 0:
            square = DOWN.multiply(loss, loss)
            least = min(least, DOWN.divide(square, UP.add(square, excess)))
    return least


def _bounded_information(
    question: Question, loss: Interval, pooled: dict[int, Interval], visits: dict[int, Decimal]
) -> Decimal:
    """For any λ >= 0, an alternative costs at least λΓ - Σ η Ψ(λΦ/η), where Ψ(τ) is the most
    that τ times a gain can exceed its KL. As log z <= z - 1, any x > 0 gives
    Ψ(τ) <= τ (top - mean) + x - 1 - Σ p log(x + τ (top - value)).
    """
    model, top, room, observed = question.model, exact(question.model.top), ZERO - loss, []
    for mean, mass in pooled.items():
        sharing = question.sharing(mean)
        if len({model.mean(triple) for triple in sharing}) > 1:
            raise NotChecked("some tied means differ in their last digits")
        room += mass * (top - exact(model.mean(mean)))
        if least := total(exact(visits.get(triple, NOUGHT)) for triple in sharing).low:
            observed.append((exact(least), mass, model.law(mean), top - exact(model.mean(mean))))
    if room.high <= 0:
        return INFINITY  # Not even the top of every range wins.
    if room.low <= 0:
        raise NotChecked("50 digits leave it open whether an alternative exists")
    # Means that are never observed go to the top for free, and the rest must gain this much.
    needed = total(mass * depth for _, mass, _, depth in observed) - room

    def gain(level: Decimal) -> Decimal:
        with localcontext(NEAREST):
            tilts = ((m.high, law, level * m.high / n.high) for n, m, law, _ in observed)
            return sum((mass * guess_tilt(law, tau)[1] for mass, law, tau in tilts), NOUGHT)

    if needed.high <= 0:
        return NOUGHT
    if needed.low <= 0 or (guess := guess_crossing(gain, needed.low)) is None:
        raise NotChecked("an alternative has too little room for the exact check")
    level, bound = exact(guess), ZERO - exact(guess) * room
    for count, mass, law, _ in observed:
        tau = level * mass / count
        x = exact(max(guess_tilt(law, tau.high)[2], LEAST_X))
        logs = total(p * (x + tau * (top - value)).log() for p, value in law if p.high)
        bound += count * (ONE - x + logs)
    # A poor λ, or too few digits, gives a poor bound, which must not read as a refutation.
    overshoot = float(guess) * float(NEAREST.subtract(gain(guess), needed.low))
    blur = float(bound.high - bound.low + LEAST_X * sum(count.high for count, *_ in observed))
    if bound.low < 1 and max(overshoot, blur) > 1e-7:
        raise NotChecked("an alternative has too little room for the exact check")
    return bound.low
