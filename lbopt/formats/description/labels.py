"""The states or the actions that entries may name."""

from collections import Counter
from collections.abc import Sequence

from lbopt.formats import assembly
from lbopt.formats.assembly import shown, suggestion
from lbopt.formats.description.fields import Fields, to_name
from lbopt.formats.numbers import to_count


class Labels:
    """Names, or indices below a count. `own` says that the file being read can declare others."""

    def __init__(self, kind: str, names: Sequence[str] | None, count: int, *, own: bool) -> None:
        self.kind, self.names, self.count, self._own = kind, names, count, own
        self._index = {name: index for index, name in enumerate(names or ())}

    def find(self, fields: Fields, key: str, name: str) -> int:
        if name in self._index:
            return self._index[name]
        problem = f"the {self.kind} {shown(name)} is unknown"
        if self.names is not None:
            remedy = (
                f"Correct it, or list it in {self.kind}s"
                if self._own
                else f"Give one of the model's names, such as {shown(self.names[0])}"
            )
            raise fields.fault(key, problem + suggestion(name, self.names), remedy)
        if name.isdecimal() and (index := to_count(name)) is not None and index < self.count:
            return index
        remedy = f"Give an index below {self.count}" + ", or list the names" * self._own
        raise fields.fault(key, problem, remedy)

    def label(self, index: int) -> str | int:
        return index if self.names is None else self.names[index]


def read_labels(top: Fields, kind: str, occurring: list[str]) -> tuple[Labels, list[str]]:
    """As declared, by a list or a count, or else as they occur; and any warnings."""
    key, notes = f"{kind}s", []
    if key not in top:
        names = assembly.in_order(occurring)
        notes = assembly.lookalike_notes(kind, names)
    elif isinstance(top.node[key], list):
        names = top.several(key, to_name)
        for name, times in Counter(names).most_common(1):
            if times > 1:
                raise top.fault(key, f"{key} lists {shown(name)} twice", "List it once")
    else:
        return Labels(kind, None, top.one(key, to_count), own=True), []
    return Labels(kind, names, len(names), own=True), notes
