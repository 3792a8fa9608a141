"""What must hold of each loaded object. Compiled code checks no bounds, so a wrong index would read any memory."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

MOST_ITEMS = 2**24  # In anything whose length the file states without holding the items.

Facts = Iterator[tuple[str, Any]]  # A field's name, and whether it is sound. Each may rely on those before it.

_SCALARS: dict[Any, Any] = {int: int | np.integer, float: float | int | np.floating | np.integer, bool: int | np.bool_}
FLOATS = np.float32, np.float64


def check(value: Any) -> None:
    """Raise ValueError unless the fields fit their annotations and the class's ``_facts``. Parts are checked first."""
    cls = type(value)
    if not cls.__module__.startswith("mlw_plugins."):
        return
    # A class with __post_init__ checks its own fields, as it does for a caller.
    if is_dataclass(value) and not hasattr(value, "__post_init__"):
        _require(cls, ((item.name, fits(getattr(value, item.name), item.type)) for item in fields(value)))
    if hasattr(value, "_facts"):
        _require(cls, value._facts())


def _require(cls: type, facts: Facts) -> None:
    for name, sound in facts:
        if not sound:
            raise ValueError(f"its {cls.__name__} has a wrong type, size or value in {name.lstrip('_')}")


def fits(value: Any, hint: Any) -> bool:
    if type(value) is hint:
        return True
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(fits(value, part) for part in parts)
    if origin is Literal:
        return value in parts
    if origin is Any or not isinstance(origin, type):
        return True
    if not isinstance(value, _SCALARS.get(origin, origin)):
        return False
    if origin is np.ndarray:
        return type(value) is np.ndarray
    if origin is float:
        return not isinstance(value, int) or abs(value) < 2**63
    if not parts or not isinstance(value, Collection):
        return True
    if isinstance(value, Mapping):
        return all(fits(pair, tuple[parts]) for pair in value.items())  # type: ignore[valid-type]
    if origin is tuple and parts[-1] is not ...:
        return len(value) == len(parts) and all(map(fits, value, parts))
    return all(fits(item, parts[0]) for item in value)


def is_array(array: Any, dtypes: Any, *shape: int | None, finite: bool = True) -> bool:
    """None stands for any length."""
    return (
        type(array) is np.ndarray
        and array.dtype in (dtypes if isinstance(dtypes, tuple) else (dtypes,))
        and array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
        and (not finite or bool(np.isfinite(array).all()))
    )


def are_indices(array: Any, size: float, length: int | None = None) -> bool:
    return is_array(array, (np.int32, np.int64), length) and bool(((array >= 0) & (array < size)).all())


def shares(record: Any, *names: str) -> Facts:
    return ((name, getattr(record, name) is None or 0 <= getattr(record, name) <= 1) for name in names)


def is_bandwidth(sigma: float) -> bool:
    return 1e-15 <= sigma <= 1e30


def is_precision(name: str) -> bool:
    return name in ("float16", "float32", "float64")
