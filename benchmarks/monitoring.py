"""False alarms and power with dependent rows and over many windows, and a real timeline. Nothing here is timed."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from benchmarks import tiny
from benchmarks.timing import parser, print_table
from mlw_plugins import detect, monitor
from mlw_plugins.hosting import METHODS

QUIET = {"n_jobs": 1, "progress": False, "explain": False}
Pair = tuple[np.ndarray, np.ndarray, dict]  # Two samples, and the option that describes their dependence.


def series(rng: np.random.Generator, size: int = 2000, block: int = 100, coefficient: float = 0.9) -> Pair:
    """Two consecutive stretches of one stationary AR(1) series, in three columns of variance 1."""
    noise = rng.normal(size=(200 + 2 * size, 3)) * np.sqrt(1 - coefficient**2)
    reference, current = np.split(lfilter([1], [1, -coefficient], noise, axis=0)[200:], 2)
    return reference, current, {"block_length": block}


def users(
    rng: np.random.Generator,
    n_users: int = 60,
    n_shared: int = 0,
    rows: tuple[Sequence[int], Sequence[int]] = (range(1, 16), range(1, 16)),
    effects: tuple[float, float] = (0.25, 0.25),
    by_size: float = 0.0,
) -> Pair:
    """Users, of whom some are in both samples, and each has one of that sample's numbers of ``rows``.

    ``effects`` are the shares of a row's variance that last, and that belong to the user's visit to one sample.
    With ``by_size``, the last column also tells how many rows the user has.
    """
    tastes, visits = rng.normal(size=(2 * n_users, 3)), rng.normal(size=(2, 2 * n_users, 3))
    weights, samples, labels = np.sqrt([*effects, 1 - sum(effects)]), [], []
    for side, first in enumerate((0, n_users - n_shared)):
        sizes = rng.choice(rows[side], n_users)
        ids = np.repeat(first + np.arange(n_users), sizes)
        samples.append(np.tensordot(weights, [tastes[ids], visits[side, ids], rng.normal(size=(len(ids), 3))], 1))
        samples[-1][:, -1] += by_size * np.repeat(sizes, sizes)
        labels.append(ids)
    return samples[0], samples[1], {"groups": tuple(labels)}


EFFECTS = {"independent rows": (0, 0), "lasting effect": (0.5, 0), "visit effect": (0, 0.5)}
SHRUNK = {
    f"{who}, 20 rows then 2, {effect}": partial(users, n_users=40, n_shared=n_shared, rows=([20], [2]), effects=shares)
    for who, n_shared in (("same users", 40), ("new users", 0))
    for effect, shares in EFFECTS.items()
    if n_shared or effect != "lasting effect"  # With one visit each, the two effects are the same.
}
DEPENDENT: dict[str, dict[str, Callable[[np.random.Generator], Pair]]] = {
    "series": {"AR(1), blocks of 100": series},
    "users": {
        "new users": users,
        "half of the users return": partial(users, n_shared=30),
        "new users, whose rows tell their number": partial(users, by_size=0.5),
        "14 days a side of 20 to 40 rows": partial(users, n_users=14, rows=(range(20, 41),) * 2, effects=(0, 0.1)),
    },
    "sizes": SHRUNK
    | {"half return, 1 to 30 rows then 1 to 5": partial(users, n_shared=30, rows=(range(1, 31), range(1, 6)))},
}


def tally(alarms: list[bool]) -> str:
    return f"{np.mean(alarms):.3f} ({sum(alarms)} of {len(alarms)})"


def dependent_rates(draw: Callable[[np.random.Generator], Pair], method: str, trials: int) -> list[str]:
    """False alarms get every trial; the other two rates, which are far from 0.05, get a fifth of them."""
    ignored, given, planted = [], [], []
    for trial in range(trials):
        reference, current, dependence = draw(np.random.default_rng(trial))
        common = {"method": method, "seed": trial, **QUIET}
        given.append(detect(reference, current, **dependence, **common).is_drift)
        if trial % 5 == 0:
            ignored.append(detect(reference, current, **common).is_drift)
            current[:, 0] += 0.6
            planted.append(detect(reference, current, **dependence, **common).is_drift)
    return [tally(ignored), tally(given), tally(planted)]


def window_rates(rolling: bool, method: str, trials: int, n_windows: int) -> list[str]:
    """Windows of 50 rows after a reference of 100. The planted drift moves 15 rows of one window by 3."""
    uncorrected, corrected, found = [], [], []
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        rows, changed = rng.normal(size=(100 + 50 * n_windows, 3)), int(rng.integers(2, 2 + n_windows))
        common = {"window": 50, "reference": 2, "rolling": rolling, "method": method, "seed": trial, **QUIET}
        result = monitor(rows, **common)
        corrected.append(result.is_drift)
        uncorrected.append(any(window.result.p_value <= result.alpha for window in result.tested))
        if trial % 5 == 0:
            rows[50 * changed : 50 * changed + 15, 0] += 3
            found.append(monitor(rows, **common).windows[changed].is_drift)
    return [tally(uncorrected), tally(corrected), tally(found)]


def bikes(folder: Path, method: str, figure: Path | None) -> None:
    """Each month against January 2011, without the columns that merely spell the date."""
    result = monitor(
        folder / "bike_hour.csv",
        time="dteday",
        window="month",
        groups="dteday",
        exclude=["instant", "season", "yr", "mnth"],
        method=method,
        n_permutations=999,
        n_jobs=1,
    )
    tested = result.to_frame().dropna(subset="p_value").assign(p_value=lambda t: t["p_value"].map("{:.3f}".format))
    names = ["label", "status", "p_value", "effect_size", "columns"]
    print_table(names, tested[names].itertuples(index=False))
    print(result.summary(), end="\n\n")
    if figure:
        result.plot().savefig(figure, dpi=90)


def main() -> None:
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("part", nargs="?", default="series", choices=[*DEPENDENT, "fixed", "rolling", "bikes"])
    arguments.add_argument("--trials", type=int, default=400)
    arguments.add_argument("--method", choices=list(METHODS), default="fused")
    arguments.add_argument("--data", type=Path, help="for bikes, the folder described in docs/benchmarks.md")
    arguments.add_argument("--figure", type=Path, help="for bikes, where to save the timeline")
    given = tiny.parse(arguments, trials=1, part="users")
    if given.part in DEPENDENT:
        rows = [[name, *dependent_rates(f, given.method, given.trials)] for name, f in DEPENDENT[given.part].items()]
        print_table(["rows", "false alarms, ignored", "false alarms, given", "planted drift found"], rows)
    elif given.part != "bikes":
        rates = window_rates(given.part == "rolling", given.method, given.trials, 4 if given.tiny else 50)
        print_table(["reference", "any p at most 0.05", "any alarm", "planted drift found"], [[given.part, *rates]])
    elif given.data is None:
        arguments.error("bikes needs --data")
    else:
        bikes(given.data, given.method, given.figure)


if __name__ == "__main__":
    main()
