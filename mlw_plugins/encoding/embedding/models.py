"""Finding a model's files, in a folder or on the Hugging Face hub."""

import hashlib
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mlw_plugins.common.errors import InputError, bad_value, input_error, require

# Each short name's repository, and what it embeds.
MODELS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "text"),
    "dinov2": ("facebook/dinov2-small", "image"),
    "resnet18": ("microsoft/resnet-18", "image"),
}
MODELS |= {"all-minilm-l6-v2": MODELS["minilm"], "dinov2-small": MODELS["dinov2"]}
EXTRAS = {"text": "text", "image": "images"}

_WEIGHTS = ("onnx/model.onnx", "model.onnx", "model.safetensors")  # Neither format can hold code, as a pickle can.
_READERS = {"tokenizer.json": "text", "preprocessor_config.json": "image"}
_POOLING, _LENGTH = "1_Pooling/config.json", "sentence_bert_config.json"
_SETTINGS = ("config.json", _POOLING, _LENGTH)
_MOST_TOKENS = 256  # Unless the model states its own limit.
# The flags of sentence-transformers' older pooling files, and the modes that its newer ones name.
_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?")
_WANTED = "tokenizer.json or preprocessor_config.json, and onnx/model.onnx, model.onnx or model.safetensors"


@dataclass(frozen=True)
class ModelFiles:
    """``name`` is a repository or an absolute path, and ``revision`` its commit or a hash of its files.

    A revision does not settle ``pooling`` and ``most_tokens``, as the hub's cache may lack the files that state them.
    """

    name: str
    revision: str
    kind: str
    folder: Path
    weights: Path
    pooling: tuple[str, ...] = ()  # For images, none leaves it to the network.
    most_tokens: int = _MOST_TOKENS

    def settings(self, name: str) -> dict[str, Any]:
        """One of its JSON files, or nothing if it has none of that name."""
        return json.loads(path.read_bytes()) if (path := self.folder / name).is_file() else {}

    def as_stated(self) -> "ModelFiles":
        """With the pooling and the length that its files state now."""
        if self.kind != "text":
            return self
        try:
            stated, length = self.settings(_POOLING), self.settings(_LENGTH).get("max_seq_length")
        except ValueError as error:
            raise InputError(f"The settings in {self.folder} are damaged. Fetch the model again.") from error
        modes = stated.get("pooling_mode") or [
            mode for key, mode in _FLAGS.items() if stated.get(f"pooling_mode_{key}")
        ]
        pooling = (modes,) if isinstance(modes, str) else tuple(modes) or ("mean",)
        return replace(self, pooling=pooling, most_tokens=length or _MOST_TOKENS)

    def as_before(self) -> "ModelFiles":
        """For a file from before 0.2, which knew only the first token and the mean, and did not record which."""
        takes_first = self.kind == "image" or self.settings(_POOLING).get("pooling_mode_cls_token")
        return replace(self.as_stated(), pooling=("cls" if takes_first else "mean",))


def known_kind(name: str) -> str | None:
    """What a model embeds, if its name alone tells."""
    return MODELS.get(name.lower(), (None, None))[1]


def find_model(name: str) -> ModelFiles:
    """A short name, a folder, or ``owner/name[@revision]``. The hub is asked only if no copy is on this machine."""
    repository, kind = MODELS.get(name.lower(), (name, "text"))
    if repository == name and os.path.isdir(folder := os.path.expanduser(name)):
        return _in_folder(Path(folder).absolute()).as_stated()
    if not (match := _HUB_NAME.fullmatch(repository)):
        cure = "Use minilm for text, dinov2 or resnet18 for images, a folder that exists, or the hub's owner/name."
        raise bad_value("embed", name, cure)
    hub = require("huggingface_hub", EXTRAS[kind])
    if (files := _cached(hub, match[1], match[2])) and files.kind == "text" and repository == name:
        for wanted in (_POOLING, _LENGTH):  # transformers leaves these out when it fills the cache.
            if hub.try_to_load_from_cache(files.name, wanted, revision=files.revision) is None:
                with suppress(Exception):  # The hub has no such file, which the cache then records, or is out of reach.
                    hub.hf_hub_download(files.name, wanted, revision=files.revision)
    return (files or _downloaded(hub, match[1], match[2])).as_stated()


def find_again(name: str, revision: str, kind: str) -> ModelFiles:
    """The very files that a saved detector used. A file's contents never start a download."""
    if os.path.isabs(name):
        if os.path.isdir(name) and (files := _in_folder(Path(name))).revision == revision:
            return files
        raise InputError(
            f"This was made with the model in {name!r}, which is gone or has changed. "
            "Put that model back, or make the detector again."
        )
    if not _HUB_NAME.fullmatch(f"{name}@{revision}"):
        raise InputError(f"The saved model's name, {name!r}, is not one on the hub. Make the detector again.")
    if cached := _cached(require("huggingface_hub", EXTRAS[kind]), name, revision):
        return cached
    raise InputError(
        f"This was made with the model {name}, which is not on this machine, and loading downloads nothing. "
        f"Fetch it once with: hf download {name} --revision {revision}"
    )


def _chosen(names: Collection[str]) -> list[str] | None:
    """The file that reads the input, and the weights; None unless there are both, for one kind of input."""
    readers, weights = ([name for name in wanted if name in names] for wanted in (_READERS, _WEIGHTS))
    return [readers[0], weights[0]] if len(readers) == 1 and weights else None


def _held(folder: Path) -> list[str] | None:
    return _chosen([name for name in (*_READERS, *_WEIGHTS) if (folder / name).is_file()])


def _in_folder(folder: Path) -> ModelFiles:
    if not (chosen := _held(folder)):
        raise input_error(f"The folder {folder} holds no model for text or for images.", f"It needs {_WANTED}.")
    paths = [path for name in (*_SETTINGS, *chosen) if (path := folder / name).is_file()]
    revision = _digest(tuple((path, path.stat().st_mtime_ns, path.stat().st_size) for path in paths))
    return ModelFiles(str(folder), revision, _READERS[chosen[0]], folder, folder / chosen[1])


@lru_cache(maxsize=8)
def _digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    digest = hashlib.sha256()
    for path, *_ in files:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:40]


def _cached(hub: Any, repository: str, revision: str | None) -> ModelFiles | None:
    for reader in _READERS:
        found = hub.try_to_load_from_cache(repository, reader, revision=revision)
        if isinstance(found, str) and (chosen := _held(folder := Path(found).parent)):
            return ModelFiles(repository, folder.name, _READERS[reader], folder, folder / chosen[1])
    return None


def _downloaded(hub: Any, repository: str, revision: str | None) -> ModelFiles:
    try:
        names = [file.rfilename for file in hub.HfApi().model_info(repository, revision=revision, timeout=30).siblings]
        # The weights come last, so that a download that was cut short never looks complete.
        for name in [*(name for name in _SETTINGS if name in names), *chosen] if (chosen := _chosen(names)) else []:
            hub.hf_hub_download(repository, name, revision=revision)
    except Exception as error:  # The hub's client raises its own errors, its HTTP library's and the disk's.
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"the hub answered {status}" if status else type(error).__name__
        advice = "Check its name, and set HF_TOKEN if it is private" if status in (401, 403, 404) else None
        raise input_error(
            f"The model {repository} could not be downloaded ({reason}).",
            "{advice}. Or run 'hf download {repository} --local-dir FOLDER' on another machine, copy the folder here "
            "and name it in {embed}.",
            advice=advice or "Check the network, HF_ENDPOINT, HF_HUB_OFFLINE and the room in HF_HOME",
            repository=repository,
        ) from error
    if not (files := _cached(hub, repository, revision)):
        raise input_error(f"{repository} is no model for text or for images alone.", f"It needs {_WANTED}.")
    return files
