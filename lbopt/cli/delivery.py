"""Hand over finished work in steps, so that one that fails does not cost the others."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lbopt.base.errors import LboptError
from lbopt.cli.output import complain, save_output, show
from lbopt.cli.plotting import save_plot

BAD_INPUT, INTERRUPTED = 2, 130


class Delivery:
    """Each failure is reported as it happens, and the worst sets `exit_code`."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self.exit_code = 0

    @contextmanager
    def step(self, purpose: str) -> Iterator[None]:
        """`purpose` completes the words "could not"."""
        try:
            yield
        except KeyboardInterrupt:
            complain(f"interrupted, so did not {purpose}")
            self.exit_code = INTERRUPTED
        except Exception as error:
            self.fail(purpose, _cause(error))

    def fail(self, purpose: str, cause: str) -> None:
        complain(f"error: could not {purpose}: {cause}")
        self.exit_code = self.exit_code or BAD_INPUT

    def show(self, result: Any, **extras: Any) -> None:
        """Print the result, and the extras below it or under their names."""
        with self.step("print the result"):
            if self._arguments.json:
                more = {name: extra.to_dict() for name, extra in extras.items()}
                show(None, result.to_dict() | more, as_json=True)
            else:
                show("\n\n".join(map(str, (result, *extras.values()))), None, as_json=False)

    def save(self, result: Any) -> None:
        with self.step(f"write {self._arguments.output}"):
            save_output(result, self._arguments)

    def plot(self, result: Any) -> None:
        with self.step(f"draw {self._arguments.plot}"):
            save_plot(result, self._arguments)


def deliver(result: Any, arguments: argparse.Namespace, *, explain: bool = False) -> int:
    """Print, save and draw a result, and return the exit code."""
    delivery = Delivery(arguments)
    extras = {}
    with delivery.step("explain the result"):
        extras = {"explanation": result.explain()} if explain else {}
    delivery.show(result, **extras)
    delivery.save(result)
    delivery.plot(result)
    return delivery.exit_code


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}. Free some space, or choose another place."
    return str(error) if isinstance(error, LboptError) else f"{type(error).__name__}: {error}"
