"""A progress line for long runs."""

import sys
from time import perf_counter

QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.1


class ProgressLine:
    """One line on standard error, redrawn in place. Silent unless that is a terminal."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._next_draw = perf_counter() + QUIET_SECONDS
        self._width = 0

    def show(self, text: str) -> None:
        if self._on_terminal and perf_counter() >= self._next_draw:
            self._next_draw = perf_counter() + REDRAW_SECONDS
            print(f"\r{text:<{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(text)

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
