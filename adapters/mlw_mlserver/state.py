"""A service's state on the disk, shared by MLServer's workers and kept across restarts."""

import hashlib
import io
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from mlserver.logging import logger

from mlw_mlserver.services import BatchService, OnlineService
from mlw_plugins import InputError, StorageError, load, save

STATE_FORMAT = 1


class StateFile:
    def __init__(
        self, path: Path, detector_path: Path, service: BatchService | OnlineService, functions: Mapping[str, Any]
    ) -> None:
        self._path, self._service, self._functions = path, service, functions
        self._origin = hashlib.sha256(detector_path.read_bytes()).hexdigest()
        self._token: str | None = None  # Of the latest write that the service reflects.
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.transaction():  # Resumes now, and finds out now if the file cannot be written.
            pass

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the lock, catch up with other workers, and save before the request is answered."""
        import fcntl

        with self._path.with_name(f"{self._path.name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            lock.seek(0)
            if lock.read() != self._token:
                self._read()
            # Until the save is done, every worker must go back to the file, and this one too if it fails.
            token, self._token = uuid.uuid4().hex, None
            lock.truncate(0)
            lock.write(token)
            lock.flush()
            try:
                yield
            except InputError:  # A service is sound after refusing rows, and may have discarded others.
                self._write(token)
                raise
            self._write(token)

    def _read(self) -> None:
        if not self._path.exists():
            return
        state = load(self._path)
        if state["format_version"] > STATE_FORMAT:
            raise StorageError(f"{str(self._path)!r} was written by a later release. Upgrade mlw-plugins.")
        if state["origin"] != self._origin:
            logger.warning("%s belongs to another detector file, so this detector starts afresh.", self._path)
            return
        if state["detector"] is not None:
            state["detector"] = load(io.BytesIO(state["detector"].tobytes()), **self._functions)
        self._service.set_state(state)

    def _write(self, token: str) -> None:
        state = {"format_version": STATE_FORMAT, "origin": self._origin, **self._service.get_state()}
        if state["detector"] is not None:  # As bytes, so that the origin can be read without its functions.
            save(state["detector"], file := io.BytesIO())
            state["detector"] = np.frombuffer(file.getvalue(), np.uint8)
        save(state, self._path, include_values=True)
        self._token = token
