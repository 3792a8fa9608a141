"""Stored topics, n-grams and a model's vectors must open in every later release. Never rewrite the fixture."""

from pathlib import Path

import pytest

from mlw_plugins import load

FIXTURE = Path(__file__).with_name("text_format_1.mlw")


def texts():
    usual = [f"where is my {item} {at}" for at, item in enumerate(["parcel", "refund", "invoice"] * 15)]
    return usual[:30], [*(f"the kettle caught fire {at}" for at in range(50, 65)), *usual[30:]]


def test_a_topic():
    result = load(FIXTURE)["result"]
    finding = result.findings[0]
    assert finding.contains(texts()[1]).tolist() == [True] * 15 + [False] * 15
    assert all(example.text == texts()[1][example.position] for example in finding.examples)
    assert f"“{finding.phrases[0]}”" in result.summary()


def test_a_detector_with_a_model_loads_without_it():
    detector = load(FIXTURE)["detector"]
    assert (detector.options.embed[0].name, detector.reference) == ("Xenova/all-MiniLM-L6-v2", texts()[0])
    assert detector._sample.vectors["0"].shape == (30, 384)


@pytest.mark.slow
def test_its_vectors_are_still_the_models():
    pytest.importorskip("onnxruntime")
    detector = load(FIXTURE)["detector"]
    fresh = type(detector)(texts()[0], embed="minilm")
    assert fresh._sample.vectors["0"] == pytest.approx(detector._sample.vectors["0"], abs=1e-3)
