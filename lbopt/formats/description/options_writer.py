"""A model's `bound_options` as the lists and mappings of a description."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.errors import LimitError, ModelError
from lbopt.formats.option_arrays import option_arrays
from lbopt.mdp.model import MDP
from lbopt.mdp.modelling import Linear, Lipschitz, Polyhedral

MAX_NUMBERS = 500_000  # npz is the format for options that no one would read


class Section:
    def __init__(self, mdp: MDP) -> None:
        self._mdp, self._count = mdp, 0

    def tree(self) -> dict[str, Any]:
        options, tree = self._mdp.bound_options, dict[str, Any]()
        for name, array in option_arrays(options).items():
            # As float64, its rounding would pass for exact.
            if np.asarray(array).dtype == np.float32:
                raise ModelError(
                    f"In bound_options, {name} is float32, which a description cannot record. "
                    "Save the model as npz."
                )
        if "cost" in options:
            tree["cost"] = self._weights(options["cost"])
        if "constraints" in options:
            tree["constraints"] = [
                {"at_most": limit.at_most, "weights": self._weights(limit.weights)}
                for limit in options["constraints"]
            ]
        match options.get("structure"):
            case Linear(features):
                tree["structure"] = {"name": "linear", "features": self._entries(features, True)}
            case Lipschitz(distances, constant):
                self._spend(distances.size)
                rows = [[x if x < math.inf else "inf" for x in row] for row in distances.tolist()]
                tree["structure"] = {"name": "lipschitz", "constant": constant, "distances": rows}
            case Polyhedral(G, g):
                self._spend(G.nnz + len(g))
                spans = map(slice, G.indptr[:-1], G.indptr[1:])
                rows = [self._row(G.indices[span], G.data[span]) for span in spans]
                tree["structure"] = {"name": "polyhedral", "G": rows, "g": g.tolist()}
        return tree

    def _spend(self, numbers: int) -> None:
        self._count += numbers
        if self._count > MAX_NUMBERS:
            raise LimitError(
                f"bound_options has more than {MAX_NUMBERS:,} numbers, the limit for a "
                "description. Save the model as npz."
            )

    def _weights(self, array: Array) -> list[Any]:
        if not array[..., ~self._mdp.available.any(axis=0)].any():
            return self._entries(array, False)
        # An entry for an action that is never available would be refused as a slip.
        self._spend(array.size)
        return array.tolist()

    def _entries(self, array: Array, vectors: bool) -> list[dict[str, Any]]:
        table = array if vectors else array[..., None]
        staged = table.ndim == 4
        table = table if staged else table[None]
        listed = np.asarray(table.any(axis=-1))
        listed.flat[0] |= not listed.any()  # It takes one entry to show the shape.
        self._spend(int(listed.sum()) * table.shape[-1])
        stages = defaultdict(list)
        for state, action, stage in np.argwhere(listed.transpose(1, 2, 0)).tolist():
            stages[state, action, tuple(table[stage, state, action].tolist())].append(stage)
        return [
            self._entry(state, action, at if staged else [], list(value) if vectors else value[0])
            for (state, action, value), at in stages.items()
        ]

    def _row(self, columns: Array, values: Array) -> list[Any]:
        triples = np.transpose(np.unravel_index(columns, self._mdp.shape)).tolist()
        return [
            self._entry(state, action, [stage], value)
            for (stage, state, action), value in zip(triples, values.tolist(), strict=True)
        ]

    def _entry(self, state: int, action: int, stages: list[int], value: Any) -> dict[str, Any]:
        names = self._mdp.names
        entry: dict[str, Any] = {"state": names.state(state), "action": names.action(action)}
        if stages:
            entry["stage"] = stages if len(stages) > 1 else stages[0]
        return entry | {"value": value}
