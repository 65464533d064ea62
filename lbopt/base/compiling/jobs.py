"""Compile a kernel into the cache. These run in child processes: threads cannot compile at once."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from lbopt.base.compiling import store


class Built(NamedTuple):
    name: str
    target: str
    payload: bytes
    stored: bool


def start() -> None:
    """Load the compiler, which takes as long as a small kernel."""
    from lbopt.base.compiling import native

    native.compiled(_nothing, ())


def _nothing() -> None:
    return


def build(address: str) -> Built:
    """The machine code of the kernel "module:function"."""
    from lbopt.base.compiling import native

    module, _, function = address.partition(":")
    kernel, target = getattr(import_module(module), function), native.target()
    if payload := store.read(kernel.name, target):
        return Built(kernel.name, target, payload, True)
    payload = native.packed(native.compiled(kernel.function, kernel.types.values()))
    return Built(kernel.name, target, payload, store.write(kernel.name, target, payload))


def finish() -> None:
    """Build the kernels that a run left uncompiled, and give up the claim on that work."""
    claim, *addresses = sys.stdin.buffer.read().decode(errors="surrogateescape").splitlines()
    with suppress(AttributeError, OSError):
        os.nice(10)
    try:
        for address in addresses:
            if not build(address).stored:
                break
    finally:
        Path(claim).unlink(missing_ok=True)
