"""Extra visits below the roots, which make the proof easy at little cost.

The general prover is loosest at triples with few visits, since an alternative can change those
wholly. They are also the cheapest to visit more, where a root's margin would raise all of its
visits alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbopt.base.arrays import Array
from lbopt.regret.general.relaxation import Setting
from lbopt.regret.routing import spread_down

# Extra visits go as one of these powers of the visits, and this part of their cost in proportion.
POWERS, PROPORTIONAL_PART = (0.5, 0.0), 0.1
# The first padding costs this part of what the proof wastes without any.
FIRST_PART = 0.15
# Other costs are tried by this factor, this often.
FACTOR, TRIES = 2.5, 4


class Padding(NamedTuple):
    cost: float = 0.0
    power: float = POWERS[0]

    def applied(self, setting: Setting, visits: Array, roots: Array | None = None) -> Array:
        """With extra visits below the roots of a mask, or of all."""
        if not self.cost:
            return visits
        flows, graph, below = setting.flows, setting.space.graph, setting.paid
        if roots is not None:
            below = below & (spread_down(graph, 1.0 + roots) > 1)
        paid = np.where(below, visits, 0.0)
        shaped = np.where(below & (graph.node >= 0), paid**self.power, 0.0)
        for shape, part in (shaped, 1 - PROPORTIONAL_PART), (paid, PROPORTIONAL_PART):
            flow = flows.lifted(shape)
            if 0 < (unit := flows.cost(flow)) < np.inf:
                visits = visits + flow * (part * self.cost / unit)
        return visits


def tuned_padding(proved_cost: Callable[[Padding], float], plain: float, ample: float) -> Padding:
    """The one with which a proof costs least. `plain` is the cost of the bare allocation, and a
    proof that wastes no more than `ample` needs none.
    """
    costs = {Padding(): proved_cost(Padding())}
    if not ample < (waste := costs[Padding()] - plain) < np.inf:
        return Padding()
    firsts = [Padding(FIRST_PART * waste, power) for power in POWERS]
    costs |= {padding: proved_cost(padding) for padding in firsts}
    first = last = min(firsts, key=costs.__getitem__)
    factor = FACTOR if costs[first] < costs[Padding()] else 1 / FACTOR
    for attempt in range(TRIES):
        padding = last._replace(cost=last.cost * factor)
        if plain + padding.cost < min(costs.values()):
            costs[padding] = proved_cost(padding)
        if costs.get(padding, np.inf) < costs[last]:
            last = padding
        elif attempt or factor < 1:
            break
        else:
            factor = 1 / FACTOR
    return min(costs, key=costs.__getitem__)
