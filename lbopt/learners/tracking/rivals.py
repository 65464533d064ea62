"""The rivals of the leader, and the evidence against each.

Each triple keeps one rival: an excursion that goes to it by the cheapest way, and whose other
actions are improved by local search. The evidence is the least Σ N KL of a model in which it wins.
"""

import math
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.compiling.types import Flags, Floats, Floats2, Ints, Ints2
from lbopt.base.kernel import borrowing
from lbopt.learners.tracking.belief import Belief, ahead, spread
from lbopt.learners.tracking.knowledge import Knowledge
from lbopt.learners.tracking.tilts import Alternative, cheapest

# With unknown transitions the gain is linearised anew, until the evidence moves by this part.
SETTLED, MOST_SWEEPS = 0.03, 5


class Rivals(NamedTuple):
    policies: Ints2  # (triples, nodes), with -1 for the leader's action
    evidence: Floats  # by triple. Infinite where there is no rival
    kls: Floats2  # (triples, laws): what one more visit adds to the evidence
    # Scratch, by node.
    policy: Ints
    fixed: Flags
    mass: Floats
    values: Floats


def empty_rivals(known: Knowledge) -> Rivals:
    triples, nodes = len(known.law), len(known.start)
    return Rivals(
        policies=np.full((triples, nodes), -1, np.int64),
        evidence=np.zeros(triples),
        kls=np.zeros((triples, len(known.variance))),
        policy=np.zeros(nodes, np.int64),
        fixed=np.zeros(nodes, bool),
        mass=np.zeros(nodes),
        values=np.zeros(nodes),
    )


@borrowing
def _add_slopes(
    known: Knowledge, rivals: Rivals, other: Alternative, policy: Array, top: int, sign: float
) -> float:
    """Add those of the policy's value from node `top` in the alternative, and return that value."""
    mass, values, total = rivals.mass, rivals.values, 0.0
    for node in range(top, len(mass)):
        mass[node], values[node] = 0.0, 0.0
    mass[top] = 1.0
    spread(known, other.chances, policy, top, mass)
    for node in range(len(mass) - 2, top - 1, -1):
        i = policy[node]
        if not known.known:
            values[node] = other.means[known.law[i]] + ahead(known, other.chances, i, values)
        if mass[node] > 0:
            other.mean_slope[known.law[i]] += sign * mass[node]
            total += mass[node] * other.means[known.law[i]]
            for edge in range(known.edges[i], 0 if known.known else known.edges[i + 1]):
                other.chance_slope[known.entry[edge]] += (
                    sign * mass[node] * values[known.target[edge]]
                )
    return total


@borrowing
def _evidence(
    known: Knowledge, belief: Belief, rivals: Rivals, other: Alternative, top: int, enough: float
) -> tuple[float, float]:
    """Against `rivals.policy` from node `top`, with its multiplier. It leaves the rival's mass."""
    entries = known.row[-1]
    for law in range(len(belief.means)):
        other.means[law] = belief.means[law]
    for entry in range(entries):
        other.chances[entry] = belief.chances[entry]
    evidence, multiplier = -1.0, 0.0
    for _ in range(1 if known.known else MOST_SWEEPS):
        for law in range(len(belief.means)):
            other.mean_slope[law] = 0.0
        for entry in range(entries):
            other.chance_slope[entry] = 0.0
        loss = _add_slopes(known, rivals, other, belief.leader, top, -1.0)
        loss -= _add_slopes(known, rivals, other, rivals.policy, top, 1.0)
        for law in range(0 if known.known else len(belief.means)):
            loss += other.mean_slope[law] * (other.means[law] - belief.means[law])
        for entry in range(entries):
            loss += other.chance_slope[entry] * (other.chances[entry] - belief.chances[entry])
        before = evidence
        evidence, multiplier = cheapest(known, belief, other, loss, enough)
        if min(before, evidence) > enough or abs(evidence - before) <= SETTLED * evidence:
            break
    return evidence, multiplier


@borrowing
def _lay_out(known: Knowledge, belief: Belief, rivals: Rivals, triple: int) -> int:
    """Put the triple's rival in `rivals.policy`. Return its root's node, or -1 if it has none."""
    node = known.node[triple]
    if triple == belief.leader[node] if belief.visited[node] else belief.parent[node] < 0:
        return -1
    for each in range(len(rivals.policy) - 1):
        kept, rivals.fixed[each] = rivals.policies[triple, each], belief.visited[each]
        rivals.policy[each] = belief.leader[each] if kept < 0 or belief.visited[each] else kept
    while True:
        rivals.policy[node], rivals.fixed[node] = triple, True
        if belief.visited[node]:
            return node
        triple = belief.parent[node]
        node = known.node[triple]


@borrowing
def _climb(
    known: Knowledge,
    belief: Belief,
    rivals: Rivals,
    other: Alternative,
    top: int,
    multiplier: float,
) -> bool:
    """Choose the free actions anew, for how far each could be lifted. True if that matters."""
    mass, rise, changed = rivals.mass, rivals.values, False
    # A node that the rival misses is given, as a negative mass, the most that it might get.
    for node in range(top, len(mass) - 1):
        for i in range(known.first[node], known.first[node + 1] if mass[node] else 0):
            if i == rivals.policy[node] or not rivals.fixed[node]:
                for edge in range(known.edges[i], known.edges[i + 1]):
                    sent, target = (
                        abs(mass[node]) * other.chances[known.entry[edge]],
                        known.target[edge],
                    )
                    if mass[target] <= 0:
                        mass[target] = min(mass[target], -sent)
    rise[-1] = 0.0
    for node in range(len(mass) - 2, top, -1):
        rise[node], present = 0.0, rivals.policy[node]
        if belief.visited[node] or mass[node] == 0:
            continue
        rise[node] = -math.inf
        for i in range(known.first[node], known.first[node + 1]):
            if i == present or not rivals.fixed[node]:
                law = known.law[i]
                lift = multiplier * abs(mass[node]) * belief.doubt[i] / 2
                if i != present or mass[node] < 0:  # A tied triple may have been lifted already.
                    lift += other.means[law] - belief.means[law]
                if known.bernoulli and known.known:
                    lift = min(lift, 1 - belief.means[law])
                worth = lift - belief.gaps[i] + ahead(known, other.chances, i, rise)
                if worth > rise[node]:
                    rise[node], rivals.policy[node] = worth, i
        changed = changed or (mass[node] > 0 and rivals.policy[node] != present)
    return changed


@borrowing
def weigh_rivals(
    known: Knowledge, belief: Belief, rivals: Rivals, other: Alternative, enough: float
) -> None:
    """Find the evidence against each triple's rival, after one step of local search."""
    for triple in range(len(known.law)):
        rivals.evidence[triple], top = math.inf, _lay_out(known, belief, rivals, triple)
        for attempt in range(2 if top >= 0 else 0):
            evidence, multiplier = _evidence(known, belief, rivals, other, top, enough)
            if evidence < rivals.evidence[triple]:
                rivals.evidence[triple] = evidence
                for law in range(len(other.kl)):
                    rivals.kls[triple, law] = other.kl[law]
                for node in range(top, len(rivals.policy) - 1):
                    led = rivals.policy[node] == belief.leader[node]
                    rivals.policies[triple, node] = -1 if led else rivals.policy[node]
            if attempt or not _climb(known, belief, rivals, other, top, multiplier):
                break
