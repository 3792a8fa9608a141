"""Every public name, method and property has a docstring, and each method's names its source."""

import inspect
import re
from functools import cached_property

import pytest

import mlw_plugins

PUBLIC = {name: getattr(mlw_plugins, name) for name in mlw_plugins.__all__}


def members(cls):
    """The public methods and properties that the package gives a class, whether its own or inherited."""
    for base in cls.__mro__:
        if base.__module__.startswith("mlw_plugins"):
            for name, member in vars(base).items():
                is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
                if is_code and not name.startswith("_"):
                    yield name, member


def undocumented(name, value):
    if inspect.isroutine(value):
        return [] if value.__doc__ else [name]
    if not inspect.isclass(value):
        return []
    # A dataclass without a docstring is given its signature as one. An override may rest on its base's.
    has_own = value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(")
    documented = {member for member, code in members(value) if code.__doc__}
    return [name] * (not has_own) + sorted(
        {f"{name}.{member}" for member, _ in members(value) if member not in documented}
    )


def test_every_public_function_and_method_has_a_docstring():
    missing = [found for name, value in PUBLIC.items() for found in undocumented(name, value)]
    assert missing == []


def test_the_walk_notices_a_missing_docstring():
    class Bare(mlw_plugins.Storable):
        __module__ = "mlw_plugins.bare"

        def added(self): ...

    assert undocumented("Bare", Bare) == ["Bare", "Bare.added"]
    assert undocumented("added", Bare.added) == ["added"]


@pytest.mark.parametrize(
    "name", ["MLW", "MMLW", "ME1", "MMD", "MaxSlicedBures", "mlw_distance", "max_sliced_bures", "max_sliced_frechet"]
)
def test_a_published_method_names_its_source(name):
    assert re.search(r"equations? \d|the poster", " ".join(PUBLIC[name].__doc__.split()))
