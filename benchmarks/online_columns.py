"""False alarms and delays on single columns, beside river's ADWIN and KSWIN at their default settings."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets, timing, tiny
from benchmarks.online_run_length import Draw
from mlw_plugins import OnlineDetector


class Ours:
    def __init__(self, reference: np.ndarray, seed: int, **settings: Any) -> None:
        self.detector = OnlineDetector(reference[:, None], seed=seed, **settings)

    def alarms(self, value: float) -> bool:
        if is_drift := self.detector.update(np.array([value])).is_drift:
            self.detector.reset()  # As river's do by themselves.
        return is_drift


class River:
    """These take no reference, so it is the start of their stream. ADWIN's bound suits values of about unit size."""

    def __init__(self, reference: np.ndarray, detector: Any) -> None:
        self.detector, self.centre, self.spread = detector, reference.mean(), max(1.0, reference.std())
        for value in reference[-getattr(detector, "window_size", 0) :]:
            self.alarms(value)

    def alarms(self, value: float) -> bool:
        self.detector.update((value - self.centre) / self.spread)
        return self.detector.drift_detected


def detectors(ert: int, window_size: int) -> dict[str, Callable[[np.ndarray, int], Ours | River]]:
    from river.drift import ADWIN, KSWIN

    return {
        "alpha=0.01": lambda reference, seed: Ours(reference, seed, alpha=0.01),
        f"ert={ert}": lambda reference, seed: Ours(reference, seed, ert=ert, window_size=window_size, n_runs=200),
        "ADWIN": lambda reference, seed: River(reference, ADWIN()),
        "KSWIN": lambda reference, seed: River(reference, KSWIN(seed=seed)),
    }


def columns(folder: Path) -> dict[str, tuple[Draw, dict[str, Draw]]]:
    ages = datasets.adult(folder)["age"].to_numpy(dtype=float)
    return {
        "Gaussian": (
            lambda rng, n: rng.normal(size=n),
            {
                "mean + 0.5": lambda rng, n: rng.normal(0.5, size=n),
                "mean + 2": lambda rng, n: rng.normal(2, size=n),
                "spread x 2": lambda rng, n: rng.normal(0, 2, size=n),
            },
        ),
        "0/1, 30% ones": (
            lambda rng, n: (rng.random(n) < 0.3) * 1.0,
            {"50% ones": lambda rng, n: (rng.random(n) < 0.5) * 1.0},
        ),
        "Adult's age": (
            lambda rng, n: rng.choice(ages, n),
            {
                "+ 5 years": lambda rng, n: rng.choice(ages, n) + 5,
                "capped at 50": lambda rng, n: np.minimum(rng.choice(ages, n), 50),
            },
        ),
    }


def delay(detector: Ours | River, values: np.ndarray) -> int:
    """The number of values, and one more if none raised an alarm."""
    return next((at for at, value in enumerate(values, start=1) if detector.alarms(value)), len(values) + 1)


def table_rows(folder: Path, makers: dict, n_streams: int, n_reference: int, n_rows: int) -> Iterator[tuple]:
    """Each stream has ``n_rows`` quiet rows, and then up to half as many changed ones."""
    for case, (name, (draw, changes)) in enumerate(columns(folder).items()):
        found = np.zeros((1 + len(changes), len(makers), n_streams), int)
        for seed in range(n_streams):
            rng = np.random.default_rng([500 + case, seed])
            reference, quiet = draw(rng, n_reference), draw(rng, n_rows)
            changed = [drifted(rng, n_rows // 2) for drifted in changes.values()]
            for at, make in enumerate(makers.values()):
                detector = make(reference, seed)
                found[0, at, seed] = sum(map(detector.alarms, quiet))
                found[1:, at, seed] = [delay(deepcopy(detector), values) for values in changed]
        yield name, "none: streams with an alarm", *(f"{np.count_nonzero(row)} of {n_streams}" for row in found[0])
        for change, delays in zip(changes, found[1:], strict=True):
            medians = np.median(delays, axis=1)
            yield name, change, *(f"{m:.0f}" if m <= n_rows // 2 else f"over {n_rows // 2:,}" for m in medians)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--streams", type=int, default=50)
    parser.add_argument("--reference", type=int, default=1000, help="rows of each reference")
    parser.add_argument("--rows", type=int, default=2000, help="quiet rows of each stream")
    given = tiny.parse(parser, streams=1, reference=300, rows=40)
    makers = detectors(50, 5) if given.tiny else detectors(5000, 50)
    rows = table_rows(given.data, makers, given.streams, given.reference, given.rows)
    timing.print_table(("column", "change", *makers), rows)


if __name__ == "__main__":
    main()
