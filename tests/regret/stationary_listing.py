"""The least cost of a stationary root by listing its excursions, and each search on its own."""

import copy
import itertools
import math

import numpy as np

from lbopt.bounding.outcomes import UNDECIDED
from lbopt.bounding.stationary import prover
from tests.regret.exact_model import END
from tests.regret.stationary_oracle import StationaryOracle


def search_alone(search, monkeypatch):
    """The prover's other search gives up at once."""

    def no_budgets(pairs, visits, *_):
        return np.ones(1), False, np.zeros(len(pairs.pair)), np.zeros(len(visits)), 0

    def no_boxes(pairs, *_):
        return UNDECIDED, False, np.zeros(len(pairs.pair))

    for name, stub in {"decide_by_budgets": no_budgets, "decide_by_boxes": no_boxes}.items():
        if name != search:
            monkeypatch.setattr(prover, name, stub)


def excursions(model, alternatives, played):
    """Every way to go on from one stage's triples, in any alternative, as lists of triples."""
    nodes = {(i[0] + 1, t) for i in played for t in model.successors(i, alternatives) if t != END}
    nodes = sorted(n for n in nodes if n in model.actions and n not in model.visited)
    if not nodes:
        yield list(played)
        return
    for choice in itertools.product(*(model.actions[node] for node in nodes)):
        for rest in excursions(model, alternatives, choice):
            yield [*played, *rest]


def cost_with_known_rows(model, visits, excursion):
    """Γ² / (2 Σ Φ² / E) for unit Gaussian rewards, with Φ the occupancy of each unknown pair."""
    mass, totals, loss = {excursion[0][:2]: 1.0}, np.zeros(visits.shape[1:]), 0.0
    for i in excursion:
        here = mass.get(i[:2], 0.0)
        totals[i[1:]] += here
        loss += here * float(model.gaps[i])
        for t, p in model.moves[i].items():
            mass[i[0] + 1, t] = mass.get((i[0] + 1, t), 0.0) + here * float(p)
    for i in model.support:
        totals[i[1:]] = 0
    spread = (totals**2 / visits.sum(axis=0)).sum()
    return loss**2 / (2 * spread) if spread else math.inf


def cost_with_unknown_rows(model, alternatives, visits, excursion):
    """From above, by the oracle in a model that has no other actions below the root."""
    fixed = copy.copy(model)
    fixed.actions = {**model.actions, **{i[:2]: [i] for i in excursion[1:]}}
    with np.errstate(all="ignore"):
        return StationaryOracle(fixed, alternatives, visits).cheapest(excursion[0])
