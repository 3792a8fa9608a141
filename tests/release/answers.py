"""What each of the release's files answers, as JSON values. Sentences are left out, since they may improve."""

from mlw_plugins import load, to_plain
from tests.release import samples


def _without_words(value):
    if isinstance(value, list):
        return list(map(_without_words, value))
    if not isinstance(value, dict):
        return value
    return {k: v is None if k == "rule" else _without_words(v) for k, v in value.items() if k != "summary"}


def _marks(landmark, rows):
    return "".join(str(int(inside)) for inside in landmark.contains(rows))


def _result(result, rows):
    return {
        "fields": _without_words(result.to_dict(row_scores=True)),
        "contains": [_marks(landmark, rows) for landmark in [*result.findings, *result.landmarks]],
        "scores": result.score_rows(rows).tolist(),
    }


def _landmark(landmark):
    return {"fields": _without_words(landmark.to_dict()), "contains": _marks(landmark, samples.later_rows())}


def _timeline(parts):
    return {
        "windows": [_result(result, samples.later_rows()) for result in parts["results"]],
        "regions": list(map(_landmark, parts["landmarks"])),
    }


def _detector(detector):
    names = "method", "alpha", "n_permutations", "seed", "exclude", "describe", "column_types", "min_effect"
    return {
        "options": {name: to_plain(getattr(detector.options, name)) for name in names},
        "reference": to_plain(detector.reference.to_dict("list")),
        "is_drift": detector.detect(samples.drifted(1)).is_drift,
    }


def _online(detector):
    before = {name: getattr(detector, name) for name in ("time", "ert", "window_size", "threshold")}
    return before | {"updates": [_without_words(r.to_dict()) for r in detector.update_many(samples.later_rows())]}


def _alibi_batch(detector):
    before = {"n": detector.n, "p_val": detector.p_val, "x_ref": detector.x_ref.tolist()}
    data = detector.predict(samples.array(2, 0.4, 40))["data"]
    return before | {name: data[name] for name in ("is_drift", "p_val", "distance")} | {"n_after": detector.n}


def _alibi_table(detector):
    return {
        "columns": list(detector.options.columns),
        "x_ref": to_plain(detector.x_ref.to_dict("list")),
        "is_drift": detector.predict(samples.drifted(1))["data"]["is_drift"],
    }


def _alibi_online(detector):
    before = {"t": detector.t, "test_stats": detector.test_stats.tolist()}
    predictions = [detector.predict(row)["data"] for row in samples.array(2, 2, 30)]
    return before | {name: [data[name] for data in predictions] for name in ("is_drift", "test_stat", "threshold")}


ASK = {
    "table.mlw": lambda result: _result(result, samples.later_rows()),
    "levels.mlw": lambda result: _result(result, samples.later_codes()),
    "array.mlw": lambda result: _result(result, samples.array(2, 2, 30)),
    "landmark.mlw": _landmark,
    "timeline.mlw": _timeline,
    "detector.mlw": _detector,
    "online.mlw": _online,
    "alibi_batch": _alibi_batch,
    "alibi_table": _alibi_table,
    "alibi_online": _alibi_online,
    "alibi_online.mlw": _alibi_online,
}


def answers_of(path):
    if path.is_file():
        return ASK[path.name](load(path))
    from alibi_detect.saving import load_detector

    import mlw_alibi  # noqa: F401

    return ASK[path.name](load_detector(path))
