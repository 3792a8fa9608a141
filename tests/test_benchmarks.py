"""Every benchmark runs its own main at a tiny size, on synthetic data, and prints whole tables."""

import importlib
import re
import sys
from pathlib import Path

import pytest

from benchmarks import tiny
from mlw_plugins import MissingExtraError

ROOT = Path(__file__).parents[1]
HOSTS = ("alibi_detect", "evidently", "river", "torch")
RUNNABLE = sorted(path.stem for path in (ROOT / "benchmarks").glob("*.py") if "def main(" in path.read_text("utf-8"))

# A command, and a pattern that its output must hold. A benchmark that is not listed is run all the same.
EXPECTED = {
    "alibi_overhead": r"\| MaxSlicedBuresDrift \| [\d.]+ \| [\d.]+ \| [+-][\d.]+% ",
    "ceilings": r"\| electricity (\| [01]\.\d\d ){2}",
    "column_tests level": r"\| 500 rows a side \| 100\.0% \|(?s:.*)\| groups of 10 (\| [\d.]+% ){2}",
    "column_tests power": r"\| problem \| column_tests \| Bonferroni \|(?s:.*)\| electricity \|",
    "contexts": r"\| category \| fused \| 200 \| [01] of 1 \|(?s:.*)\| mlw, mmlw",
    "contexts power": r"\| number \| cluster \|",
    "contexts shops": r"\| 1\.50 (\| [01]\.00 ){3}",
    "contexts alibi": r"\| LandmarkContextDrift \| ContextMMDDrift \|(?s:.*)\| shifted number \| cluster \|",
    "default_speed": r"\| 500 flights a side \| no \| [\d.]+ \| DataDriftPreset \|",
    "default_stages": r"\| neighbours \| half the product of all rows (\| \d+ / [\d.]+ ){3}",
    "diagnoses": r"\| as one sample \| right \| [01]\.\d\d \|(?s:.*)\| as a history \| wrong",
    "root_causes": r"\| 1 (\| [01]\.00 ){2}\|",
    "effect_size accuracy": r"\| cluster \| 0\.\d+ \(",
    "effect_size coverage": r"\| 25 groups of 20 (\| [\d.]+% ){3}",
    "evidently_verdicts": r"\| flipped correlation (\| [01] of 1 ){4}(?s:.*)\| 3000 \| \d+ \|",
    "findings": r"\| one cluster of 10%, 400 rows \| mean effect size \| 1 \| 0\.(0[5-9]|1[0-4])",
    "level": r"\| all \| 12 \| 0\.[0-3]",
    "linear_power": r"\| small-cluster \|(?s:.*)raised \d alarms in 3\.",
    "methods_speed": r"\| MMLW, linear form \|(?s:.*)\| linear Bures, explained \|",
    "model_impact": r"\| binary \| accuracy \| 1 \|(?s:.*)\| multiclass \| roc_auc \|(?s:.*)\| regression \| rmse \|",
    "model_impact limits": r"\| gas \| 3 \|(?s:.*)\| bike \|(?s:.*)\| census \| 2016 \|",
    "model_impact relation": r"\| only the mix changed \| [01] of 1 \|",
    "monitoring": r"\| half of the users return (\| [01]\.000 \([01] of 1\) ){3}",
    "monitoring series": r"\| AR\(1\), blocks of 100 \| 1\.000 ",
    "monitoring sizes": r"\| half return, 1 to 30 rows",
    "monitoring rolling": r"\| rolling \|.*\| 1\.000 \(1 of 1\) \|\n",
    "monitoring bikes --figure bikes.png": r"\| 2011-04 \|",
    "new_topics": r"\| minilm \| [01] of 1 \|(?s:.*)\| no model \|(?s:.*)\| Evidently, text \|",
    "online_anytime": r"\| Adult \| 200 \| 300 \| 0 of 2 \|(?s:.*)\| MNIST \|",
    "online_anytime delay": r"\| half are 7s (\| \d+ ± \d+ ){2}(?s:.*)\| age \+ 10 \|",
    "online_anytime dependent": r"\| 0\.90 \| \d of 2 \| 2 of 2 \|",
    "online_run_length": r"\| Adult \| 250 \| 5 \| 50 \| \d+ ± (?s:.*)\| half are 7s \| [\d.]+ ± ",
    "online_speed": r"\| MNIST \| alpha (\| [\d,]+ ){4}(?s:.*)\| ert \| [\d.]+ (\| [\d,]+ ){2}",
    "online_speed --memory 1000": r"\| 1,000 \| [\d.]+ \|",
    "paper_models": r"\| MNIST, ResNet-18 \| 500 \|(?s:.*)\| CIFAR-10, softmax \| 2000 \|",
    "paper_tables": r"\| MMLW, power \|(?s:.*)Tables 2(?s:.*)\| CIFAR-10 softmax \| 2000 \|(?s:.*)\| 1000 \| 1 \|",
    "power": r"\| problem \| fused \| mlw \| mmd \|(?s:.*)\| higgs \|(?s:.*)without a component",
    "power --set second --methods MMDDrift KSDrift": r"\| problem \| MMDDrift \| KSDrift \|(?s:.*)\| dearer-fares \|",
    "power --set real --methods fused columns": r"\| electricity (\| [01]\.00 ){2}(?s:.*)\| hotel \| -?[01]\.00 \| col",
    "power --set adult --methods fused": r"a right column among the first three(?s:.*)\| new-category \| 1\.00 \|",
    "scale --plot scale.png": r"\| default \| 200 \| 32 \|(?s:.*)\| MMDDrift \| 200 \|",
    "text_in_tables": r"\| blobs (\| [01]\.00 ){2}(?s:.*)\| no drift: animal rescues \| 5 \|",
    # The stand-in has no WN, no VX and no gap in air_time, so only the swap breaks it.
    "history": r"\| ours, at 0.01 \| % of faults caught \| \d(?s:.*)nearest neighbours, at 1%",
    "real_incidents": r"\| 2 \| 0 \| 2 \|(?s:.*)state is oak",
    "witness_precision": r"\| MMD, half the bandwidth (\| [\d.]+ ± [\d.]+ ){3}",
}
COMMANDS = [*EXPECTED, *sorted(set(RUNNABLE) - {command.split()[0] for command in EXPECTED})]

ON_STAND_INS = {"real_tables"}  # It takes no --tiny, and is small on the stand-ins.


def tables(output):
    blocks = re.findall(r"(?:^\|.*\|\n)+", output, flags=re.MULTILINE)
    return [[line[2:-2].split(" | ") for line in block.splitlines()] for block in blocks]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_benchmark_prints_its_tables(command, monkeypatch, capsys, tmp_path):
    name, *arguments = command.split()
    size = ["--data", str(tiny.stand_ins())] if name in ON_STAND_INS else ["--tiny"]
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name, *arguments, *size])
    try:
        importlib.import_module(f"benchmarks.{name}").main()
    except MissingExtraError as error:
        pytest.skip(str(error))
    except ModuleNotFoundError as error:
        if error.name not in HOSTS:
            raise
        pytest.skip(f"{error.name} is not installed")

    output = capsys.readouterr().out
    assert tables(output), output
    for header, rule, *rows in tables(output):
        assert set(rule) == {"---"}
        assert {len(row) for row in rows} == {len(header)}, output
        assert "nan" not in {word for row in rows for cell in row for word in cell.split()}, output
    assert re.search(EXPECTED.get(command, r"\d"), output), output
    assert [path.name for path in tmp_path.iterdir()] == [word for word in arguments if word.endswith(".png")]


def test_the_docs_name_only_benchmarks_that_run():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    named = {name for page in pages for name in re.findall(r"-m benchmarks\.([a-z_]+)", page.read_text("utf-8"))}
    assert named
    assert named <= set(RUNNABLE)
