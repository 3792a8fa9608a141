"""Records a release, once: ``python -m tests.release.record FOLDER``, with that release and every host installed.

A recorded folder is never written again, because it stands for the files that users already have.
"""

import json
import sys
from pathlib import Path

from alibi_detect.saving import save_detector

from mlw_alibi import LandmarkDrift, MLWDrift, MLWDriftOnline
from mlw_plugins import MLW, Detector, OnlineDetector, detect, monitor, save
from tests.release import samples
from tests.release.answers import ASK, answers_of
from tests.release.promises import DOORS


def objects():
    result = detect(samples.table(0), samples.drifted(1), describe=["paid"])
    assert {finding.rule is None for finding in result.findings} == {True, False}
    yield "table.mlw", result
    yield "landmark.mlw", next(finding for finding in result.findings if finding.rule is None)
    yield "levels.mlw", detect(samples.coded(0), samples.coded(1, 0.2))
    yield "array.mlw", detect(samples.array(0), samples.array(1, 2), method=MLW())
    timeline = monitor(samples.stream(), time="day", window="day")  # Only its parts can be saved.
    results, landmarks = [w.result for w in timeline.tested], [region.landmark for region in timeline.regions]
    yield "timeline.mlw", {"results": results, "landmarks": landmarks}
    options = {"alpha": 0.1, "exclude": ["e"], "describe": ["paid"], "column_types": {"city": "categorical"}}
    yield "detector.mlw", Detector(samples.table(0, 80), seed=3, n_jobs=1, **options)
    online = OnlineDetector(samples.table(0, 200), ert=50, window_size=10, n_runs=200)
    online.update_many(samples.table(2, 13))
    yield "online.mlw", online
    batch = MLWDrift(samples.array(0, n_rows=40), p_val=0.1, update_x_ref={"reservoir_sampling": 50}, n_jobs=1)
    batch.predict(samples.array(1, n_rows=40))
    yield "alibi_batch", batch
    yield "alibi_table", LandmarkDrift(samples.table(0, 80), columns=["a", "city"], n_jobs=1)
    online = MLWDriftOnline(samples.array(0, n_rows=200), 50, 10, n_bootstraps=200, verbose=False)
    for row in samples.array(1, n_rows=7):
        online.predict(row)
    yield from (("alibi_online", online), ("alibi_online.mlw", online))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for name, value in objects():
        (save if name.endswith(".mlw") else save_detector)(value, folder / name)
    for name in ASK:
        (folder / f"{name}.json").write_text(json.dumps(answers_of(folder / name)) + "\n")
    for door in DOORS:
        (folder / f"{door.__name__}.txt").write_text("".join(f"{line}\n" for line in sorted(set(door()))))
