"""Read the values of one mapping, with errors that say where it is."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from lbopt.base.errors import ModelError
from lbopt.formats.assembly import shown, suggestion
from lbopt.formats.numbers import to_count, to_number, to_truth

Value = TypeVar("Value")


def to_name(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) and not isinstance(value, bool) else None


def to_weight(value: Any) -> float | None:
    number = to_number(value)
    return number if number is not None and number >= 0 else None


def to_probability(value: Any) -> float | None:
    return to_weight(value)


def to_flag(value: Any) -> bool | None:
    return None if isinstance(value, list | dict) else to_truth(value)


REMEDIES: dict[Callable[[Any], Any], str] = {
    to_name: "Give a name, in quotes if need be",
    to_number: "Give a finite number, such as 0.75, 3/4 or 75%",
    to_probability: "Give a probability, such as 0.75, 3/4 or 75%",
    to_weight: "Give a finite number of at least 0",
    to_count: "Give a whole number of at least 0",
    to_flag: "Give true or false",
}


class Fields:
    """A mapping with known keys. `label` names it where the source has no line numbers."""

    def __init__(self, node: Any, label: str, keys: Sequence[str]) -> None:
        if not isinstance(node, dict):
            raise ModelError(
                f"{label or 'The content'} is {shown(node)}. "
                f"Give a mapping with keys from: {', '.join(keys)}."
            )
        self.node, self._label = node, label
        for key in node:
            if key not in keys:
                raise self.fault(
                    key,
                    f"the key {shown(key)} is unknown{suggestion(key, keys)}",
                    f"Use: {', '.join(keys)}",
                )

    def __contains__(self, key: str) -> bool:
        return key in self.node

    def where(self, key: str | None = None) -> str:
        line = getattr(self.node, "lines", {}).get(key) or getattr(self.node, "line", None)
        parts = [f"line {line}" if line else self._label]
        parts += [f"{k} {shown(self.node[k])}" for k in ("state", "action") if k in self.node]
        return ", ".join(filter(None, parts))

    def fault(self, key: str | None, problem: str, remedy: str) -> ModelError:
        place = self.where(key)
        return ModelError(f"{place}{': ' if place else ''}{problem}. {remedy}.")

    def _convert(
        self, key: str, what: str, value: Any, read: Callable[[Any], Value | None]
    ) -> Value:
        if (converted := read(value)) is None:
            raise self.fault(key, f"{what} is {shown(value)}", REMEDIES[read])
        return converted

    def required(self, key: str) -> Any:
        if key not in self.node:
            raise self.fault(None, f"the key {key!r} is missing", "Add it")
        return self.node[key]

    def one(self, key: str, read: Callable[[Any], Value | None]) -> Value:
        return self._convert(key, key, self.required(key), read)

    def optional(self, key: str, read: Callable[[Any], Value | None]) -> Value | None:
        return self.one(key, read) if key in self.node else None

    def several(self, key: str, read: Callable[[Any], Value | None]) -> list[Value]:
        """A list, where one value stands for a list of one and a missing key for none."""
        values = self.node.get(key, [])
        if not isinstance(values, list):
            return [self.one(key, read)]
        return [self._convert(key, f"an item of {key}", value, read) for value in values]

    def distribution(self, key: str) -> dict[str, float]:
        """Probabilities by state, where a name alone has probability 1."""
        values = self.node.get(key)
        if not (isinstance(values, dict) and values):
            if isinstance(values, list | dict):
                remedy = "Give one state, or a mapping from states to probabilities"
                raise self.fault(key, f"{key} is {shown(values or None)}", remedy)
            return {self.one(key, to_name): 1.0} if key in self.node else {}
        return {
            name: self._convert(key, f"the probability of {shown(name)}", value, to_probability)
            for name, value in values.items()
        }
