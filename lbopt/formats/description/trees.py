"""Parse YAML and JSON into lists, mappings and scalars, and nothing else."""

import json
from dataclasses import dataclass, field
from typing import Any

import yaml

from lbopt.base.errors import LimitError, ModelError
from lbopt.formats.assembly import shown
from lbopt.formats.sources import MEGABYTE

MAX_YAML_BYTES = 16 * MEGABYTE
MAX_JSON_BYTES = 256 * MEGABYTE
MAX_DEPTH = 20
MAX_YAML_VALUES = 2_000_000
PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "bool", "seq", "map")
}
MERGE = object()


class Mapping(dict[str, Any]):
    """A YAML mapping that knows the line of each key."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}


@dataclass
class _Open:
    """A list or mapping whose end has not been read yet."""

    start: Any
    values_before: int
    items: list[tuple[Any, int]] = field(default_factory=list)


def parse_yaml(text: str) -> Any:
    """Every scalar stays text, so that `no` and `01` are names. An empty one is None.

    Reading the parser's events builds no object, and counts each alias at its full size.
    """
    try:
        return _compose(yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", error)
        raise ModelError(
            (f"line {mark.line + 1}: " if mark else "")
            + f"this is not valid YAML ({problem}). Indent with spaces, close each bracket, and "
            "quote names that hold punctuation."
        ) from error


def _compose(events: Any) -> Any:
    stack, anchors, values = [_Open(None, 0)], dict[str, tuple[Any, int]](), 0
    for event in events:
        line, size = event.start_mark.line + 1, 1
        if getattr(event, "tag", None) not in PLAIN_TAGS:
            raise ModelError(f"line {line}: the tag {shown(event.tag)} is not read. Remove it.")
        if isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > MAX_DEPTH:
                raise _too_deep(f"line {line}: ")
            stack.append(_Open(event, values))
            continue
        node: Any
        if isinstance(event, yaml.ScalarEvent):
            node = (
                event.value
                if event.style
                else {"": None, "<<": MERGE}.get(event.value, event.value)
            )
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ModelError(f"line {line}: *{event.anchor} is unknown. Define it above.")
            node, size = anchors[event.anchor]
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            event, size, values = (
                closed.start,
                values - closed.values_before + 1,
                closed.values_before,
            )
            line = event.start_mark.line + 1
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = (
                [_value(item) for item, _ in closed.items]
                if is_list
                else _mapping(closed.items, line)
            )
        else:
            continue
        values += size
        if values > MAX_YAML_VALUES:
            raise LimitError(
                f"line {line}: with its aliases expanded, the file has more than "
                f"{MAX_YAML_VALUES:,} values, the limit. Use JSON, a table or npz."
            )
        if event.anchor:
            anchors[event.anchor] = node, size
        stack[-1].items.append((node, line))
    documents = [item for item in stack[0].items if item[0] is not None]
    if len(documents) > 1:
        raise ModelError(f"line {documents[1][1]}: a second document starts. Keep one in a file.")
    return documents[0][0] if documents else None


def _value(node: Any) -> Any:
    return "<<" if node is MERGE else node


def _mapping(items: list[tuple[Any, int]], start: int) -> Mapping:
    mapping, merged = Mapping(start), []
    for (key, line), (value, _) in zip(items[::2], items[1::2], strict=True):
        if key is MERGE:
            merged += value if isinstance(value, list) else [value]
        elif not isinstance(key, str):
            raise ModelError(f"line {line}: a key is {shown(key)}. Give a name, in quotes.")
        elif key in mapping:
            raise ModelError(
                f"line {line}: the key {shown(key)} is repeated from line {mapping.lines[key]}. "
                "Give it once."
            )
        else:
            mapping[key], mapping.lines[key] = _value(value), line
    for other in merged:
        if not isinstance(other, Mapping):
            raise ModelError(f"line {start}: << merges {shown(other)}. Give it a mapping.")
        for key, value in other.items():
            if key not in mapping:
                mapping[key], mapping.lines[key] = value, other.lines[key]
    return mapping


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_distinct)
    except RecursionError:
        raise _too_deep("") from None
    except ModelError:
        raise
    except ValueError as error:
        place = f"line {error.lineno}: " if isinstance(error, json.JSONDecodeError) else ""
        raise ModelError(
            f"{place}this is not valid JSON ({getattr(error, 'msg', error)}). Check that the file "
            "is whole, with double quotes and no comment or trailing comma."
        ) from error


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        unseen = set(mapping)
        for key, _ in pairs:
            if key not in unseen:
                beside = [f"{k} {shown(mapping[k])}" for k in ("state", "action") if k in mapping]
                place = f" beside {' and '.join(beside)}" if beside else ""
                raise ModelError(f"The key {shown(key)} is repeated{place}. Give it once.")
            unseen.remove(key)
    return mapping


def _too_deep(place: str) -> LimitError:
    return LimitError(f"{place}the nesting is deeper than {MAX_DEPTH}, the limit. Flatten it.")
