"""Records a release, once: ``python -m tests.release.record FOLDER``, with that release and every host installed.

A recorded folder is never written again, because it stands for the files that users already have. For the next
release, replace the objects below with those that it stores in a new way.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from alibi_detect.saving import save_detector

from mlw_alibi import LandmarkContextDrift, LandmarkDrift, LandmarkTabularDrift, MLWDriftOnline
from mlw_plugins import Detector, InputError, Job, Model, OnlineDetector, detect, monitor, save
from tests.jobs.helpers import webhook
from tests.release import jobs, samples
from tests.release.answers import answers_of

JOB = """[source]
{0.source}
[windows]
time = "day"
window = "day"
horizon = {1}
{0.tables}
[[alerts]]
url = "${{HOOK}}"
retries = 0
"""


def objects():
    before, model = samples.plain_orders(0, 120), Model("score", target="churned")
    cents, scored = samples.plain_orders(1, 120, "cents"), samples.orders(0, 120).drop(columns="day")
    history = samples.days(24, n_rows=40).drop(columns=["score", "churned"])
    yield "result_diagnosed.mlw", detect(before, cents.replace({"shop": {"south": "s'outh 2"}}))
    harmed = samples.orders(1, 120, "slow").drop(columns="day")
    yield "result_model.mlw", detect(scored, harmed.assign(churned=1 - harmed.churned), model=model, alarm_on="harm")
    yield "result_given.mlw", detect(before, cents, given="shop")
    yield "result_usual.mlw", detect(history, cents, usual_variation="day")
    yield "result_private.mlw", detect(before, samples.plain_orders(1, 120, "stranger"), include_values=False)
    yield "detector_model.mlw", Detector(scored, model=model)
    yield "detector_given.mlw", Detector(before, given="shop", alpha=0.02)
    yield "detector_private.mlw", Detector(before, include_values=False, seed=2)
    yield "detector_usual_column.mlw", Detector(history, usual_variation="day")
    yield "detector_usual_labels.mlw", Detector(history.drop(columns="day"), usual_variation=history.day.to_numpy())
    yield "detector_usual_given.mlw", Detector(history, usual_variation="day", given="shop")
    yield "detector_usual_private.mlw", Detector(history, usual_variation="day", include_values=False)
    for name, keywords in {"ert": {"ert": 50, "window_size": 10, "n_runs": 200}, "alpha": {"alpha": 0.05}}.items():
        online = OnlineDetector(samples.plain_orders(0, 200), **keywords)
        online.update_many(samples.plain_orders(2, 13))
        yield f"online_{name}.mlw", online
    rows = samples.days(21, {20: "cents"}, 40).drop(columns=["score", "churned"])
    yield "timeline_usual.mlw", parts(monitor(rows, time="day", window="day", reference=19, usual_variation=True))
    yield "alibi_usual", LandmarkDrift(history, usual_variation="day")
    yield "alibi_features", LandmarkTabularDrift(samples.array(0, n_rows=60))
    yield "alibi_context", LandmarkContextDrift(samples.array(0, n_rows=60), samples.contexts(60))
    online = MLWDriftOnline(samples.array(0, n_rows=200), 50, 10, n_bootstraps=200, verbose=False)
    for row in samples.array(1, n_rows=7):
        online.predict(row)
    yield "alibi_stream", online


def parts(timeline):
    """Only these can be saved."""
    return {"results": [w.result for w in timeline.tested], "landmarks": [r.landmark for r in timeline.regions]}


def record_job(name, story, work, folder, hook):
    """Run it day by day and keep its state. Then note what it answers, and sends, on that day and two more."""
    (work / "job.toml").write_text(JOB.format(story, 1 if name == "usual" else 10))
    hook.took.clear()
    for n_days in range(min(story.faults), story.n_days + 1):
        hook.answers[:] = [503] * 9 * (n_days > story.fails_from)
        with suppress(InputError):  # Some alerts could not be delivered.
            jobs.run(work, story, n_days)
        if n_days - 1 == story.accepted:
            with Job(work / "job.toml") as job:
                job.accept(samples.day(story.accepted))
    if name == "private":
        with closing(sqlite3.connect(work / "rows.db")) as database:
            database.executescript(
                "alter table orders rename to t; create view orders as select * from t where json_extract('{}', email)"
            )
            with suppress(InputError), Job(work / "job.toml") as job:
                job.run(samples.day(story.n_days))
        (work / "rows.db").unlink()
    (kept := folder / f"job_{name}").mkdir()
    for file in ("job.toml", "job.state"):
        shutil.copyfile(work / file, kept / file)
    answers, hook.answers[:] = {"sent_before": hook.took.copy()}, []
    with closing(sqlite3.connect(kept / "job.state")) as database:
        waiting = database.execute("select json from unsent join alerts on alert = number order by number")
        answers["waiting"] = [json.loads(text) for (text,) in waiting]
    hook.took.clear()
    answers["timeline"] = jobs.run(work, story, story.n_days)
    later = jobs.run(work, story, story.n_days + 2)["windows"][-2:]
    answers |= {"later": [window["status"] for window in later], "sent_later": hook.took[len(answers["waiting"]) :]}
    (kept / "answers.json").write_text(json.dumps(answers) + "\n")
    if name == "open":
        with Job(work / "job.toml") as job:
            save(parts(job.run(samples.day(story.n_days + 2))), folder / "timeline_outages.mlw")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for name, value in objects():
        if name.endswith(".mlw"):
            save(value, folder / name, include_values=True)
        else:
            save_detector(value, folder / name)
    with webhook() as hook:
        os.environ.update(HOOK=hook.url, NO_PROXY="127.0.0.1")
        for name, story in jobs.STORIES.items():
            with tempfile.TemporaryDirectory() as work:
                record_job(name, story, Path(work), folder, hook)
    for path in [*folder.glob("*.mlw"), *folder.glob("alibi_*")]:
        (folder / f"{path.name}.json").write_text(json.dumps(answers_of(path)) + "\n")
