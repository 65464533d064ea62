"""The most by which a root can beat V*, if each stage could choose its own laws at no cost."""

import numpy as np

from lbopt.base.arrays import Array
from lbopt.bounding.stationary.pairs import Pairs
from lbopt.bounding.stationary.passes import ROUNDING, extreme_rises


def clear_rooms(pairs: Pairs) -> Array:
    """The rooms, less the most that `pair_rooms` has added for its own rounding."""
    rooms = pair_rooms(pairs)
    gains = pair_rooms(pairs._replace(graph=pairs.graph._replace(gap=0 * pairs.graph.gap)))
    return rooms - 2 * len(pairs.worth) * ROUNDING * np.where(gains < np.inf, gains, 0)


def pair_rooms(pairs: Pairs) -> Array:
    """From above, for each root. It is infinite if the root can meet an unknown Gaussian mean."""
    graph, laws, going = pairs.graph, pairs.laws, np.zeros(1, dtype=bool)
    free = np.zeros(len(pairs.member))
    bounded = pairs._replace(laws=laws._replace(variance=free))
    rooms = extreme_rises(bounded, free, 1.0, going)[1]
    if not laws.variance.any():
        return rooms
    # Where a Gaussian mean pays 1 and nothing else counts, a root gains only if it can meet one.
    pays = np.append(laws.variance > 0, False)[pairs.pair]
    counting = bounded._replace(graph=graph._replace(gap=-1.0 * pays), worth=0 * pairs.worth)
    return np.where(extreme_rises(counting, free, 1.0, going)[1] > 0, np.inf, rooms)
