"""When a job last ran well. It is kept beside the state, which a run that finds nothing new leaves as it is."""

import json
from contextlib import suppress
from pathlib import Path

import pandas as pd

from mlw_plugins.jobs.config import Config
from mlw_plugins.results.timeline import Run
from mlw_plugins.storage.atomic import replacing

FORMAT_VERSION = 1


def last_success(config: Config) -> pd.Timestamp | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return pd.Timestamp(json.loads(_path(config).read_text("utf-8"))["succeeded"]).tz_convert(config.clock.timezone)
    return None


def note_success(config: Config, now: pd.Timestamp) -> None:
    with suppress(OSError), replacing(_path(config)) as draft:  # An older time only makes the job seem overdue.
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, "succeeded": now.isoformat()}), "utf-8")


def run_of(path: Path, config: Config, succeeded: pd.Timestamp | None) -> Run:
    """A job is overdue once two windows have passed without a good run."""
    pause = pd.Timedelta(seconds=2 * config.clock.length.seconds)
    return Run(path=str(path), succeeded=succeeded, due=succeeded and succeeded + pause)


def _path(config: Config) -> Path:
    return config.state.with_name(f"{config.state.name}.run")
