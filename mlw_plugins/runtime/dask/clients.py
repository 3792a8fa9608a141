"""Which Dask client to use."""

import sys
from contextlib import suppress
from typing import Any

from mlw_plugins.common.errors import InputError, require
from mlw_plugins.common.notes import note


def find_client(client: Any) -> Any:
    """The given client or else Dask's default one, or None if there is neither."""
    if client is None:
        if "distributed.client" in sys.modules:
            with suppress(ValueError):  # No client has been started.
                return sys.modules["distributed.client"].default_client()
        return None
    if not isinstance(client, require("distributed", "dask").Client):
        cure = "Pass a dask.distributed.Client, as made by Client(address) or Client(cluster)."
        raise _unusable(f"of type {type(client).__name__}", cure)
    if client.asynchronous:
        raise _unusable("asynchronous", "Pass one that was made without asynchronous=True.")
    if client.status != "running":
        raise _unusable(client.status, "Pass one that is connected to a running cluster.")
    return client


def _unusable(state: str, cure: str) -> InputError:
    return InputError(note("bad-client", "{client:name} is {state}.", cure, state=state))
