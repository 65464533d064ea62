"""The public names."""

import inspect

import pytest

import lbopt


@pytest.mark.parametrize("name", lbopt.__all__)
def test_options_are_keyword_only(name):
    item = getattr(lbopt, name)
    parameters = (
        list(inspect.signature(item).parameters.values()) if inspect.isfunction(item) else []
    )
    # The first parameter is the model or models, and no option.
    assert all(p.kind is p.KEYWORD_ONLY or p.default is p.empty for p in parameters[1:])
