"""Compile beside a run, starting with the kernel that has cost it the most time."""

import atexit
import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from lbopt.base import progress
from lbopt.base.compiling import jobs, store
from lbopt.base.processes import Child
from lbopt.base.threads import core_count

# Work that the interpreter does in less time than this starts no compiler.
SMALL_WORK_SECONDS = 0.15
# With no terminal to show progress on, one line is logged after this much time has been lost.
NOTICE_SECONDS = 3.0
IDLE_SECONDS = 3.0
MOST_COMPILERS = 2
# A process that was to finish the cache is taken for dead after this long.
CLAIM_SECONDS = 300
_FINISH = (
    "import sys; sys.path[:] = sys.argv[1:]; import lbopt.base.compiling.jobs as j; j.finish()"
)

log = logging.getLogger("lbopt")


class Background:
    """Kernels are known by address. `answers` gets each one's code, or None if no child gave it."""

    def __init__(self) -> None:
        self.answers: dict[str, jobs.Built | None] = {}
        self.lost_seconds, self.never_interpret = 0.0, False
        self._costs: dict[str, float] = {}
        self._taken: set[str] = set()
        self._children: list[Child] = []
        self._changed = threading.Condition()
        self._said: set[str] = set()
        self._needed = self._closed = False

    def charge(self, address: str, seconds: float, *, urgent: bool = False) -> None:
        """Record time that a kernel lost for want of machine code."""
        with self._changed:
            self.lost_seconds += seconds
            self._costs[address] = self._costs.get(address, 0.0) + seconds + urgent
            self._needed |= urgent or self.lost_seconds > SMALL_WORK_SECONDS
            if not self._needed or self._closed:
                return
            if self._waiting() and len(self._children) < _compilers():
                self._children.append(Child())
                threading.Thread(target=self._serve, args=self._children[-1:], daemon=True).start()
            self._changed.notify()
            done, count = len(self.answers), len(self._costs)
        progress.remark(f"compiling, {done} of {count} loops done")
        if self.lost_seconds > NOTICE_SECONDS and not progress.on_terminal():
            self._say_once(
                "lbopt is compiling its loops, and runs slowly until they are ready. "
                "`lbopt warm-up` does this ahead of time."
            )

    def _waiting(self) -> set[str]:
        return self._costs.keys() - self._taken

    def _serve(self, child: Child) -> None:
        with child:
            if store.writable_folder() is None:
                self._say_unstored()
            # By the time that the compiler is loaded, it is clearer which kernel costs most.
            with suppress(Exception):
                child.call(jobs.start)
            while address := self._take(child):
                try:
                    built = child.call(jobs.build, address)
                except Exception:
                    built = None  # The caller compiles for itself, and so meets any real error.
                if self._closed:
                    return
                self.answers[address] = built
                if built is not None and not built.stored:
                    self._say_unstored()

    def _take(self, child: Child) -> str | None:
        with self._changed:
            if self._closed or not self._changed.wait_for(self._waiting, IDLE_SECONDS):
                self._children.remove(child)
                return None
            address = max(self._waiting(), key=self._costs.__getitem__)
            self._taken.add(address)
            return address

    def _say_unstored(self) -> None:
        self._say_once(
            f"lbopt cannot write to {' or '.join(map(str, store.folders()))}, so each process "
            f"compiles its loops anew. {store.REMEDY}"
        )

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            log.warning(text)

    def close(self) -> None:
        """Short runs would never fill the cache, so a process of its own finishes their kernels."""
        with self._changed:
            if self._closed:
                return
            self._closed = True
            left = sorted(self._costs.keys() - self.answers.keys(), key=self._costs.__getitem__)
            children = list(self._children)
        for child in children:
            child.close()
        if self._needed and left and (folder := store.writable_folder()):
            with suppress(OSError):
                _finish_alone(folder / "finishing", left[::-1])


def _compilers() -> int:
    return max(1, min(MOST_COMPILERS, core_count() - 1))


def _finish_alone(claim: Path, addresses: list[str]) -> None:
    if claim.exists() and abs(time.time() - claim.stat().st_mtime) > CLAIM_SECONDS:
        claim.unlink()
    claim.touch(exist_ok=False)
    try:
        process = subprocess.Popen(
            [sys.executable, "-c", _FINISH, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        claim.unlink()
        raise
    assert process.stdin is not None
    with process.stdin as pipe:
        pipe.write("\n".join([str(claim), *addresses]).encode(errors="surrogateescape"))
    process.returncode = 0  # Nobody waits for it, and Popen must not warn of that.


_current = Background()


def current() -> Background:
    return _current


def _start_afresh() -> None:
    """A forked process has neither the threads nor the children of its parent."""
    global _current
    _current = Background()


atexit.register(lambda: _current.close())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
