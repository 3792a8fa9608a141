"""The kinds of fault, each in a file with its proposal, its repair and its sentence."""

from mlw_plugins.explain.diagnoses.faults import Fault, Kind
from mlw_plugins.explain.diagnoses.kinds import (
    clipped,
    duplicated,
    piled,
    renamed,
    rescaled,
    respelt,
    rounded,
    swapped,
    vanished,
)

KINDS = tuple(
    module.KIND for module in (duplicated, swapped, rescaled, respelt, renamed, piled, clipped, rounded, vanished)
)


def kind_of(fault: Fault) -> Kind:
    """Gaps in place of one value are a renaming, and any others a pile."""
    if fault.kind == "emptied":
        return renamed.KIND if fault.old else piled.KIND
    for kind in KINDS:
        if fault.kind in kind.names:
            return kind
    raise ValueError(f"its fault is of the unknown kind {fault.kind!r}")
