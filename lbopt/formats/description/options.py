"""The section `bound_options` of a description."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lbopt.base.errors import ModelError, OptionError
from lbopt.formats.assembly import shown
from lbopt.formats.description.fields import Fields, to_name, to_weight
from lbopt.formats.description.values import Values
from lbopt.formats.numbers import to_number
from lbopt.mdp.modelling import (
    MODELLING,
    Linear,
    Lipschitz,
    Polyhedral,
    Structure,
    VisitLimit,
    require_non_negative,
)

LIMIT_KEYS = ("weights", "at_most")
STRUCTURES = {
    "linear": ("features",),
    "lipschitz": ("distances", "constant"),
    "polyhedral": ("G", "g"),
}


def read_options(node: Any, values: Values) -> dict[str, Any]:
    section = Fields(node, "bound_options", MODELLING)
    options: dict[str, Any] = {}
    if section.node.get("cost", "regret") != "regret":
        with _within(section, "cost"):
            options["cost"] = values.array("cost", section.node["cost"])
            require_non_negative("cost", options["cost"])
    limits = section.node.get("constraints", [])
    options["constraints"] = [
        _limit(Fields(limit, f"constraints[{index}]", LIMIT_KEYS), index, values)
        for index, limit in enumerate(limits if isinstance(limits, list) else [limits])
    ]
    if "structure" in section:
        with _within(section, "structure"):
            options["structure"] = _structure(section, values)
    return options


@contextmanager
def _within(fields: Fields, key: str) -> Iterator[None]:
    """A value that a data class refuses is a fault of the file."""
    try:
        yield
    except OptionError as error:
        raise ModelError(f"{fields.where(key)}: {error}") from None


def _limit(fields: Fields, index: int, values: Values) -> VisitLimit:
    with _within(fields, "weights"):
        weights = values.array(f"constraints[{index}].weights", fields.required("weights"))
        return VisitLimit(weights, at_most=fields.one("at_most", to_weight))


def _structure(section: Fields, values: Values) -> Structure:
    node = section.node["structure"]
    given = node.get("name") if isinstance(node, dict) else None
    if (name := (to_name(given) or "").lower()) not in STRUCTURES:
        remedy = f"Give a mapping whose name is one of: {', '.join(STRUCTURES)}"
        raise section.fault("structure", f"the name of structure is {shown(given)}", remedy)
    fields = Fields(node, "structure", ("name", *STRUCTURES[name]))
    if name == "linear":
        return Linear(values.array("features", fields.required("features")))
    if name == "lipschitz":
        distances = values.array("distances", fields.required("distances"))
        return Lipschitz(distances, fields.one("constant", to_weight))
    return read_polyhedral(fields, values)


def read_polyhedral(fields: Fields, values: Values) -> Polyhedral:
    fields.required("g")
    return Polyhedral(values.rows("G", fields.required("G")), fields.several("g", to_number))
