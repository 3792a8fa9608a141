"""Tiny models with random weights, pooled as their own libraries pool them."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from mlw_plugins import Detector
from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.runtime.workers import Workers
from tests.text_and_images.made_up import FILLERS, needs, new_topic
from tests.text_and_images.test_models import unit, vectors

pytestmark = pytest.mark.slow
COMMIT = "0" * 40


def text_model(folder):
    needs("text"), needs("images")
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    (model := BertModel(BertConfig(vocab_size=len(FILLERS), **sizes)).eval()).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(FILLERS)}, FILLERS[0]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "1_Pooling").mkdir()
    return model


@pytest.mark.parametrize(
    ("stated", "pool"),
    [
        ({"pooling_mode": "cls"}, lambda states: states[:, 0]),
        ({"pooling_mode_cls_token": True}, lambda states: states[:, 0]),
        ({"pooling_mode_lasttoken": True}, lambda states: states[:, -1]),
        ({"pooling_mode": ["max"]}, lambda states: states.amax(1)),
        ({"pooling_mode": "weightedmean"}, lambda states: states[:, 0] + 2 * states[:, 1] + 3 * states[:, 2]),
        ({}, lambda states: states.mean(1)),
    ],
)
def test_text_is_pooled_as_its_model_asks(stated, pool, tmp_path):
    model = text_model(tmp_path)
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(stated))
    expected = unit(pool(model(sys.modules["torch"].tensor([[1, 2, 3]])).last_hidden_state))
    assert vectors(str(tmp_path), [" ".join(FILLERS[1:4])]) == pytest.approx(expected, abs=1e-3)


def test_a_model_reads_codes_and_no_ids():
    needs("text")
    lines = ["2024-03-01 10:15 order 17 of 48213: status 200", "2025-11-28 23:59 order 52 of 90377: status 200"]
    first, later, failed = vectors("minilm", [*lines, lines[0].replace(" 200", " 500")])
    assert (first == later).all()
    assert (first != failed).any()


def test_a_saved_detector_keeps_its_pooling_when_the_cache_fills(tmp_path, monkeypatch):
    text_model(folder := tmp_path / "models--some--model/snapshots" / COMMIT)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    reference, current = new_topic(size=40)
    (detector := Detector(reference, embed=f"some/model@{COMMIT}")).save(tmp_path / "detector.mlw")
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 2}')
    before, after = (own.options.embed[0] for own in (detector, Detector.load(tmp_path / "detector.mlw")))
    np.testing.assert_array_equal(*(own.vectors(current, Workers(1), str) for own in (before, after)))
    assert (Embedder(before.name).files.pooling, after.files.pooling) == (("cls",), ("mean",))


@pytest.mark.parametrize("name", ["Swin", "Beit", "ViT"])
def test_images_are_pooled_as_in_transformers(name, tmp_path):
    needs("images")
    import transformers

    sizes = {"embed_dim": 8, "depths": [1], "num_heads": [2], "window_size": 2}
    if name != "Swin":
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = getattr(transformers, f"{name}Config")(image_size=16, patch_size=4, **sizes)
    (model := transformers.AutoModelForImageClassification.from_config(config).eval()).save_pretrained(tmp_path)
    (processor := transformers.ViTImageProcessor(size=16)).save_pretrained(tmp_path)
    images = list(np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8))
    model.classifier = sys.modules["torch"].nn.Identity()  # The logits are then what the classifier is given.
    expected = unit(model(**processor(images, return_tensors="pt")).logits)
    assert vectors(str(tmp_path), images) == pytest.approx(expected, abs=1e-3)


def test_telemetry_is_off_before_the_runtime_is_imported():
    script = """
import os, sys
class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            sys.exit(os.environ.get("ORT_DISABLE_TELEMETRY") != "1")
sys.meta_path.insert(0, Watch())
from mlw_plugins import Options
Options(embed="minilm")
sys.exit(2)
"""
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.run([sys.executable, "-c", script], env=unset).returncode == 0
