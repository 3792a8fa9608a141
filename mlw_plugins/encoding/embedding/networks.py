"""Running a model on texts or images: with ONNX Runtime if it has an ONNX file, and otherwise with PyTorch."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError, MissingExtraError, require
from mlw_plugins.encoding.embedding.models import EXTRAS, ModelFiles

# As in sentence-transformers, from (texts, tokens, width) to (texts, width).
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=1) / math.sqrt(states.shape[1]),
    "weightedmean": lambda states: np.average(states, axis=1, weights=np.arange(1, states.shape[1] + 1)),
}
_loading = threading.Lock()

Feed = dict[str, np.ndarray]


def require_extra(kind: str) -> None:
    """For a model whose files are not yet known, so that nothing is downloaded in vain."""
    for module in {"text": ("onnxruntime", "tokenizers"), "image": ("PIL", "torch", "transformers")}[kind]:
        _onnx_runtime() if module == "onnxruntime" else require(module, EXTRAS[kind])


def _onnx_runtime() -> Any:
    """Its builds report to Microsoft by default, from the moment that they are imported."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    runtime = require("onnxruntime", "text")
    runtime.disable_telemetry_events()  # For older builds, and where it was imported already.
    return runtime


class TextNetwork:
    """A tokenizer, a network, and the model's own pooling of its tokens' vectors."""

    def __init__(self, files: ModelFiles) -> None:
        self._tokenizer = require("tokenizers", "text").Tokenizer.from_file(str(files.folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(files.most_tokens)
        self._poolings = [POOLINGS[mode] for mode in files.pooling]
        self._run = _runner(files)

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Texts of one length run together. With no padding, a text's vector does not depend on the others."""
        tokens, vectors = [self._tokenizer.encode(text).ids for text in texts], {}
        for length in set(map(len, tokens)):
            ids = np.array([own for own in tokens if len(own) == length], np.int64)
            feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states = self._run(feed)
            vectors[length] = iter(states if states.ndim == 2 else np.hstack([pool(states) for pool in self._poolings]))
        return np.array([next(vectors[len(own)]) for own in tokens])


class ImageNetwork:
    """The model's own resizing, cropping and scaling; then its own pooling, its class token, or its patches' mean."""

    def __init__(self, files: ModelFiles) -> None:
        settings = files.settings("preprocessor_config.json")
        size, crop = settings.get("size", 224), settings.get("crop_size") if settings.get("do_center_crop") else None
        # A bare number is the shorter side if a crop follows, and otherwise both sides.
        is_cropped = bool(crop or settings.get("crop_pct"))
        self._shorter = size.get("shortest_edge") if isinstance(size, dict) else size if is_cropped else None
        self._resized = None if self._shorter else _sides(size)
        self._crop = _sides(crop or self._shorter or size)
        if settings.get("crop_pct") and self._shorter and self._shorter < 384:
            self._shorter = int(self._shorter / settings["crop_pct"])
        self._resample = settings.get("resample", 2)
        is_normalised = settings.get("do_normalize", True)
        self._mean, self._spread = (
            np.array(settings.get(key, 0.5) if is_normalised else plain, np.float32)
            for key, plain in (("image_mean", 0), ("image_std", 1))
        )
        self._run, self._takes_first = _runner(files), "cls" in files.pooling

    def prepare(self, image: Any) -> np.ndarray:
        """Only the part that the crop keeps is resized, or a long thin image would fill the memory."""
        whole = np.array(image.size)
        resized = np.array(self._resized or whole * self._shorter // whole.min())
        corner = np.maximum(resized - self._crop, 0) // 2
        box = np.minimum([corner, corner + self._crop], resized) * whole / resized
        values = np.asarray(image.resize(self._crop, self._resample, tuple(box.ravel().tolist())), np.float32)
        return ((values / 255 - self._mean) / self._spread).transpose(2, 0, 1)

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        states = self._run({"pixel_values": np.ascontiguousarray(prepared)})
        if states.ndim == 3:  # A square of tokens, as in Swin, has no class token beside its patches.
            is_square = math.isqrt(states.shape[1]) ** 2 == states.shape[1]
            return states.mean(axis=1) if is_square and not self._takes_first else states[:, 0]
        return states.mean(axis=(2, 3)) if states.ndim == 4 else states


def _sides(size: Any) -> tuple[int, int]:
    return (size["width"], size["height"]) if isinstance(size, dict) else (size, size)


def load_network(files: ModelFiles) -> TextNetwork | ImageNetwork:
    with _loading:
        try:
            return _load(files)
        except MissingExtraError:
            raise
        except Exception as error:  # Each library has errors of its own for a damaged file.
            raise InputError(
                f"The model in {files.folder} cannot be loaded ({type(error).__name__}). "
                "Delete it and fetch it again, or name another."
            ) from error


@lru_cache(maxsize=4)
def _load(files: ModelFiles) -> TextNetwork | ImageNetwork:
    return TextNetwork(files) if files.kind == "text" else ImageNetwork(files)


def _runner(files: ModelFiles) -> Callable[[Feed], np.ndarray]:
    """Each run takes one thread, so the number of jobs changes no vector, and no pool of threads meets a fork."""
    if files.weights.suffix == ".onnx":
        runtime = _onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads, options.log_severity_level = 1, 1, 3
        session = runtime.InferenceSession(str(files.weights), options, providers=["CPUExecutionProvider"])
        names = [given.name for given in session.get_inputs()]
        return lambda feed: session.run(None, {name: feed[name] for name in names})[0]

    torch, loader = require("torch", "images"), require("transformers", "images").AutoModel
    safely = {"local_files_only": True, "use_safetensors": True, "trust_remote_code": False}
    model, loaded = loader.from_pretrained(files.folder, output_loading_info=True, **safely)
    # A classifier's checkpoint lacks the pooler's weights, which are then random.
    pools_itself = not files.pooling and not any("pooler" in key for key in loaded["missing_keys"])
    model = model.float().eval()

    def run(feed: Feed) -> np.ndarray:
        inputs = {name: torch.from_numpy(values) for name, values in feed.items() if name != "token_type_ids"}
        with _one_torch_thread(torch), torch.inference_mode():
            output = model(**inputs)
        return output["pooler_output" if pools_itself and "pooler_output" in output else "last_hidden_state"].numpy()

    return run


_torch_threads: list[int] = []  # The user's own setting, once for each run in progress.


@contextmanager
def _one_torch_thread(torch: Any) -> Iterator[None]:
    with _loading:
        _torch_threads.append(_torch_threads[0] if _torch_threads else torch.get_num_threads())
        torch.set_num_threads(1)
    try:
        yield
    finally:
        with _loading:
            own = _torch_threads.pop()
            if not _torch_threads:
                torch.set_num_threads(own)
