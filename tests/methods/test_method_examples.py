import re
import runpy
from pathlib import Path

import pytest

from benchmarks.methods_speed import numpy_mmlw
from tests.methods.draws import drifted

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def run(name, *needed):
        for module in needed:
            pytest.importorskip(module)
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        return capsys.readouterr().out

    return run


@pytest.mark.slow
def test_knocked_out_class(run_example):
    assert "missing images as 4" in run_example("knocked_out_class", "sklearn", "matplotlib")
    assert Path("output/knocked_out_class.png").exists()


@pytest.mark.slow
def test_dropped_mode(run_example):
    verdict, landmarks, unseen, _ = run_example("dropped_mode", "sklearn", "matplotlib").splitlines()
    assert "True" in verdict
    assert min(landmarks.count("7"), unseen.count("7")) >= 7
    assert Path("output/dropped_mode.png").exists()


@pytest.mark.slow
def test_new_topic(run_example):
    printed = run_example("new_topic", "huggingface_hub", "onnxruntime", "tokenizers")
    assert printed.startswith("Drift detected")
    assert len(re.findall("smoke|Sparks|burning|melted|fire", printed)) >= 8


def test_the_speed_benchmarks_baseline_is_a_working_test():
    assert numpy_mmlw(*drifted(0, 200, 200)) == 0.005
    assert sum(numpy_mmlw(drifted(seed, 40)[0], drifted(seed + 100, 40)[0]) <= 0.05 for seed in range(20)) <= 4
