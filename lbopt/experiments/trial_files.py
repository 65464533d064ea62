"""The files of a benchmark's trial: its figures, and the result that proves them.

Nothing proves what a back end claimed alone, so a digest ties that to its file's name.
"""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lbopt.base import checks
from lbopt.base.atomic import write_text
from lbopt.base.errors import ModelError
from lbopt.experiments import recheck, trials
from lbopt.experiments.alone import BackEndRun
from lbopt.experiments.trials import Trial
from lbopt.formats.files import load_result, save
from lbopt.mdp.model import MDP


def write_trial(path: Path, trial: Trial, result: Any) -> None:
    if result is not None:
        save(result, _proof(path))
    write_text(path, json.dumps(asdict(trial)))


def read_trial(
    path: Path, program: str, name: str, mdp: MDP, method: str, options: dict[str, Any]
) -> Trial:
    """Raise unless the file says what its result, verified afresh, bears out."""
    written = json.loads(path.read_text(encoding="utf-8"))
    saved = Trial(**written)
    peak = checks.number("peak_megabytes", saved.peak_megabytes, at_least=0)
    measured: dict[str, Any] = {"status": saved.status, "error": saved.error}
    if saved.status not in trials.WITHOUT_RESULT:
        if not _proof(path).exists():
            raise ModelError(f"Its proof, {_proof(path).name}, is missing.")
        result, settings = load_result(_proof(path)), trials.settings(program, method, options)
        recheck.check_question(result, trials.solve_of(program), mdp, settings)
        measured = trials.figures(program, mdp, result)
    expected = Trial(program=program, model=name, method=method, peak_megabytes=peak, **measured)
    for field, value in asdict(expected).items():
        if field == "by_lbopt" and field not in written:  # The file is older than that field.
            continue
        if json.dumps(value) != json.dumps(getattr(saved, field)):  # As text, NaN equals itself.
            raise ModelError(f"Its {field} should be {value!r}.")
    return expected


def write_back_end_run(path: Path, run: BackEndRun) -> None:
    write_text(path, json.dumps({"case": _digest(path, asdict(run)), **asdict(run)}))


def read_back_end_run(path: Path) -> BackEndRun:
    written = json.loads(path.read_text(encoding="utf-8"))
    if written.pop("case", None) != _digest(path, written):
        raise ModelError("It was written for another case, or has been edited.")
    return BackEndRun(**written)


def _digest(path: Path, fields: dict[str, Any]) -> str:
    return hashlib.sha256((path.name + json.dumps(fields, sort_keys=True)).encode()).hexdigest()


def _proof(path: Path) -> Path:
    return path.with_suffix(".result.json")
