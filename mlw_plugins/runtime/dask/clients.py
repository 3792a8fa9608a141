"""Which Dask client to use."""

import sys
from contextlib import suppress
from typing import Any

from mlw_plugins.common.errors import InputError, require


def find_client(client: Any) -> Any:
    """The given client or else Dask's default one, or None if there is neither."""
    if client is None:
        if "distributed.client" in sys.modules:
            with suppress(ValueError):  # No client has been started.
                return sys.modules["distributed.client"].default_client()
        return None
    if not isinstance(client, require("distributed", "dask").Client):
        raise InputError(
            f"client is of type {type(client).__name__}. Pass a dask.distributed.Client, "
            "as made by Client(address) or Client(cluster)."
        )
    if client.asynchronous:
        raise InputError("client is asynchronous. Pass one that was made without asynchronous=True.")
    if client.status != "running":
        raise InputError(f"client is {client.status}. Pass one that is connected to a running cluster.")
    return client
