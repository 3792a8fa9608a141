"""The classes that a file may hold, under names that stay the same wherever their code moves."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, NamedTuple, TypeVar

from mlw_plugins.common.errors import require
from mlw_plugins.storage.archive import StorageError

State = dict[str, Any]
T = TypeVar("T")


class Kind(NamedTuple):
    name: str
    get_state: Callable[[Any], State]
    from_state: Callable[[State], Any]


KINDS: dict[type, Kind] = {}


def kind_named(name: str) -> Kind:
    if name.startswith("alibi/"):  # The one import that a file can cause.
        require("mlw_alibi", "alibi")
    for kind in reversed(KINDS.values()):
        if kind.name == name:
            return kind
    raise StorageError(
        f"The file holds a {name!r}, which is unknown here. Import the module that defines it, or upgrade mlw-plugins."
    )


def stored(name: str, **older: Any) -> Callable[[type[T]], type[T]]:
    """Register a dataclass, to be stored by its fields or by its own ``_get_state``.

    A field added later needs a default, so that older files still open. ``older`` gives those that differ for them.
    """

    def register(cls: Any) -> Any:
        attributes = {field.name.lstrip("_"): field.name for field in fields(cls) if field.init}

        def get_state(value: Any) -> State:
            return {key: getattr(value, at) for key, at in attributes.items()}

        def from_state(state: State) -> Any:
            if unknown := sorted(state.keys() - attributes):
                raise StorageError(f"The file's {name} has {unknown[0]!r}, which is unknown here. Upgrade mlw-plugins.")
            return cls(**{attributes[key]: value for key, value in (older | state).items()})

        KINDS[cls] = Kind(name, getattr(cls, "_get_state", get_state), from_state)
        return cls

    return register
