"""What the host's ``save_detector`` and ``load_detector`` need from a class of ours."""

import hashlib
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import alibi_detect.cd
import numpy as np
from alibi_detect.saving import _typing, schemas

from mlw_plugins import StorageError, load, save

Class = TypeVar("Class", bound=type)

# The host writes files for a fixed list of keys. It keeps any array under the first of these, which its
# context-aware detector uses, and any function under the second, which its learned-kernel detector uses.
_STATE_KEY, _KERNEL_KEY = "c_ref", "reg_loss_fn"

# The host's TOML library garbles backslashes, quotes and commas, and the host reads "None" as None and tries any
# text outside a list as a path. So a setting with other text than this is written as percent-encoded JSON in a list.
_PLAIN_TEXT = re.compile(r"(?!None$)\w[\w .-]{0,99}", re.ASCII)
_ENCODED = "_encoded"
_PACKED = "model", "embed"  # The host would take the first for a network, and cannot write the second.


class _Written(schemas.DriftDetectorConfig):
    """A config.toml. Keys that need no resolving go unchecked to the constructor, which names a wrong one."""

    kernel: str | schemas.KernelConfig | None = None

    class Config:
        extra = "allow"


class _Resolved(schemas.DriftDetectorConfigResolved):
    x_ref: Any

    class Config:
        extra = "allow"


def register(cls: Class) -> Class:
    """Make a detector class known to the host, which has no entry point for it."""
    if cls.__name__ not in _typing.VALID_DETECTORS:
        _typing.VALID_DETECTORS.append(cls.__name__)
    schemas.DETECTOR_CONFIGS[cls.__name__] = _Written
    schemas.DETECTOR_CONFIGS_RESOLVED[cls.__name__] = _Resolved
    setattr(alibi_detect.cd, cls.__name__, cls)
    return cls


def to_config(meta: Mapping[str, Any], arguments: Mapping[str, Any], state: Mapping[str, Any]) -> dict[str, Any]:
    """A config that the host can write, from a constructor's arguments and any further data that `save` takes."""
    config = {"name": meta["name"], "meta": {key: meta[key] for key in ("version", "version_warning") if key in meta}}
    config |= arguments
    rows = config["x_ref"]
    if not isinstance(rows, np.ndarray) or rows.dtype.hasobject:  # The host would pickle it, or lose its types.
        config["x_ref"], state = np.empty(0), {**state, "x_ref": rows}
    state = {**state, **{key: value for key in _PACKED if (value := config.pop(key, None))}}
    kernel = config.pop("kernel", None)  # The host saves neither a name nor a plain function here.
    config |= {_KERNEL_KEY: (kernel,)} if callable(kernel) else {"kernel_name": kernel}
    for key in ("columns", "exclude", "describe", "given"):  # Its TOML reader takes only lists of one type.
        if (names := config.get(key)) is not None:
            config[key] = [str(name) for name in ([names] if np.isscalar(names) else names)]
    if config.get("column_types"):
        config["column_types"] = {str(name): kind for name, kind in config["column_types"].items()}
    for key in arguments:
        if not _is_plain(config.get(key)):
            config[key + _ENCODED] = [quote(json.dumps(config.pop(key)))]
    config[_STATE_KEY] = pack(dict(state))
    return config | {"checksum": _checksum(config["x_ref"], config[_STATE_KEY])}


def from_config(config: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments and state that `to_config` was given. A hand-written config has no state."""
    arguments = {key: _without_folder(value) for key, value in config.items() if key not in ("name", "meta")}
    for key in [key for key in arguments if key.endswith(_ENCODED)]:
        arguments[key.removesuffix(_ENCODED)] = json.loads(unquote(arguments.pop(key)[0]))
    if isinstance(arguments["x_ref"], str):
        raise StorageError(f"x_ref is {config['x_ref']!r}, and there is no such .npy file beside the config.")
    packed, checksum = arguments.pop(_STATE_KEY, None), arguments.pop("checksum", None)
    if packed is not None and (isinstance(packed, str) or checksum != _checksum(arguments["x_ref"], packed)):
        raise StorageError(
            f"x_ref and {_STATE_KEY} are not those that this config was saved with, as after an interrupted save. Save "
            f"the detector again or, to start afresh from this x_ref, delete the config's {_STATE_KEY} line."
        )
    name, (function,) = arguments.pop("kernel_name", None), arguments.pop(_KERNEL_KEY, (None,))
    arguments["kernel"] = arguments.get("kernel") or function or name
    state = {} if packed is None else load(io.BytesIO(packed.tobytes()))
    arguments["x_ref"] = state.pop("x_ref", arguments["x_ref"])
    return arguments | {key: state.pop(key) for key in _PACKED if key in state}, state


def pack(value: Any) -> np.ndarray:
    """The bytes that `save` would write."""
    save(value, file := io.BytesIO(), include_values=True)
    return np.frombuffer(file.getvalue(), np.uint8)


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_plain, value))
    return not isinstance(value, str) or bool(_PLAIN_TEXT.fullmatch(value))


def _checksum(rows: Any, packed: np.ndarray) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(rows).tobytes())
    digest.update(packed.tobytes())
    return digest.hexdigest()


def _without_folder(value: Any) -> Any:
    """The host turns any word that names a file beside the config into that file's path."""
    if isinstance(value, dict):
        return {key: _without_folder(item) for key, item in value.items()}
    return Path(value).name if isinstance(value, str) and Path(value).exists() else value
