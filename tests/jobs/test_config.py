"""Faults in a job's file."""

import pytest

from mlw_plugins import InputError, Job
from tests.jobs.helpers import Site, write_job


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"windows": "min_row = 3"}, r"no key 'min_row' in \[windows\]. Did you mean 'min_rows'\?"),
        ({"rest": "[options]\nalhpa = 0.1"}, "Did you mean 'alpha'"),
        ({"rest": "[output]\nhtml = 'a'"}, "no key 'output' at the top. Did you mean 'outputs'"),
        ({"rest": "[options]\nrolling = true"}, r"Move it to \[reference\]"),
        ({"rest": "[options]\npreprocess = 'f'"}, "no key 'preprocess'"),
        ({"rest": "[options]\nalpha = 5"}, "alpha is 5. Use a number strictly"),
        ({"rest": "[options]\nmethod = { name = 'mlw', sigm = 1 }"}, "Did you mean 'sigma'"),
        ({"rest": "[options]\nalarm_on = 'harm'"}, 'alarm_on = "harm" needs a model'),
        ({"rest": "[model]\ntarget = 'y'"}, "no prediction"),
        ({"rest": "[alerts]\nurl = 'x'"}, r"Begin it with the line \[\[alerts\]\]"),
        ({"rest": "[[alerts]]\nurl = '${NOT_SET_ANYWHERE}'"}, "variable NOT_SET_ANYWHERE, which is not set"),
        ({"rest": "[[alerts]]\nurl = 'hooks.example.org'"}, "does not begin with https://"),
        ({"windows": "stale = 'no'"}, "wrong type. Use true or false"),
        ({"windows": "min_rows = true"}, "wrong type. Use a whole number"),
        ({"windows": "delay = 'soon'"}, "delay is 'soon'. Use a period"),
        ({"windows": "timezone = 'Mars'"}, "IANA name"),
        ({"windows": "start = 'at once'"}, "Write it like 2024-01-31"),
        ({"source": "url = 'sqlite:///a.db'"}, "Give a path, or else a database's url and a query"),
        ({"source": 'path = "C:\\data"'}, r"is not TOML.*line 3.*single ones"),
        ({"reference": "path = 'a.csv'\nrolling = true"}, "do not apply"),
    ],
)
def test_a_fault_is_named_before_any_work(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        Job(write_job(tmp_path, **settings))
    assert not (tmp_path / "job.state").exists()


def test_a_file_as_notepad_saves_it(tmp_path):
    site = Site(tmp_path)
    site.path.write_bytes(site.path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(site.run().tested) == 1
    site.path.write_bytes(site.path.read_text("utf-8-sig").encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        site.run()


def test_too_few_windows(tmp_path):
    with pytest.raises(InputError, match="2 finished windows, and the reference takes 2"):
        Site(tmp_path, 2).run()
