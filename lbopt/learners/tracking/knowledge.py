"""All that the tracking learner is told of a model, as flat arrays."""

from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array, pointers
from lbopt.base.compiling.types import Floats, Ints
from lbopt.base.errors import LimitError, OptionError
from lbopt.certificates.alternatives import ALTERNATIVES
from lbopt.certificates.ties import check_stationary, check_tied_laws, tie_classes
from lbopt.learners.batches import arrival_places
from lbopt.learners.world import World
from lbopt.mdp.model import MDP

# A round takes time in proportion to the triples times the edges.
MOST_TRIPLES, MOST_EDGES = 4_000, 400_000
# Each transition that is known to exist counts as seen this often.
SUPPORT_PRIOR = 0.25


class Knowledge(NamedTuple):
    """Nodes are in order of stage. One more, with no triples, stands for the episode's end.

    Triples that are tied have one *law*. With unknown transitions a law has a row of *entries*, one
    for each successor that it may have. With known ones, each edge is an entry of its own.
    """

    start: Floats  # by node
    first: Ints  # by node: its first triple
    node: Ints  # by triple
    flat: Ints
    law: Ints
    edges: Ints  # by triple: its first edge. The last stage has none
    target: Ints  # by edge
    entry: Ints
    row: Ints  # by law: its first entry, if transitions are unknown
    variance: Floats  # by law, if rewards are Gaussian
    given: Floats  # by entry: the known probability, or the prior count
    bernoulli: bool
    known: bool  # the transitions


def knowledge_of(
    mdp: MDP, world: World, alternatives: str, tied: str | Array | None
) -> tuple[Knowledge, Array]:
    """With the entry that each of a tally's arrivals counts for, which only the simulator reads."""
    kind, states = ALTERNATIVES[alternatives], mdp.n_states
    _check_class(mdp, alternatives, tied)
    playable = mdp.available if kind.adds_moves else mdp.available & mdp.reachable[:, :, None]
    flat = np.flatnonzero(playable)
    owners, successors = arrival_places(mdp, world)
    lengths = np.bincount(owners, minlength=playable.size)[flat]
    widths = np.full(len(flat), states + 1) if kind.adds_moves else lengths
    if len(flat) > MOST_TRIPLES or widths.sum() > MOST_EDGES:
        raise LimitError(
            f"The tracking learner takes {MOST_TRIPLES:,} triples and {MOST_EDGES:,} possible "
            f"transitions. This model has {len(flat):,} and {widths.sum():,}. Shorten the horizon."
        )
    places, node = np.unique(flat // mdp.n_actions, return_inverse=True)
    labels = flat if tied is None else tie_classes(mdp, tied).flat[flat]
    _, member, law = np.unique(labels, return_index=True, return_inverse=True)
    nodes = np.full((mdp.horizon + 1, states + 1), len(places))
    nodes[np.divmod(places, states)] = np.arange(len(places))

    # The model's own transitions, and then those that the class allows.
    real = np.flatnonzero(playable.flat[owners])
    owner = np.repeat(np.arange(len(flat)), widths)
    rank = np.arange(len(owner)) - pointers(widths)[owner]
    stage = flat[owner] // (states * mdp.n_actions)
    target = nodes[stage + 1, rank if kind.adds_moves else successors[real]]
    row = pointers(widths[member] * kind.changes_moves)
    entry = row[law[owner]] + rank if kind.changes_moves else np.arange(len(owner))
    heard = np.zeros(len(owners), np.int64)
    if kind.adds_moves:
        heard[real], given = row[np.repeat(law, lengths)] + successors[real], np.zeros(row[-1])
    elif kind.changes_moves:
        heard[real], given = entry, np.full(row[-1], SUPPORT_PRIOR)
    else:
        given = world.probabilities[real % len(world.probabilities)].copy()
        given /= np.bincount(owner, given, len(flat))[owner]
    onward = stage < mdp.horizon - 1
    knowledge = Knowledge(
        start=np.append(mdp.initial[places % states] * (places < states), 0.0),
        first=pointers(np.bincount(node, minlength=len(places) + 1)),
        node=node,
        flat=flat,
        law=law,
        edges=pointers(np.bincount(owner[onward], minlength=len(flat))),
        target=target[onward],
        entry=entry[onward],
        row=row,
        variance=np.broadcast_to(mdp.reward_family.variance(), mdp.shape).flat[flat[member]],
        given=given,
        bernoulli=mdp.reward_family.name == "bernoulli",
        known=not kind.changes_moves,
    )
    return knowledge, heard


def _check_class(mdp: MDP, alternatives: str, tied: str | Array | None) -> None:
    kind, family = ALTERNATIVES[alternatives], mdp.reward_family
    if not family.parametric:
        raise OptionError(
            "The tracking learner needs Gaussian or Bernoulli rewards, since it keeps only their "
            "means. Change the model's reward family."
        )
    if kind.adds_moves and not family.bounded:
        raise OptionError(
            'With Gaussian rewards and alternatives="all", a state that was never seen may pay '
            'any amount, so the tracking learner could never stop exploring. Use "same-support".'
        )
    if tied is not None:
        if kind.changes_moves:
            check_stationary(mdp, tied)
        check_tied_laws(mdp, tie_classes(mdp, tied), exactly=False)
