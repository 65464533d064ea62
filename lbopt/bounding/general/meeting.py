"""The search by heaviest node with a table of pairs, on the curves of a search space."""

from dataclasses import dataclass
from typing import NamedTuple

from lbopt.base.arrays import Array, entries_of_rows
from lbopt.base.clock import Clock
from lbopt.bounding.general.tables import Tables
from lbopt.bounding.graph import Graph
from lbopt.bounding.meeting.bound import Spread
from lbopt.bounding.meeting.roots import curved_spread
from lbopt.bounding.reaches import reaches, true_part


class Meeting(NamedTuple):
    spread: Spread
    triples: Array  # those of the search space that the spread's graph has


@dataclass(frozen=True, eq=False)
class TrueFlow:
    """The curves bound gains along the true occupancy, so nodes that only leaks enter drop out."""

    graph: Graph
    triples: Array
    reach: Array

    @classmethod
    def of(cls, graph: Graph) -> "TrueFlow":
        part, triples = true_part(graph)
        return cls(part, triples, reaches(part))

    def meeting(self, tables: Tables, clock: Clock) -> Meeting | None:
        """None where the search does not apply."""
        starts, entries = entries_of_rows(tables.starts, self.triples)
        spread = curved_spread(self.graph, self.reach, starts, tables.corners[entries], clock)
        return spread and Meeting(spread, self.triples)
