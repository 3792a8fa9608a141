"""Text and images through the command, alibi-detect, Evidently and MLServer."""

import base64
import io
import json

import numpy as np
import pytest

from mlw_plugins import Detector, InputError, Options, detect
from tests.adapters.cli import conftest as command
from tests.text_and_images.made_up import counted_words, needs, new_topic, pictures, tables

run = command.run
slow = pytest.mark.slow


def test_the_command_quotes_the_text(run):
    reference, current = tables()
    reference.to_csv("before.csv", index=False), current.to_csv("after.csv", index=False)
    done = run("compare", "before.csv", "after.csv", "--type", "message=text")
    finding = detect(reference, current).findings[0]
    assert done.status == 1
    assert f"“{finding.row['message']}”" in done.out
    assert f"Phrases: “{finding.phrases[0]}”" in done.out
    assert finding.phrases[0] not in run("compare", "before.csv", "after.csv", "--no-values").out


def test_a_plot_quotes_the_text():
    pytest.importorskip("matplotlib")
    result = detect(*new_topic())
    written = " ".join(text.get_text() for text in result.plot().texts)
    assert all(words in written for words in (result.findings[0].row, *result.findings[0].phrases))


@slow
def test_the_command_on_folders_of_images(run, tmp_path):
    needs("images"), pytest.importorskip("evidently")
    from PIL import Image

    rng = np.random.default_rng(0)
    for name, images in (("before", pictures(rng, 20)), ("after", pictures(rng, 20, striped=13))):
        (tmp_path / name).mkdir()
        for at, image in enumerate(images):
            Image.fromarray(image).save(tmp_path / name / f"{at:02}.png")
    outputs = ["--json", "result.json", "--html", "page.html", "--scores", "scores.csv"]
    assert run("compare", "before", "after", "--embed", "resnet18", *outputs).status == 1
    example = json.loads((tmp_path / "result.json").read_text())["findings"][0]["examples"][0]
    assert example["path"].endswith(f"{example['position']:02}.png")
    assert "Varied images from this region" in (tmp_path / "page.html").read_text()


@slow
def test_alibi_detect_keeps_the_model(tmp_path):
    needs("text"), pytest.importorskip("alibi_detect")
    from alibi_detect.saving import load_detector, save_detector

    from mlw_alibi import LandmarkDrift

    reference, current = new_topic(size=60)
    save_detector(detector := LandmarkDrift(reference, embed="minilm"), tmp_path)
    first, second = (each.predict(current)["data"] for each in (detector, load_detector(tmp_path)))
    assert first["findings"] == second["findings"]
    assert first["findings"][0]["instance"] in current[:20]
    assert detector.options.embed[0].remembered


def test_alibi_detect_still_tests_each_coordinate():
    pytest.importorskip("alibi_detect")
    from mlw_alibi import LandmarkKSDrift

    reference, current = new_topic(new=40)
    flags = LandmarkKSDrift(reference, preprocess_fn=counted_words).predict(current, "feature")["data"]["is_drift"]
    assert flags[32:40].sum() >= 6  # The new topic's words.
    assert not flags[40:].any()


def test_evidently_compares_a_text_column_alone():
    pytest.importorskip("evidently")
    from mlw_evidently import LandmarkDrift
    from tests.adapters.evidently.helpers import run as report

    samples = [table[["message"]] for table in tables()]
    page = report([LandmarkDrift()], samples, {"text_columns": ["message"]}).get_html_str(as_iframe=False)
    finding = detect(*samples).findings[0]
    assert all(example.text in page for example in finding.examples)
    assert finding.phrases[0] not in report([LandmarkDrift(include_values=False)], samples).json()


@slow
def test_mlserver_takes_images_but_no_path():
    needs("images"), pytest.importorskip("mlserver")
    from mlserver.types import InferenceRequest
    from PIL import Image

    from mlw_mlserver.protocol import read_rows
    from mlw_mlserver.services import BatchService

    def request(cells, **parameters):
        tensor = {"name": "image", "shape": [len(cells)], "datatype": "BYTES", "data": cells, "parameters": parameters}
        return read_rows(InferenceRequest(inputs=[tensor]))

    def encoded(image):
        Image.fromarray(image).save(file := io.BytesIO(), "PNG")
        return base64.b64encode(file.getvalue()).decode()

    rng = np.random.default_rng(0)
    service, current = (
        BatchService(Detector(pictures(rng, 16), options=Options(embed="resnet18")), 16),
        pictures(rng, 16, 12),
    )
    with pytest.raises(InputError, match="opens no file"):
        service.take("first", request(["private/photo.png"]))
    assert service.take("second", current[:8])["n_pending"] == 8
    assert service.take("third", request(list(map(encoded, current[8:])), content_type="base64"))["is_drift"]
