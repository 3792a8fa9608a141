"""What the user docs showed still works, and what users stored still opens whole.

``0.1.0`` was recorded with commit e065030, and ``ded5b0d`` with that commit. Never record either again. Take a line
out of ``shown`` only together with its upgrade step in CHANGELOG.md.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.release import jobs
from tests.release.answers import answers_of
from tests.release.promises import DOORS

HERE = Path(__file__).parent
STORED = sorted(path.with_suffix("") for path in HERE.glob("*/*.json"))


@pytest.mark.parametrize("door", DOORS)
def test_what_the_docs_showed_is_still_there(door):
    pytest.importorskip(DOORS[door])
    shown = set((HERE / "shown" / f"{door.__name__}.txt").read_text().splitlines())
    assert shown
    assert sorted(shown - set(door())) == []


def differences(then, now, path):
    """Keys may be added. Floats may differ by what another BLAS does to float32 sums."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key in then:
            yield from differences(then[key], now.get(key, "<absent>"), f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for at, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{at}]")
    elif now != then and not (isinstance(then, float) and now == pytest.approx(then, rel=1e-5, abs=1e-5)):
        yield f"{path} was {then!r} and is {now!r}"


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.name)
def test_a_saved_file_opens_whole_and_answers_alike(path):
    if path.name.startswith("alibi"):
        pytest.importorskip("alibi_detect")
    recorded = json.loads(path.with_name(f"{path.name}.json").read_text())
    assert list(differences(recorded, json.loads(json.dumps(answers_of(path))), path.name))[:10] == []


@pytest.mark.parametrize("name", jobs.STORIES)
@pytest.mark.slow
def test_a_stored_job_goes_on(name, tmp_path, hook):
    """Its verdicts stay, its waiting alerts go, and each alarm that was open ends under its own id."""
    shutil.copytree(HERE / "ded5b0d" / f"job_{name}", tmp_path, dirs_exist_ok=True)
    story, recorded = jobs.STORIES[name], json.loads((tmp_path / "answers.json").read_text())
    timeline = json.loads(json.dumps(jobs.run(tmp_path, story, story.n_days)))
    assert list(differences(recorded["timeline"], timeline, name))[:10] == []
    waiting = recorded["waiting"]
    assert list(differences(waiting, hook.took[: len(waiting)], "waiting")) == []
    assert jobs.run(tmp_path, story, story.n_days + 3, with_results=False)["windows"][-1]["status"] == "no drift"

    def ended(alerts):
        return sorted(alert["incident"] for alert in alerts if alert["event"] == "recovery")

    assert ended(hook.took) == ended(recorded["sent_later"])
