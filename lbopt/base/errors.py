"""The exceptions that lbopt raises. Each message names the cause and a remedy."""


class LboptError(Exception):
    """Base of every error that lbopt raises on purpose."""


class ModelError(LboptError, ValueError):
    """The input does not describe an MDP."""


class OptionError(LboptError, ValueError):
    """An option has a bad value, or options cannot be combined."""


class LimitError(LboptError, ValueError):
    """The input is past a stated size limit."""


class SolverError(LboptError, RuntimeError):
    """A back end is missing or unsuitable, or gave no answer."""


class MissingExtraError(LboptError, ImportError):
    """An optional dependency is not installed."""
