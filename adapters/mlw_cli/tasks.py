"""One run of a subcommand: check everything, read, test, then deliver each output whatever becomes of the others."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, ClassVar

import click

from mlw_cli import interrupts
from mlw_cli.exporting import Exporters
from mlw_cli.inputs import Inputs
from mlw_cli.messages import behind, flag, show_error
from mlw_cli.methods import make_method
from mlw_cli.models import make_model
from mlw_cli.outputs import Step, Writer, as_json, check_outputs, deliver, file_steps
from mlw_cli.progress import working
from mlw_cli.report import last_windows, show
from mlw_cli.status import DRIFT, FAILED, NO_DRIFT
from mlw_cli.tables import scored_rows, write_csv
from mlw_plugins import InputError, Options, View, detect, monitor
from mlw_plugins.hosting import privacy, require

_STDOUT = Path("-")
_CONNECT_SECONDS = 10


class Task(ABC):
    """``given`` holds the parsed options."""

    samples: ClassVar[tuple[str, str]]

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given
        keywords: dict[str, Any] = self._stated(*(option.name for option in fields(Options))) | {
            "method": make_method(given["method"], given["method_settings"] or {}),
            "model": make_model(given),
            "include_values": not given["no_values"],
        }
        self.options = Options(**keywords)
        self.inputs = Inputs([given[name] for name in self.samples if given[name]], given)
        paths: dict[str, Path] = self._stated("prometheus_file", "json", "scores", "table", "plot", "html")
        self.prints_json = paths.get("json") == _STDOUT and bool(paths.pop("json"))
        if _STDOUT in paths.values():
            raise click.UsageError("Only --json can write to standard output. Name a file.")
        check_outputs({_flag(name): path for name, path in paths.items()}, self.inputs.paths)
        self.steps = file_steps(paths, self.writers(), _flag, given["progress"])
        self.sources: list[Any] = []

    def run(self) -> int:
        screen = privacy.Screen(self.options.include_values)
        for place in (*self.inputs.places, self.given["mlflow"]):
            screen.keep_login(str(place))
        with behind(screen), ExitStack() as cleanup:
            exporters = Exporters(self.given, cleanup)
            if self.given["scheduler"]:
                self.options = replace(self.options, client=cleanup.enter_context(_connect(self.given["scheduler"])))
            status = self._round(exporters)
            with suppress(KeyboardInterrupt):  # The ordinary way to end a run that goes on.
                while self.given["serve"] or self.given["every"]:
                    time.sleep(self.given["every"] or 3600)
                    if self.given["every"]:
                        status = self._later_round(exporters)
            interrupts.handled.set()
            return status

    @abstractmethod
    def test(self, options: Options) -> Any:
        """The result for ``sources``."""

    @abstractmethod
    def view(self, result: Any) -> View:
        """What the terminal shows."""

    @abstractmethod
    def writers(self) -> dict[str, Writer]:
        """For the files that only this subcommand has."""

    def is_alarm(self, result: Any) -> bool:
        return bool(result.is_alarm)

    def _stated(self, *names: str) -> dict[str, Any]:
        return {name: self.given[name] for name in names if self.given.get(name) is not None}

    def _round(self, exporters: Exporters) -> int:
        with working("Reading", self.given["progress"]):
            self.sources = self.inputs.open()
        with working("Testing", self.given["progress"]) as progress:
            result = self.test(replace(self.options, progress=progress))
        stdout, steps = sys.stdout, list[Step]()
        steps.append(lambda result: show(self.view(result), sys.stderr if self.prints_json else stdout))
        if self.prints_json:
            steps.append(lambda result: click.echo(as_json(result), stdout, nl=False))
        if not deliver([*steps, *self.steps, *exporters.steps], result):
            return FAILED
        return DRIFT if self.is_alarm(result) else NO_DRIFT

    def _later_round(self, exporters: Exporters) -> int:
        """A file that is being rewritten must not end the watch."""
        try:
            return self._round(exporters)
        except InputError as error:
            show_error(error)
            return FAILED


class Comparison(Task):
    samples = "reference", "current"

    def test(self, options: Options) -> Any:
        return detect(self.sources[0], self.sources[1], options=options)

    def view(self, result: Any) -> View:
        return result.view(flag, sources=self.inputs.names)

    def writers(self) -> dict[str, Writer]:
        if self.given["html"]:
            import mlw_evidently  # noqa: F401  It names a missing extra.
        return {"scores": self._write_scores, "html": self._write_html}

    def _write_scores(self, result: Any, path: Path) -> None:
        write_csv(scored_rows(result, self.sources), path)

    def _write_html(self, result: Any, path: Path) -> None:
        from mlw_evidently import save_report

        save_report(result, self.sources[0], self.sources[1], path, spell=flag, sources=self.inputs.names)


class Monitoring(Task):
    samples = "reference", "data"

    def test(self, options: Options) -> Any:
        given, window = self.given, self.given["window"]
        return monitor(
            self.sources[-1],
            window=int(window) if window.isdecimal() else window,
            reference=self.sources[0] if given["reference"] else given["reference_windows"],
            **self._stated("time", "time_format", "timezone", "rolling", "horizon", "min_rows", "accept", "holidays"),
            options=options,
        )

    def view(self, result: Any) -> View:
        return last_windows(result.view(flag))

    def writers(self) -> dict[str, Writer]:
        title = self.given["name"] or str(getattr(self.inputs.names[-1], "name", self.inputs.names[-1]))
        return {"html": lambda result, path: path.write_text(result.to_html(title, flag), encoding="utf-8")}

    def is_alarm(self, result: Any) -> bool:
        return bool((result.tested[-1] if self.given["latest"] else result).is_alarm)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give a running one's address, as tcp://HOST:PORT."
        ) from error
