"""How often ``usual_variation`` alarms: on real weeks, clean and broken, beside two peers; and on simulated windows."""

import subprocess
import sys
import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import peers, timing, tiny
from benchmarks.breaks import KINDS, WEEK_COLUMNS, Planted, broken_weeks, plant
from benchmarks.diagnoses import is_right, tally
from mlw_plugins import DriftResult, InputError, detect, monitor

REFERENCE_WEEKS = 26
BIKE_COLUMNS = ["hr", "workingday", "weathersit", "temp", "atemp", "hum", "windspeed", "casual", "registered"]
Case = tuple[pd.DataFrame, pd.DataFrame, Planted | None]


def _in_weeks(table: pd.DataFrame, days: pd.Series) -> pd.DataFrame:
    return table.assign(week=(days - days.min()).dt.days // 7).sort_values("week", kind="stable")


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """Without the columns that spell the time, and with each row's ``week``."""
    if name == "flights":
        table = pd.read_csv(folder / "nyc_flights.csv.gz")
        return _in_weeks(table[WEEK_COLUMNS], pd.to_datetime(table[["year", "month", "day"]]))
    if name == "bike":
        table = pd.read_csv(folder / "bike_hour.csv")
        return _in_weeks(table[BIKE_COLUMNS], pd.to_datetime(table["dteday"]))
    if name.startswith("hotel"):
        table = pd.read_csv(folder / "hotel_rates.csv.gz")
        if name == "hotel-parties":  # A party's rooms are booked and taken on the same days, through one channel.
            table = table.drop_duplicates(["arrival_date", "lead_time", "agent", "company", "market_segment"])
        return _in_weeks(table.iloc[:, :-5], pd.to_datetime(table["arrival_date"]))
    table = pd.read_csv(folder / "elec2.csv.gz").drop(columns=["date", "class"])
    return table.assign(week=np.arange(len(table)) // (7 * 48))


def cases(table: pd.DataFrame, name: str, most: int, seed: int) -> Iterator[Case]:
    """Whole weeks, each against the 26 before it: clean, and with four faults. Those of flights are fixed."""
    numbers = np.arange(REFERENCE_WEEKS, table["week"].max())
    for k in numbers[np.unique(np.linspace(0, len(numbers) - 1, most).round().astype(int))]:
        reference = table[table["week"].between(k - REFERENCE_WEEKS, k - 1)]
        week = table[table["week"] == k].drop(columns="week").reset_index(drop=True)
        yield reference, week, None
        rng, before = np.random.default_rng([seed, k]), reference.drop(columns="week")
        drawn = (plant(before, week, str(rng.choice(KINDS)), bool(at % 2), rng) for at in range(4))
        for planted in filter(None, broken_weeks(week) if name == "flights" else drawn):
            yield reference, planted.broken, planted


def names_the_break(result: DriftResult, planted: Planted) -> bool:
    """The first diagnosis is right. Or there is none, and the first finding is a rule on the broken rows or column."""
    if result.diagnoses or not result.findings:
        return is_right(result.diagnoses, planted)
    first = result.findings[0]
    inside = first.contains(planted.broken)
    on_column = any(name in (first.rule or "") for name in planted.columns)
    return on_column and (first.direction == "under" or planted.changed[inside].mean() >= 0.8)


def nannyml_alarms(python: str, listed: list[Case]) -> list[bool]:
    """NannyML pins old packages, so it runs in an environment of its own."""
    with TemporaryDirectory() as folder:
        for at, (reference, week, planted) in enumerate(listed):
            if planted is None:
                reference.to_csv(Path(folder, f"{at}.reference.csv"), index=False)
            week.to_csv(Path(folder, f"{at}.csv"), index=False)
        script = Path(__file__).with_name("nannyml_peer.py")
        output = subprocess.run([python, script, "weeks", folder], check=True, stdout=subprocess.PIPE, text=True).stdout
    return [word == "True" for word in output.split()]


def real(arguments: Namespace) -> None:
    rows = []
    for name in arguments.tables:
        listed = list(cases(read_table(arguments.data, name), name, arguments.weeks, arguments.seed))
        alarms, named = defaultdict(list), []
        for reference, week, planted in listed if "ours" in arguments.tools else ():
            try:
                result = detect(reference, week, usual_variation="week", n_jobs=arguments.jobs)
            except InputError:  # The fault left a column that cannot be read, and the error names it.
                result = None
            alarms["usual_variation"].append(result is None or result.is_drift)
            named += [result is not None and names_the_break(result, planted)] if planted else []
            if arguments.verbose and result and (result.is_drift if planted is None else not named[-1]):
                case = planted.words if planted else "clean"
                print(f"{name}, week {reference['week'].max() + 1}, {case}: {result.summary()[:400]}")
        for reference, week, _ in listed if "evidently" in arguments.tools else ():
            share = peers.drifted_share(reference.drop(columns="week"), week)
            alarms["Evidently, half of the columns"].append(share >= 0.5)
            alarms["Evidently, any column"].append(share > 0)
        if arguments.nannyml:
            alarms["NannyML, any column"] = nannyml_alarms(arguments.nannyml, listed)
        is_clean = np.array([planted is None for *_, planted in listed])
        for tool, raised in alarms.items():
            clean, broken = (tally(np.array(raised)[which].tolist()) for which in (is_clean, ~is_clean))
            rows.append([name, tool, clean, broken, tally(named) if tool == "usual_variation" else "-"])
    timing.print_table(["table", "tool", "clean weeks that alarm", "broken weeks that alarm", "break named"], rows)


def simulated_windows(rng: np.random.Generator, count: int, kind: str, size: int = 100) -> pd.DataFrame:
    """Windows that are all drawn alike, though each has means and a mix of its own."""
    sizes = rng.integers(size // 3, 2 * size, count) if kind == "unequal sizes" else np.full(count, size)
    window = np.arange(count).repeat(sizes)
    effects = {"no window effect": np.zeros((count, 3)), "heavy-tailed effects": 0.3 * rng.standard_t(2, (count, 3))}
    own = effects.get(kind, 0.3 * rng.normal(size=(count, 3)))[window]
    values = own + rng.normal(size=own.shape)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(window, "D")
    return pd.DataFrame(
        {"day": day, "x": values[:, 0], "y": values[:, 1], "plan": np.where(values[:, 2] > 0.5, "plus", "basic")}
    )


def level(arguments: Namespace) -> None:
    rows, settings = (
        [],
        {"time": "day", "window": "day", "usual_variation": True, "explain": False, "n_jobs": arguments.jobs},
    )
    for kind in ("no window effect", "normal effects", "heavy-tailed effects", "unequal sizes"):
        runs = (
            monitor(
                simulated_windows(np.random.default_rng([arguments.seed, trial]), 21, kind), reference=19, **settings
            )
            for trial in range(arguments.trials)
        )
        rows.append([f"19 fixed, {kind}", tally([window.is_drift for run in runs for window in run.tested])])
    length = 4 if arguments.tiny else 200
    for kind in ("normal effects", "heavy-tailed effects"):
        tables = (
            simulated_windows(np.random.default_rng([arguments.seed, run]), 26 + length, kind)
            for run in range(1 + arguments.trials // 50)
        )
        alarms = np.array(
            [[w.is_drift for w in monitor(t, reference=26, rolling=True, **settings).tested] for t in tables]
        )
        for half, part in zip(("first", "second"), np.hsplit(alarms, 2), strict=True):
            rows.append([f"26 rolling, {kind}, {half} {length // 2} windows", tally(part.ravel().tolist())])
    timing.print_table(["reference", "windows that alarm"], rows)


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("part", nargs="?", choices=["real", "level"], default="real")
    parser.add_argument("--data", type=Path, help="for real: the folder described in docs/benchmarks.md")
    parser.add_argument("--tables", nargs="*", default=["flights", "bike", "hotel", "hotel-parties", "electricity"])
    parser.add_argument("--tools", nargs="*", choices=["ours", "evidently"], default=["ours", "evidently"])
    parser.add_argument("--nannyml", metavar="PYTHON", help="the interpreter of an environment that has NannyML")
    parser.add_argument("--weeks", type=int, default=26, help="the most for each table, evenly spaced")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--verbose", action="store_true", help="print each wrong answer")
    arguments = tiny.parse(parser, tables=["flights"], weeks=1, trials=1)
    if arguments.part == "real" and arguments.data is None:
        sys.exit("The real weeks need --data.")
    warnings.simplefilter("ignore")  # The peers warn of every empty bin.
    {"real": real, "level": level}[arguments.part](arguments)


if __name__ == "__main__":
    main()
