"""Round trips, npz files and atomic writes."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import lbopt
from lbopt.formats import npz
from lbopt.formats.description import writer
from tests.mdp.builders import assert_identical, full_model

SAMPLES = Path(__file__).parent / "samples"
MODELS = Path(__file__).parents[2] / "models"
SUFFIXES = ["yaml", "json", "npz"]
RIVER = lbopt.instances.river_swim()
PLAIN = {
    "transitions": RIVER.transitions.toarray(),
    "rewards": RIVER.rewards[0],
    "initial": 0,
    "horizon": 20,
}


def sample_model():
    """What the version 1 samples hold. They stay as they are, since users keep such files."""
    table = lbopt.Transitions.from_entries(
        stage=[0, 0, 0, 0, 1, 1, 1],
        horizon=2,
        state=[0, 0, 0, 1, 0, 1, 1],
        action=[0, 0, 1, 0, 0, 0, 1],
        successor=[0, 1, 2, 1, 0, 0, 1],
        probability=[1 / 3, 2 / 3, 1, 1, 1, 1, 1],
        ends=[0, 0, 0, 1, 0, 0, 0],
        n_states=3,
        n_actions=2,
    )
    return lbopt.MDP(
        table,
        [[0.1, 0.2], [0.3, 0.4], [0, 0]],
        initial=[0.75, 0.25, 0],
        available=[[[1, 1], [1, 0], [0, 0]], [[1, 0], [1, 1], [0, 0]]],
        terminal=[2],
        reward_family=lbopt.Gaussian([[1, 2], [0, 0.5], [1, 1]]),
        state_names=["no", "01", "été"],
        action_names=["a", "b"],
        precision=1e-7,
        grid_shape=(1, 3),
        warnings=["A note."],
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_version_1_still_loads(suffix):
    assert_identical(lbopt.load(SAMPLES / f"model_v1.{suffix}"), sample_model())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trips_lose_nothing(tmp_path, suffix):
    path = tmp_path / f"model.{suffix}"
    for mdp in [*map(full_model, range(80)), lbopt.MDP.from_gymnasium("FrozenLake-v1")]:
        lbopt.save(mdp, path)
        assert_identical(mdp, lbopt.load(path))


def test_four_arrays_suffice_and_other_programs_can_read_them(tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, **PLAIN, discount=0.9)
    mdp = lbopt.load(path)
    assert mdp == RIVER and mdp.warnings == ("Unused arrays: 'discount'.",)
    changes = {"horizon": 3, "initial": 2, "reward_family": lbopt.Bernoulli()}
    assert lbopt.load(path, **changes) == RIVER.replace(**changes)
    lbopt.save(RIVER, path)
    with np.load(path) as arrays:
        assert all((arrays[name] == PLAIN[name]).all() for name in ("transitions", "rewards"))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"state_names": np.array([{}] * 6)}, "nothing is ever unpickled"),
        ({"transitions": None, "P": 1}, "'P' looks like transitions"),
        ({"terminals": [5]}, "'terminals' looks like terminal"),
        ({"transitions": None}, "transitions are missing"),
        ({"horizon": [1, 2]}, "horizon has shape"),
        ({"lbopt_version": 3}, "Upgrade lbopt"),
        ({"reward_family": "bernoulli", "sigma": 2}, "sigma is for gaussian"),
        (
            {
                "transitions": None,
                "transitions_data": [1.0],
                "transitions_indices": [7],
                "transitions_indptr": [0, 1],
                "transitions_shape": [1, 1, 1],
            },
            "sparse transitions are damaged",
        ),
    ],
)
def test_faults_in_npz(tmp_path, changes, words):
    np.savez(tmp_path / "m.npz", **{k: v for k, v in (PLAIN | changes).items() if v is not None})
    with pytest.raises(lbopt.ModelError, match=f"m.npz: .*{words}"):
        lbopt.load(tmp_path / "m.npz")


def test_damaged_and_oversized_archives(tmp_path, monkeypatch):
    path, header = tmp_path / "m.npz", io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("transitions.npy", header.getvalue())
    with pytest.raises(lbopt.ModelError, match="too short"):
        lbopt.load(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(lbopt.ModelError, match="not an npz archive"):
        lbopt.load(path)
    np.savez_compressed(path, transitions=np.zeros(10**6))
    monkeypatch.setattr(npz, "MAX_UNPACKED", 10**6)
    with pytest.raises(lbopt.LimitError, match="Unpacked"):
        lbopt.load(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, suffix):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / f"model.{suffix}"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        lbopt.save(RIVER, path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_saving_keeps_a_link_and_the_mode(tmp_path):
    target, link = tmp_path / "target.yaml", tmp_path / "link.yaml"
    target.touch(mode=0o600)
    link.symlink_to(target)
    lbopt.save(RIVER, link)
    assert link.is_symlink() and lbopt.load(target) == RIVER
    assert target.stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_saved_or_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_TRANSITIONS", 5)
    for act, words in [
        (lambda: lbopt.save(RIVER, tmp_path / "m.csv"), "cannot be saved as .csv"),
        (lambda: lbopt.save(RIVER, tmp_path / "m.yaml"), "Save it as npz"),
        (lambda: lbopt.save(RIVER, tmp_path / "no" / "m.npz"), "folder does not exist"),
        (lambda: lbopt.save(tmp_path / "m.npz", RIVER), "Expected a file name"),
        (lambda: lbopt.save([1], tmp_path / "m.json"), "not a model or a result"),
        (lambda: lbopt.load(tmp_path), "not a regular file"),
        (lambda: lbopt.load(__file__), "extension is not one of"),
        (lambda: lbopt.load(MODELS / "robot.yaml", sheet="a"), "sheet is for xlsx"),
    ]:
        with pytest.raises(lbopt.LboptError, match=words):
            act()
    assert not list(tmp_path.iterdir())


def test_a_plain_install_reads_and_writes_files(tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys("pandas openpyxl jsonschema gymnasium cvxpy numba".split()))
import lbopt
mdp = lbopt.load({str(MODELS / "robot.csv")!r}, horizon=4)
for suffix in {SUFFIXES}:
    lbopt.save(mdp, "m." + suffix)
    assert lbopt.load("m." + suffix) == mdp
open("m.xlsx", "w").close()
try:
    lbopt.load("m.xlsx")
except lbopt.MissingExtraError as error:
    print(error)
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "pip install openpyxl" in run.stdout, run.stderr
