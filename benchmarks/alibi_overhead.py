"""What the alibi-detect classes add to the core's time, and how they compare with MMDDrift."""

from functools import partial

import numpy as np

from benchmarks import tiny
from benchmarks.timing import machine, median_seconds, parser, print_table
from mlw_plugins import Detector


def compare(cls: type, reference: np.ndarray, current: np.ndarray, repeats: int) -> list[object]:
    fixed = cls(reference)
    updating = cls(reference, update_x_ref={"last": len(reference)})
    core = Detector(reference, method=fixed.options.method, n_permutations=fixed.n_permutations)

    def predict_and_update() -> None:
        before = updating._reference
        updating.predict(current)
        updating._reference = before  # So that every call tests the same two samples.

    times = median_seconds(
        {"core": lambda: core.detect(current), "fixed": lambda: fixed.predict(current), "updating": predict_and_update},
        repeats,
    )
    added = [f"{times[name] / times['core'] - 1:+.1%}" for name in ("fixed", "updating")]
    return [cls.__name__, 1000 * times["core"], 1000 * times["fixed"], *added]


def main() -> None:
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--rows", type=int, nargs="+", default=[200, 1000], help="in each sample")
    arguments.add_argument("--columns", type=int, default=32)
    arguments.add_argument("--repeats", type=int, default=41)
    settings = tiny.parse(arguments, rows=[60], columns=4, repeats=1)

    from alibi_detect.cd import MMDDrift

    from mlw_alibi import LandmarkDrift, MaxSlicedBuresDrift, ME1Drift, MLWDrift, MMLWDrift

    print(machine(), end="\n\n")
    for n_rows in settings.rows:
        reference, current = np.random.default_rng(0).normal(size=(2, n_rows, settings.columns)).astype(np.float32)
        current[: n_rows // 10] += 2
        classes = LandmarkDrift, MLWDrift, MMLWDrift, ME1Drift, MaxSlicedBuresDrift
        rows = [compare(cls, reference, current, settings.repeats) for cls in classes]
        host = MMDDrift(reference, backend="pytorch", device="cpu")
        seconds = median_seconds({"host": partial(host.predict, current)}, 3)["host"]
        print(f"{n_rows:,} rows a side, {settings.columns} columns, 100 permutations; the target is at most +10%.\n")
        header = ["class", "core (ms)", "predict (ms)", "added", "added with update_x_ref"]
        print_table(header, [*rows, ["MMDDrift", "", 1000 * seconds, "", ""]])


if __name__ == "__main__":
    main()
