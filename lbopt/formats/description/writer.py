"""Write a model as a description, with one entry a line."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import yaml

from lbopt.base.arrays import EPSILON, Array
from lbopt.base.errors import LimitError, ModelError
from lbopt.base.markup import encodable
from lbopt.formats.assembly import OPTIONS_VERSION, PLAIN_VERSION
from lbopt.formats.description.options_writer import Section
from lbopt.mdp.model import MDP

MAX_TRANSITIONS = 500_000  # npz is the format for a model that no one would read
NO_WRAPPING = 2**30


def json_text(mdp: MDP) -> str:
    head, entries = _describe(mdp)
    lines = [
        f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)},"
        for key, value in head.items()
    ]
    body = ",\n".join(f"  {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
    end = " ]"
    if options := Section(mdp).tree():
        end += f',\n "bound_options": {_json_block(options, " ")}'
    return "\n".join(["{", *lines, ' "transitions": [', body, end, "}\n"])


def yaml_text(mdp: MDP) -> str:
    for text in (*(mdp.state_names or ()), *(mdp.action_names or ()), *mdp.warnings):
        if encodable(text) != text:
            raise ModelError(
                f"{text!r:.80} has a lone surrogate, which YAML cannot hold. "
                "Change it, or save the model as .json or .npz."
            )
    head, entries = _describe(mdp)
    # The placeholder keeps a head of scalars alone from being folded into one line.
    start = _dump({**head, "transitions": []}, None).removesuffix(" []\n")
    options = Section(mdp).tree()
    end = _yaml_block({"bound_options": options}, "") if options else ""
    return start + "\n" + "".join(f"  - {_dump(entry, True)}" for entry in entries) + end


def _dump(node: Any, flow: bool | None) -> str:
    return yaml.dump(
        node,
        Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper),
        default_flow_style=flow,
        sort_keys=False,
        allow_unicode=True,
        width=NO_WRAPPING,
    )


def _is_one_line(node: Any) -> bool:
    """Whether it is a scalar, an entry or a list of numbers."""
    if isinstance(node, dict):
        return "state" in node
    return not (isinstance(node, list) and node and isinstance(node[0], list | dict))


def _json_block(node: Any, indent: str) -> str:
    if _is_one_line(node):
        return json.dumps(node, ensure_ascii=False)
    inner = indent + " "
    if isinstance(node, dict):
        lines, ends = [f'"{key}": {_json_block(x, inner)}' for key, x in node.items()], "{}"
    else:
        lines, ends = [_json_block(item, inner) for item in node], "[]"
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{ends[1]}"


def _yaml_block(node: Any, indent: str) -> str:
    keyed, inner, lines = isinstance(node, dict), indent + "  ", []
    for key, item in node.items() if keyed else enumerate(node):
        start = indent + (f"{key}:" if keyed else "-")
        if _is_one_line(item):
            # A scalar alone would be dumped as a document, with a line that ends it.
            lines.append(f"{start} {_dump([item], True).strip()[1:-1]}\n")
        else:
            block = _yaml_block(item, inner)
            lines.append(f"{start}\n{block}" if keyed else f"{start} {block.lstrip()}")
    return "".join(lines)


def _describe(mdp: MDP) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    given, (parameters, fields) = mdp.arguments(), _rewards(mdp)
    available = _layers(np.broadcast_to(given["available"], mdp.shape))
    size = max(mdp.transitions.matrix.nnz, available.size, *(x.size for x in fields.values()))
    if size > MAX_TRANSITIONS:
        raise LimitError(
            f"The model has {size:,} transitions or entries; a description is written for up to "
            f"{MAX_TRANSITIONS:,}. Save it as npz."
        )
    starts = np.flatnonzero(mdp.initial)
    head = {
        "version": OPTIONS_VERSION if mdp.bound_options else PLAIN_VERSION,
        "horizon": mdp.horizon,
        "states": list(mdp.state_names) if mdp.state_names else mdp.n_states,
        "actions": list(mdp.action_names) if mdp.action_names else mdp.n_actions,
        "initial": _distribution(mdp, starts, mdp.initial[starts]),
        "reward_family": parameters,
    }
    extras = {
        "terminal": [mdp.names.state(state) for state in np.flatnonzero(mdp.terminal)],
        "reward_follows_successor": mdp.reward_follows_successor,
        "precision": mdp.precision if mdp.precision > EPSILON else None,
        "grid_shape": list(mdp.grid_shape or ()),
        "warnings": list(mdp.warnings),
    }
    head |= {key: value for key, value in extras.items() if value}
    return head, _entries(mdp, fields, available)


def _rewards(mdp: MDP) -> tuple[dict[str, Any], dict[str, Array]]:
    """What goes under reward_family, and the arrays that go into the entries."""
    family = mdp.reward_family
    stated = {key: value for key, value in vars(family).items() if value is not None}
    scalars = {key: value for key, value in stated.items() if np.ndim(value) == 0}
    fields = {"reward": _layers(mdp.rewards)} if mdp.has_rewards else {}
    if "sigma" in stated and "sigma" not in scalars:
        fields["sigma"] = _layers(family.sigmas(mdp.shape))
    if "atoms" in stated:
        both = _layers(np.stack(family.distribution(np.broadcast_to(0.0, mdp.shape)), axis=-1))
        fields |= {"atoms": both[..., 0], "weights": both[..., 1]}
    return {"name": family.name, **scalars}, fields


def _layers(array: Array) -> Array:
    """The first stage alone, if all are equal."""
    return array[:1] if array.strides[0] == 0 or (array == array[0]).all() else array


def _distribution(mdp: MDP, states: Array, probabilities: Array) -> Any:
    weights = dict(zip(map(mdp.names.state, states), probabilities.tolist(), strict=True))
    return next(iter(weights)) if list(weights.values()) == [1.0] else weights


def _entries(mdp: MDP, fields: dict[str, Array], available: Array) -> Iterator[dict[str, Any]]:
    """For each pair, an entry with what all stages share, then one for each stage that differs."""
    staged = mdp.transitions.n_layers > 1
    varies = staged or any(len(array) > 1 for array in (available, *fields.values()))
    for state, action in np.ndindex(mdp.shape[1:]):
        inherited = False
        for stage in (None, *range(mdp.horizon if varies else 0)):
            index = (stage or 0, state, action)
            content = _moves(mdp, index) if staged == (stage is not None) else {}
            for key, array in fields.items():
                if (len(array) > 1) == (stage is not None):
                    content[key] = array[index].tolist()
            by_stage = available[:, state, action]
            playable = bool(by_stage.all() if stage is None else by_stage[stage % len(by_stage)])
            if playable == inherited and (
                not content or (not playable and content == {"reward": 0})
            ):
                continue
            entry = {"state": mdp.names.state(state), "action": mdp.names.action(action)}
            entry |= ({} if stage is None else {"stage": stage}) | content
            if not playable or mdp.terminal[state]:
                entry["available"] = playable
            inherited = playable if stage is None else inherited
            yield entry


def _moves(mdp: MDP, triple: tuple[int, int, int]) -> dict[str, Any]:
    matrix = mdp.transitions.matrix
    row = (triple[0] * mdp.n_states + triple[1]) * mdp.n_actions + triple[2]
    span = slice(*matrix.indptr[row : row + 2])
    ends, successor = np.divmod(matrix.indices[span], mdp.n_states)
    return {
        key: _distribution(mdp, successor[ends == flag], matrix.data[span][ends == flag])
        for flag, key in enumerate(("next", "end"))
        if flag in ends
    }
