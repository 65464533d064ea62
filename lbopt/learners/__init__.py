"""Learners, their simulated regret, and how it compares with the bounds.

The names in `__all__` are public. Each loads on first use, since some need CVXPY.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lbopt.learners.baselines.options import PSRL as PSRL
    from lbopt.learners.baselines.options import RLSVI as RLSVI
    from lbopt.learners.baselines.options import QLearning as QLearning
    from lbopt.learners.diagnosis import Diagnosis as Diagnosis
    from lbopt.learners.diagnosis import diagnose as diagnose
    from lbopt.learners.protocol import Batch as Batch
    from lbopt.learners.protocol import BatchLearner as BatchLearner
    from lbopt.learners.protocol import Learner as Learner
    from lbopt.learners.protocol import Task as Task
    from lbopt.learners.result import Simulation as Simulation
    from lbopt.learners.simulation import simulate as simulate
    from lbopt.learners.tracking.options import Tracking as Tracking
    from lbopt.learners.ucbvi import UCBVI as UCBVI
    from lbopt.learners.upper_bound import UpperBound as UpperBound
    from lbopt.learners.upper_bound import ucbvi_upper_bound as ucbvi_upper_bound

_HOMES = {
    "Batch": "protocol",
    "BatchLearner": "protocol",
    "PSRL": "baselines.options",
    "QLearning": "baselines.options",
    "RLSVI": "baselines.options",
    "Tracking": "tracking.options",
    "Diagnosis": "diagnosis",
    "diagnose": "diagnosis",
    "Learner": "protocol",
    "Simulation": "result",
    "simulate": "simulation",
    "Task": "protocol",
    "UCBVI": "ucbvi",
    "UpperBound": "upper_bound",
    "ucbvi_upper_bound": "upper_bound",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
