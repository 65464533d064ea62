"""What needs no solver: leaks, lone roots, and the decoupled bound."""

import math

import numpy as np

from lbopt.base.arrays import Array
from lbopt.mdp.model import MDP
from lbopt.mdp.planning import Plan
from lbopt.proofs.regret.arena import build_arena
from lbopt.proofs.regret.check_witnesses import root_demands
from lbopt.proofs.regret.leaks import find_leak
from lbopt.proofs.regret.question import BoundOptions
from lbopt.regret.general.explicit import certificate_of
from lbopt.regret.general.run import GeneralRun
from lbopt.regret.general.search import NO_WITNESSES
from lbopt.regret.tracker import Tracker


def solve_general(
    mdp: MDP, plan: Plan, options: BoundOptions, tracker: Tracker, start: Array | None
) -> str:
    with tracker.clock.phase("reduce"):
        if options.method != "decoupled" and (leak := find_leak(mdp, plan, options)):
            tracker.offer_lower(math.inf, leak)
            return "infinite"
        demand = root_demands(mdp, plan, options)
        arena = build_arena(mdp, plan, options)
        decoupled = float(np.vdot(plan.gaps, demand))
        tracker.offer_lower(decoupled, certificate_of(arena, NO_WITNESSES, np.empty(0)))
    if not arena.graph.n_roots:
        tracker.offer_upper(decoupled, lambda: demand)
        return "stalled"
    if options.method == "decoupled" or tracker.finished:
        return "relaxation"
    return GeneralRun(mdp, plan, options, arena, demand * arena.lone, tracker).run(start)
