"""Set a regret bound beside a paper's expression. Only a verified bracket can confirm one."""

from lbopt.proofs.verifier import verify
from lbopt.regret.result import LowerBound
from lbopt.reproduce.claims import Claim

TOL = 1e-5


def _verified(result: LowerBound) -> bool:
    return verify(result.mdp, result).ok


def equals(source: str, case: str, statement: str, result: LowerBound, paper: float) -> Claim:
    holds = result.status == "optimal" and result.lower <= paper <= result.upper
    return Claim(source, case, statement, result.value, paper, holds and _verified(result))


def at_least(source: str, case: str, statement: str, result: LowerBound, paper: float) -> Claim:
    holds = result.lower >= paper * (1 - TOL)
    return Claim(source, case, statement, result.lower, paper, holds and _verified(result))


def at_most(
    source: str,
    case: str,
    statement: str,
    result: LowerBound,
    paper: float,
    *,
    expected: bool = True,
) -> Claim:
    holds = result.upper <= paper * (1 + TOL)
    return Claim(
        source, case, statement, result.upper, paper, holds and _verified(result), expected
    )
