"""The model class that MLServer loads."""

import asyncio
import pkgutil
import sys
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mlserver import MLModel
from mlserver.errors import InferenceError, MLServerError
from mlserver.types import InferenceRequest, InferenceResponse
from mlserver.utils import get_model_uri, to_absolute_path
from pydantic import BaseModel, ConfigDict, PositiveInt

from mlw_mlserver.metrics import Metrics
from mlw_mlserver.protocol import read_rows, requested_outputs, write_outputs
from mlw_mlserver.services import Answer, BatchService, OnlineService, UntestableBatchError
from mlw_mlserver.state import StateFile
from mlw_plugins import Detector, InputError, OnlineDetector, StorageError, load


class Extra(BaseModel):
    """``parameters.extra`` in model-settings.json."""

    model_config = ConfigDict(extra="forbid")

    batch_size: PositiveInt | None = None
    reset_on_drift: bool = False
    state: str | bool | None = None
    functions: dict[str, str] = {}


class DriftRuntime(MLModel):
    """Serves the detector that was saved at ``parameters.uri``, over the V2 inference protocol."""

    async def load(self) -> bool:
        if self.settings.max_batch_size > 1:
            raise InputError("MLServer's max_batch_size would split one verdict among requests. Use extra.batch_size.")
        self.settings.cache_enabled = False  # A cached answer would leave the request's rows uncounted.
        path = Path(await get_model_uri(self.settings, wellknown_filenames=["detector.mlw"]))
        extra = Extra(**(getattr(self.settings.parameters, "extra", None) or {}))
        folder = Path(to_absolute_path(self.settings, ".")).resolve()
        if extra.functions and str(folder) not in sys.path:
            sys.path.append(str(folder))
        functions = {keyword: pkgutil.resolve_name(name) for keyword, name in extra.functions.items()}
        try:
            self._service = _service(load(path, **functions), extra)
        except StorageError as error:
            hint = (
                ' Functions go in extra.functions, as "keyword": "module:function".' if "function" in str(error) else ""
            )
            raise StorageError(f"{error}{hint}") from error
        self._lock, self._metrics = threading.Lock(), Metrics(self.name, self.version)

        self._state = None
        if extra.state or (extra.state is None and isinstance(self._service, OnlineService)):
            location = folder / extra.state if isinstance(extra.state, str) else path.with_name(f"{path.name}.state")
            try:
                self._state = StateFile(location, path, self._service, functions)
            except OSError as error:
                raise StorageError(
                    f"The state cannot be kept at {str(location)!r}: {error.strerror}. "
                    "Set extra.state to a path that can be written, or to false."
                ) from error
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        try:
            names = requested_outputs(payload, self._service.outputs)
            answer = await asyncio.to_thread(self._answer, payload)  # So that health checks are answered meanwhile.
        except StorageError as error:
            raise MLServerError(f"The rows were not taken. {error}", status_code=500) from error
        except InputError as error:
            raise InferenceError(str(error)) from error
        outputs = write_outputs(answer, names)
        return InferenceResponse(model_name=self.name, model_version=self.version, outputs=outputs)

    def _answer(self, payload: InferenceRequest) -> Answer:
        rows = read_rows(payload)
        with self._lock:
            try:
                with self._state.transaction() if self._state else nullcontext():
                    answer = self._service.take(payload.id or "", rows)
            except UntestableBatchError:
                self._metrics.record_discarded()
                raise
            self._metrics.record(len(rows), answer)
        return answer


def _service(detector: Any, extra: Extra) -> BatchService | OnlineService:
    meta = getattr(detector, "meta", {})  # The classes of mlw_alibi have it.
    if isinstance(detector, OnlineDetector) or meta.get("online"):
        if extra.batch_size is not None:
            raise InputError("An online detector tests every row as it comes. Leave batch_size out.")
        return OnlineService(detector, extra.reset_on_drift)
    if not (isinstance(detector, Detector) or meta):
        raise InputError(f"The file holds a {type(detector).__name__}. Give the file of a saved detector.")
    if extra.reset_on_drift:
        raise InputError("reset_on_drift is for an online detector. Leave it out.")
    return BatchService(detector, extra.batch_size or 1)
