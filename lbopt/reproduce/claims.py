"""One statement of a paper, set beside what lbopt computes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

from lbopt.base import checks

# Each module has `claims() -> Iterator[Claim]`.
GROUPS = {
    "trees": "lbopt.reproduce.regret_trees",
    "alternatives": "lbopt.reproduce.regret_general",
    "ucbvi": "lbopt.reproduce.ucbvi",
    "entropy": "lbopt.reproduce.entropy",
}


@dataclass(frozen=True)
class Claim:
    source: str  # such as "Corollary 1"
    case: str  # the instance and its parameters
    statement: str  # what the paper says of the computed value, such as "v* >= SA/ε"
    computed: float
    paper: float
    holds: bool
    expected: bool = True  # False where the paper is known to be wrong

    @property
    def surprise(self) -> bool:
        return self.holds != self.expected

    @property
    def verdict(self) -> str:
        if self.surprise:
            return "SURPRISE: holds" if self.holds else "SURPRISE: fails"
        return "holds" if self.holds else "fails, as documented"


def group_claims(group: str) -> Iterator[Claim]:
    module = import_module(GROUPS[checks.choice("The group", group, list(GROUPS))])
    claims: Callable[[], Iterator[Claim]] = module.claims
    return claims()
