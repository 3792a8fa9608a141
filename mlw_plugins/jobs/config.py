"""One table's settings, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mlw_plugins.common.checks import check_count, check_keywords
from mlw_plugins.common.errors import InputError, bad_value, require
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.explain.impact.model import Model
from mlw_plugins.jobs.alerts import Sender
from mlw_plugins.jobs.keys import FILE_FORMAT
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.webhooks import Webhook
from mlw_plugins.methods import Method, as_method
from mlw_plugins.pipelines.options import Options
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import Length, read_length
from mlw_plugins.timeline.plan import Plan, corrected
from mlw_plugins.timeline.schedule import read_holidays

SAMPLE_ROWS = 100_000
HORIZON = 20  # `monitor`'s default grows with the data, which would change old verdicts.
CUTTING = tuple(f"windows.{key}" for key in ("time", "window", "time_format", "timezone", "start"))
_NO_EFFECT_ON_TESTS = "path url n_jobs memory_budget delay recheck min_share stale holidays"


@dataclass(frozen=True, repr=False)
class Location:
    """Where rows are: at a ``path`` or URL that `open_file` takes, or in a database. These may hold secrets."""

    path: str | None
    url: str | None
    query: str
    file_format: dict[str, Any]
    folder: Path
    sample_rows: int = SAMPLE_ROWS


class Place(NamedTuple):
    """What a table's settings are read beside. Paths are relative to ``folder``; a single job has no ``table``."""

    folder: Path
    job: str
    table: str | None
    state: Path
    link: str | None
    outputs: dict[str, Any]
    webhooks: list[Webhook]


@dataclass(frozen=True, kw_only=True, repr=False)
class Config:
    name: str
    state: Path
    sender: Sender
    source: Location
    reference: Location | None  # If it has rows of its own.
    plan: Plan
    start: pd.Timestamp | None
    delay: pd.Timedelta
    recheck: int | None
    stale: bool
    outputs: dict[str, Any]
    webhooks: list[Webhook]
    settings: dict[str, str]  # A hash of each key on which a test depends.

    @property
    def clock(self) -> Clock:
        return self.plan.clock

    @property
    def link(self) -> str | None:
        return self.sender.link

    def keeping(self, stored: Mapping[str, str]) -> "Config":
        """A budget's level changes with every table that is added, and holds only for new tests."""
        if self.plan.load_level is None:
            return self
        settings = self.settings | {key: stored[key] for key in ["options.alpha"] if key in stored}
        return replace(self, settings=settings, plan=replace(self.plan, version=short_hash(settings)))


def read_config(content: Mapping[str, Any], place: Place, secrets: Secrets, level: float | None) -> Config:
    """``level`` is that of each check, if the file has a budget."""
    folder, windows, reference = place.folder, content.get("windows", {}), content.get("reference", {})
    clock, options = _clock(windows), _options(content)
    horizon = windows.get("horizon", 1 if options.is_usual else HORIZON)
    check_count("horizon", horizon)
    if level is not None:
        options, horizon = replace(options, alpha=level), 1
    check_count("recheck", windows.get("recheck"), also=(None,))
    if (min_share := windows.get("min_share")) is not None and not 0 <= min_share < 1:
        raise bad_value("min_share", min_share, "Use a share of the usual number of rows, from 0 to below 1.")
    corrected(options, horizon)  # It refuses a level that cannot be reached.
    name, settings, own = (
        place.table or place.job,
        _settings(content),
        _reference(reference, content, folder, secrets),
    )
    plan = Plan(
        clock=Clock(*clock, options.include_values),
        options=options,
        horizon=horizon,
        leading=0 if own else reference.get("windows"),
        rolling=reference.get("rolling", False),
        holidays=read_holidays(windows.get("holidays")),
        min_share=min_share,
        load_level=level,
        name=name,
        version=short_hash(settings),
    )
    return Config(
        name=name,
        state=place.state,
        sender=Sender(place.job, place.table, place.link),
        source=_location(content.get("source", {}), "source", folder, secrets, 2 * clock[4]),
        reference=own,
        plan=plan,
        start=as_time(windows["start"], clock[3], "start") if "start" in windows else None,
        delay=pd.Timedelta(seconds=_period("delay", windows["delay"]).seconds if "delay" in windows else 0),
        recheck=windows.get("recheck"),
        stale=windows.get("stale", True),
        outputs=place.outputs,
        webhooks=place.webhooks,
        settings=settings,
    )


def read_state(text: str, folder: Path, secrets: Secrets) -> Path:
    return folder / Path(secrets.expand(text, "state")).expanduser()


def read_outputs(table: Mapping[str, str], folder: Path, secrets: Secrets) -> dict[str, Any]:
    outputs = {key: secrets.expand(value, f"outputs.{key}") for key, value in table.items()}
    return {k: v if k in ("mlflow", "experiment") else folder / Path(v).expanduser() for k, v in outputs.items()}


def read_webhooks(content: Mapping[str, Any], secrets: Secrets, owner: str = "") -> list[Webhook]:
    """``owner`` ends the names of a table's own."""
    webhooks = [Webhook.of(table, at, secrets, owner) for at, table in enumerate(content.get("alerts", []), start=1)]
    if len({webhook.name for webhook in webhooks}) < len(webhooks):
        raise InputError("Two [[alerts]] have one name. Give each its own.")
    return webhooks


def as_time(value: Any, timezone: str | None, name: str) -> pd.Timestamp:
    """A time without a zone is in the job's."""
    try:
        time = pd.Timestamp(value)
        return time.tz_convert(timezone) if time.tz else time.tz_localize(timezone, True, "shift_forward")
    except (ValueError, TypeError) as error:
        raise bad_value(name, value, "Write it like 2024-01-31 or 2024-01-31T09:30.") from error


def _period(name: str, value: str) -> Length:
    try:
        return read_length(value)
    except InputError as error:
        raise bad_value(name, value, "Use a period such as '15min', '6h', 'day', '2 weeks' or 'month'.") from error


def _clock(windows: Mapping[str, Any]) -> tuple[Length, str, str | None, str, int]:
    if not {"time", "window"} <= windows.keys():
        raise InputError('[windows] needs a column of times and a period, such as time = "day" and window = "week".')
    check_count("min_rows", min_rows := windows.get("min_rows", 10))
    try:
        pd.Timestamp(0, tz=(timezone := windows.get("timezone", "UTC")))
    except (KeyError, ValueError) as error:
        raise bad_value("timezone", timezone, "Use an IANA name, such as 'Europe/London'.") from error
    return _period("window", windows["window"]), windows["time"], windows.get("time_format"), timezone, min_rows


def _options(content: Mapping[str, Any]) -> Options:
    keywords = dict(content.get("options", {}))
    if isinstance(keywords.get("method"), dict):
        keywords["method"] = _method(dict(keywords["method"]))
    if "model" in content:
        if "prediction" not in content["model"]:
            raise InputError("[model] has no prediction. Name the column of the model's output.")
        require("sklearn", "model")
        keywords["model"] = Model(**content["model"])
    return Options(**keywords)


def _method(settings: dict[str, Any]) -> Method:
    kind: Any = type(as_method(settings.pop("name", "fused")))
    known = [item.name for item in fields(kind)]
    try:
        check_keywords(settings, known, f"The method {kind.name} has no setting", f"Choose among {', '.join(known)}.")
    except TypeError as error:
        raise InputError(str(error)) from error
    return kind(**{key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()})


def _reference(table: Mapping[str, Any], content: Mapping[str, Any], folder: Path, secrets: Secrets) -> Location | None:
    if table.keys().isdisjoint({"path", "url", "query"}):
        check_count("windows", table.get("windows", 1))
        return None
    if "windows" in table or table.get("rolling"):
        raise InputError(
            "[reference] names rows of its own, so windows and rolling do not apply. Drop one or the other."
        )
    inherited = {"url": content["source"].get("url")} if "query" in table else {}
    return _location({**inherited, **table}, "reference", folder, secrets)


def _location(table: Mapping[str, Any], name: str, folder: Path, secrets: Secrets, fewest: int = 1) -> Location:
    if [key for key in ("path", "url", "query") if table.get(key)] not in (["path"], ["url", "query"]):
        raise InputError(
            f"[{name}] does not say where the rows are. Give a path, or else a database's url and a query."
        )
    path, url = (table.get(key) and secrets.expand(table[key], f"{name}.{key}") for key in ("path", "url"))
    if path and "://" not in path:
        path = str(folder / Path(path).expanduser())
    check_count("sample_rows", size := table.get("sample_rows", max(SAMPLE_ROWS, fewest)), least=fewest)
    file_format = {key: table[key] for key in FILE_FORMAT if key in table}
    return Location(path, url, table.get("query", ""), file_format, folder, size)


def _settings(content: Mapping[str, Any]) -> dict[str, str]:
    """Where rows are kept plays no part, since a change to the rows themselves is noticed."""
    return {
        f"{table}.{key}": short_hash(value)
        for table in ("source", "reference", "windows", "options", "model")
        for key, value in content.get(table, {}).items()
        if key not in _NO_EFFECT_ON_TESTS.split()
    }
