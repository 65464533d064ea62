"""The public names."""

import ast
import inspect
import json
from pathlib import Path

import pytest

import lbopt
from tests.interface import interface

RELEASED = json.loads((Path(__file__).parent / "reference" / "interface.json").read_text())


@pytest.mark.parametrize("name", lbopt.__all__)
def test_options_are_keyword_only(name):
    item = getattr(lbopt, name)
    parameters = (
        list(inspect.signature(item).parameters.values()) if inspect.isfunction(item) else []
    )
    # The first parameter is the model or models, and no option.
    assert all(p.kind is p.KEYWORD_ONLY or p.default is p.empty for p in parameters[1:])


def breaks(now):
    """How a program written against the release could fail with this interface."""
    for name, released in RELEASED["names"].items():
        if name not in now["names"]:
            yield f"{name} is gone"
            continue
        today = now["names"][name]
        for place, parameter in enumerate(released):
            kept = [
                x for x in today if x[:2] == parameter[:2] and parameter[2] in (x[2], "required")
            ]
            if not kept or (parameter[1] != "KEYWORD_ONLY" and today.index(kept[0]) != place):
                yield f"{name} has changed {parameter[0]}"
        for added, kind, default in today:
            new = added not in [x[0] for x in released]
            if new and default == "required" and not kind.startswith("VAR"):
                yield f"{name} now requires {added}"
    for flag, (*form, choices) in RELEASED["flags"].items():
        today = now["flags"].get(flag)
        if today is None or today[:3] != form or (today[3] and not set(choices) <= set(today[3])):
            yield f"lbopt {flag} has changed"


def test_what_was_released_stays():
    assert list(breaks(interface())) == []


def test_a_lost_name_parameter_or_flag_is_noticed():
    now = interface()
    del now["names"]["LowerBound.regret_shares"], now["flags"]["bound --tie-tol"]
    now["names"]["solve_lower_bound"].pop(1)
    now["names"]["verify"].reverse()
    assert len(list(breaks(now))) == 4


@pytest.mark.parametrize(
    "package", [lbopt, lbopt.entropy, lbopt.learners], ids=lambda x: x.__name__
)
def test_type_checkers_see_every_lazy_name(package):
    tree, seen = ast.parse(Path(package.__file__).read_text()), {}
    (block,) = (node for node in tree.body if isinstance(node, ast.If))
    exec(ast.unparse(block.body), seen)
    assert all(seen[name] is getattr(package, name) for name in package.__all__ if name[0] != "_")
