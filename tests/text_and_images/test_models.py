"""Real models, by name and from a folder."""

import http.server
import io
import json
import os
import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Detector, InputError, MissingExtraError, Options, StorageError, detect, load, save
from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.storage.kinds import KINDS
from tests.text_and_images.made_up import needs, new_topic, pictures, tables

slow = pytest.mark.slow
TEXTS = ["Can I top-up via Apple Pay?", "¿Dónde está mi tarjeta?", "支付失败", "a", "very long " * 400]


def vectors(name, cells):
    return Embedder(name).vectors(cells, Workers(1), str).astype(np.float32)


def unit(tensor):
    values = tensor.detach().numpy().reshape(len(tensor), -1)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match=r"\[text\]"):
        Options(embed="minilm")


def test_names_and_folders_that_are_no_model(tmp_path):
    for name, reason in (("minilim", "Use minilm"), (tmp_path, "holds no model")):
        with pytest.raises(InputError, match=reason):
            detect(*new_topic(), embed=name)


def test_a_file_cannot_name_a_model_to_download(monkeypatch):
    monkeypatch.setitem(KINDS, Options, KINDS[Options]._replace(get_state=lambda _: {"embed": "someone/something"}))
    save(Options(), file := io.BytesIO())
    with pytest.raises(StorageError, match="embed"):
        load(file)


@slow
def test_text_vectors_are_those_of_transformers():
    needs("text"), needs("images")
    from transformers import AutoModel, AutoTokenizer

    files = Embedder("sentence-transformers/all-MiniLM-L6-v2").files
    folder = files.folder if files.weights.suffix == ".safetensors" else files.name
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(TEXTS, padding=True, truncation=True, max_length=256, return_tensors="pt")
    states = AutoModel.from_pretrained(folder)(**tokens).last_hidden_state
    expected = unit((states * tokens["attention_mask"][..., None]).sum(dim=1))
    assert np.abs(vectors("minilm", TEXTS) - expected).max() < 3e-4
    assert np.abs(vectors(files.name, TEXTS) - expected).max() < 3e-4


@slow
@pytest.mark.parametrize("name", ["resnet18", "dinov2"])
def test_image_vectors_are_those_of_transformers(name):
    needs("images")
    from transformers import AutoImageProcessor, AutoModel

    rng, folder = np.random.default_rng(0), Embedder(name).files.folder
    images = [
        rng.integers(256, size=(h, w, 3), dtype=np.uint8).repeat(9, 0).repeat(9, 1) for h, w in ((5, 8), (47, 30))
    ]
    inputs = AutoImageProcessor.from_pretrained(folder, use_fast=False)(images, return_tensors="pt")
    assert np.abs(vectors(name, images) - unit(AutoModel.from_pretrained(folder)(**inputs).pooler_output)).max() < 1e-3


@slow
def test_a_detector_embeds_its_reference_once_and_records_the_model():
    needs("text")
    reference, current = tables(size=100)
    reference.loc[5, "message"], batches = None, []
    detector = Detector(reference, embed="minilm", progress=lambda stage, *_: batches.append(stage == "Embedding"))
    assert sum(batches) == 2
    result = detector.detect(current)
    assert sum(batches) == 4
    assert result.findings[0].contains(current).tolist() == [True] * 20 + [False] * 80

    save(detector, file := io.BytesIO())
    (embedder,) = (loaded := load(file)).options.embed
    assert (embedder.name, embedder.revision) == ("Xenova/all-MiniLM-L6-v2", Embedder("minilm").files.folder.name)
    assert loaded.detect(current).to_dict() == result.to_dict()
    assert len(embedder.remembered) == 100
    assert detect(reference, current, embed=embedder, approximate=True).findings[0].position < 20
    with pytest.raises(InputError, match="no column looks like that"):
        detect(reference, current, embed="minilm", exclude="message")


@slow
def test_a_folder_that_changed_is_refused(tmp_path):
    needs("text")
    shutil.copytree(Embedder("minilm").files.folder, folder := tmp_path / "model", copy_function=os.symlink)
    reference, current = new_topic(size=50)
    Detector(reference, embed=folder).save(path := tmp_path / "detector.mlw")
    assert Detector.load(path).detect(current).is_drift
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 8}')
    with pytest.raises(InputError, match="gone or has changed"):
        Detector.load(path).detect(current)


@slow
def test_only_a_name_asks_the_hub_and_a_failure_says_what_to_do(tmp_path):
    needs("text")
    Detector(new_topic(size=30, new=0)[0], embed="minilm").save(tmp_path / "detector.mlw")
    asked = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    script = """
from mlw_plugins import Detector, InputError, detect
texts = [f"a few words and {n}" for n in range(30)]
for run in (lambda: Detector.load("detector.mlw").detect(texts), lambda: detect(texts, texts, embed="minilm")):
    try:
        run()
    except InputError as error:
        print(error)
"""
    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path / "empty")}
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | hub, capture_output=True, text=True
        )
        server.shutdown()
    loaded, named = done.stdout.splitlines()
    assert "loading downloads nothing. Fetch it once with: hf download Xenova/all-MiniLM-L6-v2 --revision" in loaded
    assert "the hub answered 404" in named
    assert "--local-dir FOLDER" in named
    assert len(asked) == 1


@slow
def test_images_as_arrays_and_as_files(tmp_path):
    needs("images")
    from PIL import Image

    rng, (embedder,) = np.random.default_rng(0), Options(embed="resnet18").embed
    reference, current = pictures(rng, 24), pictures(rng, 24, striped=14)
    paths = [tmp_path / f"{at}.png" for at in range(24)]
    for image, path in zip(reference, paths, strict=True):
        Image.fromarray(image).save(path)
    Detector(paths, embed=embedder).save(tmp_path / "detector.mlw")
    for path in paths:
        path.unlink()
    result = Detector.load(tmp_path / "detector.mlw").detect(current)
    finding = next(finding for finding in result.findings if finding.direction == "over")
    assert all(each.position < 14 and (each.thumbnail == current[each.position]).all() for each in finding.examples)
    assert sum(len(axes.images) for axes in result.plot().axes) >= len(finding.examples) > 1
    assert json.dumps(result.to_dict(), allow_nan=False)

    table = pd.DataFrame({"photo": [None, current[0], b"not an image"], "size": [1, 2, 3]})
    with pytest.raises(InputError, match="row 2 of the current data, column 'photo', cannot be used: it is damaged"):
        detect(table[:2], table, embed=embedder)
