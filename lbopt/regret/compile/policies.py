"""`method="policies"`: solve the paper's form with every policy listed, then certify it."""

import dataclasses
from typing import Any

from lbopt.base.clock import GRACE_SECONDS, Clock
from lbopt.certificates.options import BoundOptions
from lbopt.certificates.question import pose
from lbopt.certificates.statuses import INTERRUPTED
from lbopt.convex import backends, session
from lbopt.convex.program import ACCURACY, normalised
from lbopt.convex.worker import Worker
from lbopt.mdp.model import MDP
from lbopt.regret.compile.assembly import Parts, build_program, parts_of
from lbopt.regret.engine import Claim, bracket_bound
from lbopt.regret.result import LowerBound

# The rest of the time is for the certificate.
SOLVER_SHARE = 0.9


def solve_policy_form(mdp: MDP, options: BoundOptions, clock: Clock) -> LowerBound:
    with clock.phase("compile"):
        parts = parts_of(pose(mdp, options))
    names = backends.suitable_solvers(parts.listing.cone)[:3]
    if options.solver is not None:
        names = [backends.solver_name(options.solver, parts.listing.cone)]
    allowed = Clock(max(SOLVER_SHARE * clock.remaining - GRACE_SECONDS, clock.remaining / 3))
    with Worker(allowed) as worker, clock.phase("solve"):
        for name in names:
            try:
                reply = session.ask(worker, _build, parts, name, accuracy=ACCURACY, size=parts.size)
            except KeyboardInterrupt:
                nothing = Claim(name, INTERRUPTED, None, None)
                stopped = bracket_bound(mdp, options, Clock(0), nothing)
                return dataclasses.replace(stopped, status=INTERRUPTED)
            claim = Claim.of(name, reply.status, reply.readings)
            if claim.allocation is not None or allowed.expired:
                break
    # The default method goes on, since the back end that was named may be the one at fault.
    result = bracket_bound(mdp, dataclasses.replace(options, solver=None), clock, claim)
    return dataclasses.replace(result, options=options)


def _build(parts: Parts) -> tuple[Any, dict[str, Any]]:
    program = build_program(parts)
    return normalised(program), {"regret": program.regret, "allocation": program.allocation}
