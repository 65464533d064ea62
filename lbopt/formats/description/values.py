"""The arrays of `bound_options`, from entries that name their triples or from nested lists."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from lbopt.base.arrays import Array, pointers
from lbopt.base.errors import LimitError, ModelError
from lbopt.formats.assembly import EVERY_STAGE, shown
from lbopt.formats.description.fields import Fields, to_name, to_weight
from lbopt.formats.description.labels import Labels
from lbopt.formats.numbers import to_count, to_number
from lbopt.mdp.option_shapes import Shape, check_shape

ENTRY_KEYS = ("state", "action", "stage", "value")
MAX_VALUES = 100_000_000  # in all; a few entries can stand for a large array
MOST_AXES = 4
INFINITE = ("inf", ".inf", "infinity", "∞")  # as Python, YAML, JavaScript and people write it


@dataclass
class Values:
    """A reader for one model. An array's name says what it is, as for `check_shape`."""

    states: Labels
    actions: Labels
    horizon: int
    available: Array  # (1 or H, S, A)
    written_for: int | None = None  # the file's own horizon
    _count: int = 0

    @property
    def shape(self) -> Shape:
        return self.horizon, self.states.count, self.actions.count

    def array(self, name: str, node: Any) -> Array:
        """A cost, weights, features or distances."""
        by_pair = not name.endswith("distances")
        if not isinstance(node, list) or not node:
            entries = "entries such as {state: a, action: go, value: 1}, or " * by_pair
            raise ModelError(
                f"{name} is {shown(node if node != [] else None)}. "
                f"Give a list of {entries}lists of numbers."
            )
        if by_pair and isinstance(node[0], dict):
            return self._listed(name, node)
        check_shape(name, _shape_of(node), self.shape)
        return _nested(name, node, infinite=not by_pair)

    def rows(self, name: str, node: Any) -> sparse.csr_array:
        """G. A row is a list of entries, or has a number for each triple."""
        if not isinstance(node, list) or not all(isinstance(row, list) for row in node):
            raise ModelError(f"{name} is not a list of rows. Make each row a list of its own.")
        rows = [self._row(f"{name}[{index}]", row) for index, row in enumerate(node)]
        data = np.array([value for row in rows for value in row.values()], dtype=float)
        columns = np.array([column for row in rows for column in row], dtype=np.int64)
        starts = pointers(np.array([len(row) for row in rows], dtype=np.int64))
        return sparse.csr_array((data, columns, starts), (len(rows), math.prod(self.shape)))

    def _row(self, name: str, node: list[Any]) -> dict[int, float]:
        if node and not isinstance(node[0], dict):
            check_shape(f"{name}: G", (1, *_shape_of(node)), self.shape)
            return {k: x for k, x in enumerate(_nested(name, node, infinite=False).tolist()) if x}
        row = {}
        for entry, stages, state, action in self._entries(name, node):
            # It could mean one row for each stage, or one row that sums over the stages.
            if stages == [EVERY_STAGE] and self.horizon > 1:
                remedy = "Give one. For an inequality at each stage, give a row for each"
                raise entry.fault(None, "an entry of G has no stage", remedy)
            for stage in stages:
                column = (max(stage, 0) * self.states.count + state) * self.actions.count + action
                if column in row:
                    raise entry.fault(None, "the row has this triple twice", "Give it once")
                row[column] = entry.one("value", to_number)
        return row

    def _listed(self, name: str, node: list[Any]) -> Array:
        entries, vectors = list(self._entries(name, node)), name.endswith("features")
        values = [self._value(entry, pair, vectors) for entry, _, *pair in entries]
        width = len(values[0])
        for (entry, *_), value in zip(entries, values, strict=True):
            if len(value) != width:
                problem = f"there are {len(value)} features, and the first entry has {width}"
                raise entry.fault("value", problem, "Give as many in each")
        staged = any("stage" in entry for entry, *_ in entries)
        shape = (self.horizon if staged else 1, *self.shape[1:], width)
        self._count += math.prod(shape)
        if self._count > MAX_VALUES:
            raise LimitError(
                f"With {name}, the entries stand for {self._count:,} numbers; the limit is "
                f"{MAX_VALUES:,}. Leave out the stages, or use a smaller model."
            )
        array = np.zeros(shape)
        for outranks in (False, True):
            for (entry, stages, state, action), value in zip(entries, values, strict=True):
                if ("stage" in entry) == outranks:
                    array[stages if outranks else slice(None), state, action] = value
        return array.reshape(shape[0 if staged else 1 : None if vectors else -1])

    def _value(self, entry: Fields, pair: list[int], vectors: bool) -> list[float]:
        if vectors:
            entry.required("value")
            return entry.several("value", to_number)
        value = entry.one("value", to_weight)
        if value and not self.available[:, pair[0], pair[1]].any():
            problem = "the action is never available in this state, so it would count nothing"
            remedy = "Remove the entry. To count arrivals, list the actions that lead there"
            raise entry.fault(None, problem, remedy)
        return [value]

    def _entries(self, name: str, node: list[Any]) -> Iterator[tuple[Fields, list[int], int, int]]:
        taken: dict[tuple[int, int, int], Fields] = {}
        for index, item in enumerate(node):
            entry = Fields(item, f"{name}[{index}]", ENTRY_KEYS)
            state, action = (
                labels.find(entry, labels.kind, entry.one(labels.kind, to_name))
                for labels in (self.states, self.actions)
            )
            stages = self._stages(entry)
            for stage in stages:
                if (other := taken.setdefault((stage, state, action), entry)) is not entry:
                    problem = f"this repeats the entry at {other.where()}"
                    raise entry.fault(None, problem, "Give one entry")
            yield entry, stages, state, action

    def _stages(self, entry: Fields) -> list[int]:
        if "stage" not in entry:
            return [EVERY_STAGE]
        if self.written_for not in (None, self.horizon):
            problem = f"the stage is for the horizon {self.written_for}, not {self.horizon}"
            raise entry.fault("stage", problem, "Leave the option out, or edit the file")
        stages = entry.several("stage", to_count)
        if not stages or max(stages) >= self.horizon:
            problem = f"stage is {shown(max(stages, default=None))}"
            raise entry.fault("stage", problem, f"Stages count from 0 to {self.horizon - 1}")
        return stages


def _shape_of(node: Any) -> tuple[int, ...]:
    """As the first list at each depth has it."""
    shape: list[int] = []
    while isinstance(node, list) and len(shape) <= MOST_AXES:
        shape.append(len(node))
        node = node[0] if node else None
    return tuple(shape)


def _nested(name: str, node: list[Any], *, infinite: bool) -> Array:
    def place(flat: int, depth: int) -> str:
        return name + "".join(f"[{index}]" for index in np.unravel_index(flat, shape[:depth]))

    shape, level = _shape_of(node), node
    for depth, side in enumerate(shape[1:], 1):
        for flat, item in enumerate(level):
            if not isinstance(item, list) or len(item) != side:
                found = f"has {len(item)} items" if isinstance(item, list) else f"is {shown(item)}"
                raise ModelError(f"{place(flat, depth)} {found}. Give {side}, as in the first.")
        level = [inner for item in level for inner in item]
    numbers = list(map(to_number, level))
    for flat, item in enumerate(level):
        if numbers[flat] is None:
            if not (infinite and isinstance(item, str | float) and str(item).lower() in INFINITE):
                wanted = "a number, or inf" if infinite else "a finite number"
                raise ModelError(f"{place(flat, len(shape))} is {shown(item)}. Give {wanted}.")
            numbers[flat] = math.inf
    return np.array(numbers, dtype=float).reshape(shape)
