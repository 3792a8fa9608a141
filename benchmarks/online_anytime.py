"""OnlineDetector with alpha: false alarms on long streams, delays after short and long quiet, and dependent rows."""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks import datasets, timing, tiny
from benchmarks.online_run_length import Draw, drifts, sources
from mlw_plugins import OnlineDetector, OnlineResult

ALPHA = 0.01
_BATCH_ROWS = 100


def first_alarm(detector: OnlineDetector, rows: Any) -> OnlineResult | None:
    for start in range(0, len(rows), _BATCH_ROWS):
        for result in detector.update_many(rows[start : start + _BATCH_ROWS]):
            if result.is_drift:
                return result
    return None


def largest_e_value(rows: Any, n_reference: int, seed: int) -> tuple[float, list[str]]:
    detector = OnlineDetector(rows[:n_reference], alpha=ALPHA, seed=seed)
    return max(result.statistic for result in detector.update_many(rows[n_reference:])), detector.warnings


def level_rows(folder: Path, names: list[str], n_streams: int, n_reference: int, n_rows: int) -> Iterator[tuple]:
    """Each stream has a reference of its own."""
    for case, (name, draw) in enumerate(sources(folder).items()):
        if any(name.startswith(wanted) for wanted in names):
            streams = (
                draw(np.random.default_rng([200 + case, seed]), n_reference + n_rows) for seed in range(n_streams)
            )
            largest = np.array([largest_e_value(rows, n_reference, seed)[0] for seed, rows in enumerate(streams)])
            yield name, n_reference, n_rows, *(f"{(largest > e).sum()} of {n_streams}" for e in (1 / ALPHA, 10))


def census_drifts(folder: Path) -> tuple[Draw, dict[str, Draw]]:
    table, other = datasets.adult(folder), datasets.adult(folder, "adult.test")

    def older(rng: np.random.Generator, n: int) -> Any:
        return other.sample(n, random_state=rng).assign(age=lambda rows: rows["age"] + 10)

    def more_women(rng: np.random.Generator, n: int) -> Any:
        is_woman = other["sex"] == other["sex"].value_counts().idxmin()
        weights = np.where(is_woman, 0.6 / is_woman.sum(), 0.4 / (~is_woman).sum())
        return other.sample(n, replace=True, weights=weights, random_state=rng)

    return lambda rng, n: table.sample(n, random_state=rng), {"age + 10": older, "60% are women": more_women}


def delay_rows(folder: Path, n_streams: int, n_reference: int, n_rows: int) -> Iterator[tuple]:
    """A change that is not found within a tenth of ``n_rows`` counts as missed, with that delay."""
    leads, longest = (n_rows // 100, n_rows), n_rows // 10
    for case, (name, (draw, changes)) in enumerate((drifts(folder) | {"Adult": census_drifts(folder)}).items()):
        delays = {(change, lead): [] for change in changes for lead in leads}
        errors = {change: [] for change in changes}
        for seed in range(n_streams):
            rows = draw(rng := np.random.default_rng([300 + case, seed]), n_reference + n_rows)
            changed = {change: drifted(rng, longest) for change, drifted in changes.items()}
            detector = OnlineDetector(rows[:n_reference], alpha=ALPHA, seed=seed)
            for lead in leads:
                if any(
                    r.is_drift for r in detector.update_many(rows[n_reference + detector.time : n_reference + lead])
                ):
                    break
                for change, after in changed.items():
                    alarm = first_alarm(deepcopy(detector), after)
                    delays[change, lead].append(alarm.time - lead if alarm else longest)
                    errors[change] += [abs(alarm.onset - lead)] if alarm else []
        for change in changes:
            early, late = (np.array(delays[change, lead]) for lead in leads)
            means = (f"{d.mean():.0f} ± {d.std(ddof=1) / np.sqrt(len(d)):.0f}" for d in (early, late))
            missed = f"{(early == longest).sum() + (late == longest).sum()} of {len(early) + len(late)}"
            error = "{:.0f}, {:.0f}".format(*np.quantile(errors[change], [0.5, 0.9])) if errors[change] else "none"
            yield name, change, *means, late.mean() / early.mean(), missed, error


def dependent_rows(n_streams: int, n_reference: int, n_rows: int) -> Iterator[tuple]:
    """Five columns of AR(1)."""
    for case, correlation in enumerate([0.1, 0.3, 0.9]):
        n_alarms = n_blocked = 0
        for seed in range(n_streams):
            noise = np.random.default_rng([400 + case, seed]).normal(size=(100 + max(n_reference, 500) + n_rows, 5))
            largest, warnings = largest_e_value(
                lfilter([1], [1, -correlation], noise, 0)[100:], max(n_reference, 500), seed
            )
            n_alarms, n_blocked = n_alarms + (largest > 1 / ALPHA), n_blocked + bool(warnings)
        yield correlation, f"{n_alarms} of {n_streams}", f"{n_blocked} of {n_streams}"


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("table", nargs="?", choices=["level", "delay", "dependent"], default="level")
    parser.add_argument("--streams", type=int, help="by default 1,000 for the level, and otherwise 100")
    parser.add_argument("--reference", type=int, default=1000, help="rows of each reference")
    parser.add_argument("--rows", type=int, default=10_000, help="quiet rows of each stream")
    parser.add_argument("--sources", nargs="+", default=["Gaussian, 20", "Adult", "MNIST"], help="for the level")
    given = tiny.parse(parser, streams=2, reference=200, rows=300)
    sizes = given.streams or (1000 if given.table == "level" else 100), given.reference, given.rows
    if given.table == "level":
        header = "rows", "reference", "stream", "ever alarm", "e-value ever above 10"
        timing.print_table(header, level_rows(given.data, given.sources, *sizes))
    elif given.table == "delay":
        after = (f"after {lead:,}" for lead in (given.rows // 100, given.rows))
        header = "rows", "drift", *after, "ratio", "missed", "onset's error: median, 90%"
        timing.print_table(header, delay_rows(given.data, *sizes))
    else:
        timing.print_table(("correlation", "ever alarm", "judged in blocks"), dependent_rows(*sizes))


if __name__ == "__main__":
    main()
