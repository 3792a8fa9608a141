"""OnlineDetector's run time with no drift, and its detection delay beside MMDDriftOnline's."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets, timing, tiny
from mlw_plugins import OnlineDetector

Draw = Callable[[np.random.Generator, int], Any]
UntilAlarm = Callable[[Any], int | None]  # Feeds rows, and returns how many it took to raise an alarm.

RUN_TIME_CASES = [  # Rows, reference size, window_size and ert.
    ("Gaussian, 20 columns", 1000, 20, 200),
    ("Gaussian, 20 columns", 300, 10, 50),
    ("Gaussian, 20 columns", 2000, 100, 1000),
    ("Gaussian, 1 column", 1000, 5, 300),
    ("one 0/1 column", 1000, 10, 200),
    ("Adult", 1000, 20, 200),
    ("MNIST", 1000, 20, 200),
]
DELAY_CASE, TINY_CASE = (1000, 20, 200), (250, 5, 50)  # Reference size, window_size and ert.


def sources(folder: Path) -> dict[str, Draw]:
    """Ways to draw rows in random order. Real rows are never drawn twice."""
    table, images = datasets.adult(folder), datasets.mnist(folder)[0]
    return {
        "Gaussian, 20 columns": lambda rng, n: rng.normal(size=(n, 20)),
        "Gaussian, 1 column": lambda rng, n: rng.normal(size=(n, 1)),
        "one 0/1 column": lambda rng, n: rng.random((n, 1)) < 0.3,
        "Adult": lambda rng, n: table.iloc[rng.permutation(len(table))[:n]],
        "MNIST": lambda rng, n: images[rng.permutation(len(images))[:n]],
    }


def mean_run_time(until_alarm: UntilAlarm, reset: Callable[[], None], rows: Any) -> float:
    """Rows per alarm, with a reset after each. An unfinished last run counts, or long runs would be lost."""
    n_alarms = start = 0
    while count := until_alarm(rows[start:]):
        n_alarms, start = n_alarms + 1, start + count
        reset()
    # With n + 1, the ratio is unbiased for the mean of exponential run times.
    return len(rows) / (n_alarms + 1)


def ours(reference: Any, ert: float, window_size: int, seed: int) -> tuple[UntilAlarm, Callable[[], None]]:
    detector, step = OnlineDetector(reference, ert=ert, window_size=window_size, seed=seed), int(ert) // 3

    def until_alarm(rows: Any) -> int | None:
        batches = (detector.update_many(rows[start : start + step]) for start in range(0, len(rows), step))
        return _first(result.is_drift for batch in batches for result in batch)

    return until_alarm, detector.reset


def _first(alarms: Iterable[bool]) -> int | None:
    return next((at for at, is_alarm in enumerate(alarms, start=1) if is_alarm), None)


def peer(reference: Any, ert: float, window_size: int, seed: int) -> tuple[UntilAlarm, Callable[[], None]]:
    import torch
    from alibi_detect.cd import MMDDriftOnline

    torch.manual_seed(seed)
    # Ten bootstraps for each row of ert, as its documentation advises.
    detector = MMDDriftOnline(reference, ert, window_size, "pytorch", n_bootstraps=int(10 * ert), verbose=False)
    return lambda rows: _first(detector.predict(row)["data"]["is_drift"] for row in rows), detector.reset_state


def run_time_rows(folder: Path, n_references: int, n_runs: int, cases: list[tuple]):
    for case, (name, n_rows, window_size, ert) in enumerate(cases):
        means = []
        for seed in range(n_references):
            rows = sources(folder)[name](np.random.default_rng([case, seed]), n_rows + n_runs * ert)
            means.append(mean_run_time(*ours(rows[:n_rows], ert, window_size, seed), rows[n_rows:]))
        error = np.std(means, ddof=1) / np.sqrt(n_references)
        yield name, n_rows, window_size, ert, f"{np.mean(means):.0f} ± {error:.0f}", np.mean(means) / ert


def drifts(folder: Path) -> dict[str, tuple[Draw, dict[str, Draw]]]:
    gaussian, (images, digits) = sources(folder)["Gaussian, 20 columns"], datasets.mnist(folder)
    unseen, unseen_digits = datasets.mnist(folder, "test")

    def with_sevens(rng: np.random.Generator, n: int) -> np.ndarray:
        shares = datasets.class_shares(7, 0.5)
        return unseen[datasets.draw_by_class(rng, unseen_digits, shares, n)] / 255

    def without_sevens(rng: np.random.Generator, n: int) -> np.ndarray:
        return images[rng.choice(np.flatnonzero(digits != 7), n, replace=False)] / 255

    return {
        "Gaussian, 20 columns": (
            gaussian,
            {
                "every mean + 0.3": lambda rng, n: gaussian(rng, n) + 0.3,
                "one mean + 1": lambda rng, n: gaussian(rng, n) + np.eye(20)[0],
                "spread x 1.2": lambda rng, n: gaussian(rng, n) * 1.2,
                "20% of rows + 1.5": lambda rng, n: gaussian(rng, n) + 1.5 * (rng.random((n, 1)) < 0.2),
            },
        ),
        "MNIST without 7s": (without_sevens, {"half are 7s": with_sevens}),
    }


def delay(until_alarm: UntilAlarm, reset: Callable[[], None], before: Any, after: Any) -> int | None:
    """Drifted rows until the alarm, after a window of ordinary ones; None if those raised it."""
    reset()
    return None if until_alarm(before) else until_alarm(after) or len(after)


def delay_rows(folder: Path, n_references: int, n_runs: int, n_rows: int, window_size: int, ert: int):
    for case, (name, (draw, changes)) in enumerate(drifts(folder).items()):
        found: dict[str, dict[Callable, list]] = {change: {ours: [], peer: []} for change in ("none", *changes)}
        for seed in range(n_references):
            for make in (ours, peer):
                rng = np.random.default_rng([100 + case, seed])  # Both see the same rows.
                rows = draw(rng, n_rows + n_runs * (ert + window_size)).astype(np.float32)
                reference, quiet, leads = np.split(rows, np.cumsum([n_rows, n_runs * ert]))
                detector = make(reference, ert, window_size, seed)
                found["none"][make].append(mean_run_time(*detector, quiet))
                for change, drifted in changes.items():
                    for lead in np.split(leads, n_runs):
                        after = drifted(rng, 5 * ert).astype(np.float32)
                        found[change][make].append(delay(*detector, lead, after))
        for change, by_detector in found.items():
            kept = [[value for value in values if value is not None] for values in by_detector.values()]
            yield name, change, *(f"{np.mean(v):.1f} ± {np.std(v, ddof=1) / np.sqrt(len(v)):.1f}" for v in kept)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--references", type=int, default=30, help="references for each row of a table")
    parser.add_argument("--runs", type=int, default=30, help="runs for each reference")
    parser.add_argument("--only", choices=["run-time", "delay"])
    given = tiny.parse(parser, references=2, runs=3)
    sizes = given.data, given.references, given.runs
    cases = [(name, *TINY_CASE) for name in sources(given.data)] if given.tiny else RUN_TIME_CASES
    if given.only != "delay":
        header = "rows", "reference", "window", "ert", "mean run time", "ratio"
        timing.print_table(header, run_time_rows(*sizes, cases))
    if given.only != "run-time":
        delays = delay_rows(*sizes, *(TINY_CASE if given.tiny else DELAY_CASE))
        timing.print_table(("rows", "drift", "OnlineDetector", "MMDDriftOnline"), delays)


if __name__ == "__main__":
    main()
