"""Get each run of a benchmark: from its folder if the file there holds up, or else afresh."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from lbopt.experiments import trial_files
from lbopt.experiments.alone import BackEndRun, run_alone
from lbopt.experiments.store import Store
from lbopt.experiments.trials import Trial, run_trial
from lbopt.mdp.model import MDP

Run = TypeVar("Run")


class Runner:
    """A run that was interrupted is not saved.

    Attributes:
        notes: Warnings about the files.
        unsaved: The files that the folder would not take.
    """

    def __init__(self, store: Store, memory_limit: float, machine: str) -> None:
        self._store, self._memory_limit, self._machine = store, memory_limit, machine
        self.notes: list[str] = []
        self.unsaved: list[str] = []

    def trial(
        self, program: str, name: str, mdp: MDP, method: str, options: dict[str, Any]
    ) -> Trial:
        case = (program, name, mdp, method, options)
        path = self._store.path(*case, self._memory_limit, self._machine)
        if trial := self._read(path, lambda file: trial_files.read_trial(file, *case)):
            return trial
        trial, result = run_trial(*case, self._memory_limit)
        if trial.status != "interrupted":
            self._write(path, trial_files.write_trial, trial, result)
        return trial

    def alone(
        self, program: str, name: str, mdp: MDP, solver: str, form: str, seconds: float
    ) -> BackEndRun:
        case = (program, name, mdp, solver, form, seconds, self._memory_limit)
        path = self._store.path("alone", *case, self._machine)
        if run := self._read(path, trial_files.read_back_end_run):
            return run
        run = run_alone(*case)
        self._write(path, trial_files.write_back_end_run, run)
        return run

    def _read(self, path: Path | None, read: Callable[[Path], Run]) -> Run | None:
        try:
            if path is not None and path.exists():
                return read(path)
        except Exception as error:  # Whatever is wrong with the file, a run replaces it.
            self.notes.append(f"{path} was not reused, so its trial was run again. {error}")
        return None

    def _write(self, path: Path | None, write: Callable[..., None], *contents: Any) -> None:
        try:
            if path is not None:
                write(path, *contents)
        except Exception as error:
            cause = getattr(error, "strerror", None) or error
            self.notes.append(f"A trial was not saved as {path}: {cause}")
            self.unsaved.append(str(path))
