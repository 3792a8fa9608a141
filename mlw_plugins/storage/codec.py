"""From an object to JSON values and a list of arrays, and back."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mlw_plugins.storage.archive import Contents, StorageError
from mlw_plugins.storage.checks import MOST_ITEMS, check
from mlw_plugins.storage.kinds import KINDS, kind_named
from mlw_plugins.storage.values import FORMS

_JOINS = {form.tag: form.join for form in FORMS}
_MOST_DEPTH = 100


class Packer:
    """A packed value is a JSON scalar, a list of packed values, or ``{tag: parts}``.

    Arrays and objects are packed once, however many others share them, and are referred to by position.
    """

    def __init__(self, is_withholding: bool = False) -> None:
        self._is_withholding = is_withholding
        self.arrays: list[np.ndarray] = []
        self.objects: list[dict[str, Any]] = []
        self.functions: dict[str, Callable[..., Any]] = {}
        self._seen: dict[int, tuple[Any, dict[str, int]]] = {}  # Holds each value, so that its id is not reused.

    @property
    def shared(self) -> list[Any]:
        """Every array and object that has been packed."""
        return [value for value, _ in self._seen.values()]

    def pack(self, value: Any, field: str) -> Any:
        """``field`` is the nearest name that the value is kept under."""
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, list):
            return [self.pack(item, field) for item in value]
        if type(value) in KINDS or _is_plain_array(value):
            if id(value) not in self._seen:
                self._seen[id(value)] = value, self._share(value)
            return self._seen[id(value)][1]
        for form in FORMS:
            if isinstance(value, form.types):
                return {form.tag: self.pack(form.split(value), field)}
        if callable(value):
            if self.functions.setdefault(field, value) != value:
                raise StorageError(f"Two different functions are used as {field}. Save their owners in separate files.")
            return {"function": field}
        raise StorageError(
            f"{field} holds a {type(value).__name__}, which cannot be saved without pickle. Convert it to numbers, "
            "text, arrays or tables or, for a class of your own, declare it as a Storable with a kind."
        )

    def _share(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        kind = KINDS[type(value)]
        if self._is_withholding and withholds_values(value):
            value = value._without_values()
        state = {field: self.pack(item, field) for field, item in kind.get_state(value).items()}
        self.objects.append({"kind": kind.name, "state": state})
        return {"object": len(self.objects) - 1}


def withholds_values(value: Any) -> bool:
    """Whether it was made with ``include_values=False``, and still holds some in its private fields."""
    return hasattr(value, "_withholds_values") and value._withholds_values()


def _is_plain_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray) and not value.dtype.hasobject


def unpack(contents: Contents, functions: Mapping[str, Any]) -> Any:
    """Each object is checked before anything that holds it is built."""
    _check_nesting(contents.manifest)
    objects: list[Any] = []

    def bounded(value: Any) -> Any:
        """A few bytes can state a range, a sparse matrix or an empty array of any size."""
        shape = (len(value),) if isinstance(value, range) else getattr(value, "shape", ())
        size = math.prod(filter(None, shape)) if isinstance(value, np.ndarray) else max(shape, default=0)
        if size > MOST_ITEMS + contents.n_bytes:
            raise ValueError(f"it has a {type(value).__name__} of {size:,} items, and no data for them")
        return value

    shared: dict[str, Any] = {"array": list(map(bounded, contents.arrays)), "object": objects, "function": functions}

    def value_of(packed: Any) -> Any:
        if isinstance(packed, list):
            return [value_of(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((tag, parts),) = packed.items()
        if tag in shared:
            return shared[tag][parts]
        if tag not in _JOINS:
            raise StorageError(f"The file holds a {tag!r}, which is unknown here. Upgrade mlw-plugins.")
        return bounded(_JOINS[tag](*value_of(parts)))

    for entry in contents.manifest["objects"]:  # Each comes after all that it holds.
        kind = kind_named(entry["kind"])
        objects.append(kind.from_state({field: value_of(packed) for field, packed in entry["state"].items()}))
        check(objects[-1])
    return value_of(contents.manifest["root"])


def _check_nesting(manifest: Mapping[str, Any]) -> None:
    """Objects that each hold the one before twice would double, at every step, the time to print the last."""
    extents: list[tuple[int, int]] = []
    most = 10**6 + len(manifest["objects"]) ** 2

    def extent(packed: Any) -> tuple[int, int]:
        """The depth, and the number of objects, with a shared one counted wherever it is held."""
        if isinstance(packed, dict) and packed.keys() == {"object"}:
            return extents[packed["object"]]
        parts = packed.values() if isinstance(packed, dict) else packed if isinstance(packed, list) else ()
        inner = [extent(part) for part in parts if isinstance(part, list | dict)]
        return 1 + max((depth for depth, _ in inner), default=0), sum(count for _, count in inner)

    for packed in [*(list(entry["state"].values()) for entry in manifest["objects"]), manifest["root"]]:
        depth, count = extent(packed)
        if depth > _MOST_DEPTH or count > most:
            raise ValueError("its values are nested too deeply")
        extents.append((depth, count + 1))
