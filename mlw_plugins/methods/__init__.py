"""The two-sample tests, one to a file, and the table of their names."""

from mlw_plugins.common.errors import bad_value
from mlw_plugins.methods.base import Method
from mlw_plugins.methods.bures.method import MaxSlicedBures
from mlw_plugins.methods.fused.method import Fused
from mlw_plugins.methods.me1 import ME1
from mlw_plugins.methods.mlw import MLW
from mlw_plugins.methods.mmd import MMD
from mlw_plugins.methods.mmlw import MMLW
from mlw_plugins.storage.kinds import stored

METHODS: dict[str, type[Method]] = {
    method.name: stored(f"method/{method.name}")(method) for method in (Fused, MLW, MMLW, ME1, MaxSlicedBures, MMD)
}


def as_method(method: str | Method) -> Method:
    """A method as given, or the defaults of the one that a name stands for."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str) and method.lower() in METHODS:
        return METHODS[method.lower()]()
    raise bad_value(
        "method", method, f"Use one of {', '.join(map(repr, METHODS))}[[, or an instance such as MLW(p=1)]]."
    )
