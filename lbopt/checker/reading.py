"""Read lbopt's JSON. A "$" says what an object is, and long arrays are packed."""

import array
import base64
import json
import math
import sys
import zlib
from typing import Any, NamedTuple

from lbopt.checker.outcomes import Unreadable

MOST_NUMBERS = 60_000_000  # in one file
TYPE_CODES = {"bool": "B", "float32": "f", "float64": "d", "int8": "b", "int16": "h", "int32": "i"}
TYPE_CODES |= {"int64": "q", "uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"}


class Table(NamedTuple):
    """An array, with its last index running fastest."""

    shape: tuple[int, ...]
    values: list


def read_result(data: bytes) -> Any:
    """The saved result as dicts, lists, tables and plain values."""
    try:
        document = json.loads(data)
        if (document["format"], document["version"]) != ("lbopt-result", 1):
            raise Unreadable("it is not version 1 of lbopt's result format")
        if _numbers_in(document) > MOST_NUMBERS:
            raise Unreadable(f"it holds more than {MOST_NUMBERS:,} numbers, the limit")
        return _decoded(document["result"], _decoded(document["models"], []))
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, zlib.error) as error:
        raise Unreadable(f"it is not a whole result of lbopt ({error!r})") from None


def _numbers_in(node: Any) -> int:
    if isinstance(node, dict) and node.get("$") == "array":
        if not all(type(side) is int and side >= 0 for side in node["shape"]):
            raise ValueError("an array has a bad shape")
        return math.prod(node["shape"])
    items = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return sum(map(_numbers_in, items))


def _decoded(node: Any, models: list) -> Any:
    if isinstance(node, list):
        return [_decoded(item, models) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("$") == "float":
        return float(node["value"])
    if node.get("$") == "model":
        return models[node["index"]]
    if node.get("$") == "list":
        return _decoded(node["items"], models)
    if node.get("$") == "array":
        return _unpacked(node)
    return {key: _decoded(item, models) for key, item in node.items()}


def _unpacked(node: dict) -> Table:
    shape = tuple(node["shape"])
    if "zlib" in node:
        packed = array.array(TYPE_CODES[node["dtype"]])
        size = math.prod(shape) * packed.itemsize
        packed.frombytes(zlib.decompressobj().decompress(base64.b64decode(node["zlib"]), size + 1))
        if sys.byteorder == "big":
            packed.byteswap()
        values: list = [*map(bool, packed)] if node["dtype"] == "bool" else packed.tolist()
    elif node["dtype"] in ("float32", "float64"):
        values = array.array(TYPE_CODES[node["dtype"]], map(float, node["values"])).tolist()
    else:
        values = list(node["values"])
        if any(type(x) is not {"str": str, "bool": bool}.get(node["dtype"], int) for x in values):
            raise ValueError("an array's values are not of its type")
    if len(values) != math.prod(shape):
        raise ValueError("an array's values do not fill its shape")
    return Table(shape, values)


def field(record: Any, name: str, *kinds: type) -> Any:
    """A field that must be of one of these kinds. An absent one counts as None."""
    value = record.get(name) if isinstance(record, dict) else ...
    if isinstance(value, Table) and value.shape == () and Table not in kinds:
        value = value.values[0]
    if type(value) is int and float in kinds and abs(value) < 2**53:
        value = float(value)
    if type(value) not in kinds or value != value:
        raise Unreadable(f"{name} is missing, or is not what it must be")
    return value


def numbers(record: Any, name: str, *shapes: tuple[int, ...], infinite: bool = False) -> list:
    """The values of an array, which must have one of the shapes if any are given."""
    table = field(record, name, Table)
    plain = all(type(x) in (bool, int, float) and abs(x) < math.inf for x in table.values)
    if infinite:
        plain = all(type(x) in (int, float) and x == x for x in table.values)
    if not plain or (shapes and table.shape not in shapes):
        raise Unreadable(f"{name} has the wrong shape, or holds what is not a finite number")
    return table.values


def indices(record: Any, name: str, limit: int) -> list[int]:
    values = field(record, name, Table).values
    if not all(type(x) is int and 0 <= x < limit for x in values):
        raise Unreadable(f"{name} holds an index that is out of range")
    return values


def spans(record: Any, name: str, rows: int, entries: int) -> list[range]:
    """Row k is entries starts[k] up to starts[k + 1]."""
    starts = indices(record, name, entries + 1)
    if (
        len(starts) != rows + 1
        or starts != sorted(starts)
        or (starts[0], starts[-1]) != (0, entries)
    ):
        raise Unreadable(f"{name} does not cut {entries} entries into {rows} rows")
    return [range(*ends) for ends in zip(starts, starts[1:], strict=False)]


def sparse_rows(record: Any, name: str, width: int) -> list[dict[int, float]]:
    """Each row of a sparse matrix, by column."""
    matrix = field(record, name, dict)
    shape, columns = field(matrix, "shape", list), indices(matrix, "indices", width)
    values = numbers(matrix, "data", (len(columns),))
    if len(shape) != 2 or type(shape[0]) is not int or shape[1] != width:
        raise Unreadable(f"{name} has the wrong shape")
    cuts = spans(matrix, "indptr", shape[0], len(columns))
    rows = [{columns[k]: values[k] for k in span} for span in cuts]
    if sum(map(len, rows)) < len(columns):
        raise Unreadable(f"a row of {name} names a column twice")
    return rows
