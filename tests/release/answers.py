"""What each stored file answers, as JSON values. Sentences are left out, since they may improve."""

import sqlite3
from contextlib import closing

from mlw_plugins import load
from mlw_plugins.hosting import to_plain
from tests.release import samples


def _without_words(value):
    if isinstance(value, list):
        return list(map(_without_words, value))
    if not isinstance(value, dict):
        return value
    kept = {k: v for k, v in value.items() if k not in ("summary", "sql", "query")}
    return {k: v is None if k == "rule" else _without_words(v) for k, v in kept.items()}


def _marks(landmark, rows):
    return "".join(str(int(inside)) for inside in landmark.contains(rows))


def result_answers(result, rows):
    return {
        "fields": _without_words(result.to_dict(row_scores=True)),
        "contains": [_marks(landmark, rows) for landmark in [*result.findings, *result.landmarks]],
        "scores": result.score_rows(rows).tolist(),
    }


def _landmark(landmark):
    return {"fields": _without_words(landmark.to_dict()), "contains": _marks(landmark, samples.later_rows())}


def _timeline(parts):
    return {
        "windows": [result_answers(result, samples.later_rows()) for result in parts["results"]],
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


def _explained(result):
    """With the rows that its filters select and that its diagnoses repair."""
    rows = samples.faulty_orders()
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("orders", database)
        filtered = [finding for finding in result.findings if result.include_values]
        by_sql = [database.execute(f'select "index" from orders where {f.to_sql()}').fetchall() for f in filtered]
    return result_answers(result, rows) | {
        "sql": [[at for (at,) in found] for found in by_sql],
        "query": [rows.query(finding.to_query()).index.tolist() for finding in filtered],
        "repaired": [to_plain(d.repair(rows).to_dict("list")) for d in result.diagnoses if d.is_repairable],
    }


def _verdicts(detector):
    names = "alpha", "seed", "given", "exclude", "include_values", "alarm_on"
    columns = ["shop", "amount", "minutes", "email", *(["score", "churned"] if detector.options.model else [])]
    results = [detector.detect(samples.orders(50, fault=fault)[columns]) for fault in (None, "cents")]
    return {
        "options": {name: to_plain(getattr(detector.options, name)) for name in names},
        "is_alarm": [result.is_alarm for result in results],
        "reference_windows": results[0].reference_windows,
        "names_amount": "amount" in results[1].column_tests.drifted,
    }


def _stream(detector):
    before = {name: getattr(detector, name) for name in ("time", "ert", "window_size", "threshold")}
    updates = detector.update_many(samples.plain_orders(60, 40, "slow"))
    numbers = [{k: v for k, v in result.to_dict().items() if isinstance(v, int | float)} for result in updates]
    return before | {"updates": numbers}


def _parts(parts):
    rows = samples.faulty_orders()
    return {
        "windows": [result_answers(result, rows) for result in parts["results"]],
        "regions": [_marks(landmark, rows) for landmark in parts["landmarks"]],
    }


def _alibi_usual(detector):
    return [detector.predict(samples.plain_orders(50, fault=fault))["data"]["is_drift"] for fault in (None, "cents")]


def _alibi_features(detector):
    data = detector.predict(samples.array(2, 2, 60) * [1, 0, 0, 0, 0, 0] + samples.array(3, n_rows=60), "feature")
    return to_plain({name: data["data"][name] for name in ("is_drift", "distance")})


def _alibi_context(detector):
    rows = [samples.array(2, shift, 60) for shift in (0, 3)]
    return [detector.predict(x, samples.contexts(60))["data"]["is_drift"] for x in rows]


# By the file's name, which is unique over all releases.
ASK = {
    "table.mlw": lambda result: result_answers(result, samples.later_rows()),
    "levels.mlw": lambda result: result_answers(result, samples.later_codes()),
    "array.mlw": lambda result: result_answers(result, samples.array(2, 2, 30)),
    "landmark.mlw": _landmark,
    "timeline.mlw": _timeline,
    "detector.mlw": _detector,
    "online.mlw": _online,
    "alibi_batch": _alibi_batch,
    "alibi_table": _alibi_table,
    "alibi_online": _alibi_online,
    "alibi_online.mlw": _alibi_online,
    **{f"result_{name}.mlw": _explained for name in ("diagnosed", "model", "given", "usual", "private")},
    **{
        f"detector_{name}.mlw": _verdicts
        for name in ("model", "given", "private", "usual_column", "usual_labels", "usual_given", "usual_private")
    },
    "online_ert.mlw": _stream,
    "online_alpha.mlw": _stream,
    "timeline_usual.mlw": _parts,
    "timeline_outages.mlw": _parts,
    "alibi_usual": _alibi_usual,
    "alibi_features": _alibi_features,
    "alibi_context": _alibi_context,
    "alibi_stream": _alibi_online,
}


def answers_of(path):
    if path.is_file():
        return ASK[path.name](load(path))
    from alibi_detect.saving import load_detector

    import mlw_alibi  # noqa: F401

    return ASK[path.name](load_detector(path))
