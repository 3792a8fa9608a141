"""One run of a subcommand: check everything, read, test, then deliver each output whatever becomes of the others."""

import json
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import click

from mlw_cli import interrupts
from mlw_cli.exporting import Exporters
from mlw_cli.messages import flag, show_error
from mlw_cli.methods import make_method
from mlw_cli.models import make_model
from mlw_cli.outputs import check_outputs
from mlw_cli.parameters import CSV_OPTIONS
from mlw_cli.progress import working
from mlw_cli.report import last_windows, show
from mlw_cli.status import DRIFT, FAILED, NO_DRIFT
from mlw_cli.tables import scored_rows, write_csv
from mlw_exporters import ExportError
from mlw_plugins import InputError, Options, View, detect, monitor, open_file, replacing, require

_STDOUT = Path("-")
_PLOT_FORMATS = (".png", ".svg", ".pdf")
_CONNECT_SECONDS = 10


class Job(ABC):
    """``given`` holds the parsed options. Each name in ``files`` has a method ``_write_<name>``."""

    samples: ClassVar[tuple[str, str]]
    files: ClassVar[tuple[str, ...]]

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given
        self.paths: list[Path] = [given[name] for name in self.samples if given[name]]
        keywords: dict[str, Any] = self._stated(*(option.name for option in fields(Options))) | {
            "method": make_method(given["method"], given["method_settings"] or {}),
            "model": make_model(given),
            "include_values": not given["no_values"],
        }
        self.options = Options(**keywords)
        self.formats = [self._csv_format(at) for at in range(len(self.paths))]
        self.outputs: dict[str, Path] = self._stated(*self.files)
        self.prints_json = self.outputs.get("json") == _STDOUT and bool(self.outputs.pop("json"))
        self._check_outputs()
        self.sources: list[Any] = []

    def run(self) -> int:
        with ExitStack() as cleanup:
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

    def is_alarm(self, result: Any) -> bool:
        return bool(result.is_alarm)

    def _stated(self, *names: str) -> dict[str, Any]:
        return {name: self.given[name] for name in names if self.given.get(name) is not None}

    def _csv_format(self, at: int) -> dict[str, Any]:
        keywords = {}
        for option in CSV_OPTIONS:
            values = self.given[str(option.name)]
            if len(values) > len(self.paths):
                raise click.UsageError(f"{option.opts[0]} is given {len(values)} times for {len(self.paths)} file(s).")
            if values and (value := values[min(at, len(values) - 1)]) != "":
                keywords[str(option.name)] = "\t" if value in ("tab", r"\t") else value
        return keywords

    def _check_outputs(self) -> None:
        paths = self._stated("prometheus_file") | self.outputs
        named = {f"--{name.replace('_', '-')}": path for name, path in paths.items()}
        if _STDOUT in named.values():
            raise click.UsageError("Only --json can write to standard output. Name a file.")
        check_outputs(named, self.paths)
        if "plot" in self.outputs:
            if self.outputs["plot"].suffix.lower() not in _PLOT_FORMATS:
                raise click.UsageError(f"--plot needs a name that ends in one of {', '.join(_PLOT_FORMATS)}.")
            require("matplotlib", "plot")
        if "html" in self.outputs:
            import mlw_evidently  # noqa: F401  It names a missing extra.

    def _round(self, exporters: Exporters) -> int:
        with working("Reading", self.given["progress"]):
            self.sources = [open_file(path, **form) for path, form in zip(self.paths, self.formats, strict=True)]
        with working("Testing", self.given["progress"]) as progress:
            result = self.test(replace(self.options, progress=progress))
        stdout, steps = sys.stdout, list[Callable[[Any], object]]()
        steps.append(lambda result: show(self.view(result), sys.stderr if self.prints_json else stdout))
        if self.prints_json:
            steps.append(lambda result: click.echo(_json(result), stdout, nl=False))
        steps += [*(partial(self._save, name) for name in self.outputs), *exporters.steps]
        status = DRIFT if self.is_alarm(result) else NO_DRIFT
        with redirect_stdout(sys.stderr):  # MLflow prints links.
            for step in steps:
                try:
                    step(result)
                except Exception as error:
                    show_error(error)
                    status = FAILED
        return status

    def _later_round(self, exporters: Exporters) -> int:
        """A file that is being rewritten must not end the watch."""
        try:
            return self._round(exporters)
        except InputError as error:
            show_error(error)
            return FAILED

    def _save(self, name: str, result: Any) -> None:
        path, drafts = self.outputs[name], interrupts.unfinished_files
        try:
            with working(f"Writing --{name}", self.given["progress"]), replacing(path, drafts) as draft:
                getattr(self, f"_write_{name}")(result, draft)
        except OSError as error:
            raise ExportError(f"--{name} {path} was not written: {error.strerror or error}.") from error

    def _write_json(self, result: Any, path: Path) -> None:
        path.write_text(_json(result), encoding="utf-8")

    def _write_plot(self, result: Any, path: Path) -> None:
        with path.open("wb") as file:
            result.plot().savefig(file, format=self.outputs["plot"].suffix[1:].lower())


class Comparison(Job):
    samples = "reference", "current"
    files = "json", "scores", "plot", "html"

    def test(self, options: Options) -> Any:
        return detect(self.sources[0], self.sources[1], options=options)

    def view(self, result: Any) -> View:
        return result.view(flag, sources=self.paths)

    def _write_scores(self, result: Any, path: Path) -> None:
        write_csv(scored_rows(result, self.sources), path)

    def _write_html(self, result: Any, path: Path) -> None:
        from mlw_evidently import save_report

        save_report(result, self.sources[0], self.sources[1], path, spell=flag)


class Monitoring(Job):
    samples = "reference", "data"
    files = "json", "table", "plot"

    def test(self, options: Options) -> Any:
        given, window = self.given, self.given["window"]
        return monitor(
            self.sources[-1],
            window=int(window) if window.isdecimal() else window,
            reference=self.sources[0] if given["reference"] else given["reference_windows"] or 1,
            **self._stated("time", "time_format", "timezone", "rolling", "horizon", "min_rows", "accept"),
            options=options,
        )

    def view(self, result: Any) -> View:
        return last_windows(result.view(flag))

    def is_alarm(self, result: Any) -> bool:
        return bool((result.tested[-1] if self.given["latest"] else result).is_alarm)

    def _write_table(self, result: Any, path: Path) -> None:
        write_csv([result.to_frame()], path)


def _json(result: Any) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"


def _connect(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Give a running one's address, as tcp://HOST:PORT."
        ) from error
