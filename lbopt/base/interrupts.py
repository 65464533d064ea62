"""Make Ctrl-C safe around compiled loops.

Numba runs a little Python code to hand back a kernel's arrays, and does not expect it to raise.
A Ctrl-C pressed during the kernel is handled exactly there, and comes out as a SystemError.
"""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

RETRY_SECONDS = 0.002
HANDING_BACK = ("numba.core.serialize", "namedtuple_")


@contextmanager
def interruptible() -> Iterator[None]:
    """Put off a Ctrl-C until it can be raised as usual. A user's own handler is left alone."""
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, _raise_when_safe)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def _raise_when_safe(number: int, frame: FrameType | None) -> None:
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith(HANDING_BACK):
            threading.Timer(RETRY_SECONDS, _thread.interrupt_main).start()
            return
        frame = frame.f_back
    raise KeyboardInterrupt
