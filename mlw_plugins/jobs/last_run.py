"""When a table last ran well, and whether it has failed since.

It is kept beside the state, which a run that finds nothing new leaves as it is.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mlw_plugins.jobs.config import Config
from mlw_plugins.results.timeline import Run
from mlw_plugins.storage.atomic import replacing

FORMAT_VERSION = 1


def read_run(path: Path, config: Config) -> Run:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        own = json.loads(_path(config).read_text("utf-8"))
        succeeded, failed = (
            own.get(key) and pd.Timestamp(own[key]).tz_convert(config.clock.timezone) for key in ("succeeded", "failed")
        )
        return replace(run_of(path, config, succeeded), failed=failed, failure=own.get("failure"))
    return run_of(path, config, None)


def note_run(config: Config, run: Run) -> None:
    times = {key: own.isoformat() for key in ("succeeded", "failed") if (own := getattr(run, key))}
    with suppress(OSError), replacing(_path(config)) as draft:  # An older time only makes the job seem overdue.
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **times, "failure": run.failure}), "utf-8")


def run_of(path: Path, config: Config, succeeded: pd.Timestamp | None) -> Run:
    """A job is overdue once two windows have passed without a good run."""
    pause = pd.Timedelta(seconds=2 * config.clock.length.seconds)
    return Run(path=str(path), succeeded=succeeded, due=succeeded and succeeded + pause)


def _path(config: Config) -> Path:
    return config.state.with_name(f"{config.state.name}.run")
