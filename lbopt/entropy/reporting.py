"""Summaries, dicts and tables that the entropy results share."""

from dataclasses import fields
from typing import Any

from lbopt.base.bracket import Bracket
from lbopt.base.table import Table


def fields_of(result: Any) -> dict[str, Any]:
    """The result's fields and its `value`, without the model and the certificate."""
    names = [field.name for field in fields(result) if field.name not in ("mdp", "certificate")]
    value = {"value": result.value} if hasattr(result, "value") else {}
    return value | {name: _plain(getattr(result, name)) for name in names}


def _plain(item: Any) -> Any:
    if hasattr(item, "to_dict"):
        return _plain(item.to_dict())
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items() if key != "mdp"}
    return [_plain(value) for value in item] if isinstance(item, tuple) else item


def distribution_table(result: Any) -> Table:
    shares = enumerate(result.distribution.tolist())
    return Table(("state", "share"), [(result.mdp.names.state(s), share) for s, share in shares])


def policy_tables(result: Any) -> dict[str, Table]:
    row = (result.lower, result.upper, result.status)
    bracket = {"bracket": Table(("lower", "upper", "status"), [row])}
    if result.policy is None:
        return bracket
    policy = result.policy.table(result.mdp.names)
    return {"policy": policy, "distribution": distribution_table(result), **bracket}


def summary(result: Any, subject: str, details: list[str]) -> str:
    lines = [
        f"{subject}: {Bracket(result.lower, result.upper)} nats",
        f"status: {result.status}, width {result.upper - result.lower:.2g}, "
        f"{result.timings['total']:.2g} s",
        *details,
        *(f"warning: {warning}" for warning in result.warnings),
    ]
    return "\n  ".join(lines)
