"""The values and models in `tests/reference`, which were computed independently of lbopt."""

import json
from pathlib import Path

import numpy as np

import lbopt

FOLDER = Path(__file__).parent / "reference"


def read(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


CASES = {case["name"]: case for case in read("lower_bound")["cases"]}


def model(name):
    """The model of a case in lower_bound.json."""
    ((kind, spec),) = CASES[name]["model"].items()
    if kind == "tree":
        return lbopt.instances.binary_tree(**spec)
    if kind == "gymnasium":
        return lbopt.MDP.from_gymnasium(spec["id"], horizon=spec["horizon"], **spec["options"])
    with np.load(FOLDER / spec) as arrays:
        return lbopt.MDP(
            arrays["transitions"],
            arrays["rewards"],
            horizon=int(arrays["horizon"]),
            initial=arrays["initial"],
        )
