"""What each door offers today, one name, argument, flag, key or series to a line."""

import asyncio
import dataclasses
import importlib
import inspect
import io
import json
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path

from mlw_plugins import Detector, OnlineDetector, detect, monitor
from mlw_plugins.hosting import METHODS
from tests.release import samples

_KEYED_BY_COLUMN = {"row", "instance", "features"}


def _arguments(name, function):
    with suppress(ValueError):  # An exception class has no signature.
        yield from (f"{name}({argument})" for argument in inspect.signature(function).parameters)


def _members(name, cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("mlw_")]
    members = {member for base in ours for member in vars(base)} | set(getattr(cls, "_fields", ()))
    members |= {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for member in members:
        if not member.startswith("_") or member == "_repr_html_":
            yield f"{name}.{member}"
            if inspect.isfunction(value := getattr(cls, member, None)) or inspect.ismethod(value):
                yield from _arguments(f"{name}.{member}", value)


def names(package):
    module = importlib.import_module(package)
    for name in module.__all__:
        value = getattr(module, name)
        yield name
        if callable(value):
            yield from _arguments(name, value)
        if inspect.isclass(value):
            yield from _members(name, value)


def attributes(instance):
    """Those that a constructor sets, which the class does not show."""
    ours = [base for base in type(instance).__mro__ if base.__module__.startswith("mlw_")]
    found = {*vars(instance), *(name for base in ours for name in vars(base))}
    return [f"{type(instance).__name__}().{name}" for name in found if not name.startswith("_")]


def keys(name, value):
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{name}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{name}.{key}"
            if key not in _KEYED_BY_COLUMN or isinstance(item, list):
                yield from keys(f"{name}.{key}", item)


@cache
def _results():
    reference, current = samples.table(0, 150), samples.drifted(1, 150)
    online = OnlineDetector(samples.array(0, n_rows=200), ert=50, window_size=10, n_runs=200)
    alarm = next(result for result in online.update_many(samples.array(1, 3)) if result.is_drift)
    timeline = monitor(samples.stream(), time="day", window="day", n_jobs=1)
    return detect(reference, current, describe=["paid"], n_jobs=1), timeline, alarm


def core():
    yield from names("mlw_plugins")
    yield from (f"METHODS[{name!r}] is {method.__name__}" for name, method in METHODS.items())
    yield from attributes(Detector(samples.array(0)))
    result, timeline, alarm = _results()
    broken = detect(samples.orders(0), samples.orders(1, fault="cents"), exclude="day", given="churned", n_jobs=1)
    held = {
        "diagnosis": broken.diagnoses[0],
        "column_test": broken.column_tests["amount"],
        "segment": broken.segments[0],
        "window": timeline.windows[-1],
        "region": timeline.regions[0],
        "alarm": alarm,
        "timeline": timeline,
    }
    for name, value in held.items():  # Users hold these without naming their classes.
        yield from _members(name, type(value))
    yield from keys("DriftResult.to_dict()", result.to_dict(row_scores=True))
    yield from keys("MonitorResult.to_dict()", timeline.to_dict())
    yield from keys("OnlineResult.to_dict()", alarm.to_dict())
    yield from (f"DriftResult.to_frame().{name}" for name in result.to_frame())
    yield from (f"MonitorResult.to_frame().{name}" for name in timeline.to_frame() if name < "region_2" or name > "s")


def _printed(*arguments):
    from mlw_cli import main

    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()), suppress(SystemExit):
        main(list(map(str, arguments)))
    return out.getvalue()


def command():
    yield from names("mlw_cli")
    for subcommand in ([], ["compare"], ["monitor"], ["methods"], ["init"], ["run"], ["accept"]):
        for line in _printed(*subcommand, "--help").splitlines():
            if line.startswith("  -"):
                words = line.strip().split("  ")[0].replace(",", " ").split()
                takes = "" if words[-1].startswith("-") else " VALUE"
                yield from (" ".join([*subcommand, word]) + takes for word in words if word.startswith("-"))
    with tempfile.TemporaryDirectory() as folder:
        a, b, days, scores = (Path(folder, f"{name}.csv") for name in ("a", "b", "days", "scores"))
        for path, rows in ((a, samples.table(0, 150)), (b, samples.drifted(1, 150)), (days, samples.stream())):
            rows.to_csv(path, index=False)
        shared = "--json", "-", "--jobs", 1
        yield from keys("compare --json", json.loads(_printed("compare", a, b, "--scores", scores, *shared)))
        header = scores.read_text(encoding="utf-8-sig").splitlines()[0]
        yield from (f"compare --scores {name}" for name in header.split(","))
        yield from keys("monitor --json", json.loads(_printed("monitor", days, "--time=day", "--window=day", *shared)))


def _series(registry):
    for family in registry.collect():
        for sample in family.samples:
            if sample.name.startswith("mlw_") and not sample.name.endswith("_created"):
                yield f"{family.type} {sample.name}{sorted(sample.labels)}"


def exporters():
    from mlw_exporters import PrometheusExporter

    yield from names("mlw_exporters")
    for result in _results():
        exporter = PrometheusExporter()
        exporter.export(result)
        yield from (f"{type(result).__name__}: {line}" for line in _series(exporter.registry))
    yield from attributes(exporter)


def evidently():
    return names("mlw_evidently")


def alibi():
    from mlw_alibi import LandmarkDrift, MLWDriftOnline

    yield from names("mlw_alibi")
    batch = LandmarkDrift(samples.array(0), n_jobs=1)
    online = MLWDriftOnline(samples.array(0, n_rows=200), 50, 10, n_bootstraps=200, verbose=False)
    yield from (*attributes(batch), *attributes(online))
    scores = {"return_instance_score": True, "return_feature_score": True}
    yield from keys("LandmarkDrift.predict()", batch.predict(samples.array(1, 2), **scores))
    yield from keys("MLWDriftOnline.predict()", [online.predict(row) for row in samples.array(1, 3)[:20]])


def mlserver():
    from mlserver import ModelSettings
    from mlserver.codecs import NumpyCodec
    from mlserver.types import InferenceRequest
    from prometheus_client import REGISTRY

    from mlw_mlserver import DriftRuntime

    yield from names("mlw_mlserver")
    reference = samples.array(0, n_rows=200)
    request = InferenceRequest(inputs=[NumpyCodec.encode_input("x", samples.array(1, 3))])
    for detector in (Detector(reference, n_jobs=1), OnlineDetector(reference, ert=50, window_size=10, n_runs=200)):
        with tempfile.TemporaryDirectory() as folder:
            detector.save(path := f"{folder}/detector.mlw")
            runtime = DriftRuntime(ModelSettings(name="release", implementation=DriftRuntime, parameters={"uri": path}))
            asyncio.run(runtime.load())
            for output in asyncio.run(runtime.predict(request)).outputs:
                yield f"{type(detector).__name__}: output {output.name} {output.datatype}"
    yield from _series(REGISTRY)


# Each door, with the host that it needs.
DOORS = {
    core: "mlw_plugins",
    command: "click",
    exporters: "prometheus_client",
    evidently: "evidently",
    alibi: "alibi_detect",
    mlserver: "mlserver",
}
