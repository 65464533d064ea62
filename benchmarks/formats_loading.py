"""Time and memory of loading large models, beside a plain pandas read.

Run: python benchmarks/formats_loading.py. It exits with 1 if a target is missed.
Each measurement has a process of its own, so that its peak memory is its own.
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse

import lbopt

STATES, ACTIONS, SUCCESSORS, HORIZON = 50_000, 4, 5, 10
CHAIN = 20_000
REPEATS = 5
MOST_RATIO, MOST_MEGABYTES = 3, 1024
# Name -> options of pandas' writer and reader, and whether the targets apply.
TABLES = {
    "17 digits": ({}, True),
    "short numbers": ({}, True),
    "semicolons, decimal commas": ({"sep": ";", "decimal": ","}, False),
}


def write_table(kind, path):
    import pandas as pd

    random = np.random.default_rng(0)
    state, action, _ = np.indices((STATES, ACTIONS, SUCCESSORS)).reshape(3, -1)
    names = np.array([f"state_{index}" for index in range(STATES)], dtype=object)
    probability, reward = 1 / SUCCESSORS, random.integers(9, size=len(state)) / 4
    if kind == "17 digits":
        probability = random.dirichlet(np.ones(SUCCESSORS), STATES * ACTIONS).ravel()
        reward = random.random(len(state))
    columns = {
        "state": names[state],
        "action": np.array(["north", "east", "south", "west"])[action],
        "next_state": names[random.integers(STATES, size=len(state))],
        "probability": probability,
        "reward": reward,
    }
    pd.DataFrame(columns).to_csv(path, index=False, **TABLES[kind][0])


def read_table(reader, kind, path):
    import resource

    if reader == "pandas":
        import pandas as pd
    load = lbopt.load
    start = time.process_time()
    if reader == "pandas":
        pd.read_csv(path, **TABLES[kind][0])
    else:
        assert load(path, horizon=HORIZON).shape == (HORIZON, STATES, ACTIONS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


def apart(*arguments):
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def table_rows(folder):
    for kind, (_, has_target) in TABLES.items():
        path = folder / "table.csv"
        apart("write_table", kind, path)
        runs = [
            [apart("read_table", reader, kind, path) for reader in ("pandas", "lbopt")]
            for _ in range(REPEATS)
        ]
        (base, _), (seconds, peak) = np.min(runs, axis=0)
        met = bool(seconds <= MOST_RATIO * base and peak < MOST_MEGABYTES) if has_target else None
        yield kind, *(round(x, 2) for x in (base, seconds, seconds / base)), round(peak), met


def chain_rows(folder):
    state = np.arange(CHAIN)
    P = [
        sparse.csr_array((np.ones(CHAIN), (state, np.clip(state + step, 0, CHAIN - 1))))
        for step in (-1, 1)
    ]
    P[0].resize(CHAIN, CHAIN)
    R = np.column_stack([np.zeros(CHAIN), state / CHAIN])
    ddp = SimpleNamespace(
        R=R.T.ravel(),
        Q=sparse.vstack(P),
        s_indices=[*state, *state],
        a_indices=np.repeat([0, 1], CHAIN),
    )
    model = lbopt.MDP.from_mdptoolbox(P, R, horizon=HORIZON)

    def round_trip(suffix):
        lbopt.save(model, folder / f"chain{suffix}")
        return lbopt.load(folder / f"chain{suffix}")

    ways = {
        "from_mdptoolbox": lambda: lbopt.MDP.from_mdptoolbox(P, R, horizon=HORIZON),
        "from_quantecon": lambda: lbopt.MDP.from_quantecon(ddp, horizon=HORIZON),
        "save and load npz": lambda: round_trip(".npz"),
        "save and load JSON": lambda: round_trip(".json"),
    }
    dense = 8 * CHAIN * CHAIN / 2**20  # of one action's matrix
    for name, build in ways.items():
        tracemalloc.start()
        built = build()
        built.optimal_return()
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        yield name, round(peak), round(dense), built == model and peak < dense / 10


def main():
    with tempfile.TemporaryDirectory() as folder:
        tables = [
            lbopt.Table(
                ("a million rows", "pandas CPU s", "lbopt CPU s", "ratio", "peak MB", "met"),
                list(table_rows(Path(folder))),
            ),
            lbopt.Table(
                ("chain of 20,000 states", "peak MB", "one dense matrix MB", "met"),
                list(chain_rows(Path(folder))),
            ),
        ]
    print(*tables, sep="\n\n")
    return int(any(row[-1] is False for table in tables for row in table.rows))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    step = {"write_table": write_table, "read_table": read_table}[sys.argv[1]]
    print(json.dumps(step(*sys.argv[2:])))
