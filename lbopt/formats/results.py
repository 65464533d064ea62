"""Saved results: a versioned JSON file that holds the model, the options and the certificate."""

import json
import platform
from importlib import metadata
from typing import Any

from lbopt.base.errors import ModelError, OptionError
from lbopt.base.version import VERSION as LBOPT_VERSION
from lbopt.formats import sources
from lbopt.formats.assembly import shown
from lbopt.formats.codec import Decoder, Encoder
from lbopt.formats.description.trees import MAX_JSON_BYTES
from lbopt.mdp.model import MDP

FORMAT, VERSION = "lbopt-result", 1
PACKAGES = ("numpy", "scipy", "numba", "cvxpy", "clarabel", "ecos", "scs", "highspy")


def is_result(tree: Any) -> bool:
    return isinstance(tree, dict) and tree.get("format") == FORMAT


def result_text(result: Any) -> str:
    if not parts(result):
        raise OptionError(f"{type(result).__name__} is not a model or a result. Give one of those.")
    encoder = Encoder()
    content = encoder.encode(result)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "saved_with": _versions(),
        "result": content,
        "models": encoder.models,
    }
    text = _layout(document, 0) + "\n"
    sources.check_bytes("The result", len(text), MAX_JSON_BYTES)
    return text


def read_result(tree: Any) -> Any:
    if tree.get("version") != VERSION:
        raise ModelError(
            f"The result has version {shown(tree.get('version'))}, and this lbopt reads version "
            f"{VERSION}. Upgrade lbopt."
        )
    result = Decoder(tree.get("models")).decode(tree.get("result"), "result")
    if not parts(result):
        raise ModelError("The file holds no result with a model. Save it again.")
    return result


def parts(result: Any) -> dict[str, Any]:
    """The results that hold a model: this one under "", or else its fields by name."""
    found = {"": result} if hasattr(result, "mdp") else getattr(result, "__dict__", {})
    return {name: x for name, x in found.items() if isinstance(getattr(x, "mdp", None), MDP)}


def model_of(result: Any) -> MDP:
    return next(iter(parts(result).values())).mdp


def _versions() -> dict[str, str]:
    versions = {"lbopt": LBOPT_VERSION, "python": platform.python_version()}
    for package in PACKAGES:
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return versions


def _layout(node: Any, depth: int) -> str:
    """JSON with a line for each field, and each array on one line."""
    inner = "\n" + " " * (depth + 1)
    if isinstance(node, dict) and node and node.get("$") not in ("array", "float"):
        lines = (f"{json.dumps(key)}: {_layout(item, depth + 1)}" for key, item in node.items())
        return "{" + inner + f",{inner}".join(lines) + inner[:-1] + "}"
    if isinstance(node, list) and node and isinstance(node[0], dict):
        return (
            "[" + inner + f",{inner}".join(_layout(x, depth + 1) for x in node) + inner[:-1] + "]"
        )
    return json.dumps(node, allow_nan=False)
