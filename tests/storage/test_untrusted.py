"""A file with sound checksums and wrong contents gives a result or our own error, on loading and in use."""

import copy
import io
import json
import os
import random
import traceback
import tracemalloc
import warnings
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import MLW, Detector, DriftResult, InputError, OnlineDetector, StorageError, detect, load, save
from tests.release import samples
from tests.storage.test_values import COLUMNS

TRIALS = int(os.environ.get("MLW_FUZZ_TRIALS", 80))
TABLE, ARRAY = samples.drifted(3, 20), samples.array(2, 2, 20)
ROWS = {"table": TABLE, "array": ARRAY, "detector": TABLE, "sparse": ARRAY, "values": None}
ROWS |= dict.fromkeys(("online", "anytime"), TABLE[:6])


def in_alarm(detector):
    assert detector.update_many(TABLE[:12].assign(**dict.fromkeys(TABLE.select_dtypes(float), 1e6)))[-1].is_drift
    return detector


@cache
def saved(name):
    quick = {"n_permutations": 19, "n_jobs": 1}
    make = {
        "table": lambda: detect(samples.table(0), samples.drifted(1), describe=["paid"], n_jobs=1),
        "array": lambda: detect(samples.array(0), samples.array(1, 2), exclude=[2], method="mlw", n_jobs=1),
        "detector": lambda: Detector(samples.table(0, 20), method=MLW(sigma=1), explain=False, **quick),
        "sparse": lambda: Detector(sparse.csr_matrix(ARRAY.round()), method="mmd", explain=False, **quick),
        "online": lambda: OnlineDetector(samples.table(0, 200), ert=20, window_size=4, n_runs=200),
        "anytime": lambda: in_alarm(OnlineDetector(samples.table(0, 200), alpha=0.5)),
        "values": lambda: [pd.DataFrame(COLUMNS), np.float32(1), np.random.Generator(np.random.MT19937(0)), range(3)],
    }
    save(make[name](), file := io.BytesIO())
    with np.load(io.BytesIO(file.getvalue())) as members:
        manifest = json.loads(members["manifest.json"])
        return manifest, [members[str(at)] for at in range(manifest["n_arrays"])]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def zipped(manifest, arrays=(), compression=zipfile.ZIP_STORED):
    """Either may be given as bytes."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        archive.writestr("manifest.json", manifest if isinstance(manifest, bytes) else json.dumps(manifest))
        for at, array in enumerate(arrays):
            archive.writestr(f"{at}.npy", array if isinstance(array, bytes) else npy(array))
    return file


def holding(root, arrays=(), objects=()):
    content = {"n_arrays": len(arrays), "functions": {}, "objects": list(objects), "root": root}
    return zipped({"format": "mlw-plugins", "format_version": 1, **content}, arrays)


def use(loaded, rows):
    if isinstance(loaded, DriftResult):
        json.dumps(loaded.to_dict(row_scores=True), allow_nan=False)
        loaded.to_frame(), loaded._repr_html_()
        for landmark in loaded.findings + loaded.landmarks:
            assert landmark.contains(rows).shape == (len(rows),)
        assert loaded.score_rows(rows).shape == (len(rows),)
    elif isinstance(loaded, Detector):
        assert 0 < loaded.detect(rows).p_value <= 1
    elif isinstance(loaded, OnlineDetector):
        for result in [loaded.update(rows.iloc[0].to_dict()), *loaded.update_many(rows)]:
            replace(result, _explanation=None).to_dict()  # That is the batch test, whose files are tried here too.
        loaded.reset()


def places(node):
    for key, item in node.items() if isinstance(node, dict) else enumerate(node[:12]):
        yield node, key
        if isinstance(item, dict | list):
            yield from places(item)


ODD_VALUES = [None, True, 0, 1, -1, 7, 2**31, 10**400, 0.5, -1e300, 1e-300, "", "x", "O", "category", [], [0], {}]
ODD_VALUES += [{"float": ["nan"]}, {"float": ["inf"]}, {"tuple": []}, {"tuple": [-1]}, {"dict": [[1], [2]]}]
ODD_ARRAYS = [
    *(lambda a, dtype=dtype: a.astype(dtype) for dtype in ("f2", "f8", ">f4", "i1", "u8", "?", "c8", "U3", "M8[s]")),
    *(lambda a, value=value: np.full(a.shape, value).astype(a.dtype) for value in (0, -1, 2**30, 1e38, np.nan, np.inf)),
    *(lambda a: a[:0], lambda a: a[1:], lambda a: a[..., 1:], lambda a: a[None], lambda a: a.T, lambda a: a[::-1]),
    *(lambda a: a.ravel(), lambda a: np.concatenate([a, a]), lambda a: np.array(3), lambda a: a + 1),
]


def change_the_manifest(rng, manifest, arrays):
    manifest = copy.deepcopy(manifest)
    # A kind is drawn first, so that the many features do not crowd out the one encoder.
    kind = rng.choice([None, *sorted({entry["kind"] for entry in manifest["objects"]})])
    entries = [entry for entry in manifest["objects"] if entry["kind"] == kind]
    spots = list(places(rng.choice(entries) if entries else manifest))
    (node, key), (other, other_key) = rng.choice(spots), rng.choice(spots)
    shared = [{"array": rng.randrange(len(arrays))}, {"object": rng.randrange(len(manifest["objects"]) or 1)}]
    if rng.random() < 0.1:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(rng.choice([ODD_VALUES, ODD_VALUES, shared, [other[other_key]]])))
    return zipped(manifest, arrays)


def change_an_array(rng, manifest, arrays):
    arrays, at = list(arrays), rng.randrange(len(arrays))
    with suppress(TypeError, ValueError, RuntimeError, OverflowError):
        arrays[at] = rng.choice(ODD_ARRAYS)(arrays[at])
    return zipped(manifest, arrays)


def change_bytes(rng, manifest, arrays):
    members = [json.dumps(manifest).encode(), *map(npy, arrays)]
    at = rng.choice([0, rng.randrange(len(members))])
    content = bytearray(members[at])
    for _ in range(rng.choice([1, 1, 4])):
        content[rng.randrange(len(content))] = rng.choice([rng.randrange(256), rng.choice(b"0123456789-.eO")])
    members[at] = bytes(content)
    return zipped(members[0], members[1:])


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.slow
def test_any_change_gives_a_result_or_our_error(name):
    use(load(zipped(*saved(name))), ROWS[name])
    n_refused, failures = 0, {}
    for seed in range(TRIALS):
        rng = random.Random(seed)
        change = rng.choice([change_the_manifest, change_the_manifest, change_an_array, change_bytes])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                loaded = load(change(rng, *saved(name)))
            except StorageError:
                n_refused += 1
                continue
            try:
                with suppress(InputError):
                    use(loaded, ROWS[name])
            except Exception as error:
                failures[seed] = "".join(traceback.format_exception(error)[-3:])
    assert not failures, "\n".join(f"Seed {seed}: {text}" for seed, text in failures.items())
    assert 0.3 * TRIALS < n_refused < 0.95 * TRIALS, "Both the loader and what it lets through should be tried."


# Compiled code would read beside these arrays and give an answer, so random changes alone could not tell.
@pytest.mark.parametrize(
    ("name", "kind", "field", "change"),
    [
        ("table", "conditions", "column", lambda a: a + 100),
        ("table", "conditions", "column", lambda a: a - 100),
        ("table", "conditions", "low", lambda a: a[1:]),
        ("table", "ball", "centre", lambda a: np.tile(a, 2)),
        ("table", "encoder", "numbers", lambda a: a - 1),
        ("table", "encoder", "categories", lambda a: a + 100),
        ("array", "contrast", "anchors", lambda a: a[:, 1:]),
        ("array", "fold", "weights", lambda a: a[1:]),
        ("online", "online-detector", "window", lambda a: a[:, 1:]),
    ],
)
def test_a_wrong_index_or_shape(name, kind, field, change):
    manifest, arrays = saved(name)
    at = next(entry for entry in manifest["objects"] if entry["kind"] == kind)["state"][field]["array"]
    with pytest.raises(StorageError, match="wrong type, size or value"):
        load(zipped(manifest, [*arrays[:at], change(arrays[at]), *arrays[at + 1 :]]))


@pytest.mark.parametrize("name", ["online", "anytime"])
def test_no_array_of_an_online_detector_may_change_its_length(name):
    manifest, arrays = saved(name)
    for at, array in enumerate(arrays):
        for longer in {axis: np.repeat(array, 2, axis) for axis in range(array.ndim) if array.size}.values():
            with pytest.raises(StorageError):
                load(zipped(manifest, [*arrays[:at], longer, *arrays[at + 1 :]]))


def header(descr, shape, content=b""):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape})
    return holding({"array": 0}, [file.getvalue() + content])


def scalar(dtype, content=b"\1" * 8):
    return holding({"numpy-scalar": [dtype, content and {"bytes": [content.hex()]}]})


def matrix(indices, starts):
    arrays = [np.ones(len(indices)), np.array(indices, np.int32), np.array(starts, np.int32)]
    return holding({"sparse": [{"array": 0}, {"array": 1}, {"array": 2}, {"tuple": [2, 2]}]}, arrays)


def features(count, width):
    state = {"name": "a", "score": 1, "elsewhere": None}
    inside = [None, *([{"object": at}] * width for at in range(count))]
    return holding({"object": count}, objects=[{"kind": "feature", "state": state | {"inside": i}} for i in inside])


def generator(position):
    state = {"dict": [["key", "pos"], [{"array": 0}, position]]}
    return holding({"generator": [{"dict": [["bit_generator", "state"], ["MT19937", state]]}]}, [np.ones(624, "u4")])


REFUSED = {
    "an array of objects": (lambda: header("|O", (1,), b"\1" * 8), "data of type"),
    "a field of objects": (lambda: header([("a", "|O")], (1,), b"\1" * 8), "data of type"),
    "an array with a time unit of nothing": (lambda: header("<M8[s/0]", (1,), b"\1" * 8), "data of type"),
    "a huge shape": (lambda: header("<f8", (2**27,)), "size that its header states"),
    "a huge empty array": (lambda: header("<f8", (2**40, 0)), "no data for them"),
    "text beyond Unicode": (lambda: header("<U1", (1,), b"\xff" * 4), "not Unicode"),
    "an object scalar": (lambda: scalar("|O"), "data of type"),
    "a scalar with a time unit of nothing": (lambda: scalar("<m8[0s]"), "data of type"),
    "a scalar without bytes": (lambda: scalar("<i8", None), "damaged"),
    "a sparse column": (lambda: matrix([2], [0, 1, 1]), "index out of range"),
    "a sparse row": (lambda: matrix([], [0, 10**9, 0]), "index out of range"),
    "a category": (lambda: holding({"index": [["category", {"array": 0}, ["a"], False], None]}, [[1]]), "codes"),
    "a generator": (lambda: generator(-(10**9)), "outside its own state"),
    "a huge range": (lambda: holding({"set": {"range": [0, 10**9, 1]}}), "no data for them"),
    "a huge index": (lambda: holding({"range-index": [0, 10**12, 1, None]}), "no data for them"),
    "a zone as a path": (lambda: holding({"timestamp": [0, "dateutil/zone.txt"]}), "time zone"),
    "deep brackets": (lambda: zipped(b"[" * 10**5), "damaged"),
    "deep lists": (lambda: holding(json.loads("[" * 150 + "]" * 150)), "nested too deeply"),
    "deep objects": (lambda: features(2000, 1), "nested too deeply"),
    "multiplying objects": (lambda: features(15, 10), "nested too deeply"),
    "a zip bomb": (lambda: zipped(b" " * 10**8, compression=zipfile.ZIP_DEFLATED), "would unpack to"),
    "another compression": (lambda: zipped(*saved("values"), zipfile.ZIP_BZIP2), "another method"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_in_little_memory(case):
    file, message = REFUSED[case][0](), REFUSED[case][1]
    tracemalloc.start()
    try:
        with pytest.raises(StorageError, match=message):
            load(file)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_a_file_cannot_name_another_file_or_a_cluster(tmp_path):
    np.save(tmp_path / "rows.npy", ARRAY)
    for kind, field in ("detector", "reference"), ("options", "client"):
        manifest, arrays = copy.deepcopy(saved("sparse"))
        next(entry for entry in manifest["objects"] if entry["kind"] == kind)["state"][field] = f"{tmp_path}/rows.npy"
        with pytest.raises(StorageError, match=r"lacks rows|in client"):
            load(zipped(manifest, arrays))


@pytest.mark.slow
def test_save_never_writes_what_looks_like_a_zip_bomb():
    save(text := "a" * 10**8, file := io.BytesIO())
    assert load(file) == text
