"""Certified regret lower bounds and maximum state entropy for tabular MDPs.

The names in `__all__` are the public interface. Each loads on first use, so that importing
lbopt loads no solver.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lbopt.base.version import VERSION as __version__

if TYPE_CHECKING:
    from lbopt import entropy as entropy
    from lbopt import instances as instances
    from lbopt import learners as learners
    from lbopt import plot as plot
    from lbopt.base.bracket import Bracket as Bracket
    from lbopt.base.errors import LboptError as LboptError
    from lbopt.base.errors import LimitError as LimitError
    from lbopt.base.errors import MissingExtraError as MissingExtraError
    from lbopt.base.errors import ModelError as ModelError
    from lbopt.base.errors import OptionError as OptionError
    from lbopt.base.errors import SolverError as SolverError
    from lbopt.base.table import Table as Table
    from lbopt.certificates.verdict import Verification as Verification
    from lbopt.comparison import Comparison as Comparison
    from lbopt.comparison import compare as compare
    from lbopt.convex.program import Program as Program
    from lbopt.convex.program import UncertifiedSolution as UncertifiedSolution
    from lbopt.entropy.expected.compile import compile_max_entropy as compile_max_entropy
    from lbopt.entropy.expected.solve import solve_max_entropy as solve_max_entropy
    from lbopt.entropy.single_trial.solve import solve_single_trial as solve_single_trial
    from lbopt.experiments.benchmarks import benchmark as benchmark
    from lbopt.experiments.scores import Benchmark as Benchmark
    from lbopt.experiments.sweeps import Sweep as Sweep
    from lbopt.experiments.sweeps import sweep as sweep
    from lbopt.formats.files import load as load
    from lbopt.formats.files import save as save
    from lbopt.learners.simulation import Simulation as Simulation
    from lbopt.learners.simulation import simulate as simulate
    from lbopt.mdp.model import MDP as MDP
    from lbopt.mdp.modelling import Linear as Linear
    from lbopt.mdp.modelling import Lipschitz as Lipschitz
    from lbopt.mdp.modelling import Polyhedral as Polyhedral
    from lbopt.mdp.modelling import VisitLimit as VisitLimit
    from lbopt.mdp.rewards import Bernoulli as Bernoulli
    from lbopt.mdp.rewards import Bounded as Bounded
    from lbopt.mdp.rewards import Gaussian as Gaussian
    from lbopt.mdp.transitions import Transitions as Transitions
    from lbopt.regret.compile.compiler import compile_lower_bound as compile_lower_bound
    from lbopt.regret.information import Information as Information
    from lbopt.regret.information import information as information
    from lbopt.regret.information import local_complexity as local_complexity
    from lbopt.regret.reading.explanation import Explanation as Explanation
    from lbopt.regret.result import LowerBound as LowerBound
    from lbopt.regret.solve import solve_lower_bound as solve_lower_bound
    from lbopt.verification.verifier import verify as verify
    from lbopt.warming import warm_up as warm_up

_SUBPACKAGES = ("entropy", "instances", "learners", "plot")
_NAMES_BY_MODULE = {
    "base.bracket": ("Bracket",),
    "base.errors": (
        "LboptError",
        "LimitError",
        "MissingExtraError",
        "ModelError",
        "OptionError",
        "SolverError",
    ),
    "base.table": ("Table",),
    "convex.program": ("Program", "UncertifiedSolution"),
    "entropy.expected.compile": ("compile_max_entropy",),
    "entropy.expected.solve": ("solve_max_entropy",),
    "entropy.single_trial.solve": ("solve_single_trial",),
    "experiments.benchmarks": ("benchmark",),
    "experiments.scores": ("Benchmark",),
    "experiments.sweeps": ("Sweep", "sweep"),
    "formats.files": ("load", "save"),
    "learners.simulation": ("Simulation", "simulate"),
    "mdp.model": ("MDP",),
    "mdp.modelling": ("Linear", "Lipschitz", "Polyhedral", "VisitLimit"),
    "mdp.rewards": ("Bernoulli", "Bounded", "Gaussian"),
    "mdp.transitions": ("Transitions",),
    "certificates.verdict": ("Verification",),
    "verification.verifier": ("verify",),
    "comparison": ("Comparison", "compare"),
    "regret.compile.compiler": ("compile_lower_bound",),
    "regret.information": ("Information", "information", "local_complexity"),
    "regret.reading.explanation": ("Explanation",),
    "regret.result": ("LowerBound",),
    "regret.solve": ("solve_lower_bound",),
    "warming": ("warm_up",),
}
_HOMES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = ["__version__", *_SUBPACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"lbopt.{name}")
    if name in _HOMES:
        return getattr(import_module(f"lbopt.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'lbopt' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
